//! What a handle's appends tell it of the next segment.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::position::{Cursor, LogPosition};
use crate::segment::Segment;

/// Each position here is the start of a segment.
#[derive(Debug, Default)]
pub(crate) struct Outlook {
    /// How many bytes the handle has appended.
    appended: AtomicU64,
    pub(crate) wanted: AtomicU64,
    pub(crate) tried: AtomicU64,
    /// A segment whose name is known to be durable.
    pub(crate) durable: AtomicU64,
}

impl Outlook {
    /// Notes an append that ended at `end`, in `segment`. A handle that writes much less than the
    /// `usual_bytes` of a segment would only waste a spare segment, so it wants none.
    pub(crate) fn note_append(&self, bytes: u64, segment: &Segment, end: Cursor, usual_bytes: u64) {
        let is_busy = self.appended.fetch_add(bytes, Relaxed) >= usual_bytes / 4;
        if is_busy && segment.bytes - end.offset() <= segment.bytes / 3 {
            self.wanted.store(segment.end().0, Relaxed);
        }
    }

    pub(crate) fn is_durable(&self, start: LogPosition) -> bool {
        self.durable.load(Relaxed) == start.0
    }
}
