//! Positions in the log, and the log's identity.

/// Frames that are synced separately never share a block, so tearing one cannot harm another.
pub(crate) const BLOCK_BYTES: u64 = 4096;

/// An exclusive upper bound on every position and every count of records.
pub(crate) const MAX_NUMBER: u64 = 1 << 62;

/// Where a log's first frame goes: after the header of its first segment.
pub(crate) const FIRST_POSITION: LogPosition = LogPosition(BLOCK_BYTES);

/// The identity of one log. Every checksum covers it, so no other log's bytes pass for ours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LogId(pub u128);

/// A byte offset in the log, counted through all the segments that ever existed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct LogPosition(pub(crate) u64);

impl LogPosition {
    pub(crate) fn plus(self, bytes: u64) -> LogPosition {
        LogPosition(self.0.saturating_add(bytes))
    }

    /// The number of bytes from `earlier` to this position, or 0 if `earlier` is later.
    pub(crate) fn since(self, earlier: LogPosition) -> u64 {
        self.0.saturating_sub(earlier.0)
    }
}

/// A boundary between two frames. Later cursors compare greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cursor {
    /// Where the next frame goes, if it fits the segment.
    pub(crate) position: LogPosition,
    /// The start of the segment that holds the previous frame. A segment is named for its start.
    pub(crate) segment: LogPosition,
    /// How many records come before the cursor.
    pub(crate) records: u64,
}

impl Cursor {
    pub(crate) fn to_words(self) -> [u64; 3] {
        [self.position.0, self.segment.0, self.records]
    }

    /// Returns `None` for numbers that no log reaches, so that arithmetic on a cursor cannot
    /// overflow.
    pub(crate) fn from_words(words: [u64; 3]) -> Option<Cursor> {
        let [position, segment, records] = words;
        let is_possible = words.iter().all(|word| *word < MAX_NUMBER)
            && segment < position
            && (position | segment).is_multiple_of(BLOCK_BYTES);
        let (position, segment) = (LogPosition(position), LogPosition(segment));
        is_possible.then_some(Cursor { position, segment, records })
    }

    /// The offset of `position` in its segment's file.
    pub(crate) fn offset(self) -> u64 {
        debug_assert!(self.segment < self.position, "a cursor is past the start of its segment");
        self.position.since(self.segment)
    }
}
