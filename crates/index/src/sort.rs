//! Sorting any number of entries in bounded memory.

use tablehold_vfs::{Error, Folder, Result};

use crate::{Entry, IndexFile, IndexWriter, merge};

/// Once this many spilled files have one size, they are merged into one. That bounds the number of
/// open files by the logarithm of the number of entries.
const MERGE_WIDTH: usize = 16;

/// Sorts entries. Those that do not fit in memory wait in files that have no name.
pub struct EntrySorter {
    folder: Folder,
    most_held: usize,
    held: Vec<Entry>,
    /// Sorted files, each with the number of merges that made it. That number never rises.
    spilled: Vec<(u32, IndexFile)>,
}

impl EntrySorter {
    /// A sorter that holds about `memory_bytes`, and spills to `folder`.
    pub fn new(folder: Folder, memory_bytes: usize) -> EntrySorter {
        let most_held = (memory_bytes / size_of::<Entry>()).max(1);
        EntrySorter { folder, most_held, held: Vec::new(), spilled: Vec::new() }
    }

    /// Adds an entry.
    pub fn push(&mut self, entry: Entry) -> Result<()> {
        if self.held.len() == self.most_held {
            self.spill()?;
        } else if self.held.len() == self.held.capacity() {
            let more = self.held.len().max(16).min(self.most_held - self.held.len());
            self.held.reserve_exact(more);
        }
        self.held.push(entry);
        Ok(())
    }

    /// Moves the entries in memory to a file.
    pub fn spill(&mut self) -> Result<()> {
        let mut writer = self.writer(self.held.len() as u64)?;
        self.held.sort_unstable_by_key(|entry| entry.hash);
        for entry in self.held.drain(..) {
            writer.push(entry)?;
        }
        self.spilled.push((0, writer.finish(&[])?));

        while let Some(first) = self.spilled.len().checked_sub(MERGE_WIDTH)
            && let level = self.spilled[first].0
            && self.spilled[first..].iter().all(|(other, _)| *other == level)
        {
            let files = self.spilled.split_off(first);
            let mut writer = self.writer(files.iter().map(|(_, it)| it.layout.entries).sum())?;
            merge(files.iter().map(|(_, file)| file.entries()), |entry| writer.push(entry))?;
            self.spilled.push((level + 1, writer.finish(&[])?));
        }
        Ok(())
    }

    /// The files that it has spilled so far.
    pub fn spilled(&self) -> impl Iterator<Item = &IndexFile> {
        self.spilled.iter().map(|(_, file)| file)
    }

    /// Gives `take` all the entries, by hash.
    pub fn finish<E: From<Error>>(
        mut self,
        take: impl FnMut(Entry) -> Result<(), E>,
    ) -> Result<(), E> {
        if self.spilled.is_empty() {
            self.held.sort_unstable_by_key(|entry| entry.hash);
            return self.held.into_iter().try_for_each(take);
        }
        self.spill()?;
        self.held = Vec::new();
        merge(self.spilled().map(IndexFile::entries), take)
    }

    fn writer(&self, capacity: u64) -> Result<IndexWriter> {
        Ok(IndexWriter::new(self.folder.spill_file()?, self.folder.unique()?, capacity))
    }
}
