//! One value of any type that is not nested.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::{fmt, slice};

use arrow_array::cast::AsArray;
use arrow_array::temporal_conversions::time64us_to_time;
use arrow_array::types::*;
use arrow_array::{
    Array, ArrayRef, BinaryArray, BooleanArray, FixedSizeBinaryArray, PrimitiveArray, StringArray,
    new_null_array,
};
use arrow_schema::DataType;
use arrow_schema::TimeUnit::{Microsecond, Nanosecond};
use ordered_float::OrderedFloat;

use crate::civil::{CivilDate, MICROS_PER_DAY, day_of};
use crate::text::write_duration;

/// One value. Values of one type order as in SQL: NaN is greatest, and -0.0 equals 0.0.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Scalar {
    /// No value, of any type.
    Null,
    /// A `bool`.
    Bool(bool),
    /// Any integer type, signed or not.
    Int(i128),
    /// A `float32`.
    Float32(f32),
    /// A `float64`.
    Float64(f64),
    /// A `decimal`: its digits, and how many of them follow the point.
    Decimal(i128, u8),
    /// A `string`.
    String(String),
    /// A `binary`.
    Binary(Vec<u8>),
    /// A `date`, in days since 1970.
    Date(i32),
    /// A `time`, in microseconds since midnight.
    Time(i64),
    /// A `timestamp`, in microseconds since 1970.
    Timestamp(i64),
    /// A `timestamptz`, in microseconds since 1970 in UTC.
    TimestampTz(i64),
    /// A `timestamp_ns`, in nanoseconds since 1970.
    TimestampNs(i64),
    /// A `timestamptz_ns`, in nanoseconds since 1970 in UTC.
    TimestampTzNs(i64),
    /// A `duration` or a `duration_ns`, in nanoseconds.
    Duration(i128),
    /// A `uuid`.
    Uuid([u8; 16]),
}

impl Scalar {
    /// The value in `row` of an array of a stored type, or `None` if the type is nested.
    pub fn from_array(array: &dyn Array, row: usize) -> Option<Scalar> {
        macro_rules! value {
            ($type:ty) => {
                array.as_primitive_opt::<$type>()?.value(row).into()
            };
        }
        Some(match array.data_type() {
            nested if nested.is_nested() => return None,
            _ if array.is_null(row) => Scalar::Null,
            DataType::Boolean => Scalar::Bool(array.as_boolean().value(row)),
            DataType::Int8 => Scalar::Int(value!(Int8Type)),
            DataType::Int16 => Scalar::Int(value!(Int16Type)),
            DataType::Int32 => Scalar::Int(value!(Int32Type)),
            DataType::Int64 => Scalar::Int(value!(Int64Type)),
            DataType::UInt8 => Scalar::Int(value!(UInt8Type)),
            DataType::UInt16 => Scalar::Int(value!(UInt16Type)),
            DataType::UInt32 => Scalar::Int(value!(UInt32Type)),
            DataType::UInt64 => Scalar::Int(value!(UInt64Type)),
            DataType::Float32 => Scalar::Float32(array.as_primitive::<Float32Type>().value(row)),
            DataType::Float64 => Scalar::Float64(array.as_primitive::<Float64Type>().value(row)),
            DataType::Decimal128(_, scale) => Scalar::Decimal(value!(Decimal128Type), *scale as u8),
            DataType::Utf8 => Scalar::String(array.as_string::<i32>().value(row).to_owned()),
            DataType::Binary => Scalar::Binary(array.as_binary::<i32>().value(row).to_vec()),
            DataType::Date32 => Scalar::Date(value!(Date32Type)),
            DataType::Time64(_) => Scalar::Time(value!(Time64MicrosecondType)),
            DataType::Timestamp(Nanosecond, None) => {
                Scalar::TimestampNs(value!(TimestampNanosecondType))
            }
            DataType::Timestamp(Nanosecond, _) => {
                Scalar::TimestampTzNs(value!(TimestampNanosecondType))
            }
            DataType::Timestamp(_, None) => Scalar::Timestamp(value!(TimestampMicrosecondType)),
            DataType::Timestamp(..) => Scalar::TimestampTz(value!(TimestampMicrosecondType)),
            DataType::Duration(Nanosecond) => Scalar::Duration(value!(DurationNanosecondType)),
            DataType::Duration(_) => {
                let micros: i128 = value!(DurationMicrosecondType);
                Scalar::Duration(micros * 1000)
            }
            DataType::FixedSizeBinary(_) => {
                Scalar::Uuid(array.as_fixed_size_binary().value(row).try_into().ok()?)
            }
            _ => return None,
        })
    }

    /// The key to compare and hash: the variant's rank, then the value in the field that suits it.
    fn key(&self) -> (u8, i128, OrderedFloat<f64>, &[u8]) {
        let whole = |kind, number: i128| (kind, number, OrderedFloat(0.0), &[][..]);
        match self {
            Scalar::Null => whole(0, 0),
            Scalar::Bool(value) => whole(1, (*value).into()),
            Scalar::Int(value) => whole(2, *value),
            Scalar::Float32(value) => (3, 0, OrderedFloat((*value).into()), &[]),
            Scalar::Float64(value) => (4, 0, OrderedFloat(*value), &[]),
            Scalar::Decimal(digits, scale) => {
                (5, *digits, OrderedFloat(0.0), slice::from_ref(scale))
            }
            Scalar::String(value) => (6, 0, OrderedFloat(0.0), value.as_bytes()),
            Scalar::Binary(value) => (7, 0, OrderedFloat(0.0), value),
            Scalar::Date(value) => whole(8, (*value).into()),
            Scalar::Time(value) => whole(9, (*value).into()),
            Scalar::Timestamp(value) => whole(10, (*value).into()),
            Scalar::TimestampTz(value) => whole(11, (*value).into()),
            Scalar::TimestampNs(value) => whole(12, (*value).into()),
            Scalar::TimestampTzNs(value) => whole(13, (*value).into()),
            Scalar::Duration(value) => whole(14, *value),
            Scalar::Uuid(value) => (15, 0, OrderedFloat(0.0), value),
        }
    }
}

impl Ord for Scalar {
    fn cmp(&self, other: &Scalar) -> Ordering {
        self.key().cmp(&other.key())
    }
}

impl PartialOrd for Scalar {
    fn partial_cmp(&self, other: &Scalar) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Scalar {
    fn eq(&self, other: &Scalar) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Scalar {}

impl Hash for Scalar {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

/// A one-element array, or `None` if `value` is not exactly a value of the stored type `data_type`.
pub fn array_of(value: &Scalar, data_type: &DataType) -> Option<ArrayRef> {
    macro_rules! one {
        ($type:ty, $value:expr) => {
            Arc::new(
                PrimitiveArray::<$type>::from_value($value, 1).with_data_type(data_type.clone()),
            )
        };
    }
    Some(match (value, data_type) {
        (Scalar::Null, _) => new_null_array(data_type, 1),
        (Scalar::Bool(value), DataType::Boolean) => Arc::new(BooleanArray::from(vec![*value])),
        (Scalar::Int(value), DataType::Int8) => one!(Int8Type, (*value).try_into().ok()?),
        (Scalar::Int(value), DataType::Int16) => one!(Int16Type, (*value).try_into().ok()?),
        (Scalar::Int(value), DataType::Int32) => one!(Int32Type, (*value).try_into().ok()?),
        (Scalar::Int(value), DataType::Int64) => one!(Int64Type, (*value).try_into().ok()?),
        (Scalar::Int(value), DataType::UInt8) => one!(UInt8Type, (*value).try_into().ok()?),
        (Scalar::Int(value), DataType::UInt16) => one!(UInt16Type, (*value).try_into().ok()?),
        (Scalar::Int(value), DataType::UInt32) => one!(UInt32Type, (*value).try_into().ok()?),
        (Scalar::Int(value), DataType::UInt64) => one!(UInt64Type, (*value).try_into().ok()?),
        (Scalar::Float32(value), DataType::Float32) => one!(Float32Type, *value),
        (Scalar::Float64(value), DataType::Float64) => one!(Float64Type, *value),
        (Scalar::Decimal(value, scale), DataType::Decimal128(precision, wanted))
            if *scale as i8 == *wanted
                && Decimal128Type::is_valid_decimal_precision(*value, *precision) =>
        {
            one!(Decimal128Type, *value)
        }
        (Scalar::String(value), DataType::Utf8) => Arc::new(StringArray::from(vec![&**value])),
        (Scalar::Binary(value), DataType::Binary) => Arc::new(BinaryArray::from(vec![&**value])),
        (Scalar::Date(value), DataType::Date32) => one!(Date32Type, *value),
        (Scalar::Time(value), DataType::Time64(_)) => one!(Time64MicrosecondType, *value),
        (Scalar::Timestamp(value), DataType::Timestamp(Microsecond, None))
        | (Scalar::TimestampTz(value), DataType::Timestamp(Microsecond, Some(_))) => {
            one!(TimestampMicrosecondType, *value)
        }
        (Scalar::TimestampNs(value), DataType::Timestamp(Nanosecond, None))
        | (Scalar::TimestampTzNs(value), DataType::Timestamp(Nanosecond, Some(_))) => {
            one!(TimestampNanosecondType, *value)
        }
        (Scalar::Duration(nanos), DataType::Duration(Microsecond)) if nanos % 1000 == 0 => {
            one!(DurationMicrosecondType, (nanos / 1000).try_into().ok()?)
        }
        (Scalar::Duration(nanos), DataType::Duration(Nanosecond)) => {
            one!(DurationNanosecondType, (*nanos).try_into().ok()?)
        }
        (Scalar::Uuid(value), DataType::FixedSizeBinary(16)) => {
            Arc::new(FixedSizeBinaryArray::new(16, value.to_vec().into(), None))
        }
        _ => return None,
    })
}

/// The text that a load and a filter read back as the same value.
impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Scalar::Null => f.write_str("null"),
            Scalar::Bool(value) => write!(f, "{value}"),
            Scalar::Int(value) | Scalar::Decimal(value, 0) => write!(f, "{value}"),
            Scalar::Float32(value) => write!(f, "{value:?}"),
            Scalar::Float64(value) => write!(f, "{value:?}"),
            Scalar::Decimal(value, scale) => {
                let scale = usize::from(*scale);
                let digits = format!("{:01$}", value.unsigned_abs(), scale + 1);
                let (whole, fraction) = digits.split_at(digits.len() - scale);
                write!(f, "{}{whole}.{fraction}", if *value < 0 { "-" } else { "" })
            }
            Scalar::String(value) => f.write_str(value),
            Scalar::Binary(value) => write!(f, "\\x{}", hex::encode(value)),
            Scalar::Date(days) => write!(f, "{}", CivilDate::from_days(*days)),
            Scalar::Time(micros) => match time64us_to_time(*micros) {
                Some(time) => write!(f, "{time:?}"),
                // The time is outside one day, which no column allows.
                None => write!(f, "{micros}"),
            },
            Scalar::Timestamp(micros) => {
                let time = Scalar::Time(micros.rem_euclid(MICROS_PER_DAY));
                write!(f, "{}T{time}", CivilDate::from_days(day_of(*micros)))
            }
            Scalar::TimestampTz(micros) => write!(f, "{}Z", Scalar::Timestamp(*micros)),
            Scalar::TimestampNs(nanos) => {
                write!(f, "{:?}", chrono::DateTime::from_timestamp_nanos(*nanos).naive_utc())
            }
            Scalar::TimestampTzNs(nanos) => write!(f, "{}Z", Scalar::TimestampNs(*nanos)),
            Scalar::Duration(nanos) => write_duration(*nanos, f),
            Scalar::Uuid(bytes) => write!(f, "{}", uuid::Uuid::from_bytes(*bytes)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_print_exactly() {
        for (value, text) in [
            (Scalar::Decimal(-5, 2), "-0.05"),
            (Scalar::Float32(0.1), "0.1"),
            (Scalar::Binary(vec![0, 255]), "\\x00ff"),
            (Scalar::Date(-1), "1969-12-31"),
            (Scalar::Date(i32::MAX), "+5881580-07-11"),
            (Scalar::Timestamp(i64::MIN), "-290308-12-21T19:59:05.224192"),
            (Scalar::Time(1), "00:00:00.000001"),
            (Scalar::Timestamp(-1), "1969-12-31T23:59:59.999999"),
            (Scalar::TimestampTz(0), "1970-01-01T00:00:00Z"),
            (Scalar::TimestampTzNs(-1), "1969-12-31T23:59:59.999999999Z"),
            (Scalar::Uuid([0xab; 16]), "abababab-abab-abab-abab-abababababab"),
        ] {
            assert_eq!(value.to_string(), text);
        }
    }
}
