//! Single values written as text, in CSV and in filters alike.
//!
//! A parser here returns `None` rather than round, cut or guess.

mod calendar;
mod duration;
mod number;

use chrono::format::{Item, StrftimeItems};

pub use self::calendar::Moment;
pub(crate) use self::duration::write_duration;

/// The conventions for numbers and dates that cannot be told from the text itself.
#[derive(Clone, Debug, Default)]
pub struct Syntax {
    date_format: Option<Vec<Item<'static>>>,
    /// Whether the usual spellings of a date come before `date_format`.
    prefers_iso_dates: bool,
    decimal_comma: bool,
    thousands: Option<char>,
}

impl Syntax {
    /// The default syntax, but with numbers written as `1.234,5` if `decimal_comma` is set.
    pub fn with_decimal_comma(decimal_comma: bool) -> Syntax {
        Syntax { decimal_comma, ..Syntax::default() }
    }

    /// Also reads numbers whose digits are grouped by `separator`. `None` if that could be part of
    /// a number.
    pub fn and_thousands(self, separator: char) -> Option<Syntax> {
        let is_taken =
            separator == self.point() || separator.is_alphanumeric() || "+-".contains(separator);
        (!is_taken).then_some(Syntax { thousands: Some(separator), ..self })
    }

    /// Reads `2026-03-04` as the fourth of March, whatever the date format is.
    pub fn preferring_iso_dates(self) -> Syntax {
        Syntax { prefers_iso_dates: true, ..self }
    }

    /// Also reads dates in this `strftime` format. `None` if the format is not valid.
    pub fn and_date_format(self, format: &str) -> Option<Syntax> {
        let items = StrftimeItems::new(format).parse_to_owned().ok()?;
        format.contains('%').then_some(Syntax { date_format: Some(items), ..self })
    }

    /// This syntax, but with numbers written as `1234.5`.
    pub fn with_decimal_point(self) -> Syntax {
        Syntax { decimal_comma: false, thousands: None, ..self }
    }

    /// Whether it has a date format.
    pub fn has_date_format(&self) -> bool {
        self.date_format.is_some()
    }

    /// Whether its decimal point is a comma.
    pub fn has_decimal_comma(&self) -> bool {
        self.decimal_comma
    }

    /// Whether it was given a separator of thousands.
    pub fn has_thousands(&self) -> bool {
        self.thousands.is_some()
    }

    /// Reads a UUID, with or without its hyphens or braces.
    pub fn uuid(&self, text: &str) -> Option<[u8; 16]> {
        uuid::Uuid::try_parse(text).ok().map(uuid::Uuid::into_bytes)
    }

    fn point(&self) -> char {
        if self.decimal_comma { ',' } else { '.' }
    }
}
