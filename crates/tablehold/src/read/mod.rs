//! Reading. A scan, a delete and the check for conflicts all find their rows one way:
//!
//! 1. `query`: the table, the columns, and a `selection` of rows.
//! 2. `units`: the files and the inline rows that the selection does not rule out.
//! 3. `decode`: a row group or some inline rows, less those deleted or not selected.
//! 4. `reading`: those, decoded ahead on several threads and handed out in order.
//!
//! A `share` stops after step 2, so that other threads or machines can each go on with some units.

mod batches;
mod decode;
mod info;
mod keys;
mod prune;
mod query;
mod reading;
mod scan;
mod share;
mod snapshot;
mod units;

pub use batches::Batches;
pub(crate) use decode::schema_of;
pub use info::{FileInfo, PartitionInfo, TableInfo};
pub(crate) use keys::Keys;
pub use prune::Pruning;
pub(crate) use query::{Query, Selection};
pub(crate) use reading::Reading;
pub use scan::Scan;
pub use snapshot::Snapshot;
