//! The reads that any process can make on a simulated disk. Each is checked against the oracle.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tablehold::{Database, Error, OpenOptions, Snapshot, Version};
use tablehold_sim::{Disk, Process};

use crate::action::other_name;
use crate::read::{Added, apply_changes, read_export};
use crate::{DB, Oracle, Violation, read_tables};

/// What a world shares with the actions that interrupt it.
#[derive(Clone)]
pub(crate) struct Scene {
    pub(crate) disk: Disk,
    pub(crate) oracle: Arc<Mutex<Oracle>>,
    pub(crate) log_bytes: u64,
}

/// Why a step did not succeed.
pub(crate) enum Trouble {
    Engine(Error),
    /// An I/O error that `verify` reported as damage.
    Struck(String),
    Broken(Violation),
}

impl std::fmt::Display for Trouble {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Trouble::Engine(error) => error.fmt(f),
            Trouble::Struck(text) | Trouble::Broken(text) => text.fmt(f),
        }
    }
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Trouble {
        Trouble::Engine(error)
    }
}

impl From<Violation> for Trouble {
    fn from(violation: Violation) -> Trouble {
        Trouble::Broken(violation)
    }
}

impl Scene {
    pub(crate) fn options(&self, process: &Process) -> OpenOptions {
        let options = Database::options().file_system(process.clone());
        options.log_bytes(self.log_bytes).inline_bytes(0).lock_timeout(Duration::ZERO)
    }

    pub(crate) fn read(&self, db: &Database, is_final: bool) -> Result<(), Trouble> {
        let snapshot = db.snapshot()?;
        let tables = read_tables(&snapshot)?;
        Ok(self.oracle.lock().see(snapshot.version().0, &tables, is_final)?)
    }

    pub(crate) fn read_past(&self, snapshot: &Snapshot) -> Result<(), Trouble> {
        let tables = read_tables(snapshot)?;
        Ok(self.oracle.lock().recall(snapshot.version().0, &tables)?)
    }

    /// Reads the version `back` before the latest, or the oldest that is kept. Applying the changes
    /// since that version must give the latest.
    pub(crate) fn recall(&self, db: &Database, back: u64) -> Result<(), Trouble> {
        let latest = db.snapshot()?;
        let old = match db.snapshot_at(Version(latest.version().0.saturating_sub(back))) {
            Err(Error::Expired { oldest, .. }) if oldest.0 <= self.oracle.lock().vacuumed => {
                db.snapshot_at(oldest)?
            }
            old => old?,
        };
        self.read_past(&old)?;
        let (before, after) = (read_tables(&old)?, read_tables(&latest)?);
        for table in latest.tables() {
            let name = table.name();
            let changed = |rows| apply_changes(rows, db.changes(name, old.version())?);
            let mut rows = changed(before.get(name).cloned().unwrap_or_default())?;
            // If no table had the name, the changes may be those of one that was renamed.
            if let Some(renamed) = before.get(other_name(name))
                && !before.contains_key(name)
                && !rows.iter().map(|(n, _)| n).eq(&after[name])
            {
                rows = changed(renamed.clone())?;
            }
            let added_of = |n: &i64| -> Added {
                let columns = after.iter().filter(|(_, rows)| rows.contains(n));
                let columns =
                    columns.filter_map(|(key, _)| key.strip_prefix(name)?.strip_prefix('/'));
                columns.filter(|column| !column.contains('/')).map(str::to_owned).collect()
            };
            let is_whole = |(n, added): &(i64, Option<Added>)| {
                added.as_ref().is_none_or(|it| *it == added_of(n))
            };
            if !rows.iter().map(|(n, _)| n).eq(&after[name]) || !rows.iter().all(is_whole) {
                return Err(
                    format!("the changes of {name} since {} give {rows:?}", old.version()).into()
                );
            }
        }
        Ok(())
    }

    pub(crate) fn back_up(&self, db: &Database) -> Result<(), Trouble> {
        let number = self.oracle.lock().backups.0 + 1;
        self.oracle.lock().backups = (number, false);
        db.backup(format!("/copies/{number}"))?;
        self.oracle.lock().backups.1 = true;
        Ok(())
    }

    /// Checks the copies. The last backup must be complete, or be no database if it was not
    /// acknowledged. Each export must be exactly as some publish left it.
    pub(crate) fn read_copies(&self) -> Result<(), Trouble> {
        let Oracle { backups: (number, is_done), exports, .. } = self.oracle.lock().clone();
        let options = self.options(&self.disk.process()).create(false).read_only(true);
        match options.open(format!("/copies/{number}")) {
            Err(Error::NoSuchDatabase(_)) if !is_done => {}
            copy => self.read_past(&copy?.snapshot()?)?,
        }
        for (table, possible) in exports {
            let rows = read_export(&self.disk, &format!("{DB}/{table}"))
                .map_err(|error| format!("the export of {table} cannot be read: {error}"))?;
            if !possible.contains(&rows) {
                return Err(format!("the export of {table} has {rows:?}, not {possible:?}").into());
            }
        }
        Ok(())
    }

    /// Reads from a new process. A missing database counts as an empty one.
    pub(crate) fn visit(&self, read_only: bool) -> Result<(), Trouble> {
        match self.options(&self.disk.process()).create(false).read_only(read_only).open(DB) {
            Err(Error::NoSuchDatabase(_)) => {
                Ok(self.oracle.lock().see(0, &Default::default(), false)?)
            }
            db => self.read(&db?, false),
        }
    }

    /// Runs `verify`, which must not report a crash or a write in progress as damage.
    pub(crate) fn verify(&self) -> Result<(), Trouble> {
        let damaged = match self.options(&self.disk.process()).verify(DB) {
            Err(Error::NoSuchDatabase(_)) => return Ok(()),
            found => found?.damaged,
        };
        match damaged.iter().find(|damage| damage.reason.starts_with("cannot ")) {
            // A fault struck `verify` itself, and may have caused its other findings.
            Some(unreadable) => Err(Trouble::Struck(unreadable.to_string())),
            None if damaged.is_empty() => Ok(()),
            None => Err(format!("verify found {damaged:?}").into()),
        }
    }
}
