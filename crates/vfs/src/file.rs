//! An open file that knows its path, and a held lock.

use std::fmt::Debug;
use std::io::ErrorKind;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crate::error::failed;
use crate::{Error, FileSystem, LockKind, RawFile, Result};

/// An open file. [`RawFile`] gives the contract of each method.
#[derive(Debug)]
pub struct File {
    pub(crate) raw: Box<dyn RawFile>,
    pub(crate) path: PathBuf,
    pub(crate) system: Arc<dyn FileSystem>,
    pub(crate) on_long_wait: Option<OnLongWait>,
}

/// A wait for a lock is reported once it has lasted this long.
pub const LONG_WAIT: Duration = Duration::from_secs(1);

/// A listener for waits that reach [`LONG_WAIT`]. It gets the lock's path, and the process that
/// holds the lock if that is known.
pub trait LongWait: Debug + Send + Sync {
    /// Called once for each wait, on the thread that waits.
    fn report(&self, lock: &Path, holder: Option<u32>);
}

pub(crate) type OnLongWait = Arc<dyn LongWait>;

impl File {
    /// The path that the file was opened by.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Fills `buffer`. A file that ends too soon is damaged.
    pub fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<()> {
        self.raw.read_exact_at(buffer, offset).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => self.damaged(offset, "the file ends too soon"),
            _ => failed("read", &self.path)(error),
        })
    }

    /// Reads `length` bytes. The caller has bounded `length`.
    pub fn read_vec(&self, offset: u64, length: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.read_at(&mut bytes, offset)?;
        Ok(bytes)
    }

    /// Writes all of `bytes`.
    pub fn write_at(&self, bytes: &[u8], offset: u64) -> Result<()> {
        self.raw.write_all_at(bytes, offset).map_err(failed("write", &self.path))
    }

    /// The length in bytes.
    pub fn size(&self) -> Result<u64> {
        self.raw.size().map_err(failed("measure", &self.path))
    }

    /// A number that identifies the underlying file, even after a rename or an unlink.
    pub fn identity(&self) -> Result<u128> {
        self.raw.identity().map_err(failed("identify", &self.path))
    }

    /// Reports damage unless the file has exactly this length.
    pub fn check_size(&self, bytes: u64) -> Result<()> {
        match self.size()? {
            size if size == bytes => Ok(()),
            size => Err(self.damaged(size.min(bytes), format!("it should be {bytes} bytes long"))),
        }
    }

    /// Cuts the file short, or extends it with zeros.
    pub fn set_size(&self, bytes: u64) -> Result<()> {
        self.raw.set_size(bytes).map_err(failed("resize", &self.path))
    }

    /// Makes the bytes and the length durable.
    #[track_caller]
    pub fn sync(&self) -> Result<()> {
        self.raw.sync().map_err(failed("sync", &self.path))
    }

    /// Hints that these bytes will be synced.
    pub fn start_sync(&self, bytes: Range<u64>) {
        self.raw.start_sync(bytes);
    }

    /// Drops the file's clean pages from the cache, so that later reads show what the disk holds.
    pub fn forget_cache(&self) -> Result<()> {
        self.raw.forget_cache().map_err(failed("drop the cache of", &self.path))
    }

    /// Locks the whole file, or returns `false` at once. The lock lasts until
    /// [`unlock`](Self::unlock), or until the file is closed.
    pub fn try_lock(&self, kind: LockKind) -> Result<bool> {
        self.raw.try_lock(kind).map_err(failed("lock", &self.path))
    }

    /// Releases this open file's lock.
    pub fn unlock(&self) -> Result<()> {
        self.raw.unlock().map_err(failed("unlock", &self.path))
    }

    /// Locks a range of bytes, or returns `false` at once. The lock lasts until
    /// [`unlock_range`](Self::unlock_range), or until the file is closed.
    pub fn try_lock_range(&self, kind: LockKind, bytes: Range<u64>) -> Result<bool> {
        self.raw.try_lock_range(kind, bytes).map_err(failed("lock", &self.path))
    }

    /// Releases this open file's locks within a range of bytes.
    pub fn unlock_range(&self, bytes: Range<u64>) -> Result<()> {
        self.raw.unlock_range(bytes).map_err(failed("unlock", &self.path))
    }

    /// The process that holds the exclusive lock, if there is one and the system reports it.
    pub fn lock_holder(&self) -> Option<u32> {
        self.raw.lock_holder()
    }

    /// Takes the exclusive lock, waiting up to `timeout`. The wait polls, as `flock` has no
    /// timeout.
    pub fn lock(self, timeout: Duration) -> Result<Lock> {
        const FIRST_PAUSE: Duration = Duration::from_micros(50);
        const LONGEST_PAUSE: Duration = Duration::from_millis(2);
        let (mut waited, mut pause) = (Duration::ZERO, FIRST_PAUSE);
        let mut listener = self.on_long_wait.as_ref();
        while !self.try_lock(LockKind::Exclusive)? {
            if waited >= timeout {
                // Every contended commit first tries with no timeout, so that case skips the cost
                // of looking up the holder.
                let holder = if timeout.is_zero() { None } else { self.lock_holder() };
                return Err(Error::Locked { path: self.path, waited: timeout, holder });
            }
            if waited >= LONG_WAIT
                && let Some(listener) = listener.take()
            {
                listener.report(&self.path, self.lock_holder());
            }
            self.system.sleep(pause);
            waited += pause;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
        Ok(Lock { process: self.system.process_id(), file: Some(self) })
    }

    /// An error saying that this file is damaged.
    pub fn damaged(&self, offset: u64, reason: impl ToString) -> Error {
        Error::Damaged { path: self.path.clone(), offset, reason: reason.to_string() }
    }
}

/// An exclusive lock, held until it is dropped.
#[derive(Debug)]
pub struct Lock {
    /// `None` once it is released.
    file: Option<File>,
    process: u32,
}

impl Lock {
    /// Releases the lock. Returns its file, if that can be locked again.
    pub fn release(&mut self) -> Option<File> {
        // A forked child may share the open file. So the parent must unlock, because closing would
        // leave the lock with the child. The child must not unlock, because that would release the
        // parent's lock.
        let file = self.file.take()?;
        (file.system.process_id() == self.process && file.unlock().is_ok()).then_some(file)
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        self.release();
    }
}
