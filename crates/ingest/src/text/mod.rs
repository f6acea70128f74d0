//! What a load adds to the parsers of single values: type inference, fast paths and error messages.

mod cells;
mod guess;
mod nulls;
pub(crate) mod quick;

use std::collections::HashMap;

use arrow_schema::{DataType, Fields};
pub(crate) use tablehold_expr::Syntax;
use tablehold_expr::{fold_name, type_name};

pub use self::cells::parse_values;
pub(crate) use self::cells::{Cells, append_binary, read_column};
pub(crate) use self::guess::{Candidates, Guess};
pub(crate) use self::nulls::NullRows;
use crate::spell;
use crate::{Error, ReadOptions, Result};

pub(crate) const MISSING: &str = "the value is missing, and the column is not null";

pub(crate) fn not_utf8() -> String {
    let encoding = spell::option("encoding");
    format!("the text is not UTF-8; name the file's encoding with {encoding}, such as windows-1252")
}

/// Each field's position, by its folded name.
pub(crate) fn by_name(fields: &Fields) -> HashMap<String, usize> {
    fields.iter().enumerate().map(|(at, field)| (fold_name(field.name()), at)).collect()
}

pub(crate) fn syntax_of(options: &ReadOptions) -> Result<Syntax> {
    let syntax = Syntax::with_decimal_comma(options.decimal_comma);
    let Some(format) = &options.date_format else { return Ok(syntax) };
    syntax.and_date_format(format).ok_or_else(|| {
        Error::Options(format!("{format:?} is not a date format; write it like %d/%m/%Y"))
    })
}

/// Why `text` is not a value of `data_type`.
pub(crate) fn explain(syntax: &Syntax, text: &str, data_type: &DataType) -> String {
    let is_dated = matches!(data_type, DataType::Date32 | DataType::Timestamp(..));
    let has_digits = text.contains(|character: char| character.is_ascii_digit());
    let (dates, commas) = (|| spell::option("date_format"), || spell::on("decimal_comma"));
    let hint = match data_type {
        _ if is_dated && syntax.has_date_format() => format!("; it does not match {}", dates()),
        _ if is_dated && is_day_and_month(text) => {
            format!("; give the order of day and month with {}, such as %d/%m/%Y", dates())
        }
        DataType::Timestamp(_, None) if syntax.instant(text).is_some() => {
            "; it has a time zone, which needs the type timestamptz".to_owned()
        }
        _ if !has_digits => format!("; if it means null, say so with {}", spell::option("null")),
        _ if data_type.is_temporal() && has_nanoseconds(text) => {
            "; times are kept to the microsecond".to_owned()
        }
        _ if is_dated && text.as_bytes().get(4) != Some(&b'-') => {
            format!("; say how it is written with {}, such as %d-%b-%y or %Y%m%d", dates())
        }
        _ if !data_type.is_numeric() => String::new(),
        _ if syntax.with_point(text).is_some_and(|it| it.parse::<f64>().is_ok()) => {
            "; it would have to be rounded or cut".to_owned()
        }
        _ if syntax.has_decimal_comma() => {
            format!("; with {}, the decimal point is a comma", commas())
        }
        _ if is_comma_number(text) => {
            format!("; if its comma is a decimal point, use {}", commas())
        }
        _ if text.contains(',') => {
            format!("; without {}, a number is written with no commas", commas())
        }
        _ => String::new(),
    };
    format!("{} is not a valid {}{hint}", excerpt(text), type_name(data_type))
}

/// Like [`explain`], but with no hint about the options for nulls and commas, which JSON lacks.
pub(crate) fn explain_json(syntax: &Syntax, text: &str, data_type: &DataType) -> String {
    let is_for_csv = !text.contains(|it: char| it.is_ascii_digit()) || text.contains(',');
    match is_for_csv {
        true => format!("{} is not a valid {}", excerpt(text), type_name(data_type)),
        false => explain(syntax, text, data_type),
    }
}

pub(crate) fn explain_wrong_guess(text: &str, inferred: &DataType) -> String {
    format!(
        "{} does not fit {}, the type inferred from earlier rows; give the types with {}",
        excerpt(text),
        type_name(inferred),
        spell::option("schema")
    )
}

/// Whether `text` is a number with the option `decimal_comma`. It may also be one without.
fn is_comma_number(text: &str) -> bool {
    Guess::Float.admits(&Syntax::with_decimal_comma(true), text)
}

/// Whether `text` starts like `03/04/2026`, which needs the option `date_format`.
fn is_day_and_month(text: &str) -> bool {
    let date = text.split([' ', 'T']).next().unwrap_or_default();
    let lengths = date.split(['/', '.', '-']).map(|part| part.parse::<u16>().map(|_| part.len()));
    matches!(lengths.collect::<Vec<_>>()[..], [Ok(1 | 2), Ok(1 | 2), Ok(2 | 4)])
}

fn has_nanoseconds(text: &str) -> bool {
    let digits = |rest: &str| rest.bytes().take_while(u8::is_ascii_digit).count();
    text.rsplit_once('.').is_some_and(|(_, fraction)| digits(fraction) > 6)
}

fn boolean(text: &str) -> Option<bool> {
    let is_one_of = |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    if is_one_of(["true", "t", "yes", "y", "1"]) {
        return Some(true);
    }
    is_one_of(["false", "f", "no", "n", "0"]).then_some(false)
}

/// A value as a message shows it: quoted, escaped and not too long.
pub(crate) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
