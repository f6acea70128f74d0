//! Adding staged rows to a transaction. It can run again, on a later snapshot.

use std::collections::BTreeSet;
use std::sync::Arc;

use tablehold_expr::{Expr, type_name};
use tablehold_ingest::{bad_row, spell};
use tablehold_manifest::{Column, Definition, PartitionKey, SaveMode, Sharding};

use super::partitions::{check_partitioned, prepare_partitions};
use super::request::{Placement, Replace, WriteOptions};
use crate::common::{Error, Notice, Result, WriteResult};
use crate::query::{Query, Selection, UpsertKeys};
use crate::stage::{Staged, with_columns_of};
use crate::transaction::{OnTakenKey, Workspace};

/// What the earlier commits of a write have done, if it commits in steps.
#[derive(Default)]
pub(super) struct EarlierCommits {
    /// Whether there were any. The first one deletes all the rows that `replace_where` matches.
    pub(super) exist: bool,
    /// The partitions that they created or overwrote.
    pub(super) partitions: BTreeSet<PartitionKey>,
}

/// Whether the write is to do nothing. Fails if the table exists and the mode is `Error`, or if it
/// must exist and does not.
pub(super) fn is_skipped(work: &mut Workspace, options: &WriteOptions) -> Result<bool> {
    let (table, now_micros) = (&options.table, work.store().now_micros());
    if options.must_exist && work.definition(table).is_none() {
        work.note_read(table, None);
        return Err(Error::NoSuchTable(table.clone()));
    }
    let is_repeat =
        options.load_id.as_ref().is_some_and(|id| work.draft(table).has_load(id, now_micros));
    let refuses = matches!(options.mode(), SaveMode::Error | SaveMode::Ignore);
    let Some(found) = work.definition(table).filter(|_| is_repeat || refuses) else {
        return Ok(false);
    };
    work.note_read(table, None);
    match is_repeat || options.mode() == SaveMode::Ignore {
        true => Ok(true),
        false => Err(Error::TableExists(found.name.clone())),
    }
}

/// Adds the staged rows to the workspace. If its table has other columns or another layout than
/// they were staged for, they are staged again.
///
/// If the write replaces rows, checks keys or widens columns, the caller has pinned the workspace's
/// snapshot, holds the writer lock with the latest one, or is ready for an error.
pub(super) fn apply(
    work: &mut Workspace,
    options: &WriteOptions,
    earlier: &EarlierCommits,
    staged: &mut Staged,
) -> Result<WriteResult> {
    if is_skipped(work, options)? {
        let notices = work.definition(&options.table).map(|found| options.ignored(&found));
        return Ok(WriteResult { notices: notices.unwrap_or_default(), ..WriteResult::skipped() });
    }
    let (table, found) = (&options.table, work.definition(&options.table));
    let definition = match &found {
        Some(found) if options.mode() == SaveMode::Append && options.merges_schema => {
            let all = with_columns_of(found, &staged.definition.schema())?;
            if !all.has_constraints_of(found) {
                let rows = work.view(table)?;
                work.check_widening(&rows, &all)?;
            }
            work.alter(table, &all)?;
            all
        }
        Some(found) if options.mode() == SaveMode::Append => found.clone(),
        _ => {
            work.create(table, &staged.definition, options.mode());
            staged.definition.clone()
        }
    };
    check_key(options, &definition)?;
    if options.must_exist {
        work.guard(table, Selection::nothing());
    }
    if !definition.takes_files_of(&staged.definition) {
        *staged = work.staging(table, staged.resources).restage(&staged.table()?, &definition)?;
    }
    let by_key = options.upserts_by_key(&definition);
    let deleted = match &options.replace {
        Some(Replace::Where(condition)) => {
            let rows = by_condition(work, condition, staged, &definition)?;
            if earlier.exist { 0 } else { work.delete_and_guard(table, &rows)? }
        }
        Some(Replace::Keys(names)) if !by_key => {
            let keys = keys_of(work, names, staged, &definition)?;
            work.delete_upserted(table, keys, &definition)?
        }
        Some(Replace::Keys(_) | Replace::PrimaryKey) | None => 0,
    };
    check_partitioned(options, &definition)?;
    let deleted = deleted + prepare_partitions(work, options, &earlier.partitions, staged)?;
    let updated =
        work.add(table, staged, if by_key { OnTakenKey::Replace } else { OnTakenKey::Fail })?;
    if found.is_some() && staged.pieces.is_empty() {
        // An empty write changes nothing only because the table exists, so that fact joins the read
        // set.
        work.note_read(table, None);
    }
    if let Some(id) = &options.load_id {
        work.draft(table).note_load(id);
    }
    let mut notices = found.as_ref().map(|found| options.notices(found)).unwrap_or_default();
    if let Some(found) = found.filter(|_| options.mode() == SaveMode::Append) {
        notices.extend(Notice::of_widenings(&found, &definition));
    }
    let has_system_key = matches!(definition.sharding, Sharding::System(_));
    if options.placement != Placement::Balanced && !has_system_key {
        notices.push(Notice::NoSystemKey);
    }
    let inserted = staged.rows() - updated;
    Ok(WriteResult {
        inserted,
        updated,
        notices,
        ..WriteResult::of(staged.rows(), deleted + updated)
    })
}

/// Fails if a table could never take the write, so that its input need not be read.
pub(super) fn check_replace(options: &WriteOptions, table: &Definition) -> Result<()> {
    match &options.replace {
        Some(Replace::Where(condition)) => Selection::matching(condition, table).map(drop),
        Some(Replace::Keys(names)) => key_columns(names, table).map(drop),
        Some(Replace::PrimaryKey) | None => Ok(()),
    }
}

/// Fails if the write counts on a primary key that `table` does not have.
pub(super) fn check_key(options: &WriteOptions, table: &Definition) -> Result<()> {
    let named = options.primary_key.as_ref().filter(|names| !names.is_empty());
    if let Some(names) = named
        && !table.is_keyed_by(&table.column_ids(names)?)
    {
        return Err(Error::Invalid(format!(
            "{:?} exists without the primary key {}; alter the table to give it that key",
            table.name,
            names.join(", ")
        )));
    }
    match options.replace {
        Some(Replace::PrimaryKey) if !table.has_key() => Err(Error::no_key(table)),
        _ => Ok(()),
    }
}

fn by_condition(
    work: &Workspace,
    condition: &Expr,
    staged: &Staged,
    table: &Definition,
) -> Result<Arc<Selection>> {
    let strays = Selection::matching(&(!condition.clone()).or(condition.clone().is_null()), table)?;
    let columns = strays.columns().to_vec();
    let rows = staged.table()?;
    let query = Query { columns, ..Query::new(work.store(), &rows) };
    if let Some(found) = query.select(&strays).run().next().transpose()? {
        let option = spell::name("replace_where");
        let reason = format!("does not match the filter of the rows to replace ({option})");
        return Err(bad_row(&found.rows, 0, &reason).into());
    }
    Selection::matching(condition, table)
}

/// The keys of an upsert. They are read back from the staged rows, so they have the table's types.
fn keys_of(
    work: &Workspace,
    names: &[String],
    staged: &Staged,
    table: &Definition,
) -> Result<UpsertKeys> {
    let columns = key_columns(names, table)?;
    let mut keys = UpsertKeys::new(columns.clone())?;
    for found in (Query { columns, ..Query::new(work.store(), &staged.table()?) }).run() {
        keys.add(&found?.rows)?;
    }
    Ok(keys)
}

fn key_columns(names: &[String], table: &Definition) -> Result<Vec<Column>> {
    if names.is_empty() {
        return Err(Error::invalid("an upsert needs at least one key column"));
    }
    let column = |name: &String| match table.column(name)? {
        Column { data_type, .. } if data_type.is_nested() => Err(Error::Invalid(format!(
            "cannot upsert on {name:?}, of type {}",
            type_name(data_type)
        ))),
        column => Ok(column.clone()),
    };
    names.iter().map(column).collect()
}
