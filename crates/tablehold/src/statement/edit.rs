//! Replacing rows that a query engine has chosen. SQL's `UPDATE`, `DELETE` and `MERGE` end here.

use arrow_array::{Int64Array, RecordBatch, UInt32Array};
use tablehold_manifest::{RowIds, ShardId};

use super::execute::execute;
use crate::common::{Error, Resources, Result, WriteResult};
use crate::query::Query;
use crate::stage::{Pipeline, batch_bytes, conform};
use crate::transaction::{OnTakenKey, Session};

/// A change to some rows of a table. Addresses come from a scan with
/// [`with_addresses`](crate::Scan::with_addresses), in the same transaction and since its last
/// change.
#[derive(Debug)]
pub enum Edit {
    /// Adds rows.
    Insert(RecordBatch),
    /// Removes the rows that have these IDs.
    Delete(Int64Array),
    /// Replaces the rows that have these IDs and shards, each with the row at its position.
    Update(Int64Array, UInt32Array, RecordBatch),
}

/// Makes all the edits as one statement. The session is a transaction that keeps its snapshot. Its
/// workspace is not locked while `edits` runs.
pub(crate) fn edit(
    session: &Session,
    table: &str,
    memory_bytes: usize,
    edits: impl Iterator<Item = Result<Edit>>,
) -> Result<WriteResult> {
    debug_assert!(session.isolation().keeps_snapshot(), "addresses hold for only one snapshot");
    let resources = Resources { memory_bytes, ..Resources::default() };
    resources.validate()?;
    session.store().log().check_writable()?;
    let mut pipeline = session.read(None, |work| {
        Pipeline::new(work.staging(table, resources), work.view(table)?.definition())
    })?;
    let mut removed = RowIds::new();
    for edit in edits {
        match edit? {
            Edit::Insert(rows) => push(&mut pipeline, rows, None)?,
            Edit::Delete(ids) => remove(&mut removed, &ids, table)?,
            Edit::Update(ids, shards, rows) => {
                remove(&mut removed, &ids, table)?;
                let mut start = 0;
                for run in shards.values().chunk_by(PartialEq::eq) {
                    push(&mut pipeline, rows.slice(start, run.len()), Some(ShardId(run[0])))?;
                    start += run.len();
                }
            }
        }
    }
    let staged = pipeline.finish()?;
    execute(session, |work| {
        let view = work.view(table)?;
        let query = Query { among: Some(removed.clone()), ..Query::new(work.store(), &view) };
        for (place, ids) in query.locate()? {
            work.draft(table).delete(&place, ids)?;
        }
        work.add(table, &staged, OnTakenKey::Fail)?;
        Ok(WriteResult::of(staged.rows(), removed.len()))
    })
}

fn push(pipeline: &mut Pipeline, rows: RecordBatch, shard: Option<ShardId>) -> Result<()> {
    let schema = pipeline.schema().clone();
    pipeline.push(batch_bytes(&rows), shard, move || conform(&rows, &schema))
}

fn remove(removed: &mut RowIds, ids: &Int64Array, table: &str) -> Result<()> {
    for id in ids.values() {
        if !removed.insert(*id as u64) {
            return Err(Error::Invalid(format!(
                "a row of {table:?} matches more than one row of the source, and can change only once"
            )));
        }
    }
    Ok(())
}
