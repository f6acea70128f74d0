//! Commits that a rival gets in the way of, again and again.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use tablehold::{Database, Error, Isolation, SaveMode, col, lit};

use crate::support::*;

/// A handle that lets `rival` commit each time that it asks whether to stop. The rival gives up when
/// the writer lock is taken, and the counter says how often it did.
fn harassed(
    db: &Scratch,
    rival: impl Fn(&Database) -> tablehold::Result<()> + Send + Sync + 'static,
) -> (Database, Arc<AtomicU32>) {
    let hasty = Database::options().inline_bytes(0).lock_timeout(Duration::ZERO);
    let (other, locked_out) = (hasty.open(db.path()).unwrap(), Arc::new(AtomicU32::new(0)));
    let counter = locked_out.clone();
    let options = Database::options().inline_bytes(0).interrupt(move || {
        match rival(&other) {
            Err(Error::Busy { .. }) => _ = counter.fetch_add(1, SeqCst),
            outcome => outcome.unwrap(),
        }
        false
    });
    (options.open(db.path()).unwrap(), locked_out)
}

/// No attempt that lost has left a file, and vacuum finds none that no version names.
#[track_caller]
fn assert_no_waste(db: &Scratch) {
    assert_eq!(db.vacuum().run().unwrap().files, []);
    assert_eq!(Database::options().verify(db.path()).unwrap().damaged, []);
}

#[test]
fn a_transaction_whose_table_keeps_changing_its_layout_commits_under_the_lock() {
    let db = Scratch::of_files();
    db.write("t").save([numbers(0..0)]).unwrap();
    let shards = AtomicU32::new(1);
    let (own, locked_out) = harassed(&db, move |db| {
        let overwrite = db.write("t").mode(SaveMode::Overwrite);
        overwrite.shards(shards.fetch_add(1, SeqCst)).save([numbers(0..0)]).map(drop)
    });
    let tx = own.begin(Isolation::ReadCommitted).unwrap();
    tx.write("t").mode(SaveMode::Append).save([numbers(1..4)]).unwrap();
    tx.commit().unwrap();
    assert!(locked_out.load(SeqCst) > 0);
    assert_eq!(sorted(read_numbers(db.scan("t"))), [1, 2, 3]);
    assert_no_waste(&db);
}

#[test]
fn a_statement_whose_row_keeps_being_updated_commits_under_the_lock() {
    let db = Scratch::of_files();
    db.write("t").save([numbers(0..1)]).unwrap();
    let (own, locked_out) =
        harassed(&db, |db| db.update("t", [("n", col("n") + 1)], lit(true)).map(drop));
    let version = own.update("t", [("n", col("n") + 1000)], lit(true)).unwrap().version;
    assert!(locked_out.load(SeqCst) > 0);
    // No update is lost, and none is made twice.
    let history = db.history(None, usize::MAX).unwrap();
    let updates = history.iter().filter(|it| it.version <= version && it.tables[0].deleted == 1);
    let expected = updates.count() as i64 - 1 + 1000;
    assert_eq!(read_numbers(db.snapshot_at(version).unwrap().scan("t")), [expected]);
    assert_no_waste(&db);
}
