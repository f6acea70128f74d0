//! Some whole records of an input, and their lines.

use memchr::memchr2_iter;

/// Whole records of one input, which can be parsed without the rest.
#[derive(Debug)]
pub struct Chunk {
    pub(crate) bytes: Vec<u8>,
    pub(crate) first_line: u64,
    /// Whether the chunk holds only the start of a record that is too long.
    pub(crate) is_overlong: bool,
    /// `None` unless the input was transcribed.
    pub(crate) origins: Option<Origins>,
}

/// Where the lines of a transcribed chunk came from.
#[derive(Debug)]
pub(crate) struct Origins {
    pub(super) lines: Vec<u64>,
    /// How many items of an array came before the chunk.
    pub(super) items_before: Option<u64>,
}

impl Chunk {
    /// Its length in bytes.
    pub fn bytes(&self) -> usize {
        self.bytes.len()
    }

    /// Whether the byte at `offset` is on `line` or an earlier one. The work is bounded by `line`,
    /// however large `offset` is.
    pub(crate) fn is_by_line(&self, offset: usize, line: u64) -> bool {
        let Some(lines) = line.checked_sub(self.first_line) else { return false };
        // A line break has at most two bytes.
        let mut breaks = memchr2_iter(b'\n', b'\r', &self.bytes[..offset]);
        breaks.nth(2 * lines as usize).is_none() && self.line_of(offset) <= line
    }

    /// The line that a byte is on.
    pub(crate) fn line_of(&self, offset: usize) -> u64 {
        self.line_after(count_lines(&self.bytes[..offset]))
    }

    /// The input's line after this many of the chunk's line breaks.
    pub(crate) fn line_after(&self, breaks: u64) -> u64 {
        let Some(Origins { lines, .. }) = &self.origins else { return self.first_line + breaks };
        lines.get(breaks as usize).or(lines.last()).copied().unwrap_or(self.first_line)
    }

    /// The number of the item after this many line breaks, if the records are items of an array.
    pub(crate) fn item_after(&self, breaks: u64) -> Option<u64> {
        Some(self.origins.as_ref()?.items_before? + breaks + 1)
    }
}

pub(crate) fn is_line_break(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

/// How many lines end in `bytes`. A CRLF counts once.
pub(crate) fn count_lines(bytes: &[u8]) -> u64 {
    let is_lone = |at: &usize| bytes.get(at + 1) != Some(&b'\n');
    let returns = memchr::memchr_iter(b'\r', bytes).filter(is_lone).count();
    (memchr::memchr_iter(b'\n', bytes).count() + returns) as u64
}
