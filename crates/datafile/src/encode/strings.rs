//! Columns of strings and binaries.
//!
//! `DELTA_LENGTH_BYTE_ARRAY` would be faster than `PLAIN`, but releases of Spark up to 4.0.0 cut
//! its values at the wrong places (SPARK-52240).

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use foldhash::HashMap;
use parquet::basic::Encoding;
use parquet::errors::{ParquetError, Result};

use super::bounds;
use super::chunk::Chunk;
use super::dictionary::{Coded, Dictionary, look_up};

/// A value shorter than this is looked up in the dictionary by a key of three `u64`s.
const KEY_BYTES: usize = 24;

/// Values that follow each other in one array, with no null among them.
struct Run<'a> {
    bytes: &'a [u8],
    /// Where each value starts in `bytes`, and then where the last one ends.
    offsets: &'a [i32],
}

impl<'a> Run<'a> {
    /// Where each value starts, and its length.
    fn spans(&self) -> impl ExactSizeIterator<Item = (usize, usize)> + use<'a> {
        self.offsets.windows(2).map(|pair| (pair[0] as usize, (pair[1] - pair[0]) as usize))
    }

    fn values(&self) -> impl Iterator<Item = &'a [u8]> {
        self.spans().map(|(start, length)| &self.bytes[start..start + length])
    }

    fn value_bytes(&self) -> usize {
        (self.offsets[self.offsets.len() - 1] - self.offsets[0]) as usize
    }
}

pub(super) fn encode(arrays: &[&ArrayRef], chunk: Chunk) -> Result<()> {
    let runs = runs_of(arrays);
    let count: usize = runs.iter().map(|run| run.spans().len()).sum();
    let bytes: usize = runs.iter().map(Run::value_bytes).sum();
    if i32::try_from(bytes + 4 * count).is_err() {
        // No reader could take the chunk.
        return Err(ParquetError::General("a row group has over 2 GiB in one column".to_owned()));
    }
    if let Some(coded) = code(&runs, count, bytes, chunk.max_dictionary_bytes()) {
        let mut plain = Vec::new();
        coded.distinct.iter().for_each(|value| write_plain(value, &mut plain));
        let statistics = bounds::of_strings(&chunk, coded.distinct.iter().copied());
        return chunk.write_coded(&coded, plain, statistics);
    }

    let statistics = bounds::of_strings(&chunk, runs.iter().flat_map(Run::values));
    let mut values = runs.iter().flat_map(Run::values);
    chunk.write(Encoding::PLAIN, bytes + 4 * count, statistics, |range, page| {
        values.by_ref().take(range.len()).for_each(|value| write_plain(value, page));
    })
}

fn write_plain(value: &[u8], page: &mut Vec<u8>) {
    page.extend_from_slice(&(value.len() as u32).to_le_bytes());
    page.extend_from_slice(value);
}

fn runs_of<'a>(arrays: &[&'a ArrayRef]) -> Vec<Run<'a>> {
    let mut runs = Vec::with_capacity(arrays.len());
    for array in arrays {
        let (bytes, offsets) = match array.as_string_opt::<i32>() {
            Some(strings) => (strings.value_data(), strings.value_offsets()),
            None => (array.as_binary::<i32>().value_data(), array.as_binary().value_offsets()),
        };
        let run = |(start, end)| Run { bytes, offsets: &offsets[start..=end] };
        match array.nulls() {
            Some(nulls) => runs.extend(nulls.valid_slices().map(run)),
            None => runs.push(Run { bytes, offsets }),
        }
    }
    runs
}

fn code<'a>(
    runs: &[Run<'a>],
    count: usize,
    bytes: usize,
    max_bytes: usize,
) -> Option<Coded<&'a [u8]>> {
    let average = bytes / std::num::NonZero::new(count)?;
    let mut dictionary = Dictionary::new(count, max_bytes / (4 + average));
    let (mut short, mut long) = (ShortCodes::new(count), HashMap::default());
    let (mut codes, mut seen) = (vec![0; count], 0);
    for run in runs {
        for ((start, length), code) in run.spans().zip(&mut codes[seen..]) {
            let value = || &run.bytes[start..start + length];
            let add = || dictionary.add(value(), seen);
            *code = match length < KEY_BYTES {
                true => short.look_up(key(&run.bytes[start..], length), add)?,
                false => look_up(&mut long, value(), add)?,
            };
            seen += 1;
        }
    }
    Some(dictionary.with_codes(codes))
}

type Key = (u64, u64, u64);

/// The codes of short values. A small table with a cheap hash answers for most, before the map.
struct ShortCodes {
    recent: Vec<(Key, u32)>,
    all: HashMap<Key, u32>,
}

impl ShortCodes {
    fn new(count: usize) -> ShortCodes {
        // No value has this key: its last byte is its length.
        let vacant = ((0, 0, u64::MAX), 0);
        ShortCodes {
            recent: vec![vacant; (count / 16).next_power_of_two().min(1024)],
            all: HashMap::default(),
        }
    }

    #[inline(always)]
    fn look_up(&mut self, key: Key, add: impl FnOnce() -> Option<u32>) -> Option<u32> {
        let hash = (key.0 ^ key.1.rotate_left(21) ^ key.2.rotate_left(42))
            .wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let slot = (hash >> 54) as usize & (self.recent.len() - 1);
        let (known, code) = &mut self.recent[slot];
        if *known != key {
            (*known, *code) = (key, look_up(&mut self.all, key, add)?);
        }
        Some(*code)
    }
}

/// The lookup key of a short value: the first `length` of `bytes`, then zeros, then the length.
/// This reads past the value and masks the excess, as a branch on the length would often be
/// mispredicted.
#[inline]
fn key(bytes: &[u8], length: usize) -> Key {
    const MASKS: [[u8; KEY_BYTES]; 2] = [[0xff; KEY_BYTES], [0; KEY_BYTES]];
    let mut padded = [0; KEY_BYTES];
    let bytes = bytes.first_chunk::<KEY_BYTES>().unwrap_or_else(|| {
        padded[..length].copy_from_slice(&bytes[..length]);
        &padded
    });
    let mask = &MASKS.as_flattened()[KEY_BYTES - length..][..KEY_BYTES];
    let word = |index: usize| {
        let of = |bytes: &[u8]| u64::from_le_bytes(bytes.as_chunks().0[index]);
        of(bytes) & of(mask)
    };
    (word(0), word(1), word(2) | (length as u64) << 56)
}
