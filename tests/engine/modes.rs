//! The four save modes, alone and in races.

use std::panic::{AssertUnwindSafe, catch_unwind};

use tablehold::TableOption;
use tablehold::arrow::array::{Date32Array, Int32Array, RecordBatch, RecordBatchIterator};
use tablehold::{Error, Notice, SaveMode, Version, parse_schema};

use crate::support::*;

fn unread() -> impl Iterator<Item = RecordBatch> {
    std::iter::from_fn(|| panic!("the input was read"))
}

#[test]
fn every_mode_creates_a_missing_table() {
    let db = Scratch::of_files();
    for (version, mode) in (1..).zip(SaveMode::ALL) {
        let result = db.write(mode.to_string()).mode(*mode).save([numbers(0..3)]).unwrap();
        assert_eq!((result.version, result.rows, result.skipped), (Version(version), 3, false));
        assert_eq!(read_numbers(db.reopen().scan(mode.to_string())), [0, 1, 2]);
    }
}

#[test]
fn error_and_ignore_leave_the_input_unread_and_make_no_version() {
    let db = Scratch::of_files();
    db.write("Owls").save([numbers(0..3)]).unwrap();
    assert!(
        matches!(db.write("OWLS").save(unread()), Err(Error::TableExists(name)) if name == "Owls")
    );
    let result = db.write("owls").mode(SaveMode::Ignore).save(unread()).unwrap();
    assert_eq!((result.version, result.rows, result.skipped), (Version(1), 0, true));
    assert_eq!(db.snapshot().unwrap().version(), Version(1));
}

#[test]
fn append_matches_columns_by_name_and_fills_missing_ones_with_null() {
    let db = Scratch::of_files();
    db.write("t").save([batch([("n", ints([1])), ("Wing", ints([10]))])]).unwrap();
    let append = |rows| db.write("T").mode(SaveMode::Append).save([rows]);
    append(batch([
        ("wing", array(Int32Array::from(vec![20]))),
        ("N", ints([2])),
        ("_row_id", ints([9])),
    ]))
    .unwrap();
    append(numbers(3..4)).unwrap();
    assert_fails(
        append(batch([("n", ints([4])), ("tail", ints([4]))])),
        &["tail", "no such column"],
    );
    let wings = array(tablehold::arrow::array::Int64Array::from(vec![Some(10), Some(20), None]));
    assert_eq!(read(db.scan("t")), batch([("n", ints(1..4)), ("Wing", wings)]));
}

#[test]
fn a_not_null_column_can_be_neither_null_nor_missing() {
    let db = Scratch::of_files();
    db.write("t")
        .schema(parse_schema("n int64, k int32 not null").unwrap())
        .save(Vec::<RecordBatch>::new())
        .unwrap();
    let append = |rows| db.write("t").mode(SaveMode::Append).save([rows]);
    assert_fails(append(numbers(0..1)), &["\"k\"", "not null"]);
    assert_fails(
        append(batch([("k", array(Int32Array::from(vec![None])))])),
        &["\"k\"", "not null"],
    );
}

#[test]
fn overwrite_makes_a_new_table_and_says_which_options_went() {
    let db = Scratch::of_files();
    db.write("Owls")
        .partition_by(["n"])
        .shards(2)
        .description("old")
        .save([numbers(0..3)])
        .unwrap();
    let rows = batch([("day", array(Date32Array::from(vec![1])))]);
    let result = db.write("owls").mode(SaveMode::Overwrite).shards(1).save([&rows]).unwrap();
    assert_eq!(
        result.notices,
        [TableOption::PartitionBy, TableOption::Description].map(Notice::OptionReset)
    );
    let table = db.snapshot().unwrap().table("owls").unwrap();
    assert_eq!((table.name(), table.description(), table.partition_by()), ("Owls", "", vec![]));
    assert_eq!(read(db.scan("owls")), rows);
}

#[test]
fn append_keeps_the_layout_and_says_which_options_differed() {
    let db = Scratch::of_files();
    db.write("t").partition_by(["n"]).description("kept").save([numbers(0..1)]).unwrap();
    let write =
        db.write("t").mode(SaveMode::Append).partition_by(["N"]).shards(3).description("new");
    let notices = write.save([numbers(1..2)]).unwrap().notices;
    assert_eq!(
        notices,
        [TableOption::Sharding, TableOption::Description].map(Notice::OptionIgnored)
    );
    let table = db.snapshot().unwrap().table("t").unwrap();
    assert_eq!((table.description(), table.shard_rows()), ("kept", &[][..]));
}

#[test]
fn no_rows_overwrite_to_an_empty_table_and_append_to_no_version() {
    let db = Scratch::of_files();
    let none = Vec::<RecordBatch>::new;
    assert_fails(db.write("t").save(none()), &["schema"]);
    db.write("t").save([numbers(0..3)]).unwrap();
    assert_eq!(db.write("t").mode(SaveMode::Append).save(none()).unwrap().version, Version(1));
    db.write("t").mode(SaveMode::Overwrite).save(none()).unwrap();
    assert_eq!(read(db.scan("t")), numbers(0..0));

    let schema = parse_schema("day date").unwrap();
    let reader = RecordBatchIterator::new([], schema.clone());
    db.write("t").mode(SaveMode::Overwrite).save_reader(reader).unwrap();
    assert_eq!(read(db.scan("t")), RecordBatch::new_empty(schema));
}

#[test]
fn a_table_can_be_overwritten_from_a_scan_of_itself() {
    let db = Scratch::of_files();
    db.write("t").save([numbers(0..500_000)]).unwrap();
    db.write("t").mode(SaveMode::Overwrite).shards(3).save(db.scan("t").run().unwrap()).unwrap();
    assert_eq!(sorted(read_numbers(db.scan("t"))), Vec::from_iter(0..500_000));
}

#[test]
fn a_source_that_fails_or_panics_leaves_the_rows_and_no_files() {
    let db = Scratch::of_files();
    db.write("t").save([numbers(0..100)]).unwrap();
    let files = db.data_files();
    let overwrite = |fail: fn() -> Result<RecordBatch, &'static str>| {
        let last = std::iter::once_with(|| {
            assert!(db.data_files().len() > files.len(), "nothing was written before the failure");
            assert_eq!(read_numbers(db.reopen().scan("t")), Vec::from_iter(0..100));
            fail()
        });
        let source = (0..40).map(|_| Ok(numbers(0..100_000))).chain(last);
        db.write("t").mode(SaveMode::Overwrite).shards(2).memory(32 << 20).save(source)
    };
    assert!(
        matches!(overwrite(|| Err("offline")), Err(Error::Source(cause)) if cause.to_string() == "offline")
    );
    let panic = catch_unwind(AssertUnwindSafe(|| overwrite(|| panic!("bug")))).unwrap_err();
    assert_eq!(panic.downcast_ref(), Some(&"bug"));

    assert_eq!((read_numbers(db.scan("t")), db.data_files()), (Vec::from_iter(0..100), files));
    assert!(!db.path().join("t/shard-0").exists());
    db.write("t").mode(SaveMode::Append).save([numbers(100..101)]).unwrap();
}

#[test]
fn of_racing_creators_the_loser_gets_what_its_mode_says() {
    let race = |mode| {
        let db = Scratch::of_files();
        let rival = || db.reopen().write("t").save([numbers(0..1)]);
        let outcome = db.write("t").mode(mode).save(after(numbers(1..2), rival));
        (
            outcome.map(|result| result.skipped).ok(),
            read_numbers(db.scan("t")),
            db.data_files().len(),
        )
    };
    assert_eq!(race(SaveMode::Error), (None, vec![0], 1));
    assert_eq!(race(SaveMode::Ignore), (Some(true), vec![0], 1));
    assert_eq!(race(SaveMode::Append), (Some(false), vec![0, 1], 2));
    assert_eq!(race(SaveMode::Overwrite), (Some(false), vec![1], 2));
}

#[test]
fn an_append_follows_an_overwrite_that_changed_the_layout() {
    let db = Scratch::of_files();
    db.write("t").save([numbers(0..1)]).unwrap();
    let wider = batch([("extra", ints([0])), ("n", ints([5]))]);
    let rival = || db.write("t").mode(SaveMode::Overwrite).partition_by(["n"]).save([wider]);
    db.write("t").mode(SaveMode::Append).save(after(numbers(6..8), rival)).unwrap();
    assert_eq!(read_numbers(db.scan("t")), [5, 6, 7]);
    assert_eq!(db.snapshot().unwrap().table("t").unwrap().partitions().len(), 3);
    assert_eq!(db.data_files().len(), 4);
}

#[test]
fn an_append_conflicts_with_an_overwrite_that_its_rows_do_not_fit() {
    let db = Scratch::of_files();
    db.write("t").save([numbers(0..1)]).unwrap();
    let other = batch([("n", array(Date32Array::from(vec![1])))]);
    let rival = || db.write("t").mode(SaveMode::Overwrite).save([&other]);
    let outcome = db.write("t").mode(SaveMode::Append).save(after(numbers(6..8), rival));
    assert!(matches!(outcome, Err(Error::Conflict { .. })), "{outcome:?}");
    assert_eq!((read(db.scan("t")), db.data_files().len()), (other, 2));
}

#[test]
fn threads_and_handles_append_at_once_through_checkpoints() {
    let folder = tempfile::tempdir().unwrap();
    let open = || tablehold::Database::options().log_bytes(16 << 10).open(folder.path()).unwrap();
    std::thread::scope(|scope| {
        for handle in 0..3 {
            scope.spawn(move || {
                let db = open();
                let append =
                    |n| db.write("t").mode(SaveMode::Append).save([numbers(n..n + 1)]).unwrap();
                std::thread::scope(|scope| {
                    for first in [handle * 40, handle * 40 + 20] {
                        scope.spawn(move || (first..first + 20).for_each(|n| drop(append(n))));
                    }
                });
            });
        }
    });
    assert_eq!(sorted(read_numbers(open().scan("t"))), Vec::from_iter(0..120));
    assert_eq!(open().snapshot().unwrap().version(), Version(120));
}

#[test]
fn ignore_says_which_options_differed() {
    let db = Scratch::new();
    let ignore = || db.write("t").mode(SaveMode::Ignore).description("new");
    let raced = ignore().save(after(numbers(1..2), || db.write("t").save([numbers(0..1)])));
    for result in [raced, ignore().save(unread())] {
        assert_eq!(result.unwrap().notices, [Notice::OptionIgnored(TableOption::Description)]);
    }
}

#[test]
fn the_row_id_and_the_layout_are_kept_by_an_append_and_reset_by_an_overwrite() {
    let db = Scratch::new();
    db.write("t").shards(2).public_row_id(true).save([numbers(0..1)]).unwrap();
    let append = db.write("t").mode(SaveMode::Append).partition_by(["n"]).public_row_id(false);
    let notices = append.save([numbers(1..2)]).unwrap().notices;
    assert_eq!(
        notices,
        [TableOption::PartitionBy, TableOption::PublicRowId].map(Notice::OptionIgnored)
    );
    let table = || db.snapshot().unwrap().table("t").unwrap();
    assert!(table().public_row_id() && table().partition_by().is_empty());

    let notices = db.write("t").mode(SaveMode::Overwrite).save([numbers(2..3)]).unwrap().notices;
    assert_eq!(notices, [TableOption::Sharding, TableOption::PublicRowId].map(Notice::OptionReset));
    assert_eq!((read(db.scan("t")), table().shard_rows().len()), (numbers(2..3), 0));
}
