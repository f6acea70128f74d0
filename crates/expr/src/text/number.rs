//! Integers, decimals and floats.

use std::borrow::Cow;
use std::fmt::Display;

use fast_float2::FastFloat;

use super::Syntax;

impl Syntax {
    /// Reads a number, times 10^`scale`. `None` unless the result is exactly an integer.
    pub fn scaled(&self, text: &str, scale: u8) -> Option<i128> {
        let text = self.with_point(text)?;
        let (mantissa, exponent) = match text.split_once(['e', 'E']) {
            Some((mantissa, exponent)) => (mantissa, i64::from(exponent.parse::<i32>().ok()?)),
            None => (&*text, 0),
        };
        let unsigned = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        if whole.is_empty() && fraction.is_empty() {
            return None;
        }
        // Trailing zeros only change the shift, so any number of them is read without overflow.
        let fraction = fraction.trim_end_matches('0');
        let kept = if fraction.is_empty() { whole.trim_end_matches('0') } else { whole };
        let zeros = whole.len() - kept.len();
        let digits = kept.bytes().chain(fraction.bytes()).try_fold(0_i128, |value, digit| {
            value.checked_mul(10)?.checked_add(char::from(digit).to_digit(10)?.into())
        })?;
        let shift = i64::from(scale) + exponent + zeros as i64 - fraction.len() as i64;
        let factor = || 10_i128.checked_pow(shift.unsigned_abs().try_into().ok()?);
        let magnitude = match (digits, shift) {
            (0, _) => 0,
            (_, 0..) => digits.checked_mul(factor()?)?,
            _ => factor().filter(|factor| digits % factor == 0).map(|factor| digits / factor)?,
        };
        Some(if mantissa.starts_with('-') { -magnitude } else { magnitude })
    }

    /// Reads a number as the nearest float. `None` if it would overflow to infinity or underflow to
    /// zero, or if it is written as an integer and would be rounded.
    pub fn float<T: FastFloat + Into<f64> + Display>(&self, text: &str) -> Option<T> {
        /// Every whole number below this is exact, even as a `float32`.
        const ALWAYS_EXACT: f64 = (1 << f32::MANTISSA_DIGITS) as f64;
        let text = self.with_point(text)?;
        let value: T = fast_float2::parse(text.as_bytes()).ok()?;
        let size = value.into().abs();
        let is_changed = if size.is_infinite() || size == 0.0 {
            let mut mantissa = text.bytes().take_while(|byte| !matches!(byte, b'e' | b'E'));
            mantissa.any(|byte| matches!(byte, b'1'..=b'9'))
        } else if size >= ALWAYS_EXACT && !text.contains(['.', 'e', 'E']) {
            // Programs print a large float with its exact digits, or with its shortest digits
            // padded with zeros. Either is accepted.
            let digits = text.trim_start_matches(['-', '+', '0']);
            digits != format!("{size:.0}") && digits != value.to_string().trim_start_matches('-')
        } else {
            false
        };
        (!is_changed).then_some(value)
    }

    /// Rewrites a number with a decimal point and no separators of thousands. `None` if a separator
    /// is out of place. With a decimal comma the separator is a point, unless another was given.
    pub fn with_point<'a>(&self, text: &'a str) -> Option<Cow<'a, str>> {
        let Some(separator) = self.thousands.or(self.decimal_comma.then_some('.')) else {
            return Some(text.into());
        };
        // Programs group with spaces that do not break, and with curly apostrophes.
        let is_separator = |it: char| match separator {
            ' ' => matches!(it, ' ' | '\u{a0}' | '\u{202f}'),
            '\'' => matches!(it, '\'' | '’'),
            _ => it == separator,
        };
        let (whole, fraction) = text.split_once(self.point()).unwrap_or((text, ""));
        if let Some((first, groups)) = whole.split_once(is_separator) {
            let (first, mut groups) =
                (first.trim_start_matches(['-', '+']), groups.rsplit(is_separator));
            // In India all groups but the last have two digits.
            let is_inner = |group: &str| group.len() == 3 || group.len() == 2 && separator == ',';
            let is_grouped = (1..=3).contains(&first.len())
                && !first.starts_with('0')
                && groups.next().is_some_and(|last| last.len() == 3)
                && groups.all(is_inner);
            is_grouped.then_some(())?;
        }
        let has_other_point = self.decimal_comma && separator != '.' && text.contains('.');
        let plain = text.chars().filter(|it| !is_separator(*it));
        let plain = plain.map(|it| if it == self.point() { '.' } else { it });
        (!fraction.contains(is_separator) && !has_other_point).then(|| plain.collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_read_exactly_or_not_at_all() {
        for (text, scale, expected) in [
            ("+42", 0, Some(42)),
            ("-.5", 2, Some(-50)),
            ("1.500", 1, Some(15)),
            ("1.5E+3", 0, Some(1500)),
            ("1200e-2", 0, Some(12)),
            ("0e999999", 0, Some(0)),
            ("35000000000000000000000000000000000000000000000e-46", 1, Some(35)),
            ("3.5000000000000000000000000000000000000000000000", 1, Some(35)),
            ("0.00000000000000000000000000000000000000000000035e46", 1, Some(35)),
            ("100.00", 0, Some(100)),
            ("1.005", 2, None),
            ("1e-1", 0, None),
            ("1e39", 0, None),
            ("1,5", 1, None),
            ("--1", 0, None),
            (".", 0, None),
            ("1e", 0, None),
        ] {
            assert_eq!(Syntax::default().scaled(text, scale), expected, "{text}");
        }
    }

    #[test]
    fn with_a_decimal_comma_a_point_can_only_group_thousands() {
        let syntax = Syntax { decimal_comma: true, ..Syntax::default() };
        let read = ["1,5", "-1.234,5", "1.5", "0.125", "1,2.3"].map(|text| syntax.scaled(text, 1));
        assert_eq!(read, [Some(15), Some(-12345), None, None, None]);
    }

    #[test]
    fn thousands_are_read_only_where_they_group_digits() {
        let syntax = Syntax::default().and_thousands(',').unwrap();
        let read = ["-1,234.5", "12,34,567", "7", "1,23", "0,123", "1.2,345", ",123"];
        let read = read.map(|text| syntax.scaled(text, 1));
        assert_eq!(read, [Some(-12345), Some(12345670), Some(70), None, None, None, None]);
        let french = Syntax::with_decimal_comma(true).and_thousands(' ').unwrap();
        assert_eq!(["1\u{202f}234,5", "1.5"].map(|it| french.scaled(it, 1)), [Some(12345), None]);
        assert!(Syntax::default().and_thousands('.').is_none());
    }

    #[test]
    fn a_whole_number_is_not_rounded_to_a_float() {
        let read = |text| Syntax::default().float::<f64>(text);
        assert_eq!(read("9007199254740993"), None);
        assert_eq!(read("-9007199254740994"), Some(-9007199254740994.0));
        assert_eq!(read("100000000000000000000000"), Some(1e23));
    }

    #[test]
    fn a_float_neither_overflows_nor_vanishes() {
        let read =
            ["1e39", "1e-60", "0e5", "-inf"].map(|text| Syntax::default().float::<f32>(text));
        assert_eq!(read, [None, None, Some(0.0), Some(f32::NEG_INFINITY)]);
    }
}
