//! Files and streams to Arrow batches, and the records that are rejected on the way.
//!
//! [`Input::open`] gives a [`Source`]. Parquet and Arrow come as batches. For text, the work is
//! divided so that most of it can go to any thread: a [`TextReader`] cuts the input, in order,
//! into [`Chunk`]s of whole records, and a [`Parser`], which threads share, turns each into rows
//! and a [`Report`]. [`Columns`] decides their names and types beforehand.
//!
//! This crate is a part of `tablehold`. What that does not export can change in any release.

mod batches;
mod columns;
mod csv;
mod error;
mod input;
mod json;
mod options;
mod parquet_file;
mod rejects;
mod source;
#[cfg(test)]
mod testing;
mod text;

pub use batches::BatchReader;
pub use columns::{Columns, Guesses, KnownColumns, Parser, Sampler, stored_schema};
pub use csv::Chunk;
pub use error::{BadInput, Error, Result, bad_row};
pub use input::Input;
pub use options::{Format, ReadOptions};
pub use rejects::{Flaw, Reject, Report};
pub use source::{Heading, Source, TextReader};
pub use text::parse_values;

/// The longest record. It bounds the memory that a quote left open can take.
pub const MAX_RECORD_BYTES: usize = 64 << 20;
