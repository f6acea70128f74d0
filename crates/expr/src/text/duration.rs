//! Durations. A day is 24 hours. Months and years have no one length, and are not read.

use std::fmt;

use super::Syntax;

const SECOND: i128 = 1_000_000_000;
const MINUTE: i128 = 60 * SECOND;
const HOUR: i128 = 60 * MINUTE;
const DAY: i128 = 24 * HOUR;

impl Syntax {
    /// Reads a duration, as nanoseconds: `PT1H30M`, `1:30:00`, `90 minutes` or `2 days 01:30:00`.
    pub fn duration(&self, text: &str) -> Option<i128> {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        match unsigned.strip_prefix('P') {
            Some(iso) if text.starts_with('-') => iso_duration(iso)?.checked_neg(),
            Some(iso) => iso_duration(iso),
            None => sum_of_parts(text),
        }
    }
}

/// ISO 8601's form, after its `P`. An `M` before the `T` would be months.
fn iso_duration(text: &str) -> Option<i128> {
    let (days, time) = text.split_once('T').unwrap_or((text, ""));
    sum_of_parts(&format!("{days}{time}")).filter(|_| !days.contains('M') && !text.contains(':'))
}

/// Numbers with units, and perhaps a clock's reading after them. Each has its own sign, as in
/// Python's `-1 day, 23:00:00`.
fn sum_of_parts(mut text: &str) -> Option<i128> {
    let mut sum = 0_i128;
    loop {
        let number = text.trim_start_matches(|it: char| it.is_ascii_digit() || "+-.".contains(it));
        let (number, rest) = text.split_at(text.len() - number.len());
        if rest.starts_with(':') {
            return sum.checked_add(clock(text)?);
        }
        let rest = rest.trim_start();
        let after = rest.trim_start_matches(char::is_alphabetic);
        sum = sum.checked_add(times(number, unit(&rest[..rest.len() - after.len()])?)?)?;
        text = after.trim_start_matches([' ', ',']);
        if text.is_empty() {
            return Some(sum);
        }
    }
}

/// `H:MM:SS`, with any number of hours. Without seconds it might as well be minutes and seconds.
fn clock(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let [hours, minutes, seconds] = Vec::from_iter(unsigned.splitn(3, ':'))[..] else {
        return None;
    };
    let is_number = |part: &str| part.bytes().all(|it| it.is_ascii_digit() || it == b'.');
    let below = |part, unit| times(part, unit).filter(|it| *it < 60 * unit);
    [hours, minutes, seconds].into_iter().all(is_number).then_some(())?;
    let size =
        times(hours, HOUR)?.checked_add(below(minutes, MINUTE)? + below(seconds, SECOND)?)?;
    Some(if text.starts_with('-') { -size } else { size })
}

fn times(number: &str, unit: i128) -> Option<i128> {
    let billionths = Syntax::default().scaled(number, 9)?.checked_mul(unit)?;
    (billionths % SECOND == 0).then_some(billionths / SECOND)
}

fn unit(name: &str) -> Option<i128> {
    Some(match name.to_lowercase().as_str() {
        "w" | "week" | "weeks" => 7 * DAY,
        "d" | "day" | "days" => DAY,
        "h" | "hour" | "hours" => HOUR,
        "m" | "min" | "mins" | "minute" | "minutes" => MINUTE,
        "s" | "sec" | "secs" | "second" | "seconds" => SECOND,
        "ms" | "millisecond" | "milliseconds" => 1_000_000,
        "us" | "µs" | "microsecond" | "microseconds" => 1000,
        "ns" | "nanosecond" | "nanoseconds" => 1,
        _ => return None,
    })
}

/// Prints ISO 8601's form, such as `P2DT1H30M0.5S`.
pub(crate) fn write_duration(nanos: i128, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let size = nanos.unsigned_abs();
    let (days, time) = (size / DAY as u128, (size % DAY as u128) as i128);
    f.write_str(if nanos < 0 { "-P" } else { "P" })?;
    if days > 0 {
        write!(f, "{days}D")?;
    }
    if time > 0 || days == 0 {
        f.write_str("T")?;
    }
    for (count, letter) in [(time / HOUR, 'H'), (time % HOUR / MINUTE, 'M')] {
        if count > 0 {
            write!(f, "{count}{letter}")?;
        }
    }
    if time % MINUTE > 0 || size == 0 {
        let seconds = format!("{}.{:09}", time % MINUTE / SECOND, time % SECOND);
        write!(f, "{}S", seconds.trim_end_matches('0').trim_end_matches('.'))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Scalar;

    #[test]
    fn the_usual_spellings_are_read() {
        let read = |text| Syntax::default().duration(text);
        for text in ["PT1H30M", "P0DT1H30M0S", "1:30:00", "90 Minutes", "1.5h", "0 days 01:30:00"] {
            assert_eq!(read(text), Some(90 * MINUTE), "{text}");
        }
        for text in ["-PT1H", "-1:00:00", "-1 day, 23:00:00", "-1 days +23:00:00"] {
            assert_eq!(read(text), Some(-HOUR), "{text}");
        }
        for text in ["", "P", "P1M", "1 month", "90", "1:30", "0:60:00", "0:-1:00", "0.1ns", "h"] {
            assert_eq!(read(text), None, "{text}");
        }
    }

    #[test]
    fn what_is_printed_is_read_back() {
        for (nanos, text) in [
            (0, "PT0S"),
            (-1, "-PT0.000000001S"),
            (2 * DAY, "P2D"),
            (DAY + MINUTE + 10 * SECOND, "P1DT1M10S"),
            (i128::from(i64::MAX) * 1000, "P106751991DT4H54.775807S"),
        ] {
            assert_eq!(Scalar::Duration(nanos).to_string(), text);
            assert_eq!(Syntax::default().duration(text), Some(nanos));
        }
    }
}
