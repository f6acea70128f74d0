//! Fitting a batch to a table's columns. Names match in any order and case, at every depth.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, BooleanArray, GenericListArray, ListArray, MapArray, OffsetSizeTrait,
    RecordBatch, StructArray, new_null_array,
};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder, NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field, FieldRef, Fields, SchemaRef};
use arrow_select::filter::filter;
use tablehold_expr::{ROW_ID, fold_name, list_names};
use tablehold_ingest::{BadInput, omitted_column, spell};

use super::marks::InputMark;
use super::values::{self, cast_strictly, is_storable};
use crate::common::{Error, Result};

pub(super) const HOLDS_NULL: &str = "it holds a null, and is not null in the table";

/// Returns the rows with the columns of `schema`, and refuses values that a table could not give
/// back. A batch from another library must have passed
/// `check_buffers`.
///
/// A missing column is null. If `schema` has an [omission mark](omitted_column) for it, that is
/// true.
pub fn conform(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let given = batch.schema_ref().fields();
    let fits = |(field, column): (&FieldRef, &ArrayRef)| is_ready(column, field.is_nullable());
    if batch.schema_ref() == schema && given.iter().zip(batch.columns()).all(fits) {
        return Ok(batch.clone());
    }
    let columns = by_name(given, batch.columns(), batch.num_rows(), schema.fields(), None)?;
    for (field, column) in schema.fields().iter().zip(&columns) {
        if !field.is_nullable() && column.null_count() > 0 {
            return Err(bad(field.name(), HOLDS_NULL));
        }
    }
    RecordBatch::try_new(schema.clone(), columns).map_err(Error::invalid)
}

/// Whether an array can be stored as it is, in a column of its own type.
pub(crate) fn is_ready(array: &ArrayRef, is_nullable: bool) -> bool {
    (is_nullable || array.null_count() == 0) && !array.data_type().is_nested() && is_storable(array)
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
    let positions: Vec<_> = match is_aligned {
        true => (0..given.len()).map(Some).collect(),
        false => positions(given, wanted, parent)?,
    };
    let absent = LazyCell::new(|| {
        let absent = wanted.iter().zip(&positions).filter(|(_, position)| position.is_none());
        HashSet::<&str>::from_iter(absent.map(|(field, _)| field.name().as_str()))
    });
    let is_absent = |name: &str| absent.contains(name);
    let columns = wanted.iter().zip(positions.iter().copied()).map(|(field, position)| {
        let path = path(parent, field.name());
        match position {
            Some(at) => convert(&arrays[at], &given[at], field.data_type(), &path),
            None if parent.is_none() && omitted_column(field.name()).is_some_and(is_absent) => {
                Ok(Arc::new(BooleanArray::from(BooleanBuffer::new_set(rows))) as ArrayRef)
            }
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
    if let Some(extra) =
        unused.into_values().filter(|at| !InputMark::Optional.is_on(&given[*at])).min()
    {
        let names = wanted.iter().map(|field| field.name().as_str());
        let names = list_names(names.filter(|name| omitted_column(name).is_none()));
        let reason = format!(
            "the table has no such column; it has {names}; {} adds it",
            spell::on("merge_schema")
        );
        return Err(bad(&path(parent, given[extra].name()), reason));
    }
    Ok(positions)
}

fn path<'a>(parent: Option<&str>, name: &'a str) -> Cow<'a, str> {
    parent.map_or(name.into(), |parent| format!("{parent}.{name}").into())
}

/// Gives the type `to` to an array of the input's field `given`. Errors name it `column`.
pub(super) fn convert(
    array: &ArrayRef,
    given: &Field,
    to: &DataType,
    column: &str,
) -> Result<ArrayRef> {
    use DataType::*;
    let failed = |error| bad(column, error);
    let unpack = |plain: &DataType| {
        convert(&cast_strictly(array, plain).map_err(|it| bad(column, it))?, given, to, column)
    };
    match (array.data_type(), to) {
        (Null, _) => Ok(new_null_array(to, array.len())),
        // These are the types of a column that has had no values, in a table and in pandas.
        (from @ (Utf8 | Float64), _)
            if from != to && (1..=array.null_count()).contains(&array.len()) =>
        {
            Ok(new_null_array(to, array.len()))
        }
        (Dictionary(_, values), _) => unpack(values),
        (RunEndEncoded(_, values), _) => unpack(values.data_type()),
        (ListView(item) | LargeListView(item) | FixedSizeList(item, _), List(_)) => {
            // A null list may hide null items, even if its type allows none.
            unpack(&LargeList(Field::clone(item).with_nullable(true).into()))
        }
        (List(from), List(item)) => convert_list(array.as_list::<i32>(), from, item, column),
        (LargeList(from), List(item)) => convert_list(array.as_list::<i64>(), from, item, column),
        (Struct(given), Struct(wanted)) => {
            let fields =
                by_name(given, array.as_struct().columns(), array.len(), wanted, Some(column))?;
            let fields = StructArray::try_new(wanted.clone(), fields, array.nulls().cloned());
            Ok(Arc::new(fields.map_err(failed)?))
        }
        (Map(..), Map(entries, _)) if let Struct(pair) = entries.data_type() => {
            let map = array.as_map();
            let (offsets, given) = shown_items(map.offsets(), map.nulls(), map.entries(), column)?;
            let (given, arrays, _) = given.as_struct().clone().into_parts();
            let arrays =
                (0..2).map(|at| convert(&arrays[at], &given[at], pair[at].data_type(), column));
            let pairs = StructArray::try_new(pair.clone(), arrays.collect::<Result<_>>()?, None);
            let (pairs, nulls) = (pairs.map_err(failed)?, map.nulls().cloned());
            Ok(Arc::new(
                MapArray::try_new(entries.clone(), offsets, pairs, nulls, false).map_err(failed)?,
            ))
        }
        _ => values::convert(array, to, InputMark::Untyped.is_on(given))
            .map_err(|it| bad(column, it)),
    }
}

fn convert_list<O: OffsetSizeTrait>(
    list: &GenericListArray<O>,
    given: &Field,
    item: &FieldRef,
    column: &str,
) -> Result<ArrayRef> {
    let (offsets, items) = shown_items(list.offsets(), list.nulls(), list.values(), column)?;
    let items = convert(&items, given, item.data_type(), column)?;
    let list = ListArray::try_new(item.clone(), offsets, items, list.nulls().cloned());
    Ok(Arc::new(list.map_err(|error| bad(column, error))?))
}

/// The offsets and the items of some lists, less the items that a slice does not reach or that a
/// null hides.
fn shown_items<O: OffsetSizeTrait>(
    offsets: &OffsetBuffer<O>,
    nulls: Option<&NullBuffer>,
    items: &dyn Array,
    column: &str,
) -> Result<(OffsetBuffer<i32>, ArrayRef)> {
    let (start, end) = (offsets[0].as_usize(), offsets[offsets.len() - 1].as_usize());
    if i32::try_from(end - start).is_err() {
        return Err(bad(column, "a batch of it has more items than 32 bits can count"));
    }
    let is_shown = |row| nulls.is_none_or(|nulls| nulls.is_valid(row));
    let lengths = || offsets.lengths().enumerate().map(|(row, length)| (length, is_shown(row)));
    let shown =
        OffsetBuffer::from_lengths(lengths().map(|(length, is)| if is { length } else { 0 }));
    let items = items.slice(start, end - start);
    if shown[shown.len() - 1] == items.len() as i32 {
        return Ok((shown, items));
    }
    let mut mask = BooleanBufferBuilder::new(items.len());
    lengths().for_each(|(length, is_shown)| mask.append_n(length, is_shown));
    let items = filter(&items, &BooleanArray::from(mask.finish()));
    Ok((shown, items.map_err(|error| bad(column, error))?))
}

fn bad(column: &str, reason: impl ToString) -> Error {
    BadInput::in_column(column, reason).into()
}
