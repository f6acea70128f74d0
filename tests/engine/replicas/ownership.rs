//! Who may feed a replica: one database, one replicator, and a release that knows its format.

use std::fs;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::Duration;

use tablehold::{Database, Error, TakenBy, Version};
use tablehold_sim::Disk;

use super::{beside, bytes_under, edit_pointer, open, recovery, replicate, simulated};
use crate::steps::{append, vacuum};
use crate::support::*;

/// The replica is refused for this cause, and is left as it was.
#[track_caller]
fn assert_refused(db: &Database, replica: &Path, expected: TakenBy, mentions: &[&str]) {
    let (before, outcome) = (bytes_under(replica), db.replicate(replica).run());
    assert!(
        matches!(outcome, Err(Error::ReplicaTaken { by, .. }) if by == expected),
        "{outcome:?}"
    );
    assert_fails(outcome, mentions);
    assert!(bytes_under(replica) == before);
}

#[test]
fn another_database_and_a_second_replicator_are_refused() {
    let (db, other) = (Scratch::new(), Scratch::new());
    let replica = beside(&db, "replica");
    append(&db, 1);
    let followed = db.replicate(&replica).follow(|_| {
        assert_refused(&other, &replica, TakenBy::Database, &["another database"]);
        let second = Database::options().lock_timeout(Duration::ZERO).open(db.path()).unwrap();
        assert_refused(&second, &replica, TakenBy::Replicator, &["another replicator is running"]);
        ControlFlow::Break(())
    });
    followed.unwrap();
    assert!(
        other.status().unwrap().replicas.is_empty() && db.status().unwrap().problems.is_empty()
    );
    assert_eq!(replicate(&db).version, Version(1));
    assert_fails(other.mend(&replica), &["another database"]);
}

#[test]
fn a_copy_that_has_gone_its_own_way_is_refused_however_far_it_has_gone() {
    let db = Scratch::new();
    let replica = beside(&db, "replica");
    append(&db, 1);
    replicate(&db);
    recovery(&db, "recovered").run().unwrap();
    db.backup(beside(&db, "backup")).unwrap();
    // The plain copy is made while a replicator runs, which then goes on.
    let followed = db.replicate(&replica).follow(|round| {
        if round.unwrap().version > Version(1) {
            return ControlFlow::Break(());
        }
        for file in files_under(db.path()) {
            let copy = beside(&db, "plain").join(file.strip_prefix(db.path()).unwrap());
            fs::create_dir_all(copy.parent().unwrap()).unwrap();
            fs::copy(file, copy).unwrap();
        }
        append(&db, 2);
        ControlFlow::Continue(())
    });
    followed.unwrap();
    fs::remove_dir_all(db.path()).unwrap();

    for copy in ["recovered", "backup", "plain"].map(|name| open(&db, name)) {
        assert_refused(&copy, &replica, TakenBy::History, &["diverged", "this copy ends at 1"]);
        append(&copy, 2);
        assert_refused(&copy, &replica, TakenBy::History, &["differ at version 2"]);
        append(&copy, 3);
        vacuum(&copy);
        assert_refused(&copy, &replica, TakenBy::History, &["nothing shows"]);
        assert!(copy.replicate(&replica).take_over(true).run().is_err());
    }
}

#[test]
fn a_recovered_database_goes_on_with_the_replica_once_the_original_is_gone() {
    for has_gap in [false, true] {
        let db = Scratch::new();
        let replica = beside(&db, "replica");
        append(&db, 1);
        replicate(&db);
        recovery(&db, "heir").run().unwrap();
        let heir = open(&db, "heir");
        (2..5).for_each(|n| _ = append(&heir, n));
        if has_gap {
            vacuum(&heir);
        }
        assert_refused(&heir, &replica, TakenBy::Replicator, &["feeds it", "take_over(true)"]);
        fs::write(db.path().join("_tablehold/format"), "unreadable").unwrap();
        assert_refused(&heir, &replica, TakenBy::Replicator, &["feeds it"]);
        fs::remove_dir_all(db.path()).unwrap();
        assert_eq!(heir.replicate(&replica).run().unwrap().missing.len(), usize::from(has_gap));
        recovery(&db, "again").run().unwrap();
        assert_eq!(read_numbers(open(&db, "again").scan("t")), [1, 2, 3, 4]);
    }
}

#[test]
fn only_the_feeder_goes_on_from_another_machine_unless_a_copy_takes_over() {
    let db = Scratch::new();
    let replica = beside(&db, "replica");
    let move_machines = || edit_pointer(&replica, r#""host":""#, r#""host":"other-"#);
    append(&db, 1);
    replicate(&db);
    move_machines();
    replicate(&db);

    move_machines();
    recovery(&db, "heir").run().unwrap();
    assert_refused(&open(&db, "heir"), &replica, TakenBy::Replicator, &["on other-"]);
    let mut rounds = 0;
    let followed = db.replicate(&replica).follow(|_| {
        open(&db, "heir").replicate(&replica).take_over(true).run().unwrap();
        rounds += append(&db, 2).0 - 1;
        ControlFlow::Continue(())
    });
    assert_fails(followed, &["another replicator feeds it", "heir"]);
    assert!(db.status().unwrap().problems[0].reason.contains("heir"));
    assert_eq!((rounds, recovery(&db, "again").run().unwrap().version), (1, Version(1)));
}

#[test]
fn what_ties_a_folder_to_its_replica_survives_a_power_cut() {
    for seed in 0..30 {
        let disk = Disk::new(seed);
        let after_a_gap = |path| {
            disk.cut_power();
            let db = simulated(&disk).open(path).unwrap();
            let listed = db.status().unwrap().replicas.len();
            (0..3).for_each(|n| _ = append(&db, n));
            vacuum(&db);
            (listed, db.replicate("/replica").take_over(true).run().unwrap().missing.len())
        };
        simulated(&disk).open("/db").unwrap().replicate("/replica").run().unwrap();
        assert_eq!([after_a_gap("/db"), after_a_gap("/db")], [(1, 1), (1, 2)], "seed {seed}");
        simulated(&disk).recover("/replica", "/heir").run().unwrap();
        assert_eq!(after_a_gap("/heir"), (0, 3), "seed {seed}");
    }
}

#[test]
fn a_replica_of_a_later_release_or_with_impossible_names_is_not_used() {
    for (old, new, message) in [
        ("tablehold replica 1", "tablehold replica 2", "replica version 2"),
        (r#""requires":[]"#, r#""requires":["wings"]"#, "\"wings\""),
        (r#""name":""#, r#""name":"../"#, "do not fit"),
        (r#""id":""#, r#""id":"../"#, "impossible"),
        (r#""first":1"#, r#""first":0"#, "do not fit"),
    ] {
        let db = Scratch::new();
        append(&db, 1);
        replicate(&db);
        edit_pointer(&beside(&db, "replica"), old, new);
        assert_fails(recovery(&db, "new").run(), &[message]);
        assert_fails(db.replicate(beside(&db, "replica")).run(), &[message]);
    }
}

#[test]
fn a_replica_that_only_a_later_release_may_feed_can_still_be_recovered() {
    let db = Scratch::new();
    append(&db, 1);
    replicate(&db);
    edit_pointer(&beside(&db, "replica"), r#"_require":[]"#, r#"_require":["wings"]"#);
    assert_fails(db.replicate(beside(&db, "replica")).run(), &["\"wings\""]);
    assert_eq!(recovery(&db, "new").run().unwrap().version, Version(1));
}

#[test]
fn what_is_not_a_replica_or_not_empty_is_left_alone() {
    let db = Scratch::new();
    let letter = put_file(&db, "letters/one.txt", "hello");
    let letters = letter.parent().unwrap();
    assert_fails(db.replicate(letters).run(), &["not empty, and is not a replica"]);
    assert_fails(db.replicate(db.path().join("inner/most")).run(), &["inside its database"]);
    assert_fails(db.replicate("gs://key:secret@bucket/a").run(), &["not gs://;"]);
    assert_fails(recovery(&db, "new").run(), &["there is no replica"]);

    replicate(&db);
    assert_fails(recovery(&db, "letters").run(), &["not empty"]);
    assert_fails(recovery(&db, "db").run(), &["not empty"]);
    assert_eq!(files_under(letters), [letter.as_path()]);

    fs::remove_file(beside(&db, "replica/replica")).unwrap();
    assert_fails(db.replicate(beside(&db, "replica")).run(), &["not empty"]);
    for name in ["one", "two"] {
        fs::create_dir_all(beside(&db, name).join("lost+found")).unwrap();
    }
    db.replicate(beside(&db, "one")).run().unwrap();
    Database::options().recover(beside(&db, "one"), beside(&db, "two")).run().unwrap();
}
