//! Reading a file, through its checksums.

use tablehold_vfs::{File, Result};

use crate::block::{BLOCK_BYTES, BLOCK_ENTRIES};
use crate::layout::scale;
use crate::{Block, Entry, Layout};

/// The version of the file's layout, and of the caller's hashes.
pub(crate) const VERSION: u64 = 1;

const TRAILER_WORDS: usize = 8;

/// A bound on what a damaged trailer can make a reader allocate.
const MAX_TAIL_BYTES: u64 = 1 << 30;

/// An open file.
#[derive(Debug)]
pub struct IndexFile {
    /// The file.
    pub file: File,
    /// Its layout.
    pub layout: Layout,
}

/// Reads and checks the layout and the label of the file that should have the ID `id`.
pub fn read_label(file: &File, id: u128) -> Result<(Layout, Vec<u8>)> {
    let size = file.size()?;
    let start = size.saturating_sub(8 * TRAILER_WORDS as u64);
    let damaged = || file.damaged(start, "its trailer fails its checksum");
    let trailer = file.read_vec(start, 8 * TRAILER_WORDS)?;
    let [version, low, high, entries, filter_blocks, homes, entry_blocks, checksum] =
        std::array::from_fn(|at| u64::from_le_bytes(trailer.as_chunks().0[at]));
    let layout = Layout { id, entries, filter_blocks, homes, entry_blocks };

    let is_sound = version == VERSION
        && u128::from(high) << 64 | u128::from(low) == id
        && filter_blocks > 0
        && (1..=entry_blocks).contains(&homes);
    let is_in_range = |label: &u64| (start.saturating_sub(MAX_TAIL_BYTES)..=start).contains(label);
    let label =
        layout.blocks_bytes().filter(|it| is_sound && is_in_range(it)).ok_or_else(damaged)?;
    let mut tail = file.read_vec(label, (size - 8 - label) as usize)?;
    if u64::from(crc32fast::hash(&tail)) != checksum {
        return Err(damaged());
    }
    tail.truncate((start - label) as usize);
    Ok((layout, tail))
}

impl Layout {
    /// Gives `found` the value of each entry that has this hash. `block` fetches a block by its
    /// number, perhaps from a cache.
    pub fn find<E>(
        &self,
        hash: u64,
        mut block: impl FnMut(u64) -> Result<Block, E>,
        found: impl FnMut(u64),
    ) -> Result<(), E> {
        let filter = block(self.filter_bits(hash).0)?;
        if self.passes(&filter, hash) { self.search(hash, block, found) } else { Ok(()) }
    }

    /// Gives `found` each entry that has one of these hashes. If they are sorted, each block of the
    /// filter is fetched once.
    pub fn find_all<E>(
        &self,
        hashes: &[u64],
        mut block: impl FnMut(u64) -> Result<Block, E>,
        mut found: impl FnMut(Entry),
    ) -> Result<(), E> {
        let filter_block = |hash: &u64| self.filter_bits(*hash).0;
        for hashes in hashes.chunk_by(|a, b| filter_block(a) == filter_block(b)) {
            let filter = block(filter_block(&hashes[0]))?;
            for &hash in hashes.iter().filter(|hash| self.passes(&filter, **hash)) {
                self.search(hash, &mut block, |value| found(Entry { hash, value }))?;
            }
        }
        Ok(())
    }

    /// Whether `filter`, the filter's block for this hash, lets the hash through.
    fn passes(&self, filter: &Block, hash: u64) -> bool {
        let (_, word, bits) = self.filter_bits(hash);
        filter.words().get(word).is_some_and(|word| word & bits == bits)
    }

    /// Looks for a hash in the entry blocks.
    fn search<E>(
        &self,
        hash: u64,
        mut block: impl FnMut(u64) -> Result<Block, E>,
        mut found: impl FnMut(u64),
    ) -> Result<(), E> {
        let mut number = self.home(hash);
        while number < self.entry_range().end {
            let current = block(number)?;
            let pairs = current.pairs();
            // Hashes are spread evenly, so a guess lands near the entry. A binary search would
            // touch more cache lines.
            let mut at = scale(hash.wrapping_mul(self.homes), pairs.len() as u64) as usize;
            while at > 0 && pairs[at - 1][0] >= hash {
                at -= 1;
            }
            for [other, value] in &pairs[at..] {
                if *other > hash {
                    return Ok(());
                } else if *other == hash {
                    found(*value);
                }
            }
            if pairs.len() < BLOCK_ENTRIES {
                break;
            }
            number += 1;
            if pairs[BLOCK_ENTRIES - 1][0] < hash {
                number = self.skip_lower(hash, number, &mut block)?;
            }
        }
        Ok(())
    }

    /// The first block from `start` on that is not full of lower hashes. A value that many rows share
    /// can fill thousands, so the steps double, and then halve.
    fn skip_lower<E>(
        &self,
        hash: u64,
        mut start: u64,
        mut block: impl FnMut(u64) -> Result<Block, E>,
    ) -> Result<u64, E> {
        let (mut end, mut step) = (self.entry_range().end, 1);
        while start < end {
            let probe = start + (step - 1).min((end - start) / 2);
            match block(probe)?.pairs().get(BLOCK_ENTRIES - 1) {
                Some([last, _]) if *last < hash => {
                    (start, step) = (probe + 1, step.saturating_mul(2))
                }
                _ => end = probe,
            }
        }
        Ok(start)
    }
}

impl IndexFile {
    /// Reads one block.
    pub fn block(&self, number: u64) -> Result<Block> {
        Block::read(&self.file, self.layout.id, number)
    }

    /// Every entry, in order. The caller stops at the first error.
    pub fn entries(&self) -> impl Iterator<Item = Result<Entry>> {
        self.layout.entry_range().flat_map(|number| {
            let (block, error) = match self.block(number) {
                Ok(block) => (Some(block), None),
                Err(error) => (None, Some(Err(error))),
            };
            block.into_iter().flat_map(Block::into_entries).map(Ok).chain(error)
        })
    }

    /// Checks every byte, and that a look-up finds each entry. It gives each entry to `visit`.
    pub fn verify(&self, mut visit: impl FnMut(Entry)) -> Result<()> {
        let layout = &self.layout;
        for number in 0..layout.filter_blocks {
            self.block(number)?;
        }
        let (mut filter, mut count, mut last_hash) = ((0, self.block(0)?), 0, 0);
        // The earliest home whose look-ups go on as far as the current block.
        let mut reached_from = layout.filter_blocks;
        for number in layout.entry_range() {
            let block = self.block(number)?;
            let is_full = block.pairs().len() == BLOCK_ENTRIES;
            for entry in block.into_entries() {
                let (wanted, ..) = layout.filter_bits(entry.hash);
                if filter.0 != wanted {
                    filter = (wanted, self.block(wanted)?);
                }
                let is_found = entry.hash >= last_hash
                    && (reached_from..=number).contains(&layout.home(entry.hash))
                    && layout.passes(&filter.1, entry.hash);
                if !is_found {
                    let offset = number * BLOCK_BYTES as u64;
                    return Err(self.file.damaged(offset, "an entry is out of place"));
                }
                (count, last_hash) = (count + 1, entry.hash);
                visit(entry);
            }
            if !is_full {
                reached_from = number + 1;
            }
        }
        if count != layout.entries {
            return Err(self.file.damaged(0, "its count of entries is wrong"));
        }
        Ok(())
    }
}
