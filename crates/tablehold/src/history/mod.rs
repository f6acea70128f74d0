//! The past: earlier versions, what each commit did, and going back to one.

mod changes;
mod difference;
mod entries;
mod lineage;
mod restore;
mod timeline;

use std::sync::Arc;
use std::time::SystemTime;

use tablehold_manifest::{Catalog, Commit};
use tablehold_wal::Records;

pub use self::changes::Changes;
pub use self::entries::{HistoryEntry, Operation, TableChange};
pub(crate) use self::timeline::Timeline;
use crate::store::{Logged, Pin, Store, micros_of};
use crate::{Database, Error, Result, Snapshot, Version};

/// A catalog that moves through the commits, one at a time. A pin must keep them meanwhile.
#[derive(Clone)]
pub(crate) struct Replay {
    store: Arc<Store>,
    pub(crate) catalog: Catalog,
    records: Records,
}

impl Replay {
    /// Stands at `version`, or at the nearest that there is.
    pub(crate) fn at(store: &Arc<Store>, version: Version) -> Result<Replay> {
        let version = version.max(Version(store.log().floor()?));
        let (Logged(catalog), records) = store.log().saved_state(version.0)?;
        let mut replay = Replay { store: store.clone(), catalog, records };
        while replay.catalog.version() < version && replay.step()?.is_some() {}
        Ok(replay)
    }

    /// Applies the next commit, and returns it.
    pub(crate) fn step(&mut self) -> Result<Option<Commit>> {
        let Some(record) = self.records.next(self.store.log())? else { return Ok(None) };
        let commit = Commit::decode(&record)?;
        self.catalog.apply(&commit)?;
        Ok(Some(commit))
    }

    /// The catalog's time, and then that of each later commit.
    fn stamps(&self) -> Result<Vec<i64>> {
        let (mut records, mut stamps) = (self.records.clone(), vec![self.catalog.time_micros()]);
        while let Some(record) = records.next(self.store.log())? {
            stamps.push(Commit::decode_time(&record)?);
        }
        Ok(stamps)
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

    /// All the tables as they stood at some time, by the clock of those who committed. A commit
    /// from a clock that was wrong is dated by the commits around it.
    pub fn snapshot_as_of(&self, time: SystemTime) -> Result<Snapshot> {
        let (store, micros) = (&self.store, micros_of(time));
        let _all = store.pin_version(Version(0))?;
        let timeline = Timeline::back_to(store, micros)?;
        self.snapshot_at(
            timeline.latest_at(micros).ok_or(Error::Expired { oldest: timeline.first() })?,
        )
    }
}
