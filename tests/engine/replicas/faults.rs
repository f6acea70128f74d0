//! A replica in a store that fails as S3 can: each fault at each request.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::ops::{ControlFlow, Range};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use tablehold::{Database, Error, OpenOptions, Result, SaveMode, Version};
use tablehold_objects::{Body, Objects, Part, Pointer, Swap};
use tablehold_sim::Disk;
use tablehold_vfs as vfs;

use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    /// This many requests time out or are throttled, and have no effect.
    Refused(u64),
    /// The request succeeds, and reports failure.
    Unanswered,
    /// The request reports failure, and takes effect this many requests later.
    Late(u64),
    /// The client sends the request twice, and reports the second answer.
    Repeated,
}

#[derive(Clone, Debug, Default)]
struct Contents {
    pointer: Option<Bytes>,
    objects: BTreeMap<String, Bytes>,
}

type Action = Box<dyn FnOnce(&Store) + Send>;

#[derive(Default)]
struct Store {
    contents: Mutex<Contents>,
    requests: Mutex<u64>,
    fault: Mutex<Option<(u64, Fault)>>,
    /// What happens just before a request.
    planned: Mutex<BTreeMap<u64, Action>>,
    /// Whether it ignores `If-None-Match`, and whether `If-Match`.
    ignores: [bool; 2],
}

impl Store {
    fn request<T>(&self, effect: impl Fn(&mut Contents) -> T + Send + 'static) -> vfs::Result<T> {
        let number = *self.requests.lock();
        *self.requests.lock() += 1;
        let planned = self.planned.lock().remove(&number);
        planned.into_iter().for_each(|action| action(self));
        match *self.fault.lock() {
            Some((at, Fault::Refused(count))) if (at..at + count).contains(&number) => {}
            Some((at, Fault::Unanswered)) if at == number => {
                drop(effect(&mut self.contents.lock()))
            }
            Some((at, Fault::Late(delay))) if at == number => {
                let land = move |store: &Store| drop(effect(&mut store.contents.lock()));
                self.planned.lock().insert(number + delay, Box::new(land));
            }
            fault => {
                if fault == Some((number, Fault::Repeated)) {
                    effect(&mut self.contents.lock());
                }
                return Ok(effect(&mut self.contents.lock()));
            }
        }
        Err(failure(ErrorKind::TimedOut))
    }

    /// A store with the same contents, and no faults.
    fn calm(&self) -> Arc<Store> {
        Arc::new(Store { contents: Mutex::new(self.contents.lock().clone()), ..Store::default() })
    }
}

fn failure(kind: ErrorKind) -> vfs::Error {
    vfs::Error::Io { action: "use", path: "the store".into(), source: io::Error::from(kind) }
}

impl std::fmt::Debug for Store {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Store")
    }
}

impl Objects for Store {
    fn address(&self) -> &Path {
        "the store".as_ref()
    }

    fn is_empty(&self) -> vfs::Result<bool> {
        self.request(|it| it.pointer.is_none() && it.objects.is_empty())
    }

    fn pointer(&self) -> vfs::Result<Option<Pointer>> {
        self.request(|it| it.pointer.clone().map(|bytes| Pointer { bytes, tag: None }))
    }

    fn swap(&self, old: Option<&Pointer>, new: Bytes) -> vfs::Result<Swap> {
        let (old, ignores_conditions) =
            (old.map(|it| it.bytes.clone()), self.ignores[usize::from(old.is_some())]);
        self.request(move |it| {
            if it.pointer != old && !ignores_conditions {
                return Swap::Lost;
            }
            it.pointer = Some(new.clone());
            Swap::Done(Pointer { bytes: new.clone(), tag: None })
        })
    }

    fn put(&self, name: &str, body: Body) -> vfs::Result<()> {
        let (name, (_, bytes)) = (name.to_owned(), body.parts(1 << 30).next().unwrap()?);
        self.request(move |it| {
            let old = it.objects.insert(name.clone(), bytes.clone());
            assert!(old.is_none_or(|old| old == bytes), "{name} has had two contents");
        })
    }

    fn read(&self, name: &str, range: Range<u64>) -> vfs::Result<Part> {
        let name = name.to_owned();
        let bytes = self.request(move |it| it.objects.get(&name).cloned())?;
        let bytes = bytes.ok_or(failure(ErrorKind::NotFound))?;
        Ok(Part {
            object_bytes: bytes.len() as u64,
            bytes: bytes.slice(range.start as usize..range.end as usize),
        })
    }

    fn list(&self) -> vfs::Result<Vec<String>> {
        self.request(|it| it.objects.keys().rev().cloned().collect())
    }

    fn remove(&self, names: &[String]) -> vfs::Result<()> {
        let names = names.to_vec();
        self.request(move |it| it.objects.retain(|name, _| !names.contains(name)))
    }
}

fn options(disk: &Disk) -> OpenOptions {
    Database::options().file_system(disk.process()).inline_bytes(64).log_bytes(64 << 10)
}

/// Makes the next version. Its table holds that version's number, and every fourth is a file. Every
/// twentieth brings back an old file, and the number in it.
fn commit(db: &Database) {
    let version = db.snapshot().unwrap().version().0 as i64 + 1;
    if version % 20 == 0 {
        db.restore("t", Version(version as u64 - 16)).unwrap();
    } else {
        let rows = batch([("n", ints(vec![version; if version % 4 == 0 { 99 } else { 1 }]))]);
        db.write("t").mode(SaveMode::Overwrite).save([rows]).unwrap();
    }
}

/// Recovers the latest version, checks it and its history, and returns it.
fn recover(store: Arc<Store>) -> Result<u64> {
    let options = options(&Disk::new(0));
    let done = options.recover("", "/new").objects(store).run()?;
    let db = options.open("/new")?;
    for version in [done.oldest_version, done.version].into_iter().filter(|it| it.0 > 0) {
        let expected = version.0 - if version.0 % 20 == 0 { 16 } else { 0 };
        assert_eq!(read_numbers(db.snapshot_at(version)?.scan("t"))[0], expected as i64);
    }
    Ok(done.version.0)
}

/// Follows 24 commits, which takes merges, pages and the retention. Returns the objects that are left.
fn follow(store: &Arc<Store>) -> Vec<String> {
    let disk = Disk::new(0);
    let db = options(&disk).open("/db").unwrap();
    let (plan, mut reached, mut has_failed) =
        (|| db.replicate("").objects(store.clone()), 0, false);
    let mut report = |round: Result<tablehold::Replicated>| {
        if let Ok(done) = &round {
            assert!(done.missing.is_empty() && done.version == db.snapshot().unwrap().version());
            reached = done.version.0;
        }
        if std::mem::replace(&mut has_failed, round.is_err()) || round.is_err() || reached >= 20 {
            assert!(recover(store.calm()).map_or(reached == 0, |version| version >= reached));
        }
        if reached == 24 {
            return ControlFlow::Break(());
        } else if round.is_ok() {
            disk.pass_time(Duration::from_secs(if reached == 18 { 7200 } else { 1 }));
            commit(&db);
        }
        ControlFlow::Continue(())
    };
    // It gives up if it has never reached the store.
    while let Err(error) = plan().retain(Duration::from_secs(3600)).follow(&mut report) {
        assert!(
            matches!(error, Error::Io { .. }) && db.status().unwrap().replicas.is_empty(),
            "{error}"
        );
    }
    *store.fault.lock() = None;
    let late = std::mem::take(&mut *store.planned.lock());
    late.into_values().for_each(|land| land(store));
    assert_eq!(recover(store.calm()).unwrap(), 24);
    plan().retain(Duration::ZERO).run().unwrap();
    store.contents.lock().objects.keys().cloned().collect()
}

#[test]
fn a_follower_outlasts_each_fault_at_each_request_and_leaves_no_litter() {
    let calm = Arc::new(Store::default());
    assert_eq!(follow(&calm).len(), 2);
    let requests = *calm.requests.lock();
    for at in 0..requests {
        for fault in [
            Fault::Refused(1 + at % 5),
            Fault::Unanswered,
            Fault::Late(1 + at % 7),
            Fault::Late(40),
            Fault::Repeated,
        ] {
            let store =
                Arc::new(Store { fault: Mutex::new(Some((at, fault))), ..Store::default() });
            assert_eq!(follow(&store).len(), 2, "{fault:?} at request {at}");
        }
    }
}

#[test]
fn a_recovery_goes_on_when_a_replicator_merges_or_forgets_what_it_is_reading() {
    let (disk, first) = (Disk::new(0), Arc::new(Store::default()));
    let db = options(&disk).open("/db").unwrap();
    for _ in 0..15 {
        commit(&db);
        db.replicate("").objects(first.clone()).run().unwrap();
    }
    commit(&db);
    for retain in [Duration::MAX, Duration::ZERO] {
        let later = first.calm();
        options(&disk.copy(1))
            .open("/db")
            .unwrap()
            .replicate("")
            .retain(retain)
            .objects(later.clone())
            .run()
            .unwrap();
        assert!(
            first.contents.lock().objects.keys().any(|name| !later
                .contents
                .lock()
                .objects
                .contains_key(name))
        );
        for at in 1.. {
            let (store, contents) = (first.calm(), later.contents.lock().clone());
            store
                .planned
                .lock()
                .insert(at, Box::new(move |store| *store.contents.lock() = contents));
            assert!(recover(store.clone()).unwrap() >= 15, "at request {at}");
            if !store.planned.lock().is_empty() {
                break;
            }
        }
    }
}

#[test]
fn a_replicator_that_has_been_overtaken_at_any_request_harms_nothing() {
    for at in 0.. {
        let (disk, store) = (Disk::new(0), Arc::new(Store::default()));
        let db = options(&disk).open("/db").unwrap();
        (0..4).for_each(|_| commit(&db));
        db.replicate("").objects(store.clone()).run().unwrap();
        (0..4).for_each(|_| commit(&db));
        // A handle that may only read takes no lock. It adds the file that the first is about to remove.
        let (writer, reader, shared) =
            (db.clone(), options(&disk).read_only(true).open("/db").unwrap(), store.clone());
        let overtake = move |_: &Store| {
            (0..12).for_each(|_| commit(&writer));
            reader.replicate("").objects(shared).run().unwrap();
        };
        store.planned.lock().insert(*store.requests.lock() + at, Box::new(overtake));
        db.replicate("").retain(Duration::ZERO).objects(store.clone()).run().unwrap();
        if store.planned.lock().pop_first().is_some() {
            return assert!(at > 10);
        }
        assert_eq!(recover(store).unwrap(), 20, "at request {at}");
    }
}

#[test]
fn a_store_that_ignores_either_condition_is_refused_each_time() {
    for ignores in [[true, false], [false, true]] {
        let (db, store) = (Scratch::new(), Arc::new(Store { ignores, ..Store::default() }));
        for _ in 0..2 {
            assert_fails(
                db.replicate("").objects(store.clone()).run(),
                &["ignores conditional writes"],
            );
        }
    }
}

#[test]
fn the_pointer_stays_small_however_many_files_there_are() {
    let (disk, store) = (Disk::new(0), Arc::new(Store::default()));
    let db = options(&disk).inline_bytes(0).open("/db").unwrap();
    for round in 0..40 {
        let rows = batch([("n", ints(0..30)), ("p", ints(round * 30..round * 30 + 30))]);
        db.write("t").mode(SaveMode::Append).partition_by(["p"]).threads(1).save([rows]).unwrap();
        db.replicate("").objects(store.clone()).run().unwrap();
        assert!(store.contents.lock().pointer.as_ref().unwrap().len() < 6 << 10);
    }
    let pages = store.contents.lock().objects.keys().filter(|name| name.ends_with(".page")).count();
    assert!((1..5).contains(&pages), "{pages}");
    assert_eq!(options(&disk).recover("", "/new").objects(store).run().unwrap().files, 1200);
}

#[test]
fn a_copy_that_takes_over_while_the_original_merges_leaves_a_whole_replica() {
    for at in 0.. {
        let (disk, store) = (Disk::new(0), Arc::new(Store::default()));
        let db = options(&disk).open("/db").unwrap();
        for _ in 0..15 {
            commit(&db);
            db.replicate("").objects(store.clone()).run().unwrap();
        }
        options(&disk).recover("", "/copy").objects(store.clone()).run().unwrap();
        let (original, shared) = (db.clone(), store.clone());
        let go_on = move |_: &Store| {
            commit(&original);
            // It is refused if the copy has got there first.
            drop(original.replicate("").objects(shared).run());
        };
        store.planned.lock().insert(*store.requests.lock() + at, Box::new(go_on));
        let copy = options(&disk).open("/copy").unwrap();
        let outcome = copy.replicate("").take_over(true).objects(store.clone()).run();
        if store.planned.lock().pop_first().is_some() {
            return assert!(at > 10);
        }
        assert!(matches!(outcome, Ok(_) | Err(Error::ReplicaTaken { .. })), "{outcome:?}");
        assert!(recover(store).unwrap() >= 15, "at request {at}");
    }
}

#[test]
fn a_damaged_page_costs_only_the_versions_up_to_the_next_base() {
    let (disk, store) = (Disk::new(0), Arc::new(Store::default()));
    let db = options(&disk).inline_bytes(0).open("/db").unwrap();
    db.write("t").partition_by(["n"]).threads(1).save([numbers(0..90)]).unwrap();
    db.replicate("").objects(store.clone()).run().unwrap();
    disk.pass_time(Duration::from_secs(24 * 3600));
    db.replicate("").objects(store.clone()).run().unwrap();
    store.contents.lock().objects.retain(|name, _| !name.ends_with(".page"));

    let recovery = || options(&disk).recover("", "/new").objects(store.clone());
    assert!(matches!(recovery().run(), Err(Error::Damaged(_))));
    assert_eq!(recovery().history(false).run().unwrap().files, 90);
}
