//! Running a write of Arrow batches.

use arrow_array::{RecordBatch, RecordBatchReader};

use super::feed::{IntoBatch, feed};
use super::flat::FlatRows;
use super::plan::Plan;
use super::sink::Sink;
use super::writer::Writer;
use crate::common::{Error, OnProgress, OpenOptions, Result, WriteResult, default_address};
use crate::store::Store;
use crate::transaction::Session;

impl<'a> Writer<'a> {
    /// Writes a stream of Arrow batches, or of results that hold them, and commits.
    ///
    /// The stream is read on this thread, and not at all if the mode says to fail or skip. It may
    /// be a scan of the table that is being overwritten.
    pub fn save(self, batches: impl IntoIterator<Item = impl IntoBatch>) -> Result<WriteResult> {
        self.run(|sink, report| {
            feed(sink, &mut batches.into_iter().map(IntoBatch::into_batch), report)
        })
    }

    /// As [`save`](Self::save), for a reader that knows its columns even if it has no rows.
    pub fn save_reader(mut self, reader: impl RecordBatchReader) -> Result<WriteResult> {
        if self.options.types.is_some() {
            let columns = Ok(RecordBatch::new_empty(reader.schema()));
            return self.save([columns].into_iter().chain(reader));
        }
        self.options.schema.get_or_insert_with(|| reader.schema());
        self.save(reader)
    }

    /// As [`save`](Self::save), for a front end that has the same rows as values too.
    #[doc(hidden)]
    pub fn save_flat(
        self,
        rows: &FlatRows<impl AsRef<str>>,
        batches: impl IntoIterator<Item = impl IntoBatch>,
    ) -> Result<WriteResult> {
        self.run(|sink, report| match rows.stage(&sink.plan) {
            Some(staged) => sink.take_staged(staged, report),
            None => feed(sink, &mut batches.into_iter().map(IntoBatch::into_batch), report),
        })
    }

    /// Fails if the options make no sense, whatever the table and the input. Every write starts
    /// with this check.
    pub fn validate(&self) -> Result<()> {
        self.options.validate()
    }

    pub(super) fn run(
        self,
        pass_input: impl FnOnce(&mut Sink, &mut OnProgress) -> Result<()>,
    ) -> Result<WriteResult> {
        let (mut sink, mut report) = self.start()?;
        if let Some(skipped) = sink.plan.skipped() {
            return Ok(skipped);
        }
        let fed = pass_input(&mut sink, &mut report);
        sink.finish(fed)
    }

    pub(crate) fn start(self) -> Result<(Sink, Box<OnProgress<'a>>)> {
        self.plan().map(|(plan, report)| (Sink::new(plan), report))
    }

    /// Opens the database if need be, and takes the write's snapshot.
    pub(super) fn plan(mut self) -> Result<(Plan, Box<OnProgress<'a>>)> {
        if let Some(partitioner) = &self.options.partitioner {
            let keys = partitioner.keys.fields().iter().map(|key| key.name().clone());
            self.options.partition_by.get_or_insert_with(|| keys.collect());
        }
        self.options.apply_params();
        self.options.validate()?;
        let session = match (self.session, self.address) {
            (Some(session), None) => session,
            (Some(session), Some(_)) if session.is_open() => {
                return Err(Error::invalid(
                    "a write in a transaction cannot have an address of its own",
                ));
            }
            (session, address) => {
                let options = session
                    .as_ref()
                    .map_or_else(OpenOptions::new, |it| it.store().options().clone());
                let own = Session::implicit(&Store::open(
                    &address.unwrap_or_else(default_address),
                    &options,
                )?);
                session.map_or(Ok(own.clone()), |session| own.at(session.isolation()))?
            }
        };
        Ok((Plan::new(session, self.options)?, self.on_progress))
    }
}
