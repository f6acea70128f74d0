//! The Delta export: a Delta log beside a table's own files, which any Delta reader can read.
//!
//! The export is never read back. Our own `record` lists the files that it names, and is made
//! durable before each Delta commit. So vacuum knows every file that the old export or the new one
//! needs.

mod actions;
mod checkpoint;
mod publish;
mod record;

pub use publish::Published;
pub(crate) use publish::publish;
pub(crate) use record::{
    LOG_FOLDER, damaged_records, exported_files, exported_folders, files_now_exported,
};
