//! The bytes of log and checkpoint records. No other module knows how they are encoded.
//!
//! The types in this module *are* the format. Fields are stored in the order of their declaration,
//! and a variant is stored as its index. So add variants at the end, and change nothing else. The
//! wire types are separate from the catalog's types, so that the catalog's types can change freely.

mod checkpoint;
mod codec;
mod commit;
#[cfg(test)]
mod golden;
#[cfg(test)]
mod golden_properties;
mod pieces;
mod properties;
mod row;
mod rows;
mod scalars;
mod schema;
mod values;

pub(crate) use checkpoint::{Saved, decode_saved, encode_saved};
pub use commit::UnstampedRecord;
pub use row::PackedRow;
