//! The innermost loops of parsing a column. Each takes fields until it meets an unusual one, and
//! returns how many it took.
//!
//! They call nothing and are not inlined, so their state stays in registers.

use std::mem;
use std::ops::Range;

/// The longest field that [`strings`] is asked to take.
pub(super) const LONGEST_STRING: usize = 64;

/// One field of each of some records.
pub(super) struct Run<'a, F> {
    pub(super) bytes: &'a [u8],
    pub(super) fields: F,
}

#[derive(Clone, Copy)]
pub(super) struct Quoting {
    pub(super) quote: Option<u8>,
    /// Whether each quoted field has quotes only at its two ends.
    pub(super) is_plain: bool,
}

/// Fills `values` with the answers of `shortcut`.
#[inline(never)]
pub(super) fn values<T>(
    run: Run<impl Iterator<Item = Range<usize>>>,
    shortcut: &impl Fn(&[u8], Range<usize>) -> Option<T>,
    values: &mut [T],
) -> usize {
    for (row, (field, slot)) in run.fields.zip(values.iter_mut()).enumerate() {
        let Some(value) = shortcut(run.bytes, field) else { return row };
        *slot = value;
    }
    values.len()
}

/// Appends the content of fields of 1 to `WIDTH` bytes to `values`, and fills `ends` with where each
/// ends. It copies exactly `WIDTH` bytes and truncates the excess, so it needs no branch on a length.
#[inline(never)]
pub(super) fn strings<const WIDTH: usize, F: Iterator<Item = Range<usize>>>(
    run: Run<F>,
    Quoting { quote, is_plain }: Quoting,
    values: &mut Vec<u8>,
    ends: &mut [i32],
) -> usize {
    let (mut own, mut taken) = (mem::take(values), 0);
    let quote = quote.map_or(u16::MAX, u16::from);
    for (field, end) in run.fields.zip(ends) {
        let length = field.end.wrapping_sub(field.start);
        let Some(padded) = run.bytes.get(field.start..field.start + WIDTH + 1) else { break };
        let quotes = usize::from(u16::from(padded[0]) == quote);
        let has_room = own.capacity() - own.len() >= WIDTH;
        if !(1..=WIDTH).contains(&length) || quotes > usize::from(is_plain) || !has_room {
            break;
        }
        let length = own.len() + length - 2 * quotes;
        own.extend_from_slice(&padded[quotes..][..WIDTH]);
        own.truncate(length);
        (*end, taken) = (length as i32, taken + 1);
    }
    *values = own;
    taken
}
