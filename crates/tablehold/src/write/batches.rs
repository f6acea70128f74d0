//! Arrow batches as the input of a write.

use std::mem;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use arrow_select::concat::concat_batches;

use super::conform::conform;
use super::sink::Sink;
use super::size::{batch_bytes, overhead_bytes};
use crate::{Error, Progress, Result};

/// About how much a thread is given to do at a time.
const SLICE_BYTES: usize = 1 << 20;
pub(super) const LEAST_SLICE_BYTES: usize = SLICE_BYTES / 2;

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
    /// An error of this crate's own, as from a scan, stays what it is.
    fn into_batch(self) -> Result<RecordBatch> {
        self.map_err(|error| error.into().downcast().map_or_else(Error::Source, |own| *own))
    }
}

pub(super) fn feed(
    sink: &mut Sink,
    source: &mut dyn Iterator<Item = Result<RecordBatch>>,
    report: &mut dyn FnMut(Progress),
) -> Result<()> {
    let first = source.next().transpose()?;
    let input =
        sink.plan.options.schema.clone().or_else(|| first.as_ref().map(RecordBatch::schema));
    let schema = sink.open(input.as_ref())?;
    let rest = first.is_some().then_some(source).into_iter().flatten();
    pour(sink, &schema, &mut first.map(Ok).into_iter().chain(rest), report)?;
    sink.settle()?;
    report(Progress { rows: sink.rows(), ..Progress::default() });
    Ok(())
}

/// Passes batches to a sink that is open, and takes the columns `schema`.
pub(crate) fn pour(
    sink: &mut Sink,
    schema: &SchemaRef,
    source: &mut dyn Iterator<Item = Result<RecordBatch>>,
    report: &mut dyn FnMut(Progress),
) -> Result<()> {
    // Rows that commit in batches must not wait for more of a slow source.
    let least_bytes = if sink.plan.batch_size().is_some() { 0 } else { LEAST_SLICE_BYTES };
    cut(source, least_bytes, &mut |slice| {
        let schema = schema.clone();
        sink.push(slice.bytes, move || slice.conform(&schema))?;
        report(Progress { rows: sink.rows(), ..Progress::default() });
        Ok(())
    })
}

/// Some of the input, for one thread to make rows of.
#[derive(Default)]
pub(super) struct Slice {
    batches: Vec<RecordBatch>,
    pub(super) bytes: usize,
}

impl Slice {
    pub(super) fn conform(&self, schema: &SchemaRef) -> Result<RecordBatch> {
        match &self.batches[..] {
            [batch] => conform(batch, schema),
            batches => {
                let batches = batches.iter().map(|batch| conform(batch, schema));
                concat_batches(schema, &batches.collect::<Result<Vec<_>>>()?)
                    .map_err(Error::invalid)
            }
        }
    }
}

/// Slices large batches, and joins small ones until they have `least_bytes`.
pub(super) fn cut(
    source: &mut dyn Iterator<Item = Result<RecordBatch>>,
    least_bytes: usize,
    take: &mut dyn FnMut(Slice) -> Result<()>,
) -> Result<()> {
    let mut slice = Slice::default();
    for batch in source {
        let batch = batch?;
        let (rows, bytes) = (batch.num_rows(), batch_bytes(&batch));
        let step = rows.div_ceil(bytes.div_ceil(SLICE_BYTES).max(1)).max(1);
        // A batch with no rows still has columns to check.
        for start in (0..rows.max(1)).step_by(step) {
            slice.batches.push(if step >= rows {
                batch.clone()
            } else {
                batch.slice(start, step.min(rows - start))
            });
            slice.bytes += bytes * step / rows.max(1) + overhead_bytes(&batch);
            if slice.bytes >= least_bytes {
                take(mem::take(&mut slice))?;
            }
        }
    }
    if slice.batches.is_empty() { Ok(()) } else { take(slice) }
}
