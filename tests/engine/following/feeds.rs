//! Feeds of changes, and named consumers.

use std::time::Duration;

use tablehold::{Conflict, Database, Error, Follow, Isolation, Result, SaveMode, Version, col};
use tablehold_sim::{Disk, Fault};

use super::{signed, simulated};
use crate::steps::{DAY, append, vacuum};
use crate::support::*;

fn consumer(db: &Database) -> Follow {
    db.follow("t").consumer("c").timeout(Duration::ZERO)
}

fn try_drain(follow: Follow) -> Result<Vec<i64>> {
    let batches = follow.start()?.map(|changes| signed(&mut changes?));
    Ok(batches.collect::<Result<Vec<_>>>()?.concat())
}

fn drain(follow: Follow) -> Vec<i64> {
    try_drain(follow).unwrap()
}

#[test]
fn a_feed_waits_for_commits_keeps_them_from_vacuum_and_ends_where_it_is_told() {
    let db = Scratch::of_files();
    let feed = db.follow("t").since(append(&db, 1)).until(Version(6)).start().unwrap();
    let values: Vec<_> = std::thread::scope(|scope| {
        scope.spawn(|| {
            for n in 2..8 {
                db.write("t").mode(SaveMode::Overwrite).save([numbers(n..n + 1)]).unwrap();
                vacuum(&db);
            }
        });
        feed.flat_map(|changes| signed(&mut changes.unwrap()).unwrap()).collect()
    });
    assert_eq!((values, required(db.path())), (vec![-1, 2, -2, 3, -3, 4, -4, 5, -5, 6], vec![]));
}

#[test]
fn with_no_start_a_feed_first_gives_the_rows_of_the_oldest_version() {
    let db = Scratch::new();
    (1..4).for_each(|n| _ = append(&db, n));
    db.delete("t", col("n").eq(2)).unwrap();
    assert_eq!(drain(db.follow("t").timeout(Duration::ZERO)), [1, 2, 3, -2]);
    vacuum(&db);
    drop(consumer(&db).start().unwrap());
    db.delete("t", col("n").eq(1)).unwrap();
    assert_eq!(drain(consumer(&db.reopen())), [1, 3, -1]);
    assert!(matches!(db.follow("t").since(Version(1)).start(), Err(Error::Expired { .. })));
}

#[test]
fn a_consumer_goes_on_where_it_stopped_and_commits_only_when_it_has_moved() {
    let db = Scratch::new();
    (1..3).for_each(|n| _ = append(&db, n));
    assert_eq!(drain(consumer(&db).since(Version(1))), [2]);
    assert_eq!(required(db.path()), ["consumers"]);
    let third = append(&db, 3);
    append(&db, 4);
    // Changes that are not acknowledged come again.
    assert_eq!(
        signed(&mut consumer(&db).start().unwrap().next().unwrap().unwrap()).unwrap(),
        [3, 4]
    );
    assert_eq!(drain(consumer(&db.reopen()).since(Version(0)).until(third)), [3]);
    assert_eq!(drain(consumer(&db)), [4]);
    assert_eq!(drain(consumer(&db).consumer("other")), [1, 2, 3, 4]);

    let last = db.write("elsewhere").save([numbers(0..1)]).unwrap().version;
    assert_eq!((drain(consumer(&db)), db.snapshot().unwrap().version()), (vec![], last));
    assert!(db.history(Some("t"), 99).unwrap().len() == 4);
}

#[test]
fn a_wrong_start_makes_no_consumer() {
    let db = Scratch::new();
    assert!(matches!(consumer(&db).start(), Err(Error::NoSuchTable(_))));
    append(&db, 1);
    assert_fails(consumer(&db).columns(["m"]).start(), &["no column"]);
    assert_fails(consumer(&db).columns(["n", "n"]).start(), &["twice"]);
    assert_fails(consumer(&db).since(Version(1)).until(Version(0)).start(), &["would end"]);
    assert_fails(consumer(&db).since(Version(2)).start(), &["no version 2"]);
    assert_fails(consumer(&db).consumer(" ").start(), &["cannot be empty"]);
    let reader = Database::options().read_only(true).open(db.path()).unwrap();
    assert!(matches!(consumer(&reader).start(), Err(Error::ReadOnly)));
    assert!(db.status().unwrap().consumers.is_empty() && required(db.path()).is_empty());
}

#[test]
fn a_consumer_follows_a_name_through_a_drop_and_a_rename() {
    let db = Scratch::new();
    append(&db, 1);
    assert_eq!(drain(consumer(&db)), [1]);
    db.write("next").save([numbers(7..8)]).unwrap();
    db.drop_table("t").unwrap();
    vacuum(&db);
    assert_eq!(drain(consumer(&db)), [-1]);
    db.alter("next").rename_table("T").run().unwrap();
    vacuum(&db);
    assert_eq!(drain(consumer(&db)), [7]);
    db.alter("t").rename_table("last").run().unwrap();
    assert_eq!(drain(consumer(&db)), [-7]);
}

#[test]
fn vacuum_keeps_a_week_for_a_consumer_that_is_behind_and_nothing_for_one_that_is_not() {
    let disk = Disk::new(0);
    let db = simulated(&disk).inline_bytes(0).open("/db").unwrap();
    let status = || {
        let [it] = &db.status().unwrap().consumers[..] else { panic!() };
        (
            it.version.0,
            it.versions_behind,
            it.lag.map(|it| it.as_secs() / DAY.as_secs()),
            it.expired,
        )
    };
    append(&db, 1);
    drain(consumer(&db));
    disk.pass_time(30 * DAY);
    db.compact("t").sort_by(["n"]).run().unwrap();
    assert_eq!((vacuum(&db).0, status()), (4, (4, 0, Some(0), false)));

    db.delete("t", col("n").eq(1)).unwrap();
    disk.pass_time(6 * DAY);
    append(&db, 2);
    assert_eq!((vacuum(&db).0, status()), (4, (4, 2, Some(6), false)));
    assert_eq!(drain(consumer(&db)), [-1, 2]);

    append(&db, 3);
    disk.pass_time(8 * DAY);
    assert_eq!((vacuum(&db).0, status()), (8, (7, 1, None, true)));
    assert_fails(
        consumer(&db).start(),
        &["oldest that is kept is 8", "this consumer had not read"],
    );
    assert_fails(db.remove_consumer("c", Some("other")), &["no consumer \"c\" of \"other\""]);
    db.remove_consumer("c", None).unwrap();
    assert_eq!(drain(consumer(&db)), [2, 3]);
}

#[test]
fn a_vacuum_between_any_two_operations_of_a_new_consumer_takes_nothing_from_it() {
    for operation in 0.. {
        let disk = Disk::new(0);
        let (db, other) =
            (simulated(&disk).open("/db").unwrap(), simulated(&disk).open("/db").unwrap());
        (1..3).for_each(|n| _ = append(&db, n));
        let (start, started) =
            (disk.operations(), std::sync::Arc::new(parking_lot::Mutex::new(None)));
        let outcome = started.clone();
        disk.interrupt(start + operation, move |_| {
            *outcome.lock() = Some(consumer(&other).since(Version(1)).start().map(drop));
        });
        db.vacuum().retain(Duration::ZERO).run().unwrap();
        disk.repair();
        match started.lock().take() {
            None => return assert!(operation > 30),
            Some(Ok(())) => assert_eq!(drain(consumer(&db)), [2], "at {operation}"),
            Some(Err(error)) => {
                assert!(matches!(error, Error::Busy { .. } | Error::Expired { .. }), "{error}")
            }
        }
    }
}

#[test]
fn changes_come_again_if_their_transaction_does_not_commit_or_they_cannot_be_read() {
    let db = Scratch::of_files();
    append(&db, 1);
    let mut feed = consumer(&db).start().unwrap();
    db.begin(Isolation::Serializable).unwrap().acknowledge(&feed.next().unwrap().unwrap()).unwrap();

    let (file, hidden) = (&db.data_files()[0], db.outside.path().join("hidden"));
    std::fs::rename(file, &hidden).unwrap();
    let mut changes = feed.next().unwrap().unwrap();
    assert!(signed(&mut changes).is_err());
    assert_fails(db.transact(|tx| tx.acknowledge(&changes)), &["could not be read"]);
    assert!(signed(&mut feed.next().unwrap().unwrap()).is_err());
    std::fs::rename(hidden, file).unwrap();

    let mut changes = feed.next().unwrap().unwrap();
    assert_eq!(signed(&mut changes).unwrap(), [1]);
    assert_fails(Scratch::new().transact(|tx| tx.acknowledge(&changes)), &["another database"]);
    db.transact(|tx| tx.acknowledge(&changes)).unwrap();
    assert!(feed.next().is_none());
    assert_fails(
        db.transact(|tx| tx.acknowledge(&db.changes("t", Version(0))?)),
        &["named consumer"],
    );
}

#[test]
fn of_two_feeds_of_one_consumer_only_one_commits_each_change() {
    for isolation in [Isolation::ReadCommitted, Isolation::RepeatableRead, Isolation::Serializable]
    {
        let db = Scratch::new();
        append(&db, 1);
        let [mut one, mut other] = [(); 2].map(|()| consumer(&db).start().unwrap());
        let [first, second] = [&mut one, &mut other].map(|feed| {
            let tx = db.begin(isolation).unwrap();
            tx.acknowledge(&feed.next().unwrap().unwrap()).unwrap();
            tx.write("derived").mode(SaveMode::Append).save([numbers(1..2)]).unwrap();
            tx
        });
        first.commit().unwrap();
        assert!(matches!(
            second.commit(),
            Err(Error::Conflict { cause: Conflict::ConsumerMoved(_), .. })
        ));
        assert_eq!(read_numbers(db.scan("derived")), [1]);

        db.remove_consumer("c", Some("T")).unwrap();
        assert_fails(other.next().unwrap(), &["no consumer"]);
    }
}

/// Appends each change of `t` to `derived`, in the commit that advances the consumer.
fn derive(db: &Database) -> Result<()> {
    for changes in consumer(db).start()? {
        let (tx, mut changes) = (db.begin(Isolation::Serializable)?, changes?);
        tx.acknowledge(&changes)?;
        tx.write("derived")
            .mode(SaveMode::Append)
            .save([batch([("n", ints(signed(&mut changes)?))])])?;
        tx.commit()?;
    }
    Ok(())
}

#[test]
fn a_derived_table_gets_each_change_once_whatever_fault_strikes() {
    let first = Disk::new(0);
    let db = simulated(&first).open("/db").unwrap();
    (1..3).for_each(|n| _ = append(&db, n));
    drop(db);
    for operation in 0.. {
        let mut is_past_the_end = true;
        for fault in Fault::ALL {
            let disk = first.copy(operation);
            let db = simulated(&disk).open("/db").unwrap();
            let start = disk.operations();
            disk.inject(start + operation, *fault);
            let _ = derive(&db);
            is_past_the_end &= disk.operations() <= start + operation;
            disk.repair();
            disk.cut_power();

            let db = simulated(&disk).open("/db").unwrap();
            derive(&db).unwrap();
            db.delete("t", col("n").eq(1)).unwrap();
            vacuum(&db);
            derive(&db).unwrap();
            assert_eq!(read_numbers(db.scan("derived")), [1, 2, -1], "{fault:?} at {operation}");
        }
        if is_past_the_end {
            return assert!(operation > 50);
        }
    }
}

/// Cuts `job` off at each of its operations, with each fault that other processes outlive. `check` then
/// gets a handle that was open all the while, and so has recovered nothing.
fn after_each_fault(job: fn(&Database) -> Result<()>, check: fn(&Database, &str)) {
    let first = Disk::new(0);
    let db = simulated(&first).open("/db").unwrap();
    append(&db, 1);
    derive(&db).unwrap();
    append(&db, 2);
    drop(db);
    for operation in 0.. {
        let mut is_past_the_end = true;
        for fault in Fault::ALL.iter().filter(|fault| **fault != Fault::PowerCut) {
            let disk = first.copy(operation);
            let [db, survivor] = [(); 2].map(|()| simulated(&disk).open("/db").unwrap());
            let start = disk.operations();
            disk.inject(start + operation, *fault);
            let _ = job(&db);
            is_past_the_end &= disk.operations() <= start + operation;
            disk.repair();
            check(&survivor, &format!("{fault:?} at {operation}"));
        }
        if is_past_the_end {
            return assert!(operation > 5);
        }
    }
}

#[test]
fn a_feed_that_takes_over_from_a_failed_one_does_not_conflict_with_it() {
    after_each_fault(derive, |db, fault| {
        derive(db).expect(fault);
        assert_eq!(read_numbers(db.scan("derived")), [1, 2], "{fault}");
    });
}

#[test]
fn a_feed_finds_its_consumer_kept_or_gone_after_a_failed_removal() {
    let remove = |db: &Database| db.remove_consumer("c", None).map(drop);
    after_each_fault(remove, |db, fault| {
        let values = try_drain(consumer(db)).expect(fault);
        assert!(values == [2] || values == [1, 2], "{fault}: {values:?}");
    });
}

#[test]
fn a_vacuum_after_a_failed_start_takes_nothing_from_the_new_consumer() {
    let start = |db: &Database| consumer(db).consumer("new").since(Version(1)).start().map(drop);
    after_each_fault(start, |db, fault| {
        vacuum(db);
        // If the consumer was never made, this makes it, and gives the same rows as inserts.
        let values = try_drain(consumer(db).consumer("new")).expect(fault);
        assert!(values == [2] || values == [1, 2], "{fault}: {values:?}");
    });
}

#[test]
fn a_consumer_goes_on_in_a_recovered_database_and_in_a_backup() {
    let db = Scratch::new();
    let [replica, recovered, backup] =
        ["replica", "recovered", "backup"].map(|it| db.outside.path().join(it));
    append(&db, 1);
    drain(consumer(&db));
    db.backup(&backup).unwrap();
    append(&db, 2);
    vacuum(&db);
    db.replicate(&replica).run().unwrap();
    Database::options().recover(&replica, &recovered).run().unwrap();
    for (path, expected) in [(recovered, &[2, 3][..]), (backup, &[3])] {
        let copy = Database::open(&path).unwrap();
        append(&copy, 3);
        assert_eq!(
            (&drain(consumer(&copy))[..], required(&path)),
            (expected, vec!["consumers".to_owned()])
        );
    }
}

#[test]
fn a_backlog_comes_in_batches_of_whole_commits() {
    let db = Scratch::new();
    for start in (0..150_000).step_by(30_000) {
        db.write("t").mode(SaveMode::Append).save([numbers(start..start + 30_000)]).unwrap();
    }
    let batches =
        consumer(&db).start().unwrap().map(|changes| signed(&mut changes.unwrap()).unwrap().len());
    assert_eq!(Vec::from_iter(batches), [60_000, 60_000, 30_000]);
}

#[test]
fn without_automatic_acknowledgement_a_batch_comes_again_and_counts_once() {
    let db = Scratch::new();
    append(&db, 1);
    let mut feed = consumer(&db).auto_acknowledge(false).start().unwrap();
    let tx = db.begin(Isolation::Serializable).unwrap();
    drop(feed.next().unwrap());
    tx.acknowledge(&feed.next().unwrap().unwrap()).unwrap();
    assert_fails(tx.acknowledge(&feed.next().unwrap().unwrap()), &["already advances"]);
    tx.commit().unwrap();
    append(&db, 2);
    assert_eq!(signed(&mut feed.next().unwrap().unwrap()).unwrap(), [2]);
    feed.acknowledge().unwrap();
    assert!(feed.next().is_none() && drain(consumer(&db)).is_empty());
}

#[test]
fn every_batch_of_a_backlog_has_the_latest_columns() {
    let db = Scratch::new();
    db.write("t").save([numbers(0..50_000)]).unwrap();
    let added = db
        .write("t")
        .mode(SaveMode::Append)
        .merge_schema(true)
        .save([pairs([(7, 7)])])
        .unwrap()
        .version;
    db.alter("t").drop_column("n").run().unwrap();
    for (follow, columns) in
        [(consumer(&db).until(added).columns(["id"]), 3), (db.follow("t").until(added), 4)]
    {
        let widths = follow.start().unwrap().take(2).map(|changes| {
            let rows = changes.unwrap().next().unwrap().unwrap();
            (rows.num_columns(), rows["id"].is_null(0))
        });
        assert_eq!(Vec::from_iter(widths), [(columns, true), (columns, false)]);
    }
}

#[test]
fn a_consumer_that_has_acknowledged_nothing_skips_no_delete() {
    let db = Scratch::new();
    append(&db, 1);
    drop(consumer(&db).start().unwrap().next());
    db.delete("t", col("n").eq(1)).unwrap();
    db.backup(db.outside.path().join("backup")).unwrap();
    let backup = Database::open(db.outside.path().join("backup")).unwrap();
    assert!(matches!(consumer(&backup).start(), Err(Error::Expired { .. })));
    assert!(backup.status().unwrap().consumers[0].expired);
}

#[test]
fn an_earlier_version_is_recovered_with_what_its_consumers_had_not_read() {
    let db = Scratch::new();
    let [replica, recovered] = ["replica", "recovered"].map(|it| db.outside.path().join(it));
    append(&db, 1);
    drain(consumer(&db));
    let wanted = [2, 3].map(|n| append(&db, n))[1];
    db.replicate(&replica).run().unwrap();
    drain(consumer(&db));
    vacuum(&db);
    db.replicate(&replica).run().unwrap();
    Database::options().recover(&replica, &recovered).version(wanted).run().unwrap();
    assert_eq!(drain(consumer(&Database::open(&recovered).unwrap())), [2, 3]);
}
