//! Writing rows to a file or a stream, for other programs.

mod file;
mod formats;

pub use file::replace_file;
pub use formats::Export;
