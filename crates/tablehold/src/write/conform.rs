//! Fitting a batch to a table's columns. Names match in any order and case, at every depth, and
//! a value is cast only if casting it back gives the same value.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::temporal_conversions::MICROSECONDS_IN_DAY;
use arrow_array::types::{Decimal128Type, Time64MicrosecondType};
use arrow_array::{Array, ArrayRef, ListArray, MapArray, RecordBatch, StructArray, new_null_array};
use arrow_buffer::OffsetBuffer;
use arrow_cast::display::array_value_to_string;
use arrow_cast::{CastOptions, cast, cast_with_options};
use arrow_schema::{DataType, FieldRef, Fields, SchemaRef};
use tablehold_expr::{ROW_ID, TIME, fold_name, list_names, stored_type, type_name};

use crate::{BadInput, Error, Result};

pub(crate) fn conform(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let given = batch.schema_ref().fields();
    // Arrow has checked a batch against its own fields, but for what is inside them and ranges.
    let is_checked = |it: &FieldRef| {
        !it.data_type().is_nested() && !it.data_type().is_decimal() && *it.data_type() != TIME
    };
    if batch.schema_ref() == schema && given.iter().all(is_checked) {
        return Ok(batch.clone());
    }
    let columns = by_name(given, batch.columns(), batch.num_rows(), schema.fields(), None)?;
    for (field, column) in schema.fields().iter().zip(&columns) {
        if !field.is_nullable() && column.null_count() > 0 {
            return Err(bad(field.name(), "it holds a null, and is not null in the table"));
        }
    }
    RecordBatch::try_new(schema.clone(), columns).map_err(Error::invalid)
}

/// The columns of a batch, or the fields of the struct `parent`, as `wanted` has them.
fn by_name(
    given: &Fields,
    arrays: &[ArrayRef],
    rows: usize,
    wanted: &Fields,
    parent: Option<&str>,
) -> Result<Vec<ArrayRef>> {
    let is_aligned = given.iter().map(|it| it.name()).eq(wanted.iter().map(|it| it.name()));
    let positions = match is_aligned {
        true => (0..given.len()).map(Some).collect(),
        false => positions(given, wanted, parent)?,
    };
    let columns = wanted.iter().zip(positions).map(|(field, position)| {
        let path = path(parent, field.name());
        match position {
            Some(position) => convert(&arrays[position], field.data_type(), &path),
            None if field.is_nullable() => Ok(new_null_array(field.data_type(), rows)),
            None => Err(bad(&path, "it is missing, and is not null in the table")),
        }
    });
    columns.collect()
}

/// Where in `given` each of `wanted` is.
fn positions(given: &Fields, wanted: &Fields, parent: Option<&str>) -> Result<Vec<Option<usize>>> {
    let mut unused = HashMap::new();
    for (position, field) in given.iter().enumerate() {
        let name = fold_name(field.name());
        if (parent.is_some() || name != ROW_ID) && unused.insert(name, position).is_some() {
            return Err(bad(&path(parent, field.name()), "the input has it twice"));
        }
    }
    let positions: Vec<_> = wanted.iter().map(|it| unused.remove(&fold_name(it.name()))).collect();
    if let Some(extra) = unused.into_values().min() {
        let names = list_names(wanted.iter().map(|field| field.name().as_str()));
        let reason = format!("the table has no such column; it has {names}");
        let reason =
            reason + if parent.is_none() { "; merge_schema (--merge-schema) adds it" } else { "" };
        return Err(bad(&path(parent, given[extra].name()), reason));
    }
    Ok(positions)
}

fn path<'a>(parent: Option<&str>, name: &'a str) -> Cow<'a, str> {
    parent.map_or(name.into(), |parent| format!("{parent}.{name}").into())
}

fn convert(array: &ArrayRef, to: &DataType, column: &str) -> Result<ArrayRef> {
    use DataType::*;
    let failed = |error| bad(column, error);
    let unpack =
        |plain: &DataType| convert(&cast_strictly(array, plain).map_err(failed)?, to, column);
    match (array.data_type(), to) {
        (Null, _) => Ok(new_null_array(to, array.len())),
        (Dictionary(_, values), _) => unpack(values),
        (RunEndEncoded(_, values), _) => unpack(values.data_type()),
        (
            LargeList(item) | ListView(item) | LargeListView(item) | FixedSizeList(item, _),
            List(_),
        ) => unpack(&List(item.clone())),
        (List(_), List(item)) => {
            let list = array.as_list::<i32>();
            let (offsets, items) = trim(list.offsets(), list.values());
            let items = convert(&items, item.data_type(), column)?;
            let list = ListArray::try_new(item.clone(), offsets, items, list.nulls().cloned());
            Ok(Arc::new(list.map_err(failed)?))
        }
        (Struct(given), Struct(wanted)) => {
            let fields =
                by_name(given, array.as_struct().columns(), array.len(), wanted, Some(column))?;
            let fields = StructArray::try_new(wanted.clone(), fields, array.nulls().cloned());
            Ok(Arc::new(fields.map_err(failed)?))
        }
        (Map(..), Map(entries, _)) if let Struct(pair) = entries.data_type() => {
            let map = array.as_map();
            let ((offsets, keys), (_, values)) =
                (trim(map.offsets(), map.keys()), trim(map.offsets(), map.values()));
            let keys = convert(&keys, pair[0].data_type(), column)?;
            let values = convert(&values, pair[1].data_type(), column)?;
            let pairs =
                StructArray::try_new(pair.clone(), vec![keys, values], None).map_err(failed)?;
            let map =
                MapArray::try_new(entries.clone(), offsets, pairs, map.nulls().cloned(), false);
            Ok(Arc::new(map.map_err(failed)?))
        }
        _ => {
            let converted = convert_flat(array, to, column)?;
            if let Some(decimals) = converted.as_primitive_opt::<Decimal128Type>() {
                // Arrow does not enforce a precision, and Parquet would cut the excess off.
                decimals.validate_decimal_precision(decimals.precision()).map_err(failed)?;
            }
            if let Some(times) = converted.as_primitive_opt::<Time64MicrosecondType>()
                && times.iter().flatten().any(|time| !(0..MICROSECONDS_IN_DAY).contains(&time))
            {
                return Err(bad(column, "it holds a time that is not from 00:00 to before 24:00"));
            }
            Ok(converted)
        }
    }
}

fn convert_flat(array: &ArrayRef, to: &DataType, column: &str) -> Result<ArrayRef> {
    let from = array.data_type();
    if from == to {
        return Ok(array.clone());
    }
    let is_same_kind = stored_type(from).is_ok_and(|stored| stored == *to);
    if !(is_same_kind || from.is_numeric() && to.is_numeric()) {
        let (from, to) = (type_name(from), type_name(to));
        return Err(bad(column, format!("it is {from} in the input, and {to} in the table")));
    }
    let failed = |error| bad(column, error);
    if !(from.is_numeric() || from.is_temporal()) {
        return cast_strictly(array, to).map_err(failed);
    }
    // A value that does not fit becomes null, and so differs when it comes back.
    let converted = cast(array, to).map_err(failed)?;
    let back = cast(&converted, from).map_err(failed)?;
    if back == array.clone() {
        return Ok(converted);
    }
    let row = (0..array.len()).find(|row| back.slice(*row, 1) != array.slice(*row, 1));
    let value = row.and_then(|row| array_value_to_string(array, row).ok()).unwrap_or_default();
    let from = if is_same_kind { from.to_string() } else { type_name(from) };
    Err(bad(column, format!("the {from} value {value} would change as {}", type_name(to))))
}

fn cast_strictly(array: &ArrayRef, to: &DataType) -> Result<ArrayRef, arrow_schema::ArrowError> {
    cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })
}

/// Leaves out the items that a sliced list does not reach.
fn trim(offsets: &OffsetBuffer<i32>, items: &ArrayRef) -> (OffsetBuffer<i32>, ArrayRef) {
    let (start, end) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
    (OffsetBuffer::from_lengths(offsets.lengths()), items.slice(start, end - start))
}

fn bad(column: &str, reason: impl ToString) -> Error {
    BadInput::in_column(column, reason).into()
}
