//! A snapshot, and what a transaction has read and changed over it.

use std::collections::BTreeSet;
use std::sync::Arc;

use rpds::{ListSync as List, RedBlackTreeMapSync as Map};
use tablehold_expr::{fold_name, folded};
use tablehold_manifest::{Catalog, Column, Definition, Draft, SaveMode, Table, owner_of};

use super::consumers::Advance;
use super::own_pieces::OwnPieces;
use super::unfinished::{UnfinishedWrites, WriteId};
use crate::common::{Error, Isolation, Resources, Result};
use crate::query::{Query, Selection};
use crate::stage::{Staged, Staging, check_widening};
use crate::store::{Claims, Pin, Store};

/// A transaction's snapshot and pending changes. A clone is cheap, so a statement runs on one, and
/// is undone by dropping it. The keys of the maps are folded table names.
#[derive(Clone)]
pub(crate) struct Workspace {
    pub(super) store: Arc<Store>,
    pub(super) isolation: Isolation,
    pub(super) catalog: Catalog,
    pub(super) tables: Map<String, Entry>,
    /// The read set, kept only at `Serializable`: each table that was looked up, and the selections
    /// that were read from it.
    pub(super) reads: Map<String, List<Arc<Selection>>>,
    pub(super) unfinished: UnfinishedWrites,
    pub(super) claims: Claims,
    /// The table that the commit ends by renaming, and its new name.
    pub(super) rename: Option<Arc<[String; 2]>>,
    pub(super) advances: List<Advance>,
    /// Pins the first snapshot, and so all later ones. `None` if the commit loop holds the pin,
    /// or if the statement can do without one.
    pub(super) pin: Option<Arc<Pin>>,
}

/// Keeps every file that a workspace can read, even after the workspace has ended.
#[derive(Clone, Default)]
pub(crate) struct FileLease {
    _uncommitted: Claims,
    _committed: Option<Arc<Pin>>,
}

/// The pending changes to one table.
#[derive(Clone)]
pub(super) struct Entry {
    pub(super) draft: Draft,
    /// Selections whose rows were all replaced. It is a conflict if another commit adds a match.
    pub(super) guards: List<Arc<Selection>>,
    /// The resources of the last write, for staging its rows again and for maintenance.
    pub(super) resources: Resources,
    /// `None` until an upsert finds the draft large.
    pub(super) own_pieces: Option<OwnPieces>,
}

impl Workspace {
    pub(super) fn new(store: &Arc<Store>, isolation: Isolation, catalog: Catalog) -> Workspace {
        let (tables, reads, unfinished, claims, advances) = Default::default();
        Workspace {
            store: store.clone(),
            isolation,
            catalog,
            tables,
            reads,
            unfinished,
            claims,
            rename: None,
            advances,
            pin: None,
        }
    }

    pub(crate) fn store(&self) -> &Arc<Store> {
        &self.store
    }

    pub(crate) fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    pub(crate) fn lease_files(&self) -> FileLease {
        FileLease { _uncommitted: self.claims.clone(), _committed: self.pin.clone() }
    }

    pub(crate) fn draft(&mut self, table: &str) -> &mut Draft {
        &mut self.entry(table).draft
    }

    /// The pending changes to a table, if a statement has touched it.
    pub(super) fn pending(&self, table: &str) -> Option<&Draft> {
        self.tables.get(&*folded(table)).map(|entry| &entry.draft)
    }

    /// Whether the snapshot's files are safe from vacuum.
    pub(crate) fn is_pinned(&self) -> bool {
        self.pin.is_some()
    }

    /// Starts an empty table, as [`Draft::create`] does.
    pub(crate) fn create(&mut self, table: &str, definition: &Arc<Definition>, mode: SaveMode) {
        self.drop_tombstones(table, |_| true);
        self.remade_draft(table).create(definition, mode);
    }

    pub(crate) fn drop_table(&mut self, table: &str) {
        self.drop_tombstones(table, |_| true);
        self.remade_draft(table).drop_table();
    }

    /// Gives a table a later definition. The tombstones that have a dropped column go too.
    ///
    /// If it widens a column, the caller has pinned the snapshot, or is ready for an error.
    pub(crate) fn alter(&mut self, table: &str, new: &Arc<Definition>) -> Result<()> {
        if self.draft(table).own().is_some_and(|own| own.definition() == new) {
            return Ok(());
        }
        let is_dropped = |old: &Column| new.columns.iter().all(|kept| kept.id != old.id);
        self.drop_tombstones(table, |hidden| hidden.columns.iter().any(is_dropped));
        for hidden in self.tombstone_names(table) {
            self.widen_tombstones(&hidden, new)?;
        }
        Ok(self.remade_draft(table).alter(new)?)
    }

    /// Fails unless each value of `rows`, a view of a table, stays the same under the later
    /// definition `new`. A refusal shows the caller a value, so it reads the rows.
    ///
    /// The caller has pinned the snapshot, or is ready for an error.
    pub(crate) fn check_widening(&mut self, rows: &Table, new: &Definition) -> Result<()> {
        let outcome = check_widening(&(&self.store).into(), rows, new);
        if outcome.is_err() {
            self.note_read(&rows.definition().name, Some(&Arc::default()));
        }
        outcome
    }

    /// Renames a table when the workspace commits. No later statement may use the workspace.
    pub(crate) fn rename(&mut self, table: &str, new: &str) -> Result<()> {
        Definition::validate_name(new)?;
        let old = self.view(table)?.definition().name.clone();
        if let Some(other) = self.definition(new).filter(|other| other.name != old) {
            return Err(Error::TableExists(other.name.clone()));
        }
        self.rename = (old != new).then(|| [old, new.to_owned()].into());
        Ok(())
    }

    /// Advances a consumer when the workspace commits.
    pub(crate) fn advance(&mut self, advance: Advance) -> Result<()> {
        if self.advances.iter().any(|it| it.is_of_same_consumer(&advance)) {
            return Err(Error::invalid(
                "this transaction already advances that consumer; commit before asking for the next batch",
            ));
        }
        // The snapshot may be older than the consumer's last move.
        advance.check(&self.store.latest()?)?;
        self.advances.push_front_mut(advance);
        Ok(())
    }

    /// Gives the columns of some tombstones the types that they have in `table`.
    fn widen_tombstones(&mut self, hidden: &str, table: &Definition) -> Result<()> {
        let Some(old) = self.definition(hidden) else { return Ok(()) };
        let mut new = old.clone();
        for own in &old.columns {
            if let Some(column) =
                table.columns.iter().find(|it| it.id == own.id && it.data_type != own.data_type)
            {
                Arc::make_mut(&mut new).widen_column(&own.name, column.data_type.clone())?;
            }
        }
        if new != old
            && let Some(rows) = self.draft(hidden).view()?
        {
            self.check_widening(&rows, &new).map_err(|error| match error {
                Error::Invalid(reason) => {
                    Error::Invalid(format!("{reason}, in a delete that a merge remembers"))
                }
                other => other,
            })?;
            self.remade_draft(hidden).alter(&new)?;
        }
        Ok(())
    }

    /// A draft whose pieces are about to be replaced or repacked.
    pub(super) fn remade_draft(&mut self, table: &str) -> &mut Draft {
        let entry = self.entry(table);
        entry.own_pieces = None;
        &mut entry.draft
    }

    /// Makes sure that `table` has the table of tombstones `hidden`.
    pub(crate) fn keep_tombstones(&mut self, table: &str, hidden: &Arc<Definition>) -> Result<()> {
        // Another commit may have given tombstones to the table that this transaction replaces.
        if !self.draft(table).rests_on_base() && self.draft(&hidden.name).unaltered_base().is_some()
        {
            self.drop_tombstones(table, |it| it.name == hidden.name);
        }
        if self.definition(&hidden.name).is_none() {
            self.create(&hidden.name, hidden, SaveMode::Append);
        }
        // A merge may have made them while a column was being widened.
        self.widen_tombstones(&hidden.name, hidden)
    }

    /// The commit drops tombstones with their table or column. This hides them from later
    /// statements too.
    fn drop_tombstones(&mut self, table: &str, is_chosen: impl Fn(&Definition) -> bool) {
        for hidden in self.tombstone_names(table) {
            if self.definition(&hidden).is_some_and(|it| is_chosen(&it)) {
                self.draft(&hidden).drop_table();
            }
        }
    }

    fn tombstone_names(&self, table: &str) -> Vec<String> {
        let owner = fold_name(table);
        let committed = self.catalog.tombstones_of(table).map(|it| it.definition().name.clone());
        let pending = self.tables.keys().filter(|name| owner_of(name) == Some(&owner)).cloned();
        committed.chain(pending).collect()
    }

    /// A table's definition. The look-up is not added to the read set, so that an append does not
    /// depend on it.
    pub(crate) fn definition(&self, table: &str) -> Option<Arc<Definition>> {
        let entry = self.tables.get(&*folded(table));
        let seen = entry.map_or_else(|| self.catalog.table(table), |entry| entry.draft.own());
        seen.map(|table| table.definition().clone())
    }

    /// The names of the users' tables, with the pending changes applied, in order.
    pub(crate) fn table_names(&self) -> Vec<String> {
        let committed = self.catalog.tables().map(|table| fold_name(&table.definition().name));
        let names = BTreeSet::from_iter(committed.chain(self.tables.keys().cloned()));
        let visible = names.iter().filter(|name| owner_of(name).is_none());
        visible.filter_map(|name| Some(self.definition(name)?.name.clone())).collect()
    }

    /// A user's table, with the pending changes applied.
    pub(crate) fn view(&mut self, table: &str) -> Result<Table> {
        Error::unless_visible(table)?;
        self.note_read(table, None);
        let view = match self.tables.get_mut(&*folded(table)) {
            Some(entry) => entry.draft.keep_view()?,
            None => self.catalog.table(table).cloned(),
        };
        view.ok_or_else(|| Error::NoSuchTable(table.to_owned()))
    }

    /// Adds to the read set that the caller has seen whether the table exists, and which rows match
    /// `rows`.
    pub(crate) fn note_read(&mut self, table: &str, rows: Option<&Arc<Selection>>) {
        if self.isolation == Isolation::Serializable && self.draft(table).rests_on_base() {
            let mut reads = self.reads.get(&fold_name(table)).cloned().unwrap_or_default();
            if let Some(rows) = rows
                && self.catalog.table(table).is_some()
            {
                reads.push_front_mut(rows.clone());
            }
            self.reads.insert_mut(fold_name(table), reads);
        }
    }

    /// Notes that a write has looked at `table`. `None` if that cannot cause a conflict.
    pub(crate) fn begin_write(&mut self, table: &str) -> Option<WriteId> {
        let can_conflict = self.isolation == Isolation::Serializable
            && self.pending(table).is_none_or(Draft::rests_on_base);
        if can_conflict { Some(self.unfinished.begin(table)) } else { None }
    }

    /// Adds the tables of the unfinished writes to the read set.
    pub(super) fn with_unfinished_writes_read(mut self) -> Workspace {
        for table in self.unfinished.tables() {
            if !self.reads.contains_key(table) {
                self.reads.insert_mut(table.clone(), List::default());
            }
        }
        self
    }

    /// Deletes the rows that match `rows`, and returns how many there were.
    ///
    /// The caller has pinned the workspace's snapshot, or holds the writer lock with the latest
    /// one.
    pub(crate) fn delete(&mut self, table: &str, rows: &Arc<Selection>) -> Result<u64> {
        let view = self.view(table)?;
        self.note_read(table, Some(rows));
        let located = Query::new(&self.store, &view).select(rows).locate()?;
        let count = located.values().map(|ids| ids.len()).sum();
        for (place, ids) in located {
            self.draft(table).delete(&place, ids)?;
        }
        Ok(count)
    }

    /// As [`delete`](Self::delete), and adds a guard: it is a conflict if a concurrent commit adds
    /// a matching row.
    pub(crate) fn delete_and_guard(&mut self, table: &str, rows: &Arc<Selection>) -> Result<u64> {
        self.guard(table, rows.clone());
        self.delete(table, rows)
    }

    /// Makes it a conflict if a concurrent commit adds a row that matches `rows`, or replaces or
    /// drops the table.
    pub(crate) fn guard(&mut self, table: &str, rows: Arc<Selection>) {
        self.entry(table).guards.push_front_mut(rows);
    }

    /// Adds rows whose keys [`add`](Self::add) has checked. If the transaction's inline rows then
    /// need a flush, it moves them to files.
    pub(super) fn add_checked(&mut self, table: &str, staged: &Staged) -> Result<()> {
        for claim in &staged.claims {
            self.claims.push_front_mut(claim.clone());
        }
        let (store, entry) = (self.store.clone(), self.entry(table));
        entry.resources = staged.resources;
        for (place, content) in &staged.pieces {
            entry.draft.add(place, content.clone())?;
            if let Some(pieces) = &mut entry.own_pieces {
                pieces.note_added(&entry.draft, place);
            }
        }
        let is_full = entry.draft.own().is_some_and(|own| store.needs_flush(own));
        if is_full && staged.pieces.iter().any(|(_, content)| content.file().is_none()) {
            let inline = entry.draft.take_inline()?;
            entry.own_pieces = None;
            let staging = Staging::of_files(&store, staged.resources);
            return self.add_checked(table, &staging.restage(&inline, inline.definition())?);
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
            inline_bytes: self.store.inline_allowance(&self.catalog),
            ..Staging::of_files(&self.store, resources)
        }
    }

    pub(super) fn entry(&mut self, table: &str) -> &mut Entry {
        let name = folded(table);
        if !self.tables.contains_key(&*name) {
            let draft = Draft::new(self.catalog.table(table));
            let entry = Entry {
                draft,
                guards: List::default(),
                resources: Resources::default(),
                own_pieces: None,
            };
            self.tables.insert_mut(name.to_string(), entry);
        }
        self.tables.get_mut(&*name).expect("it was just made sure of")
    }
}
