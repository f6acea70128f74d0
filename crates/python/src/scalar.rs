//! Python's values that are not lists or dicts.

use std::sync::Arc;

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Utc};
use pyo3::exceptions::{PyException, PyOverflowError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::*;
use pyo3::{IntoPyObjectExt, intern};
use tablehold::Scalar;
use tablehold::arrow::array::types::*;
use tablehold::arrow::array::*;

/// The error says why the value cannot be stored as it is.
type Exact<T> = Result<T, String>;

const MAX_DIGITS: u8 = 38;

/// A float holds every whole number up to this.
const MAX_EXACT_FLOAT: u128 = 1 << 53;

fn decimal_class(py: Python<'_>) -> PyResult<&Bound<'_, PyType>> {
    static DECIMAL: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    DECIMAL.import(py, "decimal", "Decimal")
}

/// Converts a Python value. The inner error says why it cannot be stored. The outer error is only
/// for exceptions that stop the program, such as Ctrl-C.
pub(crate) fn to_scalar(value: &Bound<'_, PyAny>) -> PyResult<Exact<Scalar>> {
    Ok(match try_scalar(value) {
        Ok(Some(scalar)) => Ok(scalar),
        Ok(None) => Err(format!("the value {value:?} cannot be stored as it is; convert it first")),
        Err(stop) if !stop.is_instance_of::<PyException>(value.py()) => return Err(stop),
        Err(error) => Err(format!("the value {value:?} cannot be stored: {error}")),
    })
}

fn try_scalar(value: &Bound<'_, PyAny>) -> PyResult<Option<Scalar>> {
    let py = value.py();
    Ok(Some(if value.is_none() {
        Scalar::Null
    } else if let Ok(truth) = value.cast::<PyBool>() {
        truth.is_true().into()
    } else if value.is_instance_of::<PyInt>() {
        Scalar::Int(value.extract::<i64>().map(i128::from).or_else(|_| value.extract())?)
    } else if let Ok(text) = value.cast::<PyString>() {
        text.to_str()?.into()
    } else if let Ok(number) = value.cast::<PyFloat>() {
        number.value().into()
    } else if let Ok(bytes) = value.cast::<PyBytes>() {
        bytes.as_bytes().into()
    } else if let Ok(bytes) = value.cast::<PyByteArray>() {
        bytes.to_vec().into()
    } else if value.is_instance_of::<PyDateTime>() {
        return timestamp(value);
    } else if value.is_instance_of::<PyDate>() {
        value.extract::<NaiveDate>()?.into()
    } else if value.is_instance_of::<PyTime>() && value.getattr(intern!(py, "tzinfo"))?.is_none() {
        let since_midnight = value.extract::<NaiveTime>()? - NaiveTime::MIN;
        return Ok(since_midnight.num_microseconds().map(Scalar::Time));
    } else if value.is_instance(decimal_class(py)?)? {
        return Ok(decimal(&value.call_method1("__format__", ("f",))?.extract::<String>()?));
    } else if value.get_type().name()? == "NAType" {
        // pandas' null.
        Scalar::Null
    } else {
        // NumPy's numbers. Its times are left out: the finest turn into plain integers.
        let kind = value.getattr("dtype").and_then(|it| it.getattr("kind")?.extract::<char>());
        let is_number =
            kind.is_ok_and(|kind| "biuf".contains(kind)) && !value.hasattr("__len__")?;
        let item = is_number.then(|| value.call_method0("item")).transpose()?;
        return item
            .filter(|it| !it.get_type().is(value.get_type()))
            .map_or(Ok(None), |it| try_scalar(&it));
    }))
}

/// Parses a decimal. It keeps the fraction's trailing zeros, unless that would pass 38 digits.
fn decimal(text: &str) -> Option<Scalar> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let is_long = whole.trim_start_matches(['-', '0']).len() + fraction.len() > MAX_DIGITS.into();
    let fraction = if is_long { fraction.trim_end_matches('0') } else { fraction };
    let scale = u8::try_from(fraction.len()).ok().filter(|scale| *scale <= MAX_DIGITS)?;
    Some(Scalar::Decimal(format!("{whole}{fraction}").parse().ok()?, scale))
}

fn timestamp(value: &Bound<'_, PyAny>) -> PyResult<Option<Scalar>> {
    let py = value.py();
    // pandas has subclasses: a null that equals nothing, and a time with nanoseconds.
    if value.ne(value)? {
        return Ok(Some(Scalar::Null));
    } else if value
        .getattr_opt(intern!(py, "nanosecond"))?
        .map_or(Ok(false), |it| it.is_truthy())?
    {
        return Ok(None);
    }
    Ok(Some(match value.getattr(intern!(py, "tzinfo"))?.is_none() {
        true => value.extract::<NaiveDateTime>()?.into(),
        false => value.call_method1("astimezone", (Utc,))?.extract::<DateTime<Utc>>()?.into(),
    }))
}

/// An array in the plainest type that holds all the values.
pub(crate) fn to_array(values: &[Scalar]) -> Exact<ArrayRef> {
    macro_rules! array {
        ($array:ty, $($pattern:pat $(if $guard:expr)? => $value:expr),+) => {
            values.iter().map(|value| match value {
                Scalar::Null => Ok(None),
                $($pattern $(if $guard)? => Ok(Some($value)),)+
                other => Err(format!("its values are not of one type: {other} does not fit the others")),
            }).collect::<Exact<$array>>()?
        };
    }
    let any = |test: fn(&Scalar) -> bool| values.iter().any(test);
    let is_long = || {
        let bytes = values.iter().map(|value| match value {
            Scalar::String(text) => text.len(),
            Scalar::Binary(bytes) => bytes.len(),
            _ => 0,
        });
        bytes.sum::<usize>() > i32::MAX as usize
    };
    Ok(match values.iter().find(|value| **value != Scalar::Null) {
        None | Some(Scalar::Null) => Arc::new(NullArray::new(values.len())),
        Some(Scalar::Bool(_)) => Arc::new(array!(BooleanArray, Scalar::Bool(it) => *it)),
        Some(Scalar::String(_)) if is_long() => {
            Arc::new(array!(LargeStringArray, Scalar::String(it) => it))
        }
        Some(Scalar::String(_)) => Arc::new(array!(StringArray, Scalar::String(it) => it)),
        Some(Scalar::Binary(_)) if is_long() => {
            Arc::new(array!(LargeBinaryArray, Scalar::Binary(it) => it))
        }
        Some(Scalar::Binary(_)) => Arc::new(array!(BinaryArray, Scalar::Binary(it) => it)),
        Some(Scalar::Date(_)) => Arc::new(array!(Date32Array, Scalar::Date(it) => *it)),
        Some(Scalar::Time(_)) => Arc::new(array!(Time64MicrosecondArray, Scalar::Time(it) => *it)),
        Some(Scalar::Timestamp(_)) => {
            Arc::new(array!(TimestampMicrosecondArray, Scalar::Timestamp(it) => *it))
        }
        Some(Scalar::TimestampTz(_)) => Arc::new(
            array!(TimestampMicrosecondArray, Scalar::TimestampTz(it) => *it).with_timezone("UTC"),
        ),
        Some(_) if any(|it| matches!(it, Scalar::Float64(_))) => Arc::new(array!(
            Float64Array,
            Scalar::Float64(it) => *it,
            Scalar::Int(it) if it.unsigned_abs() <= MAX_EXACT_FLOAT => *it as f64
        )),
        Some(_) if any(|it| matches!(it, Scalar::Decimal(..))) || any(is_past_int64) => {
            let most = common_scale(values);
            let widen = |digits: i128, scale: u8| match most.checked_sub(scale) {
                Some(more) => digits.saturating_mul(10_i128.pow(more.into())),
                None => digits / 10_i128.pow((scale - most).into()),
            };
            let array = array!(
                PrimitiveArray<Decimal128Type>,
                Scalar::Decimal(digits, scale) => widen(*digits, *scale),
                Scalar::Int(digits) => widen(*digits, 0)
            );
            array
                .validate_decimal_precision(MAX_DIGITS)
                .map_err(|_| "it needs more than 38 digits")?;
            Arc::new(
                array
                    .with_precision_and_scale(MAX_DIGITS, most as i8)
                    .map_err(|it| it.to_string())?,
            )
        }
        Some(_) => Arc::new(array!(Int64Array, Scalar::Int(it) => *it as i64)),
    })
}

/// The scale for a column of decimals: the largest scale of any value. Trailing zeros are given up
/// if the largest value needs their digits.
fn common_scale(values: &[Scalar]) -> u8 {
    let (mut most, mut needed, mut room) = (0, 0, MAX_DIGITS);
    for value in values {
        let (digits, scale) = match *value {
            Scalar::Decimal(digits, scale) => (digits, scale),
            Scalar::Int(digits) => (digits, 0),
            _ => continue,
        };
        let length = digits.unsigned_abs().checked_ilog10().map_or(0, |log| log as u8 + 1);
        let zeros = (1..=scale).take_while(|zeros| digits % 10_i128.pow((*zeros).into()) == 0);
        most = most.max(scale);
        needed = needed.max(scale - zeros.count() as u8);
        room = room.min(MAX_DIGITS.saturating_sub(length.saturating_sub(scale)));
    }
    most.min(room).max(needed)
}

fn is_past_int64(value: &Scalar) -> bool {
    matches!(value, Scalar::Int(number) if i64::try_from(*number).is_err())
}

pub(crate) fn from_scalar<'py>(py: Python<'py>, value: &Scalar) -> PyResult<Bound<'py, PyAny>> {
    let far = || PyOverflowError::new_err(format!("Python has no date as far off as {value}"));
    let instant = |micros| DateTime::from_timestamp_micros(micros).ok_or_else(far);
    match value {
        Scalar::Null => Ok(py.None().into_bound(py)),
        Scalar::Bool(it) => it.into_bound_py_any(py),
        Scalar::Int(it) if let Ok(small) = i64::try_from(*it) => small.into_bound_py_any(py),
        Scalar::Int(it) => it.into_bound_py_any(py),
        Scalar::Float32(it) => it.into_bound_py_any(py),
        Scalar::Float64(it) => it.into_bound_py_any(py),
        Scalar::Decimal(..) => decimal_class(py)?.call1((value.to_string(),)),
        Scalar::String(it) => it.into_bound_py_any(py),
        Scalar::Binary(it) => it.into_bound_py_any(py),
        Scalar::Date(days) => {
            NaiveDate::from_epoch_days(*days).ok_or_else(far)?.into_bound_py_any(py)
        }
        Scalar::Time(it) => (NaiveTime::MIN + TimeDelta::microseconds(*it)).into_bound_py_any(py),
        Scalar::Timestamp(it) => instant(*it)?.naive_utc().into_bound_py_any(py),
        Scalar::TimestampTz(it) => instant(*it)?.into_bound_py_any(py),
        other => other.to_string().into_bound_py_any(py),
    }
}
