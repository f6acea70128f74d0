//! Single values written as text, in CSV and in filters alike.
//!
//! A parser here returns `None` rather than round, cut or guess.

mod calendar;
mod number;

use chrono::format::{Item, StrftimeItems};

pub use self::calendar::Moment;

/// The conventions for numbers and dates that cannot be told from the text itself.
#[derive(Clone, Debug, Default)]
pub struct Syntax {
    date_format: Option<Vec<Item<'static>>>,
    decimal_comma: bool,
}

impl Syntax {
    /// The default syntax, but with numbers written as `1.234,5` if `decimal_comma` is set.
    pub fn with_decimal_comma(decimal_comma: bool) -> Syntax {
        Syntax { date_format: None, decimal_comma }
    }

    /// Also reads dates in this `strftime` format. `None` if the format is not valid.
    pub fn and_date_format(self, format: &str) -> Option<Syntax> {
        let items = StrftimeItems::new(format).parse_to_owned().ok()?;
        format.contains('%').then_some(Syntax { date_format: Some(items), ..self })
    }

    /// This syntax, but with numbers written as `1234.5`.
    pub fn with_decimal_point(self) -> Syntax {
        Syntax { decimal_comma: false, ..self }
    }

    /// Whether it has a date format.
    pub fn has_date_format(&self) -> bool {
        self.date_format.is_some()
    }

    /// Whether its decimal point is a comma.
    pub fn has_decimal_comma(&self) -> bool {
        self.decimal_comma
    }
}
