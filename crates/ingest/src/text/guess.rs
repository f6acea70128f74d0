//! Inferring a column's type.
//!
//! Inference is stricter than parsing. A column declared `int64` reads `00501` as 501, but no
//! column is *inferred* to be `int64` if that would change what such a value says.

use arrow_schema::DataType;
use tablehold_expr::{DURATION, TIME, TIMESTAMP, timestamptz};

use super::{Syntax, is_comma_number, is_day_and_month, thousands_advice, thousands_of};
use crate::spell;

/// A type that can be inferred. Where several fit, the first is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Guess {
    /// No value has been seen. Such a column is stored as text.
    Empty,
    Bool,
    Int,
    Float,
    Date,
    Timestamp,
    TimestampTz,
    Time,
    /// Only in a workbook, whose cells say that they are durations.
    Duration,
    Text,
}

impl Guess {
    const NARROW: [Guess; 9] = [
        Guess::Empty,
        Guess::Bool,
        Guess::Int,
        Guess::Float,
        Guess::Date,
        Guess::Timestamp,
        Guess::TimestampTz,
        Guess::Time,
        Guess::Duration,
    ];

    pub(crate) const TEMPORAL: &[Guess] =
        &[Guess::Date, Guess::Timestamp, Guess::TimestampTz, Guess::Time];

    pub(crate) fn data_type(self) -> DataType {
        match self {
            Guess::Bool => DataType::Boolean,
            Guess::Int => DataType::Int64,
            Guess::Float => DataType::Float64,
            Guess::Date => DataType::Date32,
            Guess::Timestamp => TIMESTAMP,
            Guess::TimestampTz => timestamptz(),
            Guess::Time => TIME,
            Guess::Duration => DURATION,
            Guess::Empty | Guess::Text => DataType::Utf8,
        }
    }

    /// Whether a value, trimmed and not empty, fits this guess.
    pub(crate) fn admits(self, syntax: &Syntax, text: &str) -> bool {
        let moment = || syntax.moment(text);
        match self {
            Guess::Empty => false,
            Guess::Bool => text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false"),
            Guess::Int if syntax.has_thousands() => {
                is_plain(text)
                    && syntax.with_point(text).is_some_and(|it| it.parse::<i64>().is_ok())
            }
            Guess::Int => is_plain(text) && text.parse::<i64>().is_ok(),
            Guess::Float => syntax.with_point(text).is_some_and(|text| is_exact_float(&text)),
            Guess::Date => moment().is_some_and(|it| it.nanos_of_day.is_none()),
            Guess::Timestamp => syntax.timestamp(text).is_some(),
            Guess::TimestampTz => {
                moment().is_some_and(|it| it.zone_seconds.is_some() && it.micros().is_some())
            }
            // Seconds are required, since `2:10` may as well be a score or a duration.
            Guess::Time => text.matches(':').count() == 2 && syntax.time(text).is_some(),
            Guess::Duration => {
                text.contains(['P', ':']) && syntax.duration(text).is_some_and(|it| it % 1000 == 0)
            }
            Guess::Text => true,
        }
    }
}

/// The types that fit every value seen so far.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Candidates {
    guesses: [bool; Guess::NARROW.len()],
    /// Whether the values would be numbers with the option `decimal_comma`.
    comma_numbers: bool,
    /// Whether the values would be dates with the right `date_format`.
    days_and_months: bool,
    /// Whether the values would be numbers with the option `thousands`, and its character.
    grouped_numbers: bool,
    separator: Option<char>,
    /// Whether the values would be timestamps in nanoseconds, and whether any needs those.
    fine_timestamps: bool,
    has_nanoseconds: bool,
    /// Whether the values look like numbers, and whether their syntax says that any is text.
    like_numbers: bool,
    has_text: bool,
}

impl Candidates {
    pub(crate) const OF_CELLS: Candidates = Candidates {
        guesses: [true; _],
        comma_numbers: true,
        days_and_months: true,
        grouped_numbers: true,
        separator: None,
        fine_timestamps: true,
        has_nanoseconds: false,
        like_numbers: true,
        has_text: false,
    };

    pub(crate) const ALL: Candidates = {
        let mut all = Candidates::OF_CELLS;
        all.guesses[Guess::Duration as usize] = false;
        all
    };

    pub(crate) fn narrow(&mut self, syntax: &Syntax, text: &str) {
        for (fits, guess) in self.guesses.iter_mut().zip(Guess::NARROW) {
            *fits = *fits && guess.admits(syntax, text);
        }
        let is_number = self.guesses[Guess::Float as usize];
        self.like_numbers = self.like_numbers
            && (is_number
                || self.has_text
                    && (Guess::Float.admits(syntax, text)
                        || is_comma_number(text)
                        || thousands_of(text, false).is_some()));
        self.comma_numbers = self.comma_numbers && is_comma_number(text);
        self.days_and_months = self.days_and_months && is_day_and_month(text);
        self.fine_timestamps = self.fine_timestamps && syntax.instant_ns(text).is_some();
        if self.grouped_numbers && !is_number && !Guess::Float.admits(syntax, text) {
            let separator = thousands_of(text, syntax.has_decimal_comma());
            self.grouped_numbers = separator.is_some() && self.separator.or(separator) == separator;
            self.separator = separator;
        }
        self.has_nanoseconds = self.has_nanoseconds
            || self.fine_timestamps && self.best() == Guess::Text && syntax.instant(text).is_none();
    }

    /// As [`narrow`](Self::narrow). A value whose syntax shows its kind, as in JSON, can only be one
    /// of `kinds`.
    pub(crate) fn narrow_to(&mut self, kinds: Option<&[Guess]>, syntax: &Syntax, text: &str) {
        if let Some(kinds) = kinds {
            self.guesses =
                std::array::from_fn(|at| self.guesses[at] && kinds.contains(&Guess::NARROW[at]));
            (self.comma_numbers, self.grouped_numbers) = (false, false);
            self.has_text |= !kinds.contains(&Guess::Float);
        }
        self.narrow(syntax, text);
    }

    pub(crate) fn intersect(&mut self, other: Candidates) {
        self.guesses = std::array::from_fn(|index| self.guesses[index] && other.guesses[index]);
        self.comma_numbers &= other.comma_numbers;
        self.days_and_months &= other.days_and_months;
        self.grouped_numbers &= other.grouped_numbers;
        self.separator = self.separator.or(other.separator);
        self.fine_timestamps &= other.fine_timestamps;
        self.has_nanoseconds |= other.has_nanoseconds;
        self.like_numbers &= other.like_numbers;
        self.has_text |= other.has_text;
    }

    pub(crate) fn best(self) -> Guess {
        self.guesses.iter().position(|fits| *fits).map_or(Guess::Text, |at| Guess::NARROW[at])
    }

    /// For a column that stays text: the option that might make it something else.
    pub(crate) fn advice(self) -> Option<String> {
        let thousands = self.separator.filter(|_| self.grouped_numbers).map(thousands_advice);
        match self.best() {
            Guess::Text if self.comma_numbers => Some(format!(
                "{}if its commas are decimal points, use {}, which also reads 1.234 as 1234 in other \
                columns",
                thousands.map(|it| it + "; ").unwrap_or_default(),
                spell::on("decimal_comma")
            )),
            Guess::Text if thousands.is_some() => thousands,
            Guess::Text if self.fine_timestamps && self.has_nanoseconds => Some(format!(
                "to keep its nanoseconds, give it the type timestamp_ns or timestamptz_ns with {}",
                spell::option("types")
            )),
            Guess::Text if self.like_numbers && self.has_text => Some(format!(
                "it has numbers that are saved as text; to load them as numbers, use {}",
                spell::option("types")
            )),
            Guess::Text if self.days_and_months => Some(format!(
                "if it holds dates, give a {} that fits them all, such as %d/%m/%Y",
                spell::option("date_format")
            )),
            _ => None,
        }
    }

    /// Whether no further value can change anything.
    pub(crate) fn is_final(self) -> bool {
        let has_hope = self.comma_numbers
            || self.days_and_months
            || self.grouped_numbers
            || self.like_numbers
            || self.fine_timestamps;
        self.best() == Guess::Text && !has_hope
    }
}

/// Whether `text` starts like a plain number. A leading zero or plus marks a code or a telephone
/// number.
fn is_plain(text: &str) -> bool {
    match text.strip_prefix('-').unwrap_or(text).as_bytes() {
        [b'0', b'0'..=b'9', ..] => false,
        [first, ..] => first.is_ascii_digit() || *first == b'.',
        [] => false,
    }
}

/// Whether `text` looks like a hex code such as `12E3`, and not like a float. Programs print floats
/// as `1e3`, `1.2E4` or `1E+03`.
fn is_hex_code(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
        && (text.contains('E') || text.find('e').is_some_and(|at| at > 1))
}

/// Whether a `float64` holds all the digits of `text`.
fn is_exact_float(text: &str) -> bool {
    /// The most significant digits that a program needs to print to identify a `float64`.
    const PRINTED_DIGITS: usize = 17;
    if matches!(text, "NaN" | "nan" | "inf" | "-inf" | "Inf" | "-Inf" | "Infinity" | "-Infinity") {
        return true;
    }
    let is_number = is_plain(text) && !is_hex_code(text);
    let Some(value) = Syntax::default().float::<f64>(text).filter(|_| is_number) else {
        return false;
    };
    if text.len() <= 15 {
        return true;
    }
    if !text.contains(['.', 'e', 'E']) {
        return value.abs() < (1_u64 << f64::MANTISSA_DIGITS) as f64;
    }
    let digits = significant_digits(text);
    digits.len() <= PRINTED_DIGITS
        || digits == significant_digits(&format!("{value:.*e}", digits.len().min(800) - 1))
}

fn significant_digits(text: &str) -> String {
    let mantissa = text.split(['e', 'E']).next().unwrap_or_default();
    mantissa.replace(['-', '.'], "").trim_matches('0').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_narrowest_type_that_changes_no_value_is_inferred() {
        for (values, expected) in [
            (&[][..], Guess::Empty),
            (&["TRUE", "false"], Guess::Bool),
            (&["yes", "no"], Guess::Text),
            (&["0", "-7"], Guess::Int),
            (&["1", "0.5", "1e3", "NaN", "1.000000000000000056e-01"], Guess::Float),
            (&["1.2E4", "1E+03", "5E-7"], Guess::Float),
            (&["1E5"], Guess::Text),
            (&["1234", "12e3"], Guess::Text),
            (&["1", "00501"], Guess::Text),
            (&["+4915112345"], Guess::Text),
            (&["1", "NA"], Guess::Text),
            (&["1234567890123456789012345"], Guess::Text),
            (&["0.5", "9007199254740993"], Guess::Text),
            (&["12345678901234567890.12"], Guess::Text),
            (&["2026-03-04", "4 Mar 2026"], Guess::Date),
            (&["03/04/2026"], Guess::Text),
            (&["2026-03-04", "2026-03-04 10:00"], Guess::Timestamp),
            (&["2026-03-04T10:00Z"], Guess::TimestampTz),
            (&["2026-03-04T10:00Z", "2026-03-04 10:00"], Guess::Text),
            (&["10:00:00"], Guess::Time),
            (&["2:10"], Guess::Text),
        ] {
            let mut candidates = Candidates::ALL;
            values.iter().for_each(|value| candidates.narrow(&Syntax::default(), value));
            assert_eq!(candidates.best(), expected, "{values:?}");
        }
    }
}
