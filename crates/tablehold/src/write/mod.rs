//! Writing. Every write takes one way:
//!
//! 1. `plan`: the `options`, and the definition of the table to write for.
//! 2. `batches` or a copy stream: the input, cut into slices that any thread can turn into rows.
//! 3. `sink`: those slices, passed on, and committed when the isolation level says.
//! 4. `pipeline`: the rows, routed, and packed inline or written to durable files.
//! 5. `apply`: the `staged` rows, added to a transaction by the save mode's rules.
//!
//! A `job` has each `task` do step 4, in any process, and does step 5 for them all.

mod apply;
mod batches;
mod buffers;
mod conform;
mod job;
mod losses;
mod marks;
mod options;
mod partitions;
mod pipeline;
mod plan;
mod result;
mod run;
mod sink;
mod size;
mod staged;
mod strings;
#[cfg(feature = "serde")]
mod structs;
mod task;
mod values;
mod writer;

pub use batches::IntoBatch;
pub(crate) use batches::pour;
pub(crate) use conform::conform;
pub use job::Job;
pub use marks::InputMark;
pub(crate) use pipeline::{Claim, Claims, Pipeline, Resources, Sorter, table_folder, writer_of};
pub(crate) use plan::check_definition;
pub(crate) use result::OnProgress;
pub use result::{Notice, Progress, TableOption, WriteResult};
pub(crate) use sink::Sink;
pub(crate) use size::batch_bytes;
pub(crate) use staged::{Staged, Staging};
pub(crate) use task::stage_task;
pub use writer::Writer;
