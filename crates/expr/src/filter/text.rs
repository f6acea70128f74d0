//! Functions of text.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, Int64Array, LargeStringArray, StringArray};
use arrow_buffer::OffsetBuffer;
use arrow_cast::cast;
use arrow_schema::DataType;
use arrow_string::concat_elements::concat_elements_utf8_many;
use arrow_string::length::length;

use super::{FilterError, Function, Result};

pub(super) fn call(function: Function, values: &ArrayRef) -> Result<ArrayRef> {
    let Some(texts) = values.as_string_opt::<i32>() else {
        return Ok(cast(&length(values)?, &DataType::Int64)?);
    };
    match function {
        Function::Lower => change_case(texts, u8::to_ascii_lowercase, str::to_lowercase),
        Function::Upper => change_case(texts, u8::to_ascii_uppercase, str::to_uppercase),
        Function::Length if texts.is_ascii() => Ok(cast(&length(texts)?, &DataType::Int64)?),
        Function::Length => {
            Ok(Arc::new(Int64Array::from_unary(texts, |text| text.chars().count() as i64)))
        }
    }
}

fn change_case(
    texts: &StringArray,
    of_byte: impl Fn(&u8) -> u8,
    of_text: fn(&str) -> String,
) -> Result<ArrayRef> {
    if !texts.is_ascii() {
        // A letter's other case may be longer, and the cast refuses what does not fit.
        let changed: LargeStringArray = texts.iter().map(|text| text.map(of_text)).collect();
        return Ok(cast(&changed, &DataType::Utf8)?);
    }
    let bytes = Vec::from_iter(bytes_of(texts).iter().map(of_byte));
    let offsets = OffsetBuffer::from_lengths(texts.offsets().lengths());
    Ok(Arc::new(StringArray::try_new(offsets, bytes.into(), texts.nulls().cloned())?))
}

/// Joins the texts of each row. The result is null if any of them is.
pub(super) fn concat(parts: &[ArrayRef]) -> Result<ArrayRef> {
    let parts = Vec::from_iter(parts.iter().map(|part| part.as_string::<i32>()));
    if parts.iter().map(|part| bytes_of(part).len()).sum::<usize>() > i32::MAX as usize {
        return Err(FilterError("the joined text of a batch is past the limit of 2 GiB".into()));
    }
    Ok(Arc::new(concat_elements_utf8_many(&parts)?))
}

/// The bytes of an array's own rows. A slice shares its buffer with other rows.
fn bytes_of(texts: &StringArray) -> &[u8] {
    let offsets = texts.value_offsets();
    &texts.value_data()[offsets[0] as usize..offsets[texts.len()] as usize]
}

/// The text that every match of a `LIKE` pattern starts with, and the rest of the pattern.
pub(super) fn like_prefix(pattern: &str) -> (String, &str) {
    let (mut prefix, mut rest) = (String::new(), pattern.chars());
    loop {
        let before = rest.as_str();
        let literal = match rest.next() {
            Some('%' | '_') => None,
            Some('\\') => rest.next(),
            other => other,
        };
        match literal {
            Some(character) => prefix.push(character),
            None => return (prefix, before),
        }
    }
}
