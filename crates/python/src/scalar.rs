//! Python's values that are not lists or dicts.

use std::sync::Arc;

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Utc};
use pyo3::exceptions::{PyException, PyImportError, PyOverflowError, PyTypeError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::*;
use pyo3::{IntoPyObjectExt, intern};
use tablehold::Scalar;
use tablehold::arrow::array::types::*;
use tablehold::arrow::array::*;

use crate::numpy::{self, timestamp_of_nanos};

/// The error says why the value cannot be stored as it is.
type Exact<T> = Result<T, String>;

const MAX_DIGITS: u8 = 38;

/// A float holds every whole number up to this.
const MAX_EXACT_FLOAT: u128 = 1 << 53;

fn decimal_class(py: Python<'_>) -> PyResult<&Bound<'_, PyType>> {
    static DECIMAL: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    DECIMAL.import(py, "decimal", "Decimal")
}

fn uuid_class(py: Python<'_>) -> PyResult<&Bound<'_, PyType>> {
    static UUID: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    UUID.import(py, "uuid", "UUID")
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

/// A value as the text that a load reads back. `None` for a null.
#[pyfunction]
pub(crate) fn scalar_text(value: &Bound<'_, PyAny>) -> PyResult<Option<String>> {
    let scalar = to_scalar(value)?.map_err(PyTypeError::new_err)?;
    Ok((scalar != Scalar::Null).then(|| scalar.to_string()))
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
    } else if value.is_instance_of::<PyDelta>() {
        // pandas' subclass has nanoseconds too.
        let [days, seconds, micros, nanos] =
            ["days", "seconds", "microseconds", "nanoseconds"].map(|it| whole_part(value, it));
        Scalar::Duration(((days? * 86_400 + seconds?) * 1_000_000 + micros?) * 1000 + nanos?)
    } else if value.is_instance(uuid_class(py)?)? {
        Scalar::Uuid(value.getattr(intern!(py, "int"))?.extract::<u128>()?.to_be_bytes())
    } else if matches!(value.get_type().name()?.to_str()?, "NAType" | "MaskedConstant") {
        // The nulls of pandas, and of NumPy's masked arrays.
        Scalar::Null
    } else {
        let kind = value.getattr("dtype").and_then(|it| it.getattr("kind")?.extract::<char>());
        return match kind {
            _ if value.getattr_opt("ndim")?.map_or(Ok(true), |it| it.is_truthy())? => Ok(None),
            Ok(kind @ ('m' | 'M')) => numpy::time(value, kind == 'm'),
            Ok('b' | 'i' | 'u' | 'f') => {
                let item = value.call_method0("item")?;
                if item.get_type().is(value.get_type()) { Ok(None) } else { try_scalar(&item) }
            }
            _ => Ok(None),
        };
    }))
}

/// An attribute that is a whole number, or 0 if the value has none of that name.
fn whole_part(value: &Bound<'_, PyAny>, name: &str) -> PyResult<i128> {
    value.getattr_opt(name)?.map_or(Ok(0), |it| it.extract::<i64>().map(i128::from))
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
    }
    let has_zone = !value.getattr(intern!(py, "tzinfo"))?.is_none();
    let micros = match has_zone {
        false => value.extract::<NaiveDateTime>()?.and_utc().timestamp_micros(),
        true => {
            value.call_method1("astimezone", (Utc,))?.extract::<DateTime<Utc>>()?.timestamp_micros()
        }
    };
    let nanos =
        value.getattr_opt(intern!(py, "nanosecond"))?.map_or(Ok(0), |it| it.extract::<i64>())?;
    Ok(timestamp_of_nanos(i128::from(micros) * 1000 + i128::from(nanos), has_zone))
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
        Some(Scalar::Timestamp(_) | Scalar::TimestampNs(_))
            if any(|it| matches!(it, Scalar::TimestampNs(_))) =>
        {
            Arc::new(array!(
                TimestampNanosecondArray,
                Scalar::TimestampNs(it) => *it,
                Scalar::Timestamp(it) if it.checked_mul(1000).is_some() => it * 1000
            ))
        }
        Some(Scalar::TimestampTz(_) | Scalar::TimestampTzNs(_))
            if any(|it| matches!(it, Scalar::TimestampTzNs(_))) =>
        {
            Arc::new(
                array!(
                    TimestampNanosecondArray,
                    Scalar::TimestampTzNs(it) => *it,
                    Scalar::TimestampTz(it) if it.checked_mul(1000).is_some() => it * 1000
                )
                .with_timezone("UTC"),
            )
        }
        Some(Scalar::Duration(_))
            if any(|it| matches!(it, Scalar::Duration(nanos) if nanos % 1000 != 0)) =>
        {
            Arc::new(array!(
                DurationNanosecondArray,
                Scalar::Duration(it) if i64::try_from(*it).is_ok() => *it as i64
            ))
        }
        Some(Scalar::Duration(_)) => Arc::new(array!(
            DurationMicrosecondArray,
            Scalar::Duration(it) if i64::try_from(it / 1000).is_ok() => (it / 1000) as i64
        )),
        Some(Scalar::Uuid(_)) => {
            let uuids = array!(Vec<_>, Scalar::Uuid(it) => it).into_iter();
            Arc::new(
                FixedSizeBinaryArray::try_from_sparse_iter_with_size(uuids, 16)
                    .map_err(|it| it.to_string())?,
            )
        }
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
        Scalar::TimestampNs(it) | Scalar::TimestampTzNs(it) => {
            let has_zone = matches!(value, Scalar::TimestampTzNs(_));
            match timestamp_of_nanos((*it).into(), has_zone).filter(|_| it % 1000 == 0) {
                Some(coarse) => from_scalar(py, &coarse),
                None if has_zone => {
                    from_pandas(py, "Timestamp", value, *it)?.call_method1("tz_localize", ("UTC",))
                }
                None => from_pandas(py, "Timestamp", value, *it),
            }
        }
        Scalar::Duration(it) if it % 1000 == 0 => {
            TimeDelta::microseconds((it / 1000) as i64).into_bound_py_any(py)
        }
        Scalar::Duration(it) => from_pandas(py, "Timedelta", value, *it as i64),
        Scalar::Uuid(it) => uuid_class(py)?.call1((py.None(), PyBytes::new(py, it))),
        other => other.to_string().into_bound_py_any(py),
    }
}

/// Python's own classes stop at microseconds.
fn from_pandas<'py>(
    py: Python<'py>,
    class: &str,
    value: &Scalar,
    nanos: i64,
) -> PyResult<Bound<'py, PyAny>> {
    let needs_pandas = |_| {
        PyImportError::new_err(format!(
            "{value} has nanoseconds, which Python holds only with pandas; install it, or read the rows as Arrow"
        ))
    };
    py.import("pandas").map_err(needs_pandas)?.call_method1(class, (nanos,))
}
