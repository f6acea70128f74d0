//! Columns that Parquet stores as integers or floats.
//!
//! Every type is first converted to one form: each value's stored bits, sign-extended to an `i64`.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType};
use arrow_schema::DataType;
use arrow_schema::TimeUnit::Nanosecond;
use fearless_simd::{Level, dispatch};
use foldhash::HashMap;
use parquet::basic::{Encoding, Type};
use parquet::errors::Result;

use super::chunk::Chunk;
use super::dictionary::{Coded, Dictionary, MAX_DISTINCT, look_up};
use super::{bounds, delta};

pub(super) fn encode(arrays: &[&ArrayRef], chunk: Chunk) -> Result<()> {
    let (values, physical) = (gather(arrays), chunk.leaf.physical_type());
    let width = if matches!(physical, Type::INT32 | Type::FLOAT) { 4 } else { 8 };
    let range = dispatch!(Level::new(), _simd => range_of(&values));
    let statistics = bounds::of_numbers(&chunk, &values, range);

    // Readers differ on deltas that overflow, and those save nothing anyway.
    let is_narrow = range.is_some_and(|(min, max)| max.abs_diff(min) >> (8 * width - 2) == 0);
    let delta_bits = (is_narrow && matches!(physical, Type::INT32 | Type::INT64))
        .then(|| delta::bits_per_value(&values))
        .filter(|bits| *bits < 8 * width);
    let direct_bits = values.len() * delta_bits.unwrap_or(8 * width);
    let pays =
        |code_bits: &usize| values.len() * code_bits + ((8 * width) << code_bits) < direct_bits;
    let most_distinct = MAX_DISTINCT.min(chunk.max_dictionary_bytes() / width);
    let limit = (1..=most_distinct.ilog2() as usize).rfind(pays).map(|code_bits| 1 << code_bits);

    if let Some(coded) = range.zip(limit).and_then(|(range, limit)| code(&values, range, limit)) {
        let mut plain = Vec::new();
        write_plain(&coded.distinct, width, &mut plain);
        chunk.write_coded(&coded, plain, statistics)
    } else if delta_bits.is_some() {
        chunk.write(Encoding::DELTA_BINARY_PACKED, direct_bits / 8, statistics, |range, page| {
            delta::write(&values[range], page);
        })
    } else {
        chunk.write(Encoding::PLAIN, direct_bits / 8, statistics, |range, page| {
            write_plain(&values[range], width, page);
        })
    }
}

/// The values that are not null.
fn gather(arrays: &[&ArrayRef]) -> Vec<i64> {
    match arrays[0].data_type() {
        DataType::Int8 => gather_as::<Int8Type>(arrays, i64::from),
        DataType::Int16 => gather_as::<Int16Type>(arrays, i64::from),
        DataType::Int32 => gather_as::<Int32Type>(arrays, i64::from),
        DataType::Int64 => gather_as::<Int64Type>(arrays, i64::from),
        DataType::UInt8 => gather_as::<UInt8Type>(arrays, i64::from),
        DataType::UInt16 => gather_as::<UInt16Type>(arrays, i64::from),
        DataType::UInt32 => gather_as::<UInt32Type>(arrays, |it| (it as i32).into()),
        DataType::UInt64 => gather_as::<UInt64Type>(arrays, |it| it as i64),
        DataType::Float32 => gather_as::<Float32Type>(arrays, |it| (it.to_bits() as i32).into()),
        DataType::Float64 => gather_as::<Float64Type>(arrays, |it| it.to_bits() as i64),
        DataType::Decimal128(..) => gather_as::<Decimal128Type>(arrays, |it| it as i64),
        DataType::Date32 => gather_as::<Date32Type>(arrays, i64::from),
        DataType::Time64(_) => gather_as::<Time64MicrosecondType>(arrays, i64::from),
        DataType::Duration(Nanosecond) => gather_as::<DurationNanosecondType>(arrays, i64::from),
        DataType::Duration(_) => gather_as::<DurationMicrosecondType>(arrays, i64::from),
        DataType::Timestamp(Nanosecond, _) => {
            gather_as::<TimestampNanosecondType>(arrays, i64::from)
        }
        DataType::Timestamp(..) => gather_as::<TimestampMicrosecondType>(arrays, i64::from),
        other => unreachable!("{other} is not a stored type of number"),
    }
}

fn gather_as<T: ArrowPrimitiveType>(
    arrays: &[&ArrayRef],
    stored: impl Fn(T::Native) -> i64,
) -> Vec<i64> {
    let mut all = Vec::with_capacity(arrays.iter().map(|array| array.len()).sum());
    for array in arrays {
        let values: &[T::Native] = array.as_primitive::<T>().values();
        match array.nulls() {
            Some(nulls) => all.extend(nulls.valid_indices().map(|row| stored(values[row]))),
            None => all.extend(values.iter().map(|value| stored(*value))),
        }
    }
    all
}

#[inline(always)]
fn range_of(values: &[i64]) -> Option<(i64, i64)> {
    let first = *values.first()?;
    Some(values.iter().fold((first, first), |(min, max), it| (min.min(*it), max.max(*it))))
}

/// Dictionary-encodes the values, or returns `None` if too many are distinct. Values in a narrow
/// range are looked up in an array, which needs no hashing.
fn code(values: &[i64], (min, max): (i64, i64), limit: usize) -> Option<Coded<i64>> {
    let (mut dictionary, mut codes) = (Dictionary::new(values.len(), limit), vec![0; values.len()]);
    let rows = codes.iter_mut().zip(values).enumerate();
    if max.abs_diff(min) < (4 * values.len()).min(MAX_DISTINCT) as u64 {
        const UNSEEN: u32 = u32::MAX;
        let mut table = vec![UNSEEN; (max - min) as usize + 1];
        for (seen, (code, value)) in rows {
            let slot = &mut table[(value - min) as usize];
            if *slot == UNSEEN {
                *slot = dictionary.add(*value, seen)?;
            }
            *code = *slot;
        }
    } else {
        let mut table = HashMap::default();
        for (seen, (code, value)) in rows {
            *code = look_up(&mut table, *value, || dictionary.add(*value, seen))?;
        }
    }
    Some(dictionary.with_codes(codes))
}

fn write_plain(values: &[i64], width: usize, out: &mut Vec<u8>) {
    match width {
        4 => out.extend(values.iter().flat_map(|value| (*value as i32).to_le_bytes())),
        _ => out.extend(values.iter().flat_map(|value| value.to_le_bytes())),
    }
}
