//! Batches that can be read many times, in bounded memory.

use std::sync::Arc;

use arrow_array::RecordBatch;
use tablehold_vfs::Folder;

use super::spill::{Block, Spill};
use crate::common::Result;
use crate::stage::size::{batch_bytes, overhead_bytes};

/// A list of batches with the same columns. The first stay in memory, and the others are spilled.
pub(crate) struct Spool {
    root: Folder,
    spare_bytes: usize,
    held: Vec<RecordBatch>,
    spilled: Option<(Arc<Spill>, Vec<Block>)>,
}

impl Spool {
    pub(crate) fn new(root: &Folder, memory_bytes: usize) -> Spool {
        Spool { root: root.clone(), spare_bytes: memory_bytes, held: Vec::new(), spilled: None }
    }

    pub(crate) fn push(&mut self, rows: RecordBatch) -> Result<()> {
        let bytes = batch_bytes(&rows) + overhead_bytes(&rows);
        let (spill, blocks) = match &mut self.spilled {
            Some(spilled) => spilled,
            None if bytes <= self.spare_bytes => {
                self.spare_bytes -= bytes;
                self.held.push(rows);
                return Ok(());
            }
            none => none.insert((Spill::create(&self.root, rows.schema_ref())?, Vec::new())),
        };
        blocks.push(spill.write(&[rows], None, 0)?);
        Ok(())
    }

    /// The batches, in the order that they were pushed.
    pub(crate) fn batches(&self) -> impl Iterator<Item = Result<RecordBatch>> {
        let spilled =
            self.spilled.iter().flat_map(|(spill, blocks)| blocks.iter().map(|it| spill.read(*it)));
        self.held.iter().cloned().map(Ok).chain(spilled)
    }
}
