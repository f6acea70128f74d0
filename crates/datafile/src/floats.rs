//! Metadata for float columns that older readers accept, and prune by correctly.
//!
//! The `parquet` crate always declares a float's bounds to be in `IEEE_754_TOTAL_ORDER`. Readers
//! that predate that order, such as Polars 1.41, refuse the whole file. So the footer is patched to
//! say `TYPE_ORDER`, and the bounds are adjusted to follow that order's rules.

use std::ops::Neg;

use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::{Statistics, ValueStatistics};

/// A column's order in Thrift's compact protocol: a union's field 1 or 2, which is an empty struct.
const TYPE_ORDER: [u8; 3] = [0x1c, 0, 0];
const TOTAL_ORDER: [u8; 3] = [0x2c, 0, 0];

/// What follows the list of orders: the end of the metadata, its length, and the magic.
const BYTES_AFTER_ORDERS: usize = 1 + 4 + 4;

/// Sets every column's order to `TYPE_ORDER`. `bytes` must end with the footer of a file that has
/// `leaves` leaf columns.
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

/// The chunk's metadata, with float bounds that are valid in `TYPE_ORDER`.
pub(crate) fn with_type_ordered_bounds(chunk: ColumnChunkMetaData) -> Result<ColumnChunkMetaData> {
    let statistics = match chunk.statistics() {
        Some(Statistics::Float(floats)) => Statistics::Float(type_ordered(floats)),
        Some(Statistics::Double(floats)) => Statistics::Double(type_ordered(floats)),
        _ => return Ok(chunk),
    };
    chunk.into_builder().set_statistics(statistics).build()
}

/// Applies the rules of `TYPE_ORDER`: a bound of zero covers both -0.0 and 0.0, and no bound is
/// NaN. A chunk with a NaN gets no upper bound. SQL engines treat NaN as the greatest value, so an
/// upper bound would make them skip the chunk wrongly.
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
