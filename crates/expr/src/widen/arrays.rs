//! Converting the values of a column that has been widened.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, ListArray, MapArray, StructArray, new_null_array};
use arrow_cast::cast;
use arrow_cast::display::array_value_to_string;
use arrow_schema::{ArrowError, DataType, Fields};
use arrow_select::zip::zip;

use super::{Widening, widening};
use crate::type_name;

type Result<T> = std::result::Result<T, ArrowError>;

/// Gives an array a [widening] of its type. A value that does not fit becomes some other value, as
/// only a deleted row can have one.
pub fn widen(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    convert(array, to, &|array, to| match array.data_type() {
        DataType::Utf8 => Ok(filler(to, array)?),
        _ => {
            let wide = cast(array, to)?;
            if wide.null_count() == array.null_count() {
                return Ok(wide);
            }
            zip(&arrow_arith::boolean::is_null(&wide)?, &filler(to, array)?, &wide)
        }
    })
}

/// As [`widen`], but it fails if a value would change. The error is the reason to give the user.
pub fn widen_exactly(array: &ArrayRef, to: &DataType) -> std::result::Result<ArrayRef, String> {
    let exactly = |array: &ArrayRef, to: &DataType| {
        let from = array.data_type();
        let (wide, back) = match from {
            DataType::Utf8 => (filler(to, array)?, new_null_array(from, array.len())),
            _ if widening(from, to) == Some(Widening::Always) => return cast(array, to),
            _ => cast(array, to).and_then(|wide| Ok((wide.clone(), cast(&wide, from)?)))?,
        };
        let Some(row) = first_difference(array, &back) else { return Ok(wide) };
        let value = array_value_to_string(array, row)?;
        let (from, to) = (type_name(from), type_name(to));
        Err(ArrowError::CastError(format!(
            "it has the {from} value {value:?}, which would change as {to}"
        )))
    };
    convert(array, to, &exactly).map_err(|error| match error {
        ArrowError::CastError(reason) => reason,
        other => other.to_string(),
    })
}

/// The first row in which two arrays of one length differ.
pub fn first_difference(one: &ArrayRef, other: &ArrayRef) -> Option<usize> {
    if one == other {
        return None;
    }
    // A slice is costly, so the row is found by halving.
    let (mut row, mut rows) = (0, one.len());
    while rows > 1 {
        let half = rows / 2;
        let is_same = one.slice(row, half) == other.slice(row, half);
        (row, rows) = if is_same { (row + half, rows - half) } else { (row, half) };
    }
    Some(row)
}

/// Rebuilds the nested parts of an array, and leaves those that are not nested to `flat`.
fn convert(
    array: &ArrayRef,
    to: &DataType,
    flat: &impl Fn(&ArrayRef, &DataType) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    let nulls = array.nulls().cloned();
    Ok(match (array.data_type(), to) {
        (from, _) if from == to => array.clone(),
        (DataType::List(_), DataType::List(item)) => {
            let list = array.as_list::<i32>();
            let items = convert(list.values(), item.data_type(), flat)?;
            Arc::new(ListArray::try_new(item.clone(), list.offsets().clone(), items, nulls)?)
        }
        (DataType::Struct(_), DataType::Struct(fields)) => {
            Arc::new(convert_fields(array.as_struct(), fields, flat)?)
        }
        (DataType::Map(..), DataType::Map(entries, _))
            if let DataType::Struct(pair) = entries.data_type() =>
        {
            let map = array.as_map();
            let pairs = convert_fields(map.entries(), pair, flat)?;
            Arc::new(MapArray::try_new(
                entries.clone(),
                map.offsets().clone(),
                pairs,
                nulls,
                false,
            )?)
        }
        (from, _) if widening(from, to).is_some() => flat(array, to)?,
        (from, _) => {
            let (from, to) = (type_name(from), type_name(to));
            return Err(ArrowError::CastError(format!("{from} cannot be widened to {to}")));
        }
    })
}

/// A struct only gains fields at its end.
fn convert_fields(
    structs: &StructArray,
    fields: &Fields,
    flat: &impl Fn(&ArrayRef, &DataType) -> Result<ArrayRef>,
) -> Result<StructArray> {
    let arrays = fields.iter().enumerate().map(|(at, field)| match structs.columns().get(at) {
        Some(array) => convert(array, field.data_type(), flat),
        None => Ok(new_null_array(field.data_type(), structs.len())),
    });
    StructArray::try_new(fields.clone(), arrays.collect::<Result<_>>()?, structs.nulls().cloned())
}

/// Zeros and empty values, with the nulls of `like`. More nulls might break a `not null`.
fn filler(data_type: &DataType, like: &ArrayRef) -> Result<ArrayRef> {
    let zeros = new_null_array(data_type, like.len());
    if like.null_count() == like.len() {
        return Ok(zeros);
    }
    if let DataType::Struct(fields) = data_type {
        let arrays =
            fields.iter().map(|field| filler(field.data_type(), like)).collect::<Result<_>>()?;
        return Ok(Arc::new(StructArray::try_new(fields.clone(), arrays, like.nulls().cloned())?));
    }
    Ok(arrow_array::make_array(
        zeros.into_data().into_builder().nulls(like.nulls().cloned()).build()?,
    ))
}
