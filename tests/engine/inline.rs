//! Small commits: their syncs, their flushes, and the threads that share a sync.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::Duration;

use tablehold::SaveMode::{Append, Overwrite};
use tablehold::vfs::{FileSystem, LockKind, OpenMode};
use tablehold::{Database, Error, OpenOptions, Result, WriteResult, col};
use tablehold_sim::{Disk, Fault};

use crate::support::*;

fn on(disk: &Disk) -> OpenOptions {
    Database::options().file_system(disk.process())
}

fn append(db: &Database, n: i64) -> Result<WriteResult> {
    db.write("t").mode(Append).save([numbers(n..n + 1)])
}

fn count_syncs(disk: &Disk) -> Arc<AtomicU64> {
    let count = Arc::new(AtomicU64::new(0));
    let counter = count.clone();
    disk.skip_syncs(move |_| {
        counter.fetch_add(1, Ordering::SeqCst);
        false
    });
    count
}

#[test]
fn a_small_change_costs_one_sync_and_no_file_and_every_process_sees_it() {
    let disk = Disk::new(0);
    let [db, other] = [(); 2].map(|()| on(&disk).open("/db").unwrap());
    let (files, syncs) = (disk.files(), count_syncs(&disk));
    (0..3).for_each(|n| drop(append(&db, n).unwrap()));
    db.delete("t", col("n").eq(0)).unwrap();
    db.update("t", [("n", 7)], col("n").eq(1)).unwrap();
    assert_eq!(read_numbers(other.scan("t")), [2, 7]);
    assert_eq!((syncs.load(Ordering::SeqCst), disk.files()), (5, files));
}

#[test]
fn a_trickle_is_flushed_by_itself_into_few_files_and_keeps_its_order() {
    let db = on(&Disk::new(0)).inline_bytes(16 << 10).open("/db").unwrap();
    (0..2000).for_each(|n| drop(append(&db, n).unwrap()));
    let files = db.snapshot().unwrap().table("t").unwrap().files();
    assert_eq!(files.len(), 4);
    assert_eq!(read_numbers(db.scan("t")), Vec::from_iter(0..2000));
}

#[test]
fn many_tables_together_stay_within_the_bound_even_if_the_flusher_is_stuck() {
    let db = Scratch::with(Database::options().inline_bytes(100));
    let inline_rows =
        || db.snapshot().unwrap().tables().iter().map(|it| it.inline_rows()).sum::<u64>();
    // A piece counts for 265 bytes, so 48 are within 128 times the limit and 97 reach 256 times.
    (0..60).for_each(|n| drop(db.write(format!("t{n}")).save([numbers(0..1)]).unwrap()));
    assert_eq!(inline_rows(), 48);
    let stuck = std::fs::File::open(db.path().join("_tablehold/flush.lock")).unwrap();
    stuck.lock().unwrap();
    (0..60).for_each(|n| drop(append(&db, n).unwrap()));
    assert_eq!(inline_rows(), 97);
}

#[test]
fn a_flush_can_be_overtaken_between_any_two_operations() {
    type Rival = fn(&Database) -> Result<WriteResult>;
    let rivals: [(Rival, &[i64]); 6] = [
        (|db| append(db, 9), &[1, 2, 3, 9]),
        (|db| db.delete("t", col("n").eq(2)), &[1, 3]),
        (|db| db.delete("t", col("n").ne(2)), &[2]),
        (|db| db.update("t", [("n", col("n") + 10)], col("n").gt(0)), &[11, 12, 13]),
        (|db| db.write("t").mode(Overwrite).save([numbers(7..8)]), &[7]),
        (
            |db| db.drop_table("t").and_then(|_| db.write("t").shards(2).save([numbers(0..4)])),
            &[0, 1, 2, 3],
        ),
    ];
    for (rival, expected) in rivals {
        for operation in 0.. {
            let disk = Disk::new(0);
            let [db, other] =
                [(); 2].map(|()| on(&disk).lock_timeout(Duration::ZERO).open("/db").unwrap());
            db.write("t").shards(2).save([numbers(0..4)]).unwrap();
            db.delete("t", col("n").eq(0)).unwrap();
            let (before, (sender, ran)) = (db.snapshot().unwrap(), std::sync::mpsc::channel());
            disk.interrupt(disk.operations() + operation, move |_| {
                sender.send(rival(&other)).unwrap()
            });
            db.flush("t").unwrap();
            disk.repair();
            match ran.recv() {
                Ok(Err(Error::Busy { .. })) => drop(rival(&db).unwrap()),
                Ok(outcome) => drop(outcome.unwrap()),
                Err(_) => {
                    assert!(operation > 20);
                    break;
                }
            }
            assert_eq!(sorted(read_numbers(before.scan("t"))), [1, 2, 3]);
            disk.cut_power();
            let db = on(&disk).open("/db").unwrap();
            assert_eq!(sorted(read_numbers(db.scan("t"))), expected, "at {operation}");
            assert_eq!(db.scan("t").count().unwrap(), expected.len() as u64);
        }
    }
}

/// Runs `jobs` at once, while another process holds the writer lock until all are waiting for it.
fn as_one_group<T: Send>(
    disk: &Disk,
    db: &Database,
    jobs: Vec<impl FnOnce() -> T + Send>,
    on_release: impl FnOnce(),
) -> Vec<T> {
    use tablehold_sim::{FileSystem, LockKind, OpenMode};
    let process = disk.process();
    let lock = process.open(&db.path().join("_tablehold/write.lock"), OpenMode::Write).unwrap();
    assert!(lock.try_lock(LockKind::Exclusive).unwrap());
    thread::scope(|scope| {
        let count = jobs.len();
        let threads: Vec<_> = jobs.into_iter().map(|job| scope.spawn(job)).collect();
        while !format!("{db:?}").contains(&format!("waiting: Some({})", count - 1)) {
            thread::yield_now();
        }
        on_release();
        drop(lock);
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

#[test]
fn threads_that_wait_together_share_a_sync_and_a_loser_fails_alone() {
    let disk = Disk::new(0);
    let db = &on(&disk).lock_timeout(Duration::MAX).open("/db").unwrap();
    let syncs = count_syncs(&disk);
    let jobs = (0..8).map(|n| {
        move || if n < 5 { append(db, n) } else { db.write("u").save([numbers(n..n + 1)]) }
    });
    let outcomes = as_one_group(&disk, db, jobs.collect(), || {});
    assert_eq!(syncs.load(Ordering::SeqCst), 1);
    let versions = outcomes.iter().flatten().map(|result| result.version.0 as i64);
    assert_eq!(sorted(versions.collect()), [1, 2, 3, 4, 5, 6]);
    assert_eq!(outcomes.iter().filter(|it| matches!(it, Err(Error::TableExists(_)))).count(), 2);
    disk.cut_power();
    assert_eq!(sorted(read_numbers(on(&disk).open("/db").unwrap().scan("t"))), [0, 1, 2, 3, 4]);
}

#[test]
fn when_a_groups_sync_fails_nobody_is_told_that_it_committed_or_lost() {
    for delay in (0..20).cycle() {
        let disk = Disk::new(0);
        let db = &on(&disk).lock_timeout(Duration::MAX).open("/db").unwrap();
        let jobs = (0..4).map(|n| move || db.write("t").save([numbers(n..n + 1)]));
        let strike = || disk.inject(disk.operations() + delay, Fault::IoError);
        let outcomes = as_one_group(&disk, db, jobs.collect(), strike);
        let count = |is: fn(&Error) -> bool| {
            outcomes.iter().filter(|it| it.as_ref().is_err_and(is)).count()
        };
        if count(|error| matches!(error, Error::OutcomeUnknown(_))) > 0 {
            return assert_eq!(count(|error| matches!(error, Error::MustReopen(_))), 3);
        }
    }
}

#[test]
fn reopening_after_an_unknown_outcome_gives_the_final_answer_though_the_old_handle_lives() {
    let mut unknown = 0;
    for delay in 0..20 {
        let disk = Disk::new(delay);
        let old = on(&disk).open("/db").unwrap();
        append(&old, 0).unwrap();
        disk.inject(disk.operations() + delay, Fault::IoError);
        unknown += usize::from(matches!(append(&old, 1), Err(Error::OutcomeUnknown(_))));
        disk.repair();
        let db = on(&disk).open("/db").unwrap();
        if db.scan("t").count().unwrap() == 1 {
            append(&db, 1).unwrap();
        }
        assert_eq!(read_numbers(db.scan("t")), [0, 1], "after {delay}");
    }
    assert_eq!(unknown, 3);
}

#[test]
fn threads_that_all_update_one_row_lose_no_update_and_see_no_error() {
    let db = Scratch::new();
    append(&db, 0).unwrap();
    let add =
        || (0..25).for_each(|_| drop(db.update("t", [("n", col("n") + 1)], true.into()).unwrap()));
    thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(add))));
    assert_eq!(read_numbers(db.scan("t")), [200]);
}

#[test]
fn a_write_stays_in_the_log_up_to_256_kib() {
    for (rows, files) in [(32_000, 0), (33_000, 1)] {
        let db = Scratch::new();
        db.write("t").save([numbers(0..rows)]).unwrap();
        assert_eq!(db.data_files().len(), files);
    }
}

#[test]
fn an_opener_is_never_shown_a_commit_in_doubt_as_absent() {
    let mut busy = 0;
    for operation in 0..12 {
        let disk = Disk::new(0);
        let open = || Database::options().file_system(disk.process()).open("/db");
        let (db, _other) = (open().unwrap(), open().unwrap());
        db.write("t").save([numbers(0..1)]).unwrap();
        disk.inject(disk.operations() + operation, Fault::IoError);
        let outcome = db.write("t").mode(Append).save([numbers(1..2)]);
        disk.repair();

        // As someone would who is slow to recover it.
        let lock =
            disk.process().open("/db/_tablehold/write.lock".as_ref(), OpenMode::Read).unwrap();
        assert!(lock.try_lock(LockKind::Exclusive).unwrap());
        let meanwhile = open().map(|db| read_numbers(db.scan("t")));
        drop(lock);
        match meanwhile {
            Ok(rows) => assert_eq!(rows, read_numbers(open().unwrap().scan("t")), "at {operation}"),
            Err(error) => {
                assert!(matches!(
                    (error, outcome),
                    (Error::Busy { .. }, Err(Error::OutcomeUnknown(_)))
                ));
                busy += 1;
            }
        }
    }
    assert!(busy > 0);
}
