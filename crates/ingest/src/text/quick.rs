//! Shortcuts for the commonest spellings, which work on eight bytes at once.
//!
//! Each returns `None` for anything unusual, and the general parser then decides. So a shortcut
//! can be narrow, but where it answers it must agree with that parser, and with inference.

use std::ops::Range;

use fast_float2::FastFloat;

use super::Syntax;

const ONES: u64 = 0x0101_0101_0101_0101;
const ZEROS: u64 = ONES * b'0' as u64;
/// The days of a year that come before each month, and then all of them. The second year is a leap year.
const DAYS_BEFORE: [[u32; 13]; 2] = [
    [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365],
    [0, 31, 60, 91, 121, 152, 182, 213, 244, 274, 305, 335, 366],
];
const POWERS_OF_TEN: [i64; 9] =
    [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];

/// January 1 of the years 1 to 10,000, in days since 1970.
static YEAR_STARTS: [i32; 10_000] = {
    let (mut starts, mut past) = ([0; 10_000], 0);
    while past < 10_000 {
        starts[past as usize] = past * 365 + past / 4 - past / 100 + past / 400 - 719_162;
        past += 1;
    }
    starts
};

/// Whether these shortcuts read values as `syntax` does.
pub(crate) fn agrees_with(syntax: &Syntax) -> bool {
    !syntax.has_date_format() && !syntax.has_decimal_comma()
}

/// Whether any shortcut might read `text` as a value.
pub(crate) fn may_answer(text: &str) -> bool {
    text.contains(|it: char| it.is_ascii_digit())
        || boolean(text.as_bytes(), 0..text.len()).is_some()
}

#[inline]
pub(crate) fn boolean(bytes: &[u8], field: Range<usize>) -> Option<bool> {
    match &bytes[field] {
        b"true" | b"True" | b"TRUE" => Some(true),
        b"false" | b"False" | b"FALSE" => Some(false),
        _ => None,
    }
}

/// A whole number of up to sixteen digits, with no leading zero.
#[inline(always)]
pub(crate) fn integer(bytes: &[u8], field: Range<usize>) -> Option<i64> {
    with_sign(
        bytes,
        field,
        #[inline(always)]
        |field| {
            let is_padded = field.len() > 1 && bytes[field.start] == b'0';
            whole(bytes, field).filter(|_| !is_padded)
        },
    )
}

/// A decimal times 10^`scale`, if that fits an `i64`. The text must have no fraction, or one of
/// at most `scale` digits.
#[inline(always)]
pub(crate) fn scaled(bytes: &[u8], field: Range<usize>, scale: u8) -> Option<i64> {
    let scale = usize::from(scale);
    let factor = *POWERS_OF_TEN.get(scale)?;
    with_sign(
        bytes,
        field,
        #[inline(always)]
        |field| {
            if scale == 0 || field.len() <= scale || bytes[field.end - scale - 1] != b'.' {
                return match whole(bytes, field.clone()) {
                    Some(whole) => whole.checked_mul(factor),
                    None => with_short_fraction(bytes, field, scale),
                };
            }
            let point = field.end - scale - 1;
            if field.len() > 9 {
                let fraction = whole(bytes, point + 1..field.end)?;
                return whole(bytes, field.start..point)?
                    .checked_mul(factor)?
                    .checked_add(fraction);
            }
            // Moves the whole part one byte to the right, over the point.
            let fraction_mask = u64::MAX << (8 * (8 - scale));
            let fraction = u64::from_le_bytes(*bytes[..field.end].last_chunk()?) & fraction_mask;
            let whole = right_aligned(bytes, field.start..field.end - 1)? & !fraction_mask;
            digits(whole | fraction).map(i64::from)
        },
    )
}

/// An unsigned decimal times 10^`scale`, if it has from 1 to `scale` digits after its point.
#[inline]
fn with_short_fraction(bytes: &[u8], field: Range<usize>, scale: usize) -> Option<i64> {
    let decimals = bytes[field.clone()].iter().rev().take(scale + 1).position(|it| *it == b'.')?;
    let point = field.end - decimals - 1;
    let fraction = whole(bytes, point + 1..field.end)? * POWERS_OF_TEN[scale - decimals];
    whole(bytes, field.start..point)?.checked_mul(POWERS_OF_TEN[scale])?.checked_add(fraction)
}

/// Up to seventeen digits with a point among the first eight, or a small whole number.
#[inline]
pub(crate) fn float<T: FastFloat + Into<f64>>(bytes: &[u8], field: Range<usize>) -> Option<T> {
    /// Every whole number of so many digits is exact, even as a `float32`.
    const EXACT_DIGITS: usize = 7;
    let text = &bytes[field];
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    let whole = unsigned.iter().take(EXACT_DIGITS).take_while(|it| it.is_ascii_digit()).count();
    let is_plain = whole == 1 || whole > 1 && unsigned[0] != b'0';
    if !is_plain || unsigned.len() > 18 || unsigned.get(whole).is_some_and(|it| *it != b'.') {
        return None;
    }
    // Only an exponent can make so short a number overflow or underflow.
    let value: T = fast_float2::parse(text).ok()?;
    let size = value.into();
    (size.is_normal() || !unsigned.iter().any(u8::is_ascii_alphabetic)).then_some(value)
}

/// `YYYY-MM-DD`, as days since 1970.
#[inline(always)]
pub(crate) fn date(bytes: &[u8], field: Range<usize>) -> Option<i32> {
    let &[y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2] = &bytes[field] else { return None };
    let pairs = digit_pairs(u64::from_le_bytes([y1, y2, y3, y4, m1, m2, d1, d2]))?.to_le_bytes();
    let [century, _, of_century, _, month, _, day, _] = pairs.map(usize::from);
    let [start, end] =
        *YEAR_STARTS.get((century * 100 + of_century).wrapping_sub(1)..)?.first_chunk()?;
    let [before, after] = *DAYS_BEFORE[usize::from(end - start == 366)]
        .get(month.wrapping_sub(1)..)?
        .first_chunk()?;
    let day = (day as u32).wrapping_sub(1);
    (day < after - before).then(|| start + (before + day) as i32)
}

/// `HH:MM:SS` with up to six decimals, as microseconds since midnight.
#[inline]
pub(crate) fn time(bytes: &[u8], field: Range<usize>) -> Option<i64> {
    let &[h1, h2, b':', m1, m2, b':', s1, s2, ref rest @ ..] = &bytes[field.clone()] else {
        return None;
    };
    let pairs = digit_pairs(u64::from_le_bytes([h1, h2, m1, m2, s1, s2, b'0', b'0']))?;
    let [hour @ ..24, _, minute @ ..60, _, second @ ..60, ..] = pairs.to_le_bytes().map(i64::from)
    else {
        return None;
    };
    let micros = match rest {
        [] => 0,
        [b'.', decimals @ ..] if decimals.len() <= 6 => {
            whole(bytes, field.end - decimals.len()..field.end)? * POWERS_OF_TEN[6 - decimals.len()]
        }
        _ => return None,
    };
    Some(((hour * 60 + minute) * 60 + second) * 1_000_000 + micros)
}

/// A [`date`] and a [`time`], with a space or a `T` between them.
#[inline]
pub(crate) fn timestamp(bytes: &[u8], field: Range<usize>) -> Option<i64> {
    let (b' ' | b'T') = bytes[field.clone()].get(10)? else { return None };
    let days = date(bytes, field.start..field.start + 10)?;
    Some(i64::from(days) * 86_400_000_000 + time(bytes, field.start + 11..field.end)?)
}

/// A [`timestamp`] followed by `Z`, `+00` or `+00:00`.
#[inline]
pub(crate) fn instant(bytes: &[u8], field: Range<usize>) -> Option<i64> {
    let ends = |zone: &&str| bytes[field.clone()].ends_with(zone.as_bytes());
    let zone = ["Z", "+00", "+00:00"].into_iter().find(ends)?;
    timestamp(bytes, field.start..field.end - zone.len())
}

/// Reads a number that may have a minus sign. The unsigned form is tried first, so it pays nothing
/// for the check.
#[inline(always)]
fn with_sign(
    bytes: &[u8],
    field: Range<usize>,
    unsigned: impl Fn(Range<usize>) -> Option<i64>,
) -> Option<i64> {
    if let Some(value) = unsigned(field.clone()) {
        return Some(value);
    }
    bytes[field.clone()].starts_with(b"-").then_some(())?;
    unsigned(field.start + 1..field.end).map(|size| -size)
}

/// One to sixteen digits.
#[inline(always)]
fn whole(bytes: &[u8], field: Range<usize>) -> Option<i64> {
    let eight = |field| digits(right_aligned(bytes, field)?).map(i64::from);
    if field.len() <= 8 {
        return eight(field);
    }
    Some(eight(field.start..field.end - 8)? * POWERS_OF_TEN[8] + eight(field.end - 8..field.end)?)
}

/// A field of one to eight bytes, padded on the left with `0`s.
#[inline]
fn right_aligned(bytes: &[u8], field: Range<usize>) -> Option<u64> {
    if !(1..=8).contains(&field.len()) {
        return None;
    }
    let word = u64::from_le_bytes(*bytes[..field.end].last_chunk()?);
    let keep = u64::MAX << (8 * (8 - field.len()));
    Some(word & keep | ZEROS & !keep)
}

/// Eight digits as four numbers below 100, one in every other byte.
#[inline]
fn digit_pairs(word: u64) -> Option<u64> {
    // After the XOR, only a digit's byte is 9 or less, and so stays below 0x80 when 0x76 is added.
    let values = word ^ ZEROS;
    let all_digits = (values | values.wrapping_add(ONES * 0x76)) & (ONES * 0x80) == 0;
    all_digits.then(|| (values * 10 + (values >> 8)) & 0x00ff_00ff_00ff_00ff)
}

#[inline]
fn digits(word: u64) -> Option<u32> {
    let pairs = digit_pairs(word)?;
    let quads = (pairs.wrapping_mul(100) + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    Some((quads as u32) * 10_000 + (quads >> 32) as u32)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::Guess;

    /// Templates for test values. `9` stands for any digit, `0` for 0 to 2, and `1` for 0 to 6.
    const SHAPES: [&str; 12] = [
        "9",
        "-999999",
        "99999999999999999",
        "-99.99",
        "999999999.999",
        "9.99999999999999999",
        "9.9e99",
        "09:19:19.9999999",
        "9999-09-09",
        "9900-00-39",
        "9999-09-09T09:19:19.999999",
        "9999-09-09 09:19:19.999+00:00",
    ];

    /// One of the shapes, perhaps cut short and misspelt.
    fn sample(random: &mut fastrand::Rng) -> Vec<u8> {
        let shape = random.choice(SHAPES).unwrap().as_bytes();
        let length = if random.bool() { shape.len() } else { random.usize(..shape.len()) };
        let byte = |byte: &u8| match byte {
            b'9' => random.u8(b'0'..=b'9'),
            b'1' => random.u8(b'0'..=b'6'),
            b'0' if length < 29 || random.u8(..4) == 0 => random.u8(b'0'..=b'2'),
            other => *other,
        };
        let mut text: Vec<u8> = shape[..length].iter().map(byte).collect();
        for _ in 0..random.usize(..3).min(length) {
            text[random.usize(..length)] = random.choice(*b"...--+/:eE0TZ \xb0").unwrap();
        }
        text
    }

    #[test]
    fn every_date_of_the_calendar_takes_the_shortcut_and_no_other_does() {
        for year in [1, 4, 100, 1600, 1900, 1969, 2000, 2023, 2024, 9999] {
            for (month, day) in (0..14).flat_map(|month| (0..33).map(move |day| (month, day))) {
                let text = format!("{year:04}-{month:02}-{day:02}");
                assert_eq!(date(text.as_bytes(), 0..10), Syntax::default().date(&text), "{text}");
            }
        }
    }

    #[test]
    fn where_a_shortcut_answers_it_agrees_with_the_general_parser_and_with_inference() {
        let (mut random, syntax) = (fastrand::Rng::with_seed(1), Syntax::default());
        let mut answers = std::collections::HashMap::new();
        for _ in 0..400_000 {
            let text = sample(&mut random);
            let bytes = [&b"1.2,345,"[random.usize(..3)..], &text].concat();
            let field = bytes.len() - text.len()..bytes.len();
            let (text, scale) = (String::from_utf8_lossy(&text), random.u8(..10));
            macro_rules! check {
                ($shortcut:expr, $general:expr, $guess:ident) => {
                    if let Some(value) = $shortcut(&bytes, field.clone()) {
                        let name = stringify!($shortcut);
                        assert_eq!(format!("{:?}", $general), format!("Some({value:?})"), "{text}");
                        assert!(Guess::$guess.admits(&syntax, &text), "{name}: {text}");
                        assert!(may_answer(&text), "{name}: {text}");
                        *answers.entry(name).or_insert(0) += 1;
                    }
                };
            }
            check!(integer, syntax.scaled(&text, 0), Int);
            check!(|bytes, at| scaled(bytes, at, scale), syntax.scaled(&text, scale), Text);
            if text.contains('.') && scaled(&bytes, field.clone(), scale).is_some() {
                *answers.entry("scaled, with a point").or_insert(0) += 1;
            }
            check!(float::<f32>, syntax.float::<f32>(&text), Text);
            check!(float::<f64>, syntax.float::<f64>(&text), Float);
            check!(date, syntax.date(&text), Date);
            check!(time, syntax.time(&text), Time);
            check!(timestamp, syntax.timestamp(&text), Timestamp);
            check!(instant, syntax.instant(&text), TimestampTz);
        }
        assert!(answers.len() == 9 && answers.values().all(|count| *count > 500), "{answers:?}");
    }
}
