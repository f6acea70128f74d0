//! The bytes of log and checkpoint records. No other module knows how they are encoded.
//!
//! The types in here *are* the format: fields are stored in the order written, and a variant as
//! its position. So add variants at the end and change nothing else. They are kept apart from
//! the catalog's own types so that those can change freely.

mod checkpoint;
mod codec;
mod commit;
#[cfg(test)]
mod golden;
mod pieces;
mod rows;
mod schema;
mod values;

pub(crate) use checkpoint::{Saved, decode_saved, encode_saved};
pub(crate) use commit::{decode_commit, decode_commit_time, encode_commit};
pub(crate) use rows::{decode_rows, encode_rows, recode_rows};
pub(crate) use values::{decode_statistics, encode_statistics};
