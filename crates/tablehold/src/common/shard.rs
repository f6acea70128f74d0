//! The shard of a key: `pmod(hash(key), shards)`, with Spark's `hash()`.
//!
//! The hash is 32-bit Murmur3 with the seed 42. Each column's hash seeds the next column's, and a
//! null leaves the hash unchanged. No Murmur3 library will do, because Spark mixes each of the last
//! one to three bytes as a block of its own.

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float64Type, Int64Type, *};
use arrow_array::{ArrayAccessor, ArrayRef};
use arrow_schema::DataType;
use tablehold_manifest::ShardId;

pub(crate) fn shards_of(key: &[ArrayRef], shards: u32) -> Vec<ShardId> {
    let shard = |hash: u32| ShardId((hash as i32).rem_euclid(shards as i32) as u32);
    hashes(key).into_iter().map(shard).collect()
}

fn hashes(key: &[ArrayRef]) -> Vec<u32> {
    let mut hashes = vec![42; key.first().map_or(0, |column| column.len())];
    for column in key {
        macro_rules! chain {
            ($type:ty, $hash:expr) => {
                chain(&mut hashes, column.as_primitive::<$type>(), $hash)
            };
        }
        match column.data_type() {
            DataType::Boolean => chain(&mut hashes, column.as_boolean(), int),
            DataType::Int8 => chain!(Int8Type, int),
            DataType::Int16 => chain!(Int16Type, int),
            DataType::Int32 => chain!(Int32Type, int),
            DataType::Date32 => chain!(Date32Type, int),
            DataType::Int64 => chain!(Int64Type, long),
            DataType::Timestamp(..) => chain!(TimestampMicrosecondType, long),
            // Java gives every NaN one pattern of bits, and adding 0.0 turns -0.0 into 0.0.
            DataType::Float32 => chain!(Float32Type, |value: f32, seed| {
                int(if value.is_nan() { 0x7fc0_0000 } else { (value + 0.0).to_bits() as i32 }, seed)
            }),
            DataType::Float64 => chain!(Float64Type, |value: f64, seed| {
                long(
                    if value.is_nan() { 0x7ff8 << 48 } else { (value + 0.0).to_bits() as i64 },
                    seed,
                )
            }),
            DataType::Decimal128(..=18, _) => {
                chain!(Decimal128Type, |it, seed| long(it as i64, seed))
            }
            DataType::Decimal128(..) => chain!(Decimal128Type, big_integer),
            DataType::Utf8 => {
                chain(&mut hashes, column.as_string::<i32>(), |it, seed| {
                    bytes(it.as_bytes(), seed)
                });
            }
            DataType::Binary => chain(&mut hashes, column.as_binary::<i32>(), bytes),
            other => unreachable!("a valid definition has no shard key of type {other}"),
        }
    }
    hashes
}

fn chain<A: ArrayAccessor>(hashes: &mut [u32], column: A, hash: impl Fn(A::Item, u32) -> u32) {
    for (row, seed) in hashes.iter_mut().enumerate().filter(|(row, _)| column.is_valid(*row)) {
        *seed = hash(column.value(row), *seed);
    }
}

fn int(value: impl Into<i32>, seed: u32) -> u32 {
    finish(mix(seed, value.into() as u32), 4)
}

fn long(value: i64, seed: u32) -> u32 {
    finish(mix(mix(seed, value as u32), (value >> 32) as u32), 8)
}

fn bytes(value: &[u8], seed: u32) -> u32 {
    let (blocks, tail) = value.as_chunks();
    let blocks = blocks.iter().copied().map(u32::from_le_bytes);
    finish(blocks.chain(tail.iter().map(|byte| *byte as i8 as u32)).fold(seed, mix), value.len())
}

/// As Java's `BigInteger.toByteArray`: big-endian, in the fewest bytes that keep the sign.
fn big_integer(value: i128, seed: u32) -> u32 {
    let sign_bits = if value < 0 { value.leading_ones() } else { value.leading_zeros() };
    bytes(&value.to_be_bytes()[(sign_bits as usize - 1) / 8..], seed)
}

fn mix(hash: u32, block: u32) -> u32 {
    let block = block.wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593);
    (hash ^ block).rotate_left(13).wrapping_mul(5).wrapping_add(0xe654_6b64)
}

fn finish(hash: u32, length: usize) -> u32 {
    let hash = hash ^ length as u32;
    let hash = (hash ^ hash >> 16).wrapping_mul(0x85eb_ca6b);
    let hash = (hash ^ hash >> 13).wrapping_mul(0xc2b2_ae35);
    hash ^ hash >> 16
}

#[cfg(test)]
mod tests {
    use arrow_array::StringArray;
    use serde_json::Value;

    use super::*;

    /// Computed by Spark 4.3.
    const SPARK: &str = include_str!("spark-hashes.jsonl");

    fn column(part: &Value) -> ArrayRef {
        let type_name = part["type"].as_str().unwrap();
        let type_name = if type_name == "float" { "float32" } else { type_name };
        let schema = tablehold_expr::parse_schema(&format!("k {type_name}")).unwrap();
        let text = StringArray::from(vec![part["value"].as_str()]);
        arrow_cast::cast(&text, schema.field(0).data_type()).unwrap()
    }

    #[test]
    fn hashes_and_shards_are_sparks() {
        assert_eq!(SPARK.lines().count(), 45);
        for line in SPARK.lines() {
            let case: Value = serde_json::from_str(line).unwrap();
            let key: Vec<_> = case["key"].as_array().unwrap().iter().map(column).collect();
            assert_eq!(hashes(&key)[0] as i32, case["hash"], "{line}");
            assert_eq!(shards_of(&key, 7)[0].0, case["shard_of_7"], "{line}");
        }
    }
}
