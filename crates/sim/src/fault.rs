//! What can go wrong.

use std::io;
use std::panic::Location;
use std::path::Path;

/// A fault that strikes one operation. Some faults also affect all later operations.
///
/// A write that meets any fault may first write a prefix of its bytes: a short write. A failed sync
/// may have written any part of its data, and the rest is never written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// The machine loses power, and starts again with no processes.
    PowerCut,
    /// The process dies. Its locks are freed, and what it wrote stays in the cache.
    Kill,
    /// The operation fails with `EIO`.
    IoError,
    /// The operation and every later one fail with `EIO`, until
    /// [`Disk::repair`](crate::Disk::repair).
    Broken,
    /// The next operation that needs space fails with `ENOSPC`.
    NoSpace,
    /// Every operation that needs space fails with `ENOSPC`, until
    /// [`Disk::repair`](crate::Disk::repair).
    Full,
}

impl Fault {
    /// Every fault.
    pub const ALL: &[Fault] =
        &[Fault::PowerCut, Fault::Kill, Fault::IoError, Fault::Broken, Fault::NoSpace, Fault::Full];

    pub(crate) fn error(self) -> io::Error {
        const EIO: i32 = 5;
        const ENOSPC: i32 = 28;
        match self {
            Fault::PowerCut | Fault::Kill => io::Error::other("the simulated process is dead"),
            Fault::IoError | Fault::Broken => io::Error::from_raw_os_error(EIO),
            Fault::NoSpace | Fault::Full => io::Error::from_raw_os_error(ENOSPC),
        }
    }
}

/// A sync that is about to run. See [`Disk::skip_syncs`](crate::Disk::skip_syncs).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct SyncCall<'a> {
    /// The source line that called the sync.
    pub caller: &'static Location<'static>,
    /// The path that the file or folder was opened by.
    pub path: &'a Path,
    /// Whether a folder is being synced, not a file.
    pub is_folder: bool,
}
