//! History, time travel, changes and restore.

use std::time::{Duration, SystemTime};

use tablehold::SaveMode::{Append, Overwrite};
use tablehold::arrow::array::cast::AsArray;
use tablehold::arrow::array::types::Int64Type;
use tablehold::arrow::schema::DataType;
use tablehold::{Database, Error, Isolation, PartitionMode, Version, col};
use tablehold_sim::Disk;

use crate::support::*;

/// Each as `version change n`, with `+` or `-`.
fn changes(db: &Database, since: u64) -> String {
    let mut found = Vec::new();
    for batch in db.changes("t", Version(since)).unwrap().map(Result::unwrap) {
        let number = |name: &str, row| batch[name].as_primitive::<Int64Type>().value(row);
        for (row, change) in batch["_change"].as_string::<i32>().iter().enumerate() {
            let sign = if change == Some("insert") { '+' } else { '-' };
            found.push(format!("v{}{sign}{}", number("_version", row), number("n", row)));
        }
    }
    found.join(" ")
}

/// Versions 1 to 5.
fn live(db: &Database) {
    db.write("t").public_row_id(true).save([numbers(0..3)]).unwrap();
    db.delete("t", col("n").eq(0)).unwrap();
    db.update("t", [("n", 7)], col("n").eq(1)).unwrap();
    db.write("other").save([numbers(0..1)]).unwrap();
    db.write("t").mode(Append).save([numbers(8..9)]).unwrap();
}

#[test]
fn every_version_reads_as_it_was_across_checkpoints_and_compaction() {
    let db = Scratch::with(Database::options().log_bytes(16 << 10).inline_bytes(256));
    let append = |n| db.write("t").mode(Append).save([numbers(n..n + 1)]).unwrap().version;
    let versions: Vec<_> = (0..150).map(append).collect();
    db.compact("t").run().unwrap();
    let db = db.reopen();
    for (n, version) in (0..).zip(versions) {
        assert_eq!(read_numbers(db.snapshot_at(version).unwrap().scan("t")), Vec::from_iter(0..=n));
    }
    assert_fails(db.snapshot_at(Version(999)), &["no version 999"]);
}

#[test]
fn history_says_what_each_commit_did() {
    let db = Scratch::new();
    live(&db);
    db.flush("t").unwrap();
    db.alter("t").rename_column("n", "m").run().unwrap();
    db.compact("t").run().unwrap();
    db.write("t").mode(Overwrite).save([numbers(0..1)]).unwrap();
    db.drop_table("t").unwrap();
    db.restore("t", Version(2)).unwrap();
    let entries = db.history(Some("T"), usize::MAX).unwrap();
    let lines = entries.iter().rev().map(|entry| {
        let it = &entry.tables[0];
        format!("{} {} +{} -{} ={}", entry.version, it.operation, it.inserted, it.deleted, it.rows)
    });
    assert_eq!(
        lines.collect::<Vec<_>>().join(", "),
        "1 create +3 -0 =3, 2 delete +0 -1 =2, 3 replace +1 -1 =2, 5 append +1 -0 =3, \
        6 flush +0 -0 =3, 7 alter +0 -0 =3, 8 compact +0 -0 =3, 9 overwrite +1 -3 =1, \
        10 drop +0 -1 =0, 11 restore +2 -0 =2"
    );
    assert!(entries.is_sorted_by(|newer, older| newer.time >= older.time));
    assert_eq!(db.history(None, 2).unwrap(), entries[..2]);
    assert_fails(db.history(Some("none"), 9), &["no table"]);
}

#[test]
fn changes_are_exactly_the_rows_and_upkeep_makes_none() {
    for db in Scratch::both() {
        live(&db);
        assert_eq!(changes(&db, 0), "v1+0 v1+1 v1+2 v2-0 v3-1 v3+7 v5+8");
        let version = db.compact("t").sort_by(["n"]).run().unwrap().version.0;
        assert_eq!(changes(&db, 3), "v5+8");

        // A row that its own transaction deletes was never there.
        let tx = db.begin(Isolation::Serializable).unwrap();
        tx.write("t").mode(Append).save([numbers(20..22)]).unwrap();
        tx.delete("t", col("n").gt(7).and(col("n").lt(21))).unwrap();
        let next = tx.commit().unwrap();
        assert_eq!(changes(&db, version), format!("v{next}-8 v{next}+21"));

        let restored = db.restore("t", Version(2)).unwrap().version;
        assert_eq!(changes(&db, next.0), "v-7 v-21 v+1".replace('v', &format!("v{restored}")));
        let dropped = db.drop_table("t").unwrap().version;
        assert_eq!(changes(&db, restored.0), format!("v{dropped}-1 v{dropped}-2"));
    }
}

#[test]
fn the_changes_of_a_replaced_partition_leave_the_others_out() {
    let db = Scratch::new();
    db.write("t").partition_by(["id"]).save([pairs([(1, 10), (2, 20)])]).unwrap();
    db.write("t").mode(Append).save([pairs([(1, 11), (2, 21)])]).unwrap();
    db.flush("t").unwrap();
    let write = db.write("t").partition_mode(PartitionMode::CreateOrOverwrite);
    write.save([pairs([(1, 12)])]).unwrap();
    assert_eq!(changes(&db, 2), "v4-10 v4-11 v4+12");
}

#[test]
fn a_restore_brings_back_rows_with_their_ids_and_reuses_none() {
    for db in Scratch::both() {
        live(&db);
        db.drop_table("t").unwrap();
        assert_eq!(db.restore("t", Version(2)).unwrap().version, Version(7));
        db.write("t").mode(Append).save([numbers(9..10)]).unwrap();
        db.vacuum().retain(Duration::ZERO).run().unwrap();
        assert_eq!(read_pairs(db.reopen().scan("t")), [(1, 1), (2, 2), (9, 5)]);
        assert_fails(db.restore("none", Version(8)), &["no table"]);
    }
}

#[test]
fn a_version_is_kept_for_seven_days_after_it_stops_being_the_latest() {
    const DAY: Duration = Duration::from_secs(24 * 3600);
    let disk = Disk::new(0);
    let db = Database::options().file_system(disk.process()).inline_bytes(0).open("/db").unwrap();
    for n in 1..=4 {
        db.write("t").mode(Overwrite).save([numbers(n..n + 1)]).unwrap();
        disk.pass_time(3 * DAY);
    }
    let first = db.history(None, 4).unwrap()[3].time;
    let as_of = |time: SystemTime| db.snapshot_as_of(time).map(|it| read_numbers(it.scan("t")));
    assert_eq!(as_of(first + DAY).unwrap(), [1]);
    assert_eq!(as_of(first + 99 * DAY).unwrap(), [4]);

    let vacuumed = db.vacuum().run().unwrap();
    assert_eq!((vacuumed.oldest_version, vacuumed.files.len()), (Version(2), 1));
    assert_eq!(as_of(first + 4 * DAY).unwrap(), [2]);
    assert!(matches!(as_of(first + DAY), Err(Error::Expired { oldest: Version(2), .. })));
    assert_fails(db.snapshot_at(Version(1)), &["past retention", "oldest that is kept is 2"]);
    assert_fails(db.restore("t", Version(1)), &["past retention"]);
    assert_fails(db.changes("t", Version(1)), &["past retention"]);
}

#[test]
fn changes_know_a_column_by_its_id_across_a_restore() {
    let ids = |db: &Database, name: &str| -> Vec<Option<i64>> {
        let batches = db.changes("t", Version(0)).unwrap().map(Result::unwrap);
        batches.flat_map(|it| Vec::from_iter(it[name].as_primitive::<Int64Type>())).collect()
    };
    for db in Scratch::both() {
        db.write("t").save([pairs([(1, 10)])]).unwrap();
        db.alter("t").rename_column("id", "key").run().unwrap();
        db.alter("t").add_column("id", DataType::Int64).run().unwrap();
        db.write("t").mode(Append).save([pairs([(2, 20)])]).unwrap();
        db.restore("t", Version(1)).unwrap();
        assert_eq!(ids(&db, "id"), [Some(1), None, None]);

        // The column that version 3 added is gone, whatever takes its place.
        db.write("t").mode(Overwrite).save([numbers(0..0)]).unwrap();
        db.restore("t", Version(1)).unwrap();
        db.alter("t").add_column("new", DataType::Int64).run().unwrap();
        assert_eq!(ids(&db, "new"), [None; 5]);
    }
}

#[test]
fn a_load_id_lasts_a_week_whatever_vacuum_keeps() {
    let disk = Disk::new(0);
    let db = Database::options().file_system(disk.process()).open("/db").unwrap();
    let skipped = [0, 6, 2].map(|days: u64| {
        disk.pass_time(Duration::from_secs(days * 24 * 3600));
        db.vacuum().retain(Duration::ZERO).run().unwrap();
        db.write("t").mode(Append).load_id("x").save([numbers(0..1)]).unwrap().skipped
    });
    assert_eq!((skipped, read_numbers(db.scan("t"))), ([false, true, false], vec![0, 0]));
}

#[test]
fn a_restore_takes_back_the_load_ids_with_the_rows() {
    let db = Scratch::new();
    let load = |id, n| {
        let write = db.reopen().write("t").mode(Append).load_id(id).save([numbers(n..n + 1)]);
        !write.unwrap().skipped
    };
    assert!(load("monday", 1) && load("tuesday", 2));
    db.restore("t", Version(1)).unwrap();
    assert_eq!([load("monday", 1), load("tuesday", 2), load("tuesday", 2)], [false, true, false]);
    assert_eq!(read_numbers(db.scan("t")), [1, 2]);

    db.drop_table("t").unwrap();
    db.restore("t", Version(2)).unwrap();
    assert_eq!([load("monday", 1), load("tuesday", 2)], [false, false]);
}
