//! What keeps a table fast, small and open to others. None of it changes a row.
//!
//! `flush`, `compact` and the Delta export each choose pieces for `rewrite` to put in new files.
//! `vacuum` removes the old ones once nothing needs them.

mod backup;
mod compact;
mod delta;
pub(crate) mod flush;
mod rewrite;
mod salvage;
mod vacuum;
mod verify;

use std::time::Duration;

use tablehold_vfs::{Lock, OpenMode};

pub use self::compact::{Compact, Compacted};
pub use self::delta::Published;
pub use self::salvage::LeftOut;
pub use self::vacuum::{RemovedFile, Vacuum, Vacuumed};
pub use self::verify::Verification;
use crate::Result;
use crate::store::{CONTROL_FOLDER, Store, VACUUM_LOCK};

/// Two of one kind never run at once. Between rewrites that only saves work, as a loser yields.
#[derive(Clone, Copy)]
enum Chore {
    Flush,
    /// Also merging small files, and publishing.
    Compact,
    Vacuum,
}

impl Chore {
    fn lock(self, store: &Store, timeout: Duration) -> Result<Lock> {
        store.log().check_writable()?;
        store.log().check_in_place()?;
        let name = ["flush.lock", "compact.lock", VACUUM_LOCK][self as usize];
        Ok(store.root().join(CONTROL_FOLDER).open(name, OpenMode::WriteOrCreate)?.lock(timeout)?)
    }

    fn wait(self, store: &Store) -> Result<Lock> {
        self.lock(store, store.log().lock_timeout())
    }
}
