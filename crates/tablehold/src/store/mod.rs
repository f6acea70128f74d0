//! The catalog, kept in the log: where snapshots come from and commits go.

mod commit;
mod create;
mod format;
mod pins;
mod site;

use std::io::ErrorKind;
use std::time::{SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use tablehold_manifest::{Catalog, Commit, Invalid};
use tablehold_vfs::Folder;
use tablehold_wal::{self as wal, Access, Follower, Log, LogId, Queue};

pub(crate) use self::commit::Outcome;
pub(crate) use self::create::create;
pub(crate) use self::pins::{LonePin, Pin, Unpinned, WriterId};
pub(crate) use self::site::{Site, open_data_file};
use crate::{Error, OpenOptions, Result};

/// The folder, inside a database's own, of everything but the data files.
pub(crate) const CONTROL_FOLDER: &str = "_tablehold";
pub(crate) const VACUUM_LOCK: &str = "vacuum.lock";

/// What all the clones of a [`Database`](crate::Database) share.
#[derive(Debug)]
pub(crate) struct Store {
    root: Folder,
    id: LogId,
    log: Log,
    /// The latest state that any thread has reached. It is locked only to copy it or put it
    /// back, never across I/O, so a reader never waits for a writer's sync.
    follower: Mutex<Follower<Logged>>,
    queue: Queue<commit::Proposal, Outcome>,
    pins: pins::Pins,
    options: OpenOptions,
    // Last, so that it outlasts the log's closing.
    _format: LonePin,
}

/// The catalog, as the state that the log's records build.
#[derive(Clone, Debug, Default)]
pub(crate) struct Logged(pub(crate) Catalog);

impl wal::State for Logged {
    type Error = Invalid;

    fn apply(&mut self, record: &[u8]) -> Result<(), Invalid> {
        self.0.apply(&Commit::decode(record)?)
    }

    fn save(&self) -> impl Iterator<Item = Vec<u8>> {
        self.0.save()
    }

    fn load(&mut self, record: &[u8]) -> Result<(), Invalid> {
        self.0.load(record)
    }
}

impl Store {
    pub(crate) fn open(given: &Folder, options: &OpenOptions) -> Result<Store> {
        if !exists(given)? {
            if !options.create || options.read_only {
                return Err(Error::NoSuchDatabase(given.path().to_owned()));
            }
            create(given, LogId(given.unique()?), &Catalog::default(), options)?;
        }
        let root = given.canonical()?;
        let control = root.join(CONTROL_FOLDER);
        let (id, _format) = LonePin::format(&control, options.log_options().lock_timeout)?;
        let open = |access| Log::open(&control, id, options.log_options(), access);
        let log = match (!options.read_only).then(|| open(Access::ReadWrite)) {
            Some(Err(wal::Error::File(error))) if error.is_denied() => open(Access::ReadOnly)?,
            Some(outcome) => outcome?,
            None => open(Access::ReadOnly)?,
        };
        let follower = Follower::<Logged>::start(&log)?;
        if follower.is_at_start() && log.check_writable().is_ok() {
            // The creator may have died before it could, and the first commit depends on it.
            root.sync()?;
        }
        let (follower, options) = (Mutex::new(follower), options.clone());
        Ok(Store {
            root,
            id,
            log,
            follower,
            queue: Queue::default(),
            pins: Default::default(),
            options,
            _format,
        })
    }

    pub(crate) fn root(&self) -> &Folder {
        &self.root
    }

    pub(crate) fn id(&self) -> LogId {
        self.id
    }

    pub(crate) fn log(&self) -> &Log {
        &self.log
    }

    /// The catalog after every commit that has returned, in any process.
    pub(crate) fn latest(&self) -> Result<Catalog> {
        self.log.check_process()?;
        let mut follower = self.follower.lock().clone();
        follower.catch_up(&self.log)?;
        self.follower.lock().merge(&follower);
        Ok(follower.state().0.clone())
    }

    /// The latest catalog that this handle has seen, without looking at the log.
    pub(crate) fn recent(&self) -> Catalog {
        self.follower.lock().state().0.clone()
    }

    /// The most bytes of rows that a write may put in its record.
    pub(crate) fn inline_bytes(&self) -> u64 {
        self.options.inline_bytes
    }

    pub(crate) fn options(&self) -> &OpenOptions {
        &self.options
    }

    pub(crate) fn now_micros(&self) -> i64 {
        micros_of(self.root.system().now())
    }
}

pub(crate) fn exists(root: &Folder) -> Result<bool> {
    match root.join(CONTROL_FOLDER).canonical() {
        Ok(_) => Ok(true),
        Err(error) if error.is(ErrorKind::NotFound) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

/// Before 1970 is 0.
pub(crate) fn micros_of(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |it| it.as_micros().try_into().unwrap_or(i64::MAX))
}
