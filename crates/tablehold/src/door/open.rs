//! What can be done with a folder, before or without opening its database.

use std::path::Path;

use super::database::Database;
use crate::common::{OpenOptions, Result};
use crate::maintenance::{Verification, salvage, salvage_skip_damaged, verify};
use crate::store::Store;

impl OpenOptions {
    /// Opens the database in a folder.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Database> {
        Ok(Database { store: Store::open(path.as_ref(), self)? })
    }

    /// Checks every checksum in the database at `path`, and that every row decodes. It changes
    /// nothing, and other processes can go on using the database.
    ///
    /// Damage is not an error here: it is listed in the result.
    pub fn verify(&self, path: impl AsRef<Path>) -> Result<Verification> {
        verify(path.as_ref(), self)
    }

    /// Copies the latest version that is sound, in every table, to a new database in the empty or
    /// missing folder `destination`. The database at `path` is not changed.
    ///
    /// If this fails or is cut off, `destination` is the whole copy or no database.
    pub fn salvage(
        &self,
        path: impl AsRef<Path>,
        destination: impl AsRef<Path>,
    ) -> Result<Verification> {
        salvage(path.as_ref(), destination.as_ref(), self)
    }

    /// As [`salvage`](Self::salvage), but it copies the latest version that the log proves, less
    /// the rows in its damaged files. [`Verification::left_out`] lists those.
    ///
    /// So the copy can hold a part of a commit. The copy forgets the ID of a load that lost all its
    /// rows, if that commit is still in the history and none of the rows had been deleted or
    /// updated.
    pub fn salvage_skip_damaged(
        &self,
        path: impl AsRef<Path>,
        destination: impl AsRef<Path>,
    ) -> Result<Verification> {
        salvage_skip_damaged(path.as_ref(), destination.as_ref(), self)
    }
}
