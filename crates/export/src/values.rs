//! Printing values that are neither text nor nested.
//!
//! [`Scalar`]'s `Display` defines the text. The functions here print the usual values many times
//! faster, and leave the others to it.

use std::io::Write;
use std::ops::Range;

use arrow_array::{ArrayRef, BinaryArray};
use arrow_buffer::{BooleanBuffer, ScalarBuffer};
use chrono::{Datelike, NaiveDate};
use tablehold_expr::Scalar;

/// Up to this many bytes are copied as exactly this many, which needs no call. The excess is
/// truncated.
pub(crate) const SHORT: usize = 32;

const SECOND_MICROS: i64 = 1_000_000;
const DAY_MICROS: i64 = 86_400 * SECOND_MICROS;
const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);

pub(crate) enum Flat {
    Bool(BooleanBuffer),
    Int(ScalarBuffer<i64>),
    Unsigned(ScalarBuffer<u64>),
    Float32(ScalarBuffer<f32>),
    Float64(ScalarBuffer<f64>),
    Decimal(ScalarBuffer<i128>, u8),
    Binary(BinaryArray),
    Date(ScalarBuffer<i32>),
    Time(ScalarBuffer<i64>),
    /// With whether it has a time zone.
    Timestamp(ScalarBuffer<i64>, bool),
    /// A type that has no quicker printer.
    Other(ArrayRef),
}

impl Flat {
    #[inline(always)]
    pub(crate) fn put(&self, row: usize, out: &mut Vec<u8>) {
        match self {
            Flat::Bool(values) if values.value(row) => out.extend_from_slice(b"true"),
            Flat::Bool(_) => out.extend_from_slice(b"false"),
            Flat::Int(values) => put_decimal(values[row].into(), 0, out),
            Flat::Unsigned(values) => put_decimal(values[row].into(), 0, out),
            Flat::Float32(values) => put_float(values[row], out),
            Flat::Float64(values) => put_float(values[row], out),
            Flat::Decimal(values, scale) => put_decimal(values[row], *scale, out),
            Flat::Binary(values) => put_scalar(values.value(row).into(), out),
            Flat::Other(values) => {
                put_scalar(Scalar::from_array(values, row).unwrap_or(Scalar::Null), out)
            }
            Flat::Date(values) => put_date(values[row], out),
            Flat::Time(values) => put_time(values[row], out),
            Flat::Timestamp(values, has_zone) => {
                put_date(values[row].div_euclid(DAY_MICROS) as i32, out);
                out.push(b'T');
                put_time(values[row].rem_euclid(DAY_MICROS), out);
                out.extend(has_zone.then_some(b'Z'));
            }
        }
    }
}

#[inline(always)]
pub(crate) fn put_bytes(bytes: &[u8], range: Range<usize>, out: &mut Vec<u8>) {
    match bytes[range.start..].first_chunk::<SHORT>() {
        Some(padded) if range.len() <= SHORT => put_first(padded, range.len(), out),
        _ => out.extend_from_slice(&bytes[range]),
    }
}

#[inline(always)]
fn put_first<const N: usize>(bytes: &[u8; N], length: usize, out: &mut Vec<u8>) {
    let end = out.len() + length;
    out.extend_from_slice(bytes);
    out.truncate(end);
}

#[cold]
fn put_scalar(value: Scalar, out: &mut Vec<u8>) {
    write!(out, "{value}").expect("a vector takes any bytes");
}

/// The eight digits of a number below 10^8, as values from 0 to 9. The first is in the lowest byte.
///
/// Each step divides several numbers at once, by multiplying: by 10,000, by 100, and by 10.
#[inline(always)]
fn eight_digits(number: u32) -> u64 {
    let halves = u64::from(number / 10_000) | u64::from(number % 10_000) << 32;
    let hundreds = ((halves * 10_486) >> 20) & 0x0000_007f_0000_007f;
    let pairs = hundreds | (halves - hundreds * 100) << 16;
    let tens = ((pairs * 103) >> 10) & 0x000f_000f_000f_000f;
    tens | (pairs - tens * 10) << 8
}

#[inline(always)]
fn put_decimal(digits: i128, scale: u8, out: &mut Vec<u8>) {
    if digits < 0 {
        out.push(b'-');
    }
    let (size, scale) = (digits.unsigned_abs(), u32::from(scale));
    if size >= 100_000_000 || scale >= 8 {
        return put_long_decimal(size, scale as usize, out);
    }
    // One digit stays before the point, even if it is 0.
    let word = eight_digits(size as u32);
    let (text, leading_zeros) = (word | ZEROS, (word.trailing_zeros() / 8).min(7 - scale));
    put_first(
        &(text >> (8 * leading_zeros)).to_le_bytes(),
        (8 - scale - leading_zeros) as usize,
        out,
    );
    if scale > 0 {
        let fraction = text >> (8 * (8 - scale)) << 8 | u64::from(b'.');
        put_first(&fraction.to_le_bytes(), 1 + scale as usize, out);
    }
}

fn put_long_decimal(size: u128, scale: usize, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = match u64::try_from(size) {
        Ok(short) => buffer.format(short),
        Err(_) => buffer.format(size),
    };
    let (whole, fraction) = digits.as_bytes().split_at(digits.len().saturating_sub(scale));
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if scale > 0 {
        out.push(b'.');
        out.resize(out.len() + scale - fraction.len(), b'0');
        out.extend_from_slice(fraction);
    }
}

/// `zmij` and the standard library both print the fewest digits that identify a float. They differ in
/// where exponents start, and in how they round a value that is halfway between two such texts.
fn put_float<T: zmij::Float + Into<f64> + Into<Scalar> + Copy>(value: T, out: &mut Vec<u8>) {
    let (mut buffer, wide) = (zmij::Buffer::new(), Into::<f64>::into(value));
    if wide != 0.0 && !(2e-4..1e12).contains(&wide.abs()) {
        return put_scalar(value.into(), out);
    }
    // The exact value has a decimal place for each binary place. At a tie, that is one more than is
    // printed.
    let text = buffer.format_finite(value).as_bytes();
    let (exponent, mantissa) = ((wide.to_bits() >> 52 & 0x7ff) as i64, wide.to_bits() | 1 << 52);
    let exact_places = 1075 - exponent - i64::from(mantissa.trailing_zeros());
    let point = usize::try_from(text.len() as i64 - exact_places).ok();
    match point.and_then(|at| text.get(at)) {
        Some(b'.') => put_scalar(value.into(), out),
        _ => out.extend_from_slice(text),
    }
}

#[inline(always)]
fn put_date(days: i32, out: &mut Vec<u8>) {
    let Some(date) = NaiveDate::from_epoch_days(days).filter(|it| (0..=9999).contains(&it.year()))
    else {
        return put_scalar(Scalar::Date(days), out);
    };
    let number = date.year() as u32 * 10_000 + date.month() * 100 + date.day();
    let [y1, y2, y3, y4, m1, m2, d1, d2] = (eight_digits(number) | ZEROS).to_le_bytes();
    out.extend_from_slice(&[y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2]);
}

/// A fraction of a second has three digits or six.
fn put_time(micros: i64, out: &mut Vec<u8>) {
    if !(0..DAY_MICROS).contains(&micros) {
        return put_scalar(Scalar::Time(micros), out);
    }
    let (seconds, fraction) = ((micros / SECOND_MICROS) as u32, (micros % SECOND_MICROS) as u32);
    let number = seconds / 3600 * 10_000 + seconds / 60 % 60 * 100 + seconds % 60;
    let [_, _, h1, h2, m1, m2, s1, s2] = (eight_digits(number) | ZEROS).to_le_bytes();
    out.extend_from_slice(&[h1, h2, b':', m1, m2, b':', s1, s2]);
    if fraction > 0 {
        let text = (eight_digits(fraction) | ZEROS) >> 16 << 8 | u64::from(b'.');
        put_first(&text.to_le_bytes(), if fraction % 1000 == 0 { 4 } else { 7 }, out);
    }
}
