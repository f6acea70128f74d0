//! Reading frames in order, and telling harmless gaps from lost records.
//!
//! A frame is written only once every record before its `first` is durable. So one rule decides
//! what unreadable blocks mean: the next valid frame says how many records came before it.
//!
//! | The next valid frame | It is |
//! |---|---|
//! | starts at the next record | the continuation; blocks passed over held nothing needed |
//! | ends at the next record | recovery's copy of the frame before, and is passed over |
//! | starts anywhere else | proof of damage |

use std::ops::Range;

use tablehold_vfs::{Error, OpenMode, Result};

use crate::frame::{Frame, whole_blocks};
use crate::position::{BLOCK_BYTES, Cursor, LogPosition};
use crate::segment::{SEAL, Segment, Segments};

const READ_AHEAD_BYTES: u64 = 128 << 10;

/// A frame, and where it was found.
pub(crate) struct Found {
    pub(crate) frame: Frame,
    /// The cursor after the previous frame.
    pub(crate) before: Cursor,
    pub(crate) segment: LogPosition,
    pub(crate) offset: u64,
}

/// Bytes that are neither frames nor zeros.
pub(crate) struct Debris {
    pub(crate) segment: LogPosition,
    pub(crate) offsets: Range<u64>,
    /// Whether the debris is only a seal, which is no sign of damage.
    is_seal: bool,
}

/// One pass over the log.
pub(crate) struct Reader<'a> {
    segments: &'a Segments,
    segment: Segment,
    /// The offset of the next block to read.
    offset: u64,
    /// The cursor after the last valid frame.
    cursor: Cursor,
    /// The debris that was skipped since the last valid frame.
    debris: Vec<Debris>,
    buffer: Vec<u8>,
    buffer_offset: u64,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(segments: &'a Segments, from: Cursor) -> Result<Reader<'a>> {
        Ok(Reader {
            segments,
            segment: segments.open(from.segment, OpenMode::Read)?,
            offset: from.offset(),
            cursor: from,
            debris: Vec::new(),
            buffer: Vec::new(),
            buffer_offset: 0,
        })
    }

    pub(crate) fn cursor(&self) -> Cursor {
        self.cursor
    }

    pub(crate) fn into_debris(self) -> Vec<Debris> {
        self.debris
    }

    /// The next frame of new records before `to`. The log is known to be durable up to `to`, so a
    /// missing record is an error.
    pub(crate) fn next_before(&mut self, to: Cursor) -> Result<Option<Found>> {
        let found = self.next(to.position)?;
        if found.is_none() && self.cursor.records != to.records {
            return Err(self.lost());
        }
        Ok(found)
    }

    /// The next frame of new records that starts before `limit`.
    pub(crate) fn next(&mut self, limit: LogPosition) -> Result<Option<Found>> {
        while self.segment.start.plus(self.offset) < limit {
            if self.offset >= self.segment.bytes {
                self.segment = self.segments.open(self.segment.end(), OpenMode::Read)?;
                self.offset = BLOCK_BYTES;
                self.buffer.clear();
                continue;
            }
            let (segment, offset) = (self.segment.start, self.offset);
            let Some(frame) = self.read_block(limit)? else {
                self.offset += BLOCK_BYTES;
                continue;
            };
            let is_new = frame.first == self.cursor.records;
            if !is_new && frame.end() != self.cursor.records {
                return Err(self.lost());
            }
            self.offset += whole_blocks(frame.bytes());
            let before = self.cursor;
            self.cursor =
                Cursor { position: segment.plus(self.offset), segment, records: frame.end() };
            self.debris.clear();
            if is_new {
                return Ok(Some(Found { frame, before, segment, offset }));
            }
        }
        Ok(None)
    }

    /// Reads the frame that starts at the current block. If there is none and the block is not
    /// blank, notes the block as debris.
    fn read_block(&mut self, limit: LogPosition) -> Result<Option<Frame>> {
        let Segment { file, start, bytes, .. } = &self.segment;
        let offset = self.offset;
        debug_assert!(offset.is_multiple_of(BLOCK_BYTES), "a reader stays on block boundaries");
        let buffered = self.buffer_offset..self.buffer_offset + self.buffer.len() as u64;
        if !buffered.contains(&offset) {
            let wanted = limit.since(*start).min(*bytes) - offset;
            self.buffer.resize(wanted.min(READ_AHEAD_BYTES) as usize, 0);
            file.read_at(&mut self.buffer, offset)?;
            self.buffer_offset = offset;
        }
        let prefix = &self.buffer[(offset - self.buffer_offset) as usize..];
        let frame = Frame::read(file, self.segment.address(offset), prefix, bytes - offset)?;
        let block = &prefix[..prefix.len().min(BLOCK_BYTES as usize)];
        if frame.is_none() && block.iter().fold(0, |bits, byte| bits | byte) != 0 {
            let end = offset + BLOCK_BYTES;
            match self.debris.last_mut() {
                Some(last) if last.segment == *start && !last.is_seal => last.offsets.end = end,
                _ => self.debris.push(Debris {
                    segment: *start,
                    offsets: offset..end,
                    is_seal: block.starts_with(SEAL),
                }),
            }
        }
        Ok(frame)
    }

    /// The error for a durable record that cannot be read.
    fn lost(&self) -> Error {
        let (segment, offset) = match self.debris.iter().find(|debris| !debris.is_seal) {
            Some(debris) => (debris.segment, debris.offsets.start),
            None if !self.debris.is_empty() => (self.segment.start, BLOCK_BYTES),
            None => (self.cursor.segment, self.cursor.offset()),
        };
        let record = self.cursor.records.saturating_add(1);
        self.segments.damaged(segment, offset, format!("record {record} was synced and is lost"))
    }
}
