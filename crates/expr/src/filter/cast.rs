//! Casts and rounding. Arrow converts most values. The types that it prints or parses in
//! another way than a load does go through [`Scalar`].

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, StringArray, new_empty_array, new_null_array};
use arrow_cast::cast;
use arrow_cast::display::array_value_to_string;
use arrow_schema::DataType::{self, *};
use arrow_select::concat::concat;

use super::{FilterError, OnBadValue, Result};
use crate::{Scalar, array_of, exactly, type_name};

pub(super) fn is_convertible(from: &DataType, to: &DataType) -> bool {
    match (from, to) {
        _ if from.is_nested() || to.is_nested() => false,
        (Null | Utf8, _) | (_, Utf8) => true,
        (Date32 | Timestamp(..), Date32 | Timestamp(..)) | (Timestamp(..), Time64(_)) => true,
        (Duration(_), Duration(_)) => true,
        (Binary, FixedSizeBinary(_)) | (FixedSizeBinary(_), Binary) => true,
        (Boolean, number) | (number, Boolean) => number.is_integer(),
        _ => from.is_numeric() && to.is_numeric(),
    }
}

pub(super) fn convert(values: &ArrayRef, to: &DataType, on_bad: OnBadValue) -> Result<ArrayRef> {
    let from = values.data_type();
    let converted = match (from, to) {
        (Null, _) => return Ok(new_null_array(to, values.len())),
        (Binary | FixedSizeBinary(_) | Duration(_), Utf8) => print(values),
        (Utf8 | Binary, Binary | FixedSizeBinary(_) | Duration(_)) => parse(values, to)?,
        // Arrow would cut the fraction off.
        _ if to.is_integer() && from.is_floating() => {
            cast(&round(&cast(values, &Float64)?, 0)?, to)?
        }
        _ if to.is_integer() && from.is_decimal() => cast(&round(values, 0)?, to)?,
        _ => cast(values, to)?,
    };
    if on_bad == OnBadValue::Fail
        && converted.null_count() > values.null_count()
        && let Some(row) =
            (0..values.len()).find(|it| converted.is_null(*it) && values.is_valid(*it))
    {
        let (value, to) = (array_value_to_string(values, row)?, type_name(to));
        return Err(FilterError(format!(
            "cannot cast {value:?} to {to}; TRY_CAST gives null instead"
        )));
    }
    Ok(converted)
}

/// Rounds `float64`s or decimals. Halves round away from zero.
pub(super) fn round(numbers: &ArrayRef, places: u8) -> Result<ArrayRef> {
    let Some(floats) = numbers.as_primitive_opt::<Float64Type>() else {
        return Ok(cast(numbers, &Decimal256(76, places as i8))?);
    };
    let scale = 10_f64.powi(places.into());
    // A float that overflows when scaled has no fraction, so it is kept as it is.
    let rounded = |it: f64| Some((it * scale).round() / scale).filter(|it| it.is_finite());
    Ok(Arc::new(floats.unary::<_, Float64Type>(|it| rounded(it).unwrap_or(it))))
}

fn scalars(values: &ArrayRef) -> impl Iterator<Item = Option<Scalar>> {
    (0..values.len()).map(|row| Scalar::from_array(values, row).filter(|it| *it != Scalar::Null))
}

fn print(values: &ArrayRef) -> ArrayRef {
    Arc::new(StringArray::from_iter(scalars(values).map(|it| Some(it?.to_string()))))
}

/// A value that cannot be read gives null.
fn parse(values: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let read = |value: Option<Scalar>| array_of(&exactly(&value?, to)?, to);
    let each = scalars(values).map(|value| read(value).unwrap_or_else(|| new_null_array(to, 1)));
    let each = Vec::from_iter(each.chain([new_empty_array(to)]));
    Ok(concat(&Vec::from_iter(each.iter().map(AsRef::as_ref)))?)
}
