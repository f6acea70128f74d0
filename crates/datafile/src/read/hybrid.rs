//! Reading the repeated and bit-packed runs that `encode::hybrid` describes.

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};

use super::bits::{self, BLOCK};

enum Run<'a> {
    Repeated(u32),
    Packed(&'a [u8]),
}

/// Appends `count` values of `width` bits. `None` if the bytes do not hold them.
pub(super) fn read(mut bytes: &[u8], width: u8, count: usize, out: &mut Vec<u32>) -> Option<()> {
    (1..=32).contains(&width).then_some(())?;
    let end = out.len() + count;
    while out.len() < end {
        let start = out.len();
        match take_run(&mut bytes, width, end - start)? {
            (Run::Repeated(value), count) => out.resize(start + count, value),
            (Run::Packed(packed), count) => {
                out.resize(start + count.next_multiple_of(BLOCK), 0);
                let packed = packed.chunks(BLOCK / 8 * usize::from(width));
                for (packed, block) in packed.zip(out[start..].as_chunks_mut().0) {
                    bits::unpack(packed, width, block);
                }
                out.truncate(start + count);
            }
        }
    }
    Some(())
}

/// Reads `count` values of one bit.
pub(super) fn read_bits(mut bytes: &[u8], count: usize) -> Option<BooleanBuffer> {
    let mut out = BooleanBufferBuilder::new(count);
    while out.len() < count {
        match take_run(&mut bytes, 1, count - out.len())? {
            (Run::Repeated(value), count) => out.append_n(count, value > 0),
            (Run::Packed(packed), count) => out.append_packed_range(0..count, packed),
        }
    }
    Some(out.finish())
}

/// Consumes a run, and returns it with its number of values, which is at most `most`.
fn take_run<'a>(bytes: &mut &'a [u8], width: u8, most: usize) -> Option<(Run<'a>, usize)> {
    let (header, width) = (bits::take_varint(bytes)? as usize, usize::from(width));
    if header & 1 == 0 {
        let value = bytes.split_off(..width.div_ceil(8))?;
        let value = value.iter().rfold(0, |value, byte| value << 8 | u32::from(*byte));
        return Some((Run::Repeated(value), most.min(header >> 1)));
    }
    let eights = most.div_ceil(8).min(header >> 1);
    Some((Run::Packed(bytes.split_off(..eights * width)?), most.min(8 * eights)))
}
