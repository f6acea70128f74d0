//! One file's bytes, in the cache and on the disk.

use std::sync::Arc;

use fastrand::Rng;

const SECTOR_BYTES: usize = 512;

#[derive(Clone, Debug, Default)]
pub(crate) struct File {
    /// What a read sees. The `Arc`s make copying a whole disk cheap.
    pub(crate) cached: Arc<Vec<u8>>,
    pub(crate) durable: Arc<Vec<u8>>,
    /// What the next sync will make durable.
    unsynced: Vec<Change>,
}

#[derive(Clone, Debug)]
pub(crate) enum Change {
    Write { offset: usize, bytes: Arc<[u8]> },
    Resize(usize),
}

impl File {
    pub(crate) fn change(&mut self, change: Change) {
        change.apply(Arc::make_mut(&mut self.cached));
        self.unsynced.push(change);
    }

    pub(crate) fn sync(&mut self) {
        for change in self.unsynced.drain(..) {
            change.apply(Arc::make_mut(&mut self.durable));
        }
    }

    /// Drops, tears or applies each unsynced change at random, in a random order. No later sync
    /// retries these changes. The cached bytes stay as they are.
    pub(crate) fn lose_unsynced(&mut self, random: &mut Rng) {
        random.shuffle(&mut self.unsynced);
        for change in self.unsynced.drain(..) {
            match (random.u8(..3), &change) {
                (0, _) => {}
                (1, Change::Write { offset, bytes }) => {
                    tear(Arc::make_mut(&mut self.durable), *offset, bytes, random);
                }
                _ => change.apply(Arc::make_mut(&mut self.durable)),
            }
        }
    }

    /// Drops the cached bytes that are not waiting to be written.
    pub(crate) fn forget_cache(&mut self) {
        self.cached = self.durable.clone();
        for change in &self.unsynced {
            change.apply(Arc::make_mut(&mut self.cached));
        }
    }
}

impl Change {
    fn apply(&self, file: &mut Vec<u8>) {
        match self {
            Change::Resize(length) => file.resize(*length, 0),
            Change::Write { offset, bytes } => {
                file.resize(file.len().max(offset + bytes.len()), 0);
                file[*offset..][..bytes.len()].copy_from_slice(bytes);
            }
        }
    }
}

/// Tears a write. Each sector that the write touches gets its new bytes, keeps its old ones, or is
/// garbled. Garbling affects the whole sector, even bytes that the write did not cover.
fn tear(file: &mut Vec<u8>, offset: usize, bytes: &[u8], random: &mut Rng) {
    let end = offset + bytes.len();
    file.resize(file.len().max(end), 0);
    for sector in (offset / SECTOR_BYTES * SECTOR_BYTES..end).step_by(SECTOR_BYTES) {
        let (from, to) = (sector.max(offset), (sector + SECTOR_BYTES).min(end));
        match random.u8(..4) {
            0 => {}
            1 => {
                let sector_end = (sector + SECTOR_BYTES).min(file.len());
                random.fill(&mut file[sector..sector_end]);
            }
            _ => file[from..to].copy_from_slice(&bytes[from - offset..to - offset]),
        }
    }
}
