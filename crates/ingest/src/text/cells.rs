//! One column of text values, as an Arrow array. Each format supplies the values.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::types::*;
use arrow_array::{
    Array, ArrayRef, BinaryArray, BooleanArray, FixedSizeBinaryArray, LargeStringArray,
    PrimitiveArray, StringArray,
};
use arrow_buffer::NullBuffer;
use arrow_schema::DataType;
use arrow_schema::TimeUnit::Nanosecond;

use super::{Syntax, boolean, explain_json, quick};

/// The values of one column. An implementation records each bad value, and returns a filler for it.
pub(crate) trait Cells {
    /// Reads each value with `parse`. An implementation may first try `shortcut`, which takes a
    /// buffer and the value's range in it.
    fn values<T: Copy + Default>(
        &mut self,
        shortcut: impl Fn(&[u8], Range<usize>) -> Option<T>,
        parse: impl Fn(&str) -> Option<T>,
    ) -> (Vec<T>, Option<NullBuffer>);

    fn strings(&mut self) -> StringArray;

    fn binaries(&mut self) -> BinaryArray;
}

/// Reads a column of a stored type that is not nested.
pub(crate) fn read_column(
    cells: &mut impl Cells,
    data_type: &DataType,
    syntax: &Syntax,
) -> ArrayRef {
    macro_rules! primitives {
        ($type:ty, $shortcut:expr, $parse:expr) => {{
            let (values, nulls) = cells.values($shortcut, $parse);
            Arc::new(
                PrimitiveArray::<$type>::new(values.into(), nulls)
                    .with_data_type(data_type.clone()),
            )
        }};
    }
    macro_rules! integers {
        ($type:ty) => {
            primitives!($type, |bytes, at| narrow(quick::integer(bytes, at)?), |text| {
                narrow(text.parse::<i64>().ok().map(i128::from).or_else(|| syntax.scaled(text, 0))?)
            })
        };
    }
    match *data_type {
        DataType::Boolean => {
            let (values, nulls) = cells.values(quick::boolean, boolean);
            Arc::new(BooleanArray::new(values.into(), nulls))
        }
        DataType::Int8 => integers!(Int8Type),
        DataType::Int16 => integers!(Int16Type),
        DataType::Int32 => integers!(Int32Type),
        DataType::Int64 => integers!(Int64Type),
        DataType::UInt8 => integers!(UInt8Type),
        DataType::UInt16 => integers!(UInt16Type),
        DataType::UInt32 => integers!(UInt32Type),
        DataType::UInt64 => integers!(UInt64Type),
        DataType::Float32 => primitives!(Float32Type, quick::float, |it| syntax.float(it)),
        DataType::Float64 => primitives!(Float64Type, quick::float, |it| syntax.float(it)),
        DataType::Decimal128(precision, scale) => {
            let (limit, scale) = (10_i128.pow(precision.into()), scale as u8);
            let short_limit = i64::try_from(limit).unwrap_or(i64::MAX);
            let fits = |value: &i128| value.abs() < limit;
            primitives!(
                Decimal128Type,
                |bytes, at| quick::scaled(bytes, at, scale)
                    .filter(|it| it.abs() < short_limit)
                    .map(i128::from),
                |text| syntax.scaled(text, scale).filter(fits)
            )
        }
        DataType::Date32 => primitives!(
            Date32Type,
            #[inline(always)]
            #[expect(clippy::redundant_closure, reason = "the function itself is not inlined")]
            |bytes, at| quick::date(bytes, at),
            |it| syntax.date(it)
        ),
        DataType::Time64(_) => {
            primitives!(Time64MicrosecondType, quick::time, |it| syntax.time(it))
        }
        DataType::Timestamp(Nanosecond, None) => {
            primitives!(TimestampNanosecondType, |_, _| None, |it| syntax.timestamp_ns(it))
        }
        DataType::Timestamp(Nanosecond, _) => {
            primitives!(TimestampNanosecondType, |_, _| None, |it| syntax.instant_ns(it))
        }
        DataType::Duration(Nanosecond) => {
            primitives!(DurationNanosecondType, |_, _| None, |it| narrow(syntax.duration(it)?))
        }
        DataType::Duration(_) => primitives!(DurationMicrosecondType, |_, _| None, |text| {
            narrow(syntax.duration(text).filter(|nanos| nanos % 1000 == 0)? / 1000)
        }),
        DataType::FixedSizeBinary(width) => {
            let (values, nulls) = cells.values(|_, _| None, |it| syntax.uuid(it));
            Arc::new(FixedSizeBinaryArray::new(width, values.into_flattened().into(), nulls))
        }
        DataType::Timestamp(_, None) => {
            primitives!(TimestampMicrosecondType, quick::timestamp, |it| syntax.timestamp(it))
        }
        DataType::Timestamp(..) => {
            primitives!(TimestampMicrosecondType, quick::instant, |it| syntax.instant(it))
        }
        DataType::Utf8 => Arc::new(cells.strings()),
        DataType::Binary => Arc::new(cells.binaries()),
        ref other => unreachable!("{other} is not a flat, stored type"),
    }
}

/// Parses strings by CSV's rules, as values of a stored type that is not nested. The error explains
/// the first bad value.
pub(crate) fn parse_flat(
    texts: &LargeStringArray,
    data_type: &DataType,
) -> Result<ArrayRef, String> {
    let (mut cells, syntax) = (Strings { texts, first_bad: None }, Syntax::default());
    let values = read_column(&mut cells, data_type, &syntax);
    cells.first_bad.map_or(Ok(values), |text| Err(explain_json(&syntax, text, data_type)))
}

struct Strings<'a> {
    texts: &'a LargeStringArray,
    first_bad: Option<&'a str>,
}

impl Cells for Strings<'_> {
    fn values<T: Copy + Default>(
        &mut self,
        _shortcut: impl Fn(&[u8], Range<usize>) -> Option<T>,
        parse: impl Fn(&str) -> Option<T>,
    ) -> (Vec<T>, Option<NullBuffer>) {
        let mut values = Vec::with_capacity(self.texts.len());
        for text in self.texts {
            let value = text.and_then(|text| parse(text.trim()));
            if value.is_none() {
                self.first_bad = self.first_bad.or(text);
            }
            values.push(value.unwrap_or_default());
        }
        (values, self.texts.nulls().cloned())
    }

    fn strings(&mut self) -> StringArray {
        self.texts.iter().collect()
    }

    fn binaries(&mut self) -> BinaryArray {
        self.strings().into()
    }
}

fn narrow<T: TryFrom<S>, S>(value: S) -> Option<T> {
    value.try_into().ok()
}

/// Appends a binary value. `\x` and hex digits are decoded as in PostgreSQL. Any other text is
/// copied as it is.
pub(crate) fn append_binary(text: &[u8], bytes: &mut Vec<u8>) -> Result<(), String> {
    match text.strip_prefix(b"\\x").map(hex::decode) {
        Some(decoded) => bytes.extend(decoded.map_err(|error| format!("bad hex: {error}"))?),
        None => bytes.extend(text),
    }
    Ok(())
}
