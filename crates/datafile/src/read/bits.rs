//! Reading what `encode::bits` writes.

use bitpacking::{BitPacker, BitPacker1x};

/// How many values are unpacked at once. At any width they fill whole bytes.
pub(super) const BLOCK: usize = BitPacker1x::BLOCK_LEN;

/// Unpacks a block of at most 32 bits a value. Bytes that `packed` lacks count as zeros.
pub(super) fn unpack(packed: &[u8], width: u8, block: &mut [u32; BLOCK]) {
    if packed.len() >= BLOCK / 8 * usize::from(width) {
        BitPacker1x::new().decompress(packed, block, width);
    } else {
        let mut padded = [0; 4 * BLOCK];
        padded[..packed.len()].copy_from_slice(packed);
        BitPacker1x::new().decompress(&padded, block, width);
    }
}

/// Like [`unpack`], for a width from 1 to 64.
pub(super) fn unpack_wide(packed: &[u8], width: u8) -> [u64; BLOCK] {
    let mut padded = [0; 8 * BLOCK + 16];
    padded[..packed.len()].copy_from_slice(packed);
    std::array::from_fn(|at| {
        let bit = at * usize::from(width);
        let word = padded[bit / 8..].first_chunk().map_or(0, |it| u128::from_le_bytes(*it));
        (word >> (bit % 8)) as u64 & u64::MAX >> (64 - width)
    })
}

pub(super) fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    let last = bytes.iter().take(10).position(|byte| *byte < 0x80)?;
    let sevens = bytes.split_off(..=last)?.iter();
    Some(sevens.rfold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)))
}

pub(super) fn take_zigzag(bytes: &mut &[u8]) -> Option<i64> {
    take_varint(bytes).map(|it| (it >> 1) as i64 ^ -(it as i64 & 1))
}
