//! Renaming a table.

use std::time::Duration;

use tablehold::{
    Database, Error, Isolation, MergeOptions, Operation, Result, SaveMode, Version, WriteResult,
    col,
};

use crate::support::*;

fn rename(db: &Database, old: &str, new: &str) -> Result<WriteResult> {
    db.alter(old).rename_table(new).run()
}

#[test]
fn a_table_keeps_its_rows_key_load_ids_and_tombstones() {
    for db in Scratch::both() {
        let first = || pairs([(1, 10), (2, 20)]);
        db.write("old").primary_key(["id"]).load_id("may").save([first()]).unwrap();
        let feed = || MergeOptions::new().sequence_by("n").delete_when(col("n").eq(30));
        db.merge("old", feed()).save([pairs([(2, 30)])]).unwrap();
        let files = db.data_files();
        rename(&db, "OLD", "t").unwrap();
        assert_eq!(db.data_files(), files);
        assert_eq!(required(db.path()), ["primary-keys", "renamed-tables"]);

        let db = db.reopen();
        assert!(matches!(db.scan("old").count(), Err(Error::NoSuchTable(_))));
        let append = || db.write("t").mode(SaveMode::Append);
        assert!(append().load_id("may").save([first()]).unwrap().skipped);
        assert_duplicate(append().save([first()]), 1);
        db.merge("t", feed()).save([pairs([(2, 29)])]).unwrap();
        db.vacuum().retain(Duration::ZERO).run().unwrap();
        assert_eq!((get(&db, 1), get(&db, 2)), (Some(10), None));
    }
}

#[test]
fn a_name_must_be_free_and_valid() {
    let db = Scratch::new();
    for name in ["a", "b"] {
        db.write(name).save([numbers(0..1)]).unwrap();
    }
    assert!(matches!(rename(&db, "a", "B"), Err(Error::TableExists(_))));
    assert!(matches!(rename(&db, "c", "d"), Err(Error::NoSuchTable(_))));
    assert_fails(rename(&db, "a", ""), &["name"]);
    let tx = db.begin(Isolation::Serializable).unwrap();
    assert_fails(tx.alter("a").rename_table("c").run(), &["transaction"]);
    assert_eq!(rename(&db, "a", "a").unwrap().version, Version(2));
    assert!(required(db.path()).is_empty());

    rename(&db, "a", "A").unwrap();
    assert_eq!(db.snapshot().unwrap().table("a").unwrap().name(), "A");
}

#[test]
fn the_past_is_followed_through_renames() {
    for db in Scratch::both() {
        db.write("a").save([pairs([(1, 10)])]).unwrap();
        db.alter("a").primary_key(["id"]).rename_table("b").run().unwrap();
        db.write("b").mode(SaveMode::Append).save([pairs([(2, 20)])]).unwrap();
        rename(&db, "b", "t").unwrap();
        assert_eq!(db.history(Some("t"), 1).unwrap()[0].tables[0].operation, Operation::Rename);
        assert_eq!(read_pairs(db.snapshot_at(Version(1)).unwrap().scan("a")), [(1, 10)]);
        let columns = "id int64, n int64, _change string, _version int64";
        assert_eq!(show_changes(&db, "t", 0), format!("{columns} | 1 10 insert 1 | 2 20 insert 3"));
        assert_eq!(show_changes(&db, "a", 1), format!("{columns} | 1 10 delete 2"));

        // As for any restore, the table keeps its present key.
        db.restore("t", Version(1)).unwrap();
        assert_eq!((get(&db, 1), get(&db, 2)), (Some(10), None));
        db.restore("b", Version(3)).unwrap();
        db.drop_table("t").unwrap();
        db.vacuum().retain(Duration::ZERO).run().unwrap();
        assert_eq!(read_pairs(db.reopen().scan("b")), [(1, 10), (2, 20)]);
    }
}

#[test]
fn a_write_that_races_a_rename_is_not_lost() {
    for db in Scratch::both() {
        db.write("a").save([numbers(0..2)]).unwrap();
        let tx = db.begin(Isolation::Serializable).unwrap();
        tx.delete("a", col("n").eq(0)).unwrap();
        let racing = after(numbers(2..3), || rename(&db.reopen(), "a", "b"));
        db.write("a").mode(SaveMode::Append).save(racing).unwrap();
        assert!(matches!(tx.commit(), Err(Error::Conflict { .. })));
        assert_eq!(["a", "b"].map(|it| read_numbers(db.scan(it))), [vec![2], vec![0, 1]]);
    }
}

#[test]
fn a_compaction_moves_the_files_to_the_new_folder() {
    let db = Scratch::of_files();
    db.write("a").save([numbers(0..2)]).unwrap();
    rename(&db, "a", "b").unwrap();
    db.compact("b").run().unwrap();
    db.vacuum().retain(Duration::ZERO).run().unwrap();
    let [file] = &db.data_files()[..] else { panic!("{:?}", db.data_files()) };
    assert!(file.starts_with(db.path().join("b")));
    assert_eq!(read_numbers(db.scan("b")), [0, 1]);
}

#[test]
fn two_tables_can_share_files_after_a_restore_of_the_old_name() {
    let db = Scratch::of_files();
    keyed(&db, [(1, 10)]);
    rename(&db, "t", "u").unwrap();
    db.restore("t", Version(1)).unwrap();
    let copy = db.outside.path().join("copy");
    db.backup(&copy).unwrap();
    let copy = Database::open(copy).unwrap();
    assert_eq!((get(&copy, 1), read_pairs(copy.scan("u"))), (Some(10), vec![(1, 10)]));
}

#[test]
fn a_row_is_deleted_with_the_values_of_a_column_that_a_rename_dropped() {
    let db = Scratch::new();
    db.write("a").save([pairs([(1, 10)])]).unwrap();
    db.alter("a").drop_column("n").rename_table("b").run().unwrap();
    db.restore("b", Version(1)).unwrap();
    let rows = "1 10 delete 3 | 1 10 insert 1 | 1 10 insert 3";
    assert!(show_changes(&db, "b", 0).ends_with(rows), "{}", show_changes(&db, "b", 0));
}

#[test]
fn a_load_that_a_salvage_loses_after_a_rename_can_run_again() {
    let db = Scratch::of_files();
    let load = |db: &Database, table, id, rows| {
        db.write(table).mode(SaveMode::Append).load_id(id).save([numbers(rows)]).unwrap().skipped
    };
    load(&db, "a", "may", 0..1);
    let lost = db.data_files().remove(0);
    load(&db, "a", "june", 1..2);
    rename(&db, "a", "b").unwrap();
    std::fs::remove_file(lost).unwrap();
    let copy = db.outside.path().join("copy");
    Database::options().salvage_skip_damaged(db.path(), &copy).unwrap();
    let copy = Database::open(copy).unwrap();
    assert_eq!([load(&copy, "b", "may", 0..1), load(&copy, "b", "june", 1..2)], [false, true]);
}
