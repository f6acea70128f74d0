//! Maintenance: what keeps a table fast, small and open to others. None of it changes a row.
//!
//! `flush`, `compact` and the `delta` export each choose pieces for `rewrite` to put in new files.
//! `vacuum` removes the old files once nothing needs them. `status` and `verify` only report, and
//! `backup` and `salvage` make a new database.

mod backup;
mod compact;
mod delta;
mod flush;
mod inventory;
mod rewrite;
mod salvage;
mod status;
mod vacuum;
mod verify;

pub(crate) use backup::backup;
pub use compact::{Compact, Compacted};
pub use delta::Published;
pub(crate) use delta::publish;
pub(crate) use flush::{flush, run_due};
pub(crate) use salvage::{salvage, salvage_skip_damaged};
pub use status::Status;
pub(crate) use status::status;
pub use vacuum::{RemovedFile, Vacuum, Vacuumed};
pub(crate) use verify::verify;
pub use verify::{LeftOut, Verification};
