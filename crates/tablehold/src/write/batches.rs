//! Arrow batches as the input of a write.

use std::mem;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use arrow_select::concat::concat_batches;

use super::buffers::check_buffers;
use super::conform::conform;
use super::sink::Sink;
use super::size::{array_bytes, batch_bytes, overhead_bytes};
use crate::{BadInput, Error, Progress, Result};

/// About how much a thread is given to do at a time.
const SLICE_BYTES: usize = 1 << 20;
pub(super) const LEAST_SLICE_BYTES: usize = SLICE_BYTES / 2;
const MAX_SLICE_BYTES: usize = SLICE_BYTES * 2;

/// Parquet and Arrow count a column chunk's bytes in 31 bits. This leaves room for the other rows.
const MAX_VALUE_BYTES: usize = 2_000_000_000;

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
        slice.batches.iter().for_each(|batch| sink.losses.note_columns(batch.schema_ref(), schema));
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

/// Checks each batch's buffers, slices the large batches, and joins the small ones until they have
/// `least_bytes`. Every batch that a caller gives to a write comes through here.
pub(super) fn cut(
    source: &mut dyn Iterator<Item = Result<RecordBatch>>,
    least_bytes: usize,
    take: &mut dyn FnMut(Slice) -> Result<()>,
) -> Result<()> {
    let mut slice = Slice::default();
    for batch in source {
        let batch = batch?;
        check_buffers(&batch)?;
        divide(batch, &mut |part, bytes| {
            // The pipeline takes a slice's rows to be of one size, so a huge row goes alone.
            if bytes > MAX_SLICE_BYTES && !slice.batches.is_empty() {
                take(mem::take(&mut slice))?;
            }
            slice.bytes += bytes + overhead_bytes(&part);
            slice.batches.push(part);
            if slice.bytes >= least_bytes { take(mem::take(&mut slice)) } else { Ok(()) }
        })?;
    }
    if slice.batches.is_empty() { Ok(()) } else { take(slice) }
}

/// Gives `take` the parts of a batch, each with its bytes. Only a part of one row is larger than
/// [`MAX_SLICE_BYTES`]. A batch with no rows is a part too, as it has columns to check.
fn divide(
    batch: RecordBatch,
    take: &mut dyn FnMut(RecordBatch, usize) -> Result<()>,
) -> Result<()> {
    let (rows, bytes) = (batch.num_rows(), batch_bytes(&batch));
    if bytes <= MAX_SLICE_BYTES {
        return take(batch, bytes);
    } else if rows == 1 {
        return check_value_sizes(&batch).and_then(|()| take(batch, bytes));
    }
    // Rows can differ in size, so each part is measured again. It has at most half of the rows.
    let step = rows.div_ceil(bytes.div_ceil(SLICE_BYTES));
    for start in (0..rows).step_by(step) {
        divide(batch.slice(start, step.min(rows - start)), take)?;
    }
    Ok(())
}

fn check_value_sizes(row: &RecordBatch) -> Result<()> {
    let mut values = row.schema_ref().fields().iter().zip(row.columns());
    match values.find(|(_, value)| array_bytes(value) > MAX_VALUE_BYTES) {
        Some((field, _)) => {
            Err(BadInput::in_column(field.name(), "a value is past the limit of 2 GB").into())
        }
        None => Ok(()),
    }
}
