//! Removing the files and the history that nothing needs. The order of its steps makes it safe:
//!
//! 1. List the candidates. A file that is created later is not one.
//! 2. Lock the versions past retention, stopping at the oldest that is pinned or that a consumer
//!    needs. Durably make the next version the history's base. From here nobody can start to read
//!    the older ones.
//! 3. Keep every file of that version and of each later one.
//! 4. For each other file, try to lock its writer's pin. If that works, the writer has ended. Read
//!    the log and the exports once more, and remove the file unless they name it.
//!
//! Step 2 writes the base's catalog. On a full disk it raises the log's floor instead, which takes
//! no space, and a second pass writes the base once the files are gone. If there is still no room,
//! the forgotten history is removed too, and a third pass tries again.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;
use tablehold_manifest::{DataFile, Feature, Version, folders_above};
use tablehold_vfs::OpenMode;
use tablehold_wal as wal;

use super::delta::exported_files;
use super::inventory::{list_data_files, name_of};
use crate::common::Result;
use crate::index::remove_unused_indexes;
use crate::store::{
    Attempted, LoggedCatalog, MaintenanceLock, PinFence, Replay, Retention, Site, Store, Timeline,
    remove_unfinished_creations,
};

/// The system keeps a file's locks in a list, so vacuum locks only this many writers' pins at a
/// time.
const WRITERS_AT_ONCE: usize = 1000;

/// The versions that a consumer needs are kept until the first commit after its position is this old.
const CONSUMER_MICROS: i64 = 7 * 24 * 3600 * 1_000_000;

/// A vacuum that has not started. See [`Database::vacuum`](crate::Database::vacuum).
#[derive(Debug)]
#[must_use = "nothing happens until it is run"]
pub struct Vacuum {
    store: Arc<Store>,
    retain: Duration,
    is_dry_run: bool,
}

/// What a vacuum did, or in a dry run would do.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Vacuumed {
    /// The oldest version that can still be read.
    pub oldest_version: Version,
    /// The data files that it removed, in the order of their paths.
    pub files: Vec<RemovedFile>,
}

/// A data file that nothing needed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct RemovedFile {
    /// Its path, relative to the database's folder.
    pub path: String,
    /// Its size in bytes.
    pub bytes: u64,
}

/// Whether the disk had room for the history's new base.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Room {
    Enough,
    Lacking,
}

impl Vacuum {
    pub(crate) fn new(store: Arc<Store>) -> Vacuum {
        Vacuum { store, retain: Duration::from_secs(7 * 24 * 3600), is_dry_run: false }
    }

    /// Keeps every version that was the latest within this time: 7 days by default.
    pub fn retain(self, retain: Duration) -> Vacuum {
        Vacuum { retain, ..self }
    }

    /// Whether only to say what it would remove.
    pub fn dry_run(self, is_dry_run: bool) -> Vacuum {
        Vacuum { is_dry_run, ..self }
    }

    /// Runs the vacuum.
    pub fn run(self) -> Result<Vacuumed> {
        self.store.await_long_tasks()?;
        let _lock = MaintenanceLock::Vacuum.wait(&self.store)?;
        self.run_locked()
    }

    /// The caller holds the vacuum lock.
    fn run_locked(&self) -> Result<Vacuumed> {
        let retained_from = match self.retain.as_micros().try_into() {
            Ok(0) => i64::MAX,
            micros => self.store.now_micros().saturating_sub(micros.unwrap_or(i64::MAX)),
        };
        let (mut done, mut room) = self.pass(retained_from)?;
        for removes_history in [false, true] {
            if room == Room::Enough {
                break;
            }
            if removes_history {
                self.store.log().remove_forgotten_history()?;
            }
            let again;
            (again, room) = self.pass(retained_from)?;
            done.oldest_version = again.oldest_version;
            done.files.extend(again.files);
        }
        done.files.sort();
        Ok(done)
    }

    /// Steps 1 to 4. The caller holds the vacuum lock.
    fn pass(&self, retained_from: i64) -> Result<(Vacuumed, Room)> {
        let candidates = list_data_files(&self.store)?;
        let (replay, room) = self.forget(retained_from)?;
        let (oldest_version, mut needed) = (replay.catalog.version(), Needed::new(replay));

        needed.catch_up()?;
        let mut by_writer = BTreeMap::<_, Vec<_>>::new();
        for (writer, path) in candidates.into_iter().filter(|(_, path)| !needed.has(path)) {
            by_writer.entry(writer).or_default().push(path);
        }
        let mut files = Vec::new();
        for writers in Vec::from_iter(by_writer).chunks(WRITERS_AT_ONCE) {
            let (fence, mut orphans) = (PinFence::new(&self.store.control())?, Vec::new());
            for (writer, paths) in writers {
                if fence.take_writer(*writer)? {
                    orphans.extend(paths);
                }
            }
            self.store.recover_last_commit()?;
            needed.catch_up()?;
            needed.names.extend(
                exported_files(&self.store, retained_from)?.iter().map(|it| name_of(it).to_owned()),
            );
            for path in orphans.into_iter().filter(|path| !needed.has(path)) {
                files.extend(self.remove(path)?);
            }
        }
        if !self.is_dry_run {
            self.remove_leftovers(&files)?;
        }
        Ok((Vacuumed { oldest_version, files }, room))
    }

    /// Step 2. Returns a replay at the oldest version that is left. The caller holds the vacuum
    /// lock.
    fn forget(&self, retained_from: i64) -> Result<(Replay, Room)> {
        let (store, log) = (&self.store, self.store.log());
        let wanted = match retained_from {
            i64::MAX => store.latest()?.version(),
            _ => Timeline::back_to(store, retained_from)?.oldest_since(retained_from),
        };
        let (oldest, fence) = (Version(log.forgotten()?), PinFence::new(&store.control())?);
        let taken = self.spare_consumers(oldest, fence.take_versions(wanted.max(oldest))?)?;
        let replay = Replay::at(store, taken.max(oldest))?;
        if self.is_dry_run {
            return Ok((replay, Room::Enough));
        }
        if taken < oldest || taken.0 == log.based()? {
            // An earlier vacuum may have died before its base or floor was durable.
            log.sync_forgotten()?;
            return Ok((replay, Room::Enough));
        }
        let room = match log.forget_before(taken.0, &LoggedCatalog(replay.catalog.clone())) {
            Err(wal::Error::File(error)) if error.is_full() => {
                log.raise_floor(taken.0).map(|()| Room::Lacking)
            }
            forgotten => forgotten.map(|()| Room::Enough),
        };
        Ok((replay, room?))
    }

    /// The first version from `oldest` on that a consumer needs, or else `taken`.
    ///
    /// The caller holds the vacuum lock, and has locked the versions before `taken`. A new consumer
    /// pins its position until it has committed or died. So once a dead one's commit is recovered,
    /// the latest catalog has every one that counts.
    fn spare_consumers(&self, oldest: Version, taken: Version) -> Result<Version> {
        // Recovery can wait, and can need room, so it is left out where there can be no consumer.
        if self.store.features()?.contains(&Feature::Consumers) {
            self.store.recover_last_commit()?;
        }
        let latest = self.store.latest()?;
        let positions = latest.consumers().filter(|it| it.is_behind()).map(|it| it.position);
        let positions = Vec::from_iter(positions.filter(|it| (oldest..taken).contains(it)));
        if positions.is_empty() {
            return Ok(taken);
        }
        let bound = self.store.now_micros().saturating_sub(CONSUMER_MICROS);
        let bound = Timeline::back_to(&self.store, bound)?.oldest_since(bound);
        Ok(positions.into_iter().filter(|position| *position >= bound).min().unwrap_or(taken))
    }

    /// Removes a data file. Returns `None` if the file's writer has just removed it.
    ///
    /// The caller holds the vacuum lock, and has locked the pin of the file's writer.
    fn remove(&self, path: &str) -> Result<Option<RemovedFile>> {
        self.store.log().check_writable()?;
        // A backup that is put in the folder's place has the very files that are being removed.
        self.store.log().check_in_place()?;
        match self.measure_and_remove(path) {
            Err(error) if error.is(ErrorKind::NotFound) => Ok(None),
            bytes => Ok(Some(RemovedFile { path: path.to_owned(), bytes: bytes? })),
        }
    }

    fn measure_and_remove(&self, path: &str) -> tablehold_vfs::Result<u64> {
        let bytes = self.store.root().open(path, OpenMode::Read)?.size()?;
        if !self.is_dry_run {
            self.store.root().remove_file(path)?;
        }
        Ok(bytes)
    }

    /// Removes the folders that are now empty, unused index files, and the temporary files of dead
    /// processes. The caller holds the vacuum lock.
    fn remove_leftovers(&self, removed: &[RemovedFile]) -> Result<()> {
        let root = self.store.root();
        let folders: BTreeSet<_> =
            removed.iter().flat_map(|file| folders_above(&file.path)).collect();
        for folder in folders.into_iter().rev() {
            // This fails if the folder still holds anything.
            let _ = root.join(folder).remove();
        }
        remove_unfinished_creations(root)?;
        remove_unused_indexes(&Site::from(&self.store), || self.store.latest())?;
        self.store.forget_mended_problems();
        let control = self.store.control();
        // A live writer uses its spill file through an open descriptor, so removing the name is
        // safe.
        for name in control
            .list()?
            .iter()
            .filter(|name| name.starts_with("spill-") && name.ends_with(".tmp"))
        {
            let _ = control.remove_file(name);
        }
        Ok(())
    }
}

/// Vacuums at the database's own retention, if that is due and nobody else is vacuuming. A failure
/// is reported. The caller holds no lock.
pub(super) fn vacuum_if_due(store: &Arc<Store>) {
    let mut attempted = None;
    let mut run = || {
        let Some(_lock) = MaintenanceLock::Vacuum.take_if_free(store)? else { return Ok(()) };
        let now_micros = store.now_micros();
        attempted = store.retention()?.filter(|it| it.is_due(now_micros));
        let Some(retention) = attempted else { return Ok(()) };
        Vacuum::new(store.clone()).retain(retention.time()).run_locked()?;
        let done = retention.vacuumed_at(store.now_micros());
        Retention::replace(&store.control(), attempted, Some(done))?;
        store.forget_mended_problems();
        Ok(())
    };
    if let (Err(error), Some(retention)) = (run(), attempted) {
        store.report_problem(Attempted::Vacuum(retention), &error);
    }
}

/// The files of one version and of those after it.
struct Needed {
    replay: Replay,
    names: HashSet<String>,
}

impl Needed {
    fn new(replay: Replay) -> Needed {
        Needed { names: replay.catalog.files().map(own_name).collect(), replay }
    }

    /// Adds the files of the commits since the last call. The caller holds the vacuum lock.
    fn catch_up(&mut self) -> Result<()> {
        while let Some(commit) = self.replay.step()? {
            self.names.extend(commit.files().map(own_name));
        }
        Ok(())
    }

    fn has(&self, path: &str) -> bool {
        self.names.contains(name_of(path))
    }
}

fn own_name(file: &DataFile) -> String {
    name_of(&file.path).to_owned()
}
