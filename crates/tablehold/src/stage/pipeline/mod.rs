//! From rows to durable files, on all cores and in bounded memory. A few rows need no file.
//!
//! ```text
//!            workers             caller                workers      caller     syncers
//! slices -> make, route -> gather by destination -+-> encode ----> append --> finish, sync
//!                                                 +-> spill --^
//! ```
//!
//! The caller's thread takes each step's results in the order that their jobs were started. So
//! rows keep their order, the first error is the earliest, and nothing here needs a lock. If the
//! table has a sort order, the rows wait in `ordered` before they are gathered.

mod budget;
mod destinations;
mod driver;
mod intake;
mod ordered;
mod output;
mod part;
mod route;
mod sort;
mod spill;
mod spool;

pub(crate) use driver::Pipeline;
pub(crate) use output::encoder;
pub(crate) use sort::Sorter;
pub(crate) use spool::Spool;
