//! Row IDs, deletes, updates, upserts, load IDs and staging.

use tablehold::SaveMode::{Append, Overwrite};
use tablehold::arrow::array::{Array, Float64Array, Int8Array, RecordBatch, StringArray};
use tablehold::{Isolation, Scan, col, lit, parse_assignments};

use crate::support::*;

/// Each row's `_row_id` and `n`.
fn ids(scan: Scan) -> Vec<(i64, i64)> {
    read_pairs(scan.columns(["_row_id", "n"]))
}

#[test]
fn a_row_keeps_its_id_through_a_flush_and_no_id_is_given_twice() {
    let db = Scratch::new();
    let create = || db.write("t").mode(Overwrite).public_row_id(true).shards(2);
    create().save([numbers(10..12)]).unwrap();
    db.write("t").mode(Append).save(db.scan("t").run().unwrap()).unwrap();
    db.delete("t", col("_row_id").eq(1)).unwrap();
    db.update("t", [("n", col("_row_id") + 50)], col("_ROW_ID").eq(2)).unwrap();
    let expected = [(0, 10), (3, 11), (4, 52)];
    assert_eq!(ids(db.scan("t")), expected);
    assert_eq!(db.flush("t").unwrap().rows, 3);
    assert_eq!(ids(db.reopen().scan("t")), expected);
    assert_eq!(ids(db.scan("t").filter(col("_row_id").gt(3))), [(4, 52)]);

    create().save([numbers(7..8)]).unwrap();
    assert_eq!(ids(db.scan("t")), [(5, 7)]);
    let tx = db.begin(Isolation::Serializable).unwrap();
    tx.write("t").mode(Append).save([numbers(8..9)]).unwrap();
    assert_eq!(read_numbers(tx.scan("t").filter(col("_row_id").is_null())), [8]);
}

#[test]
fn an_id_that_is_not_public_shows_nowhere() {
    let db = Scratch::new();
    db.write("t").save([numbers(0..1)]).unwrap();
    db.flush("t").unwrap();
    assert_eq!(read(db.scan("t")), numbers(0..1));
    assert_fails(db.scan("t").columns(["_row_id"]).run(), &["no column"]);
    assert_fails(db.delete("t", col("_row_id").eq(0)), &["no column"]);
}

#[test]
fn a_delete_finds_its_rows_in_every_row_group_and_writes_no_file() {
    let db = Scratch::new();
    db.write("t").memory(16 << 20).public_row_id(true).save([numbers(0..700_000)]).unwrap();
    let (files, before) = (db.data_files(), db.snapshot().unwrap());
    assert_eq!(db.delete("t", (col("n") % 100_000).ne(7)).unwrap().deleted, 699_993);
    assert_eq!(ids(db.scan("t")), Vec::from_iter((7..700_000).step_by(100_000).map(|n| (n, n))));
    assert_eq!(read_numbers(db.scan("t").limit(2)), [7, 100_007]);
    assert_eq!((db.data_files(), before.scan("t").count().unwrap()), (files, 700_000));
    // A deleted row cannot make a filter fail, and deleting nothing makes no version.
    assert_eq!(db.delete("t", (col("n") + (i64::MAX - 600_007)).lt(0)).unwrap().version.0, 2);
}

#[test]
fn an_update_reads_the_old_row_and_moves_it_to_its_new_partition() {
    for db in Scratch::both() {
        db.write("t")
            .partition_by(["id"])
            .shard_by(["n"], 4)
            .save([pairs([(1, 10), (2, 20)])])
            .unwrap();
        let swap = parse_assignments("id = n, N = id").unwrap();
        assert_eq!(db.update("t", swap, col("id").eq(2)).unwrap().rows, 1);
        assert_eq!(
            read_pairs(db.scan("t").filter("id = 20 and n = 2".parse().unwrap())),
            [(20, 2)]
        );
        assert_eq!(db.snapshot().unwrap().table("t").unwrap().partitions().len(), 2);
    }
}

#[test]
fn an_update_refuses_a_value_that_its_column_would_change() {
    let db = Scratch::new();
    let schema = tablehold::parse_schema("n int8 not null, price decimal(5,2)").unwrap();
    db.write("t").schema(schema).save([batch([("n", array(Int8Array::from(vec![100])))])]).unwrap();
    let set = |text| db.update("t", parse_assignments(text).unwrap(), lit(true));
    set("price = 1.05").unwrap();
    for (text, mention) in [
        ("n = n * 2", "200"),
        ("n = null", "null"),
        ("n = 'x'", "int8"),
        ("price = price * 1.1", "1.155"),
        ("n = 1, N = 2", "twice"),
        ("m = 1", "no column"),
    ] {
        assert_fails(set(text), &[mention]);
    }
    set("price = round(price * 1.1, 2)").unwrap();
    assert_eq!(db.scan("t").filter("price = 1.16".parse().unwrap()).count().unwrap(), 1);
}

#[test]
fn an_upsert_replaces_every_row_with_one_of_its_keys() {
    for db in Scratch::both() {
        let upsert = |rows| db.write("t").upsert_on(["ID"]).save([rows]).unwrap();
        upsert(pairs((0..100).map(|id| (id, 0))));
        db.write("t").mode(Append).save([pairs([(60, 0)])]).unwrap();
        let result = upsert(pairs((60..200).step_by(2).map(|id| (id, 1))));
        assert_eq!((result.rows, result.deleted), (70, 21));
        let expected = (0..200).filter(|id| *id < 100 || id % 2 == 0);
        let expected = expected.map(|id| (id, i64::from(id >= 60 && id % 2 == 0)));
        assert_eq!(read_pairs(db.scan("t")), Vec::from_iter(expected));
    }
}

#[test]
fn keys_are_equal_as_sql_groups_them() {
    let rows = |floats: [Option<f64>; 4], first: i64| {
        let texts = array(StringArray::from(vec![Some("a"), Some("a"), None, Some("")]));
        batch([
            ("x", array(Float64Array::from(floats.to_vec()))),
            ("s", texts),
            ("n", ints(first..first + 4)),
        ])
    };
    for db in Scratch::both() {
        let upsert = |rows: RecordBatch| db.write("t").upsert_on(["x", "s"]).save([rows]);
        upsert(rows([Some(0.0), Some(f64::NAN), None, None], 0)).unwrap();
        upsert(rows([Some(-0.0), Some(-f64::NAN), None, Some(1.0)], 4)).unwrap();
        assert_eq!(sorted(read_numbers(db.scan("t"))), [3, 4, 5, 6, 7]);
        assert_fails(upsert(rows([None; 4], 8)), &["x = null, s = \"a\"", "repeats the key"]);
        assert_eq!(read(db.scan("t")).column(0).null_count(), 2);
    }
}

#[test]
fn replace_where_keeps_the_layout_and_refuses_a_row_outside_its_filter() {
    for db in Scratch::both() {
        db.write("t").partition_by(["id"]).save([pairs([(1, 10), (2, 20), (2, 21)])]).unwrap();
        let replace = |condition, rows| db.write("t").replace_where(condition).save([rows]);
        assert_eq!(replace(col("id").eq(2), pairs([(2, 22)])).unwrap().deleted, 2);
        assert_fails(
            replace(col("id").eq(2), pairs([(2, 0), (3, 0)])),
            &["id = 3", "does not match"],
        );
        assert_fails(replace(col("id").eq(2), numbers(0..1)), &["id = null"]);
        assert_eq!(read_pairs(db.scan("t")), [(1, 10), (2, 22)]);
        replace(lit(true), pairs([(5, 50)])).unwrap();
        assert_eq!(read_pairs(db.scan("t")), [(5, 50)]);
        assert_eq!(db.snapshot().unwrap().table("t").unwrap().partition_by(), ["id"]);
    }
}

#[test]
fn options_that_contradict_each_other_fail_with_the_input_unread() {
    let db = Scratch::new();
    let unread = || std::iter::once_with(|| -> RecordBatch { panic!("it was read") });
    let upsert = || db.write("t").upsert_on(["n"]);
    assert_fails(upsert().mode(Overwrite).save(unread()), &["upsert_on", "OVERWRITE"]);
    assert_fails(upsert().replace_where(lit(true)).save(unread()), &["both"]);
    assert_fails(upsert().load_id("").save(unread()), &["load ID"]);
}

#[test]
fn a_lone_statement_that_loses_a_race_runs_again_by_itself() {
    for db in Scratch::both() {
        let rival = || db.reopen().write("t").shards(2).save([pairs([(1, 1), (2, 2)])]);
        db.write("t").upsert_on(["id"]).save(after(pairs([(1, 5)]), rival)).unwrap();
        assert_eq!(read_pairs(db.scan("t")), [(1, 5), (2, 2)]);
    }
}

#[test]
fn a_load_id_commits_once_even_in_a_race() {
    let db = Scratch::of_files();
    let load = || db.write("t").mode(Append).load_id("monday");
    assert!(load().save(after(numbers(0..1), || load().save([numbers(1..2)]))).unwrap().skipped);
    assert_eq!((read_numbers(db.scan("t")), db.data_files().len()), (vec![1], 1));
    let unread = std::iter::once_with(|| -> RecordBatch { panic!("it was read") });
    assert!(db.reopen().write("t").load_id("monday").save(unread).unwrap().skipped);
    assert!(!db.write("u").load_id("monday").save([numbers(0..1)]).unwrap().skipped);
}

#[test]
fn what_implies_an_append_takes_no_other_mode() {
    let db = Scratch::new();
    for mode in [tablehold::SaveMode::Error, tablehold::SaveMode::Ignore, Overwrite] {
        let write = || db.write("t").mode(mode);
        for write in [
            write().replace_where(lit(true)),
            write().upsert_on(["n"]),
            write().partition_mode(tablehold::PartitionMode::CreateOrAppend),
        ] {
            assert_fails(write.save([numbers(0..1)]), &["implies the mode APPEND"]);
        }
    }
}
