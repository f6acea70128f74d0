//! Writing a file from sorted entries, in constant memory.

use tablehold_vfs::{File, Result};

use crate::block::{BLOCK_BYTES, BLOCK_ENTRIES, BLOCK_WORDS};
use crate::read::VERSION;
use crate::{Block, Entry, IndexFile, Layout};

const BUFFER_BYTES: usize = 256 << 10;

/// Writes one file. It syncs nothing.
pub struct IndexWriter {
    file: File,
    layout: Layout,
    filter: Region,
    entries: Region,
}

/// Blocks that are written in order.
struct Region {
    /// The number and the words of the block that is being filled.
    number: u64,
    words: Vec<u64>,
    /// The blocks just before it, which are not written yet.
    buffer: Vec<u8>,
}

impl IndexWriter {
    /// Starts writing to an empty file. More entries than `capacity` make look-ups slow, not wrong.
    pub fn new(file: File, id: u128, capacity: u64) -> IndexWriter {
        let layout = Layout::new(id, capacity);
        let region = |number| Region { number, words: Vec::new(), buffer: Vec::new() };
        IndexWriter { file, layout, filter: region(0), entries: region(layout.filter_blocks) }
    }

    /// Adds an entry whose hash is not below any earlier one.
    pub fn push(&mut self, Entry { hash, value }: Entry) -> Result<()> {
        let IndexWriter { file, layout, filter, entries } = self;
        let (block, word, bits) = layout.filter_bits(hash);
        debug_assert!(block >= filter.number, "entries come in order");
        filter.advance(file, layout, block)?;
        filter.words.resize(filter.words.len().max(word + 1), 0);
        filter.words[word] |= bits;

        let is_full = entries.words.len() == 2 * BLOCK_ENTRIES;
        entries.advance(
            file,
            layout,
            layout.home(hash).max(entries.number + u64::from(is_full)),
        )?;
        entries.words.extend([hash, value]);
        layout.entries += 1;
        Ok(())
    }

    /// Writes the rest of the blocks, the caller's `label` and the trailer.
    pub fn finish(self, label: &[u8]) -> Result<IndexFile> {
        let IndexWriter { file, mut layout, mut filter, mut entries } = self;
        let end = (entries.number + 1).max(layout.filter_blocks + layout.homes);
        layout.entry_blocks = end - layout.filter_blocks;
        for (region, end) in [(&mut filter, layout.filter_blocks), (&mut entries, end)] {
            region.advance(&file, &layout, end)?;
            region.flush(&file)?;
        }

        let Layout { id, entries, filter_blocks, homes, entry_blocks } = layout;
        let words =
            [VERSION, id as u64, (id >> 64) as u64, entries, filter_blocks, homes, entry_blocks];
        let mut tail = [label, words.map(u64::to_le_bytes).as_flattened()].concat();
        tail.extend(u64::from(crc32fast::hash(&tail)).to_le_bytes());
        file.write_at(&tail, end * BLOCK_BYTES as u64)?;
        Ok(IndexFile { file, layout })
    }
}

impl Region {
    /// Ends every block before `number`.
    #[inline]
    fn advance(&mut self, file: &File, layout: &Layout, number: u64) -> Result<()> {
        while self.number < number {
            debug_assert!(self.words.len() <= BLOCK_WORDS, "the words fit their block");
            Block::encode(&self.words, layout.id, self.number, &mut self.buffer);
            self.words.clear();
            self.number += 1;
            if self.buffer.len() >= BUFFER_BYTES {
                self.flush(file)?;
            }
        }
        Ok(())
    }

    fn flush(&mut self, file: &File) -> Result<()> {
        if !self.buffer.is_empty() {
            let end = self.number * BLOCK_BYTES as u64;
            file.write_at(&self.buffer, end - self.buffer.len() as u64)?;
            self.buffer.clear();
        }
        Ok(())
    }
}
