//! A simulated disk that loses power, for crash-testing tablehold and programs that use it.
//!
//! A [`Disk`] lives in memory, and its seed determines all of its random choices. Each [`Process`]
//! on it is a [`FileSystem`] to open a database with. The disk keeps only the promises that POSIX
//! makes:
//!
//! - At a power cut each unsynced write lands, vanishes or garbles its sectors, in any order.
//! - Each unsynced create, rename, truncate or delete persists or not, independently.
//! - Syncing a file or a folder does not make its own name durable.
//! - After a failed sync the data stays readable, and no later sync makes it durable.
//!
//! ```
//! use std::path::Path;
//! use tablehold_sim::{Disk, FileSystem, OpenMode};
//!
//! let disk = Disk::new(7);
//! let process = disk.process();
//! let file = process.open(Path::new("/notes"), OpenMode::CreateNew)?;
//! file.write_all_at(b"kept", 0)?;
//! file.sync()?;
//! process.sync_dir(Path::new("/"))?;
//! disk.cut_power();
//! assert!(file.size().is_err());
//! assert_eq!(disk.read("/notes")?, b"kept");
//! # Ok::<(), std::io::Error>(())
//! ```

mod disk;
mod fault;
mod file;
mod folder;
mod machine;
mod process;
#[cfg(test)]
mod tests;
mod tree;

pub use disk::Disk;
pub use fault::{Fault, SyncCall};
pub use process::Process;
pub use tablehold_vfs::{FileSystem, LockKind, OpenMode, RawFile};
