//! Sets of row IDs.

use std::ops::RangeInclusive;

use roaring::RoaringTreemap;
use rpds::RedBlackTreeMapSync as Map;

use crate::RowId;

/// The IDs in one chunk differ only in this many low bits, so a chunk takes at most 8 KiB.
const CHUNK_BITS: u32 = 16;

/// A set of row IDs.
pub type RowIds = RoaringTreemap;

/// Every ID in a range.
pub fn span(range: RangeInclusive<u64>) -> RowIds {
    let mut ids = RowIds::new();
    ids.insert_range(range);
    ids
}

/// The IDs of deleted rows, in chunks. Clones share the chunks, so deleting a row copies only one
/// chunk.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Deleted {
    /// The chunks, keyed by the high bits of their IDs. No chunk is empty.
    chunks: Map<u64, Chunk>,
    count: u64,
}

#[derive(Clone, Debug, PartialEq)]
struct Chunk(RowIds);

impl Eq for Chunk {}

impl Deleted {
    /// The number of deleted IDs.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Whether this row is deleted.
    pub fn contains(&self, id: RowId) -> bool {
        self.chunks.get(&(id.0 >> CHUNK_BITS)).is_some_and(|chunk| chunk.0.contains(id.0))
    }

    /// The deleted IDs in `range`.
    pub fn within(&self, range: RangeInclusive<u64>) -> RowIds {
        let mut ids = RowIds::new();
        self.overlapping(&range).for_each(|chunk| ids |= chunk);
        ids.remove_range(..*range.start());
        ids.remove_range(range.end().saturating_add(1)..);
        ids
    }

    /// All the deleted IDs.
    pub fn all(&self) -> RowIds {
        self.within(0..=u64::MAX)
    }

    /// The deleted IDs that are also in `ids`.
    pub fn among(&self, ids: &RowIds) -> RowIds {
        let mut common = RowIds::new();
        for (key, part) in split(ids) {
            self.chunks.get(&key).into_iter().for_each(|chunk| common |= &part & &chunk.0);
        }
        common
    }

    /// The deleted IDs that are not in `earlier`.
    pub fn since(&self, earlier: &Deleted) -> RowIds {
        let mut added = RowIds::new();
        for (key, chunk) in &self.chunks {
            match earlier.chunks.get(key) {
                Some(old) if std::ptr::eq(old, chunk) => {}
                Some(old) => added |= &chunk.0 - &old.0,
                None => added |= &chunk.0,
            }
        }
        added
    }

    /// Whether every ID in `range` is deleted.
    pub(crate) fn covers(&self, range: RangeInclusive<u64>) -> bool {
        let held = self.overlapping(&range).map(|chunk| chunk.range_cardinality(range.clone()));
        held.sum::<u64>() > range.end() - range.start()
    }

    /// The deleted IDs, in chunks of a bounded size.
    pub(crate) fn chunks(&self) -> impl Iterator<Item = &RowIds> {
        self.chunks.values().map(|chunk| &chunk.0)
    }

    /// Adds `ids`. Returns whether all of them were new.
    pub(crate) fn insert(&mut self, ids: &RowIds) -> bool {
        let before = self.count;
        self.change(ids, |old, part| old | part);
        self.count - before == ids.len()
    }

    /// Removes `ids`. Returns whether all of them were present.
    pub(crate) fn remove(&mut self, ids: &RowIds) -> bool {
        let before = self.count;
        self.change(ids, |old, part| old - part);
        before - self.count == ids.len()
    }

    fn change(&mut self, ids: &RowIds, combine: fn(&RowIds, &RowIds) -> RowIds) {
        let empty = RowIds::new();
        for (key, part) in split(ids) {
            let old = self.chunks.get(&key).map_or(&empty, |chunk| &chunk.0);
            let mut new = combine(old, &part);
            self.count = self.count - old.len() + new.len();
            if new.is_empty() {
                self.chunks.remove_mut(&key);
            } else {
                new.optimize();
                self.chunks.insert_mut(key, Chunk(new));
            }
        }
    }

    fn overlapping(&self, range: &RangeInclusive<u64>) -> impl Iterator<Item = &RowIds> {
        let keys = range.start() >> CHUNK_BITS..=range.end() >> CHUNK_BITS;
        self.chunks.range(keys).map(|(_, chunk)| &chunk.0)
    }
}

/// Splits `ids` by chunk. Yields each chunk's key and the IDs that fall into it.
fn split(ids: &RowIds) -> impl Iterator<Item = (u64, RowIds)> {
    let mut rest = ids.iter();
    std::iter::from_fn(move || {
        let first = rest.next()?;
        let last = first | ((1 << CHUNK_BITS) - 1);
        rest.advance_to(last);
        if first != last && ids.contains(last) {
            rest.next();
        }
        Some((first >> CHUNK_BITS, span(first..=last) & ids))
    })
}
