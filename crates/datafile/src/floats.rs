//! Describing columns of floats so that older readers take them, and filter them rightly.
//!
//! The `parquet` crate says that a float's bounds are in `IEEE_754_TOTAL_ORDER`, and has no option
//! not to. Readers from before that order, such as Polars 1.41, refuse the whole file. So the footer
//! is changed to say `TYPE_ORDER`, and the bounds keep the rules of that.

use std::ops::Neg;

use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::{Statistics, ValueStatistics};

/// A column's order in Thrift's compact protocol: a union's field 1 or 2, which is an empty struct.
const TYPE_ORDER: [u8; 3] = [0x1c, 0, 0];
const TOTAL_ORDER: [u8; 3] = [0x2c, 0, 0];

/// What follows the list of orders: the end of the metadata, its length, and the magic.
const BYTES_AFTER_ORDERS: usize = 1 + 4 + 4;

/// Gives every column `TYPE_ORDER`, in bytes that end with the footer of a file of so many leaves.
pub(crate) fn set_type_order(bytes: &mut [u8], leaves: usize) -> Result<()> {
    let start = bytes.len().checked_sub(leaves * TYPE_ORDER.len() + BYTES_AFTER_ORDERS);
    let orders = start.map(|start| &mut bytes[start..].as_chunks_mut().0[..leaves]);
    match orders {
        Some(orders) if orders.iter().all(|it| [TYPE_ORDER, TOTAL_ORDER].contains(it)) => {
            orders.fill(TYPE_ORDER);
            Ok(())
        }
        _ => {
            Err(ParquetError::General("the footer does not end in its columns' orders".to_owned()))
        }
    }
}

/// The same chunk, with bounds that hold in `TYPE_ORDER`.
pub(crate) fn with_type_ordered_bounds(chunk: ColumnChunkMetaData) -> Result<ColumnChunkMetaData> {
    let statistics = match chunk.statistics() {
        Some(Statistics::Float(floats)) => Statistics::Float(type_ordered(floats)),
        Some(Statistics::Double(floats)) => Statistics::Double(type_ordered(floats)),
        _ => return Ok(chunk),
    };
    chunk.into_builder().set_statistics(statistics).build()
}

/// A bound of zero takes in both zeros, and no bound is NaN. A chunk with a NaN has no upper bound:
/// to SQL engines NaN is the greatest value, and they would skip the chunk that holds it.
fn type_ordered<T>(floats: &ValueStatistics<T>) -> ValueStatistics<T>
where
    T: Copy + Default + PartialEq + Neg<Output = T> + Into<f64>,
{
    let bound = |value: &T, zero: T| if *value == zero { zero } else { *value };
    let min = floats.min_opt().filter(|min| !(**min).into().is_nan());
    let max = floats.max_opt().filter(|_| floats.nan_count_opt() == Some(0));
    let (min, max) =
        (min.map(|it| bound(it, -T::default())), max.map(|it| bound(it, T::default())));
    ValueStatistics::new(min, max, None, floats.null_count_opt(), false)
        .with_backwards_compatible_min_max(min.is_some() && max.is_some())
        .with_nan_count(floats.nan_count_opt())
}
