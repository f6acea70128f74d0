//! The changes between two versions.

use std::collections::{BTreeMap, BTreeSet};

use arrow_select::concat::concat_batches;
use tablehold::arrow::array::cast::AsArray;
use tablehold::arrow::array::types::Int64Type;
use tablehold::{Changes, Database, Isolation, Result, SaveMode, Version, col};
use tablehold_sim::Disk;

use super::{signed, simulated};
use crate::steps::{append, vacuum};
use crate::support::*;

fn text(changes: Changes) -> String {
    shown(
        &concat_batches(&changes.schema(), &changes.collect::<Result<Vec<_>>>().unwrap()).unwrap(),
    )
}

#[test]
fn changes_end_at_a_version_and_come_in_the_columns_asked_for() {
    let db = Scratch::new();
    db.write("t").public_row_id(true).save([pairs([(1, 10)])]).unwrap();
    db.update("t", [("n", 11)], col("id").eq(1)).unwrap();
    db.alter("t").rename_column("n", "m").run().unwrap();
    db.delete("t", col("id").eq(1)).unwrap();
    let until = |version| db.snapshot_at(Version(version)).unwrap().changes("t", Version(1));
    assert_eq!(
        text(until(2).unwrap().columns(["N", "_version", "id"]).unwrap()),
        "n int64, id int64, _change string, _version int64 | 10 1 delete 2 | 11 1 insert 2"
    );
    assert_eq!(
        text(until(4).unwrap().columns(["_row_id", "m"]).unwrap()),
        "_row_id int64, m int64, _change string, _version int64 | 0 10 delete 2 | 1 11 delete 4 | 1 11 insert 2"
    );
    assert_fails(until(0), &["would end at version 0"]);
    assert_fails(until(4).unwrap().columns(["n"]), &["no column \"n\""]);
    assert_fails(until(4).unwrap().columns(["m", "M"]), &["twice"]);
    assert_fails(until(4).unwrap().columns(["_change"]), &["at least one"]);
}

#[test]
fn the_changes_of_a_keyed_table_rebuild_it_through_every_kind_of_file() {
    let mut random = fastrand::Rng::with_seed(seed());
    let db = Scratch::with(Database::options().inline_bytes(200));
    db.write("t")
        .primary_key(["id"])
        .shard_by(["id"], 2)
        .save([pairs((0..500).map(|id| (id, id)))])
        .unwrap();
    for step in 0..150 {
        let ids = BTreeSet::from_iter((0..1 << random.u8(..6)).map(|_| random.i64(0..600)));
        let rows = pairs(ids.iter().map(|id| (*id, random.i64(0..1000))));
        match random.u8(..12) {
            0 => drop(db.flush("t").unwrap()),
            1 => drop(db.compact("t").sort_by((step % 2 == 0).then_some("n")).run().unwrap()),
            2 => drop(db.delete_keys("t", ids).unwrap()),
            3 => {
                let tx = db.begin(Isolation::Serializable).unwrap();
                tx.write("t").upsert().save([rows]).unwrap();
                tx.delete_keys("t", ids.into_iter().step_by(2).collect::<Vec<_>>()).unwrap();
                tx.commit().unwrap();
            }
            _ => drop(db.write("t").upsert().save([rows]).unwrap()),
        }
    }
    let mut model = BTreeMap::new();
    for batch in db.changes("t", Version(0)).unwrap() {
        let batch = batch.unwrap();
        let [ids, numbers] = [0, 1].map(|at| batch.column(at).as_primitive::<Int64Type>().values());
        for ((id, n), change) in ids.iter().zip(numbers).zip(batch["_change"].as_string::<i32>()) {
            match change {
                Some("insert") => assert_eq!(model.insert(*id, *n), None),
                _ => assert_eq!(model.remove(id), Some(*n)),
            }
        }
    }
    assert_eq!(Vec::from_iter(model), read_pairs(db.scan("t")));
}

#[test]
fn a_few_changes_take_as_few_reads_in_a_long_history_as_in_a_short_one() {
    let reads = |commits: u64| {
        let disk = Disk::new(0);
        let db = simulated(&disk).open("/db").unwrap();
        for n in 1..=commits as i64 {
            db.write("t").mode(SaveMode::Overwrite).save([numbers(n..n + 1)]).unwrap();
        }
        db.replicate("/replica").run().unwrap();
        simulated(&disk).recover("/replica", "/recovered").run().unwrap();
        ["/db", "/recovered"].map(|path| {
            let (db, since) = (simulated(&disk).open(path).unwrap(), commits * 3 / 4);
            let start = disk.operations();
            let mut changes =
                db.snapshot_at(Version(since + 1)).unwrap().changes("t", Version(since)).unwrap();
            assert_eq!(signed(&mut changes).unwrap(), [-(since as i64), since as i64 + 1]);
            disk.operations() - start
        })
    };
    let (short, long) = (reads(200), reads(2000));
    assert!(short.iter().zip(long).all(|(short, long)| long < short * 2), "{short:?}, {long:?}");
}

#[test]
fn a_damaged_milestone_is_reported_and_costs_no_version() {
    let disk = Disk::new(0);
    let db = simulated(&disk).open("/db").unwrap();
    (1..40).for_each(|n| _ = append(&db, n));
    let milestones = || {
        Vec::from_iter(
            disk.files()
                .into_iter()
                .filter(|it| it.extension().is_some_and(|it| it == "milestone")),
        )
    };
    assert!(milestones().len() > 2);
    for (at, path) in milestones().iter().enumerate() {
        disk.damage(path, |bytes| bytes[at % 2 * 130] ^= 1).unwrap();
    }
    let found = simulated(&disk).verify("/db").unwrap();
    assert_eq!(
        (Vec::from_iter(found.damaged.into_iter().map(|it| it.path)), found.sound_version),
        (milestones(), Some(Version(39)))
    );
    for version in 1..40 {
        assert_eq!(
            simulated(&disk)
                .open("/db")
                .unwrap()
                .snapshot_at(Version(version))
                .unwrap()
                .scan("t")
                .count()
                .unwrap(),
            version
        );
    }
    vacuum(&db);
    assert!(milestones().is_empty());
}
