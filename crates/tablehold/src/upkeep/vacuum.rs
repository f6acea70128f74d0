//! Removing the files and the history that nothing needs. The order of its steps makes it safe:
//!
//! 1. List the candidates. A file that is created later is not one.
//! 2. Take the versions past retention, as far as the oldest that is pinned, and durably make the
//!    next one the oldest. From here nobody can start to read them.
//! 3. Keep every file of that version and of each later one.
//! 4. Take the pins of the writers of what is left. Those that it gets have ended, so after one
//!    more look at the log and at the exports, nothing will ever name their files.
//!
//! Step 2 writes a checkpoint. On a full disk it raises the log's floor instead, which takes no
//! space, and a second pass writes the checkpoint once the files are gone. If there is still no
//! room, the forgotten history goes too, and a third pass tries again.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;
use tablehold_manifest::{DataFile, folders_above};
use tablehold_vfs::{self as vfs, OpenMode};

use tablehold_wal as wal;

use super::{Chore, delta};
use crate::history::{Replay, Timeline};
use crate::store::{CONTROL_FOLDER, Logged, Store, Unpinned, WriterId};
use crate::write::writer_of;
use crate::{Database, Result, Version};

/// The system keeps a file's locks in a list, so only so many are taken at a time.
const WRITERS_AT_ONCE: usize = 1000;

/// A vacuum that has not started. See [`Database::vacuum`].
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
    /// Its length.
    pub bytes: u64,
}

/// Whether the disk had room for a checkpoint.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Room {
    Enough,
    Lacking,
}

impl Database {
    /// Starts a vacuum: it forgets old versions, and removes their files and those of dead writers.
    ///
    /// Whatever the retention, it removes nothing that a reader or a writer in any process is using,
    /// nothing that a Delta export names, and nothing that tablehold did not write. It makes no version,
    /// and it needs no free space.
    ///
    /// ```
    /// # use tablehold::{Database, arrow::array::record_batch};
    /// # let folder = tempfile::tempdir()?;
    /// # let db = Database::open(folder.path())?;
    /// # db.write("owls").save([record_batch!(("ring", Int64, [1, 2, 3]))?])?;
    /// db.flush("owls")?;
    /// db.delete("owls", "ring = 1".parse()?)?;
    /// assert_eq!(db.compact("owls").run()?.rows_purged, 1);
    /// assert_eq!(db.vacuum().retain(std::time::Duration::ZERO).run()?.files.len(), 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn vacuum(&self) -> Vacuum {
        Vacuum {
            store: self.store.clone(),
            retain: Duration::from_secs(7 * 24 * 3600),
            is_dry_run: false,
        }
    }
}

impl Vacuum {
    /// Keeps every version that was the latest within this time: 7 days by default.
    pub fn retain(self, retain: Duration) -> Vacuum {
        Vacuum { retain, ..self }
    }

    /// Whether only to say what it would remove.
    pub fn dry_run(self, is_dry_run: bool) -> Vacuum {
        Vacuum { is_dry_run, ..self }
    }

    /// Runs it.
    pub fn run(self) -> Result<Vacuumed> {
        let _lock = Chore::Vacuum.wait(&self.store)?;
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

    fn pass(&self, retained_from: i64) -> Result<(Vacuumed, Room)> {
        let mut candidates = Vec::new();
        self.list("", &mut candidates)?;
        let (replay, room) = self.forget(retained_from)?;
        let (oldest_version, mut needed) = (replay.catalog.version(), Needed::new(replay));

        needed.catch_up()?;
        let mut by_writer = BTreeMap::<_, Vec<_>>::new();
        for (writer, path) in candidates.into_iter().filter(|(_, path)| !needed.has(path)) {
            by_writer.entry(writer).or_default().push(path);
        }
        let mut files = Vec::new();
        for writers in Vec::from_iter(by_writer).chunks(WRITERS_AT_ONCE) {
            let (unpinned, mut orphans) = (Unpinned::new(&self.store)?, Vec::new());
            for (writer, paths) in writers {
                orphans
                    .extend(unpinned.take_writer(*writer)?.then_some(paths).into_iter().flatten());
            }
            // Taking the writer lock settles a commit whose writer died before publishing it.
            self.store.commit_alone(|_| Ok(None))?;
            needed.catch_up()?;
            needed.names.extend(
                delta::exported_files(&self.store, retained_from)?
                    .iter()
                    .map(|it| name_of(it).to_owned()),
            );
            for path in orphans.into_iter().filter(|path| !needed.has(path)) {
                files.extend(self.remove(path)?);
            }
        }
        if !self.is_dry_run {
            self.tidy(&files)?;
        }
        Ok((Vacuumed { oldest_version, files }, room))
    }

    /// Finds the data files under a folder whose names prove that this database wrote them there.
    fn list(&self, path: &str, found: &mut Vec<(WriterId, String)>) -> Result<()> {
        let folder = self.store.root().join(path);
        let names = match folder.list() {
            Err(error) if error.is(ErrorKind::NotADirectory) || is_gone_or_foreign(&error) => {
                return Ok(());
            }
            names => names?,
        };
        // What a link leads to may be another database's too.
        if !folder.canonical().is_ok_and(|real| real.path() == folder.path()) {
            return Ok(());
        }
        for name in names.iter().filter(|name| !name.starts_with(['_', '.']) || !path.is_empty()) {
            let inner = if path.is_empty() { name.clone() } else { format!("{path}/{name}") };
            match writer_of(self.store.id(), &inner) {
                Some(writer) => found.push((writer, inner)),
                None => self.list(&inner, found)?,
            }
        }
        Ok(())
    }

    /// Step 2. Returns a replay that stands at the oldest version that is left.
    fn forget(&self, retained_from: i64) -> Result<(Replay, Room)> {
        let (store, log) = (&self.store, self.store.log());
        let wanted = match retained_from {
            i64::MAX => store.latest()?.version(),
            _ => Timeline::back_to(store, retained_from)?.oldest_since(retained_from),
        };
        let (oldest, unpinned) = (Version(log.forgotten()?), Unpinned::new(store)?);
        let taken = unpinned.take_versions(wanted.max(oldest))?;
        let replay = Replay::at(store, taken.max(oldest))?;
        if self.is_dry_run {
            return Ok((replay, Room::Enough));
        }
        if taken < oldest || taken.0 == log.based()? {
            // An earlier vacuum may have died before its own was durable.
            log.sync_forgotten()?;
            return Ok((replay, Room::Enough));
        }
        let room = match log.forget_before(taken.0, &Logged(replay.catalog.clone())) {
            Err(wal::Error::File(error)) if error.is_full() => {
                log.raise_floor(taken.0).map(|()| Room::Lacking)
            }
            forgotten => forgotten.map(|()| Room::Enough),
        };
        Ok((replay, room?))
    }

    /// `None` if its writer has just removed it itself.
    fn remove(&self, path: &str) -> Result<Option<RemovedFile>> {
        self.store.log().check_writable()?;
        let root = self.store.root();
        let removed =
            root.open(path, OpenMode::Read).and_then(|file| file.size()).and_then(|bytes| {
                (!self.is_dry_run).then(|| root.remove_file(path)).transpose()?;
                Ok(RemovedFile { path: path.to_owned(), bytes })
            });
        match removed {
            Err(error) if error.is(ErrorKind::NotFound) => Ok(None),
            removed => Ok(Some(removed?)),
        }
    }

    /// Removes the folders that it has emptied, and what dead processes left of temporary files.
    fn tidy(&self, removed: &[RemovedFile]) -> Result<()> {
        let root = self.store.root();
        let folders: BTreeSet<_> =
            removed.iter().flat_map(|file| folders_above(&file.path)).collect();
        folders.into_iter().rev().for_each(|folder| _ = root.join(folder).remove());
        self.store.remove_drafts()?;
        let control = root.join(CONTROL_FOLDER);
        // A live writer needs no name for its spill file.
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

/// The files of one version and of those after it.
struct Needed {
    replay: Replay,
    /// A name is unique, and unlike a folder's it is spelt the same on every file system.
    names: HashSet<String>,
}

impl Needed {
    fn new(replay: Replay) -> Needed {
        Needed { names: replay.catalog.files().map(own_name).collect(), replay }
    }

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

fn name_of(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

fn is_gone_or_foreign(error: &vfs::Error) -> bool {
    error.is(ErrorKind::NotFound) || error.is_denied() || error.is_link_loop()
}
