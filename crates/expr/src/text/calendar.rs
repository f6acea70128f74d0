//! Dates, times and timestamps.
//!
//! Without a date format, only spellings that have one meaning everywhere are read: the year
//! first, or the month by its name.

use chrono::format::{Item, Numeric, Parsed, parse_and_remainder};
use chrono::{Datelike, NaiveDate, NaiveTime, Timelike};

use super::Syntax;
use crate::civil::{CivilDate, MICROS_PER_DAY};

const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// `%B` also reads a month's short name.
const NAMED_MONTH_FORMATS: [&str; 4] = ["%d %B %Y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y"];

/// A date, with as much of a time and a zone as was written.
pub struct Moment {
    days: i32,
    /// The time, if one was written.
    pub nanos_of_day: Option<i64>,
    /// The offset from UTC, if one was written.
    pub zone_seconds: Option<i64>,
}

impl Moment {
    /// Microseconds since 1970, in UTC if a zone was written. `None` if out of range, or finer.
    pub fn micros(&self) -> Option<i64> {
        let nanos = self.nanos_of_day.unwrap_or(0) - self.zone_nanos();
        let midnight = i128::from(self.days) * i128::from(MICROS_PER_DAY);
        (midnight + i128::from(exact_micros(nanos)?)).try_into().ok()
    }

    /// Nanoseconds since 1970, in UTC if a zone was written. `None` if out of range.
    pub fn nanos(&self) -> Option<i64> {
        let midnight = i128::from(self.days) * i128::from(MICROS_PER_DAY * 1000);
        (midnight + i128::from(self.nanos_of_day.unwrap_or(0) - self.zone_nanos())).try_into().ok()
    }

    fn zone_nanos(&self) -> i64 {
        self.zone_seconds.unwrap_or(0) * NANOS_PER_SECOND
    }
}

impl Syntax {
    /// Reads a date, as days since 1970. A time of midnight is accepted, as spreadsheets add one.
    pub fn date(&self, text: &str) -> Option<i32> {
        let moment = self.moment(text)?;
        (moment.nanos_of_day.unwrap_or(0) == 0 && moment.zone_seconds.is_none())
            .then_some(moment.days)
    }

    /// Reads a timestamp that has no zone, as microseconds since 1970.
    pub fn timestamp(&self, text: &str) -> Option<i64> {
        self.moment(text).filter(|it| it.zone_seconds.is_none())?.micros()
    }

    /// Reads an instant, as microseconds since 1970 in UTC. A text with no zone is taken as UTC.
    pub fn instant(&self, text: &str) -> Option<i64> {
        self.moment(text)?.micros()
    }

    /// As [`timestamp`](Self::timestamp), in nanoseconds.
    pub fn timestamp_ns(&self, text: &str) -> Option<i64> {
        self.moment(text).filter(|it| it.zone_seconds.is_none())?.nanos()
    }

    /// As [`instant`](Self::instant), in nanoseconds.
    pub fn instant_ns(&self, text: &str) -> Option<i64> {
        self.moment(text)?.nanos()
    }

    /// Reads a time of day, as microseconds since midnight.
    pub fn time(&self, text: &str) -> Option<i64> {
        take_time(text).and_then(|(nanos, rest)| exact_micros(nanos).filter(|_| rest.is_empty()))
    }

    /// Reads a date, and the time and zone that may follow it.
    pub fn moment(&self, text: &str) -> Option<Moment> {
        let Some(format) = &self.date_format else { return standard_moment(text) };
        if self.prefers_iso_dates {
            return standard_moment(text).or_else(|| formatted_moment(format, text));
        }
        formatted_moment(format, text).or_else(|| {
            // No fallback if the format starts with the year: `%Y-%d-%m` reads ISO dates
            // differently.
            let starts_with_year = matches!(format.first(), Some(Item::Numeric(Numeric::Year, _)));
            standard_moment(text).filter(|_| !starts_with_year)
        })
    }
}

fn standard_moment(text: &str) -> Option<Moment> {
    let (days, rest) = take_year_first(text).or_else(|| {
        let parse = |format| NaiveDate::parse_and_remainder(text, format).ok();
        let (date, rest) = NAMED_MONTH_FORMATS.into_iter().find_map(parse)?;
        has_century(date).then(|| (date.to_epoch_days(), rest))
    })?;
    finish_moment(days, rest)
}

fn formatted_moment(format: &[Item<'static>], text: &str) -> Option<Moment> {
    let mut parsed = Parsed::new();
    let rest = parse_and_remainder(&mut parsed, text, format.iter()).ok()?;
    let date = parsed.to_naive_date().ok().filter(|date| has_century(*date))?;
    if parsed.hour_mod_12().is_none() {
        return finish_moment(date.to_epoch_days(), rest);
    }
    let nanos_of_day = Some(nanos_of_day(parsed.to_naive_time().ok()?)?);
    let zone_seconds = parsed.offset().map(i64::from);
    rest.is_empty().then_some(Moment { days: date.to_epoch_days(), nanos_of_day, zone_seconds })
}

/// Rules out short years: `%Y` would read the `26` of `4 Mar 26` as the year 26.
fn has_century(date: NaiveDate) -> bool {
    date.year() >= 1000
}

fn finish_moment(days: i32, rest: &str) -> Option<Moment> {
    if rest.is_empty() {
        return Some(Moment { days, nanos_of_day: None, zone_seconds: None });
    }
    let (nanos, rest) = take_time(rest.strip_prefix(['T', 't', ' '])?.trim_start())?;
    let zone_seconds = match rest.trim_start() {
        "" => None,
        zone => Some(zone_seconds(zone)?),
    };
    Some(Moment { days, nanos_of_day: Some(nanos), zone_seconds })
}

/// Days since 1970, and the text after the date.
fn take_year_first(text: &str) -> Option<(i32, &str)> {
    let (year, rest) = take_year(text)?;
    let separator = rest.chars().next().filter(|separator| matches!(separator, '-' | '/'))?;
    let (month, rest) = take_digits(&rest[1..], 1, 2)?;
    let (day, rest) = take_digits(rest.strip_prefix(separator)?, 1, 2)?;
    Some((CivilDate { year, month, day }.days()?.try_into().ok()?, rest))
}

/// Four digits, or ISO 8601's spelling of the years outside 0000 to 9999, which has a sign.
fn take_year(text: &str) -> Option<(i32, &str)> {
    let Some(unsigned) = text.strip_prefix(['+', '-']) else {
        return take_digits(text, 4, 4).map(|(year, rest)| (year as i32, rest));
    };
    let (size, rest) = take_digits(unsigned, 1, 9).filter(|(_, rest)| rest.starts_with('-'))?;
    let year = if text.starts_with('-') { -(size as i32) } else { size as i32 };
    (!(0..=9999).contains(&year)).then_some((year, rest))
}

fn take_time(text: &str) -> Option<(i64, &str)> {
    let (mut hour, rest) = take_digits(text, 1, 2)?;
    let (minute, mut rest) = take_digits(rest.strip_prefix(':')?, 2, 2)?;
    let (mut second, mut nanos) = (0, 0);
    if let Some(seconds) = rest.strip_prefix(':') {
        (second, rest) = take_digits(seconds, 2, 2)?;
        if let Some(fraction) = rest.strip_prefix('.') {
            (nanos, rest) = take_digits(fraction, 1, 9)?;
            nanos *= 10_u32.pow(9 - (fraction.len() - rest.len()) as u32);
        }
    }
    if let Some((half @ ("AM" | "am" | "PM" | "pm"), after)) = rest.trim_start().split_at_checked(2)
    {
        (1..=12).contains(&hour).then_some(())?;
        hour = hour % 12 + if half.eq_ignore_ascii_case("pm") { 12 } else { 0 };
        rest = after;
    }
    Some((nanos_of_day(NaiveTime::from_hms_nano_opt(hour, minute, second, nanos)?)?, rest))
}

/// Nanoseconds since midnight. `None` for a leap second.
fn nanos_of_day(time: NaiveTime) -> Option<i64> {
    let nanos = i64::from(time.nanosecond());
    let seconds = i64::from(time.num_seconds_from_midnight());
    (nanos < NANOS_PER_SECOND).then_some(seconds * NANOS_PER_SECOND + nanos)
}

fn exact_micros(nanos: i64) -> Option<i64> {
    (nanos % 1000 == 0).then_some(nanos / 1000)
}

fn zone_seconds(text: &str) -> Option<i64> {
    if matches!(text, "Z" | "z" | "UTC" | "GMT") {
        return Some(0);
    }
    let (hours, rest) = take_digits(text.strip_prefix(['+', '-'])?, 2, 2)?;
    let (minutes, rest) = match rest {
        "" => (0, ""),
        _ => take_digits(rest.strip_prefix(':').unwrap_or(rest), 2, 2)?,
    };
    let seconds = i64::from(hours * 3600 + minutes * 60);
    (rest.is_empty() && hours < 24 && minutes < 60).then_some(if text.starts_with('-') {
        -seconds
    } else {
        seconds
    })
}

/// Reads a number of `least` to `most` digits, and returns it with the text after it.
fn take_digits(text: &str, least: usize, most: usize) -> Option<(u32, &str)> {
    let count = text.bytes().take(most).take_while(u8::is_ascii_digit).count();
    let value =
        text.bytes().take(count).fold(0, |value, digit| value * 10 + u32::from(digit - b'0'));
    (count >= least).then(|| (value, &text[count..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    const MARCH_4: i32 = 20_516;

    #[test]
    fn dates_with_one_meaning_are_read() {
        for text in [
            "2026-03-04",
            "2026/3/4",
            "4 Mar 2026",
            "04-MAR-2026",
            "March 4, 2026",
            "2026-03-04 0:00",
        ] {
            assert_eq!(Syntax::default().date(text), Some(MARCH_4), "{text}");
        }
        for text in
            ["03/04/2026", "4 Mar 26", "2026-02-30", "2026-03-04 10:00", "2026-03/04", "-1-1-1x"]
        {
            assert_eq!(Syntax::default().date(text), None, "{text}");
        }
    }

    #[test]
    fn a_date_format_decides_the_order() {
        let syntax = |format| Syntax::default().and_date_format(format).unwrap();
        assert_eq!(syntax("%d/%m/%Y").date("04/03/2026"), Some(MARCH_4));
        assert_eq!(syntax("%d/%m/%Y").date("2026-03-04"), Some(MARCH_4));
        assert_eq!(syntax("%d/%m/%Y").date("04/03/26"), None);
        assert_eq!(syntax("%Y-%d-%m").date("2026-03-14"), None);
        assert_eq!(syntax("%m/%d/%Y").timestamp("01/01/1970 1:00 AM"), Some(3_600_000_000));
        assert_eq!(syntax("%d.%m.%Y %Hh%M").timestamp("01.01.1970 00h01"), Some(60_000_000));
    }

    #[test]
    fn zones_and_fractions_are_kept_or_refused() {
        let syntax = Syntax::default();
        assert_eq!(syntax.instant("1970-01-01T05:30:00.000001+05:30"), Some(1));
        assert_eq!(syntax.instant("1969-12-31 23:00-01"), Some(0));
        assert_eq!(syntax.timestamp("1969-12-31 23:59:59.999999000"), Some(-1));
        assert_eq!(syntax.timestamp("1970-01-01 00:00:00.0000001"), None);
        assert_eq!(syntax.timestamp("1970-01-01 00:00Z"), None);
        assert_eq!([syntax.time("12:00 am"), syntax.time("24:00")], [Some(0), None]);
    }
}
