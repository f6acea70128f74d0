//! Writes that have begun in a serializable transaction, and have not succeeded.
//!
//! An append that succeeds does not depend on its table: its rows can go to any table that they fit.
//! A write that is refused has shown its caller the table's columns, key or layout, and it can be
//! refused at any step. So every write counts as reading its table, until it says that it has
//! succeeded.

use rpds::RedBlackTreeMapSync as Map;
use tablehold_expr::fold_name;

/// One write of a transaction.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct WriteId(u64);

#[derive(Clone, Default)]
pub(super) struct UnfinishedWrites {
    /// The folded name of each write's table.
    tables: Map<WriteId, String>,
    begun: u64,
}

impl UnfinishedWrites {
    pub(super) fn begin(&mut self, table: &str) -> WriteId {
        let id = WriteId(self.begun);
        self.begun += 1;
        self.tables.insert_mut(id, fold_name(table));
        id
    }

    pub(super) fn finish(&mut self, id: WriteId) {
        self.tables.remove_mut(&id);
    }

    pub(super) fn tables(&self) -> impl Iterator<Item = &String> {
        self.tables.values()
    }
}
