//! Running the maintenance that commits make due.

use std::sync::Arc;

use super::flush::flush_if_due;
use super::purge::purge_if_due;
use super::vacuum::vacuum_if_due;
use crate::store::{Due, Store};
use crate::transaction::Committed;

/// Starts the maintenance that a commit has made due, and returns the commit's result.
///
/// The caller holds no lock. The commit stands whatever happens here. A failure is reported, and a
/// later commit tries again.
pub(crate) fn run_due<T>(store: &Arc<Store>, Committed { result, due }: Committed<T>) -> T {
    if let Some(tasks) = due {
        let needs_flush = tasks.iter().any(|it| matches!(it, Due::Flush { .. }));
        store.dispatch(tasks, run);
        if needs_flush {
            store.await_flushes(store.pause_for_flushes());
        }
    }
    result
}

fn run(store: &Arc<Store>, due: Due) {
    match due {
        Due::Checkpoint => store.checkpoint_if_due(),
        // If this fails, the commit that needs the segment makes it, and gets the error.
        Due::Segment => drop(store.log().make_spare_segment()),
        Due::Flush { table, filled, resources } => flush_if_due(store, &table, &filled, resources),
        Due::Purge { table, resources } => purge_if_due(store, &table, resources),
        Due::Vacuum => vacuum_if_due(store),
    }
}
