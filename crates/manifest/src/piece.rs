//! Where a table's rows are: in data files, or inline in the catalog.

use std::ops::RangeInclusive;
use std::sync::Arc;

use tablehold_expr::Scalar;
use twox_hash::XxHash3_128;

use crate::{RowId, ShardId};

/// The approximate memory that a piece takes in the catalog, apart from its rows.
const PIECE_OVERHEAD_BYTES: u64 = 256;

/// A partition's values, one for each of the table's partition fields.
pub type PartitionKey = Arc<[Scalar]>;

/// A partition and a shard. A row stays in its place for as long as it lives.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// The partition's values. Empty if the table is not partitioned.
    pub partition: PartitionKey,
    /// The shard.
    pub shard: ShardId,
}

/// One file or some inline rows of one place, with the range of their row IDs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Piece {
    /// The lowest row ID. Unless the content stores IDs, a row's ID is this plus the row's
    /// position.
    pub first: RowId,
    /// The highest row ID. No other piece of the table has the same one, so it identifies the
    /// piece.
    pub last: RowId,
    /// The rows.
    pub content: Content,
}

/// The rows of a piece. They never change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    /// Rows in a data file.
    File(Arc<DataFile>),
    /// Inline rows, which are stored in the commit's record and kept in memory.
    Inline(PackedRows),
}

/// An immutable Parquet file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DataFile {
    /// The path relative to the database's folder, with `/` between names.
    pub path: String,
    /// How many rows the file holds.
    pub rows: u64,
    /// Whether the file has the column [`ROW_ID`](crate::ColumnId::ROW_ID), as files from a flush
    /// or a compaction do.
    pub stores_ids: bool,
    /// The table's [`naming`](crate::Definition::naming) at the time the file was written.
    pub naming: u32,
    /// The file's length.
    pub bytes: u64,
    /// The length of the footer: everything after the last column chunk.
    pub footer_bytes: u32,
    /// The CRC-32 of the footer. The footer holds the checksums of the column chunks.
    pub footer_checksum: u32,
    /// The statistics of some of the file's columns.
    pub statistics: PackedStatistics,
}

impl DataFile {
    /// A number that stands for the file: no other file, in any database, has its path.
    pub fn id(&self) -> u128 {
        XxHash3_128::oneshot(self.path.as_bytes())
    }
}

impl Piece {
    /// What the piece adds to its table's [`files_digest`](crate::Table::files_digest).
    pub(crate) fn digest(&self) -> u128 {
        let digest = |file: &Arc<DataFile>| {
            XxHash3_128::oneshot_with_seed(self.first.0, file.path.as_bytes())
        };
        self.content.file().map_or(0, digest)
    }

    /// The range that contains the IDs of the piece's rows.
    pub fn ids(&self) -> RangeInclusive<u64> {
        self.first.0..=self.last.0
    }
}

impl Content {
    /// The number of rows, deleted ones included.
    pub fn rows(&self) -> u64 {
        match self {
            Content::File(file) => file.rows,
            Content::Inline(packed) => packed.rows,
        }
    }

    /// The data file, or `None` for inline rows.
    pub fn file(&self) -> Option<&Arc<DataFile>> {
        match self {
            Content::File(file) => Some(file),
            Content::Inline(_) => None,
        }
    }

    /// The approximate memory that flushing these rows would free. It is 0 for a file.
    pub fn inline_bytes(&self) -> u64 {
        match self {
            Content::File(_) => 0,
            Content::Inline(packed) => packed.bytes.len() as u64 + PIECE_OVERHEAD_BYTES,
        }
    }
}

/// The folders on a data file's path, outermost first: `a` and `a/b` for `a/b/c`.
pub fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(at, _)| &path[..at])
}

/// Inline rows, encoded as in a record. Each row has all of its table's columns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PackedRows {
    pub(crate) rows: u64,
    pub(crate) bytes: Arc<[u8]>,
}

/// A file's statistics, kept encoded: unpacked, they would be most of a catalog's memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PackedStatistics(pub(crate) Box<[u8]>);
