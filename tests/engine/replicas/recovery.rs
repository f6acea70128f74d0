//! Getting a database or a file back from a replica.

use std::fs;
use std::time::Duration;

use tablehold::vfs::FileSystem;
use tablehold::{Database, Error, Result, SaveMode, Version, col};
use tablehold_sim::{Disk, Fault};

use super::{beside, open, recovery, replicate, simulated};
use crate::steps::{DAY, append, overwrite, vacuum};
use crate::support::*;

#[test]
fn every_version_comes_back_with_its_history_keys_and_settings() {
    for db in Scratch::both() {
        keyed(&db, [(1, 10), (2, 20)]);
        replicate(&db);
        db.write("t").upsert().save([pairs([(2, 21), (3, 30)])]).unwrap();
        db.compact("t").run().unwrap();
        db.delete("t", col("id").eq(1)).unwrap();
        db.restore("t", Version(1)).unwrap();
        db.set_retention(Some(DAY)).unwrap();
        let latest = replicate(&db).version;

        for version in (1..=latest.0).map(Version) {
            let name = format!("at-{version}");
            let done = recovery(&db, &name).version(version).run().unwrap();
            assert_eq!((done.version, done.oldest_version), (version, Version(0)));
            let expected = read_pairs(db.snapshot_at(version).unwrap().scan("t"));
            assert_eq!(read_pairs(open(&db, &name).scan("t")), expected);
            assert_eq!(Database::options().verify(beside(&db, &name)).unwrap().damaged, []);
        }
        let back = open(&db, &format!("at-{latest}"));
        assert_eq!(back.history(None, 99).unwrap(), db.history(None, 99).unwrap());
        assert_eq!(show_changes(&back, "t", 0), show_changes(&db, "t", 0));
        assert_eq!(
            (back.status().unwrap().retention, required(back.path())),
            (Some(DAY), required(db.path()))
        );
        assert_duplicate(back.write("t").mode(SaveMode::Append).save([pairs([(2, 0)])]), 2);

        assert_eq!(recovery(&db, "bare").history(false).run().unwrap().oldest_version, latest);
        assert_eq!(get(&open(&db, "bare"), 2), Some(20));
    }
}

#[test]
fn a_time_gives_the_version_that_the_database_gives_unless_it_is_in_a_gap() {
    let disk = Disk::new(0);
    let (db, now) = (simulated(&disk).open("/db").unwrap(), || disk.process().now());
    let mut times = vec![now()];
    for n in 1..=8 {
        disk.pass_time(Duration::from_secs(600));
        overwrite(&db, n);
        disk.pass_time(Duration::from_secs(600));
        times.push(now());
        if n == 6 {
            vacuum(&db);
        }
        if !(4..=6).contains(&n) {
            db.replicate("/replica").run().unwrap();
        }
    }
    let as_of =
        |at: usize| simulated(&disk).recover("/replica", format!("/{at}")).as_of(times[at]).run();
    for at in [1, 2, 6, 7, 8] {
        assert_eq!(as_of(at).unwrap().version, Version(at as u64));
    }
    assert_fails(as_of(0), &["before the database's first commit"]);
    assert_fails(as_of(4), &["lacks versions 4 to 5", "version 3 or 6"]);
}

#[test]
fn any_changed_byte_or_missing_object_stops_a_recovery_and_leaves_nothing() {
    let disk = Disk::new(0);
    let db = simulated(&disk).open("/db").unwrap();
    keyed(&db, [(1, 10), (2, 20)]);
    db.replicate("/replica").run().unwrap();
    let files = disk
        .files()
        .into_iter()
        .filter(|it| it.starts_with("/replica") && !it.ends_with("replica.lock"));
    let files = Vec::from_iter(files);
    assert_eq!(files.len(), 4);
    for path in files {
        let length = disk.read(&path).unwrap().len();
        for at in 0..length + 2 {
            let disk = disk.copy(0);
            disk.damage(&path, |bytes| match at.checked_sub(length) {
                None => bytes[at] ^= 1,
                Some(0) => bytes.push(0),
                Some(_) => bytes.truncate(length - 1),
            })
            .unwrap();
            let outcome = simulated(&disk).recover("/replica", "/new").run();
            assert!(
                matches!(&outcome, Err(Error::Damaged(it)) if it.path == path),
                "{at}: {outcome:?}"
            );
            assert!(disk.process().list("/new".as_ref()).is_err());
        }
        let disk = disk.copy(0);
        disk.process().remove_file(&path).unwrap();
        assert!(simulated(&disk).recover("/replica", "/new").run().is_err());
    }
}

#[test]
fn no_empty_database_is_made_where_a_recovery_was_cut_off() {
    let disk = Disk::new(0);
    let db = simulated(&disk).open("/db").unwrap();
    append(&db, 1);
    db.replicate("/replica").run().unwrap();
    disk.inject(disk.operations() + 60, Fault::Kill);
    simulated(&disk).recover("/replica", "/new").run().unwrap_err();
    assert_fails(simulated(&disk).open("/new"), &["a recovery into /new", "cut off"]);
    simulated(&disk).recover("/replica", "/new").run().unwrap();
}

#[test]
fn damaged_and_missing_files_are_mended_and_the_rest_is_listed() -> Result<()> {
    let db = Scratch::of_files();
    let rows = |from| batch([("n", ints(from..from + 3)), ("p", ints(from..from + 3))]);
    db.write("t").partition_by(["p"]).save([rows(0)])?;
    replicate(&db);
    db.write("t").mode(SaveMode::Append).save([rows(3)])?;
    let files = db.data_files();
    fs::write(&files[0], "rot").unwrap();
    fs::remove_dir_all(files[1].parent().unwrap()).unwrap();
    fs::write(&files[5], "rot").unwrap();

    let done = db.mend(beside(&db, "replica"))?;
    assert_eq!(Vec::from_iter(done.files.iter().map(|it| db.path().join(it))), files[..2]);
    let [left] = &done.damaged[..] else { panic!("{done:?}") };
    assert!(left.path == files[5] && left.reason.ends_with("the replica lacks this file"));
    assert_eq!(
        (sorted(read_numbers(db.scan("t").filter(col("p").lt(5)))), db.data_files()),
        (vec![0, 1, 2, 3, 4], files)
    );
    Ok(())
}

#[test]
fn a_mend_that_is_cut_off_can_run_again_and_one_that_ends_is_durable() {
    let first = Disk::new(0);
    let db = simulated(&first).open("/db").unwrap();
    append(&db, 1);
    db.replicate("/replica").run().unwrap();
    drop(db);
    let file = first.files().into_iter().find(|it| it.starts_with("/db/t")).unwrap();
    first.damage(&file, |bytes| bytes[9] ^= 1).unwrap();
    let mut finished = 0;
    for seed in 0.. {
        let disk = first.copy(seed);
        let db = simulated(&disk).open("/db").unwrap();
        disk.inject(
            disk.operations() + seed / 2,
            [Fault::PowerCut, Fault::IoError][seed as usize % 2],
        );
        let is_done = db.mend("/replica").is_ok_and(|it| it.damaged.is_empty());
        disk.repair();
        disk.cut_power();
        let db = simulated(&disk).open("/db").unwrap();
        let again = db.mend("/replica").unwrap();
        assert!(again.damaged.is_empty() && (again.files.is_empty() || !is_done), "seed {seed}");
        assert_eq!(read_numbers(db.scan("t")), [1]);
        vacuum(&db);
        assert_eq!(disk.files().iter().filter(|it| it.starts_with("/db/t")).count(), 1);
        finished += u32::from(is_done && seed % 2 == 0);
        if finished == 20 {
            return;
        }
    }
}
