//! Adding to the log, under the writer lock.

use std::collections::BTreeSet;
use std::mem;
use std::time::Duration;

use tablehold_vfs::{self as vfs, OpenMode};

use crate::frame::{Frame, MAX_RECORD_BYTES, padded, whole_blocks};
use crate::head::{Head, Mark};
use crate::position::{BLOCK_BYTES, Cursor};
use crate::recovery::Tail;
use crate::segment::{SEAL, Segment};
use crate::writer_lock::WriterLock;
use crate::{Error, Log, Result};

/// Holds the writer lock, and with it the right to append. Other writers wait until the appender is
/// dropped.
pub struct Appender<'a> {
    log: &'a Log,
    /// The end of the log.
    end: Cursor,
    lock: WriterLock<'a>,
}

impl Log {
    /// Takes the writer lock, and recovers if the last writer did not finish.
    pub fn appender(&self) -> Result<Appender<'_>> {
        Appender::new(self, false, self.lock_timeout())
    }
}

impl<'a> Appender<'a> {
    /// Takes the writer lock, and recovers if the head is in doubt or `distrust_head` is set.
    pub(crate) fn new(
        log: &'a Log,
        distrust_head: bool,
        timeout: Duration,
    ) -> Result<Appender<'a>> {
        let mut lock = log.lock_for_writing(timeout)?;
        let head = log.head.read()?;
        let trusted =
            head.filter(|head| head.mark == Mark::Clear && !distrust_head).map(|head| head.durable);
        if let Some(end) = trusted
            && is_end(log, &mut lock.kept.segment, end)?
        {
            return Ok(Appender { log, end, lock });
        }
        let tail = log.find_tail(Tail::survey)?;
        let mut appender = Appender { log, end: tail.end, lock };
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
        // A one-block frame just past the head needs no mark, as the next writer checks that block.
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
            // Recovery does not need this mark. The mark makes openers wait for the recovery.
            let _ = log.head.write(Head { durable, mark: Mark::InDoubt });
            return Err(Error::OutcomeUnknown(error));
        }
        debug_assert_eq!(
            durable.records,
            before.records + records.len() as u64,
            "the head advances by exactly the appended records"
        );
        let bytes = whole_blocks(Frame::bytes_for(records) as u64);
        log.outlook.note_append(bytes, &room.segment, durable, log.options.segment_bytes);
        self.end = durable;
        self.lock.kept.segment = Some(room.segment);
        log.note_written();
        Ok(())
    }

    pub(crate) fn end(&self) -> Cursor {
        self.end
    }

    /// Recovers as the table in [`crate::recovery`] describes. `found` is the head as it was read,
    /// or `None` if it was unreadable. The caller holds the writer lock.
    fn recover(&mut self, found: Option<Head>, tail: &Tail) -> vfs::Result<()> {
        let log = self.log;
        if let (Some(head), Some(_)) = (found, &tail.doubtful) {
            // If this recovery dies, the next writer must not take the head for the end of the log.
            // An unreadable head is left unreadable, because any head that we could write now might
            // be behind the lost one.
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
            // The original frame may exist only in the page cache, and `is_end` relies on its first
            // block not being blank. Now that the copy is durable, rewriting that block is safe.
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

    /// Finds room for a frame of `records`, and creates a segment if necessary. The caller holds
    /// the writer lock.
    fn make_room(&mut self, records: &[impl AsRef<[u8]>]) -> vfs::Result<Room> {
        let Log { segments, options, outlook, .. } = self.log;
        let mut segment = reuse_or_open(self.log, &mut self.lock.kept.segment, self.end)?;
        let (mut offset, needed) =
            (self.end.offset(), whole_blocks(Frame::bytes_for(records) as u64));
        let mut left = None;
        // A segment that exists already is used or skipped, but never replaced. Its length
        // determines the name of the next segment, which may exist too.
        while offset + needed > segment.bytes {
            let start = segment.end();
            if !segments.exists(start)? {
                segments
                    .create(start, options.segment_bytes_at(start).max(BLOCK_BYTES + needed))?;
            } else if !outlook.is_durable(start) {
                segments.folder().sync()?;
            }
            let next = segments.open(start, OpenMode::Write)?;
            left.get_or_insert((mem::replace(&mut segment, next), offset));
            offset = BLOCK_BYTES;
        }
        Ok(Room { segment, offset, left })
    }
}

/// Returns the segment that `cursor` is in. Reuses `kept` if it is that segment.
fn reuse_or_open(log: &Log, kept: &mut Option<Segment>, cursor: Cursor) -> vfs::Result<Segment> {
    match kept.take() {
        Some(segment) if segment.start == cursor.segment => Ok(segment),
        _ => log.segments.open(cursor.segment, OpenMode::Write),
    }
}

/// Whether `head` is the end of the log: every block where a frame could follow it is blank.
///
/// A head with no mark can still be behind the end. A writer may have died during a one-block
/// append. The head also goes back in time if the system fails to write it out and then evicts it.
/// Appending at such a head would overwrite commits.
///
/// The answer stays true only while the caller holds the writer lock.
pub(crate) fn is_end(log: &Log, kept: &mut Option<Segment>, head: Cursor) -> vfs::Result<bool> {
    // If the segment has room left, any later append has left a frame or a seal at the head.
    if let Some(segment) = kept.as_ref().filter(|it| it.start == head.segment)
        && head.offset() < segment.bytes
    {
        return segment.is_blank_at(head.offset());
    }
    // Check even a segment that is kept open, because a checkpoint may have removed it.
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
    /// If the frame does not fit the log's last segment: that segment, and the offset at which the
    /// log ends in it.
    left: Option<(Segment, u64)>,
}

impl Room {
    /// Writes the frame and any seal, without syncing. Returns the cursor after the frame. The
    /// caller holds the writer lock.
    fn write(&self, first: u64, records: &[impl AsRef<[u8]>]) -> vfs::Result<Cursor> {
        let Room { segment, offset, .. } = self;
        if let Some((left, end)) = self.to_seal() {
            left.file.write_at(SEAL, *end)?;
        }
        let frame = padded(Frame::encode(segment.address(*offset), first, records));
        debug_assert!(offset.is_multiple_of(BLOCK_BYTES), "a frame starts on a block boundary");
        debug_assert!(*offset + frame.len() as u64 <= segment.bytes, "a frame fits its segment");
        segment.file.write_at(&frame, *offset)?;
        Ok(Cursor {
            position: segment.start.plus(offset + frame.len() as u64),
            segment: segment.start,
            records: first + records.len() as u64,
        })
    }

    /// The segments that `write` changes, which the caller must sync.
    fn segments(&self) -> impl Iterator<Item = &Segment> {
        self.to_seal().map(|(left, _)| left).into_iter().chain([&self.segment])
    }

    fn to_seal(&self) -> Option<&(Segment, u64)> {
        self.left.as_ref().filter(|(left, end)| *end < left.bytes)
    }
}
