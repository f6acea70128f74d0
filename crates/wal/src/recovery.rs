//! Finishing what a dead or failed writer left past the head.
//!
//! | Found past the last cursor known to be durable | Done |
//! |---|---|
//! | Nothing | Nothing |
//! | Debris, and no frame after it | A torn tail: erased, synced and reported |
//! | Frames | Adopted. The last is copied to a fresh block and synced |
//! | Debris, then a copy of the missing frame | An earlier recovery's work: adopted as above |
//! | Debris, then a frame of later records | Corruption: an error, and nothing is written |
//! | A segment missing, short or with a bad header | Corruption, likewise |
//!
//! *Debris* is a block that is neither blank nor part of a valid frame.
//!
//! Each frame proves that the frames before it were durable, so only the last frame is in doubt.
//! That frame may be acknowledged and durable, so rewriting it in place could destroy the only good
//! copy. Or its sync may have failed and left it only in the page cache, where syncing again proves
//! nothing. A copy on a fresh block is right in both cases.

use std::path::PathBuf;

use tablehold_vfs::{OpenMode, Result};

use crate::position::Cursor;
use crate::reader::{Debris, Found, Reader};
use crate::segment::{Segments, write_zeros};

/// The remains of an append that never finished, which recovery threw away.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DiscardedTail {
    /// The log segment.
    pub path: PathBuf,
    /// Where the remains started.
    pub offset: u64,
    /// The length of the remains in bytes, rounded up to whole blocks.
    pub bytes: u64,
}

/// What the log holds past a cursor that is known to be durable.
pub(crate) struct Tail {
    /// The cursor after the last valid frame.
    pub(crate) end: Cursor,
    /// The last frame, if there is one. No later frame proves that it is durable.
    pub(crate) doubtful: Option<Found>,
    debris: Vec<Debris>,
}

impl Tail {
    /// Reads from `durable` to the end of the last segment.
    ///
    /// Nobody may append meanwhile. The caller holds the writer lock, or holds the open lock while
    /// no writable handle is alive.
    pub(crate) fn survey(segments: &Segments, durable: Cursor) -> Result<Tail> {
        let last = segments.list()?.pop().unwrap_or(durable.segment).max(durable.segment);
        let limit = segments.open(last, OpenMode::Read)?.end();
        let mut reader = Reader::new(segments, durable)?;
        let mut doubtful = None;
        while let Some(found) = reader.next(limit)? {
            doubtful = Some(found);
        }
        Ok(Tail { end: reader.cursor(), doubtful, debris: reader.into_debris() })
    }

    /// Like [`survey`](Self::survey), and under the same locks, but for a read-only handle.
    ///
    /// Such a handle cannot copy the doubtful frame. It syncs the frame and reads it back from the
    /// disk instead, so that it shows only durable records.
    pub(crate) fn survey_read_only(segments: &Segments, durable: Cursor) -> Result<Tail> {
        let tail = Tail::survey(segments, durable)?;
        if tail.doubtful.is_none() {
            return Ok(tail);
        }
        for start in segments.list()?.into_iter().filter(|start| *start >= durable.segment) {
            let segment = segments.open(start, OpenMode::Read)?;
            match segment.file.sync() {
                // A file system that is mounted read-only has nothing waiting to be written.
                Err(error) if error.is_unsyncable() => {}
                other => other?,
            }
            segment.file.forget_cache()?;
        }
        Tail::survey(segments, durable)
    }

    /// The torn tail, if there is one.
    pub(crate) fn discarded(&self, segments: &Segments) -> Option<DiscardedTail> {
        let first = self.debris.first()?;
        Some(DiscardedTail {
            path: segments.path(first.segment),
            offset: first.offsets.start,
            bytes: self.debris.iter().map(|debris| debris.offsets.end - debris.offsets.start).sum(),
        })
    }

    /// Durably erases the torn tail. A crash during this leaves another torn tail. The caller holds
    /// the writer lock.
    pub(crate) fn erase_debris(&self, segments: &Segments) -> Result<()> {
        for Debris { segment, offsets, .. } in &self.debris {
            let segment = segments.open(*segment, OpenMode::Write)?;
            write_zeros(&segment.file, offsets.start, offsets.end)?;
            segment.file.sync()?;
        }
        Ok(())
    }
}
