//! Going back to an earlier version, as a new commit.

use tablehold_manifest::{Catalog, TableChanges};

use super::pinned_at;
use crate::{Database, Error, Result, Version, WriteResult};

impl Database {
    /// Makes a table what it was at an earlier version, even if it has been dropped since: its
    /// rows with their IDs, its columns, its layout, its partitions' metadata and its load IDs. No
    /// file is copied.
    ///
    /// It is a new version, so the ones in between stay.
    pub fn restore(&self, table: &str, version: Version) -> Result<WriteResult> {
        self.store.log().check_writable()?;
        let (mut replay, _pin) = pinned_at(&self.store, version)?;
        let source = replay.catalog.table(table).cloned();
        let source = source.ok_or_else(|| Error::NoSuchTable(table.to_owned()))?;
        // The IDs of the columns that were added since must not be given again.
        let mut next_column_id = source.definition().next_column_id;
        let definition = |catalog: &Catalog| catalog.table(table).map(|it| it.definition().clone());
        loop {
            let latest = self.store.latest()?.version();
            while replay.catalog.version() < latest && replay.step()?.is_some() {
                let heir =
                    replay.catalog.table(table).filter(|it| it.defined() == source.defined());
                next_column_id = heir.map_or(next_column_id, |it| it.definition().next_column_id);
            }
            let seen = definition(&replay.catalog);
            let propose = |now: &Catalog| {
                let changes =
                    source.restoration(now.table(table), next_column_id, self.store.now_micros());
                let changes = TableChanges { table: source.definition().name.clone(), changes };
                Ok((definition(now) == seen).then(|| vec![changes]))
            };
            if let Some(version) = self.store.commit_alone(propose)? {
                return Ok(WriteResult { version, ..WriteResult::of(source.rows(), 0) });
            }
        }
    }
}
