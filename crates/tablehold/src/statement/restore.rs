//! Going back to an earlier version, as a new commit.

use std::sync::Arc;

use tablehold_manifest::{Catalog, TableChanges, Version};

use crate::common::{Error, Result, WriteResult};
use crate::store::{Claims, Proposal, Store, pinned_at};

/// Commits the table as it was at `version`.
pub(crate) fn restore(store: &Arc<Store>, table: &str, version: Version) -> Result<WriteResult> {
    store.log().check_writable()?;
    let (mut replay, _pin) = pinned_at(store, version)?;
    let source = replay.catalog.table(table).cloned();
    let source = source.ok_or_else(|| Error::NoSuchTable(table.to_owned()))?;
    // The IDs of the columns that were added since must not be reused.
    let mut next_column_id = source.definition().next_column_id;
    let mut catch_up = |latest: &Catalog| {
        while replay.catalog.version() < latest.version() && replay.step()?.is_some() {
            if let Some(later) = replay.catalog.table(table)
                && later.defined() == source.defined()
            {
                next_column_id = later.definition().next_column_id;
            }
        }
        Ok::<_, Error>(next_column_id)
    };
    // This leaves only the last few commits to read under the writer lock.
    catch_up(&store.latest()?)?;
    let version = store.commit_locked(|latest| {
        let changes =
            source.restoration(latest.table(table), catch_up(latest)?, store.now_micros());
        let tables = vec![TableChanges { table: source.definition().name.clone(), changes }];
        // The pin keeps the source's files, and no file is new.
        Proposal::new(&tables, Claims::default())
    })?;
    Ok(WriteResult { version, ..WriteResult::of(source.rows(), 0) })
}
