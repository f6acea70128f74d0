//! Giving each distinct value a code, or finding out early that there are too many.
//!
//! Parquet writers usually try until the dictionary overflows. On unique values that attempt is
//! most of the cost of encoding.

use std::hash::Hash;

use foldhash::HashMap;

/// The most values in a dictionary.
pub(super) const MAX_DISTINCT: usize = 64 << 10;

pub(super) struct Coded<T> {
    pub(super) distinct: Vec<T>,
    pub(super) codes: Vec<u32>,
}

/// Collects the distinct values. The caller keeps the map from value to code, in whatever form
/// suits the type.
pub(super) struct Dictionary<T> {
    distinct: Vec<T>,
    limit: usize,
    /// At this many distinct values, the attempt is abandoned if almost no value has repeated.
    probe: usize,
}

impl<T> Dictionary<T> {
    /// A dictionary for `count` values, of which at most `limit` may be distinct.
    pub(super) fn new(count: usize, limit: usize) -> Dictionary<T> {
        let limit = limit.min(MAX_DISTINCT).min(count / 2);
        Dictionary { distinct: Vec::new(), limit, probe: (count / 16).clamp(64, 2048) }
    }

    /// Adds a new value and returns its code, or `None` to abandon dictionary encoding. `seen` is
    /// how many values came before it, repeats included.
    #[cold]
    pub(super) fn add(&mut self, value: T, seen: usize) -> Option<u32> {
        let code = self.distinct.len();
        // If under 3% of the first 2,048 values are repeats, expect over 30,000 distinct values.
        if code == self.limit || code == self.probe && seen * 97 < code * 100 {
            return None;
        }
        self.distinct.push(value);
        Some(code as u32)
    }

    pub(super) fn with_codes(self, codes: Vec<u32>) -> Coded<T> {
        Coded { distinct: self.distinct, codes }
    }
}

/// The code for `key`, from `add` if it is new.
#[inline(always)]
pub(super) fn look_up<K: Hash + Eq>(
    codes: &mut HashMap<K, u32>,
    key: K,
    add: impl FnOnce() -> Option<u32>,
) -> Option<u32> {
    // Unlike `entry`, `get` is inlined.
    codes.get(&key).copied().or_else(|| Some(*codes.entry(key).or_insert(add()?)))
}
