//! The record of one transaction.

use std::sync::Arc;

use crate::{
    Content, DataFile, Definition, Invalid, Metadata, PartitionKey, Piece, Place, RowIds, Version,
    wire,
};

/// Everything that one transaction changes, over any number of tables.
#[derive(Clone, Debug, PartialEq)]
pub struct Commit {
    /// When it was made, in microseconds since 1970.
    pub time_micros: i64,
    /// What it does to each table.
    pub tables: Vec<TableChanges>,
}

/// What a commit does to one table.
#[derive(Clone, Debug, PartialEq)]
pub struct TableChanges {
    /// The table's name.
    pub table: String,
    /// The changes, applied in order.
    pub changes: Vec<Change>,
}

/// One change to a table.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// Makes it empty, with this definition. Row IDs and load IDs go on from any old table's.
    Create(Arc<Definition>),
    /// Removes it.
    Drop,
    /// Adds rows, and gives them the next IDs.
    Add(Place, Content),
    /// Deletes rows that are live.
    Delete(Place, RowIds),
    /// Moves rows to other files.
    Rewrite(Box<Rewrite>),
    /// Remembers a load's ID.
    Load(Arc<str>),
    /// Removes a partition, with its rows and its metadata.
    Clear(PartitionKey),
    /// Merges metadata into that of a partition, if it has rows.
    Describe(PartitionKey, Metadata),
    /// Gives it other columns, and keeps its rows.
    Alter(Arc<Definition>),
    /// As `Create`, for a table that the changes after it fill with the rows of an earlier version.
    Restore(Box<Restoration>),
    /// Adds rows that have their IDs.
    Insert(Place, Piece),
}

/// What a restored table takes from the version that it was.
#[derive(Clone, Debug, PartialEq)]
pub struct Restoration {
    /// Its definition.
    pub definition: Arc<Definition>,
    /// Its [`born`](crate::Table::born).
    pub born: Version,
    /// Its [`defined`](crate::Table::defined).
    pub defined: Version,
}

/// A flush or compaction of one place. It changes no row and no row's ID.
#[derive(Clone, Debug, PartialEq)]
pub struct Rewrite {
    /// The place.
    pub place: Place,
    /// The last ID of each piece that goes.
    pub removed: RowIds,
    /// The deleted rows that were left behind. Any that were deleted meanwhile stay deleted.
    pub retired: RowIds,
    /// The files that hold the rest.
    pub added: Vec<Piece>,
}

impl Commit {
    /// The bytes of the log record.
    pub fn encode(&self) -> Vec<u8> {
        wire::encode_commit(self)
    }

    /// The files that it puts in a table.
    pub fn files(&self) -> impl Iterator<Item = &DataFile> {
        let contents = self.tables.iter().flat_map(|table| &table.changes).flat_map(|change| {
            let (content, pieces) = match change {
                Change::Add(_, content) => (Some(content), &[][..]),
                Change::Insert(_, piece) => (None, std::slice::from_ref(piece)),
                Change::Rewrite(rewrite) => (None, &rewrite.added[..]),
                _ => (None, &[][..]),
            };
            pieces.iter().map(|piece| &piece.content).chain(content)
        });
        contents.filter_map(|content| content.file()).map(|file| &**file)
    }

    /// Reads only the time of a log record.
    pub fn decode_time(record: &[u8]) -> Result<i64, Invalid> {
        wire::decode_commit_time(record)
    }

    /// Reads a log record.
    pub fn decode(record: &[u8]) -> Result<Commit, Invalid> {
        wire::decode_commit(record)
    }
}
