//! Bit packing and varints, which Parquet's encodings are made of.

use bitpacking::{BitPacker, BitPacker1x};

/// How many values are packed at once. At any width they fill whole bytes.
pub(super) const BLOCK: usize = BitPacker1x::BLOCK_LEN;

/// The bits that `value` needs.
pub(super) fn width_of(value: u64) -> u8 {
    (u64::BITS - value.leading_zeros()) as u8
}

/// Packs values that fit in `width` bits. The first value goes in the lowest bits.
pub(super) fn pack(block: &[u32; BLOCK], width: u8, out: &mut Vec<u8>) {
    let start = out.len();
    // Zeroing a fixed length needs no call to `memset`.
    out.extend_from_slice(&[0; 4 * BLOCK]);
    let bytes = BitPacker1x::new().compress(block, &mut out[start..], width);
    out.truncate(start + bytes);
}

/// Like [`pack`], for any width up to 64.
#[inline(always)]
pub(super) fn pack_wide(block: &[u64; BLOCK], width: u8, out: &mut Vec<u8>) {
    if width <= 32 {
        return pack(&block.map(|value| value as u32), width, out);
    }
    let (mut pending, mut bits) = (0_u128, 0);
    for value in block {
        pending |= u128::from(*value) << bits;
        bits += usize::from(width);
        if bits >= 64 {
            out.extend((pending as u64).to_le_bytes());
            (pending, bits) = (pending >> 64, bits - 64);
        }
    }
    out.extend(&pending.to_le_bytes()[..bits / 8]);
}

pub(super) fn write_varint(mut value: u64, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

pub(super) fn write_zigzag(value: i64, out: &mut Vec<u8>) {
    write_varint((value << 1 ^ value >> 63) as u64, out);
}
