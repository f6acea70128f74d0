//! The past: what each commit did in brief (`entries`), and row by row (`changes`).

mod changes;
mod difference;
mod entries;
mod lineage;
mod names;

pub use changes::Changes;
pub(crate) use entries::history;
pub use entries::{HistoryEntry, Operation, TableChange};
pub(super) use names::Names;
