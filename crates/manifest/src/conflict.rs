//! What another commit did to stop a transaction.

use std::fmt;

use crate::{RowId, Table};

/// What another commit did, since a transaction's snapshot, that the transaction cannot follow.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Conflict {
    /// It created the table, which this one found absent.
    TableCreated,
    /// It overwrote or restored the table.
    TableReplaced,
    /// It dropped the table.
    TableDropped,
    /// It changed the table's columns, which this one changes or read.
    TableAltered,
    /// It changed rows that this one overwrites or drops.
    RowsChanged,
    /// It deleted or updated this row, which this one deletes or updates too.
    RowGone(RowId),
    /// It deleted or updated this row, which this one read.
    ReadRowGone(RowId),
    /// It added this row, which matches a filter or a key of this one's.
    NewRow(RowId),
    /// It committed this load ID.
    LoadId(String),
    /// It gave the table columns that this one's rows do not fit, for this reason.
    RowsDoNotFit(String),
}

/// How the table `after` is not the table `before`, if it is not.
pub fn table_conflict(before: Option<&Table>, after: Option<&Table>) -> Option<Conflict> {
    match (before.map(Table::created), after.map(Table::created)) {
        (was, is) if was == is => None,
        (None, _) => Some(Conflict::TableCreated),
        (_, None) => Some(Conflict::TableDropped),
        _ => Some(Conflict::TableReplaced),
    }
}

/// The same, or else that its columns differ.
pub fn column_conflict(before: Option<&Table>, after: Option<&Table>) -> Option<Conflict> {
    let is_altered = || before.map(Table::definition) != after.map(Table::definition);
    table_conflict(before, after).or_else(|| is_altered().then_some(Conflict::TableAltered))
}

impl fmt::Display for Conflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Conflict::TableCreated => f.write_str("the table was created"),
            Conflict::TableReplaced => f.write_str("the table was overwritten or restored"),
            Conflict::TableDropped => f.write_str("the table was dropped"),
            Conflict::TableAltered => f.write_str("the table's columns were changed"),
            Conflict::RowsChanged => f.write_str("rows that it replaces were changed"),
            Conflict::RowGone(row) => write!(f, "row {row}, which it changes, was changed first"),
            Conflict::ReadRowGone(row) => write!(f, "row {row}, which it read, was changed"),
            Conflict::NewRow(row) => write!(f, "row {row}, which it would have met, was added"),
            Conflict::LoadId(id) => write!(f, "the load {id:?} was committed first"),
            Conflict::RowsDoNotFit(reason) => {
                write!(f, "the table was replaced by one that the rows do not fit: {reason}")
            }
        }
    }
}
