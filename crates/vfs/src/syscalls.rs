//! The system calls that the standard library lacks. This is the project's only `unsafe`.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::LockKind;

/// This process's ID. A small commit asks for it a dozen times, so it is kept until the next
/// `fork`.
pub(crate) fn process_id() -> u32 {
    static KEPT: AtomicU32 = AtomicU32::new(0);
    extern "C" fn forget() {
        KEPT.store(0, Ordering::Relaxed);
    }

    if let id @ 1.. = KEPT.load(Ordering::Acquire) {
        return id;
    }
    let id = std::process::id();
    // SAFETY: the handler only stores to an atomic, which is safe in the child of a `fork`.
    if unsafe { libc::pthread_atfork(None, None, Some(forget)) } == 0 {
        KEPT.store(id, Ordering::Release);
    }
    id
}

/// Locks a non-empty range of the open file, or unlocks it if `kind` is `None`. Returns `false` if
/// another open file holds a conflicting lock.
pub(crate) fn set_range_lock(
    file: &File,
    kind: Option<LockKind>,
    range: Range<u64>,
) -> io::Result<bool> {
    let offset = |number: u64| libc::off_t::try_from(number).map_err(io::Error::other);
    // SAFETY: `flock` holds only integers, so all zeros is a valid value.
    let mut lock: libc::flock = unsafe { std::mem::zeroed() };
    lock.l_whence = libc::SEEK_SET as _;
    (lock.l_start, lock.l_len) = (offset(range.start)?, offset(range.end - range.start)?);
    lock.l_type = match kind {
        Some(LockKind::Shared) => libc::F_RDLCK,
        Some(LockKind::Exclusive) => libc::F_WRLCK,
        None => libc::F_UNLCK,
    } as _;
    // SAFETY: the descriptor stays open while `file` is borrowed, and this command only reads the
    // one `flock` that it is given.
    if unsafe { libc::fcntl(file.as_raw_fd(), libc::F_OFD_SETLK, &raw const lock) } == 0 {
        return Ok(true);
    }
    match io::Error::last_os_error() {
        taken if matches!(taken.raw_os_error(), Some(libc::EAGAIN | libc::EACCES)) => Ok(false),
        error => Err(error),
    }
}

/// Starts writing a range to the disk, without waiting. A call that waited would consume the error
/// of a failed write, and that error must reach the next sync.
#[cfg(target_os = "linux")]
pub(crate) fn start_writeback(file: &File, range: Range<u64>) {
    let (start, length) = (range.start as _, (range.end - range.start) as _);
    // SAFETY: the descriptor stays open while `file` is borrowed, and the call takes no pointer.
    unsafe { libc::sync_file_range(file.as_raw_fd(), start, length, libc::SYNC_FILE_RANGE_WRITE) };
}
