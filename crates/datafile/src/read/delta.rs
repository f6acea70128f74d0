//! Reading the blocks that `encode::delta` describes.

use super::bits::{self, BLOCK};

/// Appends the first `count` values of a page. `None` if the bytes do not hold them.
pub(super) fn read(mut bytes: &[u8], count: usize, out: &mut Vec<i64>) -> Option<()> {
    let [deltas, miniblocks, all] = [(); 3].map(|()| bits::take_varint(&mut bytes));
    let miniblocks = miniblocks? as usize;
    if miniblocks.checked_mul(BLOCK)? != deltas? as usize || (all? as usize) < count {
        return None;
    }
    let (mut last, end) = (bits::take_zigzag(&mut bytes)?, out.len() + count);
    out.reserve(count + BLOCK);
    out.push(last);
    let mut block = [0; BLOCK];
    while out.len() < end {
        let least = bits::take_zigzag(&mut bytes)?;
        for &width in bytes.split_off(..miniblocks)? {
            let packed = bytes.split_off(..BLOCK / 8 * usize::from(width))?;
            last = match width {
                0..=32 => {
                    bits::unpack(packed, width, &mut block);
                    add_up(last, least, &block, out)
                }
                33..=64 => add_up(last, least, &bits::unpack_wide(packed, width), out),
                _ => return None,
            };
            if out.len() >= end {
                break;
            }
        }
    }
    out.truncate(end);
    Some(())
}

/// Appends the values that follow `last`, and returns the last of them.
fn add_up<T: Copy + Into<u64>>(
    mut last: i64,
    least: i64,
    excesses: &[T; BLOCK],
    out: &mut Vec<i64>,
) -> i64 {
    // The closure owns the sum. One that borrows it keeps it in memory, and is several times slower.
    out.extend(excesses.iter().map(move |excess| {
        last = last.wrapping_add(least.wrapping_add_unsigned((*excess).into()));
        last
    }));
    out[out.len() - 1]
}
