//! Partition modes, metadata, time transforms, the caller's partitioner, and dropping.

use std::collections::BTreeMap;
use std::convert::Infallible;

use tablehold::Isolation::{ReadCommitted, RepeatableRead, Serializable};
use tablehold::PartitionMode::{self, *};
use tablehold::arrow::array::cast::AsArray;
use tablehold::arrow::array::types::Int64Type;
use tablehold::arrow::array::{Date32Array, RecordBatch};
use tablehold::{CopyOptions, Database, Error, Input, SaveMode, Scalar, Writer, col, parse_schema};

use crate::support::*;

fn by_id<'a>(writer: Writer<'a>, mode: PartitionMode, metadata: &[(&str, &str)]) -> Writer<'a> {
    writer.partition_by(["id"]).shards(2).partition_mode(mode).partition_metadata(metadata.to_vec())
}

/// Each partition as `values: rows metadata`.
fn listed(db: &Database) -> Vec<String> {
    let partitions = db.snapshot().unwrap().table("t").unwrap().partitions().into_iter();
    let values = |values: &[Scalar]| Vec::from_iter(values.iter().map(Scalar::to_string)).join(" ");
    let pairs =
        |it: &BTreeMap<_, _>| String::from_iter(it.iter().map(|(k, v)| format!(" {k}={v}")));
    partitions
        .map(|it| format!("{}: {}{}", values(&it.values), it.rows, pairs(&it.metadata)))
        .collect()
}

fn csv(text: &str) -> [Input<'_>; 1] {
    [Input::reader("text", text.as_bytes())]
}

#[test]
fn each_mode_does_what_it_says_and_untouched_partitions_stay() {
    for db in Scratch::both() {
        let write = |mode, metadata, rows| by_id(db.write("t"), mode, metadata).save([rows]);
        write(Create, &[("a", "1"), ("b", "1")], pairs([(1, 10), (2, 20), (2, 21)])).unwrap();
        assert_fails(
            write(Create, &[], pairs([(3, 30), (2, 0)])),
            &["partition id=2 of \"t\" already"],
        );
        write(CreateOrAppend, &[("b", "2"), ("c", "2")], pairs([(1, 11), (3, 30)])).unwrap();
        assert_eq!(write(CreateOrOverwrite, &[("d", "3")], pairs([(2, 22)])).unwrap().deleted, 2);
        assert_eq!(write(CreateOrOverwrite, &[("e", "4")], pairs([])).unwrap().version.0, 3);

        assert_eq!(listed(&db.reopen()), ["1: 2 a=1 b=2 c=2", "2: 1 d=3", "3: 1 b=2 c=2"]);
        assert_eq!(read_pairs(db.scan("t")), [(1, 10), (1, 11), (2, 22), (3, 30)]);
        db.write("t")
            .mode(SaveMode::Overwrite)
            .partition_by(["id"])
            .save([pairs([(1, 0)])])
            .unwrap();
        assert_eq!(listed(&db), ["1: 1"]);
    }
}

#[test]
fn metadata_lasts_as_long_as_its_partition_has_a_row() {
    let db = Scratch::new();
    by_id(db.write("t"), Create, &[("k", "v")]).save([pairs([(1, 10), (2, 20)])]).unwrap();
    db.update("t", [("n", 0)], col("id").eq(1)).unwrap();
    db.flush("t").unwrap();
    db.delete("t", col("id").eq(2)).unwrap();
    by_id(db.write("t"), Create, &[]).save([pairs([(2, 21)])]).unwrap();
    assert_eq!(listed(&db), ["1: 1 k=v", "2: 1"]);
}

#[test]
fn of_two_racing_creates_one_wins_and_the_other_leaves_nothing() {
    for has_table in [false, true] {
        let db = Scratch::of_files();
        let create = || by_id(db.write("t"), Create, &[]);
        if has_table {
            create().save([pairs([])]).unwrap();
        }
        let lost =
            create().save(after(pairs([(1, 0), (2, 0)]), || create().save([pairs([(2, 20)])])));
        assert!(matches!(lost, Err(Error::PartitionExists { .. })), "{lost:?}");
        assert_eq!((read_pairs(db.scan("t")), db.data_files().len()), (vec![(2, 20)], 1));
    }
}

#[test]
fn two_jobs_that_overwrite_different_partitions_both_commit() {
    for level in [ReadCommitted, RepeatableRead, Serializable] {
        let db = Scratch::new();
        by_id(db.write("t"), Create, &[]).save([pairs([(1, 10), (2, 20)])]).unwrap();
        let jobs = [(1, 11), (2, 21), (2, 22)].map(|row| {
            let tx = db.begin(level).unwrap();
            by_id(tx.write("t"), CreateOrOverwrite, &[]).save([pairs([row])]).unwrap();
            tx
        });
        db.flush("t").unwrap();
        // Of two that overwrite the same one, the last stays, unless the level says the first wins.
        let last_wins = level == ReadCommitted;
        assert_eq!(jobs.map(|tx| tx.commit().is_ok()), [true, true, last_wins]);
        assert_eq!(read_pairs(db.scan("t")), [(1, 11), (2, if last_wins { 22 } else { 21 })]);
    }
}

#[test]
fn a_transaction_sees_what_it_did_to_partitions() {
    let db = Scratch::new();
    by_id(db.write("t"), Create, &[("old", "1")])
        .save([pairs([(1, 10), (1, 11), (2, 20)])])
        .unwrap();
    let tx = db.begin(Serializable).unwrap();
    tx.update("t", [("n", 0)], col("n").eq(10)).unwrap();
    by_id(tx.write("t"), CreateOrOverwrite, &[("new", "1")]).save([pairs([(1, 12)])]).unwrap();
    tx.drop_partitions("t", [("id", 2)]).unwrap();
    by_id(tx.write("t"), Create, &[]).save([pairs([(2, 21)])]).unwrap();
    assert_fails(by_id(tx.write("t"), Create, &[]).save([pairs([(2, 22)])]), &["id=2"]);
    let seen = tx.table("t").unwrap().partitions();
    tx.commit().unwrap();
    assert_eq!(db.snapshot().unwrap().table("t").unwrap().partitions(), seen);
    assert_eq!(listed(&db), ["1: 1 new=1", "2: 1"]);
}

#[test]
fn a_partition_mode_needs_an_append_to_a_partitioned_table() {
    let db = Scratch::new();
    let write = || db.write("t").partition_mode(CreateOrOverwrite);
    assert_fails(
        write().mode(SaveMode::Overwrite).save([numbers(0..1)]),
        &["implies the mode APPEND"],
    );
    assert_fails(write().upsert_on(["n"]).save([numbers(0..1)]), &["both"]);
    assert_fails(write().save([numbers(0..1)]), &["not partitioned", "partition_by(..)"]);
    let names = Vec::from_iter(PartitionMode::ALL.iter().map(PartitionMode::to_string));
    assert_eq!(names, ["CREATE", "CREATE_OR_APPEND", "CREATE_OR_OVERWRITE"]);
    assert_eq!(names[1].parse::<PartitionMode>().unwrap(), CreateOrAppend);
    assert!("create".parse::<PartitionMode>().is_err());
}

#[test]
fn times_fall_into_the_same_periods_on_both_sides_of_1970_and_prune_by_them() {
    let text = "n,at\n0,1969-12-31T23:59:59.999999Z\n1,1970-01-01T00:00:00Z\n2,2024-03-01T00:30:00+01\n3,\n";
    for (field, expected) in [
        ("year(at)", ["1969", "1970", "2024"]),
        ("MONTHS( AT )", ["1969-12", "1970-01", "2024-02"]),
        ("day(at)", ["1969-12-31", "1970-01-01", "2024-02-29"]),
        ("hour(at)", ["1969-12-31-23", "1970-01-01-00", "2024-02-29-23"]),
    ] {
        let db = Scratch::of_files();
        db.write("t").partition_by([field]).load(csv(text), CopyOptions::new()).unwrap();
        assert_eq!(
            listed(&db),
            Vec::from_iter(["null"].iter().chain(&expected).map(|it| format!("{it}: 1")))
        );
        assert!(db.data_files()[0].parent().unwrap().to_str().unwrap().ends_with(expected[0]));
        for (sql, rows) in
            [("at < '1970-01-01'", [0]), ("at = '1970-01-01'", [1]), ("at is null", [3])]
        {
            let scan = db.scan("t").filter(sql.parse().unwrap());
            assert_eq!(read_numbers(scan.clone()), rows, "{field}: {sql}");
            assert_eq!(scan.run().unwrap().pruning().files_by_partition, 3, "{field}: {sql}");
        }
        let again = db.write("t").mode(SaveMode::Append).partition_by([field]);
        assert_eq!(again.load(csv(text), CopyOptions::new()).unwrap().notices, []);
    }
}

#[test]
fn a_transform_that_does_not_fit_is_refused_by_name() {
    let db = Scratch::new();
    let rows = |day| batch([("n", ints([1])), ("d", array(Date32Array::from(vec![day])))]);
    let write = |field, day| db.write("t").partition_by([field]).save([rows(day)]);
    assert_fails(write("hour(d)", 0), &["the hour of \"d\"", "date"]);
    assert_fails(write("month(n)", 0), &["the month of \"n\"", "int64"]);
    assert_fails(write("week(d)", 0), &["year, month, day or hour"]);

    write("month(d)", 31).unwrap();
    assert_eq!(
        db.scan("t")
            .filter("d between '1970-02-01' and '1970-02-28'".parse().unwrap())
            .count()
            .unwrap(),
        1
    );
}

#[test]
fn a_partitioners_keys_become_columns() {
    let db = Scratch::new();
    let tens = |rows: &RecordBatch| {
        Ok::<_, Infallible>(vec![ints(
            rows["n"].as_primitive::<Int64Type>().values().iter().map(|n| n / 10),
        )])
    };
    let write = || db.write("t").mode(SaveMode::Append);
    let keys = || parse_schema("tens int8 not null").unwrap();
    write().partitioner(keys(), tens).save([numbers(8..11)]).unwrap();
    write().partitioner(keys(), tens).load(csv("N\n25\n"), CopyOptions::new()).unwrap();
    assert_eq!(listed(&db), ["0: 2", "1: 1", "2: 1"]);
    assert_eq!(read_numbers(db.scan("t").filter(col("tens").eq(2))), [25]);

    assert_fails(write().partitioner(keys(), |_| Err("no key")).save([numbers(0..1)]), &["no key"]);
    let short = |_: &RecordBatch| Ok::<_, Infallible>(vec![ints([])]);
    assert_fails(
        write().partitioner(keys(), short).save([numbers(0..1)]),
        &["a value for each row"],
    );
}

#[test]
fn partitions_are_dropped_by_any_of_their_values() {
    let db = Scratch::new();
    let text = "kind,day\nbarn,2026-03-04\nbarn,2026-04-01\nnull,2026-04-01\n,2026-04-01\n";
    db.write("t").partition_by(["kind", "month(day)"]).load(csv(text), CopyOptions::new()).unwrap();
    assert_fails(
        db.drop_partitions("t", [("kind", "tawny")]),
        &["no such partition", "kind=tawny"],
    );
    assert_fails(db.drop_partitions("t", [("day", "2026-03")]), &["kind, month(day)"]);
    assert_eq!(db.drop_partitions("t", [("KIND", Scalar::Null)]).unwrap().deleted, 1);
    assert_eq!(db.scan("t").filter(col("kind").eq("null")).count().unwrap(), 1);
    assert_eq!(db.drop_partitions("t", [("month(day)", "2026-04")]).unwrap().deleted, 2);
    assert_eq!(listed(&db), ["barn 2026-03: 1"]);
}

#[test]
fn a_plain_append_merges_metadata() {
    let db = Scratch::new();
    by_id(db.write("t"), Create, &[("a", "1"), ("b", "1")]).save([pairs([(1, 10)])]).unwrap();
    let append = db.write("t").mode(SaveMode::Append).partition_metadata([("b", "2")]);
    append.save([pairs([(1, 11), (2, 20)])]).unwrap();
    assert_eq!(listed(&db), ["1: 2 a=1 b=2", "2: 1 b=2"]);
}
