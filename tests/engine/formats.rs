//! JSON Lines and serde structs into tables. Other engines write the Parquet and Arrow inputs, in
//! the Python tests.

use std::fs;

use serde::Serialize;
use tablehold::arrow::array::RecordBatch;
use tablehold::{CopyOptions, Format, Input, SaveMode, parse_schema, type_name};

use crate::support::*;

fn columns(db: &Scratch) -> String {
    let schema = db.snapshot().unwrap().table("t").unwrap().schema();
    let fields =
        schema.fields().iter().map(|it| format!("{} {}", it.name(), type_name(it.data_type())));
    Vec::from_iter(fields).join(", ")
}

#[test]
fn a_late_key_or_type_widens_a_json_file_and_fails_a_pipe() {
    let db = Scratch::new();
    let path = db.outside.path().join("late.JSONL");
    let early = "{\"n\":1,\"x\":1,\"none\":null}\n".repeat(50_000);
    fs::write(&path, early + "{\"n\":2,\"x\":0.5,\"none\":true,\"new\":\"a\"}\n").unwrap();
    assert_eq!(db.write("t").load([Input::file(&path)], CopyOptions::new()).unwrap().rows, 50_001);
    assert_eq!(columns(&db), "n int64, x float64, none bool, new string");
    let (pipe, options) =
        (fs::File::open(&path).unwrap(), CopyOptions::new().format(Format::JsonLines));
    assert_fails(db.write("u").load([pipe], options), &["line 50001", "\"x\"", "schema(..)"]);
}

#[test]
fn inputs_of_several_formats_make_one_commit() {
    let db = Scratch::new();
    let inputs =
        [("a.csv", "id,n\n1,10\n"), ("b.ndjson", "{\"N\":20,\"id\":2}\n"), ("c.jsonl", "\n")];
    let inputs = inputs.map(|(name, text)| Input::reader(name, text.as_bytes()));
    assert_eq!(db.write("t").load(inputs, CopyOptions::new()).unwrap().version.0, 1);
    assert_eq!(read_pairs(db.scan("t")), [(1, 10), (2, 20)]);
}

#[test]
fn json_past_a_limit_names_it() {
    let db = Scratch::new();
    let load = |line: String| {
        db.write("t").load([Input::reader("a.jsonl", line.as_bytes())], CopyOptions::new())
    };
    assert_fails(
        load(format!("{{\"a\":{}{}}}", "[".repeat(5000), "]".repeat(5000))),
        &["limit of 64"],
    );
    let keys = Vec::from_iter((0..20_000).map(|n| format!("\"k{n}\":1")));
    assert_fails(load(format!("{{{}}}", keys.join(","))), &["limit of 10000"]);
}

#[derive(Serialize)]
enum Kind {
    Barn,
}

#[derive(Serialize)]
struct Owl {
    n: i32,
    kind: Kind,
    day: Option<&'static str>,
    price: &'static str,
    eggs: Vec<u8>,
}

#[test]
fn a_slice_of_structs_makes_a_table_or_fills_one() {
    let owl = |day, price| Owl { n: 7, kind: Kind::Barn, day, price, eggs: vec![1] };
    let db = Scratch::new();
    db.write("t").save_structs(&[owl(None, "1")]).unwrap();
    assert_eq!(columns(&db), "n int32, kind string, day string, price string, eggs list<uint8>");

    assert_fails(db.write("u").save_structs(&[1, 2]), &["source of the rows"]);

    #[derive(Serialize)]
    struct Priced {
        day: &'static str,
        price: &'static str,
    }
    let schema = parse_schema("Day date, price decimal(5,2), note string").unwrap();
    db.write("sales").schema(schema).save(Vec::<RecordBatch>::new()).unwrap();
    let append = |price| {
        db.write("sales")
            .mode(SaveMode::Append)
            .save_structs(&[Priced { day: "2026-03-04", price }])
    };
    append("1.5").unwrap();
    assert_fails(append("1.005"), &["\"price\"", "rounded or cut"]);
    let sold = db.scan("sales").filter("day = '2026-03-04' and price = 1.50".parse().unwrap());
    assert_eq!(sold.count().unwrap(), 1);
}

#[test]
fn a_name_ending_in_tsv_decides_the_separator() {
    let db = Scratch::new();
    let input = |name| [Input::reader(name, "name\tprice, EUR\nx\t1,5\n".as_bytes())];
    assert_fails(db.write("t").load(input("a.txt"), CopyOptions::new()), &["delimiter(..)"]);
    db.write("t").load(input("a.TSV"), CopyOptions::new()).unwrap();
    assert_eq!(columns(&db), "name string, price, EUR string");
}

#[test]
fn json_takes_the_types_of_existing_columns() {
    let db = Scratch::new();
    for (name, text) in [("a.csv", "zip\n00501\n"), ("b.jsonl", "{\"ZIP\":10001}\n")] {
        let write = db.write("t").mode(SaveMode::Overwrite);
        write.load([Input::reader(name, text.as_bytes())], CopyOptions::new()).unwrap();
    }
    assert_eq!(columns(&db), "ZIP string");
}

#[test]
fn an_endless_record_names_the_limit_though_rejects_are_allowed() {
    use std::io::Read;
    let db = Scratch::new();
    for (name, start) in [("a.csv", "s\na\n"), ("a.jsonl", "{\"s\":\"a\"}\n{\"s\":\"")] {
        let input = Input::reader(name, start.as_bytes().chain(std::io::repeat(b'y')));
        let outcome = db.write("t").load([input], CopyOptions::new().max_rejects(u64::MAX));
        assert_fails(outcome, &[name, "limit of 64 MiB"]);
    }
}

#[test]
fn an_inner_object_of_over_1000_keys_is_text() {
    for (count, start) in [(1000, "a struct<"), (1001, "a string")] {
        let (db, keys) =
            (Scratch::new(), Vec::from_iter((0..count).map(|n| format!("\"k{n}\":1"))));
        let line = format!("{{\"a\":{{{}}}}}", keys.join(","));
        db.write("t")
            .load([Input::reader("a.jsonl", line.as_bytes())], CopyOptions::new())
            .unwrap();
        assert!(columns(&db).starts_with(start), "{count}");
    }
}
