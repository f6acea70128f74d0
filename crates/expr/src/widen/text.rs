//! Widening a type for a value that is written as text.

use arrow_schema::DataType;

use super::{MAX_DIGITS, wider_type};
use crate::{Scalar, Syntax, array_of, in_nanoseconds};

/// The widening of the flat type `own` that `text` needs. `None` if it needs none, or none helps.
pub fn type_for_text(own: &DataType, text: &str, syntax: &Syntax) -> Option<DataType> {
    use DataType::*;
    let needed = match own {
        _ if own.is_integer() => match syntax.scaled(text, 0) {
            Some(whole) if array_of(&Scalar::Int(whole), own).is_some() => return None,
            Some(whole) if own.is_unsigned_integer() && u64::try_from(whole).is_ok() => UInt64,
            Some(whole) if i64::try_from(whole).is_ok() => Int64,
            Some(_) if !text.contains(['e', 'E']) => decimal_for(text, syntax)?,
            _ => syntax.float::<f64>(text).map(|_| Float64)?,
        },
        Float32 if syntax.float::<f32>(text).is_none() => {
            syntax.float::<f64>(text).map(|_| Float64)?
        }
        Decimal128(..) => decimal_for(text, syntax)?,
        Timestamp(..) => {
            let moment = syntax.moment(text).filter(|it| it.micros().is_none());
            moment?.nanos().and(in_nanoseconds(own))?
        }
        Duration(_) => {
            syntax.duration(text).filter(|it| it % 1000 != 0).and(in_nanoseconds(own))?
        }
        _ => return None,
    };
    Some(wider_type(own, &needed)).filter(|wider| wider != own)
}

/// The narrowest decimal type that holds a number.
fn decimal_for(text: &str, syntax: &Syntax) -> Option<DataType> {
    let (digits, scale) = (0..=MAX_DIGITS).find_map(|it| Some((syntax.scaled(text, it)?, it)))?;
    let precision = digits.unsigned_abs().checked_ilog10().map_or(1, |log| log as u8 + 1);
    (precision <= MAX_DIGITS).then_some(DataType::Decimal128(precision.max(scale), scale as i8))
}
