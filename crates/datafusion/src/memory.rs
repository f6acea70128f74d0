//! Batches that suit a memory limit.
//!
//! DataFusion slices a large batch, and then charges each slice for all the buffers that it points
//! into. Under a tight limit one slice would not fit, so the slices are made here, as copies.

use datafusion::arrow::array::{RecordBatch, UInt64Array};
use datafusion::arrow::compute::take_record_batch;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::MemoryLimit;

/// A batch is left whole if this many like it would fit within the limit.
const BATCHES_IN_LIMIT: usize = 128;

pub(crate) fn fitted(batch: RecordBatch, context: &TaskContext) -> Vec<Result<RecordBatch>> {
    let is_too_large = match context.memory_pool().memory_limit() {
        MemoryLimit::Finite(limit) => batch.get_array_memory_size() > limit / BATCHES_IN_LIMIT,
        MemoryLimit::Infinite | MemoryLimit::Unknown => false,
    };
    if !is_too_large {
        return vec![Ok(batch)];
    }
    let (rows, step) = (batch.num_rows() as u64, context.session_config().batch_size());
    let copy = |start: u64| {
        let positions = UInt64Array::from_iter_values(start..rows.min(start + step as u64));
        Ok(take_record_batch(&batch, &positions)?)
    };
    (0..rows).step_by(step).map(copy).collect()
}
