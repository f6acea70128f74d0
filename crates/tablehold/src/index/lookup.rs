//! From keys to the live rows that have them.

use std::sync::Arc;

use foldhash::HashMap;
use tablehold_index::IndexFile;
use tablehold_manifest::{Definition, Draft, KeyList, Table};

use super::build::each_hash;
use super::cover::{Cover, discard_if_damaged};
use super::folder::unpack_value;
use super::hit::{Hit, Location};
use super::pages::{Pages, StoredFile};
use crate::common::{Error, Result};
use crate::store::{Cache, Site, Slot};

/// After this many index files have failed it, a look-up scans the keys instead.
const MAX_ATTEMPTS: usize = 8;

/// The rows of a keyed table, as a snapshot or a transaction sees them. A draft is looked up in its
/// two parts, as joining them would take time in proportion to its changes.
#[expect(clippy::large_enum_variant, reason = "it lives on the stack, for one statement")]
pub(crate) enum KeyedRows {
    Table(Table),
    /// A draft that has an [`unaltered_base`](Draft::unaltered_base).
    Draft(Draft),
}

impl KeyedRows {
    /// Whether it certainly has no row.
    pub(crate) fn is_empty(&self) -> bool {
        match self {
            KeyedRows::Table(table) => table.rows() == 0,
            KeyedRows::Draft(draft) => {
                draft.base().into_iter().chain(draft.own()).all(|it| it.rows() == 0)
            }
        }
    }

    pub(crate) fn definition(&self) -> &Arc<Definition> {
        match self {
            KeyedRows::Table(table) => table.definition(),
            KeyedRows::Draft(draft) => draft.own().expect("it has a base").definition(),
        }
    }
}

/// Finds rows by key. The caller keeps the table's files from vacuum, or is ready for an error.
pub(crate) struct Lookup<'a> {
    site: &'a Site,
    pub(crate) pages: Pages<'a>,
    /// The index files that could not be read.
    unusable: Vec<u128>,
}

/// A row whose key has the hash of a wanted key.
struct Candidate {
    key: usize,
    file: Arc<StoredFile>,
    position: u64,
}

/// An index file that could not be read, and why.
struct Unusable(u128, Error);

impl<'a> Lookup<'a> {
    pub(crate) fn new(site: &'a Site) -> Lookup<'a> {
        Lookup::with_cache(site, site.cache())
    }

    /// A look-up that keeps pages and blocks in a cache of its own.
    pub(crate) fn with_cache(site: &'a Site, cache: &'a Cache) -> Lookup<'a> {
        Lookup { site, pages: Pages::new(site.root(), cache), unusable: Vec::new() }
    }

    /// The live rows that have any of `keys`, in the order of their keys.
    pub(crate) fn find<'t>(&mut self, rows: &'t KeyedRows, keys: &KeyList) -> Result<Vec<Hit<'t>>> {
        let draft = match rows {
            KeyedRows::Table(table) => return self.find_in(table, keys),
            KeyedRows::Draft(draft) => draft,
        };
        let (base, own) = draft.unaltered_base().zip(draft.own()).expect("it is such a draft");
        let mut hits = self.find_in(base, keys)?;
        hits.retain(|hit| !draft.hides(hit.place(), hit.id));
        hits.extend(self.find_in(own, keys)?);
        hits.sort_by_key(|hit| hit.key);
        Ok(hits)
    }

    /// As [`find`](Self::find), in one table.
    pub(crate) fn find_in<'t>(&mut self, table: &'t Table, keys: &KeyList) -> Result<Vec<Hit<'t>>> {
        let mut hits = Vec::new();
        if table.inline_bytes() > 0 {
            for (key, bytes) in keys.iter().enumerate() {
                let rows = table.inline_rows_by_hash(bytes.hash());
                hits.extend(rows.map(|row| Hit {
                    key,
                    id: row.id,
                    location: Location::Inline(row),
                }));
            }
        }
        let mut candidates = self.candidates(table, keys)?;
        candidates.sort_unstable_by_key(|it| (it.file.id, it.position));
        for Candidate { key, file, position } in candidates {
            let id = self.pages.row_id(&file, position)?;
            if table.is_live(&file.place, id) {
                hits.push(Hit { key, id, location: Location::File(file, position) });
            }
        }

        // Keys can share a hash, so the row has the last word.
        let (mut held, mut matches) = (KeyList::default(), Vec::with_capacity(hits.len()));
        for hit in hits {
            held.clear();
            self.pages.put_key(table.definition(), &hit.location, &mut held)?;
            if held.get(0) == keys.get(hit.key) {
                matches.push(hit);
            }
        }
        matches.sort_unstable_by_key(|hit| (hit.key, hit.id));
        Ok(matches)
    }

    /// How many data files a table has.
    pub(crate) fn count_files(&self, table: &Table) -> Result<usize> {
        Ok(if table.has_files() {
            Cover::of(self.site, table, &self.unusable)?.files.len()
        } else {
            0
        })
    }

    fn candidates(&mut self, table: &Table, keys: &KeyList) -> Result<Vec<Candidate>> {
        if !table.has_files() || keys.is_empty() {
            return Ok(Vec::new());
        }
        for _ in 0..MAX_ATTEMPTS {
            let cover = Cover::of(self.site, table, &self.unusable)?;
            match self.probe(&cover, keys) {
                Ok(mut candidates) => {
                    self.scan(table, &cover.unindexed, keys, &mut candidates)?;
                    return Ok(candidates);
                }
                // It is damaged, or a merge or a vacuum has removed it.
                Err(Unusable(id, error)) => {
                    discard_if_damaged(self.site, &cover.folder, id, &error);
                    Cover::forget(self.site, table);
                    self.unusable.push(id);
                }
            }
        }
        let mut candidates = Vec::new();
        self.scan(table, &Vec::from_iter(StoredFile::all(table)), keys, &mut candidates)?;
        Ok(candidates)
    }

    fn probe(&self, cover: &Cover, keys: &KeyList) -> Result<Vec<Candidate>, Unusable> {
        let mut candidates = Vec::new();
        for part in &cover.parts {
            let (layout, mut opened) = (&part.label.layout, None::<IndexFile>);
            let mut block = |number| {
                self.pages.cache.block(Slot::Block { index: layout.id, number }, || {
                    let index = match &mut opened {
                        Some(index) => index,
                        none => none.insert(cover.folder.open(*layout)?),
                    };
                    Ok(index.block(number)?)
                })
            };
            for (key, bytes) in keys.iter().enumerate() {
                let found = |value| {
                    let (number, position) = unpack_value(value);
                    if let Some(Some(file)) = part.files.get(number) {
                        candidates.push(Candidate { key, file: file.clone(), position });
                    }
                };
                layout
                    .find(bytes.hash(), &mut block, found)
                    .map_err(|it| Unusable(layout.id, it))?;
            }
        }
        Ok(candidates)
    }

    /// Finds the candidates in files that have no index, by reading all their keys.
    fn scan(
        &self,
        table: &Table,
        files: &[Arc<StoredFile>],
        keys: &KeyList,
        candidates: &mut Vec<Candidate>,
    ) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        let mut wanted = HashMap::<u64, Vec<usize>>::default();
        for (key, bytes) in keys.iter().enumerate() {
            wanted.entry(bytes.hash()).or_default().push(key);
        }
        for file in files {
            each_hash(self.site.root(), table.definition(), &file.data, |position, hash| {
                for &key in wanted.get(&hash).into_iter().flatten() {
                    candidates.push(Candidate { key, file: file.clone(), position });
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}
