//! Each fault at each operation of each script, and proof that this notices a missing sync.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write as _;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use tablehold_sim::{Disk, Fault, SyncCall};
use tablehold_tests::{Sweep, Tally};

use super::scripts::SCRIPTS;
use crate::support::*;

/// Runs `job` on each item, with a thread for each.
fn in_parallel<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    job: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    std::thread::scope(|scope| {
        let threads = Vec::from_iter(items.into_iter().map(|item| scope.spawn(|| job(item))));
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

#[test]
fn no_fault_at_any_operation_breaks_a_promise() {
    let start = Instant::now();
    let mut total = Tally::default();
    for outcome in in_parallel(SCRIPTS, |(script, log_bytes)| {
        Sweep { recoveries: 8, ..Sweep::new(script, log_bytes, seed()) }.run()
    }) {
        total += outcome.unwrap_or_else(|it| panic!("{it}"));
    }
    // Past the test runner's capture, so that every log of the tests has the count.
    writeln!(std::io::stderr(), "crash sweeps: {total:?} in {:.0?}", start.elapsed()).unwrap();
    assert!(total.states >= 10_000 && total.recovery_states >= 1000, "{total:?}");
}

/// One of the engine's syncs: the line that asks for it, and for a folder, its depth.
fn sync_name(call: SyncCall) -> String {
    let depth = call.is_folder.then(|| call.path.components().count());
    format!("{}:{}, {depth:?}", call.caller.file(), call.caller.line())
}

#[test]
fn the_sweeps_notice_when_any_one_sync_is_skipped() {
    let sweep = |prepare: &dyn Fn(&Disk), (script, log_bytes), seed, states| {
        let faults = &[Fault::PowerCut, Fault::Kill];
        Sweep {
            faults,
            states,
            recoveries: u32::MAX,
            prepare,
            ..Sweep::new(script, log_bytes, seed)
        }
        .run()
    };
    let reached = in_parallel(SCRIPTS, |script| {
        let names = Arc::new(Mutex::new(BTreeSet::new()));
        let record = |disk: &Disk| {
            let names = names.clone();
            disk.skip_syncs(move |call| {
                // No commit depends on reject files, index files, the retention or the notes on a
                // replica. Their syncs have tests of their own.
                if !["copy/", "index/", "retention", "store/replicas"]
                    .iter()
                    .any(|it| call.caller.file().contains(it))
                {
                    names.lock().insert(sync_name(call));
                }
                false
            });
        };
        sweep(&record, script, 0, 1).unwrap();
        names.lock().clone()
    });
    // Each sync is tried on the scripts that reach it.
    let mut syncs = BTreeMap::<String, Vec<_>>::new();
    for (script, names) in SCRIPTS.into_iter().zip(reached) {
        for name in names {
            syncs.entry(name).or_default().push(script);
        }
    }
    // A sync that the scripts stop reaching must not drop out of this test unnoticed.
    assert_eq!(syncs.len(), 62, "{:#?}", syncs.keys());
    // A checkpoint's new base matters only if the history's files are gone. The checkpoint then
    // starts a new one, which syncs the same folder, so nothing can depend on the base's own
    // sync.
    syncs.retain(|name, _| !(name.contains("wal/src/follow.rs") && name.ends_with("Some(5)")));
    // A milestone may vanish.
    syncs.retain(|name, _| !(name.contains("milestone.rs") && name.ends_with("Some(5)")));
    assert_eq!(syncs.len(), 60);

    let unnoticed = in_parallel(&syncs, |(name, scripts)| {
        let skip = |disk: &Disk| {
            let name = name.clone();
            disk.skip_syncs(move |call| sync_name(call) == name);
        };
        let passes = |script, seed, states| sweep(&skip, script, seed, states).is_ok();
        // The first script is the shortest, so it can afford the many tries that a rare loss takes.
        let is_unnoticed = (0..6).all(|seed| {
            scripts.iter().all(|script| passes(*script, seed, 1 << seed))
                && (1..4).all(|more| passes(scripts[0], seed + 6 * more, 8))
        });
        is_unnoticed.then_some(name)
    });
    let unnoticed = Vec::from_iter(unnoticed.into_iter().flatten());
    assert!(unnoticed.is_empty(), "nothing depends on {unnoticed:#?}");
}
