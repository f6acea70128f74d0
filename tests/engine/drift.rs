//! Columns that are added and widened as the data needs it, with no file rewritten.

use tablehold::arrow::array::{Float64Array, Int8Array, Int32Array, StringArray};
use tablehold::arrow::schema::DataType;
use tablehold::{
    CopyOptions, Database, Error, Input, Isolation, MergeOptions, Result, SaveMode, Version,
    WriteResult, Writer, col, parse_schema,
};

use crate::support::*;

fn append(db: &Database) -> Writer<'_> {
    db.write("t").mode(SaveMode::Append)
}

fn drift(db: &Database, text: &str) -> Result<WriteResult> {
    load_text(append(db).merge_schema(true), text)
}

fn create(db: &Database, columns: &str, text: &str) {
    load_text(db.write("t").schema(parse_schema(columns).unwrap()), text).unwrap();
}

fn widen(db: &Database, column: &str) -> Result<WriteResult> {
    let field = parse_schema(column).unwrap().field(0).clone();
    db.alter("t").widen_column(field.name(), field.data_type().clone()).run()
}

#[test]
fn a_type_is_widened_as_far_as_a_value_needs() {
    for (old, value, expected) in [
        ("int64", "2.5", "v float64 | 1.0 | 2.5"),
        ("int8", "3000000000", "v int64 | 1 | 3000000000"),
        ("uint8", "-1", "v int64 | -1 | 1"),
        ("decimal(3,1)", "1234.567", "v decimal(7,3) | 1.000 | 1234.567"),
        ("int8", "2", "v int8 | 1 | 2"),
    ] {
        for db in Scratch::both() {
            create(&db, &format!("v {old}"), "v\n1");
            let (files, text) = (db.data_files(), format!("v\n{value}"));
            let fits = expected.contains(old);
            assert_eq!(
                append(&db)
                    .preview([Input::file(put_file(&db, "v.csv", &text))], CopyOptions::new())
                    .is_ok(),
                fits
            );
            assert_eq!(drift(&db, &text).unwrap().version, Version(2));
            assert_eq!(show(&db.reopen(), "t"), expected);
            assert!(files.iter().all(|it| db.data_files().contains(it)));
            assert_eq!(required(db.path()) == ["widened-columns"], !fits);

            assert_eq!(db.scan("t").filter(col("v").eq(1)).count().unwrap(), 1);
            db.compact("t").run().unwrap();
            assert_eq!(show(&db, "t"), expected);
        }
    }
}

#[test]
fn no_widening_changes_a_value() {
    for db in Scratch::both() {
        create(&db, "v int64, s string", "v,s\n9007199254740993,a");
        let before = show(&db, "t");
        assert_fails(drift(&db, "v\n2.5"), &["\"v\"", "9007199254740993"]);
        assert_fails(drift(&db, "v\nn/a"), &["line 2", "n/a"]);
        assert_fails(widen(&db, "v float64"), &["9007199254740993"]);
        assert_fails(widen(&db, "v int32"), &["not a wider"]);
        assert_fails(widen(&db, "s int64"), &["\"s\""]);
        assert_eq!((show(&db, "t"), required(db.path())), (before, vec![]));

        db.delete("t", col("s").eq("a")).unwrap();
        drift(&db, "v\n2.5").unwrap();
        assert_eq!(show(&db, "t"), "v float64, s string | 2.5 null");
        assert_fails(db.changes("t", Version(0)).unwrap().next().unwrap(), &["9007199254740993"]);
    }
}

#[test]
fn any_file_or_batch_of_a_write_can_bring_columns() {
    let db = Scratch::of_files();
    let files = [("a.csv", "a\n1"), ("b.json", r#"[{"a":2.5,"b":"x"}]"#), ("c.csv", "c\ntrue")];
    let files = files.map(|(name, text)| put_file(&db, name, text));
    assert_fails(
        append(&db).load(files.iter().map(Input::file), CopyOptions::new()),
        &["b.json", "line 1"],
    );
    append(&db).merge_schema(true).load(files.iter().map(Input::file), CopyOptions::new()).unwrap();
    let expected = "a float64, c bool, b string | 1.0 null null | 2.5 null x | null true null";
    assert_eq!(show(&db, "t"), expected);

    let batches = [
        batch([("n", array(Int8Array::from(vec![1])))]),
        batch([("n", array(Int32Array::from(vec![70_000]))), ("m", ints([2]))]),
        batch([("m", array(Float64Array::from(vec![0.5])))]),
    ];
    db.write("u").merge_schema(true).save(batches).unwrap();
    assert_eq!(show(&db, "u"), "n int32, m float64 | 1 null | 70000 2.0 | null 0.5");
    assert_eq!(db.snapshot().unwrap().version(), Version(2));
}

#[test]
fn a_value_far_into_a_file_widens_its_column() {
    let db = Scratch::new();
    drift(&db, "n\n1").unwrap();
    let text = "{\"n\":1}\n".repeat(199_999) + r#"{"n":0.5,"late":true}"#;
    let file = Input::file(put_file(&db, "f.jsonl", text));
    append(&db).merge_schema(true).load([file], CopyOptions::new()).unwrap();
    let last = read(db.scan("t").filter(col("n").lt(1)));
    assert_eq!(shown(&last), "n float64, late bool | 0.5 true");
    assert_eq!(db.scan("t").filter(col("n").eq(1)).count().unwrap(), 200_000);
}

#[test]
fn nested_columns_gain_fields_and_wider_parts() {
    for db in Scratch::both() {
        drift(&db, r#"{"o":{"x":1},"l":[{"a":1}]}"#).unwrap();
        let later = r#"{"o":{"y":"é","x":0.5},"l":[{"b":true}]}"#;
        assert_fails(load_text(append(&db), later), &["\"o.y\""]);
        drift(&db, later).unwrap();
        let expected = "o struct<x float64, y string>, l list<struct<a int64, b bool>> \
            | {x: 0.5, y: é} [{a: , b: true}] | {x: 1.0, y: } [{a: 1, b: }]";
        assert_eq!(show(&db.reopen(), "t"), expected);
        db.compact("t").run().unwrap();
        assert_eq!(show(&db, "t"), expected);
    }
}

#[test]
fn a_column_of_nulls_takes_the_type_of_its_first_values() {
    for db in Scratch::both() {
        drift(&db, r#"{"a":1,"b":null,"c":null,"d":null,"s":"x"}"#).unwrap();
        drift(&db, r#"{"a":2,"b":7,"c":[1],"s":5}"#).unwrap();
        append(&db).merge_schema(true).save([batch([("d", ints([9]))])]).unwrap();
        let expected = "a int64, b int64, c list<int64>, d int64, s string \
            | 1 null null null x | 2 7 [1] null 5 | null null null 9 null";
        assert_eq!(show(&db.reopen(), "t"), expected);
        assert_eq!(db.scan("t").filter(col("b").is_null()).count().unwrap(), 2);
        assert_eq!(db.scan("t").filter(col("b").lt(8)).count().unwrap(), 1);
    }
}

#[test]
fn old_versions_changes_and_restore_are_right_across_a_widening() {
    for db in Scratch::both() {
        drift(&db, "v\n1").unwrap();
        drift(&db, "v\n2.5").unwrap();
        assert_eq!(shown(&read(db.snapshot_at(Version(1)).unwrap().scan("t"))), "v int64 | 1");
        let changes = "v float64, _change string, _version int64 | 1.0 insert 1 | 2.5 insert 2";
        assert_eq!(show_changes(&db, "t", 0), changes);

        db.restore("t", Version(1)).unwrap();
        assert_eq!(show(&db, "t"), "v int64 | 1");
        assert!(show_changes(&db, "t", 2).contains("2.5 delete 3"));
        db.restore("t", Version(2)).unwrap();
        assert_eq!(show(&db.reopen(), "t"), "v float64 | 1.0 | 2.5");
    }
}

#[test]
fn a_widened_key_still_finds_its_rows_and_remembers_its_deletes() {
    for wider in ["int64", "float64", "decimal(12,1)"] {
        for db in Scratch::both() {
            let table = db.write("t").schema(parse_schema("id int32, n int64").unwrap());
            load_text(table.primary_key(["id"]), "id,n\n1,10\n2,20").unwrap();
            let feed = || MergeOptions::new().sequence_by("n").delete_when(col("n").eq(30));
            db.merge("t", feed()).save([pairs([(2, 30)])]).unwrap();
            widen(&db, &format!("id {wider}")).unwrap();

            assert!(matches!(load_text(append(&db), "id,n\n1,0"), Err(Error::DuplicateKey { .. })));
            db.merge("t", feed()).save([pairs([(1, 11), (2, 29), (3_000_000_000, 1)])]).unwrap();
            let found = db.reopen().snapshot().unwrap().get_batch("t", [1, 2]).unwrap();
            assert_eq!((found.num_rows(), found.column(1)), (1, &ints([11])), "{wider}");
            assert_eq!(db.scan("t").count().unwrap(), 2);
        }
    }
}

#[test]
fn a_row_never_changes_its_place() {
    let db = Scratch::of_files();
    let table = db.write("t").schema(parse_schema("p int8, s int8").unwrap());
    load_text(table.partition_by(["p"]).shard_by(["s"], 2), "p,s\n1,1").unwrap();
    assert_fails(widen(&db, "s int64"), &["sharded"]);
    assert_fails(drift(&db, "p,s\n0.5,1"), &["partitioned"]);
    drift(&db, "p,s\n1000,1\n1,1").unwrap();
    assert_eq!(db.snapshot().unwrap().table("t").unwrap().partitions().len(), 2);
    assert_eq!(db.scan("t").filter(col("p").eq(1)).count().unwrap(), 2);
}

#[test]
fn a_widening_and_a_write_that_race_lose_no_value() {
    const ODD: i64 = (1 << 53) + 1;
    let half = || batch([("n", array(Float64Array::from(vec![0.5])))]);
    for db in Scratch::both() {
        db.write("t").save([numbers(0..1)]).unwrap();
        let (rival, start) = (db.reopen(), Version(1));

        let racing = after(half(), || append(&rival).save([numbers(ODD..ODD + 1)]));
        assert!(append(&db).merge_schema(true).save(racing).is_err());
        assert_eq!(read_numbers(db.scan("t")), [0, ODD]);

        db.restore("t", start).unwrap();
        let racing = after(numbers(ODD..ODD + 1), || widen(&rival, "n float64"));
        assert!(append(&db).save(racing).is_err());
        assert_eq!(show(&db, "t"), "n float64 | 0.0");

        db.restore("t", start).unwrap();
        append(&db).save(after(numbers(1..2), || widen(&rival, "n float64"))).unwrap();
        assert_eq!(show(&db, "t"), "n float64 | 0.0 | 1.0");

        db.restore("t", start).unwrap();
        let tx = db.begin(Isolation::Serializable).unwrap();
        tx.alter("t").widen_column("n", DataType::Float64).run().unwrap();
        append(&rival).save([numbers(ODD..ODD + 1)]).unwrap();
        assert!(tx.commit().is_err());
        assert_eq!(read_numbers(db.scan("t")), [0, ODD]);
    }
}

#[test]
fn text_that_lands_in_a_column_of_nulls_stops_its_new_type() {
    let text = |value: Option<&str>| batch([("n", array(StringArray::from(vec![value])))]);
    for db in Scratch::both() {
        db.write("t").save([text(None)]).unwrap();
        let racing = after(numbers(1..2), || append(&db.reopen()).save([text(Some("x"))]));
        assert!(append(&db).merge_schema(true).save(racing).is_err());
        assert_eq!(show(&db, "t"), "n string | null | x");
    }
}

#[test]
fn a_widening_and_the_first_tombstone_cannot_both_commit() {
    for widens_first in [false, true] {
        let db = Scratch::new();
        keyed(&db, [(1, 1)]);
        let [widening, merging] = [(); 2].map(|()| db.begin(Isolation::RepeatableRead).unwrap());
        widening.alter("t").widen_column("id", DataType::Float64).run().unwrap();
        let feed = MergeOptions::new().sequence_by("n").delete_when(col("n").eq(5));
        merging.merge("t", feed).save([pairs([((1 << 53) + 1, 5)])]).unwrap();
        let [first, second] = if widens_first { [widening, merging] } else { [merging, widening] };
        first.commit().unwrap();
        assert!(matches!(second.commit(), Err(Error::Conflict { .. })));
    }
}

#[test]
fn a_column_with_no_values_gets_its_type_from_a_file_of_another_format() {
    let db = Scratch::new();
    let files = [("a.csv", "n,x\n1,"), ("b.json", r#"[{"n":2,"x":5}]"#)];
    let files = files.map(|(name, text)| Input::file(put_file(&db, name, text)));
    append(&db).merge_schema(true).load(files, CopyOptions::new()).unwrap();
    assert_eq!(show(&db, "t"), "n int64, x int64 | 1 null | 2 5");
}
