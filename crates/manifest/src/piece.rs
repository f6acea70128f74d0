//! Where a table's rows are: in data files, or inline in the catalog.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::DataType;
use tablehold_expr::{ColumnStatistics, Scalar};

use crate::{Column, ColumnId, Invalid, RowId, ShardId, wire};

/// About what a piece costs to keep in the catalog, apart from its rows.
const PIECE_OVERHEAD_BYTES: u64 = 256;

/// A partition's values, one for each of the table's partition fields.
pub type PartitionKey = Arc<[Scalar]>;

/// A partition and a shard. A row stays in its place for as long as it lives.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// The partition, which is empty if the table has none.
    pub partition: PartitionKey,
    /// The shard.
    pub shard: ShardId,
}

/// Some rows of one place, with their IDs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Piece {
    /// The lowest ID. Unless the content stores IDs, each row's is this plus its position.
    pub first: RowId,
    /// The highest ID, which no other piece of the table has.
    pub last: RowId,
    /// The rows.
    pub content: Content,
}

/// Rows, which never change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    /// In a file.
    File(Arc<DataFile>),
    /// In the commit's record, and so in memory.
    Inline(PackedRows),
}

/// An immutable Parquet file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DataFile {
    /// Relative to the database's folder, with `/` between names.
    pub path: String,
    /// How many rows it holds.
    pub rows: u64,
    /// Whether it has the column [`ColumnId::ROW_ID`], as a rewritten file does.
    pub stores_ids: bool,
    /// The [`naming`](crate::Definition::naming) of the definition that it was written for.
    pub naming: u32,
    /// Its length.
    pub bytes: u64,
    /// The length of its footer: everything after the last column chunk.
    pub footer_bytes: u32,
    /// The CRC-32 of the footer, which holds those of the column chunks.
    pub footer_checksum: u32,
    /// The statistics of some of its columns.
    pub statistics: PackedStatistics,
}

impl Piece {
    /// The range that its rows' IDs lie in.
    pub fn ids(&self) -> RangeInclusive<u64> {
        self.first.0..=self.last.0
    }
}

impl Content {
    /// How many rows it holds, deleted ones included.
    pub fn rows(&self) -> u64 {
        match self {
            Content::File(file) => file.rows,
            Content::Inline(packed) => packed.rows,
        }
    }

    /// The file, if it is one.
    pub fn file(&self) -> Option<&Arc<DataFile>> {
        match self {
            Content::File(file) => Some(file),
            Content::Inline(_) => None,
        }
    }

    /// About how much memory it holds that a flush would free.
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

/// Rows that have all of their table's columns, as a record holds them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PackedRows {
    pub(crate) rows: u64,
    pub(crate) bytes: Arc<[u8]>,
}

impl PackedRows {
    /// Encodes batches that have `columns`, and makes sure that the rows decode again.
    pub fn pack(batches: &[RecordBatch], columns: &[Column]) -> Result<PackedRows, Invalid> {
        let rows = batches.iter().map(|batch| batch.num_rows() as u64).sum();
        let packed = PackedRows { rows, bytes: wire::encode_rows(batches).into() };
        packed.check(columns).map(|()| packed)
    }

    /// Fails unless the rows decode as `columns`.
    pub fn check(&self, columns: &[Column]) -> Result<(), Invalid> {
        // The other columns are stepped over, and any bytes of the right length decode as those.
        let may_fail = |it: &&Column| it.data_type.is_nested() || it.data_type == DataType::Utf8;
        let wanted: Vec<_> = columns.iter().filter(may_fail).map(|column| column.id).collect();
        wire::decode_rows(std::iter::once(self), columns, &wanted).map(drop)
    }

    /// The same rows, which have the columns `old`, with those of `new`.
    pub(crate) fn repack(&self, old: &[Column], new: &[Column]) -> Result<PackedRows, Invalid> {
        Ok(PackedRows { rows: self.rows, bytes: wire::recode_rows(self, old, new)?.into() })
    }

    /// Decodes the rows of all `packs`, which have `columns`, into one array for each of `wanted`.
    pub fn unpack<'a>(
        packs: impl Iterator<Item = &'a PackedRows>,
        columns: &[Column],
        wanted: &[ColumnId],
    ) -> Result<Vec<ArrayRef>, Invalid> {
        wire::decode_rows(packs, columns, wanted)
    }
}

/// A file's statistics, kept encoded: unpacked, they would be most of a catalog's memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PackedStatistics(pub(crate) Box<[u8]>);

impl PackedStatistics {
    /// Encodes the statistics of these columns.
    pub fn pack(columns: &[(ColumnId, ColumnStatistics)]) -> PackedStatistics {
        PackedStatistics(wire::encode_statistics(columns).into())
    }

    /// Decodes them.
    pub fn unpack(&self) -> Result<Vec<(ColumnId, ColumnStatistics)>, Invalid> {
        wire::decode_statistics(&self.0)
    }
}
