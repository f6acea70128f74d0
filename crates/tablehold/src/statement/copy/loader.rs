//! From inputs to the rows of a write.
//!
//! Types that are not known are guessed from the start of the first input. If a later value proves
//! a guess wrong, and the first call's inputs are all files, the loader reads them through to learn
//! the right types, and the call starts again. A pipe cannot be read twice, so there the load
//! fails.

use std::collections::VecDeque;
use std::fs;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use tablehold_ingest::{
    self as ingest, Constants, Heading, Input, KnownColumns, PathColumns, ReadOptions, Source,
    spell,
};
use tablehold_manifest::ShardId;

use super::columns::LoadColumns;
use super::files::RejectLog;
use super::options::CopyOptions;
use super::tally::Tally;
use crate::common::{Error, Notice, OnProgress, Progress, Result, Workers, WriteResult, cores};
use crate::statement::write::{Screen, Sink};

/// Small enough that a chunk stays in the cache while each column is taken from it.
pub(super) const CHUNK_BYTES: usize = 512 << 10;

pub(super) struct Stream<'a> {
    pub(super) input: Input<'a>,
    /// How many inputs came before this one.
    pub(super) index: usize,
    pub(super) shard: Option<ShardId>,
}

/// What a copy stream asks of its loader, which runs here or on a server.
pub(super) trait Load: Send {
    /// The files of a folder or a pattern. Any other input is itself.
    fn expand<'a>(&mut self, input: Input<'a>) -> Result<Vec<Input<'a>>>;

    /// Fails, before anything is written, if an input is missing or would be written over.
    fn check_inputs(&mut self, streams: &[Stream]) -> Result<()>;

    /// One call of the copy stream.
    fn load(&mut self, streams: Vec<Stream>, report: &mut OnProgress) -> Result<()>;

    /// The numbers of the records that were rejected since it was last asked.
    fn take_rejects(&mut self) -> Vec<u64>;

    /// The columns that the table has once the load is done.
    fn table_columns(&mut self) -> Result<SchemaRef>;

    /// Ends the load. `loaded` is the outcome of its calls. If the load fails, the reject files
    /// keep the records that it had rejected.
    fn finish(self: Box<Self>, loaded: Result<()>) -> Result<WriteResult>;
}

pub(super) struct Loader {
    pub(super) sink: Sink,
    pub(super) options: CopyOptions,
    pub(super) columns: LoadColumns,
    paths: PathColumns,
    /// Chooses the rows to reject for their keys. `None` if there is no key, or no reject is
    /// allowed.
    pub(super) screen: Option<Screen>,
    pub(super) tally: Tally,
    pub(super) first_heading: Option<Heading>,
    /// The bytes of the inputs that are done.
    bytes: u64,
}

impl Loader {
    pub(super) fn new(
        sink: Sink,
        options: CopyOptions,
        files: Box<dyn RejectLog>,
    ) -> Result<Loader> {
        if options.autocommit {
            sink.plan.check_autocommit()?;
        }
        if options.max_rejects > 0 && sink.plan.deletes_missing() {
            return Err(Error::Invalid(format!(
                "a merge that deletes missing rows cannot have {}: it would delete the row of each rejected record",
                spell::name("max_rejects")
            )));
        }
        let known = sink.plan.known_columns(options.columns.as_deref())?;
        let overwritten = match &known {
            KnownColumns::Types(_) if sink.plan.overwrites() => sink.plan.existing_columns(),
            _ => None,
        };
        Ok(Loader {
            columns: LoadColumns::new(known, sink.plan.options.merges_schema),
            paths: PathColumns::new(&options.read),
            tally: Tally::new(&options, files, overwritten),
            screen: None,
            first_heading: None,
            bytes: 0,
            sink,
            options,
        })
    }

    /// Whether a call that failed may succeed once every input has been read for its columns and
    /// types. A merge takes its columns from all its inputs, and so does `merge_schema`.
    fn may_pass_with_all_types(&self, error: &Error) -> bool {
        let may_lack_column = self.takes_all_columns()
            && self.tally.rejected == 0
            && matches!(error, Error::BadInput(_) | Error::Invalid(_));
        self.tally.guessed_wrong || may_lack_column
    }

    fn takes_all_columns(&self) -> bool {
        self.sink.plan.options.merge.is_some() || self.sink.plan.options.merges_schema
    }

    /// A file of no bytes is more often a failed download than a wish to delete every row.
    fn check_not_blank(&self) -> Result<()> {
        let has_columns = self.columns.are_shown() || self.sink.plan.options.schema.is_some();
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
            let (source, constants) = self.open_input(input)?;
            self.tally.doubts_types = may_widen
                && self.sink.plan.options.merges_schema
                && matches!(source, Source::Text(_));
            self.bytes += match source {
                Source::Batches(reader) => self.load_batches(reader, &constants, report)?,
                Source::Text(mut reader) => {
                    let loaded = self.load_text(&mut reader, &constants, may_widen, report);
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

    pub(super) fn report(&self, bytes: u64, report: &mut OnProgress) {
        report(Progress {
            rows: self.sink.rows(),
            rejected: self.tally.rejected,
            bytes: self.bytes + bytes,
            ..Progress::default()
        });
    }

    /// Opens an input. Also returns the columns that its path adds to its rows.
    fn open_input<'a>(&mut self, input: Input<'a>) -> Result<(Source<'a>, Constants)> {
        let width = self
            .columns
            .expected()
            .map(|it| it.fields().iter().filter(|it| !self.paths.has(it.name())).count());
        let threads = self.sink.plan.options.resources.threads.unwrap_or_else(cores);
        let (options, values) =
            (ReadOptions { threads, ..self.options.read.clone() }, self.paths.values(&input));
        let source = input.open(&options, width)?;
        let known =
            if self.sink.is_open() { self.sink.columns().clone() } else { self.columns.known() };
        let constants = self.paths.constants(&values, &source, &known)?;
        Ok((source, constants))
    }

    /// Opens the sink for an input's columns, unless it is open.
    pub(super) fn open(&mut self, columns: Option<SchemaRef>) -> Result<()> {
        if !self.sink.is_open() {
            self.sink.open(columns.or_else(|| self.sink.plan.options.schema.clone()).as_ref())?;
            self.start_screen()?;
        }
        Ok(())
    }

    /// Forgets the keys so far, and looks at the table afresh.
    fn start_screen(&mut self) -> Result<()> {
        self.screen = None;
        if self.options.max_rejects > 0 {
            self.screen = self.sink.screen(self.sink.columns())?;
        }
        Ok(())
    }

    /// Widens the inferred types to fit every value of every input.
    fn learn_types(&mut self, streams: Vec<Stream>) -> Result<()> {
        let store = self.sink.plan.store().clone();
        let mut workers =
            Workers::new(self.sink.plan.options.resources.threads.unwrap_or_else(cores));
        for stream in streams {
            let (mut reader, constants) = match self.open_input(stream.input)? {
                (Source::Text(reader), constants) if !reader.is_empty() => (reader, constants),
                (Source::Text(_), _) => continue,
                (Source::Batches(reader), constants) => {
                    self.columns.of_batches(&reader.schema(), &constants)?;
                    continue;
                }
            };
            let adds_columns = self.takes_all_columns();
            let columns = self.columns.of_text(&mut reader, &constants, adds_columns)?;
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

impl Load for Loader {
    fn expand<'a>(&mut self, input: Input<'a>) -> Result<Vec<Input<'a>>> {
        let mut notices = Vec::new();
        let inputs = if self.sink.plan.skipped().is_some() {
            vec![input]
        } else {
            input.expand(&mut notices)?
        };
        self.sink.notices.extend(notices.into_iter().map(Notice::Input));
        for input in &inputs {
            self.paths.learn(input);
        }
        Ok(inputs)
    }

    fn check_inputs(&mut self, streams: &[Stream]) -> Result<()> {
        if self.sink.plan.skipped().is_some() {
            return Ok(());
        }
        check_files(streams, &mut *self.tally.files)
    }

    fn load(&mut self, streams: Vec<Stream>, report: &mut OnProgress) -> Result<()> {
        if self.sink.plan.skipped().is_some() || streams.is_empty() {
            return Ok(());
        }
        self.check_inputs(&streams)?;
        self.tally.files.open()?;
        let spare = copies(&streams).filter(|_| self.columns.await_inference());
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
                    self.sink.discard();
                    self.bytes = bytes;
                    self.sink.notices.truncate(notices);
                    self.run(streams, false, report)?;
                }
                (outcome, _) => outcome?,
            }
        }
        if self.options.autocommit && self.sink.is_open() {
            self.tally.files.sync()?;
            self.sink.commit()?;
            self.start_screen()?;
        }
        Ok(())
    }

    fn table_columns(&mut self) -> Result<SchemaRef> {
        if let Some(existing) =
            self.sink.plan.existing_columns().filter(|_| self.sink.plan.skipped().is_some())
        {
            return Ok(existing);
        }
        self.open(None)?;
        Ok(self.sink.definition().schema())
    }

    fn take_rejects(&mut self) -> Vec<u64> {
        self.tally.numbers.as_mut().map(std::mem::take).unwrap_or_default()
    }

    fn finish(mut self: Box<Self>, loaded: Result<()>) -> Result<WriteResult> {
        if let Some(skipped) = self.sink.plan.skipped() {
            return Ok(skipped);
        }
        let loaded = loaded.and_then(|()| self.check_not_blank());
        let loaded = loaded.and_then(|()| self.tally.files.open()).and_then(|()| self.open(None));
        let headed =
            self.first_heading.iter().try_for_each(|heading| self.tally.files.head(heading));
        let synced = headed.and_then(|()| self.tally.files.sync());
        self.sink
            .notices
            .extend(self.columns.notices().chain(self.paths.notices()).map(Notice::Input));
        if self.options.rejected_data.is_some() && self.tally.rejected > 0 {
            self.sink.notices.extend(self.paths.notice_for_rejects().map(Notice::Input));
        }
        self.sink.notices.extend(self.tally.notices());
        if self.tally.rejected > 0 {
            // Another table might have taken those records.
            self.sink.plan.count_as_read();
        }
        Ok(WriteResult { rejected: self.tally.rejected, ..self.sink.finish(loaded.and(synced))? })
    }
}

/// Fails if a file is missing, or if rejects would be written over it.
pub(super) fn check_files(streams: &[Stream], rejects: &mut dyn RejectLog) -> Result<()> {
    for input in streams.iter().map(|stream| &stream.input) {
        let Some(path) = input.path() else { continue };
        let missing = |source| ingest::Error::Read { input: input.name().to_owned(), source };
        fs::metadata(path).map_err(missing)?;
        rejects.protect_input(path)?;
    }
    Ok(())
}

fn copies<'a>(streams: &[Stream<'a>]) -> Option<Vec<Stream<'a>>> {
    streams.iter().map(|it| Some(Stream { input: it.input.try_clone()?, ..*it })).collect()
}
