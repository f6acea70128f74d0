//! Sorting a merge's input by key, in bounded memory, and dropping the rows that cannot matter.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::{BooleanArray, RecordBatch};
use arrow_schema::{Schema, SchemaRef};
use arrow_select::concat::concat_batches;
use arrow_select::filter::filter_record_batch;
use tablehold_expr::Scalar;
use tablehold_manifest::{Column, Definition, KeyList};

use super::apply::MergeRows;
use super::columns::{MergeColumns, omits};
use crate::common::{Error, Result, Task, Workers, cores};
use crate::stage::{Sorter, Spool, Staging};
use crate::statement::write::merge_options::MergeOptions;

/// The input of a merge, as it comes in.
pub(crate) struct MergeInput {
    staging: Staging,
    options: MergeOptions,
    columns: Arc<MergeColumns>,
    workers: Workers,
    preparing: VecDeque<Task<Result<RecordBatch>>>,
    sorter: Sorter,
    rows: u64,
}

impl MergeInput {
    pub(crate) fn new(
        staging: Staging,
        options: &MergeOptions,
        table: &Arc<Definition>,
        input: Option<&Schema>,
    ) -> Result<MergeInput> {
        let columns = Arc::new(MergeColumns::new(options, table, input)?);
        let mut by = Vec::from_iter(columns.key.iter().map(|it| table.position(it.id)));
        if let Some(sequence) = &columns.sequence {
            by.extend([table.position(sequence.id), columns.deletes_position()]);
        }
        let (descending, resources) = (by.len() - columns.key.len(), staging.resources);
        let (root, schema) = (staging.site.root(), columns.prepared.clone());
        Ok(MergeInput {
            sorter: Sorter::new(root, schema, by, descending, resources.memory_bytes / 2)?,
            workers: Workers::new(resources.threads.unwrap_or_else(cores)),
            preparing: VecDeque::new(),
            options: options.clone(),
            rows: 0,
            columns,
            staging,
        })
    }

    /// The columns that every slice must have.
    pub(crate) fn schema(&self) -> &SchemaRef {
        &self.columns.slice
    }

    pub(crate) fn rows(&self) -> u64 {
        self.rows
    }

    /// Adds the rows that `make` returns, from about `bytes` of input. `make` runs on any thread.
    pub(crate) fn push(
        &mut self,
        bytes: usize,
        make: impl FnOnce() -> Result<RecordBatch> + Send + 'static,
    ) -> Result<()> {
        self.staging.site.check_process()?;
        self.staging.site.check_interrupt()?;
        let columns = self.columns.clone();
        self.preparing.push_back(self.workers.spawn(bytes, move || columns.prepare(&make()?)));
        self.await_all_but(self.workers.window())
    }

    /// Waits until every slice so far has been made, and returns the first error.
    pub(crate) fn await_slices(&mut self) -> Result<()> {
        self.await_all_but(0)
    }

    pub(crate) fn finish(mut self) -> Result<MergeRows> {
        self.await_slices()?;
        let MergeInput { staging, options, columns, sorter, rows, .. } = self;
        let mut reducer = Reducer {
            columns: &columns,
            spool: Spool::new(staging.site.root(), staging.resources.memory_bytes / 8),
            last_key: KeyList::default(),
            wanted: Vec::new(),
            unfinished: RecordBatch::new_empty(columns.prepared.clone()),
        };
        sorter.finish(&mut |rows| {
            staging.site.check_interrupt()?;
            reducer.push(&rows)
        })?;
        let spool = reducer.finish()?;
        Ok(MergeRows { options, columns, spool, rows, resources: staging.resources })
    }

    fn await_all_but(&mut self, leave: usize) -> Result<()> {
        for task in self.preparing.drain(..self.preparing.len().saturating_sub(leave)) {
            let rows = task.wait()?;
            self.rows += rows.num_rows() as u64;
            self.sorter.push(rows)?;
        }
        Ok(())
    }
}

/// Keeps the first row of each key. It keeps a later one only for the columns that the earlier ones
/// leave out, and none past a delete. So a key has at most one row more than the table has columns.
struct Reducer<'a> {
    columns: &'a MergeColumns,
    /// The rows that are kept. The rows of one key are in one batch.
    spool: Spool,
    last_key: KeyList,
    /// The columns for which the last key still wants a value.
    wanted: Vec<usize>,
    /// The rows that are kept of the last key.
    unfinished: RecordBatch,
}

impl Reducer<'_> {
    fn push(&mut self, rows: &RecordBatch) -> Result<()> {
        let (keys, omissions) = (self.columns.keys(rows), self.columns.omissions(rows));
        let (deletes, mut is_kept) = (self.columns.deletes(rows), Vec::with_capacity(keys.len()));
        let mut of_last_key = self.unfinished.num_rows();
        for (row, key) in keys.iter().enumerate() {
            let omitted = || omissions.iter().filter(|(_, mark)| omits(mark, row)).map(|it| it.0);
            let before = self.wanted.len();
            let keeps = if self.last_key.iter().next() != Some(key) {
                self.last_key.clear();
                self.last_key.push(key);
                self.wanted.clear();
                self.wanted.extend(omitted());
                of_last_key = 0;
                true
            } else if self.columns.sequence.is_none() {
                return Err(self.duplicate(rows, row));
            } else {
                self.wanted.retain(|column| omitted().any(|it| it == *column));
                self.wanted.len() < before || before > 0 && deletes.value(row)
            };
            if deletes.value(row) {
                self.wanted.clear();
            }
            of_last_key += usize::from(keeps);
            is_kept.push(keeps);
        }

        let kept =
            filter_record_batch(rows, &BooleanArray::from(is_kept)).map_err(Error::invalid)?;
        let all = concat_batches(&self.columns.prepared, [&self.unfinished, &kept])
            .map_err(Error::invalid)?;
        let finished = all.num_rows() - of_last_key;
        self.unfinished = all.slice(finished, of_last_key);
        if finished > 0 {
            self.spool.push(all.slice(0, finished))?;
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Spool> {
        if self.unfinished.num_rows() > 0 {
            self.spool.push(self.unfinished)?;
        }
        Ok(self.spool)
    }

    fn duplicate(&self, rows: &RecordBatch, row: usize) -> Error {
        let pair = |column: &Column| {
            let value = Scalar::from_array(self.columns.values(rows, column), row);
            (column.name.clone(), value.unwrap_or(Scalar::Null))
        };
        let key = self.columns.key.iter().map(pair).collect();
        Error::DuplicateKey { table: self.columns.table.name.clone(), key }
    }
}
