//! Which block of a file holds what.

use crate::block::{BLOCK_BYTES, BLOCK_ENTRIES, BLOCK_WORDS};

/// The average number of entries that have one home. Few homes then overflow.
const ENTRIES_PER_HOME: u64 = BLOCK_ENTRIES as u64 * 7 / 8;

/// With 16 bits for each entry, the filter lets about 1 in 200 absent hashes through.
const ENTRIES_PER_FILTER_WORD: u64 = 4;

/// A file's identity and size: all that a look-up needs to keep in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// A number that no other file has.
    pub id: u128,
    /// How many entries the file holds.
    pub entries: u64,
    pub(crate) filter_blocks: u64,
    pub(crate) homes: u64,
    /// At least `homes`, as the last homes may overflow.
    pub(crate) entry_blocks: u64,
}

impl Layout {
    /// The layout of an empty file that has room for `capacity` entries.
    pub(crate) fn new(id: u128, capacity: u64) -> Layout {
        let capacity = capacity.max(1);
        Layout {
            id,
            entries: 0,
            filter_blocks: capacity.div_ceil(ENTRIES_PER_FILTER_WORD * BLOCK_WORDS as u64),
            homes: capacity.div_ceil(ENTRIES_PER_HOME),
            entry_blocks: 0,
        }
    }

    /// The numbers of the entry blocks.
    pub(crate) fn entry_range(&self) -> std::ops::Range<u64> {
        self.filter_blocks..self.filter_blocks + self.entry_blocks
    }

    /// Where the label starts.
    pub(crate) fn blocks_bytes(&self) -> Option<u64> {
        self.filter_blocks.checked_add(self.entry_blocks)?.checked_mul(BLOCK_BYTES as u64)
    }

    pub(crate) fn home(&self, hash: u64) -> u64 {
        self.filter_blocks + scale(hash, self.homes)
    }

    /// The filter's block for a hash, the word in that block, and the bits in that word. The high
    /// bits of the hash choose the word, and its low bits choose the bits.
    pub(crate) fn filter_bits(&self, hash: u64) -> (u64, usize, u64) {
        let word = scale(hash, self.filter_blocks * BLOCK_WORDS as u64);
        let bits = (0..5).fold(0, |bits, turn| bits | 1 << (hash >> (6 * turn) & 63));
        (word / BLOCK_WORDS as u64, (word % BLOCK_WORDS as u64) as usize, bits)
    }
}

/// Maps all hashes evenly to `0..count`, and keeps their order.
pub(crate) fn scale(hash: u64, count: u64) -> u64 {
    ((u128::from(hash) * u128::from(count)) >> 64) as u64
}
