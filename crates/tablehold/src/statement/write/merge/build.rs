//! Building the rows that a merge writes, from the input's values and the old rows'.

use std::ops::Range;

use arrow_array::{ArrayRef, RecordBatch, UInt64Array, new_null_array};
use arrow_select::interleave::interleave;
use arrow_select::take::take;
use tablehold_manifest::Definition;

use super::columns::{MergeColumns, omits};
use crate::common::{Error, Result};
use crate::index::{Hit, Pages};
use crate::stage::{Pipeline, batch_bytes, conform};

/// About the most that one batch takes from the input, and from the old rows.
const BATCH_BYTES: usize = 4 << 20;

/// A row to write: see [`Decision::Write`](super::decide::Decision::Write).
pub(super) struct Written<'a> {
    pub(super) rows: Range<usize>,
    pub(super) old: Option<&'a Hit<'a>>,
}

/// Builds rows from one batch of the input.
pub(super) struct Builder<'a> {
    pub(super) columns: &'a MergeColumns,
    pub(super) table: &'a Definition,
    pub(super) input: &'a RecordBatch,
}

impl Builder<'_> {
    /// Passes the rows to `pipeline`, in batches of bounded size. An old row's size is known only
    /// once it is read, so a batch that turns out too large is tried again with fewer rows.
    pub(super) fn write(
        &self,
        mut written: &[Written],
        pages: &mut Pages,
        pipeline: &mut Pipeline,
    ) -> Result<()> {
        let row_bytes = batch_bytes(self.input) / self.input.num_rows().max(1);
        let mut step = (BATCH_BYTES / row_bytes.max(1)).max(1);
        while !written.is_empty() {
            let (some, rest) = written.split_at(step.min(written.len()));
            match self.build(some, pages)? {
                Some(rows) => {
                    pipeline.push(batch_bytes(&rows), None, || Ok(rows))?;
                    written = rest;
                }
                None => step = some.len().div_ceil(4),
            }
        }
        Ok(())
    }

    /// `None` if there are several rows, and their old values take too much memory.
    fn build(&self, written: &[Written], pages: &mut Pages) -> Result<Option<RecordBatch>> {
        const INPUT: usize = 0;
        const OLD: usize = 1;
        const NULL: usize = 2;
        let Builder { columns, table, input } = *self;
        let omissions = columns.omissions(input);
        let omitted = Vec::from_iter(omissions.iter().map(|(at, _)| table.columns[*at].clone()));
        let kept = Vec::from_iter(written.iter().filter_map(|it| it.old));
        let max_bytes = if written.len() > 1 { BATCH_BYTES } else { usize::MAX };
        let Some(old) = pages.arrays_within(table, &kept, &omitted, max_bytes)? else {
            return Ok(None);
        };

        let firsts = UInt64Array::from_iter_values(written.iter().map(|it| it.rows.start as u64));
        let arrays =
            input.columns()[..table.columns.len()].iter().map(|it| take(it, &firsts, None));
        let mut arrays: Vec<ArrayRef> = arrays.collect::<Result<_, _>>().map_err(Error::invalid)?;
        for ((at, mark), old) in omissions.into_iter().zip(old) {
            let mut olds = 0..;
            let picks = written.iter().map(|Written { rows, old }| {
                let old = old.and_then(|_| olds.next()).map(|at| (OLD, at));
                let given = rows.clone().find(|row| !omits(mark, *row)).map(|row| (INPUT, row));
                given.or(old).unwrap_or((NULL, 0))
            });
            let null = new_null_array(old.data_type(), 1);
            let sources = [&**input.column(at), &*old, &*null];
            arrays[at] = interleave(&sources, &Vec::from_iter(picks)).map_err(Error::invalid)?;
        }

        let names = table.columns.iter().map(|column| &column.name);
        let rows = RecordBatch::try_from_iter(names.zip(arrays)).map_err(Error::invalid)?;
        conform(&rows, &table.schema()).map(Some)
    }
}
