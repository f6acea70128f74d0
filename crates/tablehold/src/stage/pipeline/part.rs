//! A part: some of one destination's rows, in memory or in the spill file.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_select::interleave::interleave_record_batch;

use super::spill::{Block, Spill};
use crate::common::{Error, Result};

/// Shorter runs are copied together, as each costs the encoder a call for every column.
const MIN_AVERAGE_RUN_ROWS: usize = 256;

pub(super) enum Part {
    InMemory { batch: Arc<RecordBatch>, rows: Range<u32>, bytes: usize },
    Spilled(Box<(Arc<Spill>, Block, usize)>),
}

impl Part {
    /// The chain of blocks that ends in `last`, oldest first.
    pub(super) fn spilled(spill: &Arc<Spill>, last: Block) -> Result<Vec<Part>> {
        let (mut parts, mut next) = (Vec::new(), Some(last));
        while let Some(block) = next {
            next = spill.previous(block)?;
            let bytes = block.total_row_bytes - next.map_or(0, |it| it.total_row_bytes);
            parts.push(Part::Spilled(Box::new((spill.clone(), block, bytes as usize))));
        }
        parts.reverse();
        Ok(parts)
    }

    /// About what its rows take in memory.
    pub(super) fn bytes(&self) -> usize {
        match self {
            Part::InMemory { bytes, .. } => *bytes,
            Part::Spilled(spilled) => spilled.2,
        }
    }
}

/// Divides parts into groups of equal size, as near to `group_bytes` as that allows.
pub(super) fn into_groups(parts: Vec<Part>, group_bytes: usize) -> Vec<Vec<Part>> {
    let total: usize = parts.iter().map(Part::bytes).sum();
    let share = total.div_ceil(((total + group_bytes / 2) / group_bytes).max(1));
    let (mut groups, mut bytes) = (Vec::<Vec<Part>>::new(), 0);
    for part in parts {
        let is_full = bytes >= share * groups.len();
        bytes += part.bytes();
        match groups.last_mut() {
            Some(group) if !is_full => group.push(part),
            _ => groups.push(vec![part]),
        }
    }
    groups
}

/// The rows of `parts`, in order. Spilled parts come before those in memory.
pub(super) fn load(parts: Vec<Part>) -> Result<Vec<RecordBatch>> {
    let (mut loaded, mut runs) = (Vec::new(), Vec::new());
    for part in &parts {
        match part {
            Part::Spilled(spilled) => loaded.push(spilled.0.read(spilled.1)?),
            Part::InMemory { batch, rows, .. } => runs.push((&**batch, rows.clone())),
        }
    }
    if runs.iter().map(|(_, rows)| rows.len()).sum::<usize>() >= runs.len() * MIN_AVERAGE_RUN_ROWS
        || runs.len() == 1
    {
        loaded
            .extend(runs.iter().map(|(batch, rows)| batch.slice(rows.start as usize, rows.len())));
    } else {
        let batches: Vec<_> = runs.iter().map(|(batch, _)| *batch).collect();
        let rows = (runs.into_iter().enumerate())
            .flat_map(|(batch, (_, rows))| rows.map(move |row| (batch, row as usize)));
        let rows: Vec<_> = rows.collect();
        loaded.push(interleave_record_batch(&batches, &rows).map_err(Error::invalid)?);
    }
    Ok(loaded)
}
