//! Adding staged rows to a transaction. It can run again, on a later snapshot.

use std::sync::Arc;

use tablehold_expr::type_name;
use tablehold_ingest::bad_row;
use tablehold_manifest::{Column, Definition, Sharding};

use super::Staged;
use super::options::{Options, Placement, Replace};
use super::partitions::{self, check_partitioned};
use super::plan::merged;
use crate::read::{Keys, Query, Selection};
use crate::transaction::Work;
use crate::{Error, Expr, Notice, Result, SaveMode, WriteResult};

/// Whether the write is to do nothing. Fails if its mode says to.
pub(super) fn is_skipped(work: &mut Work, options: &Options) -> Result<bool> {
    let (table, now_micros) = (&options.table, work.store().now_micros());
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

/// Rows that no longer fit the table are staged again, for the one that it finds.
pub(super) fn apply(
    work: &mut Work,
    options: &Options,
    staged: &mut Staged,
) -> Result<WriteResult> {
    if is_skipped(work, options)? {
        let notices = work.definition(&options.table).map(|found| options.ignored(&found));
        return Ok(WriteResult { notices: notices.unwrap_or_default(), ..WriteResult::skipped() });
    }
    let (table, found) = (&options.table, work.definition(&options.table));
    let definition = match &found {
        Some(found) if options.mode() == SaveMode::Append && options.merges_schema => {
            let all = merged(found, &staged.definition.schema())?;
            work.draft(table).alter(&all)?;
            all
        }
        Some(found) if options.mode() == SaveMode::Append => found.clone(),
        _ => {
            work.draft(table).create(&staged.definition, options.mode());
            staged.definition.clone()
        }
    };
    if !definition.takes_files_of(&staged.definition) {
        *staged = work.staging(table, staged.resources).restage(&staged.table()?, &definition)?;
    }
    let replaced = match &options.replace {
        Some(Replace::Where(condition)) => {
            Some(by_condition(work, condition, staged, &definition)?)
        }
        Some(Replace::Keys(names)) => Some(by_keys(work, names, staged, &definition)?),
        None => None,
    };
    let is_done = options.is_resumed && matches!(options.replace, Some(Replace::Where(_)));
    let deleted =
        replaced.filter(|_| !is_done).map_or(Ok(0), |rows| work.delete_and_guard(table, &rows))?;
    check_partitioned(options, &definition)?;
    let deleted = deleted + partitions::prepare(work, options, staged)?;
    work.add(table, staged)?;
    if found.is_some() && staged.pieces.is_empty() {
        // It adds nothing only because the table exists: otherwise it would create one.
        work.note_read(table, None);
    }
    options.load_id.iter().for_each(|id| work.draft(table).note_load(id));
    let mut notices = found.map(|found| options.notices(&found)).unwrap_or_default();
    let has_system_key = matches!(definition.sharding, Sharding::System(_));
    let is_unbalanced = options.placement != Placement::Balanced;
    notices.extend((is_unbalanced && !has_system_key).then_some(Notice::NoSystemKey));
    Ok(WriteResult { notices, ..WriteResult::of(staged.rows(), deleted) })
}

/// Fails if a table could never take the write, so that its input need not be read.
pub(super) fn check_replace(options: &Options, table: &Definition) -> Result<()> {
    match &options.replace {
        Some(Replace::Where(condition)) => Selection::matching(condition, table).map(drop),
        Some(Replace::Keys(names)) => key_columns(names, table).map(drop),
        None => Ok(()),
    }
}

fn by_condition(
    work: &Work,
    condition: &Expr,
    staged: &Staged,
    table: &Definition,
) -> Result<Arc<Selection>> {
    let strays = Selection::matching(&(!condition.clone()).or(condition.clone().is_null()), table)?;
    let columns = strays.columns().to_vec();
    let rows = staged.table()?;
    let query = Query { columns, ..Query::new(work.store(), &rows) };
    if let Some(found) = query.select(&strays).run().next().transpose()? {
        let reason = "does not match the filter of the rows to replace (--replace-where)";
        return Err(bad_row(&found.rows, 0, reason).into());
    }
    Selection::matching(condition, table)
}

/// The keys are read back from the staged rows, so they have the table's types.
fn by_keys(
    work: &Work,
    names: &[String],
    staged: &Staged,
    table: &Definition,
) -> Result<Arc<Selection>> {
    let columns = key_columns(names, table)?;
    let mut keys = Keys::new(columns.clone())?;
    for found in (Query { columns, ..Query::new(work.store(), &staged.table()?) }).run() {
        keys.add(&found?.rows)?;
    }
    Selection::keyed(keys, table)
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
