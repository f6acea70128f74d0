//! Bringing two operands to one type without changing either's value.

use arrow_schema::DataType;

use crate::{Scalar, Syntax, exactly, has_nanoseconds, in_nanoseconds, stored_type};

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
