//! CSV, as RFC 4180 has it and as people save it.
//!
//! A record ends at LF, CR or CRLF. A quote opens a quoted field only as the field's first byte;
//! anywhere else outside one it is text, unless an option skips the spaces before it.
//! Inside, `""` is a quote and a lone `"` closes.

mod column;
mod parser;
mod reader;
mod records;
mod runs;
mod schema;
mod sniff;
#[cfg(test)]
mod tests;

pub(crate) use parser::CsvParser;
pub(crate) use reader::CsvReader;
pub(crate) use schema::{CsvGuesses, CsvSampler, CsvSchema};
