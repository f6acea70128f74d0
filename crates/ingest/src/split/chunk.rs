//! Some whole records of an input, and their lines.

use memchr::memchr2_iter;

/// Whole records of one input, which can be parsed without the rest.
#[derive(Debug)]
pub struct Chunk {
    pub(crate) bytes: Vec<u8>,
    pub(crate) first_line: u64,
    /// Whether the chunk holds only the start of a record that is too long.
    pub(crate) is_overlong: bool,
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
        self.first_line + count_lines(&self.bytes[..offset])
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
