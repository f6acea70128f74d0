//! Adding staged rows to a transaction. It can run again, on a later snapshot.

use std::sync::Arc;

use tablehold_expr::type_name;
use tablehold_manifest::{Column, Definition, Sharding};

use super::Staged;
use super::options::{Options, Placement, Replace};
use super::partitions::{self, check_partitioned};
use super::plan::merged;
use crate::read::{Keys, Query, Selection};
use crate::transaction::Work;
use crate::{BadInput, Error, Expr, Notice, Result, SaveMode, WriteResult};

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

/// There is at least one part. Those that no longer fit the table are replaced by ones that do.
pub(super) fn apply(
    work: &mut Work,
    options: &Options,
    parts: &mut [Staged],
) -> Result<WriteResult> {
    if is_skipped(work, options)? {
        return Ok(WriteResult::skipped());
    }
    let (table, found) = (&options.table, work.definition(&options.table));
    let definition = match &found {
        Some(found) if options.mode() == SaveMode::Append && options.merges_schema => {
            let all = parts
                .iter()
                .try_fold(found.clone(), |all, it| merged(&all, &it.definition.schema()))?;
            work.draft(table).alter(&all)?;
            all
        }
        Some(found) if options.mode() == SaveMode::Append => found.clone(),
        _ => {
            work.draft(table).create(&parts[0].definition, options.mode());
            parts[0].definition.clone()
        }
    };
    for part in parts.iter_mut().filter(|part| !definition.takes_files_of(&part.definition)) {
        *part = work.staging(table, part.resources).restage(&part.table()?, &definition)?;
    }
    let replaced = match &options.replace {
        Some(Replace::Where(condition)) => Some(by_condition(work, condition, parts, &definition)?),
        Some(Replace::Keys(names)) => Some(by_keys(work, names, parts, &definition)?),
        None => None,
    };
    let is_done = options.is_resumed && matches!(options.replace, Some(Replace::Where(_)));
    let deleted = replaced.filter(|_| !is_done).map_or(Ok(0), |rows| work.clear(table, &rows))?;
    check_partitioned(options, &definition)?;
    let deleted = deleted + partitions::prepare(work, options, parts)?;
    parts.iter().try_for_each(|part| work.add(table, part))?;
    if found.is_some() && parts.iter().all(|part| part.pieces.is_empty()) {
        // It adds nothing only because the table exists: otherwise it would create one.
        work.note_read(table, None);
    }
    options.load_id.iter().for_each(|id| work.draft(table).note_load(id));
    let mut notices = found.map(|found| options.notices(&found)).unwrap_or_default();
    let has_system_key = matches!(definition.sharding, Sharding::System(_));
    let is_unbalanced = options.placement != Placement::Balanced;
    notices.extend((is_unbalanced && !has_system_key).then_some(Notice::NoSystemKey));
    Ok(WriteResult { notices, ..WriteResult::of(parts.iter().map(Staged::rows).sum(), deleted) })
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
    parts: &[Staged],
    table: &Definition,
) -> Result<Arc<Selection>> {
    let strays = Selection::matching(&(!condition.clone()).or(condition.clone().is_null()), table)?;
    let columns = strays.columns().to_vec();
    for part in parts {
        let rows = part.table()?;
        let query = Query { columns: columns.clone(), ..Query::new(work.store(), &rows) };
        if let Some(found) = query.select(&strays).run().next().transpose()? {
            let reason = "does not match the filter of the rows to replace (--replace-where)";
            return Err(BadInput::in_row(&found.rows, 0, reason).into());
        }
    }
    Selection::matching(condition, table)
}

/// The keys are read back from the staged rows, so they have the table's types.
fn by_keys(
    work: &Work,
    names: &[String],
    parts: &[Staged],
    table: &Definition,
) -> Result<Arc<Selection>> {
    let columns = key_columns(names, table)?;
    let mut keys = Keys::new(columns.clone())?;
    for part in parts {
        let rows = part.table()?;
        for found in (Query { columns: columns.clone(), ..Query::new(work.store(), &rows) }).run() {
            keys.add(&found?.rows)?;
        }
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
