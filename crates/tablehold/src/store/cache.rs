//! The cache that a handle's look-ups by key share.
//!
//! It holds only what is derived from immutable files, under names that stand for those files. So
//! nothing in it is ever wrong, and it holds no open file.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use arrow_array::ArrayRef;
use foldhash::fast::FixedState;
use quick_cache::sync::DefaultLifecycle;
use quick_cache::{OptionsBuilder, Weighter};
use tablehold_index::Block;

use crate::common::Result;

/// The memory that an item takes in the cache, apart from its own.
const ITEM_OVERHEAD_BYTES: usize = 256;

/// An item must fit in one shard, and a column chunk of a file without small pages can be large.
const LEAST_SHARD_BYTES: u64 = 64 << 20;

/// The name of a cached item. `file` is a data file's ID, and `index` an index file's.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Slot {
    Footer {
        file: u128,
    },
    PageTable {
        file: u128,
        group: u32,
    },
    Page {
        file: u128,
        group: u32,
        column: u32,
        page: u32,
    },
    Label {
        index: u128,
    },
    Block {
        index: u128,
        number: u64,
    },
    /// Which index files serve a set of data files, for one choice of key columns.
    Cover {
        files: u128,
        key: u64,
    },
}

#[derive(Clone)]
enum Item {
    Page(ArrayRef),
    Block(Block),
    Other(Arc<dyn Any + Send + Sync>),
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<Slot, (Item, usize)> for ByBytes {
    fn weight(&self, _: &Slot, (_, bytes): &(Item, usize)) -> u64 {
        // An allocator rounds sizes up, and leaves gaps as items come and go.
        (bytes + bytes / 4 + ITEM_OVERHEAD_BYTES) as u64
    }
}

/// A cache with a budget in bytes. No lock is held while an item is loaded, so two threads may load
/// the same one.
pub(crate) struct Cache(quick_cache::sync::Cache<Slot, (Item, usize), ByBytes, FixedState>);

impl Cache {
    pub(crate) fn new(bytes: u64) -> Cache {
        let shards = (bytes / LEAST_SHARD_BYTES).clamp(1, 64);
        let options = OptionsBuilder::new()
            .shards(1 << shards.ilog2())
            .weight_capacity(bytes)
            .estimated_items_capacity((bytes / (8 << 10)).clamp(1, 1 << 24) as usize)
            .build()
            .expect("every option is given and in range");
        let (hasher, lifecycle) = (FixedState::default(), DefaultLifecycle::default());
        Cache(quick_cache::sync::Cache::with_options(options, ByBytes, hasher, lifecycle))
    }

    pub(crate) fn page(
        &self,
        slot: Slot,
        load: impl FnOnce() -> Result<ArrayRef>,
    ) -> Result<ArrayRef> {
        if let Some((Item::Page(page), _)) = self.0.get(&slot) {
            return Ok(page);
        }
        let page = load()?;
        self.0.insert(slot, (Item::Page(page.clone()), page.get_array_memory_size()));
        Ok(page)
    }

    pub(crate) fn block(&self, slot: Slot, load: impl FnOnce() -> Result<Block>) -> Result<Block> {
        if let Some((Item::Block(block), _)) = self.0.get(&slot) {
            return Ok(block);
        }
        let block = load()?;
        self.0.insert(slot, (Item::Block(block.clone()), Block::BYTES));
        Ok(block)
    }

    /// Any other item. `bytes` says how much memory it takes.
    pub(crate) fn get_or_load<T: Any + Send + Sync>(
        &self,
        slot: Slot,
        bytes: impl FnOnce(&T) -> usize,
        load: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        if let Some((Item::Other(item), _)) = self.0.get(&slot)
            && let Ok(item) = item.downcast()
        {
            return Ok(item);
        }
        let item = Arc::new(load()?);
        self.0.insert(slot, (Item::Other(item.clone()), bytes(&item)));
        Ok(item)
    }

    pub(crate) fn remove(&self, slot: Slot) {
        self.0.remove(&slot);
    }
}

impl fmt::Debug for Cache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cache").field("bytes", &self.0.weight()).finish()
    }
}
