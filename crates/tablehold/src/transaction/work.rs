//! A snapshot, and what a transaction has read and changed over it.

use std::sync::Arc;

use rpds::{ListSync as List, RedBlackTreeMapSync as Map};
use tablehold_expr::{fold_name, folded};
use tablehold_manifest::{Catalog, Definition, Draft, Table};

use crate::read::{Query, Selection};
use crate::store::{Pin, Store};
use crate::upkeep::flush;
use crate::write::{Claims, Resources, Staged, Staging};
use crate::{Error, Isolation, Result};

/// Cloning it is cheap, which is how a statement is undone. Its maps are by folded name.
#[derive(Clone)]
pub(crate) struct Work {
    pub(super) store: Arc<Store>,
    pub(super) isolation: Isolation,
    pub(super) catalog: Catalog,
    pub(super) tables: Map<String, Entry>,
    /// At `Serializable`: each table that it found or found absent, and the rows that it read.
    pub(super) reads: Map<String, List<Arc<Selection>>>,
    pub(super) claims: Claims,
    /// For its first snapshot, and so for the later ones. `None` if it reads no committed file.
    pub(super) pin: Option<Arc<Pin>>,
}

/// What keeps the files that some work can read.
pub(crate) type Holds = (Claims, Option<Arc<Pin>>);

#[derive(Clone)]
pub(super) struct Entry {
    pub(super) draft: Draft,
    /// It replaced all the rows that pass these, so nobody else may add one.
    pub(super) guards: List<Arc<Selection>>,
    /// Those of its last write, for when the rows must be written again.
    pub(super) resources: Resources,
}

impl Work {
    pub(super) fn new(store: &Arc<Store>, isolation: Isolation, catalog: Catalog) -> Work {
        let (tables, reads, claims) = Default::default();
        Work { store: store.clone(), isolation, catalog, tables, reads, claims, pin: None }
    }

    pub(crate) fn store(&self) -> &Arc<Store> {
        &self.store
    }

    pub(crate) fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    pub(crate) fn holds(&self) -> Holds {
        (self.claims.clone(), self.pin.clone())
    }

    pub(crate) fn draft(&mut self, table: &str) -> &mut Draft {
        &mut self.entry(table).draft
    }

    /// The definition that it sees. This is no read: an append does not depend on it.
    pub(crate) fn definition(&self, table: &str) -> Option<Arc<Definition>> {
        let entry = self.tables.get(&*folded(table));
        let seen = entry.map_or_else(|| self.catalog.table(table), |entry| entry.draft.own());
        seen.map(|table| table.definition().clone())
    }

    /// The table that it sees.
    pub(crate) fn view(&mut self, table: &str) -> Result<Table> {
        self.note_read(table, None);
        let view = match self.tables.get(&*folded(table)) {
            Some(entry) => entry.draft.view()?,
            None => self.catalog.table(table).cloned(),
        };
        view.ok_or_else(|| Error::NoSuchTable(table.to_owned()))
    }

    /// Records that the caller has learnt whether the table exists, and which rows pass `rows`.
    pub(crate) fn note_read(&mut self, table: &str, rows: Option<&Arc<Selection>>) {
        if self.isolation == Isolation::Serializable && self.draft(table).rests_on_base() {
            let mut reads = self.reads.get(&fold_name(table)).cloned().unwrap_or_default();
            let is_own = self.catalog.table(table).is_none();
            rows.into_iter().filter(|_| !is_own).for_each(|it| reads.push_front_mut(it.clone()));
            self.reads.insert_mut(fold_name(table), reads);
        }
    }

    /// Deletes the rows that pass, and returns how many there were.
    pub(crate) fn delete(&mut self, table: &str, rows: &Arc<Selection>) -> Result<u64> {
        let view = self.view(table)?;
        self.note_read(table, Some(rows));
        let located = Query::new(&self.store, &view).select(rows).locate()?;
        let count = located.values().map(|ids| ids.len()).sum();
        located.into_iter().try_for_each(|(place, ids)| self.draft(table).delete(&place, ids))?;
        Ok(count)
    }

    /// As [`delete`](Self::delete), and it is a conflict if anyone adds another such row.
    pub(crate) fn delete_and_guard(&mut self, table: &str, rows: &Arc<Selection>) -> Result<u64> {
        self.entry(table).guards.push_front_mut(rows.clone());
        self.delete(table, rows)
    }

    /// Adds rows that were staged for the definition that it sees.
    pub(crate) fn add(&mut self, table: &str, staged: &Staged) -> Result<()> {
        staged.claim.iter().for_each(|claim| self.claims.push_front_mut(claim.clone()));
        let (store, entry) = (self.store.clone(), self.entry(table));
        entry.resources = staged.resources;
        for (place, content) in &staged.pieces {
            entry.draft.add(place, content.clone())?;
        }
        let is_full = entry.draft.own().is_some_and(|own| flush::is_due(&store, own));
        if is_full && staged.pieces.iter().any(|(_, content)| content.file().is_none()) {
            let inline = entry.draft.take_inline()?;
            let staging = Staging::of_files(&store, staged.resources);
            return self.add(table, &staging.restage(&inline, inline.definition())?);
        }
        Ok(())
    }

    /// Where and how to stage rows for a table.
    pub(crate) fn staging(&self, table: &str, resources: Resources) -> Staging {
        let shard_rows = match self.tables.get(&*folded(table)) {
            Some(entry) => entry.draft.shard_rows(),
            None => self.catalog.table(table).map_or(Vec::new(), |it| it.shard_rows().to_vec()),
        };
        Staging {
            shard_rows,
            inline_bytes: flush::inline_allowance(&self.store, &self.catalog),
            ..Staging::of_files(&self.store, resources)
        }
    }

    fn entry(&mut self, table: &str) -> &mut Entry {
        let name = folded(table);
        if !self.tables.contains_key(&*name) {
            let draft = Draft::new(self.catalog.table(table));
            let entry = Entry { draft, guards: List::default(), resources: Resources::default() };
            self.tables.insert_mut(name.to_string(), entry);
        }
        self.tables.get_mut(&*name).expect("it was just made sure of")
    }
}
