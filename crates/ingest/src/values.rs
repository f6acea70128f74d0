//! Values that come as strings, and not from a file.

use arrow_array::{ArrayRef, LargeStringArray};
use arrow_schema::DataType;
use tablehold_expr::stored_field;

use crate::json::{JsonText, read_texts};
use crate::rejects::Faults;
use crate::text::{Syntax, parse_flat};

/// Parses strings by CSV's rules, as values of a stored type. The error explains the first bad one.
pub fn parse_values(texts: &LargeStringArray, data_type: &DataType) -> Result<ArrayRef, String> {
    if !data_type.is_nested() {
        return parse_flat(texts, data_type);
    }
    let json = texts.iter().map(|text| text.unwrap_or_default().as_bytes().into());
    let json =
        Vec::from_iter(json.enumerate().map(|(row, json)| JsonText { row, offset: 0, json }));
    let (field, mut faults) = (stored_field("", data_type.clone(), true), Faults::default());
    let values = read_texts(&json, &field, "", &Syntax::default(), &mut faults);
    faults.into_first_reason().map_or(Ok(values), Err)
}
