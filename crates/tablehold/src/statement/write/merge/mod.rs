//! Merging: a write that changes only the columns that its input has, row by row.
//!
//! 1. `input` sorts the rows by key, highest sequence first, and keeps those that can still matter.
//! 2. `apply` looks each key up in the table and among its tombstones. It can run again, on a later
//!    snapshot.
//! 3. `decide` says what becomes of one key's row, and `build` makes the new rows.
//!
//! A few `whole` rows need none of these steps.

mod apply;
mod build;
mod columns;
mod decide;
mod input;
mod whole;

pub(super) use apply::MergeRows;
pub(super) use input::MergeInput;
pub(super) use whole::merge_whole_rows;
