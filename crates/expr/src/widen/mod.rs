//! Widening: giving a column another type, in which each of its values stays the same.
//!
//! No file is rewritten, so a read converts the values of older files. The rules are transitive:
//! a file of any earlier type converts straight to the present one. All types here are stored ones.

mod arrays;
#[cfg(test)]
mod tests;
mod text;

use arrow_schema::{DataType, Field, FieldRef};

pub use self::arrays::{first_difference, widen, widen_exactly};
pub use self::text::type_for_text;
use crate::{folded, has_nanoseconds, in_nanoseconds, inner_fields, list_of, map_of, stored_field};

const MAX_DIGITS: u8 = 38;

/// Which values a wider type keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Widening {
    /// All of them.
    Always,
    /// Only some, so the rows must be checked first. A `string` can take any other type if it is
    /// always null.
    IfValuesFit,
}

/// How a column of the type `from` can be given the type `to`, if it can.
pub fn widening(from: &DataType, to: &DataType) -> Option<Widening> {
    use DataType::*;
    let always_if = |holds| Some(if holds { Widening::Always } else { Widening::IfValuesFit });
    match (from, to) {
        _ if from == to => Some(Widening::Always),
        (Utf8, _) => Some(Widening::IfValuesFit),
        (List(_), List(_)) | (Struct(_), Struct(_)) | (Map(..), Map(..)) => {
            let (old, added) = inner_fields(to).split_at_checked(inner_fields(from).len())?;
            let start = added.iter().all(|it| it.is_nullable()).then_some(Widening::Always)?;
            inner_fields(from).iter().zip(old).try_fold(start, |all, (from, to)| {
                ((from.name(), from.is_nullable()) == (to.name(), to.is_nullable()))
                    .then_some(())?;
                Some(all.max(widening(from.data_type(), to.data_type())?))
            })
        }
        (Float32, Float64) => Some(Widening::Always),
        (Decimal128(precision, scale), Decimal128(more, finer))
            if more >= precision && finer >= scale =>
        {
            always_if(digits(to)?.0 >= digits(from)?.0)
        }
        _ if from.is_integer() => match to {
            Float32 => always_if(from.primitive_width() <= Some(2)),
            Float64 => always_if(from.primitive_width() <= Some(4)),
            Decimal128(..) => always_if(digits(to)?.0 >= digits(from)?.0),
            _ => holds_integers(to, from).then_some(Widening::Always),
        },
        _ => (in_nanoseconds(from)? == *to).then_some(Widening::IfValuesFit),
    }
}

/// The narrowest [widening] of `own` that can hold values of the type `other`. Where there is none,
/// that part of `own` stays as it is.
pub fn wider_type(own: &DataType, other: &DataType) -> DataType {
    use DataType::*;
    let inner = |at: usize| {
        let own = &inner_fields(own)[at];
        (wider_type(own.data_type(), inner_fields(other)[at].data_type()), own.is_nullable())
    };
    match (own, other) {
        _ if own == other => own.clone(),
        (Utf8, _) => other.clone(),
        (List(item), List(_)) => list_of(inner(0).0, item.is_nullable()),
        (Map(..), Map(..)) => {
            let (value, nullable) = inner(1);
            map_of(inner(0).0, value, nullable)
        }
        (Struct(own), Struct(other)) => Struct(wider_fields(own, other).into()),
        _ if has_nanoseconds(other) && in_nanoseconds(own).as_ref() == Some(other) => other.clone(),
        _ => wider_number(own, other).unwrap_or_else(|| own.clone()),
    }
}

/// The fields of `own`, widened for those of `other`, and then the fields that only `other` has.
fn wider_fields(own: &[FieldRef], other: &[FieldRef]) -> Vec<Field> {
    let mut fields = Vec::from_iter(own.iter().map(|it| Field::clone(it)));
    for field in other {
        match fields.iter_mut().find(|it| folded(it.name()) == folded(field.name())) {
            Some(own) => {
                let data_type = wider_type(own.data_type(), field.data_type());
                *own = stored_field(own.name(), data_type, own.is_nullable());
            }
            None => fields.push(stored_field(field.name(), field.data_type().clone(), true)),
        }
    }
    fields
}

fn wider_number(own: &DataType, other: &DataType) -> Option<DataType> {
    use DataType::*;
    if own.is_floating() || other.is_floating() {
        return (other.is_numeric() && (own.is_integer() || own.is_floating())).then_some(Float64);
    }
    let integers = [own.clone(), other.clone(), Int16, Int32, Int64];
    integers.into_iter().find(|it| holds_integers(it, own) && holds_integers(it, other)).or_else(
        || {
            let (own, other) = (digits(own)?, digits(other)?);
            let scale = own.1.max(other.1);
            Some(Decimal128((own.0.max(other.0) + scale).min(MAX_DIGITS), scale as i8))
        },
    )
}

/// Whether both are integer types, and every value of `narrow` is one of `wide`.
fn holds_integers(wide: &DataType, narrow: &DataType) -> bool {
    let is_larger = wide.primitive_width() > narrow.primitive_width();
    let keeps_signs = wide.is_signed_integer() || narrow.is_unsigned_integer();
    wide.is_integer() && narrow.is_integer() && (wide == narrow || is_larger && keeps_signs)
}

/// The most digits that an integer or a decimal has before its point, and after it.
fn digits(data_type: &DataType) -> Option<(u8, u8)> {
    use DataType::*;
    Some(match *data_type {
        Int8 | UInt8 => (3, 0),
        Int16 | UInt16 => (5, 0),
        Int32 | UInt32 => (10, 0),
        Int64 => (19, 0),
        UInt64 => (20, 0),
        Decimal128(precision, scale) => (precision.checked_sub(scale as u8)?, scale as u8),
        _ => return None,
    })
}
