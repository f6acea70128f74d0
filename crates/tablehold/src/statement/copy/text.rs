//! Loading a text input, whose chunks are parsed on any thread.

use std::collections::{HashSet, VecDeque};
use std::sync::{Arc, mpsc};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use tablehold_expr::fold_name;
use tablehold_ingest::{self as ingest, Constants, Heading, TextReader};

use super::loader::{CHUNK_BYTES, Loader};
use super::tally::Tally;
use crate::common::{OnProgress, Result};
use crate::stage::conform;

/// A column takes memory in every row, even if the text leaves it out. So a chunk's rows times its
/// columns are limited too.
const MAX_CHUNK_CELLS: usize = 128 << 20;

impl Loader {
    /// Returns how many blank rows it skipped.
    pub(super) fn load_text(
        &mut self,
        reader: &mut TextReader,
        constants: &Constants,
        may_widen: bool,
        report: &mut OnProgress,
    ) -> Result<u64> {
        if reader.is_empty() {
            return Ok(0);
        }
        let is_merge = self.sink.plan.options.merge.is_some();
        // A load that can start again does that instead, so that all its files have the same types.
        let adds_columns = self.sink.plan.options.merges_schema && !may_widen;
        let columns = self.columns.of_text(reader, constants, adds_columns)?;
        let parser = if is_merge {
            columns.marking_parser(reader, may_widen)?
        } else {
            columns.parser(reader, may_widen)?
        };
        let columns = columns.schema().clone();
        let parser = Arc::new(parser.requiring(&self.sink.plan.required_columns()?));
        let all: SchemaRef = constants.add_fields(&columns).into();
        self.open(Some(all.clone()))?;
        if self.sink.plan.options.merges_schema {
            self.sink.grow(&all)?;
        }
        let (target, heading) = (self.sink.columns().clone(), reader.heading());
        let fit = Fit { constants: constants.clone(), target: target.clone() };
        self.first_heading.get_or_insert_with(|| heading.clone());
        let most_rows = MAX_CHUNK_CELLS / target.fields().len().max(1);
        let chunk_bytes = CHUNK_BYTES.min(most_rows.saturating_mul(reader.least_row_bytes()));
        let mut pending =
            Pending { reports: VecDeque::new(), heading, blank_rows: 0, lacking: HashSet::new() };
        let mut feed = || -> Result<()> {
            while let Some(chunk) = reader.next_chunk(chunk_bytes)? {
                let (bytes, parser) = (chunk.bytes(), parser.clone());
                if let Some(screen) = &mut self.screen {
                    // Keys are screened in the order of the input, so the chunk is parsed on this
                    // thread.
                    let mut parsed = parser.parse(&chunk);
                    let refused = screen.refuse(&fit.apply(parsed.0.clone())?)?;
                    if !refused.is_empty() {
                        parsed = parser.parse_refusing(&chunk, &refused);
                    }
                    self.push(bytes, move || parsed, &fit, &mut pending)?;
                } else {
                    self.push(bytes, move || parser.parse(&chunk), &fit, &mut pending)?;
                }
                self.report(reader.consumed(), report);
            }
            Ok(())
        };
        // Report a bad record in preference to any error that came after it.
        let fed = feed();
        let parsed = self.sink.await_slices();
        pending.drain(&mut self.tally).and(parsed).and(fed)?;
        self.sink.losses.note_columns(&all, &target);
        let lacking: HashSet<_> =
            pending.lacking.iter().map(|at| fold_name(columns.field(*at).name())).collect();
        self.sink.losses.note_lacking(&target, |name| lacking.contains(&fold_name(name)));
        self.report(reader.consumed(), report);
        Ok(pending.blank_rows)
    }

    fn push(
        &mut self,
        bytes: usize,
        parse: impl FnOnce() -> (RecordBatch, ingest::Report) + Send + 'static,
        fit: &Fit,
        pending: &mut Pending,
    ) -> Result<()> {
        let fit = fit.clone();
        if self.sink.plan.batch_size().is_some() {
            // The rows may commit as they are pushed, so their rejects are counted first.
            let (rows, report) = parse();
            let rows =
                rows.slice(0, self.tally.rows_before_failure(&report).unwrap_or(rows.num_rows()));
            let added = pending.add(report, &mut self.tally);
            self.tally.files.sync()?;
            return self.sink.push(bytes, move || fit.apply(rows)).and(added);
        }
        let (sender, receiver) = mpsc::sync_channel(1);
        pending.reports.push_back(receiver);
        self.sink.push(bytes, move || {
            let (rows, report) = parse();
            // Nobody listens once the load has failed.
            let _ = sender.send(report);
            fit.apply(rows)
        })?;
        pending.drain(&mut self.tally)
    }
}

/// The reports of one input's chunks, which are parsed on any thread and taken in order.
struct Pending {
    reports: VecDeque<mpsc::Receiver<ingest::Report>>,
    heading: Heading,
    blank_rows: u64,
    /// The positions of the columns that some record lacks.
    lacking: HashSet<usize>,
}

impl Pending {
    fn add(&mut self, report: ingest::Report, tally: &mut Tally) -> Result<()> {
        self.blank_rows += report.blank_rows;
        self.lacking.extend(&report.lacking);
        tally.add(report, &self.heading).inspect_err(|_| self.reports.clear())
    }

    /// Adds the reports that are ready to the tally, in order.
    fn drain(&mut self, tally: &mut Tally) -> Result<()> {
        while let Some(Ok(report)) = self.reports.front().map(mpsc::Receiver::try_recv) {
            self.reports.pop_front();
            self.add(report, tally)?;
        }
        Ok(())
    }
}

/// What parsed rows need before the sink takes them.
#[derive(Clone)]
struct Fit {
    constants: Constants,
    target: SchemaRef,
}

impl Fit {
    /// The parser has checked every value against its own columns.
    fn apply(&self, rows: RecordBatch) -> Result<RecordBatch> {
        let rows = self.constants.add_to(rows);
        if rows.schema_ref() == &self.target { Ok(rows) } else { conform(&rows, &self.target) }
    }
}
