//! A block: the unit that is read, checked and cached.

use std::sync::Arc;

use tablehold_vfs::{File, Result};

use crate::Entry;

pub(crate) const BLOCK_BYTES: usize = 4096;

/// The words before the last, which holds the count and the checksum.
pub(crate) const BLOCK_WORDS: usize = BLOCK_BYTES / 8 - 1;

pub(crate) const BLOCK_ENTRIES: usize = BLOCK_WORDS / 2;

/// The words of a block that has passed its checksum. Clones share them.
#[derive(Clone, Debug)]
pub struct Block(Arc<[u64]>);

impl Block {
    /// The most memory that a block takes.
    pub const BYTES: usize = BLOCK_BYTES;

    /// Reads a block of the file whose ID is `id`.
    pub fn read(file: &File, id: u128, number: u64) -> Result<Block> {
        let (mut bytes, offset) = ([0; BLOCK_BYTES], number * BLOCK_BYTES as u64);
        file.read_at(&mut bytes, offset)?;
        let last = u64::from_le_bytes(bytes.as_chunks().0[BLOCK_WORDS]);
        let (count, stored) = (last as u32 as usize, (last >> 32) as u32);
        if count > BLOCK_WORDS || stored != checksum(id, number, &bytes[..BLOCK_BYTES - 4]) {
            return Err(file.damaged(offset, "a block fails its checksum"));
        }
        Ok(Block(bytes.as_chunks().0[..count].iter().copied().map(u64::from_le_bytes).collect()))
    }

    /// Appends the bytes of a block that holds `words`.
    pub(crate) fn encode(words: &[u64], id: u128, number: u64, out: &mut Vec<u8>) {
        let start = out.len();
        out.extend(words.iter().flat_map(|word| word.to_le_bytes()));
        out.resize(start + 8 * BLOCK_WORDS, 0);
        out.extend((words.len() as u32).to_le_bytes());
        out.extend(checksum(id, number, &out[start..]).to_le_bytes());
    }

    pub(crate) fn words(&self) -> &[u64] {
        &self.0
    }

    pub(crate) fn pairs(&self) -> &[[u64; 2]] {
        self.0.as_chunks().0
    }

    pub(crate) fn into_entries(self) -> impl Iterator<Item = Entry> {
        (0..self.pairs().len()).map(move |at| {
            let [hash, value] = self.pairs()[at];
            Entry { hash, value }
        })
    }
}

fn checksum(id: u128, number: u64, bytes: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&id.to_le_bytes());
    hasher.update(&number.to_le_bytes());
    hasher.update(bytes);
    hasher.finalize()
}
