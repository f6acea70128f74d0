//! Arrow to checksummed Parquet and back.
//!
//! The files are standard Parquet. Their checksums form a chain that starts outside the file:
//!
//! ```text
//! the caller's Seal --> footer --> one CRC-32 for each column chunk
//!
//! | "PAR1" | chunk | chunk | ... | footer: metadata, its length, "PAR1" |
//! ```
//!
//! A file with small pages also has a [`PageTable`] after each row group, with one CRC-32 for each
//! page. The footer has the checksum of each table.
//!
//! No byte reaches a decoder before its checksum has passed.
//!
//! Encoding a [`RowGroup`] is pure computation, and any number of threads can share an
//! [`Encoder`]. A [`FileWriter`] then only copies bytes.
//!
//! This crate is internal to `tablehold`. Anything that `tablehold` does not re-export can change
//! in any release.

mod checksums;
mod compress;
mod encode;
mod export;
mod floats;
mod order;
mod read;
mod statistics;
#[cfg(test)]
mod tests;
mod write;

pub use compress::Compression;
pub use encode::{Encoder, RowGroup};
pub use export::ParquetExport;
pub use read::{BATCH_ROWS, Coded, FileReader, Footer, PageTable};
pub use write::{FileWriter, Written};

/// The length and footer checksum that a file is verified against. The caller stores them outside
/// the file, somewhere that it trusts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seal {
    /// The file's length.
    pub bytes: u64,
    /// The length of everything after the last column chunk.
    pub footer_bytes: u32,
    /// The CRC-32 of those bytes.
    pub footer_checksum: u32,
}

/// Why a file could not be written.
#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    /// The disk failed.
    #[error(transparent)]
    File(#[from] tablehold_vfs::Error),
    /// The rows cannot be expressed in Parquet.
    #[error("cannot encode the rows as Parquet: {0}")]
    Parquet(#[from] parquet::errors::ParquetError),
}

const MAGIC: &[u8] = b"PAR1";
