//! CSV into tables. The forms of the text itself are tested beside the parser.

use std::fmt::Write;

use tablehold::arrow::array::{Float64Array, StringArray};
use tablehold::{
    CopyOptions, Error, Input, Result, SaveMode, WriteResult, parse_schema, type_name,
};

use crate::support::*;

fn file(db: &Scratch, name: &str, text: &str) -> Input<'static> {
    Input::file(put_file(db, name, text))
}

fn load(db: &Scratch, mode: SaveMode, text: &str) -> Result<WriteResult> {
    db.write("t").mode(mode).load([Input::reader("pipe", text.as_bytes())], CopyOptions::new())
}

fn types(db: &Scratch) -> Vec<String> {
    let schema = db.snapshot().unwrap().table("t").unwrap().schema();
    schema.fields().iter().map(|field| type_name(field.data_type())).collect()
}

/// Far more rows than the types are first guessed from, and then `last`.
fn late_surprise(last: &str) -> String {
    let mut text = "n,a,b,c,d\n".to_owned();
    (0..200_000).for_each(|n| writeln!(text, "{n},{n},{n},{n},").unwrap());
    text + last
}

#[test]
fn a_file_loads_with_the_wider_type_that_a_late_value_needs() {
    let db = Scratch::new();
    let input = file(&db, "f.csv", &late_surprise("200000,1.5,abc,00501,2026-03-04"));
    db.write("t").load([input], CopyOptions::new()).unwrap();
    assert_eq!(types(&db), ["int64", "float64", "string", "string", "date"]);
    let expected = batch([
        ("a", array(Float64Array::from(vec![199_999.0, 1.5]))),
        ("c", array(StringArray::from(vec!["199999", "00501"]))),
    ]);
    assert_eq!(read(db.scan("t").columns(["a", "c"])).slice(199_999, 2), expected);
    assert_eq!(db.data_files().len(), 1);
}

#[test]
fn a_pipe_fails_on_a_late_value_and_names_the_remedy() {
    let db = Scratch::new();
    let outcome = load(&db, SaveMode::Error, &late_surprise("1,1.5,1,1,"));
    assert_fails(outcome, &["pipe, line 200002, column \"a\"", "schema(..)"]);
    assert!(db.snapshot().unwrap().tables().is_empty() && db.data_files().is_empty());
    let outcome = load(&db, SaveMode::Error, &late_surprise("1,1,abc,1,"));
    assert_fails(outcome, &["column \"b\"", "schema(..)"]);
}

#[test]
fn the_first_bad_value_is_the_error_on_any_number_of_threads() {
    let db = Scratch::of_files();
    load(&db, SaveMode::Error, "n,a,b,c,d\n1,1,1,1,1\n").unwrap();
    let text = late_surprise("1,1,x,1,\n") + &"y,1,1,1,\n".repeat(200_000);
    for threads in [1, 4] {
        let write = db.write("t").mode(SaveMode::Overwrite).threads(threads);
        let outcome = write.load([Input::reader("pipe", text.as_bytes())], CopyOptions::new());
        let Err(Error::BadInput(bad)) = outcome else { panic!("{outcome:?}") };
        assert_eq!((bad.line, bad.column.as_deref()), (Some(200_002), Some("b")));
    }
    assert_eq!((read_numbers(db.scan("t")), db.data_files().len()), (vec![1], 1));
}

#[test]
fn many_files_are_one_commit_and_each_has_its_own_header() {
    let db = Scratch::new();
    let files = [
        ("a.csv", "n,x\n1,1\n"),
        ("b.csv", ""),
        ("c.csv", "X;N\r\n0.5;2\r\n"),
        ("d.csv", "n\n3\n"),
    ];
    let result = db
        .write("t")
        .load(files.map(|(name, text)| file(&db, name, text)), CopyOptions::new())
        .unwrap();
    assert_eq!((result.version.0, result.rows), (1, 3));
    assert!(result.notices[0].to_string().ends_with("b.csv: it is empty"));
    assert!(result.notices[1].to_string().contains("d.csv has no column \"x\""));
    let x = array(Float64Array::from(vec![Some(1.0), Some(0.5), None]));
    assert_eq!(read(db.scan("t")), batch([("n", ints(1..4)), ("x", x)]));
}

#[test]
fn text_takes_the_types_of_existing_columns_unless_a_schema_is_given() {
    let db = Scratch::new();
    load(&db, SaveMode::Error, "zip,n\n00501,1\n").unwrap();
    load(&db, SaveMode::Append, "N,zip\n2,10001\n").unwrap();
    load(&db, SaveMode::Overwrite, "day,ZIP\n2026-03-04,10001\n").unwrap();
    assert_eq!(types(&db), ["date", "string"]);

    let with_schema = |mode| {
        let write = db.write("t").mode(mode).schema(parse_schema("zip int32").unwrap());
        write.load([Input::reader("pipe", &b"zip\n1\n"[..])], CopyOptions::new())
    };
    assert_fails(with_schema(SaveMode::Append), &["ZIP", "int32", "string"]);
    with_schema(SaveMode::Overwrite).unwrap();
    assert_eq!(types(&db), ["int32"]);
}

#[test]
fn skipped_blank_rows_and_renamed_columns_are_reported() {
    let result = load(&Scratch::new(), SaveMode::Error, "a,a\n1,2\n,\n\n").unwrap();
    let notices: Vec<_> = result.notices.iter().map(ToString::to_string).collect();
    assert!(
        notices[0].contains("is named \"a_2\"") && notices[1].contains("skipped: 1"),
        "{notices:?}"
    );
}

#[test]
fn progress_ends_at_all_the_rows_and_bytes() {
    let (db, text, mut last) = (Scratch::new(), late_surprise(""), None);
    let write = db.write("t").on_progress(|progress| last = Some((progress.rows, progress.bytes)));
    write.load([Input::reader("pipe", text.as_bytes())], CopyOptions::new()).unwrap();
    assert_eq!(last, Some((200_000, text.len() as u64)));
}

#[test]
fn what_may_be_a_misreading_is_reported_with_its_remedy() {
    for (text, remedy) in [
        ("a,\n1,2\n3,4\n", "is named \"column2\""),
        ("n,m\n1,\"1,234\"\n", "decimal_comma(true)"),
        ("a;b\n1.234;1,5\n", "decimal_comma(true)"),
        ("a\n03/04/2026\n", "date_format(..)"),
        ("1,2\n3,4\n", "header(false)"),
        ("_row_id,a\n1,2\n", "_row_id is ignored"),
    ] {
        let notices = load(&Scratch::new(), SaveMode::Error, text).unwrap().notices;
        assert!(matches!(&notices[..], [only] if only.to_string().contains(remedy)), "{notices:?}");
    }
    let db = Scratch::new();
    assert_eq!(load(&db, SaveMode::Error, "n,s\n1,x\n").unwrap().notices, []);
    assert_fails(load(&db, SaveMode::Overwrite, "n\nx\n"), &["the old table's", "schema(..)"]);
    assert_eq!(
        load(&db, SaveMode::Overwrite, "").unwrap().notices[0].to_string(),
        "pipe: it is empty"
    );
}
