//! A write under way: it takes slices of input, and commits them.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use tablehold_manifest::{Definition, ShardId};

use super::losses::Losses;
use super::plan::Plan;
use crate::common::{Error, Notice, Result, WriteResult};
use crate::stage::{Pipeline, Staged, batch_bytes};

pub(crate) struct Sink {
    pub(crate) plan: Plan,
    /// The table's definition and the pipeline. `None` until the sink is opened.
    open: Option<(Arc<Definition>, Pipeline)>,
    /// At isolation `None`, how many rows the pipeline has been given.
    batched_rows: usize,
    /// The index of the current input, and the shard that it names.
    stream: (usize, Option<ShardId>),
    /// The combined result of this write's commits so far.
    committed: Option<WriteResult>,
    pub(crate) notices: Vec<Notice>,
    pub(crate) losses: Losses,
}

impl Sink {
    pub(super) fn new(plan: Plan) -> Sink {
        Sink {
            notices: plan.notices(),
            losses: plan.losses(),
            plan,
            open: None,
            batched_rows: 0,
            stream: (0, None),
            committed: None,
        }
    }

    /// Starts afresh, for input with these columns. Returns the columns that each slice must have.
    pub(crate) fn open(&mut self, input: Option<&SchemaRef>) -> Result<SchemaRef> {
        self.open = None;
        let definition = self.plan.definition(input)?;
        let pipeline = Pipeline::new(self.plan.staging(), &definition)?;
        Ok(self.plan.input_columns(self.open.insert((definition, pipeline)).1.schema().clone()))
    }

    pub(crate) fn start_stream(&mut self, index: usize, shard: Option<ShardId>) {
        self.stream = (index, shard);
    }

    /// The rows of the slices that have been routed so far.
    pub(crate) fn rows(&self) -> u64 {
        let committed = self.committed.as_ref().map_or(0, |result| result.rows);
        committed + self.open.as_ref().map_or(0, |(_, pipeline)| pipeline.rows())
    }

    /// Adds the rows that `make` returns, from about `bytes` of input. `make` runs on any thread.
    pub(crate) fn push(
        &mut self,
        bytes: usize,
        make: impl FnOnce() -> Result<RecordBatch> + Send + 'static,
    ) -> Result<()> {
        let (definition, pipeline) = self.open.as_ref().expect("the input has opened it");
        let (index, named) = self.stream;
        let shard = self.plan.options.placement.shard(definition, index, named)?;
        let partitioner =
            self.plan.options.partitioner.clone().map(|it| (it, pipeline.schema().clone()));
        let make = move || match partitioner {
            Some((partitioner, table)) => partitioner.extend(&make()?, &table),
            None => make(),
        };
        let Some(batch_size) = self.plan.batch_size() else {
            return self.pipeline().push(bytes, shard, make);
        };
        let mut rest = make()?;
        while rest.num_rows() > 0 {
            let rows = rest.num_rows().min(batch_size - self.batched_rows);
            let batch = rest.slice(0, rows);
            rest = rest.slice(rows, rest.num_rows() - rows);
            self.pipeline().push(batch_bytes(&batch), shard, || Ok(batch))?;
            self.batched_rows = (self.batched_rows + rows) % batch_size;
            if self.batched_rows == 0 {
                self.commit()?;
            }
        }
        Ok(())
    }

    /// Waits until every slice so far has been made and routed, and returns the first error.
    pub(crate) fn await_slices(&mut self) -> Result<()> {
        match &mut self.open {
            Some((_, pipeline)) => pipeline.await_slices(),
            None => Ok(()),
        }
    }

    /// Finishes staging the rows so far, and returns them uncommitted.
    fn stage(&mut self) -> Result<Staged> {
        self.open.take().expect("the input has opened it").1.finish()
    }

    /// Ends the write. `fed` is the outcome of reading its input: the remaining rows commit only if
    /// that is `Ok`.
    pub(crate) fn finish(mut self, fed: Result<()>) -> Result<WriteResult> {
        let ended =
            fed.and_then(|()| self.stage()).and_then(|mut staged| self.commit_staged(&mut staged));
        match (ended, self.committed) {
            (Ok(mut result), _) => {
                self.notices.extend(self.losses.into_notices());
                result.notices.splice(..0, self.notices);
                Ok(result)
            }
            (Err(error), Some(WriteResult { rows: rows @ 1.., .. })) => {
                Err(Error::Partial { rows, source: Box::new(error) })
            }
            (Err(error), _) => Err(error),
        }
    }

    /// Commits the rows so far, and goes on as an append.
    pub(crate) fn commit(&mut self) -> Result<()> {
        let definition = self.open.as_ref().expect("the input has opened it").0.clone();
        let mut staged = self.stage()?;
        self.committed = Some(self.commit_staged(&mut staged)?);
        self.batched_rows = 0;
        self.plan.resume(&staged)?;
        let pipeline = Pipeline::new(self.plan.staging(), &definition)?;
        self.open = Some((definition, pipeline));
        Ok(())
    }

    /// Commits `staged`, and returns the combined result of all this write's commits.
    fn commit_staged(&self, staged: &mut Staged) -> Result<WriteResult> {
        match self.committed.clone() {
            // The write lost a race to create the table, and its mode is `Ignore`.
            Some(earlier) if earlier.skipped => Ok(earlier),
            Some(earlier) => {
                let WriteResult { version, rows, deleted, .. } = self.plan.commit(staged)?;
                Ok(WriteResult {
                    version,
                    rows: earlier.rows + rows,
                    deleted: earlier.deleted + deleted,
                    ..earlier
                })
            }
            None => self.plan.commit(staged),
        }
    }

    fn pipeline(&mut self) -> &mut Pipeline {
        &mut self.open.as_mut().expect("the input has opened it").1
    }
}
