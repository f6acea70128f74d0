//! What a table can have beyond its columns and layout.

use crate::ColumnId;

/// A table's optional properties. The default, which has none, is all that format 1 can store.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Properties {
    /// The columns whose values no two live rows share. Empty if there is no key.
    pub primary_key: Vec<ColumnId>,
    /// The columns by which the rows of each new file are sorted, nulls last.
    pub sort_by: Vec<ColumnId>,
    /// The columns that have had a narrower type, which older files may still have.
    pub widened: Vec<ColumnId>,
}
