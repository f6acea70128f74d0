//! The type of a constant, and the same value in other types.

use arrow_schema::DataType;
use arrow_schema::TimeUnit::Nanosecond;

use crate::{DURATION, Scalar, Syntax, TIME, TIMESTAMP, UUID, array_of, timestamptz};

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
