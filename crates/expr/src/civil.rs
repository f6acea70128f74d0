//! The Gregorian calendar, over every year that a `date` or a `timestamp` can hold.
//!
//! chrono stops at the year 262,142. The calendar repeats every 400 years, so a date is moved into
//! chrono's range by whole cycles.

use std::fmt;

use chrono::{Datelike, NaiveDate};

pub(crate) const MICROS_PER_DAY: i64 = 86_400_000_000;

const CYCLE_YEARS: i32 = 400;
const CYCLE_DAYS: i64 = 146_097;

/// A day of the calendar. The year before 1 is 0.
#[derive(Clone, Copy)]
pub(crate) struct CivilDate {
    pub(crate) year: i32,
    pub(crate) month: u32,
    pub(crate) day: u32,
}

impl CivilDate {
    /// The date that is `days` days after 1970-01-01.
    pub(crate) fn from_days(days: i32) -> CivilDate {
        let (cycles, rest) = (days / CYCLE_DAYS as i32, days % CYCLE_DAYS as i32);
        let near = NaiveDate::from_epoch_days(rest).expect("it is within 400 years of 1970");
        CivilDate { year: near.year() + cycles * CYCLE_YEARS, month: near.month(), day: near.day() }
    }

    /// Days since 1970, or `None` if the month has no such day.
    pub(crate) fn days(self) -> Option<i64> {
        let near = NaiveDate::from_ymd_opt(self.year % CYCLE_YEARS, self.month, self.day)?;
        Some(i64::from(near.to_epoch_days()) + i64::from(self.year / CYCLE_YEARS) * CYCLE_DAYS)
    }
}

/// The ISO 8601 form, in which a year outside 0000 to 9999 has a sign.
impl fmt::Display for CivilDate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let CivilDate { year, month, day } = self;
        match year {
            0..=9999 => write!(f, "{year:04}-{month:02}-{day:02}"),
            _ => write!(f, "{year:+05}-{month:02}-{day:02}"),
        }
    }
}

/// The day that a timestamp falls on, in days since 1970. Every timestamp's day fits an `i32`.
pub(crate) fn day_of(micros: i64) -> i32 {
    micros.div_euclid(MICROS_PER_DAY) as i32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_chrono_as_far_as_that_reaches() {
        let (first, last) = (NaiveDate::MIN.to_epoch_days(), NaiveDate::MAX.to_epoch_days());
        for days in (first..=last).step_by(997) {
            let (ours, theirs) = (CivilDate::from_days(days), NaiveDate::from_epoch_days(days));
            assert_eq!(ours.to_string(), theirs.unwrap().to_string());
            assert_eq!(ours.days(), Some(days.into()));
        }
    }
}
