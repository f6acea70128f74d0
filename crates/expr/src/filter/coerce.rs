//! Bringing two operands to one type without changing either's value.

use arrow_schema::DataType;
use arrow_schema::TimeUnit::Nanosecond;

use crate::array_of;
use crate::{
    DURATION, Scalar, Syntax, TIME, TIMESTAMP, UUID, has_nanoseconds, in_nanoseconds, stored_type,
    timestamptz,
};

/// Parses a numeric literal. The result is an integer or a decimal, unless the text has an exponent
/// or needs more than 38 digits: then it is a float.
pub(super) fn number(text: &str) -> Option<Scalar> {
    let syntax = Syntax::default();
    let exact = |fraction: &str| {
        let scale = u8::try_from(fraction.len()).ok().filter(|scale| *scale <= 38)?;
        let digits = syntax.scaled(text, scale).filter(|it| it.unsigned_abs() < 10_u128.pow(38))?;
        Some(if scale == 0 { Scalar::Int(digits) } else { Scalar::Decimal(digits, scale) })
    };
    let fraction = text.split_once('.').map_or("", |(_, fraction)| fraction);
    let exact = match text.contains(['e', 'E']) {
        true => None,
        false => exact(fraction).or_else(|| exact(fraction.trim_end_matches('0'))),
    };
    exact.or_else(|| syntax.float::<f64>(text).map(Scalar::from))
}

/// The type of a constant before any coercion. A null has the type `Null`.
pub fn natural_type(value: &Scalar) -> DataType {
    let decimal = |digits: i128, scale: u8| {
        let precision = digits.unsigned_abs().checked_ilog10().map_or(1, |log| log as u8 + 1);
        DataType::Decimal128(precision.max(scale).min(38), scale.min(38) as i8)
    };
    match value {
        Scalar::Null => DataType::Null,
        Scalar::Bool(_) => DataType::Boolean,
        Scalar::Int(value) if i64::try_from(*value).is_ok() => DataType::Int64,
        Scalar::Int(value) => decimal(*value, 0),
        Scalar::Decimal(digits, scale) => decimal(*digits, *scale),
        Scalar::Float32(_) => DataType::Float32,
        Scalar::Float64(_) => DataType::Float64,
        Scalar::String(_) => DataType::Utf8,
        Scalar::Binary(_) => DataType::Binary,
        Scalar::Date(_) => DataType::Date32,
        Scalar::Time(_) => TIME,
        Scalar::Timestamp(_) => TIMESTAMP,
        Scalar::TimestampTz(_) => timestamptz(),
        Scalar::TimestampNs(_) => DataType::Timestamp(Nanosecond, None),
        Scalar::TimestampTzNs(_) => DataType::Timestamp(Nanosecond, Some("UTC".into())),
        Scalar::Duration(nanos) if nanos % 1000 == 0 => DURATION,
        Scalar::Duration(_) => DataType::Duration(Nanosecond),
        Scalar::Uuid(_) => UUID,
    }
}

/// Converts a constant to `data_type`, or returns `None` if that would change its value. The
/// constant is printed and then parsed as a CSV field would be. So as a `float32`, 0.1 becomes the
/// `float32` nearest to 0.1.
pub fn exactly(value: &Scalar, data_type: &DataType) -> Option<Scalar> {
    if array_of(value, data_type).is_some() {
        return Some(value.clone());
    }
    let (syntax, text) = (Syntax::default(), value.to_string());
    let own_type = natural_type(value);
    let (text, is_text) = (text.trim(), own_type == DataType::Utf8);
    let is_number = is_text || own_type.is_numeric();
    let is_dated =
        is_text || matches!(value, Scalar::Date(_) | Scalar::Timestamp(_) | Scalar::TimestampNs(_));
    let is_instant = is_dated || matches!(own_type, DataType::Timestamp(..));
    let converted = match data_type {
        DataType::Float32 if is_number => {
            syntax.float(text).or(text.parse::<f32>().ok().filter(|it| it.is_normal()))?.into()
        }
        DataType::Float64 if is_number => {
            syntax.float(text).or(text.parse::<f64>().ok().filter(|it| it.is_normal()))?.into()
        }
        DataType::Decimal128(_, scale) if is_number => {
            Scalar::Decimal(syntax.scaled(text, *scale as u8)?, *scale as u8)
        }
        integer if integer.is_integer() && is_number => Scalar::Int(syntax.scaled(text, 0)?),
        DataType::Date32 if is_dated => Scalar::Date(syntax.date(text)?),
        DataType::Timestamp(Nanosecond, None) => {
            Scalar::TimestampNs(syntax.timestamp_ns(text).filter(|_| is_dated)?)
        }
        DataType::Timestamp(_, None) => {
            Scalar::Timestamp(syntax.timestamp(text).filter(|_| is_dated)?)
        }
        DataType::Timestamp(Nanosecond, _) if is_instant => {
            Scalar::TimestampTzNs(syntax.instant_ns(text)?)
        }
        DataType::Timestamp(..) if is_instant => Scalar::TimestampTz(syntax.instant(text)?),
        DataType::Duration(_) if is_text => Scalar::Duration(syntax.duration(text)?),
        DataType::FixedSizeBinary(_) if is_text => Scalar::Uuid(syntax.uuid(text)?),
        DataType::FixedSizeBinary(_) if let Scalar::Binary(bytes) = value => {
            Scalar::Uuid(bytes[..].try_into().ok()?)
        }
        DataType::Binary if let Scalar::Uuid(bytes) = value => Scalar::Binary(bytes.to_vec()),
        DataType::Utf8 if let Scalar::Uuid(_) = value => text.into(),
        DataType::Time64(_) if is_text => Scalar::Time(syntax.time(text)?),
        DataType::Boolean if is_text => Scalar::Bool(text.to_lowercase().parse().ok()?),
        DataType::Binary if let Scalar::String(text) = value => {
            let printed = text.strip_prefix("\\x").and_then(|digits| hex::decode(digits).ok());
            printed.unwrap_or_else(|| text.as_bytes().to_vec()).into()
        }
        _ => return None,
    };
    array_of(&converted, data_type).map(|_| converted)
}

/// For a constant that a type in nanoseconds cannot hold: the type's first or last count, if the
/// constant is a time beyond that one.
pub(super) fn passed_edge(value: &Scalar, data_type: &DataType) -> Option<i64> {
    let coarse = stored_type(data_type).ok().filter(|_| has_nanoseconds(data_type))?;
    let is_late = match exactly(value, &coarse)? {
        Scalar::Timestamp(micros) | Scalar::TimestampTz(micros) => micros > 0,
        Scalar::Duration(nanos) => nanos > 0,
        _ => return None,
    };
    Some(if is_late { i64::MAX } else { i64::MIN })
}

/// A count of nanoseconds, as a value of a type that counts in them.
pub(super) fn nanoseconds(count: i64, data_type: &DataType) -> Scalar {
    match data_type {
        DataType::Timestamp(_, None) => Scalar::TimestampNs(count),
        DataType::Timestamp(..) => Scalar::TimestampTzNs(count),
        _ => Scalar::Duration(count.into()),
    }
}

/// The type in which values of two types are compared, if they can be.
pub(super) fn common_type(one: &DataType, other: &DataType) -> Option<DataType> {
    match (one, other) {
        _ if one.is_nested() || other.is_nested() => None,
        _ if one == other => Some(one.clone()),
        (DataType::Null, known) | (known, DataType::Null) => Some(known.clone()),
        (DataType::Date32, time @ DataType::Timestamp(..))
        | (time @ DataType::Timestamp(..), DataType::Date32) => Some(time.clone()),
        _ if one.is_temporal() => {
            in_nanoseconds(one).filter(|it| in_nanoseconds(other).as_ref() == Some(it))
        }
        _ => common_number(one, other),
    }
}

/// The common type of two numeric types. Unless one is a float, it holds both exactly.
pub(super) fn common_number(one: &DataType, other: &DataType) -> Option<DataType> {
    let fits_int64 = |it: &DataType| it.is_integer() && *it != DataType::UInt64;
    (one.is_numeric() && other.is_numeric()).then(|| {
        if one.is_floating() || other.is_floating() {
            DataType::Float64
        } else if fits_int64(one) && fits_int64(other) {
            DataType::Int64
        } else {
            exact_type(if scale(one) > scale(other) { one } else { other })
        }
    })
}

/// The widest decimal type that has the same scale as `of`, an integer or decimal type.
pub(super) fn exact_type(of: &DataType) -> DataType {
    DataType::Decimal256(76, scale(of))
}

fn scale(of: &DataType) -> i8 {
    match of {
        DataType::Decimal128(_, scale) | DataType::Decimal256(_, scale) => *scale,
        _ => 0,
    }
}
