//! Opening a JSON input, which has a record on each line or is a document.

use std::sync::Arc;

use tablehold_expr::folded;

use super::document::{Document, parse_path};
use super::lines;
use super::value::parse_line;
use crate::split::Splitter;
use crate::text::{Syntax, syntax_of};
use crate::{Format, ReadOptions, Result, spell};

/// How much of an input's start is looked at.
const START_BYTES: usize = 4096;

/// How one input is written.
#[derive(Clone, Debug)]
pub(crate) struct JsonReader {
    pub(super) input: Arc<str>,
    pub(super) syntax: Syntax,
    pub(crate) is_empty: bool,
    /// The keys of the first records.
    first_keys: Vec<String>,
}

impl JsonReader {
    pub(crate) fn open(
        splitter: &mut Splitter,
        format: Format,
        options: &ReadOptions,
        notices: &mut Vec<String>,
    ) -> Result<JsonReader> {
        // JSON numbers are always plain, whatever the options for CSV say.
        let syntax = syntax_of(options)?.with_decimal_point();
        let (input, line) = (splitter.text.name.clone(), splitter.line());
        let is_document =
            format == Format::Json && starts_document(splitter.peek_raw(START_BYTES)?.0);
        if is_document || options.json_path.is_some() {
            let path = options.json_path.as_deref().map(parse_path).unwrap_or_default();
            let document = Document::new(input.clone(), splitter.take_rest(), line, path);
            splitter.transcribe(Box::new(document));
        }

        let start = splitter.peek(START_BYTES)?;
        let (rest, is_all) = splitter.peek_raw(start.bytes.len() + START_BYTES)?;
        let is_whole = is_all && rest[start.bytes.len()..].trim_ascii().is_empty();
        let records = Vec::from_iter(
            lines(&start).map(|line| parse_line(&start.bytes[line]).unwrap_or_default()),
        );
        if let ([only], true, None) =
            (&records[..], is_whole && format == Format::Json, &options.json_path)
            && let Some((key, _)) = only.iter().find(|(_, value)| is_array_of_objects(value.get()))
        {
            let option = spell::word("json_path", key, &format!("{key:?}"));
            notices.push(format!("{input} is one object, and so one row; for a row for each item of {key:?}, use {option}"));
        }
        let first_keys = records.iter().flatten().map(|(key, _)| key.to_string()).collect();
        Ok(JsonReader { input, syntax, is_empty: is_whole && records.is_empty(), first_keys })
    }

    pub(crate) fn has_key(&self, name: &str) -> bool {
        self.first_keys.iter().any(|key| folded(key) == folded(name))
    }
}

/// Whether the text starts with an array, or with an object that is spread over lines.
fn starts_document(start: &[u8]) -> bool {
    match start.trim_ascii_start() {
        [b'[', ..] => true,
        [b'{', rest @ ..] => {
            let first_line = rest.split(|byte| *byte == b'\n').next().unwrap_or_default();
            first_line.len() < rest.len()
                && matches!(first_line.trim_ascii().last(), None | Some(b'[' | b'{'))
        }
        _ => false,
    }
}

fn is_array_of_objects(json: &str) -> bool {
    json.strip_prefix('[').is_some_and(|items| items.trim_start().starts_with('{'))
}
