//! `DELTA_BINARY_PACKED`.
//!
//! ```text
//! | values in a block | miniblocks in a block | count | first value | block | block | ...
//! block: | least delta | a width for each miniblock | each delta less the least, packed |
//! ```
//!
//! Callers must pass values that are close enough together that no difference overflows.

use fearless_simd::{Level, dispatch};

use super::bits::{self, BLOCK};

const MINIBLOCKS: usize = 4;
const DELTAS: usize = MINIBLOCKS * BLOCK;

pub(super) fn write(values: &[i64], out: &mut Vec<u8>) {
    for number in [DELTAS, MINIBLOCKS, values.len()] {
        bits::write_varint(number as u64, out);
    }
    bits::write_zigzag(values.first().copied().unwrap_or(0), out);
    dispatch!(Level::new(), _simd => write_blocks(values, out));
}

/// About how many bits a value takes, judged from the first few blocks.
pub(super) fn bits_per_value(values: &[i64]) -> usize {
    let (sample, mut encoded) = (&values[..values.len().min(4 * DELTAS + 1)], Vec::new());
    write(sample, &mut encoded);
    (8 * encoded.len()).div_ceil(sample.len())
}

#[inline(always)]
fn write_blocks(values: &[i64], out: &mut Vec<u8>) {
    let later = values.get(1..).unwrap_or_default();
    for (before, after) in values.chunks(DELTAS).zip(later.chunks(DELTAS)) {
        let deltas = || before.iter().zip(after).map(|(before, after)| after - before);
        let least = deltas().fold(i64::MAX, i64::min);
        let mut excess = [0; DELTAS];
        for (excess, delta) in excess.iter_mut().zip(deltas()) {
            *excess = (delta - least) as u64;
        }
        bits::write_zigzag(least, out);
        let widths = out.len();
        out.extend([0; MINIBLOCKS]);
        // A miniblock past the last value has a width of 0, and so takes no bytes.
        for (index, miniblock) in excess.as_chunks::<BLOCK>().0.iter().enumerate() {
            let width = bits::width_of(miniblock.iter().fold(0, |all, value| all | value));
            out[widths + index] = width;
            bits::pack_wide(miniblock, width, out);
        }
    }
}
