//! Checks that the disk produces every failure that it documents, over many seeds.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::Path;

use crate::{Disk, Fault, FileSystem, LockKind, OpenMode, Process, RawFile};

fn outcomes<T: Ord>(run: impl Fn(Disk, Process) -> T) -> BTreeSet<T> {
    (0..400).map(Disk::new).map(|disk| run(disk.clone(), disk.process())).collect()
}

/// Creates a file whose bytes and name are both durable.
fn durable(process: &Process, path: &str, bytes: &[u8]) -> Box<dyn RawFile> {
    let file = process.open(Path::new(path), OpenMode::CreateNew).unwrap();
    file.write_all_at(bytes, 0).unwrap();
    file.sync().unwrap();
    process.sync_dir(Path::new("/")).unwrap();
    file
}

/// Describes `/f` with one character for each sector: the letter that fills it, or `?` if it is
/// garbled.
fn sectors(disk: &Disk) -> String {
    let letter =
        |sector: &[u8]| if sector.iter().all(|it| *it == sector[0]) { sector[0] } else { b'?' };
    disk.read("/f").unwrap().chunks(512).map(letter).map(char::from).collect()
}

#[test]
fn each_sector_of_an_unsynced_write_lands_vanishes_or_is_garbled() {
    let seen = outcomes(|disk, process| {
        durable(&process, "/f", &[b'a'; 1536]).write_all_at(&[b'b'; 1024], 0).unwrap();
        disk.cut_power();
        sectors(&disk)
    });
    assert_eq!(
        Vec::from_iter(seen),
        ["??a", "?aa", "?ba", "a?a", "aaa", "aba", "b?a", "baa", "bba"]
    );
}

#[test]
fn unsynced_writes_and_truncations_land_in_any_order() {
    let seen = outcomes(|disk, process| {
        let file = durable(&process, "/f", &[b'a'; 1024]);
        file.write_all_at(&[b'b'; 512], 512).unwrap();
        file.set_size(512).unwrap();
        disk.cut_power();
        sectors(&disk)
    });
    assert!(["a", "aa", "ab"].iter().all(|outcome| seen.contains(*outcome)), "{seen:?}");
}

#[test]
fn unsynced_creates_renames_and_deletes_persist_independently() {
    let seen = outcomes(|disk, process| {
        durable(&process, "/a", b"");
        durable(&process, "/d", b"");
        process.rename(Path::new("/a"), Path::new("/b")).unwrap();
        process.open(Path::new("/c"), OpenMode::CreateNew).unwrap().sync().unwrap();
        process.remove_file(Path::new("/d")).unwrap();
        disk.cut_power();
        disk.files().iter().map(|path| path.to_str().unwrap()[1..].to_owned()).collect::<String>()
    });
    assert_eq!(Vec::from_iter(seen), ["a", "ac", "acd", "ad", "b", "bc", "bcd", "bd"]);
}

#[test]
fn after_a_failed_sync_data_is_readable_and_a_second_sync_does_not_save_it() {
    let seen = outcomes(|disk, process| {
        let file = durable(&process, "/f", &[b'a'; 512]);
        file.write_all_at(&[b'b'; 512], 0).unwrap();
        disk.inject_next(Fault::IoError);
        file.sync().unwrap_err();
        file.sync().unwrap();
        assert_eq!(sectors(&disk), "b");
        disk.forget_caches();
        sectors(&disk)
    });
    assert_eq!(Vec::from_iter(seen), ["?", "a", "b"]);
}

#[test]
fn a_full_disk_cuts_writes_short_and_still_reads_and_deletes() {
    let seen = outcomes(|disk, process| {
        let file = durable(&process, "/f", b"");
        disk.inject_next(Fault::Full);
        assert_eq!(file.write_all_at(b"ab", 0).unwrap_err().kind(), ErrorKind::StorageFull);
        assert!(process.create_dir(Path::new("/d")).is_err());
        process.remove_file(Path::new("/f")).unwrap();
        file.size().unwrap()
    });
    assert_eq!(Vec::from_iter(seen), [0, 1, 2]);
}

#[test]
fn a_killed_process_frees_its_locks_and_leaves_the_cache() {
    let disk = Disk::new(0);
    let (first, second) = (disk.process(), disk.process());
    let held = durable(&first, "/f", b"a");
    let waiting = second.open(Path::new("/f"), OpenMode::Read).unwrap();
    assert!(
        held.try_lock(LockKind::Exclusive).unwrap() && !waiting.try_lock(LockKind::Shared).unwrap()
    );
    held.write_all_at(b"b", 0).unwrap();
    disk.inject(disk.operations(), Fault::Kill);
    assert!(held.sync().is_err() && !first.is_alive() && held.write_all_at(b"c", 0).is_err());
    assert!(waiting.try_lock(LockKind::Shared).unwrap());
    assert_eq!(disk.read("/f").unwrap(), b"b");
}

#[test]
fn a_seed_replays_and_a_copy_goes_its_own_way() {
    let disk = Disk::new(0);
    durable(&disk.process(), "/f", b"").write_all_at(&[b'b'; 4096], 0).unwrap();
    let crash = |seed| {
        let copy = disk.copy(seed);
        copy.cut_power();
        copy.read("/f").unwrap()
    };
    assert!((0..20).all(|seed| crash(seed) == crash(seed)));
    assert!((0..20).any(|seed| crash(seed) != crash(0)));
    assert_eq!(sectors(&disk), "bbbbbbbb");
}
