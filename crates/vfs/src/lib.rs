//! The file-system interface through which every byte of a tablehold database passes.
//!
//! [`FileSystem`] and [`RawFile`] are what a disk implements; [`RealDisk`] is the real one.
//! The engine calls them through [`Folder`] and [`File`], whose errors name the path.
//!
//! Every sync is `#[track_caller]`, so that a simulated disk can tell the engine's syncs apart
//! and show, by skipping each in turn, that the crash tests depend on it.
//!
//! This crate is internal to `tablehold`. Anything that `tablehold` does not re-export can change
//! in any release.

mod error;
mod file;
mod folder;
mod interface;
mod real;
mod syscalls;

pub use error::{Error, Result};
pub use file::{File, LONG_WAIT, Lock, LongWait};
pub use folder::Folder;
pub use interface::{FileSystem, LockKind, OpenMode, RawFile};
pub use real::RealDisk;
