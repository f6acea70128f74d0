//! Sorting any number of rows in bounded memory: sorted runs go to a spill file, and are merged.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_row::{RowConverter, Rows, SortField};
use arrow_schema::{SchemaRef, SortOptions};
use arrow_select::interleave::interleave_record_batch;
use tablehold_expr::in_sql_order;
use tablehold_vfs::Folder;

use super::spill::{Block, Spill};
use crate::common::{Error, Result};
use crate::stage::size::batch_bytes;

/// A run is written and read back in blocks of about this size.
const BLOCK_BYTES: usize = 256 << 10;

/// What sorting a row costs, apart from the row and its key.
const ROW_OVERHEAD_BYTES: usize = 32;

type Take<'a> = dyn FnMut(RecordBatch) -> Result<()> + 'a;

pub(crate) struct Sorter {
    root: Folder,
    schema: SchemaRef,
    /// The positions of the columns to sort by.
    by: Vec<usize>,
    converter: RowConverter,
    memory_bytes: usize,
    held: Vec<(RecordBatch, Rows)>,
    held_bytes: usize,
    /// The largest average row size of any batch so far.
    row_bytes: usize,
    spill: Option<Arc<Spill>>,
    runs: VecDeque<VecDeque<Block>>,
}

impl Sorter {
    /// Sorts by the columns at the positions `by`, with nulls last. The last `descending` of them
    /// go from high to low. Equal rows keep their order.
    pub(crate) fn new(
        root: &Folder,
        schema: SchemaRef,
        by: Vec<usize>,
        descending: usize,
        memory_bytes: usize,
    ) -> Result<Sorter> {
        let fields = by.iter().enumerate().map(|(turn, at)| {
            let order = SortOptions::new(turn + descending >= by.len(), false);
            SortField::new_with_options(schema.field(*at).data_type().clone(), order)
        });
        Ok(Sorter {
            root: root.clone(),
            converter: RowConverter::new(fields.collect()).map_err(Error::invalid)?,
            schema,
            by,
            memory_bytes,
            held: Vec::new(),
            held_bytes: 0,
            row_bytes: 1,
            spill: None,
            runs: VecDeque::new(),
        })
    }

    pub(crate) fn push(&mut self, rows: RecordBatch) -> Result<()> {
        let (keys, bytes) = (self.keys(&rows)?, batch_bytes(&rows));
        self.row_bytes = self.row_bytes.max(bytes / rows.num_rows().max(1));
        self.held_bytes += bytes + keys.size() + rows.num_rows() * ROW_OVERHEAD_BYTES;
        self.held.push((rows, keys));
        if self.held_bytes >= self.memory_bytes / 2 { self.spill_held() } else { Ok(()) }
    }

    /// Gives all the rows to `take`, in order.
    pub(crate) fn finish(mut self, take: &mut Take) -> Result<()> {
        if self.runs.is_empty() {
            return self.sort_held(take);
        }
        self.spill_held()?;
        // Each run has a block and its keys in memory, and may still hold its previous block.
        let ways = (self.memory_bytes / BLOCK_BYTES / 4).max(2);
        while self.runs.len() > ways {
            let mut earlier = std::mem::take(&mut self.runs);
            while !earlier.is_empty() {
                let some = earlier.drain(..ways.min(earlier.len())).collect();
                self.add_run(|sorter, take| sorter.merge(some, take))?;
            }
        }
        let all = self.runs.drain(..).collect();
        self.merge(all, take)
    }

    fn spill_held(&mut self) -> Result<()> {
        self.add_run(|sorter, take| sorter.sort_held(take))?;
        (self.held, self.held_bytes) = (Vec::new(), 0);
        Ok(())
    }

    fn add_run(&mut self, fill: impl FnOnce(&Sorter, &mut Take) -> Result<()>) -> Result<()> {
        let spill = match &self.spill {
            Some(spill) => spill.clone(),
            None => self.spill.insert(Spill::create(&self.root, &self.schema)?).clone(),
        };
        let mut run = VecDeque::new();
        fill(self, &mut |rows| {
            run.push_back(spill.write(&[rows], None, 0)?);
            Ok(())
        })?;
        self.runs.push_back(run);
        Ok(())
    }

    fn sort_held(&self, take: &mut Take) -> Result<()> {
        // Most comparisons end at the prefixes, which are at hand. The keys are scattered.
        let mut order = Vec::with_capacity(self.held.iter().map(|(rows, _)| rows.num_rows()).sum());
        for (at, (_, keys)) in (0_u32..).zip(&self.held) {
            order.extend((0_u32..).zip(keys).map(|(row, key)| (prefix(key.data()), at, row)));
        }
        let key = |at: u32, row: u32| self.held[at as usize].1.row(row as usize);
        order.sort_unstable_by(|one, other| {
            let by_key = || key(one.1, one.2).cmp(&key(other.1, other.2));
            one.0.cmp(&other.0).then_with(by_key).then(one.cmp(other))
        });
        let batches: Vec<_> = self.held.iter().map(|(rows, _)| rows).collect();
        for block in order.chunks(self.block_rows()) {
            let rows = block.iter().map(|(_, at, row)| (*at as usize, *row as usize));
            take(gather(&batches, &Vec::from_iter(rows))?)?;
        }
        Ok(())
    }

    fn merge(&self, runs: Vec<VecDeque<Block>>, take: &mut Take) -> Result<()> {
        let spill = self.spill.as_ref().expect("the runs are in it");
        let mut sources = Vec::new();
        let mut heap = BinaryHeap::new();
        // `batches` has each source's block, and the spent ones that `order` still points into.
        let (mut batches, mut order) = (Vec::new(), Vec::new());
        let load = |blocks: &mut VecDeque<Block>,
                    batches: &mut Vec<RecordBatch>|
         -> Result<Option<(usize, Rows)>> {
            let Some(block) = blocks.pop_front() else { return Ok(None) };
            batches.push(spill.read(block)?);
            Ok(Some((batches.len() - 1, self.keys(&batches[batches.len() - 1])?)))
        };
        for mut blocks in runs {
            if let Some((batch, keys)) = load(&mut blocks, &mut batches)? {
                heap.push(Reverse((keys.row(0).data().to_vec(), sources.len())));
                sources.push(Source { blocks, batch, keys, row: 0 });
            }
        }
        while let Some(Reverse((mut key, at))) = heap.pop() {
            let source = &mut sources[at];
            order.push((source.batch, source.row));
            source.row += 1;
            if source.row == source.keys.num_rows()
                && let Some((batch, keys)) = load(&mut source.blocks, &mut batches)?
            {
                (source.batch, source.keys, source.row) = (batch, keys, 0);
            }
            if source.row < source.keys.num_rows() {
                source.keys.row(source.row).data().clone_into(&mut key);
                heap.push(Reverse((key, at)));
            }
            if order.len() == self.block_rows() || heap.is_empty() {
                take(gather(&Vec::from_iter(&batches), &order)?)?;
                order.clear();
                let sources = sources.iter_mut().enumerate();
                batches = sources
                    .map(|(at, it)| batches[std::mem::replace(&mut it.batch, at)].clone())
                    .collect();
            }
        }
        Ok(())
    }

    fn keys(&self, rows: &RecordBatch) -> Result<Rows> {
        let columns: Vec<_> = self.by.iter().map(|at| in_sql_order(rows.column(*at))).collect();
        self.converter.convert_columns(&columns).map_err(Error::invalid)
    }

    fn block_rows(&self) -> usize {
        BLOCK_BYTES.div_ceil(self.row_bytes)
    }
}

/// A run that is being merged, and its next row.
struct Source {
    blocks: VecDeque<Block>,
    batch: usize,
    keys: Rows,
    row: usize,
}

/// The first bytes of a key, padded with zeros. A lesser prefix means a lesser key.
fn prefix(key: &[u8]) -> [u64; 2] {
    let (mut bytes, length) = ([0; 16], key.len().min(16));
    bytes[..length].copy_from_slice(&key[..length]);
    [0, 1].map(|word| u64::from_be_bytes(bytes.as_chunks().0[word]))
}

fn gather(batches: &[&RecordBatch], rows: &[(usize, usize)]) -> Result<RecordBatch> {
    interleave_record_batch(batches, rows).map_err(Error::invalid)
}
