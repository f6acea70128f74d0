//! Loading files and streams. `Writer::load` is a copy stream that is finished at once.
//!
//! | Module | Job |
//! |---|---|
//! | `options`, `sql` | What to do, in Rust or as SQL |
//! | `stream` | The calls of a copy stream |
//! | `loader` | Inputs to rows, for a write's sink |
//! | `tally` | Counting records, and judging the rejected ones |
//! | `files` | The rejected-data and exceptions files |

mod files;
mod loader;
mod options;
mod sql;
mod stream;
mod tally;

pub use options::CopyOptions;
pub(crate) use sql::start_copy;
pub use stream::CopyStream;
