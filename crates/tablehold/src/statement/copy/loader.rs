//! From inputs to the rows of a write.
//!
//! Types that are not known are guessed from the start of the first input. If a later value proves
//! a guess wrong, and the first call's inputs are all files, the loader reads them through to learn
//! the right types, and the call starts again. A pipe cannot be read twice, so there the load
//! fails.

use std::collections::{HashSet, VecDeque};
use std::fs;
use std::sync::{Arc, mpsc};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use tablehold_expr::fold_name;
use tablehold_ingest::{
    self as ingest, BatchReader, Columns, Heading, Input, KnownColumns, ReadOptions, Source,
    TextReader, spell, stored_schema,
};
use tablehold_manifest::ShardId;

use super::files::RejectFiles;
use super::options::CopyOptions;
use super::tally::Tally;
use crate::common::{Error, Notice, OnProgress, Progress, Result, Workers, WriteResult, cores};
use crate::stage::conform;
use crate::statement::write::{Screen, Sink, push_batches};

/// Small enough that a chunk stays in the cache while each column is taken from it.
const CHUNK_BYTES: usize = 512 << 10;

/// A column takes memory in every row, even if the text leaves it out. So a chunk's rows times its
/// columns are limited too.
const MAX_CHUNK_CELLS: usize = 128 << 20;

pub(super) struct Stream<'a> {
    pub(super) input: Input<'a>,
    /// How many inputs came before this one.
    pub(super) index: usize,
    pub(super) shard: Option<ShardId>,
}

pub(super) struct Loader {
    sink: Sink,
    options: CopyOptions,
    known: KnownColumns,
    /// `None` until an input has shown its columns.
    columns: Option<Columns>,
    /// The columns that the sink takes, once it is open.
    target: Option<SchemaRef>,
    /// Chooses the rows to reject for their keys. `None` if there is no key, or no reject is
    /// allowed.
    screen: Option<Screen>,
    tally: Tally,
    first_heading: Option<Heading>,
    /// The bytes of the inputs that are done.
    bytes: u64,
}

impl Loader {
    pub(super) fn new(sink: Sink, options: CopyOptions) -> Result<Loader> {
        if options.autocommit {
            sink.plan.check_autocommit()?;
        }
        if options.max_rejects > 0 && sink.plan.deletes_missing() {
            return Err(Error::Invalid(format!(
                "a merge that deletes missing rows cannot have {}: it would delete the row of each rejected record",
                spell::name("max_rejects")
            )));
        }
        let files = RejectFiles::new(sink.plan.store().root().system(), &options);
        let known = sink.plan.known_columns(options.columns.as_deref())?;
        let overwritten = match &known {
            KnownColumns::Types(old) if sink.plan.overwrites() => Some(old.clone()),
            _ => None,
        };
        Ok(Loader {
            known,
            tally: Tally::new(&options, files, overwritten),
            columns: None,
            target: None,
            screen: None,
            first_heading: None,
            bytes: 0,
            sink,
            options,
        })
    }

    /// Fails, before anything is written, if an input is missing or would be written over.
    pub(super) fn check_inputs(&mut self, streams: &[Stream]) -> Result<()> {
        if self.sink.plan.skipped().is_some() {
            return Ok(());
        }
        for input in streams.iter().map(|stream| &stream.input) {
            let Some(path) = input.path() else { continue };
            let missing = |source| ingest::Error::Read { input: input.name().to_owned(), source };
            fs::metadata(path).map_err(missing)?;
            self.tally.files.protect_input(path)?;
        }
        Ok(())
    }

    /// One call of the copy stream.
    pub(super) fn load(&mut self, streams: Vec<Stream>, report: &mut OnProgress) -> Result<()> {
        if self.sink.plan.skipped().is_some() || streams.is_empty() {
            return Ok(());
        }
        self.check_inputs(&streams)?;
        self.tally.files.open()?;
        let is_inferred = self.columns.is_none() && matches!(self.known, KnownColumns::Types(_));
        let spare = copies(&streams).filter(|_| is_inferred);
        if self.sink.plan.batch_size().is_some() {
            // A load that commits in batches cannot start again, so it learns the types first.
            self.learn_types(spare.unwrap_or_default())?;
            self.run(streams, false, report)?;
        } else {
            let (bytes, notices) = (self.bytes, self.sink.notices.len());
            match (self.run(streams, spare.is_some(), report), spare) {
                (Err(error), Some(streams)) if self.may_pass_with_all_types(&error) => {
                    self.learn_types(copies(&streams).unwrap_or_default())?;
                    self.tally.restart(&self.options)?;
                    (self.target, self.bytes) = (None, bytes);
                    self.sink.notices.truncate(notices);
                    self.run(streams, false, report)?;
                }
                (outcome, _) => outcome?,
            }
        }
        if self.options.autocommit && self.target.is_some() {
            self.tally.files.sync()?;
            self.sink.commit()?;
            self.start_screen()?;
        }
        Ok(())
    }

    /// Whether a call that failed may succeed once every input has been read for its columns and
    /// types. A merge takes its columns from all its inputs.
    fn may_pass_with_all_types(&self, error: &Error) -> bool {
        let may_lack_column = self.sink.plan.options.merge.is_some()
            && self.tally.rejected == 0
            && matches!(error, Error::BadInput(_) | Error::Invalid(_));
        self.tally.guessed_wrong || may_lack_column
    }

    pub(super) fn take_rejects(&mut self) -> Vec<u64> {
        self.tally.numbers.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// Ends the load. `loaded` is the outcome of its calls. If the load fails, the reject files
    /// keep the records that it had rejected.
    pub(super) fn finish(mut self, loaded: Result<()>) -> Result<WriteResult> {
        if let Some(skipped) = self.sink.plan.skipped() {
            return Ok(skipped);
        }
        let loaded = loaded.and_then(|()| self.check_not_blank());
        let loaded =
            loaded.and_then(|()| self.tally.files.open()).and_then(|()| self.open().map(drop));
        let headed =
            self.first_heading.iter().try_for_each(|heading| self.tally.files.head(heading));
        let synced = headed.and_then(|()| self.tally.files.sync());
        self.sink.notices.extend(self.columns.iter().flat_map(Columns::notices).map(Notice::Input));
        self.sink.notices.extend(self.tally.notices());
        Ok(WriteResult { rejected: self.tally.rejected, ..self.sink.finish(loaded.and(synced))? })
    }

    /// A file of no bytes is more often a failed download than a wish to delete every row.
    fn check_not_blank(&self) -> Result<()> {
        let has_columns = self.columns.is_some() || self.sink.plan.options.schema.is_some();
        if has_columns || !self.sink.plan.deletes_missing() {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "the input is empty, so the merge would delete every row; to do that, give a header or {}",
            spell::option("schema")
        )))
    }

    fn run(
        &mut self,
        streams: Vec<Stream>,
        may_widen: bool,
        report: &mut OnProgress,
    ) -> Result<()> {
        for Stream { input, index, shard } in streams {
            self.sink.start_stream(index, shard);
            self.bytes += match self.open_input(input)? {
                Source::Batches(reader) => self.load_batches(reader, report)?,
                Source::Text(mut reader) => {
                    let loaded = self.load_text(&mut reader, may_widen, report);
                    let (blank_rows, bytes) = (loaded?, reader.consumed());
                    self.sink
                        .notices
                        .extend(reader.into_notices(blank_rows).into_iter().map(Notice::Input));
                    bytes
                }
            };
        }
        Ok(())
    }

    /// Returns the bytes that it read.
    fn load_batches(&mut self, mut reader: BatchReader, report: &mut OnProgress) -> Result<u64> {
        let name = reader.name().to_owned();
        let name_input = |mut error| {
            if let Error::BadInput(bad) = &mut error {
                bad.input.get_or_insert_with(|| name.clone());
            }
            error
        };
        self.columns_of_batches(&reader).map_err(name_input)?;
        let target = self.open()?;
        // An input with no rows still has columns to check.
        let mut next = Some(RecordBatch::new_empty(reader.schema()));
        while let Some(batch) = next {
            self.tally.records += batch.num_rows() as u64;
            push_batches(&mut self.sink, &target, &mut [Ok(batch)].into_iter(), &mut drop)
                .map_err(name_input)?;
            self.report(reader.consumed(), report);
            next = reader.next_batch()?;
        }
        self.sink.await_slices().map_err(name_input)?;
        self.sink.notices.extend(reader.notices().iter().cloned().map(Notice::Input));
        self.report(reader.consumed(), report);
        Ok(reader.consumed())
    }

    /// Returns how many blank rows it skipped.
    fn load_text(
        &mut self,
        reader: &mut TextReader,
        may_widen: bool,
        report: &mut OnProgress,
    ) -> Result<u64> {
        if reader.is_empty() {
            return Ok(0);
        }
        let is_merge = self.sink.plan.options.merge.is_some();
        let columns = self.columns_of_text(reader)?;
        let parser = if is_merge {
            columns.marking_parser(reader, may_widen)?
        } else {
            columns.parser(reader, may_widen)?
        };
        let columns = columns.schema().clone();
        let parser = Arc::new(parser.requiring(&self.sink.plan.required_columns()?));
        let (target, heading) = (self.open()?, reader.heading());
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
                    let refused = screen.refuse(&fit(parsed.0.clone(), &target)?)?;
                    if !refused.is_empty() {
                        parsed = parser.parse_refusing(&chunk, &refused);
                    }
                    self.push(bytes, move || parsed, &target, &mut pending)?;
                } else {
                    self.push(bytes, move || parser.parse(&chunk), &target, &mut pending)?;
                }
                self.report(reader.consumed(), report);
            }
            Ok(())
        };
        // Report a bad record in preference to any error that came after it.
        let fed = feed();
        let parsed = self.sink.await_slices();
        pending.drain(&mut self.tally).and(parsed).and(fed)?;
        self.sink.losses.note_columns(&columns, &target);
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
        target: &SchemaRef,
        pending: &mut Pending,
    ) -> Result<()> {
        let target = target.clone();
        if self.sink.plan.batch_size().is_some() {
            // The rows may commit as they are pushed, so their rejects are counted first.
            let (rows, report) = parse();
            let rows =
                rows.slice(0, self.tally.rows_before_failure(&report).unwrap_or(rows.num_rows()));
            let added = pending.add(report, &mut self.tally);
            self.tally.files.sync()?;
            return self.sink.push(bytes, move || fit(rows, &target)).and(added);
        }
        let (sender, receiver) = mpsc::sync_channel(1);
        pending.reports.push_back(receiver);
        self.sink.push(bytes, move || {
            let (rows, report) = parse();
            // Nobody listens once the load has failed.
            let _ = sender.send(report);
            fit(rows, &target)
        })?;
        pending.drain(&mut self.tally)
    }

    fn report(&self, bytes: u64, report: &mut OnProgress) {
        report(Progress {
            rows: self.sink.rows(),
            rejected: self.tally.rejected,
            bytes: self.bytes + bytes,
        });
    }

    fn open_input<'a>(&self, input: Input<'a>) -> Result<Source<'a>> {
        let columns = match (&self.columns, &self.known) {
            (Some(columns), _) => Some(columns.schema()),
            (None, KnownColumns::Exactly(schema)) => Some(schema),
            (None, KnownColumns::Types(_)) => None,
        };
        let threads = self.sink.plan.options.resources.threads.unwrap_or_else(cores);
        let options = ReadOptions { threads, ..self.options.read.clone() };
        Ok(input.open(&options, columns.map(|schema| schema.fields().len()))?)
    }

    /// Opens the sink, unless it is open.
    fn open(&mut self) -> Result<SchemaRef> {
        if let Some(target) = &self.target {
            return Ok(target.clone());
        }
        let given = self.sink.plan.options.schema.clone();
        let columns = self.columns.as_ref().map(Columns::schema).or(given.as_ref());
        let target = self.target.insert(self.sink.open(columns)?).clone();
        self.start_screen()?;
        Ok(target)
    }

    /// Forgets the keys so far, and looks at the table afresh.
    fn start_screen(&mut self) -> Result<()> {
        self.screen = None;
        if let Some(target) = self.target.as_ref().filter(|_| self.options.max_rejects > 0) {
            self.screen = self.sink.screen(target)?;
        }
        Ok(())
    }

    fn columns_of_text(&mut self, reader: &mut TextReader) -> Result<&mut Columns> {
        let columns = match self.columns.take() {
            Some(columns) => columns,
            None => Columns::new(&self.known, reader)?,
        };
        Ok(self.columns.insert(columns))
    }

    fn columns_of_batches(&mut self, reader: &BatchReader) -> Result<()> {
        let schema = match &self.known {
            _ if self.columns.is_some() => return Ok(()),
            KnownColumns::Exactly(schema) => schema.clone(),
            KnownColumns::Types(_) => reader.schema(),
        };
        self.columns = Some(Columns::exactly(stored_schema(&schema)?));
        Ok(())
    }

    /// Widens the inferred types to fit every value of every input.
    fn learn_types(&mut self, streams: Vec<Stream>) -> Result<()> {
        let store = self.sink.plan.store().clone();
        let mut workers =
            Workers::new(self.sink.plan.options.resources.threads.unwrap_or_else(cores));
        for stream in streams {
            let mut reader = match self.open_input(stream.input)? {
                Source::Text(reader) if !reader.is_empty() => reader,
                Source::Text(_) => continue,
                Source::Batches(reader) => {
                    self.columns_of_batches(&reader)?;
                    continue;
                }
            };
            let known = self.sink.plan.options.merge.is_some().then(|| self.known.clone());
            let columns = self.columns_of_text(&mut reader)?;
            if let Some(KnownColumns::Types(known)) = &known {
                columns.add_header(known, &reader);
            }
            let Some(sampler) = columns.sampler(&reader)?.map(Arc::new) else { continue };
            let mut tasks = VecDeque::new();
            while let Some(chunk) = reader.next_chunk(CHUNK_BYTES)? {
                store.options().check_interrupt()?;
                let sampler = sampler.clone();
                tasks.push_back(workers.spawn(chunk.bytes(), move || sampler.guess(&chunk)));
                let excess = tasks.len().saturating_sub(workers.window());
                tasks.drain(..excess).for_each(|task| columns.learn(task.wait()));
            }
            tasks.into_iter().for_each(|task| columns.learn(task.wait()));
        }
        Ok(())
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

/// Gives parsed rows the sink's columns. The parser has checked every value against its own.
fn fit(rows: RecordBatch, target: &SchemaRef) -> Result<RecordBatch> {
    if rows.schema_ref() == target { Ok(rows) } else { conform(&rows, target) }
}

fn copies<'a>(streams: &[Stream<'a>]) -> Option<Vec<Stream<'a>>> {
    streams.iter().map(|it| Some(Stream { input: it.input.try_clone()?, ..*it })).collect()
}
