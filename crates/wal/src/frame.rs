//! The frame: the one checksummed unit of every file in this crate.
//!
//! ```text
//! 0          4          8          12         20         24
//! +----------+----------+----------+----------+----------+--------------------------+
//! | head crc | body crc | body len | first    | count    | count x (u32 len, bytes) |
//! +----------+----------+----------+----------+----------+--------------------------+
//! ```
//!
//! Integers are little-endian. `first` numbers the frame's first record. The head checksum
//! covers bytes 4 to 24 and the frame's [`Address`], which is not stored, so a frame is valid only
//! where it was written. The length is thus checked before anything is allocated for the body.

use tablehold_vfs::{File, Result};

use crate::position::{BLOCK_BYTES, LogId, MAX_NUMBER};

/// The most bytes of records that one append, or one checkpoint record, may hold.
pub const MAX_RECORD_BYTES: usize = 1 << 30;

pub(crate) const HEADER_BYTES: usize = 24;

/// The kind of file that a frame belongs to.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Kind {
    Segment = 1,
    Head = 2,
    Checkpoint = 3,
    History = 4,
}

/// The address of a frame: its log, its file and its offset. The head checksum covers all of it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Address {
    pub(crate) log: LogId,
    pub(crate) kind: Kind,
    /// The file's number, which tells files of one kind apart.
    pub(crate) file: u64,
    pub(crate) offset: u64,
}

impl Address {
    fn checksum(self, header: &[u8]) -> u32 {
        let mut input = [0; 33 + HEADER_BYTES - 4];
        input[..16].copy_from_slice(&self.log.0.to_le_bytes());
        input[16] = self.kind as u8;
        input[17..25].copy_from_slice(&self.file.to_le_bytes());
        input[25..33].copy_from_slice(&self.offset.to_le_bytes());
        input[33..].copy_from_slice(&header[4..HEADER_BYTES]);
        crc32fast::hash(&input)
    }
}

/// A frame whose checksums and structure have been checked.
#[derive(Debug)]
pub(crate) struct Frame {
    pub(crate) first: u64,
    count: u32,
    body: Vec<u8>,
}

impl Frame {
    /// The length of the frame that would hold `records`.
    pub(crate) fn bytes_for(records: &[impl AsRef<[u8]>]) -> usize {
        HEADER_BYTES + records.iter().map(|record| 4 + record.as_ref().len()).sum::<usize>()
    }

    /// Encodes `records`, which the caller has kept within [`MAX_RECORD_BYTES`].
    pub(crate) fn encode(address: Address, first: u64, records: &[impl AsRef<[u8]>]) -> Vec<u8> {
        debug_assert!(!records.is_empty(), "a frame without records would read back as invalid");
        let mut bytes =
            Vec::with_capacity(Frame::bytes_for(records).next_multiple_of(BLOCK_BYTES as usize));
        bytes.resize(HEADER_BYTES, 0);
        for record in records.iter().map(AsRef::as_ref) {
            bytes.extend((record.len() as u32).to_le_bytes());
            bytes.extend(record);
        }
        Frame::fill_header(&mut bytes, address, first, records.len() as u32);
        bytes
    }

    fn fill_header(frame: &mut [u8], address: Address, first: u64, count: u32) {
        let (header, body) = frame.split_at_mut(HEADER_BYTES);
        header[4..8].copy_from_slice(&crc32fast::hash(body).to_le_bytes());
        header[8..12].copy_from_slice(&(body.len() as u32).to_le_bytes());
        header[12..20].copy_from_slice(&first.to_le_bytes());
        header[20..24].copy_from_slice(&count.to_le_bytes());
        let head_checksum = address.checksum(header);
        header[..4].copy_from_slice(&head_checksum.to_le_bytes());
    }

    /// Encodes a frame whose only record is an array of `u64`. File headers and the head have this
    /// form.
    pub(crate) fn encode_words(address: Address, words: &[u64]) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(Frame::bytes_for_words(words.len()) as usize);
        bytes.extend([0; HEADER_BYTES]);
        bytes.extend((8 * words.len() as u32).to_le_bytes());
        for word in words {
            bytes.extend(word.to_le_bytes());
        }
        Frame::fill_header(&mut bytes, address, 0, 1);
        bytes
    }

    /// Reads what [`encode_words`](Self::encode_words) wrote, in one system call.
    pub(crate) fn read_words<const N: usize>(
        file: &File,
        address: Address,
    ) -> Result<Option<[u64; N]>> {
        let length = Frame::bytes_for_words(N);
        let bytes = match file.read_vec(address.offset, length as usize) {
            Err(tablehold_vfs::Error::Damaged { .. }) => return Ok(None),
            other => other?,
        };
        let frame = Frame::read(file, address, &bytes, length)?;
        Ok(frame.and_then(|frame| {
            let (words, _) = frame.records().next()?.as_chunks::<8>();
            <[[u8; 8]; N]>::try_from(words).ok().map(|words| words.map(u64::from_le_bytes))
        }))
    }

    pub(crate) const fn bytes_for_words(count: usize) -> u64 {
        (HEADER_BYTES + 4 + 8 * count) as u64
    }

    /// The frame at `address`, or `None` if no valid frame of at most `room` bytes starts there.
    ///
    /// `prefix` holds the bytes already read from that offset. If it is shorter than a header, the
    /// result is `None`.
    pub(crate) fn read(
        file: &File,
        address: Address,
        prefix: &[u8],
        room: u64,
    ) -> Result<Option<Frame>> {
        let Some((header, prefix)) = prefix.split_first_chunk::<HEADER_BYTES>() else {
            return Ok(None);
        };
        let word = |at: usize| u32::from_le_bytes(std::array::from_fn(|i| header[at + i]));
        let (length, count) = (word(8) as usize, word(20));
        let first = u64::from(word(12)) | u64::from(word(16)) << 32;
        let fits = (HEADER_BYTES + length) as u64 <= room;
        if count == 0 || word(0) != address.checksum(header) || !fits {
            return Ok(None);
        }
        let known = prefix.len().min(length);
        let mut body = prefix[..known].to_vec();
        if known < length {
            body.resize(length, 0);
            file.read_at(&mut body[known..], address.offset + (HEADER_BYTES + known) as u64)?;
        }
        let frame = Frame { first, count, body };
        let valid = word(4) == crc32fast::hash(&frame.body)
            && frame.records().count() == count as usize
            && first < MAX_NUMBER;
        Ok(valid.then_some(frame))
    }

    /// Reads the frame at `address`, and reports damage if there is no valid one. The file's frames
    /// end at offset `end`.
    pub(crate) fn require(file: &File, address: Address, end: u64) -> Result<Frame> {
        let header = file.read_vec(address.offset, HEADER_BYTES)?;
        Frame::read(file, address, &header, end.saturating_sub(address.offset))?
            .ok_or_else(|| file.damaged(address.offset, "a frame fails its checksum"))
    }

    pub(crate) fn records(&self) -> impl Iterator<Item = &[u8]> {
        let mut rest = self.body.as_slice();
        std::iter::from_fn(move || {
            let (length, after) = rest.split_first_chunk::<4>()?;
            let (record, after) = after.split_at_checked(u32::from_le_bytes(*length) as usize)?;
            rest = after;
            Some(record)
        })
    }

    /// The number of the record after this frame's last.
    pub(crate) fn end(&self) -> u64 {
        self.first + u64::from(self.count)
    }

    pub(crate) fn bytes(&self) -> u64 {
        (HEADER_BYTES + self.body.len()) as u64
    }
}

/// Rounds up to whole blocks.
pub(crate) fn whole_blocks(bytes: u64) -> u64 {
    bytes.next_multiple_of(BLOCK_BYTES)
}

/// Pads an encoded frame with zeros to whole blocks.
pub(crate) fn padded(mut frame: Vec<u8>) -> Vec<u8> {
    frame.resize(whole_blocks(frame.len() as u64) as usize, 0);
    frame
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected bytes were worked out from DESIGN.md, with zlib's CRC-32.
    #[test]
    fn a_frame_of_each_kind_has_these_bytes() {
        let rest = "994025c70a00000005000000000000000200000002000000616200000000";
        for (kind, checksum) in [
            (Kind::Segment, "0e898f92"),
            (Kind::Head, "6eb6eec8"),
            (Kind::Checkpoint, "71a11e48"),
            (Kind::History, "aec82c7c"),
        ] {
            let address = Address { log: LogId(7), kind, file: 8, offset: 4096 };
            let frame = Frame::encode(address, 5, &["ab", ""]);
            assert_eq!(
                String::from_iter(frame.iter().map(|it| format!("{it:02x}"))),
                [checksum, rest].concat()
            );
        }
    }
}
