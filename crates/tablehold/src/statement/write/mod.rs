//! Writing. Every write takes the same steps:
//!
//! 1. `plan` takes the `request` and a snapshot, and decides the table's definition.
//! 2. `feed`, or a copy stream, cuts the input into slices that any thread can turn into rows.
//! 3. `sink` passes the slices to the stage layer, and commits when the isolation level says.
//! 4. `apply` adds the staged rows to a transaction, by the save mode's rules.
//!
//! A `job` has each `task` stage its own rows, in any process, and does step 4 for them all.

mod apply;
mod feed;
mod job;
mod losses;
mod partitioner;
mod partitions;
mod plan;
mod request;
mod run;
mod sink;
#[cfg(feature = "serde")]
mod structs;
mod task;
mod writer;

pub use feed::IntoBatch;
pub(crate) use feed::push_batches;
pub use job::Job;
pub(crate) use request::Shards;
pub(crate) use sink::Sink;
pub(crate) use task::stage_task;
pub use writer::Writer;
