//! The values of a column that is not nested: checking them, and giving them the table's type.
//!
//! A value is cast only if that does not change it. An error is the reason to give the user.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::temporal_conversions::{MICROSECONDS_IN_DAY, NANOSECONDS_IN_DAY};
use arrow_array::types::{
    Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type, DecimalType, Float64Type,
    IntervalMonthDayNanoType, Time64MicrosecondType,
};
use arrow_array::{
    Array, ArrayRef, BinaryArray, Decimal128Array, Float32Array, Int64Array, LargeBinaryArray,
    StringArray,
};
use arrow_buffer::OffsetBuffer;
use arrow_cast::display::array_value_to_string;
use arrow_cast::{CastOptions, cast, cast_with_options};
use arrow_schema::{DataType, TimeUnit};
use tablehold_expr::{
    Syntax, TIMESTAMP, UUID, first_difference, has_nanoseconds, in_nanoseconds, stored_type,
    type_name,
};
use tablehold_ingest::parse_values;

type Result<T> = std::result::Result<T, String>;

/// How many bytes of a bad string its error shows.
const EXCERPT_BYTES: usize = 60;

/// Gives `array` the stored type `to`. With `is_untyped`, see `InputMark::Untyped`.
pub(super) fn convert(array: &ArrayRef, to: &DataType, is_untyped: bool) -> Result<ArrayRef> {
    let from = array.data_type();
    let is_same_kind = from == to
        || stored_type(from).is_ok_and(|stored| {
            stored == *to
                || in_nanoseconds(&stored).as_ref() == Some(to)
                || matches!(stored, DataType::Binary | DataType::Utf8) && *to == UUID
                || stored == TIMESTAMP && *to == DataType::Date32
        });
    if !(is_same_kind || from.is_numeric() && to.is_numeric()) {
        let (from, to) = (type_name(from), type_name(to));
        return Err(format!("it is {from} in the input, and {to} in the table"));
    }
    let converted = match (from, to) {
        _ if from == to => array.clone(),
        (DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View, &UUID) => {
            let text = convert(array, &DataType::Utf8, false)?;
            parse_values(cast_strictly(&text, &DataType::LargeUtf8)?.as_string(), to)?
        }
        (_, &UUID) => cast_strictly(&cast_strictly(array, &DataType::Binary)?, to)?,
        (DataType::Interval(_), _) => durations_of_intervals(array, to)?,
        (DataType::LargeUtf8, _) => {
            let bytes = narrow(&array.as_string::<i64>().clone().into())?;
            let text = StringArray::try_from_binary(bytes.clone());
            return Ok(Arc::new(text.or_else(|_| text_by_value(&bytes))?));
        }
        (DataType::LargeBinary, DataType::Binary) => Arc::new(narrow(array.as_binary())?),
        (DataType::Float64, DataType::Float32) if is_untyped => nearest_floats(array)?,
        (_, DataType::Decimal128(_, scale)) if from.is_floating() => {
            decimals_of_floats(array, to, *scale as u8)?
        }
        (DataType::Decimal32(..), _) => cast_decimals::<Decimal32Type>(array, to)?,
        (DataType::Decimal64(..), _) => cast_decimals::<Decimal64Type>(array, to)?,
        (DataType::Decimal128(..), _) => cast_decimals::<Decimal128Type>(array, to)?,
        (DataType::Decimal256(..), _) => cast_decimals::<Decimal256Type>(array, to)?,
        _ if from.is_numeric() || from.is_temporal() => cast_exactly(array, to)?,
        _ => cast_strictly(array, to)?,
    };
    check(converted)
}

/// Whether a table could give back every value of an array of a flat stored type, even the strings
/// and decimals that a null hides. If not, [`convert`] looks closer.
pub(super) fn is_storable(array: &ArrayRef) -> bool {
    match array.data_type() {
        DataType::Utf8 => is_utf8(array.as_string()),
        DataType::Decimal128(..) => fits_precision(array.as_primitive()),
        DataType::Time64(TimeUnit::Microsecond) => {
            let times = array.as_primitive::<Time64MicrosecondType>();
            times.iter().flatten().all(|time| (0..MICROSECONDS_IN_DAY).contains(&time))
        }
        _ => true,
    }
}

/// Refuses the values that Arrow can hold, and that a table could not give back.
fn check(array: ArrayRef) -> Result<ArrayRef> {
    match array.data_type() {
        _ if is_storable(&array) => Ok(array),
        DataType::Utf8 => Ok(Arc::new(text_by_value(&array.as_string::<i32>().clone().into())?)),
        DataType::Decimal128(precision, _) => {
            // Arrow does not enforce a precision, and Parquet would cut the excess off.
            let decimals = array.as_primitive::<Decimal128Type>();
            decimals.validate_decimal_precision(*precision).map_err(|it| it.to_string())?;
            Ok(array)
        }
        DataType::Time64(_) => {
            Err("it holds a time that is not from 00:00 to before 24:00".to_owned())
        }
        _ => Ok(array),
    }
}

/// Whether every value fits the precision, even those that a null hides. This is quicker than
/// Arrow's check, which makes a call for each value.
fn fits_precision(decimals: &Decimal128Array) -> bool {
    let largest = decimals.values().iter().map(|it| it.unsigned_abs()).max().unwrap_or(0);
    10_u128.checked_pow(decimals.precision().into()).is_some_and(|limit| largest < limit)
}

/// Whether every value is UTF-8, even those that a null hides.
fn is_utf8(text: &StringArray) -> bool {
    let offsets = text.value_offsets();
    let start = offsets[0] as usize;
    let bytes = &text.value_data()[start..offsets[text.len()] as usize];
    let is_cut_cleanly =
        |all: &str| offsets.iter().all(|offset| all.is_char_boundary(*offset as usize - start));
    bytes.is_ascii() || simdutf8::basic::from_utf8(bytes).is_ok_and(is_cut_cleanly)
}

/// Converts to text a value at a time, dropping the bytes under nulls. The error quotes the first
/// value that is not UTF-8.
fn text_by_value(bytes: &BinaryArray) -> Result<StringArray> {
    let text = |value| {
        str::from_utf8(value).map_err(|error| {
            let start = error.valid_up_to().saturating_sub(EXCERPT_BYTES / 2);
            let excerpt = value[start..value.len().min(start + EXCERPT_BYTES)].escape_ascii();
            format!("the text \"{excerpt}\" is not UTF-8; decode it, or cast it to binary")
        })
    };
    bytes.iter().map(|value| value.map(text).transpose()).collect()
}

/// Converts 64-bit offsets to 32-bit ones that start at 0. Arrow's own cast keeps the offsets as
/// they are, and a slice's may not fit in 32 bits.
fn narrow(large: &LargeBinaryArray) -> Result<BinaryArray> {
    let offsets = large.value_offsets();
    let (start, length) = (offsets[0], offsets[large.len()] - offsets[0]);
    i32::try_from(length).map_err(|_| "a batch of it is past the limit of 2 GiB")?;
    let offsets = OffsetBuffer::new(offsets.iter().map(|it| (it - start) as i32).collect());
    let values = large.values().slice_with_length(start as usize, length as usize);
    Ok(BinaryArray::new(offsets, values, large.nulls().cloned()))
}

/// Converts to `float32` by CSV's rule: a fraction is rounded to the nearest float, and a whole
/// number must fit exactly.
fn nearest_floats(array: &ArrayRef) -> Result<ArrayRef> {
    /// A float this large prints with an exponent. Its last digits are not significant, so it may
    /// be rounded.
    const LEAST_ROUNDED: f64 = 1e16;
    let nearest = |(row, value): (usize, Option<f64>)| {
        let Some(value) = value else { return Ok(None) };
        let text =
            if value.abs() < LEAST_ROUNDED { value.to_string() } else { format!("{value:e}") };
        let nearest = Syntax::default().float::<f32>(&text);
        nearest.map(Some).ok_or_else(|| would_change(array, row, &DataType::Float32))
    };
    let floats = array.as_primitive::<Float64Type>().iter().enumerate().map(nearest);
    Ok(Arc::new(floats.collect::<Result<Float32Array>>()?))
}

/// Converts floats to decimals. A whole number converts exactly, and a fraction converts as the
/// digits that it prints as. Arrow's cast multiplies by a power of ten, which at a large scale
/// invents extra digits.
fn decimals_of_floats(array: &ArrayRef, to: &DataType, scale: u8) -> Result<ArrayRef> {
    let (floats, printed) =
        (cast_strictly(array, &DataType::Float64)?, cast_strictly(array, &DataType::Utf8)?);
    let (floats, printed) = (floats.as_primitive::<Float64Type>(), printed.as_string::<i32>());
    let digits = |(row, float): (usize, Option<f64>)| {
        let digits = match float {
            None => return Ok(None),
            Some(whole) if whole.fract() == 0.0 => {
                (whole as i128).checked_mul(10_i128.pow(scale.into()))
            }
            Some(_) => Syntax::default().scaled(printed.value(row), scale),
        };
        digits.map(Some).ok_or_else(|| would_change(array, row, to))
    };
    let decimals = floats.iter().enumerate().map(digits).collect::<Result<Decimal128Array>>()?;
    Ok(Arc::new(decimals.with_data_type(to.clone())))
}

/// A day is taken as 24 hours.
fn durations_of_intervals(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let unit = if has_nanoseconds(to) { 1 } else { 1000 };
    let intervals = array.as_primitive::<IntervalMonthDayNanoType>().iter().enumerate();
    let counts = intervals.map(|(row, interval)| {
        let Some(interval) = interval else { return Ok(None) };
        if interval.months != 0 {
            return Err("an interval has months, which have no one length; give it in days".into());
        }
        let nanos = i128::from(interval.days) * i128::from(NANOSECONDS_IN_DAY)
            + i128::from(interval.nanoseconds);
        let count = i64::try_from(nanos / unit).ok().filter(|_| nanos % unit == 0);
        count.map(Some).ok_or_else(|| would_change(array, row, to))
    });
    cast_strictly(&(Arc::new(counts.collect::<Result<Int64Array>>()?) as ArrayRef), to)
}

/// Checks the precision before casting. Arrow's cast panics on a decimal with more digits than its
/// precision, even one that a null hides.
fn cast_decimals<T: DecimalType>(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let decimals = array.as_primitive::<T>();
    decimals.validate_decimal_precision(decimals.precision()).map_err(|it| it.to_string())?;
    let zero_under_nulls =
        decimals.unary_opt::<_, T>(Some).with_data_type(array.data_type().clone());
    cast_exactly(&(Arc::new(zero_under_nulls) as ArrayRef), to)
}

fn cast_exactly(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    // A value that does not fit becomes null, and so differs when it is cast back.
    let converted = cast(array, to).map_err(|error| error.to_string())?;
    let back = cast(&converted, array.data_type()).map_err(|error| error.to_string())?;
    match first_difference(array, &back) {
        Some(row) => Err(would_change(array, row, to)),
        None => Ok(converted),
    }
}

pub(super) fn cast_strictly(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let strictly = CastOptions { safe: false, ..CastOptions::default() };
    cast_with_options(array, to, &strictly).map_err(|error| error.to_string())
}

fn would_change(array: &ArrayRef, row: usize, to: &DataType) -> String {
    let (from, to) = (array.data_type(), type_name(to));
    // Types that differ only in their time unit can have the same name, so use Arrow's name then.
    let from = Some(type_name(from)).filter(|name| *name != to).unwrap_or_else(|| from.to_string());
    let value = array_value_to_string(array, row).unwrap_or_default();
    format!("the {from} value {value} would change as {to}")
}
