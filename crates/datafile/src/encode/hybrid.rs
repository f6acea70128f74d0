//! Parquet's RLE/bit-packing hybrid encoding, for levels and for dictionary codes.
//!
//! ```text
//! repeated: | varint: count << 1      | the value, in whole bytes |
//! packed:   | varint: eights << 1 | 1 | eights * 8 values         |
//! ```

use arrow_buffer::BooleanBuffer;

use super::bits::{self, BLOCK};

/// Writes a page's codes, which index a dictionary of `distinct` values. Only whole blocks become
/// repeated runs: shorter runs save little, and finding them takes a branch for every value.
pub(super) fn write_codes(codes: &[u32], distinct: usize, out: &mut Vec<u8>) {
    let width = bits::width_of(distinct as u64 - 1).max(1);
    out.push(width);
    let (blocks, rest) = codes.as_chunks::<BLOCK>();
    let repeated = |block: &[u32; BLOCK]| {
        (block.iter().fold(0, |differs, code| differs | (code ^ block[0])) == 0).then_some(block[0])
    };
    let kinds: Vec<_> = blocks.iter().map(repeated).collect();
    let mut blocks = blocks.iter();
    for run in kinds.chunk_by(PartialEq::eq) {
        match run[0] {
            Some(code) => {
                write_repeat(code, run.len() * BLOCK, width, out);
                blocks.nth(run.len() - 1);
            }
            None => {
                start_packed(run.len() * BLOCK, out);
                blocks.by_ref().take(run.len()).for_each(|block| bits::pack(block, width, out));
            }
        }
    }
    if !rest.is_empty() {
        start_packed(rest.len(), out);
        let end = out.len() + rest.len().div_ceil(8) * usize::from(width);
        bits::pack(&std::array::from_fn(|at| rest.get(at).map_or(0, |code| *code)), width, out);
        out.truncate(end);
    }
}

pub(super) fn write_repeat(value: u32, count: usize, width: u8, out: &mut Vec<u8>) {
    bits::write_varint((count as u64) << 1, out);
    out.extend(&value.to_le_bytes()[..usize::from(width).div_ceil(8)]);
}

/// Writes one bit-packed run. Arrow's bit order is Parquet's, so the bits are copied as they are.
pub(super) fn write_bits(values: &BooleanBuffer, out: &mut Vec<u8>) {
    start_packed(values.len(), out);
    let end = out.len() + values.len().div_ceil(8);
    out.extend(values.bit_chunks().iter_padded().flat_map(u64::to_le_bytes));
    out.truncate(end);
}

fn start_packed(count: usize, out: &mut Vec<u8>) {
    bits::write_varint((count.div_ceil(8) as u64) << 1 | 1, out);
}
