//! Finding where the records and the fields of text end. CSV and JSON Lines share it.

mod chunk;
mod grammar;
mod index;
mod splitter;
mod transcript;

pub use chunk::Chunk;
pub(crate) use chunk::{count_lines, is_line_break};
pub(crate) use grammar::{BadField, Grammar, NO_DELIMITER};
pub(crate) use index::Index;
pub(crate) use splitter::Splitter;
pub(crate) use transcript::Transcriber;
