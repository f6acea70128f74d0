//! A write that loses something says so, and one that would delete too much is refused.

use tablehold::SaveMode::Append;
use tablehold::arrow::array::{RecordBatch, StructArray};
use tablehold::arrow::schema::{DataType, Field, Schema};
use tablehold::{CopyOptions, Database, Input, Notice, PartitionMode};

use crate::support::*;

fn set_to_null(names: &[&str]) -> Vec<Notice> {
    let names = Vec::from_iter(names.iter().map(|name| name.to_string()));
    Vec::from_iter((!names.is_empty()).then_some(Notice::SetToNull(names)))
}

fn four_columns() -> Scratch {
    let db = Scratch::new();
    db.write("t").save([batch(["id", "a", "n", "b"].map(|name| (name, ints([1]))))]).unwrap();
    db
}

#[test]
fn an_upsert_of_batches_names_the_columns_that_it_sets_to_null() {
    let db = four_columns();
    let upsert = || db.write("t").mode(Append).upsert_on(["id"]);
    assert_eq!(upsert().save([pairs([(1, 2)])]).unwrap().notices, set_to_null(&["a", "b"]));
    assert_eq!(read(db.scan("t"))["a"].null_count(), 1);

    let whole = batch(["ID", "A", "n", "b"].map(|name| (name, ints([1]))));
    assert_eq!(upsert().save([whole]).unwrap().notices, []);
    assert_eq!(db.write("t").mode(Append).save([pairs([(2, 2)])]).unwrap().notices, []);
}

#[test]
fn an_upsert_of_text_names_the_columns_that_it_sets_to_null() {
    for (name, text, lacking) in [
        ("rows.csv", "id,n\n1,2\n", &["a", "b"][..]),
        ("rows.csv", "id,n,a,b\n1,2,,\n", &[]),
        ("rows.jsonl", r#"{"id":1,"n":2,"a":null}"#, &["b"]),
        ("rows.jsonl", "{\"id\":1,\"n\":2,\"a\":3,\"b\":4}\n{\"id\":2,\"a\":3,\"b\":4}", &["n"]),
    ] {
        let (db, input) = (four_columns(), Input::reader(name, text.as_bytes()));
        let loaded = db.write("t").mode(Append).upsert_on(["id"]).load([input], CopyOptions::new());
        let mut notices = loaded.unwrap().notices;
        notices.retain(|notice| !matches!(notice, Notice::Input(_)));
        assert_eq!(notices, set_to_null(lacking), "{text}");
    }
}

#[test]
fn an_extension_type_gets_a_notice_at_any_depth() {
    let period = [("ARROW:extension:name".to_owned(), "pandas.period".to_owned())];
    let month = Field::new("month", DataType::Int64, true).with_metadata(period);
    let flat = RecordBatch::try_new(Schema::new(vec![month]).into(), vec![ints([662])]).unwrap();
    let nested = batch([("s", array(StructArray::from(flat.clone())))]);
    for (rows, column) in [(flat, "\"month\""), (nested, "\"s.month\"")] {
        let notices = Scratch::new().write("t").save([rows]).unwrap().notices;
        let [notice] = &notices[..] else { panic!("{notices:?}") };
        assert!(
            [column, "pandas.period", "int64"].iter().all(|it| notice.to_string().contains(it))
        );
    }
}

#[test]
fn an_ignored_partitioning_may_not_widen_what_is_replaced() {
    let replace = |db: &Database, by: &[&str]| {
        let write = db.write("t").partition_by(by.iter().copied());
        write.partition_mode(PartitionMode::CreateOrOverwrite).save([pairs([(1, 10)])])
    };
    let db = Scratch::new();
    db.write("t").partition_by(["id"]).save([pairs([(1, 10), (1, 11)])]).unwrap();
    for by in [&["id", "n"][..], &["n"]] {
        assert_fails(replace(&db, by), &["partitioned by"]);
        assert_eq!(read_pairs(db.scan("t")), [(1, 10), (1, 11)]);
    }
    replace(&db, &["ID"]).unwrap();
    assert_eq!(read_pairs(db.scan("t")), [(1, 10)]);

    // The table's own partitions are narrower than those that were asked for.
    let db = Scratch::new();
    db.write("t").partition_by(["id", "n"]).save([pairs([(1, 10), (1, 11)])]).unwrap();
    assert_eq!(replace(&db, &["id"]).unwrap().notices.len(), 1);
    assert_eq!(read_pairs(db.scan("t")), [(1, 10), (1, 11)]);
}
