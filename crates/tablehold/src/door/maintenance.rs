//! A database's maintenance.

use std::path::Path;
use std::time::Duration;

use tablehold_manifest::Version;

use super::database::Database;
use crate::common::{Resources, Result, WriteResult};
use crate::maintenance::{Compact, Published, Status, Vacuum, backup, flush, publish, status};

impl Database {
    /// The database's size, who holds the writer lock, and any maintenance that is failing or behind. It
    /// takes no lock and changes nothing.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// let db = tablehold::Database::open(folder.path())?;
    /// assert!(db.status()?.problems.is_empty());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn status(&self) -> Result<Status> {
        status(&self.store)
    }

    /// Moves the rows of a table's small writes from the log to Parquet files now, which
    /// otherwise happens once they are many. They are as durable either way.
    pub fn flush(&self, table: &str) -> Result<WriteResult> {
        flush(&self.store, table, Resources::default())
    }

    /// Starts a compaction: it flushes a table, merges its small files, and rewrites those that
    /// hold deleted rows or dropped columns. Rows keep their IDs, and no write ever fails because
    /// of it.
    pub fn compact(&self, table: impl Into<String>) -> Compact {
        Compact::new(self.store.clone(), table.into())
    }

    /// Starts a vacuum: it forgets old versions, and removes their files and those of dead writers.
    ///
    /// Whatever the retention, it removes nothing that a reader or a writer in any process is
    /// using, nothing that a Delta export names, and nothing that tablehold did not write. It makes
    /// no version, and it needs no free space.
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
        Vacuum::new(self.store.clone())
    }

    /// Makes the database vacuum by itself, and keep every version that was the latest within
    /// `retention`. `None`, the default, turns that off. The setting is durable, and holds for every
    /// process. A vacuum on request goes by its own [`retain`](Vacuum::retain).
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let db = tablehold::Database::open(folder.path())?;
    /// let day = std::time::Duration::from_secs(24 * 3600);
    /// db.set_retention(Some(day))?;
    /// assert_eq!(db.status()?.retention, Some(day));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn set_retention(&self, retention: Option<Duration>) -> Result<()> {
        self.store.set_retention(retention)
    }

    /// Copies the latest version of every table to a new database, in the empty or missing folder
    /// `destination`, and returns that version. Writes and vacuum can go on meanwhile.
    ///
    /// The copy is checked and synced. Its history starts at that version. If this fails or is cut
    /// off, `destination` is the whole copy or no database.
    pub fn backup(&self, destination: impl AsRef<Path>) -> Result<Version> {
        backup(&self.store, destination.as_ref())
    }

    /// Brings the Delta log in a table's folder up to date, so that any Delta reader can read it.
    ///
    /// It first moves inline rows to files, and rewrites the files that hold deleted rows or old
    /// column names. It refuses a table with an unsigned or a `time` column, which Delta lacks.
    pub fn publish(&self, table: &str) -> Result<Published> {
        publish(&self.store, table)
    }
}
