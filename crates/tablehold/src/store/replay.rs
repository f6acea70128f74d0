//! Reaching an earlier version, by replaying the commits that led to it.

use std::sync::Arc;

use tablehold_manifest::{Catalog, Commit, Version};
use tablehold_wal::Records;

use super::handle::Store;
use super::logged::LoggedCatalog;
use super::pins::Pin;
use crate::common::{Error, Result};

/// A catalog that moves through the commits, one at a time. Its owner has pinned those versions, or
/// holds the vacuum lock.
#[derive(Clone)]
pub(crate) struct Replay {
    pub(crate) store: Arc<Store>,
    pub(crate) catalog: Catalog,
    records: Records,
}

impl Replay {
    /// A replay at `version`, or at the nearest version that exists.
    ///
    /// The caller has pinned every version, or holds the vacuum lock.
    pub(crate) fn at(store: &Arc<Store>, version: Version) -> Result<Replay> {
        let version = version.max(Version(store.log().floor()?));
        let follower = store.shared.follower.lock().clone();
        let (LoggedCatalog(catalog), records) = follower.saved_state(store.log(), version.0)?;
        let mut replay = Replay { store: store.clone(), catalog, records };
        while replay.catalog.version() < version && replay.step()?.is_some() {}
        Ok(replay)
    }

    /// Applies the next commit, and returns it.
    ///
    /// The caller has pinned the replay's version, or holds the vacuum lock.
    pub(crate) fn step(&mut self) -> Result<Option<Commit>> {
        let Some(record) = self.records.next(self.store.log())? else { return Ok(None) };
        let commit = Commit::decode(&record)?;
        self.catalog.apply(&commit)?;
        Ok(Some(commit))
    }

    /// The timestamps of the replay's version and of each later commit.
    ///
    /// The caller has pinned the replay's version, or holds the vacuum lock.
    pub(super) fn stamps(&self) -> Result<Vec<i64>> {
        let (mut records, mut stamps) = (self.records.clone(), vec![self.catalog.time_micros()]);
        while let Some(record) = records.next(self.store.log())? {
            stamps.push(Commit::decode_time(&record)?);
        }
        Ok(stamps)
    }
}

/// A replay at exactly `version`, and a pin for it.
pub(crate) fn pinned_at(store: &Arc<Store>, version: Version) -> Result<(Replay, Pin)> {
    let _all = store.pin_all()?;
    let (oldest, latest) = (Version(store.log().forgotten()?), store.latest()?.version());
    if version > latest {
        return Err(no_such_version(version, latest));
    } else if version < oldest {
        return Err(Error::Expired { oldest });
    }
    Ok((Replay::at(store, version)?, store.pin_version(version)?))
}

pub(crate) fn no_such_version(version: Version, latest: Version) -> Error {
    Error::Invalid(format!("there is no version {version}; the latest is {latest}"))
}
