//! Feeding a replica: what is copied, what is kept, and what a replicator outlasts.

use std::fs;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tablehold::vfs::FileSystem;
use tablehold::{Database, Error, MaintenanceTask, SaveMode, Version};
use tablehold_sim::Disk;

use super::{beside, bytes_under, open, recovery, replicate, simulated};
use crate::steps::{DAY, append, overwrite, vacuum};
use crate::support::*;

#[test]
fn only_what_is_new_is_copied_and_the_database_keeps_its_format() {
    let db = Scratch::of_files();
    (0..3).for_each(|n| _ = append(&db, n));
    assert_eq!(replicate(&db).files, 3);
    let before = bytes_under(&beside(&db, "replica"));
    let again = replicate(&db);
    assert_eq!((again.version, again.files, again.bytes), (Version(3), 0, 0));
    assert!(bytes_under(&beside(&db, "replica")) == before);

    append(&db, 3);
    db.restore("t", Version(2)).unwrap();
    assert_eq!((replicate(&db).files, required(db.path())), (1, vec![]));
}

#[test]
fn after_too_long_a_stop_it_catches_up_and_says_which_versions_it_lacks() {
    let db = Scratch::of_files();
    append(&db, 1);
    replicate(&db);
    (2..6).for_each(|n| _ = append(&db, n));
    vacuum(&db);
    append(&db, 6);
    let done = replicate(&db);
    assert_eq!(
        (done.version, done.missing, done.files),
        (Version(6), vec![Version(2)..=Version(4)], 5)
    );

    assert_fails(recovery(&db, "none").version(Version(3)).run(), &["lacks versions 2 to 4"]);
    assert_fails(recovery(&db, "none").version(Version(7)).run(), &["no version 7", "latest is 6"]);
    assert!(!beside(&db, "none").exists());
    recovery(&db, "old").version(Version(1)).run().unwrap();
    assert_eq!(recovery(&db, "new").run().unwrap().oldest_version, Version(5));
    assert_eq!(read_numbers(open(&db, "old").scan("t")), [1]);
    assert_eq!(read_numbers(open(&db, "new").scan("t")), [1, 2, 3, 4, 5, 6]);
}

#[test]
fn a_follower_keeps_what_it_has_not_copied_from_vacuum_and_few_objects() {
    let disk = Disk::new(0);
    let db = simulated(&disk).inline_bytes(1 << 10).log_bytes(1 << 20).open("/db").unwrap();
    let mut last = None;
    let followed = db.replicate("/replica").follow(|round| {
        let round = last.insert(round.unwrap());
        let n = round.version.0 as i64;
        (n..n + 3).for_each(|n| _ = overwrite(&db, n));
        assert_eq!((vacuum(&db), &round.missing[..]), (round.version, &[][..]));
        if n < 300 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    followed.unwrap();
    assert!(disk.files().iter().filter(|it| it.starts_with("/replica")).count() < 20);
    for version in [1, 100, 299, 300] {
        let path = format!("/at-{version}");
        simulated(&disk).recover("/replica", &path).version(Version(version)).run().unwrap();
        assert_eq!(
            read_numbers(simulated(&disk).open(&path).unwrap().scan("t")),
            [version as i64 - 1]
        );
    }
}

#[test]
fn a_follower_outlasts_a_failing_disk_and_lets_vacuum_go_on_after_a_day() {
    let disk = Disk::new(0);
    let db = simulated(&disk).open("/db").unwrap();
    let (process, mut round) = (disk.process(), 0);
    let followed = db.replicate("/replica").follow(|outcome| {
        round += 1;
        let problems = db.status().unwrap().problems;
        assert_eq!(
            problems.iter().any(|it| it.task == MaintenanceTask::Replication),
            outcome.is_err()
        );
        (0..2).for_each(|n| _ = overwrite(&db, n));
        match (round, outcome) {
            (1, Ok(_)) => process.rename("/replica".as_ref(), "/unmounted".as_ref()).unwrap(),
            (2, Err(_)) => assert_eq!(vacuum(&db), Version(0)),
            (3, Err(_)) => disk.pass_time(2 * DAY),
            (4, Err(error)) => {
                assert!(error.to_string().contains("the replica is gone"), "{error}");
                assert_eq!(vacuum(&db), Version(8));
                process.rename("/unmounted".as_ref(), "/replica".as_ref()).unwrap();
            }
            (5, Ok(done)) => {
                assert_eq!(
                    (done.version, done.missing),
                    (Version(8), vec![Version(1)..=Version(7)])
                );
                return ControlFlow::Break(());
            }
            other => panic!("{other:?}"),
        }
        ControlFlow::Continue(())
    });
    followed.unwrap();
}

#[test]
fn a_replica_keeps_to_its_own_retention_and_remembers_it() {
    let disk = Disk::new(0);
    let db = simulated(&disk).open("/db").unwrap();
    db.replicate("/replica").retain(8 * DAY).run().unwrap();
    for day in 1..=30 {
        disk.pass_time(DAY);
        overwrite(&db, day);
        let done = db.replicate("/replica").run().unwrap();
        vacuum(&db);
        assert!((day - 9..=(day - 8).max(0)).contains(&(done.oldest_version.0 as i64)), "{done:?}");
        assert!(done.missing.is_empty());
    }
    let data_files = || {
        let is_data = |it: &&PathBuf| {
            it.starts_with("/replica") && it.extension().is_some_and(|it| it == "parquet")
        };
        disk.files().iter().filter(is_data).count()
    };
    assert!((9..=10).contains(&data_files()));
    let recover = |version| {
        simulated(&disk).recover("/replica", format!("/{version}")).version(Version(version)).run()
    };
    recover(22).unwrap();
    assert!(matches!(recover(20), Err(Error::Expired { .. })));

    assert_eq!(
        db.replicate("/replica").retain(Duration::ZERO).run().unwrap().oldest_version,
        Version(30)
    );
    assert_eq!((data_files(), recover(30).unwrap().files), (1, 1));
}

#[test]
fn a_file_that_a_restore_brings_back_outlives_the_versions_that_it_came_from() {
    let disk = Disk::new(0);
    let db = simulated(&disk).open("/db").unwrap();
    // In the first round the replica has dropped the file by then, and in the second it has not.
    for (n, retain) in [(1, Duration::ZERO), (2, DAY)] {
        let kept = overwrite(&db, n);
        overwrite(&db, 0);
        db.replicate("/replica").retain(retain).run().unwrap();
        disk.pass_time(2 * DAY);
        let restored = db.restore("t", kept).unwrap().version;
        overwrite(&db, 0);
        assert_eq!(
            db.replicate("/replica").retain(DAY).run().unwrap().oldest_version.0,
            restored.0 - 1
        );
        simulated(&disk).recover("/replica", format!("/{n}")).version(restored).run().unwrap();
        assert_eq!(read_numbers(simulated(&disk).open(format!("/{n}")).unwrap().scan("t")), [n]);
    }
}

#[test]
fn a_damaged_file_is_not_copied() {
    let db = Scratch::of_files();
    append(&db, 1);
    let file = &db.data_files()[0];
    let mut bytes = fs::read(file).unwrap();
    bytes[9] ^= 1;
    fs::write(file, bytes).unwrap();
    assert!(
        matches!(db.replicate(beside(&db, "replica")).run(), Err(Error::Damaged(it)) if it.path == *file)
    );
    assert_eq!(db.status().unwrap().problems[0].task, MaintenanceTask::Replication);
}

#[test]
fn the_status_says_how_far_a_replica_is_behind_until_it_is_forgotten() {
    let disk = Disk::new(0);
    let db = simulated(&disk).open("/db").unwrap();
    let behind = || {
        let [it] = &db.status().unwrap().replicas[..] else { panic!() };
        (
            it.destination.clone(),
            it.version.unwrap().0,
            it.versions_behind,
            it.lag.unwrap().as_secs() / 3600,
        )
    };
    append(&db, 1);
    db.replicate("/replica").run().unwrap();
    disk.pass_time(DAY);
    assert_eq!(behind(), ("/replica".to_owned(), 1, 0, 0));
    (2..4).for_each(|n| _ = append(&db, n));
    disk.pass_time(DAY);
    assert_eq!(behind(), ("/replica".to_owned(), 1, 2, 24));
    vacuum(&db);
    assert_eq!(behind(), ("/replica".to_owned(), 1, 2, 48));

    db.forget_replica("/replica").unwrap();
    assert!(db.status().unwrap().replicas.is_empty());
    assert_fails(db.forget_replica("/replica"), &["feeds no replica"]);
}

#[test]
fn a_handle_that_may_only_read_replicates_and_changes_no_byte() {
    let db = Scratch::new();
    let reader = Database::options().read_only(true).open(db.path()).unwrap();
    for n in 1..3 {
        let (version, before) = (append(&db, n), bytes_under(db.path()));
        assert_eq!(reader.replicate(beside(&db, "replica")).run().unwrap().version, version);
        assert!(bytes_under(db.path()) == before);
    }
}

/// A simulated database, and the warnings that it has given.
fn listening(disk: &Disk) -> (Database, Arc<Mutex<String>>) {
    let heard = Arc::new(Mutex::new(String::new()));
    let shared = heard.clone();
    let options = simulated(disk).on_warning(move |it| *shared.lock() += &it.to_string());
    (options.log_bytes(4 << 20).open("/db").unwrap(), heard)
}

#[test]
fn a_replica_that_was_unmounted_or_forgotten_for_a_while_is_still_its_databases() {
    let disk = Disk::new(0);
    let ((db, heard), process) = (listening(&disk), disk.process());
    append(&db, 1);
    db.replicate("/replica").run().unwrap();
    process.rename("/replica".as_ref(), "/unmounted".as_ref()).unwrap();
    db.replicate("/replica").run().unwrap();
    assert!(heard.lock().contains("is not the one that was there before"));
    assert_eq!(db.status().unwrap().replicas.len(), 1);
    db.forget_replica("/replica").unwrap();

    (2..5).for_each(|n| _ = append(&db, n));
    vacuum(&db);
    assert_eq!(db.replicate("/unmounted").run().unwrap().version, Version(4));
    assert!(heard.lock().contains("/unmounted lacks versions 2 to 3"));
}

#[test]
fn a_replicator_goes_on_past_a_damaged_log_or_base() {
    for (extension, retain) in [("log", Duration::MAX), ("base", 8 * DAY)] {
        let disk = Disk::new(0);
        let (db, heard) = listening(&disk);
        for n in 1..=20 {
            disk.pass_time(DAY);
            overwrite(&db, n);
            db.replicate("/replica").retain(retain).run().unwrap();
            if n == 10 {
                let path = disk
                    .files()
                    .into_iter()
                    .rfind(|it| it.extension().is_some_and(|it| it == extension));
                disk.damage(path.unwrap(), |bytes| bytes[5] ^= 1).unwrap();
            }
        }
        assert!(heard.lock().contains("has lost some of its history"), "{extension}");
        assert_eq!(
            simulated(&disk).recover("/replica", "/new").history(false).run().unwrap().version,
            Version(20)
        );
    }
}

#[test]
fn a_shorter_retention_makes_room_in_a_destination_that_is_full() {
    let disk = Disk::new(0);
    let db = simulated(&disk).open("/db").unwrap();
    let mut random = fastrand::Rng::with_seed(0);
    let mut load = |rows| {
        let rows = batch([("n", ints((0..rows).map(|_| random.i64(..))))]);
        db.write("t").mode(SaveMode::Overwrite).threads(1).save([rows]).unwrap().version
    };
    load(20_000);
    load(1);
    db.replicate("/replica").run().unwrap();
    let latest = load(10_000);
    disk.limit_space(20_000);
    assert!(matches!(db.replicate("/replica").run(), Err(Error::Io { .. })));
    assert_eq!(db.replicate("/replica").retain(Duration::ZERO).run().unwrap().version, latest);
}

#[test]
fn objects_that_a_replica_has_lost_are_stored_again_or_warned_of() {
    for (extension, is_warned) in [("parquet", false), ("log", true)] {
        let disk = Disk::new(0);
        let (db, heard) = listening(&disk);
        append(&db, 1);
        db.replicate("/replica").run().unwrap();
        for path in disk.files().iter().filter(|it| it.starts_with("/replica")) {
            if path.extension().is_some_and(|it| it == extension) {
                disk.process().remove_file(path).unwrap();
            }
        }
        db.replicate("/replica").run().unwrap();
        assert_eq!(heard.lock().contains("has lost 1 of its objects"), is_warned);
        simulated(&disk).recover("/replica", "/new").history(!is_warned).run().unwrap();
        assert_eq!(read_numbers(simulated(&disk).open("/new").unwrap().scan("t")), [1]);
    }
}

#[test]
fn a_file_that_both_have_lost_does_not_keep_new_commits_from_the_replica() {
    let disk = Disk::new(0);
    let (db, heard) = listening(&disk);
    append(&db, 1);
    db.replicate("/replica").run().unwrap();
    for path in disk.files().iter().filter(|it| it.extension().is_some_and(|it| it == "parquet")) {
        disk.process().remove_file(path).unwrap();
    }
    let version = overwrite(&db, 2);
    assert_eq!(db.replicate("/replica").run().unwrap().version, version);
    assert!(heard.lock().contains("has lost 1 of its objects"));
}
