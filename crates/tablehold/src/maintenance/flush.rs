//! Moving inline rows to files, and merging small files.

use std::collections::BTreeSet;
use std::sync::Arc;

use tablehold_manifest::{Catalog, Piece, Place, Table};

use super::rewrite::{Rewriting, Rewritten, runs, update_index};
use crate::common::{Error, MaintenanceTask, Resources, Result, WriteResult};
use crate::store::{Attempted, Due, MaintenanceLock, Store, first_to_merge};
use crate::transaction::Committed;

/// Does the maintenance that a commit has made due, and returns the commit's result.
///
/// The caller holds no lock. The commit stands whatever happens here. A failure is reported, and
/// the next commit tries again.
pub(crate) fn run_due<T>(store: &Arc<Store>, Committed { result, due }: Committed<T>) -> T {
    for due in due {
        let mut catalog = store.recent();
        // The flush lock is released by now, as the warning runs the user's code.
        if let Err(error) = run_unless_running(store, &due, &mut catalog)
            && let Some((task, table)) = store.due_task(&catalog, &due.table, &due.filled)
        {
            store.report_problem(Attempted::OnTable(task, table), &error);
        }
        if !due.filled.is_empty() {
            update_index(store, &due.table, std::iter::empty());
        }
    }
    result
}

/// Runs the task that is due, unless another writer holds the flush lock. It updates `catalog` to
/// the version that it worked on.
fn run_unless_running(store: &Arc<Store>, due: &Due, catalog: &mut Catalog) -> Result<()> {
    let Some(_lock) = MaintenanceLock::Flush.take_if_free(store)? else { return Ok(()) };
    let _pin;
    (*catalog, _pin) = store.pin_latest()?;
    if let Some((_, table)) = store.due_task(catalog, &due.table, &due.filled) {
        flush_and_merge(store, table, &due.filled, due.resources)?;
    }
    Ok(())
}

/// Flushes one table now. The caller may hold the compaction lock, but not the flush lock.
pub(crate) fn flush(store: &Arc<Store>, name: &str, resources: Resources) -> Result<WriteResult> {
    let _lock = MaintenanceLock::Flush.wait(store)?;
    let (catalog, _pin) = store.pin_latest()?;
    let table = catalog.table(name).ok_or_else(|| Error::NoSuchTable(name.to_owned()))?;
    match flush_and_merge(store, table, &BTreeSet::new(), resources) {
        Ok(rewritten) => {
            let version = rewritten.version.unwrap_or(catalog.version());
            Ok(WriteResult { version, ..WriteResult::of(table.inline_rows(), 0) })
        }
        Err(error) => {
            store.record_problem(Attempted::OnTable(MaintenanceTask::Flush, table), &error);
            Err(error)
        }
    }
}

/// Moves a table's inline rows to files. It also merges small files where there are too many, in
/// the places that have inline rows or are in `filled`.
///
/// The caller holds the flush lock, and has pinned the table.
fn flush_and_merge(
    store: &Arc<Store>,
    table: &Table,
    filled: &BTreeSet<Place>,
    resources: Resources,
) -> Result<Rewritten> {
    // A merge during a compaction would take away its inputs, and make it start again. If the
    // compaction lock cannot be had for any reason, the flush still goes on.
    let merge_lock = MaintenanceLock::Compact.take_if_free(store).ok().flatten();
    let mut chosen = Vec::new();
    for (place, bucket) in table.buckets() {
        if bucket.inline_bytes() == 0 && !filled.contains(place) {
            continue;
        }
        let first_file = if merge_lock.is_some() { first_to_merge(bucket) } else { None };
        let is_chosen = |piece: &Piece| {
            piece.content.file().is_none() || first_file.is_some_and(|it| it.last <= piece.last)
        };
        let firsts = first_file.into_iter().chain(bucket.inline_pieces().next());
        if let Some(first) = firsts.map(|piece| piece.last).min() {
            chosen.extend(runs(place, bucket.pieces_from(first), is_chosen));
        }
    }
    Rewriting::write(store, table, chosen, resources, &[])?.commit()
}
