//! The writer lock, and the files that a handle keeps open under it.

use parking_lot::MutexGuard;
use tablehold_vfs::{File, Lock};

use crate::segment::Segment;

/// What a handle keeps from one append to the next.
#[derive(Debug, Default)]
pub(crate) struct Kept {
    /// The segment that it last used.
    pub(crate) segment: Option<Segment>,
    pub(crate) lock_file: Option<File>,
}

/// The writer lock: a handle's mutex, and `write.lock`.
pub(crate) struct WriterLock<'a> {
    pub(crate) kept: MutexGuard<'a, Kept>,
    pub(crate) lock: Lock,
    pub(crate) keeps_file: bool,
}

impl Drop for WriterLock<'_> {
    /// Releases the file's lock before the mutex, so that the next thread finds it free.
    fn drop(&mut self) {
        self.kept.lock_file = self.lock.release().filter(|_| self.keeps_file);
    }
}
