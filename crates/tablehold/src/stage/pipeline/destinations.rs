//! The rows that wait for each partition and shard.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use tablehold_expr::Scalar;
use tablehold_manifest::{Definition, PartitionKey, Place, ShardId, Sharding};

use super::budget::{Budget, MAX_STREAMING_FILES};
use super::part::Part;
use super::route::{Routed, Run};
use super::spill::Block;
use crate::common::{Error, Result};
use crate::stage::size::overhead_bytes;

const MAX_PARTITIONS: usize = 100_000;

/// A partition's values are kept in the manifest once for each of its files.
const MAX_PARTITION_KEY_BYTES: usize = 16 << 10;

/// The number of a destination: a place that this write has rows for. Destinations are numbered in
/// order of first appearance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct DestinationId(usize);

struct Destination {
    place: Place,
    in_memory: Vec<Part>,
    /// The last of its blocks in the spill file. Those rows come before the ones in memory.
    spilled: Option<Block>,
    /// Whether it may keep a file open.
    is_streaming: bool,
}

pub(super) struct Destinations {
    all: Vec<Destination>,
    /// Each partition's number and values, by the bytes that routing gives it.
    partitions: HashMap<Box<[u8]>, (usize, PartitionKey)>,
    ids: HashMap<(usize, ShardId), DestinationId>,
    /// The destinations with rows in memory, and the bytes of those rows.
    filled: Vec<DestinationId>,
    bytes: usize,
    /// The memory that those rows' arrays take, apart from their values.
    overhead_bytes: usize,
    streaming: usize,
    /// All the rows so far, and their bytes.
    rows: u64,
    row_bytes: u64,
    /// The shards of a system key, in the order in which they get the rows left over from an even
    /// split.
    rotation: Vec<ShardId>,
}

impl Destinations {
    pub(super) fn new(definition: &Definition, shard_rows: &[u64]) -> Destinations {
        let mut rotation = match definition.sharding {
            Sharding::System(count) => (0..count).map(ShardId).collect(),
            _ => Vec::new(),
        };
        // The emptiest first, so that many small writes balance as one large one does.
        rotation.sort_by_key(|shard| shard_rows.get(shard.0 as usize));
        Destinations {
            all: Vec::new(),
            partitions: HashMap::default(),
            ids: HashMap::default(),
            filled: Vec::new(),
            bytes: 0,
            overhead_bytes: 0,
            streaming: 0,
            rows: 0,
            row_bytes: 0,
            rotation,
        }
    }

    pub(super) fn rows(&self) -> u64 {
        self.rows
    }

    pub(super) fn row_bytes(&self) -> u64 {
        self.row_bytes
    }

    pub(super) fn all(&self) -> impl Iterator<Item = DestinationId> + use<> {
        (0..self.all.len()).map(DestinationId)
    }

    pub(super) fn place(&self, id: DestinationId) -> &Place {
        &self.all[id.0].place
    }

    /// With a system key, the rows go to `shard` if one is given.
    pub(super) fn add(&mut self, routed: Routed, shard: Option<ShardId>) -> Result<()> {
        let batch = Arc::new(routed.batch.clone());
        let row_bytes = routed.bytes.div_ceil(batch.num_rows().max(1));
        for run in routed.runs.iter().filter(|run| !run.rows.is_empty()) {
            let (number, partition) = self.partition(&routed, run)?;
            for (shard, rows) in self.deal(run, shard) {
                let id = *self.ids.entry((number, shard)).or_insert_with(|| {
                    let place = Place { partition: partition.clone(), shard };
                    let in_memory = Vec::new();
                    self.all.push(Destination {
                        place,
                        in_memory,
                        spilled: None,
                        is_streaming: false,
                    });
                    DestinationId(self.all.len() - 1)
                });
                let parts = &mut self.all[id.0].in_memory;
                if parts.is_empty() {
                    self.filled.push(id);
                }
                let bytes = rows.len() * row_bytes;
                // Twice the part's size, as the list that holds it grows by doubling.
                self.bytes += bytes + 2 * size_of::<Part>();
                parts.push(Part::InMemory { batch: batch.clone(), rows, bytes });
            }
        }
        self.overhead_bytes += overhead_bytes(&batch);
        self.rows += batch.num_rows() as u64;
        self.row_bytes += routed.bytes as u64;
        Ok(())
    }

    /// Whether the memory is used up, or the average destination has a whole row group.
    pub(super) fn is_full(&self, budget: &Budget) -> bool {
        self.bytes + self.overhead_bytes >= budget.gather_bytes
            || self.bytes >= budget.row_group_bytes * self.filled.len().max(1)
    }

    /// The destinations with rows in memory. The caller must take the rows of each.
    pub(super) fn take_filled(&mut self) -> Vec<DestinationId> {
        (self.bytes, self.overhead_bytes) = (0, 0);
        std::mem::take(&mut self.filled)
    }

    /// Whether a destination should write its rows now. If so, it may keep a file open.
    pub(super) fn start_streaming(&mut self, id: DestinationId, budget: &Budget) -> bool {
        let destination = &mut self.all[id.0];
        let in_memory: usize = destination.in_memory.iter().map(Part::bytes).sum();
        let spilled = destination.spilled.map_or(0, |block| block.total_row_bytes as usize);
        if in_memory + spilled < budget.min_row_group_bytes() {
            return false;
        }
        if !destination.is_streaming && self.streaming < MAX_STREAMING_FILES {
            destination.is_streaming = true;
            self.streaming += 1;
        }
        destination.is_streaming
    }

    /// A destination's rows in memory, and its last block in the spill file.
    pub(super) fn take_rows(&mut self, id: DestinationId) -> (Vec<Part>, Option<Block>) {
        let destination = &mut self.all[id.0];
        (std::mem::take(&mut destination.in_memory), destination.spilled.take())
    }

    pub(super) fn set_spilled(&mut self, id: DestinationId, block: Block) {
        self.all[id.0].spilled = Some(block);
    }

    fn partition(&mut self, routed: &Routed, run: &Run) -> Result<(usize, PartitionKey)> {
        let bytes = routed.partition_bytes(run);
        if let Some(known) = self.partitions.get(bytes) {
            return Ok(known.clone());
        }
        if self.partitions.len() == MAX_PARTITIONS {
            return Err(Error::Invalid(format!(
                "the rows fall into more partitions than a write's limit of {MAX_PARTITIONS}"
            )));
        }
        let new = (self.partitions.len(), routed.partition_key(run));
        let length = |value: &Scalar| match value {
            Scalar::String(text) => text.len(),
            Scalar::Binary(bytes) => bytes.len(),
            _ => size_of::<u64>(),
        };
        if new.1.iter().map(length).sum::<usize>() > MAX_PARTITION_KEY_BYTES {
            return Err(Error::invalid("a row's partition values are past the limit of 16 KiB"));
        }
        self.partitions.insert(bytes.into(), new.clone());
        Ok(new)
    }

    /// Cuts a run into equal stretches, one for each shard of a system key.
    fn deal(&mut self, run: &Run, shard: Option<ShardId>) -> Vec<(ShardId, Range<u32>)> {
        if self.rotation.is_empty() {
            return vec![(run.shard, run.rows.clone())];
        }
        if let Some(shard) = shard {
            return vec![(shard, run.rows.clone())];
        }
        let (each, odd) =
            (run.rows.len() / self.rotation.len(), run.rows.len() % self.rotation.len());
        let (mut shares, mut start) = (Vec::new(), run.rows.start);
        for (turn, shard) in self.rotation.iter().take(run.rows.len()).enumerate() {
            let end = start + (each + usize::from(turn < odd)) as u32;
            shares.push((*shard, start..end));
            start = end;
        }
        self.rotation.rotate_left(odd);
        shares
    }
}
