//! Going back to an earlier version, as a new commit.

use std::sync::Arc;

use tablehold_manifest::{Catalog, Definition, Table, TableChanges, Version};

use super::alter::check_constraints;
use crate::common::{Error, Notice, Result, WriteResult};
use crate::maintenance::run_due;
use crate::store::{Claims, Proposal, Store, pinned_at};
use crate::transaction::Committed;

/// Commits the table as it was at `version`, with its tombstones.
pub(crate) fn restore(store: &Arc<Store>, table: &str, version: Version) -> Result<WriteResult> {
    Error::unless_visible(table)?;
    store.log().check_writable()?;
    let (mut replay, _pin) = pinned_at(store, version)?;
    let past = replay.catalog.clone();
    let source = past.table(table).ok_or_else(|| Error::NoSuchTable(table.to_owned()))?;
    // The IDs of the columns that were added since must not be reused.
    let mut next_column_id = source.definition().next_column_id;
    let mut catch_up = |latest: &Catalog| {
        while replay.catalog.version() < latest.version() && replay.step()?.is_some() {
            if let Some(later) = replay.catalog.table(table)
                && later.defined() == source.defined()
            {
                next_column_id = later.definition().next_column_id;
            }
        }
        Ok::<_, Error>(next_column_id)
    };

    // This leaves little to do under the writer lock: reading the last few commits, and checking
    // the rows only if the key has just changed.
    let latest = store.latest()?;
    catch_up(&latest)?;
    let checked = with_present_key(store, source, latest.table(table), None)?;
    let mut notices = Vec::new();
    let version = store.commit_locked(|latest| {
        let (current, now_micros) = (latest.table(table), store.now_micros());
        let restored = with_present_key(store, source, current, Some(&checked))?;
        if current.is_some_and(|it| it.definition().has_key()) && !restored.definition().has_key() {
            notices.push(Notice::KeyNotRestored);
        }
        let changes = restored.restoration(current, catch_up(latest)?, now_micros);
        let mut tables = vec![TableChanges { table: source.definition().name.clone(), changes }];
        for hidden in past.tombstones_of(table) {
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

/// `source`, with the primary key that the table has now, unless it has been overwritten since. It
/// fails if the rows break that key. `checked` is an earlier result, whose rows need no second
/// look.
fn with_present_key(
    store: &Arc<Store>,
    source: &Table,
    current: Option<&Table>,
    checked: Option<&Table>,
) -> Result<Table> {
    let (old, current) =
        (source.definition(), current.filter(|it| it.defined() == source.defined()));
    let Some(current) = current.map(Table::definition).filter(|it| it.has_key()) else {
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
