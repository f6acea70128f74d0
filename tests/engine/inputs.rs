//! Folders, patterns, a few given types, previews, and the rejects of Parquet and Arrow.

use std::fs;

use tablehold::arrow::array::Int64Array;
use tablehold::{CopyOptions, Input, SaveMode, parse_schema, type_name};

use crate::support::*;

/// A folder as Spark leaves one.
fn partitioned(db: &Scratch) -> std::path::PathBuf {
    put_file(db, "set/yr=2024/kind=a%2Fb/part-0.csv", "n\n1");
    put_file(db, "set/yr=2025/kind=__HIVE_DEFAULT_PARTITION__/part-0.json", r#"{"n":2}"#);
    for marker in ["_SUCCESS", "yr=2024/.part-0.csv.crc", "_temporary/0/part-1.csv"] {
        put_file(db, &format!("set/{marker}"), "n\n9");
    }
    db.outside.path().join("set")
}

#[test]
fn a_folder_or_a_pattern_gives_its_partition_values() {
    let db = Scratch::new();
    let folder = partitioned(&db);
    put_file(&db, "set/README.md", "Owls");
    let result = db.write("t").load([Input::file(&folder)], CopyOptions::new()).unwrap();
    assert_notice(&result, &["README.md", "left out"]);
    assert_eq!(show(&db, "t"), "n int64, yr int64, kind string | 1 2024 a/b | 2 2025 null");

    let known = db.write("u").types(parse_schema("yr int16").unwrap());
    known
        .load([Input::file(folder.join("**/*.csv"))], CopyOptions::new().source_column("file"))
        .unwrap();
    let file = folder.join("yr=2024/kind=a%2Fb/part-0.csv");
    let expected =
        format!("n int64, yr int16, kind string, file string | 1 2024 a/b {}", file.display());
    assert_eq!(show(&db, "u"), expected);
    assert_fails(
        db.write("v").load([Input::file(folder.join("*.tsv"))], CopyOptions::new()),
        &["*.tsv", "no file"],
    );
}

#[test]
fn listed_files_give_their_partition_values_only_on_request() {
    let db = Scratch::new();
    let file = partitioned(&db).join("yr=2024/kind=a%2Fb/part-0.csv");
    let result = db.write("t").load([Input::file(&file)], CopyOptions::new()).unwrap();
    assert_notice(&result, &["\"yr\"", "hive_partitioning(true)"]);
    assert_eq!(show(&db, "t"), "n int64 | 1");
    db.write("u").load([Input::file(&file)], CopyOptions::new().hive_partitioning(true)).unwrap();
    assert_eq!(show(&db, "u"), "n int64, yr int64, kind string | 1 2024 a/b");
}

#[test]
fn a_file_whose_name_looks_like_a_pattern_is_itself() {
    let db = Scratch::new();
    put_file(&db, "a1.csv", "n\n1");
    db.write("t")
        .load([Input::file(put_file(&db, "a[1].csv", "n\n2"))], CopyOptions::new())
        .unwrap();
    assert_eq!(read_numbers(db.scan("t")), [2]);
}

#[test]
fn the_folder_of_a_table_is_refused() {
    let db = Scratch::of_files();
    db.write("t").save([numbers(0..1)]).unwrap();
    put_file(&db, "delta/_delta_log/0.json", "{}");
    for folder in [db.path().join("t"), db.path().to_owned(), db.outside.path().join("delta")] {
        assert_fails(
            db.write("u").load([Input::file(folder)], CopyOptions::new()),
            &["old or deleted rows"],
        );
    }
}

#[test]
fn a_stray_value_gets_a_notice_however_late_it_comes() {
    for rows in [50, 600_000] {
        let db = Scratch::new();
        let file = put_file(&db, "f.csv", format!("n\n{}n/a\n", "1\n".repeat(rows)));
        let result = db.write("t").load([Input::file(&file)], CopyOptions::new()).unwrap();
        assert_notice(&result, &[&format!("line {}", rows + 2), "null(\"n/a\")"]);
    }
    let db = Scratch::new();
    assert_eq!(load_text(db.write("t"), "s\nowl\n7\nwren\nlark\nkite").unwrap().notices, []);
}

#[test]
fn some_types_can_be_given_and_the_others_inferred() {
    let db = Scratch::new();
    let typed = |table, types| db.write(table).types(parse_schema(types).unwrap());
    let expected = "zip string, price decimal(5,2), n int64 | 501 1.50 3";
    load_text(typed("t", "PRICE decimal(5,2), zip string"), "zip,price,n\n501,1.5,3").unwrap();
    load_text(typed("u", "price decimal(5,2), zip string"), r#"[{"zip":501,"price":1.5,"n":3}]"#)
        .unwrap();
    assert_eq!([show(&db, "t"), show(&db, "u")], [expected; 2]);
    assert_fails(load_text(typed("v", "zap string"), "zip\n501"), &["\"zap\""]);
}

#[test]
fn a_preview_tells_what_the_load_would_and_writes_nothing() {
    let db = Scratch::of_files();
    db.write("t").save([numbers(0..1)]).unwrap();
    let (file, files) = (put_file(&db, "f.csv", "n,s\n0.5,a\nx,b"), db.data_files());
    let writer = || db.write("t").mode(SaveMode::Append).merge_schema(true);
    let options = || CopyOptions::new().max_rejects(1).rejected_data(file.with_extension("bad"));

    let preview = writer().preview([Input::file(&file)], options()).unwrap();
    assert_eq!((db.data_files(), show(&db, "t")), (files, "n int64 | 0".to_owned()));
    assert!(!file.with_extension("bad").exists() && required(db.path()).is_empty());
    assert_eq!(type_name(preview.schema.field(0).data_type()), "float64");

    let result = writer().load([Input::file(&file)], options()).unwrap();
    assert_eq!((preview.rows, preview.rejected, preview.notices), (1, 1, result.notices));
    assert_eq!(preview.schema, read(db.scan("t")).schema());
}

#[test]
fn rows_of_parquet_and_arrow_are_rejected_one_by_one() {
    for format in ["parquet", "arrow"] {
        let db = Scratch::new();
        let ids = Int64Array::from(vec![Some(1), Some(2), None, Some(1), Some(5)]);
        db.write("source")
            .save([batch([("id", array(ids)), ("n", ints([1, 300, 3, 4, 5]))])])
            .unwrap();
        let [file, bad, why] =
            [format, "bad", "why"].map(|it| db.outside.path().join(format!("f.{it}")));
        db.scan("source").run().unwrap().export().to_file(&file).unwrap();
        let schema = parse_schema("id int64 not null, n int8").unwrap();
        let writer = || db.write("t").schema(schema.clone()).primary_key(["id"]);

        assert_fails(
            writer().load([Input::file(&file)], CopyOptions::new().max_rejects(2)),
            &["2"],
        );
        let options = CopyOptions::new().max_rejects(3).rejected_data(&bad).exceptions(&why);
        assert_eq!(writer().load([Input::file(&file)], options).unwrap().rejected, 3);
        assert_eq!(show(&db, "t"), "id int64, n int8 | 1 1 | 5 5");
        let rejected = "{\"id\":2,\"n\":300}\n{\"id\":null,\"n\":3}\n{\"id\":1,\"n\":4}\n";
        assert_eq!(fs::read_to_string(&bad).unwrap(), rejected);
        let first = fs::read_to_string(&why).unwrap().lines().next().unwrap().to_owned();
        assert!(
            ["\"record\":2", "\"column\":\"n\"", "300"].iter().all(|it| first.contains(it)),
            "{first}"
        );
    }
}
