//! Faults and rivals that no script of the sweeps can express: in a creation, a spill, a salvage and the
//! rebuilding of a head.

use std::sync::Arc;

use parking_lot::Mutex;
use tablehold::SaveMode::{Append, Overwrite};
use tablehold::{Database, Error};
use tablehold_sim::{Disk, Fault};
use tablehold_tests::Layout::{Partitioned, Plain};
use tablehold_tests::{DB, World, Write, read_tables};

use super::scripts::MODES;
use crate::support::*;

#[test]
fn another_process_can_create_and_commit_between_any_two_operations() {
    let (ours, theirs) =
        (Write::new("a", Append, 2, Partitioned), Write::new("a", Append, 1, Plain));
    for operation in 0.. {
        let disk = Disk::new(operation);
        let append = |disk: &Disk, write: Write, id| {
            let options = Database::options().file_system(disk.process()).log_bytes(8 << 10);
            write.run(&options.inline_bytes(0).lock_timeout(Default::default()).open(DB)?, id)
        };
        let rival = Arc::new(Mutex::new(None));
        let outcome = rival.clone();
        disk.interrupt(operation, move |disk| *outcome.lock() = Some(append(disk, theirs, 2)));
        append(&disk, ours, 1).unwrap();
        let expected: &[i64] = match rival.lock().take() {
            None => return assert!(operation > 50),
            Some(Ok(_)) => &[1000, 1001, 2000],
            Some(Err(Error::Busy { .. })) => &[1000, 1001],
            Some(Err(error)) => panic!("at operation {operation}: {error}"),
        };
        disk.cut_power();
        let db = Database::options().file_system(disk.process()).open(DB).unwrap();
        assert_eq!(read_tables(&db.snapshot().unwrap()).unwrap()["a"], expected, "at {operation}");
    }
}

#[test]
fn a_write_that_spills_fails_cleanly_wherever_the_disk_does() {
    let rows =
        batch([("n", ints(0..420_000)), ("p", ints((0..420_000).map(|n| (n % 100 == 0).into())))]);
    for operation in 0.. {
        let disk = Disk::new(operation);
        let db = Database::options().file_system(disk.process()).open(DB).unwrap();
        let files = disk.files();
        disk.inject(disk.operations() + operation, Fault::NoSpace);
        match db.write("t").partition_by(["p"]).memory(16 << 20).threads(1).save([&rows]) {
            Err(Error::Io { .. }) => assert_eq!(disk.files(), files, "at {operation}"),
            Err(Error::OutcomeUnknown(_)) => return assert!(operation > 15),
            other => panic!("at {operation}: {other:?}"),
        }
    }
}

#[test]
fn a_salvage_that_is_cut_off_leaves_a_whole_database_or_none() {
    let mut world = World::new(0, 16 << 10);
    MODES[..4].iter().for_each(|step| world.step(*step).unwrap());
    let read = |disk: &Disk, path| {
        read_tables(
            &Database::options()
                .file_system(disk.process())
                .create(false)
                .open(path)?
                .snapshot()?,
        )
    };
    let expected = read(world.disk(), DB).unwrap();
    let mut finished = 0;
    for seed in 0.. {
        let disk = world.disk().copy(seed);
        disk.inject(seed / 4, Fault::PowerCut);
        let is_done =
            Database::options().file_system(disk.process()).salvage(DB, "/new/copy").is_ok();
        disk.repair();
        disk.cut_power();
        match read(&disk, "/new/copy") {
            Err(Error::NoSuchDatabase(_)) if !is_done => {}
            found => assert_eq!(found.unwrap(), expected, "seed {seed}"),
        }
        finished += u32::from(is_done);
        if finished == 20 {
            return;
        }
    }
}

#[test]
fn a_salvage_that_is_killed_or_overtaken_misleads_nobody() {
    let mut world = World::new(0, 16 << 10);
    world.step(MODES[0]).unwrap();
    let options = |disk: &Disk| Database::options().file_system(disk.process());
    let calm = world.disk().copy(0);
    options(&calm).salvage(DB, "/copy").unwrap();
    // It ignores the errors of whatever follows its last sync.
    let fails_at = |operation: &u64| {
        let disk = world.disk().copy(0);
        disk.inject(*operation, Fault::Kill);
        options(&disk).salvage(DB, "/copy").is_err()
    };
    let last = (0..calm.operations()).rfind(fails_at).unwrap();

    // Killed just before its last sync, it leaves a whole copy whose name is not yet durable.
    for disk in (0..20).map(|seed| world.disk().copy(seed)) {
        disk.inject(last, Fault::Kill);
        options(&disk).salvage(DB, "/copy").unwrap_err();
        Write::new("new", Overwrite, 0, Plain)
            .run(&options(&disk).open("/copy").unwrap(), 2)
            .unwrap();
        disk.cut_power();
        assert_eq!(options(&disk).open("/copy").unwrap().snapshot().unwrap().tables().len(), 2);
    }

    // Someone who opens the folder meanwhile either makes a database there, or is refused.
    let disk = world.disk().copy(0);
    disk.interrupt(5, move |disk| drop(options(disk).open("/copy").unwrap()));
    assert_fails(options(&disk).salvage(DB, "/copy"), &["not empty"]);
    let disk = world.disk().copy(0);
    disk.interrupt(last - 5, move |disk| {
        assert_fails(options(disk).open("/copy"), &["is running"])
    });
    options(&disk).salvage(DB, "/copy").unwrap();
}

#[test]
fn nobody_sees_an_older_version_while_a_lost_head_is_rebuilt() {
    for operation in 0.. {
        let disk = Disk::new(0);
        let open = |disk: &Disk| {
            Database::options()
                .file_system(disk.process())
                .lock_timeout(Default::default())
                .open(DB)
        };
        let db = open(&disk).unwrap();
        Write::new("a", Overwrite, 0, Plain).run(&db, 1).unwrap();
        disk.damage(format!("{DB}/_tablehold/head"), Vec::clear).unwrap();
        let (start, seen) = (disk.operations(), Arc::new(Mutex::new(None)));
        let visitor = seen.clone();
        disk.interrupt(start + operation, move |disk| {
            *visitor.lock() = Some(open(disk).and_then(|db| Ok(db.snapshot()?.version().0)));
        });
        db.snapshot().unwrap();
        disk.repair();
        match seen.lock().take() {
            None => return assert!(operation > 20),
            Some(Ok(1) | Err(Error::Busy { .. })) => {}
            other => panic!("at operation {operation}: {other:?}"),
        }
    }
}
