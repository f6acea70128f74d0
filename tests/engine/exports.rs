//! Exports from Rust. The command's tests cover the text of each type.

use std::fs;

use tablehold::{CopyOptions, Format, Input, SaveMode, Version};

use crate::support::*;

#[test]
fn every_format_loads_back_as_the_same_rows_in_the_same_order() {
    let db = Scratch::new();
    db.write("t").save([pairs((0..300_000).map(|id| (id, -id * id)))]).unwrap();
    for ending in ["csv", "TSV", "jsonl", "parquet", "arrow"] {
        let path = db.outside.path().join(format!("t.{ending}"));
        assert_eq!(db.scan("t").run().unwrap().export().to_file(&path).unwrap(), 300_000);
        db.write("back")
            .mode(SaveMode::Overwrite)
            .load([Input::file(path)], CopyOptions::new())
            .unwrap();
        assert_eq!(read(db.scan("back")).columns(), read(db.scan("t")).columns(), "{ending}");
    }
}

#[test]
fn changes_go_to_any_writer() {
    let (db, mut text) = (Scratch::new(), Vec::new());
    db.write("t").save([numbers(7..8)]).unwrap();
    db.changes("t", Version(0))
        .unwrap()
        .export()
        .format(Format::JsonLines)
        .to_writer(&mut text)
        .unwrap();
    assert_eq!(text, b"{\"n\":7,\"_change\":\"insert\",\"_version\":1}\n");
}

#[test]
fn a_failure_leaves_the_old_file_and_no_other() {
    let db = Scratch::of_files();
    db.write("t").save([numbers(0..9)]).unwrap();
    let (path, export) =
        (db.outside.path().join("t.csv"), |path| db.scan("t").run()?.export().to_file(path));
    fs::write(&path, "old").unwrap();
    fs::remove_file(&db.data_files()[0]).unwrap();
    assert_fails(export(path.clone()), &["missing"]);
    assert_fails(export(path.with_extension("xlsx")), &["no format", "xlsx"]);
    assert_eq!(
        (fs::read(path).unwrap(), fs::read_dir(db.outside.path()).unwrap().count()),
        (b"old".to_vec(), 2)
    );
}
