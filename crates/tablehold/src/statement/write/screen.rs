//! Finding the rows of a load that repeat a key, so that they can be rejected instead of failing
//! it.
//!
//! The first row with a key wins. The screen only chooses rejects: the rows that pass are checked
//! again when they join the transaction, as any others are.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::Schema;
use foldhash::HashSet;
use tablehold_expr::Scalar;
use tablehold_index::{Entry, EntrySorter};
use tablehold_manifest::{Column, KeyList, PartitionMode};

use super::request::Replace;
use super::sink::Sink;
use crate::common::{CONTROL_FOLDER, Result, key_text};
use crate::index::{KeyedRows, Lookup};
use crate::query::Selection;
use crate::store::{Cache, Site, Slot};
use crate::transaction::FileLease;

/// The memory that a key takes in a hash set that has just grown, and while it is spilled.
const BYTES_PER_HELD_KEY: usize = 64;

/// How many keys are looked for together, so that they share the blocks of each spill file.
const KEYS_AT_ONCE: usize = 8192;

pub(crate) struct Screen {
    site: Site,
    key: Vec<Column>,
    /// The rows whose keys are taken. `None` if the write replaces the rows that have its keys.
    taken: Option<(KeyedRows, FileLease)>,
    /// The digests of the keys so far: the latest in memory, and the others in spill files.
    held: HashSet<u128>,
    most_held: usize,
    spilled: EntrySorter,
    cache: Cache,
}

impl Sink {
    /// A screen for the rows of this sink, which is open. `None` if their keys may repeat.
    pub(crate) fn screen(&self, columns: &Schema) -> Result<Option<Screen>> {
        let (options, table) = (&self.plan.options, self.definition());
        let key = match &options.merge {
            Some(merge) => merge.unique_columns(table)?,
            None => table.key_columns().cloned().collect(),
        };
        // A partitioner's columns are not in the input.
        if key.is_empty() || key.iter().any(|it| columns.field_with_name(&it.name).is_err()) {
            return Ok(None);
        }
        // Which partitions an overwrite replaces is not known until the end.
        let keeps_rows = options.merge.is_none()
            && !options.upserts_by_key(table)
            && options.partition_mode != Some(PartitionMode::CreateOrOverwrite)
            && !matches!(options.replace, Some(Replace::Keys(_)));
        let taken =
            if keeps_rows && self.plan.appends_to().is_some() { self.kept_rows()? } else { None };

        let (site, memory_bytes) = (Site::from(self.plan.store()), options.resources.memory_bytes);
        Ok(Some(Screen {
            key,
            taken,
            held: HashSet::default(),
            most_held: memory_bytes / 8 / BYTES_PER_HELD_KEY,
            spilled: EntrySorter::new(site.root().join(CONTROL_FOLDER), memory_bytes / 8),
            cache: Cache::new(memory_bytes as u64 / 8),
            site,
        }))
    }

    /// The rows of the table that an append will keep. `None` if its key has changed meanwhile.
    fn kept_rows(&self) -> Result<Option<(KeyedRows, FileLease)>> {
        let (options, planned) = (&self.plan.options, self.definition());
        self.plan.session().read(None, |work| {
            let is_same = |it: &Arc<_>| planned.has_key_of(it);
            let Some(table) = work.definition(&options.table).filter(is_same) else {
                return Ok(None);
            };
            // The rejects tell the caller of any rows that they meet.
            work.note_read(&options.table, Some(&Arc::default()));
            let mut trial = work.clone();
            if let Some(Replace::Where(condition)) = &options.replace {
                trial.delete(&options.table, &Selection::matching(condition, &table)?)?;
            }
            Ok(Some((trial.keyed_rows(&options.table)?, trial.lease_files())))
        })
    }
}

impl Screen {
    /// The index of each of `rows` that must be rejected, in order, with the reason. The rows have
    /// the sink's columns.
    pub(crate) fn refuse(&mut self, rows: &RecordBatch) -> Result<Vec<(usize, String)>> {
        let arrays = Vec::from_iter(self.key.iter().map(|column| rows[&column.name].clone()));
        let (keys, mut is_taken) = (KeyList::of_arrays(&arrays), vec![false; rows.num_rows()]);
        if let Some((taken, _)) = &self.taken {
            for hit in Lookup::with_cache(&self.site, &self.cache).find(taken, &keys)? {
                is_taken[hit.key] = true;
            }
        }

        // A key that the table has is refused each time that it comes, so it is not remembered.
        let new = keys.iter().enumerate().filter(|(row, _)| !is_taken[*row]);
        let (new_rows, digests): (Vec<_>, Vec<_>) =
            new.map(|(row, key)| (row, key.digest())).unzip();
        let mut is_repeat = vec![false; rows.num_rows()];
        for (rows, digests) in new_rows.chunks(KEYS_AT_ONCE).zip(digests.chunks(KEYS_AT_ONCE)) {
            for (row, came_before) in rows.iter().zip(self.remember(digests)?) {
                is_repeat[*row] = came_before;
            }
        }

        let mut refused = Vec::new();
        for row in (0..rows.num_rows()).filter(|row| is_taken[*row] || is_repeat[*row]) {
            let holder =
                if is_taken[row] { "the table already has" } else { "an earlier record has" };
            let values = arrays.iter().filter_map(|array| Scalar::from_array(array, row));
            let key = Vec::from_iter(self.key.iter().map(|it| it.name.clone()).zip(values));
            refused.push((row, format!("{holder} the key {}", key_text(&key))));
        }
        Ok(refused)
    }

    /// Remembers the digests of keys, and returns whether each had come before.
    fn remember(&mut self, digests: &[u128]) -> Result<Vec<bool>> {
        let spilled = self.find_spilled(digests)?;
        let is_repeat = |it: &u128| spilled.contains(&entry(*it)) || !self.held.insert(*it);
        let is_repeat = digests.iter().map(is_repeat).collect();
        if self.held.len() >= self.most_held {
            self.held.drain().try_for_each(|digest| self.spilled.push(entry(digest)))?;
            self.spilled.spill()?;
        }
        Ok(is_repeat)
    }

    /// The spilled entries that have the hash of one of these digests.
    fn find_spilled(&self, digests: &[u128]) -> Result<HashSet<Entry>> {
        let mut found = HashSet::default();
        if self.spilled.spilled().next().is_none() {
            return Ok(found);
        }
        let mut hashes = Vec::from_iter(digests.iter().map(|digest| entry(*digest).hash));
        hashes.sort_unstable();
        for file in self.spilled.spilled() {
            let slot = |number| Slot::Block { index: file.layout.id, number };
            let block = |number| self.cache.block(slot(number), || Ok(file.block(number)?));
            file.layout.find_all(&hashes, block, |entry| _ = found.insert(entry))?;
        }
        Ok(found)
    }
}

fn entry(digest: u128) -> Entry {
    Entry { hash: (digest >> 64) as u64, value: digest as u64 }
}
