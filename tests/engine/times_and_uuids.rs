//! Durations, nanoseconds and UUIDs: the types that are features of the format.

use tablehold::arrow::array::{
    DurationSecondArray, FixedSizeBinaryArray, TimestampNanosecondArray,
};
use tablehold::{CopyOptions, Error, Input, SaveMode, parse_assignments, parse_schema};

use crate::support::*;

/// Each type, its feature, and two values in their order.
const TYPES: [(&str, &str, [&str; 2]); 5] = [
    ("duration", "durations", ["-PT0.000001S", "P1DT1H30M"]),
    ("duration_ns", "nanoseconds", ["PT0.000000001S", "PT0.000000002S"]),
    (
        "timestamp_ns",
        "nanoseconds",
        ["1969-12-31T23:59:59.999999999", "2026-03-04T10:00:00.000000001"],
    ),
    (
        "timestamptz_ns",
        "nanoseconds",
        ["2026-03-04T10:00:00.000000001Z", "2026-03-04T10:00:00.000000002Z"],
    ),
    (
        "uuid",
        "uuids",
        ["7fffffff-0000-4000-8000-0000000000ff", "80000000-0000-4000-8000-000000000000"],
    ),
];

#[test]
fn each_type_works_in_filters_keys_partitions_and_updates() {
    for (name, feature, [low, high]) in TYPES {
        for db in Scratch::both() {
            let schema = parse_schema(&format!("k {name}, v {name}")).unwrap();
            let table = db.write("t").schema(schema).primary_key(["k"]).partition_by(["v"]);
            load_text(table, &format!("k,v\n{high},{low}\n{low},")).unwrap();
            assert!(required(db.path()).iter().any(|it| it == feature));

            let count = |sql: String| db.scan("t").filter(sql.parse().unwrap()).count().unwrap();
            for sql in ["k = '{}'", "k > '{}'", "k <= '{}'", "v in ('{}')", "k > v"] {
                assert_eq!(count(sql.replace("{}", low)), 1, "{name}: {sql}");
            }
            let again = load_text(db.write("t").mode(SaveMode::Append), &format!("k\n{low}"));
            assert!(matches!(again, Err(Error::DuplicateKey { .. })), "{again:?}");

            let set = parse_assignments(&format!("v = '{high}'")).unwrap();
            db.update("t", set, "v is null".parse().unwrap()).unwrap();
            db.compact("t").run().unwrap();
            let found = db.reopen().snapshot().unwrap().get_batch("t", [low]).unwrap();
            assert_eq!(shown(&found), format!("k {name}, v {name} | {low} {high}"));
            assert_fails(db.publish("t"), &["\"k\"", name]);
            assert_fails(db.write("s").shard_by(["k"], 2).save([found]), &["\"k\"", name]);
        }
    }
}

#[test]
fn each_type_comes_back_from_every_export() {
    for (name, _, [low, high]) in TYPES {
        let db = Scratch::of_files();
        let schema = parse_schema(&format!("v {name}, l list<{name}>")).unwrap();
        let text = format!(r#"{{"v":"{low}","l":["{high}",null]}}"#);
        load_text(db.write("t").schema(schema.clone()), &text).unwrap();
        for format in ["csv", "jsonl", "parquet", "arrow"] {
            let path = db.outside.path().join(format!("t.{format}"));
            db.scan("t").run().unwrap().export().to_file(&path).unwrap();
            let copy = db.write(format);
            let is_text = matches!(format, "csv" | "jsonl");
            let copy = if is_text { copy.schema(schema.clone()) } else { copy };
            copy.load([Input::file(path)], CopyOptions::new()).unwrap();
            assert_eq!(read(db.scan(format)), read(db.scan("t")), "{name} in {format}");
        }
    }
}

#[test]
fn arrow_gives_a_new_type_only_where_the_values_need_it() {
    let db = Scratch::of_files();
    let at = |nanos| batch([("at", array(TimestampNanosecondArray::from(vec![nanos])))]);
    let bytes = FixedSizeBinaryArray::try_from_iter([[7; 16]].into_iter()).unwrap();
    db.write("bytes").save([batch([("b", array(bytes))])]).unwrap();
    db.write("whole").save([at(1000)]).unwrap();
    assert!(show(&db, "bytes").starts_with("b binary |"));
    assert_eq!(show(&db, "whole"), "at timestamp | 1970-01-01T00:00:00.000001");
    assert!(required(db.path()).is_empty());

    let fine = "at timestamp_ns | 1970-01-01T00:00:00.000000001 | 1970-01-01T00:00:00.000001";
    db.write("fine").save([at(1000), at(1)]).unwrap();
    assert_eq!(show(&db, "fine"), fine);
    let append = || db.write("whole").mode(SaveMode::Append);
    assert_fails(append().save([at(1)]), &["\"at\""]);
    append().merge_schema(true).save([at(1)]).unwrap();
    assert_eq!(show(&db, "whole"), fine);

    db.write("wait").save([batch([("d", array(DurationSecondArray::from(vec![90])))])]).unwrap();
    assert_eq!(show(&db, "wait"), "d duration | PT1M30S");
}

#[test]
fn nanoseconds_compare_with_times_beyond_their_range() {
    let db = Scratch::of_files();
    let table =
        db.write("t").schema(parse_schema("t timestamp_ns, d duration_ns, n int8").unwrap());
    load_text(table, "t,d,n\n2026-03-04,1 day,1\n,,2").unwrap();
    for (column, early, late) in [
        ("t", "'0001-01-01'", "date '9999-12-31'"),
        ("d", "'-999999 days'", "interval '999999 days'"),
    ] {
        for (comparison, with_early, with_late) in
            [("<", 0, 1), ("<=", 0, 1), ("=", 0, 0), ("<>", 1, 1), (">=", 1, 0), (">", 1, 0)]
        {
            let count = |far| {
                let sql = format!("{column} {comparison} {far}");
                db.scan("t").filter(sql.parse().unwrap()).count().unwrap()
            };
            assert_eq!((count(early), count(late)), (with_early, with_late), "{comparison}");
        }
    }
}
