//! The caller's thread, which moves the rows from each step of the pipeline to the next.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use tablehold_datafile::RowGroup;
use tablehold_manifest::{Content, Definition, PackedRows, Place, ShardId};

use super::budget::Budget;
use super::destinations::{DestinationId, Destinations};
use super::intake::Intake;
use super::ordered::Ordered;
use super::output::Output;
use super::part::{self, Part};
use super::spill::{Block, Spill};
use crate::common::{Result, Task, Workers};
use crate::stage::size::batch_bytes;
use crate::stage::staged::{Staged, Staging};

/// What a worker made of one destination's rows.
enum Drained {
    Encoded { group: RowGroup, is_last: bool },
    Spilled(Block),
}

pub(crate) struct Pipeline {
    staging: Staging,
    definition: Arc<Definition>,
    schema: SchemaRef,
    budget: Budget,
    workers: Workers,
    intake: Intake,
    /// `None` if the table has no sort order, or once the rows have been sorted.
    ordered: Option<Box<Ordered>>,
    destinations: Destinations,
    draining: VecDeque<(DestinationId, Task<Result<Drained>>)>,
    spill: Option<Arc<Spill>>,
    /// `None` until some rows go to a file.
    output: Option<Box<Output>>,
}

impl Pipeline {
    pub(crate) fn new(staging: Staging, definition: &Arc<Definition>) -> Result<Pipeline> {
        if definition.properties.sort_by.is_empty() {
            return Pipeline::in_given_order(staging, definition);
        }
        let half = staging.resources.shared_by(2);
        let ordered = Ordered::new(staging.site.root(), definition, half.memory_bytes)?;
        let pipeline = Pipeline::with_budget(staging, definition, Budget::new(half))?;
        Ok(Pipeline { ordered: Some(Box::new(ordered)), ..pipeline })
    }

    /// A pipeline that does not sort, for a caller that has sorted the rows of each place.
    pub(crate) fn in_given_order(staging: Staging, table: &Arc<Definition>) -> Result<Pipeline> {
        let budget = Budget::new(staging.resources);
        Pipeline::with_budget(staging, table, budget)
    }

    fn with_budget(
        staging: Staging,
        definition: &Arc<Definition>,
        budget: Budget,
    ) -> Result<Pipeline> {
        Ok(Pipeline {
            definition: definition.clone(),
            schema: definition.schema(),
            workers: Workers::new(budget.threads),
            intake: Intake::new(definition, budget)?,
            destinations: Destinations::new(definition, &staging.shard_rows),
            ordered: None,
            draining: VecDeque::new(),
            spill: None,
            output: None,
            staging,
            budget,
        })
    }

    /// The columns that every slice must have.
    pub(crate) fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// The rows of the slices that have been routed so far.
    pub(crate) fn rows(&self) -> u64 {
        self.destinations.rows() + self.ordered.as_ref().map_or(0, |ordered| ordered.rows)
    }

    /// Adds the rows that `make` returns, from about `bytes` of input. `make` runs on any thread.
    /// With a system key the rows go to `shard`, or are spread evenly if that is `None`.
    pub(crate) fn push(
        &mut self,
        bytes: usize,
        shard: Option<ShardId>,
        make: impl FnOnce() -> Result<RecordBatch> + Send + 'static,
    ) -> Result<()> {
        // The source may have forked, and the child must not touch the parent's open files.
        self.staging.site.check_process()?;
        self.staging.site.check_interrupt()?;
        self.intake.push(&mut self.workers, bytes, shard, make);
        self.gather(false)?;
        while self.draining.front().is_some_and(|(_, task)| task.is_done()) {
            self.store_next()?;
        }
        Ok(())
    }

    /// Waits until every slice so far has been made and routed, and returns the first error.
    pub(crate) fn await_slices(&mut self) -> Result<()> {
        self.gather(true)
    }

    /// Packs the rows inline if they are few. Otherwise it writes all that is left, and makes the
    /// files and their names durable.
    pub(crate) fn finish(mut self) -> Result<Staged> {
        self.await_slices()?;
        if let Some(ordered) = self.ordered.take() {
            ordered.finish(|rows, shard| self.push(batch_bytes(&rows), shard, || Ok(rows)))?;
            self.await_slices()?;
        }
        let is_small = self.destinations.row_bytes() <= self.staging.inline_bytes;
        let (pieces, claim) = if is_small && self.output.is_none() && self.spill.is_none() {
            (self.pack()?, None)
        } else {
            let (files, claim) = self.write_rest()?.finish()?;
            (files, Some(Arc::new(claim)))
        };
        let (definition, resources) = (self.definition.clone(), self.staging.resources);
        let staged = Staged::new(definition, pieces, claim, resources);
        debug_assert_eq!(staged.rows(), self.rows(), "every routed row is staged");
        Ok(staged)
    }

    fn pack(&mut self) -> Result<Vec<(Place, Content)>> {
        let mut pieces = Vec::new();
        for id in self.destinations.all() {
            let batches = part::load(self.destinations.take_rows(id).0)?;
            let rows = PackedRows::pack(&batches, &self.definition.columns)?;
            pieces.push((self.destinations.place(id).clone(), Content::Inline(rows)));
        }
        Ok(pieces)
    }

    fn write_rest(&mut self) -> Result<Box<Output>> {
        self.await_spills()?;
        for id in self.destinations.all() {
            self.encode(id, true)?;
        }
        while !self.draining.is_empty() {
            self.store_next()?;
        }
        self.take_output()
    }

    fn output(&mut self) -> Result<&mut Output> {
        let output = self.take_output()?;
        Ok(self.output.insert(output))
    }

    fn take_output(&mut self) -> Result<Box<Output>> {
        let new =
            || Output::new(&self.staging, self.definition.clone(), &self.budget).map(Box::new);
        self.output.take().map_or_else(new, Ok)
    }

    /// Moves the routed rows to their destinations. With `all`, it waits for every pending slice.
    fn gather(&mut self, all: bool) -> Result<()> {
        while let Some((routed, shard)) = self.intake.next(&mut self.workers, all)? {
            if let Some(ordered) = &mut self.ordered {
                ordered.push(routed.batch, shard)?;
                continue;
            }
            self.destinations.add(routed, shard)?;
            if self.destinations.is_full(&self.budget) {
                self.drain()?;
            }
        }
        Ok(())
    }

    /// Encodes or spills all the rows in memory. A destination spills if it has too few rows for a
    /// row group, or if it has no open file and too many files are open. Spilling avoids many small
    /// files.
    fn drain(&mut self) -> Result<()> {
        self.await_spills()?;
        for id in self.destinations.take_filled() {
            if self.destinations.start_streaming(id, &self.budget) {
                self.encode(id, false)?;
            } else {
                let spill = match &self.spill {
                    Some(spill) => spill.clone(),
                    None => self
                        .spill
                        .insert(Spill::create(self.staging.site.root(), &self.schema)?)
                        .clone(),
                };
                let (parts, previous) = self.destinations.take_rows(id);
                let bytes = parts.iter().map(Part::bytes).sum();
                self.start(id, bytes, move || {
                    Ok(Drained::Spilled(spill.write(&part::load(parts)?, previous, bytes)?))
                })?;
            }
        }
        Ok(())
    }

    /// Starts encoding all the rows of a destination, the spilled ones first.
    fn encode(&mut self, id: DestinationId, ends_file: bool) -> Result<()> {
        let (in_memory, last_block) = self.destinations.take_rows(id);
        let mut parts = match (&self.spill, last_block) {
            (Some(spill), Some(last)) => Part::spilled(spill, last)?,
            _ => Vec::new(),
        };
        parts.extend(in_memory);
        let mut groups =
            part::into_groups(parts, self.budget.row_group_bytes).into_iter().peekable();
        while let Some(parts) = groups.next() {
            let (encoder, is_last) =
                (self.output()?.encoder.clone(), ends_file && groups.peek().is_none());
            self.start(id, parts.iter().map(Part::bytes).sum(), move || {
                Ok(Drained::Encoded { group: encoder.encode(&part::load(parts)?)?, is_last })
            })?;
        }
        Ok(())
    }

    fn start(
        &mut self,
        id: DestinationId,
        bytes: usize,
        job: impl FnOnce() -> Result<Drained> + Send + 'static,
    ) -> Result<()> {
        self.staging.site.check_interrupt()?;
        if self.draining.len() >= self.workers.window() {
            self.store_next()?;
        }
        self.draining.push_back((id, self.workers.spawn(bytes, job)));
        Ok(())
    }

    fn store_next(&mut self) -> Result<()> {
        let Some((id, task)) = self.draining.pop_front() else { return Ok(()) };
        match task.wait()? {
            Drained::Spilled(block) => self.destinations.set_spilled(id, block),
            Drained::Encoded { group, is_last } => {
                let place = self.destinations.place(id).clone();
                self.output()?.append(id, &place, group, is_last)?;
            }
        }
        Ok(())
    }

    /// Waits for the pending spill writes. A destination's next block links to its previous one,
    /// which must be written first.
    fn await_spills(&mut self) -> Result<()> {
        while self.spill.is_some() && !self.draining.is_empty() {
            self.store_next()?;
        }
        Ok(())
    }
}
