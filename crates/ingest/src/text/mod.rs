//! What a load adds to the parsers of single values: type inference, fast paths and error messages.

mod cells;
mod guess;
mod nulls;
pub(crate) mod quick;
mod stray;

use std::collections::{HashMap, HashSet};

use arrow_schema::{DataType, Fields};
pub(crate) use tablehold_expr::Syntax;
use tablehold_expr::{TIME, fold_name, type_for_text, type_name};

pub(crate) use self::cells::{Cells, append_binary, parse_flat, read_column};
pub(crate) use self::guess::{Candidates, Guess};
pub(crate) use self::nulls::NullRows;
pub(crate) use self::stray::{Stray, StrayFinder};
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

/// A name for the column at `position`, from 1, whose own is empty or repeated. It joins `taken`,
/// which has folded names.
pub(crate) fn generated_name(name: &str, position: usize, taken: &mut HashSet<String>) -> String {
    let mut unique =
        if name.is_empty() { format!("column{position}") } else { format!("{name}_{position}") };
    while !taken.insert(fold_name(&unique)) {
        unique.push('_');
    }
    unique
}

pub(crate) fn syntax_of(options: &ReadOptions) -> Result<Syntax> {
    let mut syntax = Syntax::with_decimal_comma(options.decimal_comma);
    if let Some(separator) = options.thousands {
        syntax = syntax.and_thousands(separator).ok_or_else(|| {
            let commas = spell::name("decimal_comma");
            Error::Options(format!("{separator:?} cannot separate thousands, as it is part of a number; {commas} says which is the decimal point"))
        })?;
    }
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
        _ if let Some(finer) =
            type_for_text(data_type, text, syntax).filter(|_| data_type.is_temporal()) =>
        {
            format!("; it has nanoseconds, which need the type {}", type_name(&finer))
        }
        _ if *data_type == TIME && has_nanoseconds(text) => {
            "; times are kept to the microsecond".to_owned()
        }
        DataType::Timestamp(..) if syntax.moment(text).is_some() => {
            "; it is outside that type's range".to_owned()
        }
        DataType::Duration(_) => "; write it like PT1H30M, 1:30:00 or 90 minutes".to_owned(),
        _ if is_dated && text.as_bytes().get(4) != Some(&b'-') => {
            format!("; say how it is written with {}, such as %d-%b-%y or %Y%m%d", dates())
        }
        _ if !data_type.is_numeric() => String::new(),
        _ if syntax.with_point(text).is_some_and(|it| it.parse::<f64>().is_ok()) => {
            "; it would have to be rounded or cut".to_owned()
        }
        _ if syntax.has_thousands() => "; its thousands are not in groups of three".to_owned(),
        _ if let Some(separator) = thousands_of(text, syntax.has_decimal_comma()) => {
            let is_doubtful = is_comma_number(text)
                .then(|| format!(", or if it is a decimal point, {}", commas()));
            format!("; {}{}", thousands_advice(separator), is_doubtful.unwrap_or_default())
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
        "{} does not fit {}, the type inferred from earlier rows; give its type with {}, or all with {}",
        excerpt(text),
        type_name(inferred),
        spell::option("types"),
        spell::option("schema")
    )
}

/// Whether `text` is a number with the option `decimal_comma`. It may also be one without.
fn is_comma_number(text: &str) -> bool {
    Guess::Float.admits(&Syntax::with_decimal_comma(true), text)
}

/// The separator that would make `text` a number with the option `thousands`.
fn thousands_of(text: &str, decimal_comma: bool) -> Option<char> {
    let separator = match text.chars().find(|it| !it.is_ascii_digit() && *it != '-')? {
        '\'' | '’' => '\'',
        space if space.is_whitespace() => ' ',
        ',' => ',',
        _ => return None,
    };
    let syntax = Syntax::with_decimal_comma(decimal_comma).and_thousands(separator)?;
    Guess::Float.admits(&syntax, text).then_some(separator)
}

fn thousands_advice(separator: char) -> String {
    let option = spell::word("thousands", &separator.to_string(), &format!("{separator:?}"));
    format!("if {:?} separates thousands, use {option}", separator.to_string())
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
