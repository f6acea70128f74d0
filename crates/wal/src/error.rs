use tablehold_vfs as vfs;

/// The result of using the log.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong in the log. Only `OutcomeUnknown` may have added records.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// A file could not be used, or is damaged.
    #[error(transparent)]
    File(#[from] vfs::Error),
    /// A write or sync failed after it may have reached the disk.
    #[error("the records may or may not be in the log: {0}")]
    OutcomeUnknown(#[source] vfs::Error),
    /// An earlier append on this handle had an unknown outcome.
    #[error("this handle has stopped writing")]
    Stopped,
    /// The handle was opened for reading only.
    #[error("the log is open for reading only")]
    ReadOnly,
    /// The handle was opened by the parent of this process.
    #[error("the handle was inherited across a fork")]
    Forked,
    /// The log's folder or its writer lock file was replaced after this handle was opened.
    #[error("the log was replaced")]
    Replaced,
    /// The records of one append exceed [`MAX_RECORD_BYTES`](crate::MAX_RECORD_BYTES).
    #[error("the records are too large")]
    TooLarge,
}
