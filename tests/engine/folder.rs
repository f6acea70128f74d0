//! The database as a folder: opening, moving, and what it keeps.

use std::fs;
use std::path::Path;
use std::time::Duration;

use tablehold::vfs::{FileSystem, LockKind, OpenMode, RealDisk};
use tablehold::{Database, Error, SaveMode};

use crate::support::*;

fn contents(folder: &Path) -> Vec<Vec<u8>> {
    files_under(folder).iter().map(|path| fs::read(path).unwrap()).collect()
}

#[test]
fn a_closed_folder_can_be_moved() {
    let outside = tempfile::tempdir().unwrap();
    let (old, new) = (outside.path().join("deep/old"), outside.path().join("new"));
    Database::open(&old).unwrap().write("t").save([numbers(0..3)]).unwrap();
    fs::rename(old, &new).unwrap();
    assert_eq!(read_numbers(Database::open(new).unwrap().scan("t")), [0, 1, 2]);
}

#[test]
fn a_missing_database_is_created_only_when_asked() {
    let outside = tempfile::tempdir().unwrap();
    let outcome = Database::options().create(false).open(outside.path().join("db"));
    assert!(matches!(outcome, Err(Error::NoSuchDatabase(_))));
    assert_eq!(fs::read_dir(outside.path()).unwrap().count(), 0);
}

#[test]
fn a_read_only_handle_changes_no_byte() {
    let folder = tempfile::tempdir().unwrap();
    Database::open(folder.path()).unwrap().write("t").save([numbers(0..3)]).unwrap();
    let before = contents(folder.path());
    let db = Database::options().read_only(true).open(folder.path()).unwrap();
    assert_eq!(read_numbers(db.scan("t")), [0, 1, 2]);
    assert!(matches!(db.write("u").save([numbers(0..1)]), Err(Error::ReadOnly)));
    drop(db);
    assert_eq!(contents(folder.path()), before);
}

#[test]
fn a_later_format_or_an_unknown_feature_is_refused_by_name_untouched() {
    for (body, named) in [
        ("tablehold format 2\n", "format version 2"),
        ("tablehold format 1\nid 1\nrequires hovering\n", "hovering"),
    ] {
        let db = Scratch::of_files();
        let text = format!("{body}crc32 {:08x}\n", crc32fast::hash(body.as_bytes()));
        fs::write(db.path().join("_tablehold/format"), text).unwrap();
        let before = contents(db.path());
        assert_fails(Database::open(db.path()), &["later release", named]);
        assert_eq!(contents(db.path()), before);
    }
}

#[test]
fn a_database_that_lost_a_control_file_is_not_created_anew() {
    for name in ["format", "checkpoint", "log/0000000000000000.wal"] {
        let db = Scratch::of_files();
        db.write("t").save([numbers(0..3)]).unwrap();
        fs::remove_file(db.path().join("_tablehold").join(name)).unwrap();
        assert_fails(Database::open(db.path()), &[name, "missing"]);
    }
}

#[test]
fn checkpoints_keep_the_log_short_and_a_lagging_handle_catches_up() {
    let folder = tempfile::tempdir().unwrap();
    let open = || Database::options().log_bytes(32 << 10).open(folder.path()).unwrap();
    let (db, lagging) = (open(), open());
    for n in 0..100 {
        db.write("t").mode(SaveMode::Append).save([numbers(n..n + 1)]).unwrap();
    }
    assert!(files_under(&folder.path().join("_tablehold/log")).len() <= 3);
    for handle in [lagging, open()] {
        assert_eq!(read_numbers(handle.scan("t")), Vec::from_iter(0..100));
    }
}

#[test]
fn a_commit_past_its_limit_is_refused_and_the_log_goes_on() {
    let db = Scratch::new();
    let write = db.write("t").description("x".repeat(512 << 20));
    assert_fails(write.save([numbers(0..1)]), &["limit of 512 MiB"]);
    assert_eq!(db.write("t").save([numbers(0..1)]).unwrap().version.0, 1);
}

#[test]
fn a_handle_whose_folder_was_replaced_neither_commits_nor_harms_the_new_one() {
    let scratch = Scratch::new();
    let (db, path, backup) =
        (scratch.reopen(), scratch.path(), scratch.outside.path().join("backup"));
    db.write("t").save([numbers(0..1)]).unwrap();
    db.backup(&backup).unwrap();
    db.write("t").mode(SaveMode::Overwrite).save([numbers(1..2)]).unwrap();
    fs::remove_dir_all(path).unwrap();
    fs::rename(backup, path).unwrap();

    let before = contents(path);
    let late = db.write("t").mode(SaveMode::Append).save([numbers(2..3)]);
    assert!(matches!(late, Err(Error::MustReopen(_))));
    assert!(db.vacuum().retain(Duration::ZERO).run().is_err());
    assert!(matches!(db.publish("t"), Err(Error::MustReopen(_))));
    drop(db);
    assert_eq!(contents(path), before);
    assert_eq!(read_numbers(scratch.reopen().scan("t")), [0]);
}

#[test]
fn whoever_changes_the_format_can_tell_that_it_is_alone_and_keep_others_out() {
    let (db, byte) = (Scratch::new(), (1 << 62) - 2..1 << 62);
    let path = db.outside.path().join("other");
    let open = || Database::options().read_only(true).lock_timeout(Duration::ZERO).open(&path);
    db.backup(&path).unwrap();
    let pins = RealDisk.open(&path.join("_tablehold/pins"), OpenMode::Write).unwrap();
    let reader = open().unwrap();
    assert!(!pins.try_lock_range(LockKind::Exclusive, byte.clone()).unwrap());
    drop(reader);
    assert!(pins.try_lock_range(LockKind::Exclusive, byte).unwrap());
    assert!(matches!(open(), Err(Error::Busy { .. })));
}
