//! Reading the repeated and bit-packed runs that `encode::hybrid` describes.

use bitpacking::{BitPacker, BitPacker1x};

const BLOCK: usize = BitPacker1x::BLOCK_LEN;

/// Appends `count` values of `width` bits. `None` if the bytes do not hold them.
pub(super) fn read(mut bytes: &[u8], width: u8, count: usize, out: &mut Vec<u32>) -> Option<()> {
    (1..=32).contains(&width).then_some(())?;
    let end = out.len() + count;
    while out.len() < end {
        let (header, missing) = (take_varint(&mut bytes)?, end - out.len());
        if header & 1 == 0 {
            let value = bytes.split_off(..usize::from(width).div_ceil(8))?;
            let value = value.iter().rfold(0, |value, byte| value << 8 | u32::from(*byte));
            out.resize(out.len() + missing.min(header >> 1), value);
        } else {
            let eights = missing.div_ceil(8).min(header >> 1);
            let end = out.len() + missing.min(8 * eights);
            unpack(bytes.split_off(..eights * usize::from(width))?, width, out);
            out.truncate(end);
        }
    }
    Some(())
}

/// Unpacks values onto `out` in whole blocks. The last block is padded with zeros.
fn unpack(packed: &[u8], width: u8, out: &mut Vec<u32>) {
    let (start, blocks) = (out.len(), packed.chunks(BLOCK / 8 * usize::from(width)));
    out.resize(start + blocks.len() * BLOCK, 0);
    for (packed, values) in blocks.zip(out[start..].chunks_mut(BLOCK)) {
        let mut padded = [0; 4 * BLOCK];
        padded[..packed.len()].copy_from_slice(packed);
        BitPacker1x::new().decompress(&padded, values, width);
    }
}

fn take_varint(bytes: &mut &[u8]) -> Option<usize> {
    let last = bytes.iter().take(4).position(|byte| *byte < 0x80)?;
    let sevens = bytes.split_off(..=last)?.iter();
    Some(sevens.rfold(0, |value, byte| value << 7 | usize::from(byte & 0x7f)))
}
