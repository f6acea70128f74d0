//! The past: earlier versions, what each commit did, and going back to one.

mod changes;
mod entries;
mod restore;

use std::sync::Arc;
use std::time::SystemTime;

use tablehold_manifest::{Catalog, Commit};
use tablehold_wal::Records;

pub use self::changes::Changes;
pub use self::entries::{HistoryEntry, Operation, TableChange};
use crate::store::{Logged, Pin, Store, micros_of};
use crate::{Database, Error, Result, Snapshot, Version};

/// A catalog that moves through the commits, one at a time. A pin must keep them meanwhile.
pub(crate) struct Replay {
    store: Arc<Store>,
    pub(crate) catalog: Catalog,
    records: Records,
    /// The next commit, if it has been looked at.
    ahead: Option<Commit>,
}

impl Replay {
    /// Stands at `version`, or at the nearest that there is.
    pub(crate) fn at(store: &Arc<Store>, version: Version) -> Result<Replay> {
        let (Logged(catalog), records) = store.log().saved_state(version.0)?;
        let mut replay = Replay { store: store.clone(), catalog, records, ahead: None };
        while replay.catalog.version() < version && replay.step()?.is_some() {}
        Ok(replay)
    }

    /// Stands at the version that was the latest at some time, or at the oldest that there is.
    pub(crate) fn as_of(store: &Arc<Store>, micros: i64) -> Result<Replay> {
        let mut replay = Replay::at(store, Version(store.log().checkpointed()?))?;
        if replay.catalog.time_micros() > micros {
            replay = Replay::at(store, Version(0))?;
        }
        while replay.catalog.time_micros() <= micros
            && replay.peek()?.is_some_and(|it| it.time_micros <= micros)
        {
            replay.step()?;
        }
        Ok(replay)
    }

    /// Applies the next commit, and returns it.
    pub(crate) fn step(&mut self) -> Result<Option<Commit>> {
        self.peek()?;
        self.ahead.iter().try_for_each(|commit| self.catalog.apply(commit))?;
        Ok(self.ahead.take())
    }

    fn peek(&mut self) -> Result<Option<&Commit>> {
        if self.ahead.is_none() {
            self.ahead =
                self.records.next(self.store.log())?.as_deref().map(Commit::decode).transpose()?;
        }
        Ok(self.ahead.as_ref())
    }
}

/// A replay that stands at exactly `version`, and a pin for it.
fn pinned_at(store: &Arc<Store>, version: Version) -> Result<(Replay, Pin)> {
    let _all = store.pin_version(Version(0))?;
    let (oldest, latest) = (Version(store.log().forgotten()?), store.latest()?.version());
    if version > latest {
        return Err(no_such_version(version, latest));
    } else if version < oldest {
        return Err(Error::Expired { oldest });
    }
    Ok((Replay::at(store, version)?, store.pin_version(version)?))
}

fn no_such_version(version: Version, latest: Version) -> Error {
    Error::Invalid(format!("there is no version {version}; the latest is {latest}"))
}

impl Database {
    /// All the tables as they stood at an earlier version. It replays the commits since the oldest
    /// that is kept, unless the version is recent.
    pub fn snapshot_at(&self, version: Version) -> Result<Snapshot> {
        let (replay, pin) = pinned_at(&self.store, version)?;
        Ok(Snapshot::new(self.store.clone(), replay.catalog, pin))
    }

    /// All the tables as they stood at some time, by the clock of those who committed.
    pub fn snapshot_as_of(&self, time: SystemTime) -> Result<Snapshot> {
        let (store, micros) = (&self.store, micros_of(time));
        let _all = store.pin_version(Version(0))?;
        let catalog = Replay::as_of(store, micros)?.catalog;
        if catalog.time_micros() > micros {
            return Err(Error::Expired { oldest: catalog.version() });
        }
        let pin = store.pin_version(catalog.version())?;
        Ok(Snapshot::new(store.clone(), catalog, pin))
    }
}
