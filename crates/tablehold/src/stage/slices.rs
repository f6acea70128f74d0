//! Cutting a caller's batches into slices, each of a size for one thread.

use std::mem;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use arrow_select::concat::concat_batches;
use tablehold_ingest::BadInput;

use super::buffers::check_buffers;
use super::conform::conform;
use super::size::{array_bytes, batch_bytes, overhead_bytes};
use crate::common::{Error, Result};

/// About how much a thread is given to do at a time.
const SLICE_BYTES: usize = 1 << 20;
pub(crate) const LEAST_SLICE_BYTES: usize = SLICE_BYTES / 2;
const MAX_SLICE_BYTES: usize = SLICE_BYTES * 2;

/// Parquet and Arrow count a column chunk's bytes in 31 bits. This leaves room for the other rows.
const MAX_VALUE_BYTES: usize = 2_000_000_000;

/// Some of the input, for one thread to make rows of.
#[derive(Default)]
pub(crate) struct Slice {
    pub(crate) batches: Vec<RecordBatch>,
    pub(crate) bytes: usize,
}

impl Slice {
    pub(crate) fn conform(&self, schema: &SchemaRef) -> Result<RecordBatch> {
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
pub(crate) fn cut_slices(
    source: &mut dyn Iterator<Item = Result<RecordBatch>>,
    least_bytes: usize,
    take: &mut dyn FnMut(Slice) -> Result<()>,
) -> Result<()> {
    let mut slice = Slice::default();
    for batch in source {
        let batch = batch?;
        check_buffers(&batch)?;
        divide(batch, &mut |part, bytes| {
            // The pipeline assumes that a slice's rows are equal in size, so a huge row gets its
            // own slice.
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
