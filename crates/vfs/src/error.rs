use std::io;
use std::path::PathBuf;
use std::time::Duration;

/// The result of using a file or folder.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong with a file or folder.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The operating system refused or failed.
    #[error("cannot {action} {}: {source}", path.display())]
    Io {
        /// What was tried, as a verb.
        action: &'static str,
        /// The file or folder.
        path: PathBuf,
        /// The system's reason.
        source: io::Error,
    },
    /// A file does not hold what was written to it.
    #[error("{} is damaged at byte {offset}: {reason}", path.display())]
    Damaged {
        /// The file.
        path: PathBuf,
        /// Where the damaged part starts.
        offset: u64,
        /// How the damage shows.
        reason: String,
    },
    /// Someone else held a lock for the whole of the wait.
    #[error("{} was still locked after {waited:?}", path.display())]
    Locked {
        /// The lock file.
        path: PathBuf,
        /// How long the wait was.
        waited: Duration,
        /// The process that holds the lock, if known.
        holder: Option<u32>,
    },
}

/// Errors are cloned because one failed append fails every commit in its group.
impl Clone for Error {
    fn clone(&self) -> Error {
        match self {
            Error::Io { action, path, source } => {
                let source = match source.raw_os_error() {
                    Some(code) => io::Error::from_raw_os_error(code),
                    None => io::Error::new(source.kind(), source.to_string()),
                };
                Error::Io { action, path: path.clone(), source }
            }
            Error::Damaged { path, offset, reason } => {
                Error::Damaged { path: path.clone(), offset: *offset, reason: reason.clone() }
            }
            Error::Locked { path, waited, holder } => {
                Error::Locked { path: path.clone(), waited: *waited, holder: *holder }
            }
        }
    }
}

impl Error {
    /// Whether the system failed with this kind of error.
    pub fn is(&self, kind: io::ErrorKind) -> bool {
        matches!(self, Error::Io { source, .. } if source.kind() == kind)
    }

    /// Whether permission was denied, or the file system is read-only.
    pub fn is_denied(&self) -> bool {
        self.is(io::ErrorKind::PermissionDenied) || self.is(io::ErrorKind::ReadOnlyFilesystem)
    }

    /// Whether the disk is full, or the caller's quota is used up.
    pub fn is_full(&self) -> bool {
        self.is(io::ErrorKind::StorageFull) || self.is(io::ErrorKind::QuotaExceeded)
    }

    /// Whether a sync failed because the file system does not support it, or because the caller may
    /// not write there.
    pub fn is_unsyncable(&self) -> bool {
        let code = if let Error::Io { source, .. } = self { source.raw_os_error() } else { None };
        // macOS returns these two codes where `F_FULLFSYNC` is not supported.
        matches!(code, Some(libc::ENOTSUP | libc::ENOTTY))
            || self.is(io::ErrorKind::InvalidInput)
            || self.is_denied()
    }

    /// Whether the path has a loop of symbolic links.
    pub fn is_link_loop(&self) -> bool {
        matches!(self, Error::Io { source, .. } if source.raw_os_error() == Some(libc::ELOOP))
    }

    /// For a file that must exist: turns "not found" into damage.
    pub fn missing_is_damage(self) -> Error {
        match self {
            Error::Io { path, source, .. } if source.kind() == io::ErrorKind::NotFound => {
                Error::Damaged { path, offset: 0, reason: "the file is missing".to_owned() }
            }
            other => other,
        }
    }
}

/// Returns a function that adds an action and a path to a system error.
pub(crate) fn failed(
    action: &'static str,
    path: impl Into<PathBuf>,
) -> impl FnOnce(io::Error) -> Error {
    move |source| Error::Io { action, path: path.into(), source }
}
