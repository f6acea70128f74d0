//! Checking that no two rows of a table have the same key, in bounded memory.
//!
//! Rows with one key have one hash, so they meet when the entries are sorted. The same sorted
//! entries make the index file of the table's data files.

use std::sync::Arc;

use tablehold_index::Entry;
use tablehold_manifest::{InlineRow, KeyList, Table};

use super::build::{ids_and_rows, sort_entries};
use super::folder::{IndexFolder, MAX_FILES, pack_value, unpack_value};
use super::hit::{Hit, Location};
use super::pages::{Pages, StoredFile};
use crate::common::{Error, Result};
use crate::store::{Cache, Claim, Site};

/// The file number that marks an entry as an inline row's. No label has that many files.
const INLINE: usize = MAX_FILES;

/// Fails with [`Error::DuplicateKey`] if two live rows of `table` have the same key. Otherwise it
/// leaves an index file for the table's data files, which `claim` adopts if there is one.
///
/// The caller keeps the table's files from vacuum.
pub(crate) fn check_unique(
    site: &Site,
    table: &Table,
    claim: Option<&Claim>,
    memory_bytes: usize,
) -> Result<()> {
    if table.rows() <= 1 && !table.has_files() {
        return Ok(());
    }
    let (definition, files) = (table.definition(), Vec::from_iter(StoredFile::all(table)));
    let (hashes, inline): (Vec<_>, Vec<_>) = table.inline_rows_with_hashes().unzip();
    if files.is_empty() && hashes.array_windows().all(|[one, next]| one != next) {
        return Ok(());
    }
    let mut sorter = sort_entries(site.root(), definition, &files, memory_bytes / 4)?;
    for (number, hash) in (0..).zip(hashes) {
        sorter.push(Entry { hash, value: pack_value(INLINE, number) })?;
    }

    let cache = Cache::new(memory_bytes as u64 / 4);
    let pages = Pages::new(site.root(), &cache);
    let mut rivals = Rivals { table, files: &files, inline, pages, last: None, live: Vec::new() };
    if files.is_empty() {
        return sorter.finish(|entry| rivals.meet(entry));
    }
    let (folder, (ids, rows)) = (IndexFolder::new(site.root(), definition), ids_and_rows(&files));
    let label = folder.write(ids, rows, |push| {
        sorter.finish(|entry| {
            if unpack_value(entry.value).0 != INLINE {
                push(entry)?;
            }
            rivals.meet(entry)
        })
    })?;
    if let Some(claim) = claim {
        claim.adopt_index(folder.path(label.layout.id));
    }
    Ok(())
}

/// Compares the rows of the entries that share a hash.
struct Rivals<'a> {
    table: &'a Table,
    files: &'a [Arc<StoredFile>],
    inline: Vec<InlineRow<'a>>,
    pages: Pages<'a>,
    /// The last hash, and its first entry's value if that row has not been looked at.
    last: Option<(u64, Option<u64>)>,
    /// The live rows that have the last hash. Their keys all differ.
    live: Vec<Hit<'a>>,
}

impl Rivals<'_> {
    #[inline]
    fn meet(&mut self, Entry { hash, value }: Entry) -> Result<()> {
        match &mut self.last {
            Some((last, first)) if *last == hash => {
                if let Some(first) = first.take() {
                    self.live.clear();
                    self.compare(first)?;
                }
                self.compare(value)
            }
            other => {
                *other = Some((hash, Some(value)));
                Ok(())
            }
        }
    }

    fn compare(&mut self, value: u64) -> Result<()> {
        let (id, location) = match unpack_value(value) {
            (INLINE, number) => {
                let row = self.inline[number as usize];
                (row.id, Location::Inline(row))
            }
            (number, position) => {
                let file = &self.files[number];
                (self.pages.row_id(file, position)?, Location::File(file.clone(), position))
            }
        };
        let (hit, definition) = (Hit { key: 0, id, location }, self.table.definition());
        if !self.table.is_live(hit.place(), id) {
            return Ok(());
        }
        for rival in &self.live {
            let mut keys = KeyList::default();
            self.pages.put_key(definition, &rival.location, &mut keys)?;
            self.pages.put_key(definition, &hit.location, &mut keys)?;
            if keys.get(0) == keys.get(1) {
                let key = self.pages.named_key(definition, &hit)?;
                return Err(Error::DuplicateKey { table: definition.name.clone(), key });
            }
        }
        self.live.push(hit);
        Ok(())
    }
}
