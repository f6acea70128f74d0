//! Finding which rows of a batch have IDs in a set.

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use tablehold_manifest::{RowIds, span};

/// A bitmap of a batch's range of IDs is used only if it has at most this many bits for each row.
const MAX_BITS_PER_ROW: u64 = 64;

/// Whether each of `ids` is in `set`.
///
/// A batch's IDs are nearly always close together. The set's members in that range are then copied
/// to a plain bitmap, which is many times quicker to ask than the set.
pub(crate) fn members(ids: &[i64], set: &RowIds) -> BooleanBuffer {
    let (low, high) = ids
        .iter()
        .fold((u64::MAX, 0), |(low, high), id| (low.min(*id as u64), high.max(*id as u64)));
    if ids.is_empty() || high - low >= MAX_BITS_PER_ROW * ids.len() as u64 {
        return BooleanBuffer::collect_bool(ids.len(), |row| set.contains(ids[row] as u64));
    }

    let mut bits = BooleanBufferBuilder::new(0);
    bits.append_n((high - low + 1) as usize, false);
    for id in span(low..=high) & set {
        bits.set_bit((id - low) as usize, true);
    }
    BooleanBuffer::collect_bool(ids.len(), |row| bits.get_bit((ids[row] as u64 - low) as usize))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_the_set_however_the_ids_lie() {
        let set = RowIds::from_iter([0, 3, 4, 70_000, 1 << 32, (1 << 32) + 2, 1 << 62]);
        let far = 1 << 32;
        for ids in [
            &[][..],
            &[4, 2, 3],
            &[5, 6],
            &[0, 70_000, 1],
            &[far - 1, far, far + 1, far + 2],
            &[1 << 40],
        ] {
            let expected = Vec::from_iter(ids.iter().map(|id| set.contains(*id as u64)));
            assert_eq!(Vec::from_iter(&members(ids, &set)), expected, "{ids:?}");
        }
    }
}
