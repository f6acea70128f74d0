//! Arrow batches as the input of a write.

use arrow_array::RecordBatch;

use super::flat::stage_batch;
use super::sink::Sink;
use crate::common::{Error, OnProgress, Progress, Result};
use crate::stage::{LEAST_SLICE_BYTES, cut_slices};

/// An item of the stream that [`Writer::save`](crate::Writer::save) takes: a batch, or the
/// result of trying to make one.
pub trait IntoBatch {
    /// The batch, or the error that ends the write.
    fn into_batch(self) -> Result<RecordBatch>;
}

impl IntoBatch for RecordBatch {
    fn into_batch(self) -> Result<RecordBatch> {
        Ok(self)
    }
}

impl IntoBatch for &RecordBatch {
    fn into_batch(self) -> Result<RecordBatch> {
        Ok(self.clone())
    }
}

impl<E: Into<Box<dyn std::error::Error + Send + Sync>>> IntoBatch for Result<RecordBatch, E> {
    /// An error of this crate's own, as from a scan, is passed on unwrapped.
    fn into_batch(self) -> Result<RecordBatch> {
        self.map_err(|error| error.into().downcast().map_or_else(Error::Source, |own| *own))
    }
}

/// Opens a sink for the columns of the first batch, and passes all the batches to it.
pub(super) fn feed(
    sink: &mut Sink,
    source: &mut dyn Iterator<Item = Result<RecordBatch>>,
    report: &mut OnProgress,
) -> Result<()> {
    let first = source.next().transpose()?;
    if let (Some(only), (_, Some(0))) = (&first, source.size_hint())
        && let Some(staged) = stage_batch(&sink.plan, only)
    {
        return sink.take_staged(staged, report);
    }
    let input =
        sink.plan.options.schema.clone().or_else(|| first.as_ref().map(RecordBatch::schema));
    sink.open(input.as_ref())?;
    let rest = first.is_some().then_some(source).into_iter().flatten();
    push_batches(sink, &mut first.map(Ok).into_iter().chain(rest), report)?;
    sink.await_slices()?;
    report(Progress { rows: sink.rows(), ..Progress::default() });
    Ok(())
}

/// Passes batches to a sink that has been opened.
pub(crate) fn push_batches(
    sink: &mut Sink,
    source: &mut dyn Iterator<Item = Result<RecordBatch>>,
    report: &mut dyn FnMut(Progress),
) -> Result<()> {
    // Rows that commit in batches must not wait for more of a slow source.
    let least_bytes = if sink.plan.batch_size().is_some() { 0 } else { LEAST_SLICE_BYTES };
    cut_slices(source, least_bytes, &mut |slice| {
        for batch in &slice.batches {
            sink.make_room_for(batch)?;
        }
        let schema = sink.columns().clone();
        for batch in &slice.batches {
            sink.losses.note_columns(batch.schema_ref(), &schema);
        }
        sink.push(slice.bytes, move || slice.conform(&schema))?;
        report(Progress { rows: sink.rows(), ..Progress::default() });
        Ok(())
    })
}
