//! Working for a process that has the database open, from any machine.

use std::path::Path;

use crate::common::{OpenOptions, Result};
use crate::statement::{IntoBatch, Scan, stage_task};
use crate::store::Site;

/// A database's folder, as a worker sees it. It takes no lock and never touches the log, so it
/// can be on another machine that mounts the folder.
///
/// It works from tickets. Whoever has the database open makes them, and holds the pins meanwhile.
/// A ticket is good only for its own database and release.
#[derive(Clone, Debug)]
pub struct Remote(Site);

impl OpenOptions {
    /// Finds the database in a folder, without opening it.
    pub fn remote(&self, path: impl AsRef<Path>) -> Result<Remote> {
        Site::remote(self.folder(path.as_ref())?, self).map(Remote)
    }
}

impl Remote {
    /// Writes the rows of one task of a [`Job`](crate::Job) to durable files, and returns the
    /// receipt to commit them with.
    ///
    /// Each task has a number of its own. With `autobalance` off, that chooses its shard.
    pub fn stage(
        &self,
        ticket: &[u8],
        task: usize,
        batches: impl IntoIterator<Item = impl IntoBatch>,
    ) -> Result<Vec<u8>> {
        stage_task(&self.0, ticket, task, &mut batches.into_iter().map(IntoBatch::into_batch))
    }

    /// Starts a scan of the rows of a [`Scan::ticket`].
    pub fn scan(&self, ticket: &[u8]) -> Result<Scan> {
        Scan::from_ticket(&self.0, ticket)
    }
}
