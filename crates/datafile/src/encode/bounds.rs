//! The lowest and the highest value of a chunk, in the order that Parquet gives its type.

use parquet::basic::{ConvertedType, SortOrder, Type};
use parquet::data_type::ByteArray;
use parquet::file::statistics::Statistics;

use super::chunk::Chunk;

/// Longer bounds are cut, so that long values do not swell the footer.
const MAX_BOUND_BYTES: usize = 64;

/// The statistics of a numeric chunk. `values` holds the stored bits of each value, and `signed` is
/// their range as signed integers.
pub(super) fn of_numbers(chunk: &Chunk, values: &[i64], signed: Option<(i64, i64)>) -> Statistics {
    let integers = || match (chunk.leaf.sort_order(), signed) {
        (SortOrder::UNSIGNED, Some((..0, _))) => range_by(values.iter(), |bits| bits as u64),
        _ => signed,
    };
    match chunk.leaf.physical_type() {
        Type::FLOAT => {
            let float = |bits| f32::from_bits(bits as u32);
            let (range, nans) = of_floats(values, |bits| float(bits).is_nan());
            chunk.statistics(both(range, float)).with_nan_count(Some(nans)).into()
        }
        Type::DOUBLE => {
            let float = |bits| f64::from_bits(bits as u64);
            let (range, nans) = of_floats(values, |bits| float(bits).is_nan());
            chunk.statistics(both(range, float)).with_nan_count(Some(nans)).into()
        }
        Type::INT32 => chunk.statistics(both(integers(), |bits| bits as i32)).into(),
        _ => chunk.statistics(integers()).into(),
    }
}

/// The range of the values other than NaN, in IEEE 754's total order, and the number of NaNs.
fn of_floats(values: &[i64], is_nan: impl Fn(i64) -> bool) -> (Option<(i64, i64)>, u64) {
    let numbers = values.iter().filter(|bits| !is_nan(**bits));
    let nans = values.len() - numbers.clone().count();
    // Of two negative floats, the one with the greater bits is the lesser.
    (range_by(numbers, |bits| bits ^ (bits >> 63 & i64::MAX)), nans as u64)
}

fn range_by<'a, K: Ord>(
    values: impl Iterator<Item = &'a i64>,
    key: impl Fn(i64) -> K,
) -> Option<(i64, i64)> {
    values.map(|value| (*value, *value)).reduce(|(min, max), (value, _)| {
        let min = if key(value) < key(min) { value } else { min };
        (min, if key(value) > key(max) { value } else { max })
    })
}

fn both<T>(range: Option<(i64, i64)>, convert: impl Fn(i64) -> T) -> Option<(T, T)> {
    range.map(|(min, max)| (convert(min), convert(max)))
}

pub(super) fn of_strings<'a>(
    chunk: &Chunk,
    mut values: impl Iterator<Item = &'a [u8]>,
) -> Statistics {
    let Some(first) = values.next() else { return chunk.statistics::<ByteArray>(None).into() };
    let (mut min, mut max, mut between) = (first, first, (prefix(first), prefix(first)));
    values.for_each(|value| {
        // For nearly every value, the first eight bytes show that it lies between the bounds.
        if !(between.0 < prefix(value) && prefix(value) < between.1) {
            (min, max) = (min.min(value), max.max(value));
            between = (prefix(min), prefix(max));
        }
    });
    let (low, high) = match chunk.leaf.converted_type() {
        ConvertedType::UTF8 => cut_text(min, max),
        _ => cut_bytes(min, max),
    };
    let (is_min, is_max) = (low == min, high == max);
    let statistics = chunk.statistics::<ByteArray>(Some((low.into(), high.into())));
    statistics.with_min_is_exact(is_min).with_max_is_exact(is_max).into()
}

/// The first eight bytes of a value, as a number. A lesser prefix means a lesser value.
#[inline]
fn prefix(value: &[u8]) -> u64 {
    let padded = || std::array::from_fn(|at| value.get(at).copied().unwrap_or(0));
    u64::from_be_bytes(value.first_chunk().copied().unwrap_or_else(padded))
}

/// Truncates `min` and `max` to bounds that still enclose them. The upper bound is truncated and
/// then incremented. If it cannot be incremented, it is kept whole.
fn cut_bytes(min: &[u8], max: &[u8]) -> (Vec<u8>, Vec<u8>) {
    let kept = max.get(..MAX_BOUND_BYTES).filter(|kept| kept.len() < max.len());
    let raised = kept.and_then(|kept| {
        let last = kept.iter().rposition(|byte| *byte < u8::MAX)?;
        Some([&kept[..last], &[kept[last] + 1]].concat())
    });
    (min[..min.len().min(MAX_BOUND_BYTES)].to_vec(), raised.unwrap_or_else(|| max.to_vec()))
}

/// Like [`cut_bytes`], but on whole characters, because the bounds of text must be valid UTF-8.
fn cut_text(min: &[u8], max: &[u8]) -> (Vec<u8>, Vec<u8>) {
    let cut = |text: &[u8]| {
        let first = text[..text.len().min(MAX_BOUND_BYTES)].utf8_chunks().next();
        first.map_or(String::new(), |chunk| chunk.valid().to_owned())
    };
    let kept = Some(cut(max)).filter(|kept| kept.len() < max.len());
    let raised = kept.and_then(|kept| {
        let next = |(at, last): (usize, char)| Some((at, (last..=char::MAX).nth(1)?));
        let (at, next) = kept.char_indices().rev().find_map(next)?;
        Some(format!("{}{next}", &kept[..at]).into_bytes())
    });
    (cut(min).into_bytes(), raised.unwrap_or_else(|| max.to_vec()))
}
