//! A write under way: it takes slices of input, and commits them.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Schema, SchemaRef};
use tablehold_manifest::{Definition, PartitionKey, ShardId};

use super::losses::Losses;
use super::merge::MergeInput;
use super::partitions::touched;
use super::plan::Plan;
use crate::common::{Error, Notice, OnProgress, Progress, Result, WriteResult};
use crate::stage::{Pipeline, Staged, batch_bytes, check_widening};

pub(crate) struct Sink {
    pub(crate) plan: Plan,
    /// The table's definition, and where the slices go. `None` until the sink is opened.
    open: Option<(Arc<Definition>, Target)>,
    /// The columns that each slice must have.
    columns: SchemaRef,
    /// The rows that were staged before the columns last changed.
    earlier: Option<Staged>,
    /// Whether any slice has come since the sink was opened.
    has_slices: bool,
    /// The whole input, if it came staged and needs no slices.
    staged: Option<Staged>,
    /// At isolation `None`, how many rows the pipeline has been given.
    batched_rows: usize,
    /// The index of the current input, and the shard that it names.
    stream: (usize, Option<ShardId>),
    /// The combined result of this write's commits so far.
    committed: Option<WriteResult>,
    /// Whether they have changed anything, as even an overwrite with no rows does.
    has_changed_table: bool,
    pub(crate) notices: Vec<Notice>,
    pub(crate) losses: Losses,
}

enum Target {
    Pipeline(Box<Pipeline>),
    Merge(Box<MergeInput>),
    /// The rows of a preview, which are only counted.
    Count(SchemaRef, u64),
}

impl Target {
    fn schema(&self) -> &SchemaRef {
        match self {
            Target::Pipeline(pipeline) => pipeline.schema(),
            Target::Merge(input) => input.schema(),
            Target::Count(schema, _) => schema,
        }
    }

    fn push(
        &mut self,
        bytes: usize,
        shard: Option<ShardId>,
        make: impl FnOnce() -> Result<RecordBatch> + Send + 'static,
    ) -> Result<()> {
        match self {
            Target::Pipeline(pipeline) => pipeline.push(bytes, shard, make),
            Target::Merge(input) => input.push(bytes, make),
            Target::Count(_, rows) => {
                *rows += make()?.num_rows() as u64;
                Ok(())
            }
        }
    }

    fn rows(&self) -> u64 {
        match self {
            Target::Pipeline(pipeline) => pipeline.rows(),
            Target::Merge(input) => input.rows(),
            Target::Count(_, rows) => *rows,
        }
    }
}

impl Sink {
    pub(super) fn new(plan: Plan) -> Sink {
        Sink {
            notices: plan.notices(),
            losses: plan.losses(),
            plan,
            open: None,
            columns: Schema::empty().into(),
            earlier: None,
            has_slices: false,
            staged: None,
            batched_rows: 0,
            stream: (0, None),
            committed: None,
            has_changed_table: false,
        }
    }

    /// Starts afresh, for input with these columns.
    pub(crate) fn open(&mut self, input: Option<&SchemaRef>) -> Result<()> {
        self.discard();
        let definition = self.plan.definition(input)?;
        self.open_for(definition, input.map(|it| &**it))
    }

    /// Drops the rows that have not been committed. The sink is then not open.
    pub(crate) fn discard(&mut self) {
        (self.open, self.earlier, self.has_slices) = (None, None, false);
    }

    pub(crate) fn is_open(&self) -> bool {
        self.open.is_some()
    }

    /// The columns that each slice must have. The sink is open.
    pub(crate) fn columns(&self) -> &SchemaRef {
        &self.columns
    }

    /// Goes on with a later definition. The rows so far are staged, and keep their types.
    pub(super) fn reopen(&mut self, wider: Arc<Definition>) -> Result<()> {
        if !self.has_slices && self.plan.appends_to().is_none() {
            // No file has the narrower types, so the new table need not remember them.
            return self.open(Some(&self.plan.input_columns(wider.schema())));
        }
        let counted = match self.open.take().expect("the input has opened it").1 {
            Target::Pipeline(pipeline) => {
                let staged = self.stage(*pipeline)?;
                check_widening(&self.plan.store().into(), &staged.table()?, &wider)?;
                self.earlier = Some(staged.altered(&wider)?);
                0
            }
            other => other.rows(),
        };
        self.open_for(wider, None)?;
        if let Target::Count(_, rows) = self.target() {
            *rows = counted;
        }
        Ok(())
    }

    /// All the rows since the last commit.
    fn stage(&mut self, pipeline: Pipeline) -> Result<Staged> {
        let mut staged = pipeline.finish()?;
        if let Some(earlier) = self.earlier.take() {
            staged.prepend(earlier);
        }
        Ok(staged)
    }

    fn open_for(&mut self, definition: Arc<Definition>, input: Option<&Schema>) -> Result<()> {
        let staging = self.plan.staging();
        let mut target = match &self.plan.options.merge {
            Some(merge) => {
                Target::Merge(MergeInput::new(staging, merge, &definition, input)?.into())
            }
            None => Target::Pipeline(Pipeline::new(staging, &definition)?.into()),
        };
        if self.plan.options.is_preview {
            target = Target::Count(target.schema().clone(), 0);
        }
        self.columns = self.plan.input_columns(target.schema().clone());
        self.open = Some((definition, target));
        Ok(())
    }

    /// Takes the whole input, already staged for the table that the write appends to. The sink is
    /// then not opened.
    pub(super) fn take_staged(&mut self, staged: Staged, report: &mut OnProgress) -> Result<()> {
        self.plan.definition(None)?;
        report(Progress { rows: staged.rows(), ..Progress::default() });
        self.staged = Some(staged);
        Ok(())
    }

    /// The definition that the rows are for. The sink is open.
    pub(crate) fn definition(&self) -> &Arc<Definition> {
        &self.open.as_ref().expect("the input has opened it").0
    }

    pub(crate) fn start_stream(&mut self, index: usize, shard: Option<ShardId>) {
        self.stream = (index, shard);
    }

    /// The rows of the slices that have been routed so far.
    pub(crate) fn rows(&self) -> u64 {
        let committed = self.committed.as_ref().map_or(0, |result| result.rows);
        let open = self.open.as_ref().map_or(0, |(_, target)| target.rows());
        committed + self.earlier.as_ref().map_or(0, Staged::rows) + open
    }

    /// Adds the rows that `make` returns, from about `bytes` of input. `make` runs on any thread.
    pub(crate) fn push(
        &mut self,
        bytes: usize,
        make: impl FnOnce() -> Result<RecordBatch> + Send + 'static,
    ) -> Result<()> {
        self.has_slices = true;
        let (definition, target) = self.open.as_ref().expect("the input has opened it");
        let (index, named) = self.stream;
        let shard = self.plan.options.placement.shard(definition, index, named)?;
        let partitioner =
            self.plan.options.partitioner.clone().map(|it| (it, target.schema().clone()));
        let make = move || match partitioner {
            Some((partitioner, table)) => partitioner.extend(&make()?, &table),
            None => make(),
        };
        let Some(batch_size) = self.plan.batch_size() else {
            return self.target().push(bytes, shard, make);
        };
        let mut rest = make()?;
        while rest.num_rows() > 0 {
            let rows = rest.num_rows().min(batch_size - self.batched_rows);
            let batch = rest.slice(0, rows);
            rest = rest.slice(rows, rest.num_rows() - rows);
            self.target().push(batch_bytes(&batch), shard, || Ok(batch))?;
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
            Some((_, Target::Pipeline(pipeline))) => pipeline.await_slices(),
            Some((_, Target::Merge(input))) => input.await_slices(),
            Some((_, Target::Count(..))) | None => Ok(()),
        }
    }

    /// Ends the write. `fed` is the outcome of reading its input: the remaining rows commit only if
    /// that is `Ok`.
    pub(crate) fn finish(mut self, fed: Result<()>) -> Result<WriteResult> {
        let ended = fed.and_then(|()| match self.staged.take() {
            Some(mut staged) => self.plan.commit_flat(&mut staged),
            None => Ok(self.commit_open()?.0),
        });
        match (ended, self.committed) {
            (Ok(mut result), _) => {
                self.plan.finish();
                self.notices.extend(self.losses.into_notices());
                result.notices.splice(..0, self.notices);
                Ok(result)
            }
            (Err(error), Some(WriteResult { rows, .. })) if self.has_changed_table => {
                Err(Error::Partial { rows, source: Box::new(error) })
            }
            (Err(error), _) => Err(error),
        }
    }

    /// Commits the rows so far, and goes on as an append.
    pub(crate) fn commit(&mut self) -> Result<()> {
        let (definition, target) = self.open.as_ref().expect("the input has opened it");
        let (definition, columns) = (definition.clone(), target.schema().clone());
        let (result, touched) = self.commit_open()?;
        let makes_table = self.plan.appends_to().is_none() && !self.plan.options.is_preview;
        self.has_changed_table |=
            result.rows + result.deleted > 0 || makes_table && !result.skipped;
        (self.committed, self.batched_rows) = (Some(result), 0);
        self.plan.resume(touched)?;
        self.open_for(definition, Some(&columns))
    }

    /// Commits the rows so far. Returns the combined result of all this write's commits, and the
    /// partitions that this commit created or overwrote.
    fn commit_open(&mut self) -> Result<(WriteResult, BTreeSet<PartitionKey>)> {
        let (definition, target) = self.open.take().expect("the input has opened it");
        let (result, touched) = match (target, &self.committed) {
            // The write lost a race to create the table, and its mode is `Ignore`.
            (_, Some(earlier)) if earlier.skipped => return Ok((earlier.clone(), BTreeSet::new())),
            (Target::Pipeline(pipeline), _) => {
                let mut staged = self.stage(*pipeline)?;
                let result = self.plan.commit(&mut staged)?;
                (
                    result,
                    if self.plan.options.reserves_partitions() {
                        touched(&staged)
                    } else {
                        BTreeSet::new()
                    },
                )
            }
            (Target::Count(_, rows), _) => {
                let notices =
                    self.plan.appends_to().map(|old| Notice::of_widenings(old, &definition));
                let notices = notices.unwrap_or_default();
                (WriteResult { notices, ..WriteResult::of(rows, 0) }, BTreeSet::new())
            }
            (Target::Merge(input), _) => {
                (self.plan.commit_merge(&input.finish()?)?, BTreeSet::new())
            }
        };
        let Some(earlier) = self.committed.clone() else { return Ok((result, touched)) };
        let combined = WriteResult {
            version: result.version,
            rows: earlier.rows + result.rows,
            deleted: earlier.deleted + result.deleted,
            inserted: earlier.inserted + result.inserted,
            updated: earlier.updated + result.updated,
            ..earlier
        };
        Ok((combined, touched))
    }

    fn target(&mut self) -> &mut Target {
        &mut self.open.as_mut().expect("the input has opened it").1
    }
}
