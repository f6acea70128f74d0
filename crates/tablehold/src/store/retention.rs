//! The retention that a database has opted in to.
//!
//! It is the name of an empty file in the control folder, `RETAIN-VACUUMED.retention`: the retention,
//! and the time of the last automatic vacuum, in microseconds. So one rename changes it, even on a
//! full disk. The first release ignores the file, and so deletes nothing by itself.

use std::sync::atomic::Ordering;
use std::time::Duration;

use tablehold_vfs::{Folder, OpenMode};

use super::handle::Store;
use super::locks::MaintenanceLock;
use crate::common::Result;

const SUFFIX: &str = ".retention";

/// The least time between two automatic vacuums, and between two looks at the file by one handle.
const LEAST_INTERVAL_MICROS: u64 = 5_000_000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Retention {
    micros: u64,
    vacuumed_micros: u64,
}

impl Retention {
    pub(crate) fn new(time: Duration) -> Retention {
        Retention { micros: time.as_micros().try_into().unwrap_or(u64::MAX), vacuumed_micros: 0 }
    }

    pub(crate) fn time(self) -> Duration {
        Duration::from_micros(self.micros)
    }

    /// A vacuum reads all the history that it keeps. So one runs only eight times in a retention.
    pub(crate) fn is_due(self, now_micros: i64) -> bool {
        let interval = (self.micros / 8).max(LEAST_INTERVAL_MICROS);
        self.vacuumed_micros == 0 || self.vacuumed_micros.abs_diff(now_micros as u64) >= interval
    }

    pub(crate) fn vacuumed_at(self, micros: i64) -> Retention {
        Retention { vacuumed_micros: micros as u64, ..self }
    }

    /// Durably replaces the retention `old` with `new`. The caller holds the vacuum lock, or is
    /// making the database.
    pub(crate) fn replace(
        control: &Folder,
        old: Option<Retention>,
        new: Option<Retention>,
    ) -> Result<()> {
        match (old, new) {
            (Some(old), Some(new)) => control.rename(&old.name(), &new.name())?,
            (Some(old), None) => control.remove_file(&old.name())?,
            (None, Some(new)) => drop(control.open(&new.name(), OpenMode::CreateNew)?),
            (None, None) => {}
        }
        // Even with no change, as whoever made the last one may have died before this sync.
        Ok(control.sync()?)
    }

    pub(super) fn name(self) -> String {
        format!("{}-{}{SUFFIX}", self.micros, self.vacuumed_micros)
    }

    fn parse(name: &str) -> Option<Retention> {
        let (micros, vacuumed) = name.strip_suffix(SUFFIX)?.split_once('-')?;
        let parsed =
            Retention { micros: micros.parse().ok()?, vacuumed_micros: vacuumed.parse().ok()? };
        (parsed.name() == name).then_some(parsed)
    }
}

impl Store {
    /// The answer is certain only if the caller holds the vacuum lock.
    pub(crate) fn retention(&self) -> Result<Option<Retention>> {
        Ok(self.control().list()?.iter().filter_map(|name| Retention::parse(name)).max())
    }

    /// Takes the vacuum lock, so no vacuum under the old retention runs once this has returned.
    pub(crate) fn set_retention(&self, time: Option<Duration>) -> Result<()> {
        self.await_long_tasks()?;
        let _lock = MaintenanceLock::Vacuum.wait(self)?;
        self.shared.retention_seen_micros.store(i64::MIN, Ordering::Relaxed);
        Retention::replace(&self.control(), self.retention()?, time.map(Retention::new))
    }

    /// Whether an automatic vacuum is due. Most calls do not look, and return `false`.
    pub(super) fn finds_vacuum_due(&self) -> bool {
        let (seen, now) = (&self.shared.retention_seen_micros, self.now_micros());
        if seen.load(Ordering::Relaxed).abs_diff(now) < LEAST_INTERVAL_MICROS {
            return false;
        }
        seen.store(now, Ordering::Relaxed);
        matches!(self.retention(), Ok(Some(retention)) if retention.is_due(now))
    }
}
