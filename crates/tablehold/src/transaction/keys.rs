//! Enforcing primary keys.
//!
//! Rows join a workspace only if their keys differ from each other's and from those of the rows
//! that it sees. Validation then compares its new rows with those that others have committed since.
//! So no version has a key twice, at any isolation level.

use std::collections::BTreeMap;
use std::sync::Arc;

use tablehold_manifest::{
    Conflict, Definition, Draft, KeyList, Place, RowId, RowIds, Table, table_conflict,
};

use super::workspace::{Entry, Workspace};
use crate::common::{Error, Isolation, Resources, Result, key_text};
use crate::index::{Hit, KeyedRows, Lookup};
use crate::query::{Selection, each_key_list};
use crate::stage::Staged;
use crate::store::{Cache, Site};

/// A statement that looks up more keys than this keeps to its own memory budget, and leaves the
/// handle's cache to the small ones.
const MAX_SHARED_CACHE_KEYS: u64 = 64 << 10;

/// What a new row does to a row that has its key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OnTakenKey {
    Fail,
    Replace,
}

/// The cache for a statement that looks up this many keys. `None` for the handle's.
pub(crate) fn private_cache(keys: u64, resources: Resources) -> Option<Cache> {
    (keys > MAX_SHARED_CACHE_KEYS).then(|| Cache::new(resources.memory_bytes as u64 / 2))
}

impl Workspace {
    /// A table with the pending changes applied, for look-ups by key.
    pub(crate) fn keyed_rows(&mut self, table: &str) -> Result<KeyedRows> {
        self.note_read(table, None);
        self.rows_unread(table)
    }

    /// Adds to the read set that the caller has seen which rows have these keys.
    pub(crate) fn note_keys_read(&mut self, table: &Definition, keys: &KeyList) {
        if self.isolation == Isolation::Serializable {
            self.note_read(&table.name, Some(&Selection::of_primary_keys(keys.clone(), table)));
        }
    }

    /// Deletes the rows that a look-up has found, and returns how many there were.
    pub(crate) fn delete_hits<'a>(
        &mut self,
        table: &str,
        hits: impl IntoIterator<Item = &'a Hit<'a>>,
    ) -> Result<u64> {
        let mut located = BTreeMap::<&Place, RowIds>::new();
        for hit in hits {
            located.entry(hit.place()).or_default().insert(hit.id.0);
        }
        let count = located.values().map(RowIds::len).sum();
        for (place, ids) in located {
            self.draft(table).delete(place, ids)?;
        }
        Ok(count)
    }

    /// Adds rows that were staged for the table's present definition, and enforces its primary key.
    /// Returns how many rows they replaced.
    ///
    /// If the table has a key, the caller has pinned the workspace's snapshot, or is ready for an
    /// error.
    pub(crate) fn add(
        &mut self,
        table: &str,
        staged: &Staged,
        on_taken: OnTakenKey,
    ) -> Result<u64> {
        let replaced =
            if staged.definition.has_key() { self.free_keys(table, staged, on_taken)? } else { 0 };
        self.add_checked(table, staged)?;
        Ok(replaced)
    }

    /// Makes sure that no row in the workspace, and no other staged row, has a staged row's key.
    /// Returns how many rows it deleted for that.
    fn free_keys(&mut self, table: &str, staged: &Staged, on_taken: OnTakenKey) -> Result<u64> {
        let site = Site::from(&self.store);
        let (new, old) = (staged.unique_table(&site)?, self.rows_unread(table)?);
        if old.is_empty() {
            return Ok(0);
        }
        let (cache, mut deleted) = (private_cache(new.rows(), staged.resources), 0);
        let mut lookup = Lookup::with_cache(&site, cache.as_ref().unwrap_or(site.cache()));
        each_key_list(
            &site,
            &new,
            RowId(0),
            |_| true,
            |keys| {
                let hits = lookup.find(&old, keys)?;
                if let (OnTakenKey::Fail, Some(hit)) = (on_taken, hits.first()) {
                    // The error tells the caller that this row exists.
                    let (definition, mut taken) = (old.definition(), KeyList::default());
                    taken.push(keys.get(hit.key));
                    self.note_keys_read(definition, &taken);
                    let key = lookup.pages.named_key(definition, hit)?;
                    return Err(Error::DuplicateKey { table: definition.name.clone(), key });
                }
                deleted += self.delete_hits(table, &hits)?;
                Ok(())
            },
        )?;
        Ok(deleted)
    }

    /// The conflict if `latest` has gained a row with the key of one of the draft's own rows. The
    /// draft's other checks have passed. The caller has pinned its base, or holds the writer lock.
    pub(super) fn key_conflict(&self, entry: &Entry, latest: &Table) -> Result<Option<Conflict>> {
        let draft = &entry.draft;
        let (Some(base), Some(own)) = (draft.base(), draft.own()) else { return Ok(None) };
        let (first_new, definition) = (base.next_row_id(), own.definition());
        let new_rows = latest.next_row_id().0.saturating_sub(first_new.0);
        // A draft that changes the key has seen every row, or `constraint_conflict` has failed it.
        if !definition.has_key() || new_rows == 0 || own.rows() == 0 {
            return Ok(None);
        }

        let (site, mut taken) = (Site::from(&self.store), None);
        let cache = private_cache(own.rows().min(new_rows), entry.resources);
        let mut lookup = Lookup::with_cache(&site, cache.as_ref().unwrap_or(site.cache()));
        let mut find_rival = |table: &Table, keys: &KeyList, is_rival: &dyn Fn(&Hit) -> bool| {
            if taken.is_none()
                && let Some(hit) = lookup.find_in(table, keys)?.into_iter().find(is_rival)
            {
                taken = Some(lookup.pages.named_key(table.definition(), &hit)?);
            }
            Ok(())
        };
        // The smaller side is looked up in the other.
        let stays = |place: &Place| !draft.clears(&place.partition);
        if own.rows() <= new_rows.max(latest.inline_bytes() / 1024) {
            let is_new = |hit: &Hit| hit.id >= first_new && stays(hit.place());
            each_key_list(
                &site,
                own,
                RowId(0),
                |_| true,
                |keys| find_rival(latest, keys, &is_new),
            )?;
        } else {
            each_key_list(&site, latest, first_new, stays, |keys| {
                find_rival(own, keys, &|_| true)
            })?;
        }
        Ok(taken.map(|key| Conflict::KeyTaken(key_text(&key))))
    }

    /// As [`keyed_rows`](Self::keyed_rows), without adding to the read set.
    fn rows_unread(&self, table: &str) -> Result<KeyedRows> {
        let rows = match self.pending(table) {
            Some(draft) if draft.unaltered_base().is_some() => {
                Some(KeyedRows::Draft(draft.clone()))
            }
            Some(draft) => draft.view()?.map(KeyedRows::Table),
            None => self.catalog.table(table).cloned().map(KeyedRows::Table),
        };
        rows.ok_or_else(|| Error::NoSuchTable(table.to_owned()))
    }
}

/// The conflict if the draft's rows were checked for other constraints than `latest` has, or if the
/// draft adds constraints that rows of `latest` were not checked for.
pub(super) fn constraint_conflict(
    Entry { draft, guards, .. }: &Entry,
    latest: &Table,
) -> Option<Conflict> {
    let own = draft.own().filter(|_| draft.rests_on_base())?;
    let depends_on_key = own.rows() > 0 || !guards.is_empty();
    let (Some(base), None) = (draft.base(), table_conflict(draft.base(), Some(latest))) else {
        let has_key = own.definition().has_key() || latest.definition().has_key();
        return table_conflict(draft.base(), Some(latest)).filter(|_| has_key && depends_on_key);
    };
    if depends_on_key && !latest.definition().has_constraints_of(base.definition()) {
        return Some(Conflict::TableAltered);
    }
    let has_unchecked_rows = latest.next_row_id() != base.next_row_id();
    (has_unchecked_rows && adds_constraints(draft, base.definition()))
        .then_some(Conflict::RowsChanged)
}

fn adds_constraints(draft: &Draft, base: &Arc<Definition>) -> bool {
    draft.own().is_some_and(|own| !own.definition().has_constraints_of(base))
}
