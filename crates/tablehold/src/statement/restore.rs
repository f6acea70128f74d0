//! Going back to an earlier version, as a new commit.

use std::sync::Arc;

use tablehold_manifest::{Catalog, ColumnId, Definition, Table, TableChanges, Version};

use super::alter::check_constraints;
use super::history::Names;
use crate::common::{Error, Notice, Result, WriteResult};
use crate::maintenance::run_due;
use crate::store::{Claims, Proposal, Replay, Store, pinned_at};
use crate::transaction::Committed;

/// Commits the table as it was at `version`, with its tombstones. If it has been renamed since, it
/// keeps its present name.
pub(crate) fn restore(store: &Arc<Store>, table: &str, version: Version) -> Result<WriteResult> {
    Error::unless_visible(table)?;
    store.log().check_writable()?;
    let (replay, _pin) = pinned_at(store, version)?;
    let past = replay.catalog.clone();
    let latest = store.latest()?;
    let names = Names::trace(&replay, table, latest.version())?;
    let old_name = &names.at(version).to_owned();
    let source = past.table(old_name).ok_or_else(|| Error::NoSuchTable(table.to_owned()))?;
    let name = match past.table(table).or(latest.table(table)) {
        Some(named) => &named.definition().name,
        None => table,
    };
    let source = &source.renamed(name);
    let next_column_id = source.definition().next_column_id;
    let mut heirs = Heirs { replay, names, defined: vec![source.defined()], next_column_id };

    // This leaves little to do under the writer lock: reading the last few commits, and checking
    // the rows only if the key has just changed.
    heirs.catch_up(&latest)?;
    let checked = with_present_key(store, source, heirs.in_catalog(&latest), None)?;
    let mut notices = Vec::new();
    let version = store.commit_locked(|latest| {
        let (current, now_micros) = (latest.table(table), store.now_micros());
        heirs.catch_up(latest)?;
        let restored = with_present_key(store, source, heirs.in_catalog(latest), Some(&checked))?;
        if current.is_some_and(|it| it.definition().has_key()) && !restored.definition().has_key() {
            notices.push(Notice::KeyNotRestored);
        }
        let changes = restored.restoration(current, heirs.next_column_id, now_micros);
        let mut tables = vec![TableChanges { table: source.definition().name.clone(), changes }];
        for hidden in past.tombstones_of(old_name).map(|it| it.renamed(name)) {
            let Definition { name, next_column_id, .. } = &**hidden.definition();
            let changes = hidden.restoration(None, *next_column_id, now_micros);
            tables.push(TableChanges { table: name.clone(), changes });
        }
        // The pin keeps the source's files, and no file is new.
        Proposal::new(&tables, Claims::default())
    })?;
    let result = WriteResult { version, notices, ..WriteResult::of(source.rows(), 0) };
    Ok(run_due(store, Committed { result, due: Some(store.due_to_log()) }))
}

/// The later states of a table in which a column's ID still means the same column. An overwrite
/// ends them, and a rename does not.
struct Heirs {
    replay: Replay,
    names: Names,
    /// Their values of [`Table::defined`].
    defined: Vec<Version>,
    /// The IDs of the columns that they have added must not be reused.
    next_column_id: ColumnId,
}

impl Heirs {
    fn catch_up(&mut self, latest: &Catalog) -> Result<()> {
        while self.replay.catalog.version() < latest.version() {
            let had_heir = self.in_catalog(&self.replay.catalog).is_some();
            let Some(commit) = self.replay.step()? else { break };
            let version = self.replay.catalog.version();
            if had_heir && self.names.change_in(&commit, version) {
                self.defined.push(version);
            }
            if let Some(heir) = self.in_catalog(&self.replay.catalog) {
                self.next_column_id = self.next_column_id.max(heir.definition().next_column_id);
            }
        }
        Ok(())
    }

    fn in_catalog<'a>(&self, catalog: &'a Catalog) -> Option<&'a Table> {
        let table = catalog.table(self.names.at(catalog.version()));
        table.filter(|it| self.defined.contains(&it.defined()))
    }
}

/// `source`, with the primary key that its present `heir` has. It fails if the rows break that key.
/// `checked` is an earlier result, whose rows need no second look.
fn with_present_key(
    store: &Arc<Store>,
    source: &Table,
    heir: Option<&Table>,
    checked: Option<&Table>,
) -> Result<Table> {
    let old = source.definition();
    let Some(current) = heir.map(Table::definition).filter(|it| it.has_key()) else {
        return Ok(source.clone());
    };
    let mut names = Vec::new();
    for column in current.key_columns() {
        let Some(old) = old.columns.iter().find(|it| it.id == column.id) else {
            return Err(Error::Invalid(format!(
                "that version lacks {:?}, which is in the primary key; remove the key first",
                column.name
            )));
        };
        names.push(old.name.clone());
    }
    let mut new = Definition::clone(old);
    new.set_primary_key(&names)?;
    let new = Arc::new(new);
    if new != *old && checked.is_none_or(|it| *it.definition() != new) {
        check_constraints(&store.into(), source, &new)?;
    }
    Ok(source.altered(&new)?)
}
