//! Turning rows into the column chunks of one row group.
//!
//! The pages of numbers and strings are encoded here, a whole column at a time. The `parquet`
//! crate encodes the other types, and all metadata.
//!
//! | Values | Encoding |
//! |---|---|
//! | Few distinct ones | `RLE_DICTIONARY` |
//! | Other integers, dates, times and decimals of up to 18 digits | `DELTA_BINARY_PACKED` |
//! | Other strings, binaries and floats, and integers that span their type | `PLAIN` |

mod bits;
mod bounds;
mod chunk;
mod delta;
mod dictionary;
mod encoder;
mod general;
mod hybrid;
mod numbers;
mod row_group;
mod strings;
#[cfg(test)]
mod tests;

pub use encoder::Encoder;
pub use row_group::RowGroup;
pub(crate) use row_group::moved;
