//! Adding to the log, under the writer lock.

use std::collections::BTreeSet;
use std::mem;
use std::time::Duration;

use parking_lot::MutexGuard;
use tablehold_vfs::{self as vfs, Lock, OpenMode};

use crate::frame::{BLOCK_BYTES, Frame, MAX_RECORD_BYTES, padded, whole_blocks};
use crate::head::{Head, Mark};
use crate::position::Cursor;
use crate::recovery::Tail;
use crate::segment::{SEAL, Segment};
use crate::{Error, Log, Result};

/// The right to append. Other threads and processes wait until it is dropped.
pub struct Appender<'a> {
    log: &'a Log,
    /// The end of the log.
    end: Cursor,
    // Declared before the mutex guard, so that the next thread finds the file lock free.
    _lock: Lock,
    /// The segment that this handle last used, kept open between appends.
    segment: MutexGuard<'a, Option<Segment>>,
}

impl<'a> Appender<'a> {
    /// Takes the writer lock, and recovers if the head is in doubt or `distrust_head` is set.
    pub(crate) fn new(
        log: &'a Log,
        distrust_head: bool,
        timeout: Duration,
    ) -> Result<Appender<'a>> {
        let (mut segment, lock) = log.lock_for_writing(timeout)?;
        let head = log.head.read()?;
        let trusted =
            head.filter(|head| head.mark == Mark::Clear && !distrust_head).map(|head| head.durable);
        if let Some(end) = trusted
            && is_end(log, &mut segment, end)?
        {
            return Ok(Appender { log, end, _lock: lock, segment });
        }
        let tail = log.find_tail(Tail::survey)?;
        let mut appender = Appender { log, end: tail.end, _lock: lock, segment };
        appender.recover(head, &tail)?;
        Ok(appender)
    }

    /// Adds `records` with one sync. `Ok` means that they are durable and visible to everyone.
    ///
    /// After [`Error::OutcomeUnknown`] the handle refuses to write, and whoever takes the writer
    /// lock next keeps all of the records or none. After any other error none was added.
    pub fn append(&mut self, records: &[impl AsRef<[u8]>]) -> Result<()> {
        self.log.check_writable()?;
        if records.is_empty() {
            return Ok(());
        }
        if Frame::bytes_for(records) > MAX_RECORD_BYTES {
            return Err(Error::TooLarge);
        }
        let (log, before) = (self.log, self.end);
        let room = self.make_room(records)?;
        // One block just past the head is its own mark: the next writer looks there.
        if room.left.is_some() || Frame::bytes_for(records) as u64 > BLOCK_BYTES {
            log.head.write(Head { durable: before, mark: Mark::Writing })?;
        }
        let mut durable = before;
        let published = room.write(before.records, records).and_then(|end| {
            room.segments().try_for_each(|segment| segment.file.sync())?;
            durable = end;
            log.head.write(Head { durable, mark: Mark::Clear })
        });
        if let Err(error) = published {
            log.stop();
            // Recovery does not need this mark. It makes openers wait for it.
            let _ = log.head.write(Head { durable, mark: Mark::InDoubt });
            return Err(Error::OutcomeUnknown(error));
        }
        self.end = durable;
        *self.segment = Some(room.segment);
        log.note_written();
        Ok(())
    }

    pub(crate) fn end(&self) -> Cursor {
        self.end
    }

    /// Carries out the table in [`crate::recovery`]. `found` is what the head said.
    fn recover(&mut self, found: Option<Head>, tail: &Tail) -> vfs::Result<()> {
        let log = self.log;
        if let (Some(head), Some(_)) = (found, &tail.doubtful) {
            // If this recovery dies, the next writer must not take the head for the end. One that
            // is unreadable stays so: any that we could write now might be behind the lost one.
            log.head.write(Head { mark: Mark::InDoubt, ..head })?;
        }
        tail.erase_debris(&log.segments)?;
        log.note_discarded(tail.discarded(&log.segments));
        if let Some(doubtful) = &tail.doubtful {
            let records: Vec<&[u8]> = doubtful.frame.records().collect();
            let room = self.make_room(&records)?;
            let end = room.write(doubtful.frame.first, &records)?;
            let sync = |segment: &Segment| segment.file.sync();
            room.segments().try_for_each(sync)?;
            self.end = end;
            // The original may be in the cache alone, and `is_end` relies on finding something
            // there. Now that there is a copy, it is safe to write again.
            let before = (doubtful.before.segment, doubtful.before.offset());
            for (start, offset) in BTreeSet::from([before, (doubtful.segment, doubtful.offset)]) {
                let segment = log.segments.open(start, OpenMode::Write)?;
                if segment.write_again(offset)? {
                    sync(&segment)?;
                }
            }
        }
        let head = Head { durable: self.end, mark: Mark::Clear };
        if found != Some(head) {
            log.head.write(head)?;
            log.note_written();
        }
        Ok(())
    }

    /// The place for a frame of `records`, in a new segment if need be.
    fn make_room(&mut self, records: &[impl AsRef<[u8]>]) -> vfs::Result<Room> {
        let Log { segments, options, .. } = self.log;
        let mut segment = reuse_or_open(self.log, &mut self.segment, self.end)?;
        let (mut offset, needed) =
            (self.end.offset(), whole_blocks(Frame::bytes_for(records) as u64));
        let mut left = None;
        // A segment that a dead writer made is used or passed over, but never replaced: its length
        // is the name of the next, which may exist too.
        while offset + needed > segment.bytes {
            let start = segment.end();
            if segments.exists(start)? {
                segments.folder().sync()?;
            } else {
                segments
                    .create(start, options.segment_bytes_at(start).max(BLOCK_BYTES + needed))?;
            }
            let next = segments.open(start, OpenMode::Write)?;
            left.get_or_insert((mem::replace(&mut segment, next), offset));
            offset = BLOCK_BYTES;
        }
        Ok(Room { segment, offset, left })
    }
}

/// The segment that `cursor` is in.
fn reuse_or_open(log: &Log, kept: &mut Option<Segment>, cursor: Cursor) -> vfs::Result<Segment> {
    match kept.take() {
        Some(segment) if segment.start == cursor.segment => Ok(segment),
        _ => log.segments.open(cursor.segment, OpenMode::Write),
    }
}

/// Whether the places where a frame could follow `head` are blank.
///
/// They are unless the head has gone back in time, as it does if the system fails to write it out
/// and then evicts it. Appending there would overwrite commits.
pub(crate) fn is_end(log: &Log, kept: &mut Option<Segment>, head: Cursor) -> vfs::Result<bool> {
    // With room left in the segment, whoever went on has written there: a frame, or a seal.
    if let Some(segment) = kept.as_ref().filter(|it| it.start == head.segment)
        && head.offset() < segment.bytes
    {
        return segment.is_blank_at(head.offset());
    }
    // Asked even of a segment that is kept open: a checkpoint may have removed it.
    if !log.segments.exists(head.segment)? {
        return Ok(false);
    }
    let segment = reuse_or_open(log, kept, head)?;
    let segment = kept.insert(segment);
    let mut is_blank_so_far = segment.is_blank_at(head.offset())?;
    let mut next = segment.end();
    while is_blank_so_far && log.segments.exists(next)? {
        let later = log.segments.open(next, OpenMode::Read)?;
        (is_blank_so_far, next) = (later.is_blank_at(BLOCK_BYTES)?, later.end());
    }
    Ok(is_blank_so_far)
}

/// Where a frame goes.
struct Room {
    segment: Segment,
    offset: u64,
    /// The segment that the log ended in and its end there, if the frame does not fit that.
    left: Option<(Segment, u64)>,
}

impl Room {
    /// Writes the frame, unsynced, and returns the place after it.
    fn write(&self, first: u64, records: &[impl AsRef<[u8]>]) -> vfs::Result<Cursor> {
        let Room { segment, offset, .. } = self;
        if let Some((left, end)) = self.to_seal() {
            left.file.write_at(SEAL, *end)?;
        }
        let frame = padded(Frame::encode(segment.place(*offset), first, records));
        segment.file.write_at(&frame, *offset)?;
        Ok(Cursor {
            position: segment.start.plus(offset + frame.len() as u64),
            segment: segment.start,
            records: first + records.len() as u64,
        })
    }

    /// Those that `write` changes.
    fn segments(&self) -> impl Iterator<Item = &Segment> {
        self.to_seal().map(|(left, _)| left).into_iter().chain([&self.segment])
    }

    fn to_seal(&self) -> Option<&(Segment, u64)> {
        self.left.as_ref().filter(|(left, end)| *end < left.bytes)
    }
}
