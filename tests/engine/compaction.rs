//! Compaction, on request and by itself.

use std::sync::Arc;

use parking_lot::Mutex;
use tablehold::SaveMode::{Append, Overwrite};
use tablehold::arrow::array::StringArray;
use tablehold::{Database, Error, Isolation, Result, Version, WriteResult, col};
use tablehold_sim::Disk;

use crate::support::*;

fn files(db: &Database) -> usize {
    db.snapshot().unwrap().table("t").unwrap().files().len()
}

#[test]
fn it_merges_files_applies_deletes_and_keeps_ids() {
    let db = Scratch::of_files();
    for n in [30, 20, 10] {
        db.write("t").mode(Append).public_row_id(true).save([numbers(n..n + 2)]).unwrap();
    }
    db.delete("t", col("n").eq(21)).unwrap();
    let before = read(db.scan("t"));
    let done = db.compact("t").run().unwrap();
    assert_eq!((done.files_removed, done.files_added, done.rows_purged), (3, 1, 1));
    assert_eq!(read(db.scan("t")), before);
    assert_eq!(db.compact("t").run().unwrap().version, done.version);

    db.compact("t").sort_by(["N"]).run().unwrap();
    db.delete("t", col("_row_id").eq(5)).unwrap();
    assert_eq!(read_numbers(db.scan("t")), [10, 20, 30, 31]);
    assert_eq!(read_pairs(db.scan("t")), [(10, 4), (20, 2), (30, 0), (31, 1)]);
    assert_fails(db.compact("t").sort_by(["none"]).run(), &["\"none\""]);
}

#[test]
fn it_sorts_more_rows_than_its_memory_holds() {
    const ROWS: i64 = 300_007;
    let db = Scratch::new();
    let shuffled = || (0..ROWS).map(|n| n * 7919 % ROWS);
    let text = |n: i64| format!("{n:0200}");
    let texts = array(StringArray::from_iter_values(shuffled().map(text)));
    db.write("t").save([batch([("n", ints(shuffled())), ("text", texts)])]).unwrap();
    db.compact("t").sort_by(["text"]).memory(16 << 20).run().unwrap();
    assert!(read_numbers(db.scan("t")).into_iter().eq(0..ROWS));
    assert_eq!(read_numbers(db.scan("t").filter(col("text").eq(text(77)))), [77]);
}

#[test]
fn a_trickle_keeps_few_files_with_no_upkeep() {
    for inline_bytes in [0, 64] {
        let db = Scratch::with(Database::options().inline_bytes(inline_bytes));
        // Later commits of a handle leave the merges to its thread, which may lag by a few files.
        for n in 0..250 {
            db.write("t").mode(Append).save([numbers(n..n + 1)]).unwrap();
            assert!(files(&db) <= 16);
        }
        assert_eq!(read_numbers(db.scan("t")), Vec::from_iter(0..250));
    }
}

#[test]
fn a_transaction_that_it_overtakes_commits() {
    for db in Scratch::both() {
        (0..3).for_each(|n| _ = db.write("t").mode(Append).save([numbers(n..n + 1)]).unwrap());
        let tx = db.begin(Isolation::Serializable).unwrap();
        assert_eq!(read_numbers(tx.scan("t")), [0, 1, 2]);
        tx.update("t", [("n", 9)], col("n").eq(1)).unwrap();
        db.compact("t").sort_by(["n"]).run().unwrap();
        tx.commit().unwrap();
        assert_eq!(read_numbers(db.scan("t")), [0, 2, 9]);
    }
}

#[test]
fn a_write_at_any_moment_of_it_succeeds_and_stands() {
    type Rival = fn(&Database) -> Result<WriteResult>;
    let rivals: [(Rival, &[i64]); 5] = [
        (|db| db.write("t").mode(Append).save([numbers(9..10)]), &[1, 2, 3, 9]),
        (|db| db.delete("t", col("n").eq(1)), &[2, 3]),
        (|db| db.write("t").mode(Overwrite).save([numbers(9..10)]), &[9]),
        (|db| db.restore("t", Version(1)), &[0, 1]),
        (|db| db.alter("t").rename_column("n", "N").run(), &[1, 2, 3]),
    ];
    let open = |disk: &Disk| {
        let options = Database::options().file_system(disk.process()).inline_bytes(0);
        options.lock_timeout(Default::default()).open("/db").unwrap()
    };
    for (rival, expected) in rivals {
        for operation in 0.. {
            let disk = Disk::new(0);
            let (db, other) = (open(&disk), open(&disk));
            for rows in [0..2, 2..4] {
                db.write("t").mode(Append).save([numbers(rows)]).unwrap();
            }
            db.delete("t", col("n").eq(0)).unwrap();
            let outcome = Arc::new(Mutex::new(None));
            let shared = outcome.clone();
            disk.interrupt(disk.operations() + operation, move |_| {
                *shared.lock() = Some(rival(&other));
            });
            db.compact("t").threads(1).run().unwrap();
            disk.repair();
            match outcome.lock().take() {
                None if operation > 40 => break,
                None => panic!("it took only {operation} operations"),
                // It came during the compaction's own commit, and had no patience.
                Some(Err(Error::Busy { path, .. })) if path.ends_with("write.lock") => continue,
                Some(outcome) => drop(outcome.unwrap()),
            }
            assert_eq!(sorted(read_numbers(db.scan("t"))), expected, "at {operation}");
            assert_eq!(read_numbers(db.snapshot_at(Version(2)).unwrap().scan("t")), [0, 1, 2, 3]);
        }
    }
}
