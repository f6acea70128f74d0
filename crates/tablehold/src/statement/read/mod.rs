//! Scans and snapshots, over the queries of the layer below.

mod batches;
mod scan;
mod snapshot;
mod split;

pub use batches::Batches;
pub use scan::Scan;
pub use snapshot::Snapshot;
