//! How much memory rows take. Arrow's own figure counts a slice as its whole parent, and a repeated
//! value once.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::RunEndIndexType;
use arrow_array::{
    AnyDictionaryArray, Array, GenericListViewArray, OffsetSizeTrait, RecordBatch, RunArray,
    downcast_run_array,
};
use arrow_buffer::ArrowNativeType;
use arrow_schema::DataType;

/// About how many bytes a batch's rows take in their stored types.
pub(crate) fn batch_bytes(batch: &RecordBatch) -> usize {
    total(batch.columns().iter().map(|column| array_bytes(column)))
}

/// The memory that a batch's arrays take, apart from their values. For a few wide rows that is most
/// of the total.
pub(crate) fn overhead_bytes(batch: &RecordBatch) -> usize {
    320 * batch.num_columns()
}

pub(super) fn array_bytes(array: &dyn Array) -> usize {
    bytes(array, 0..array.len())
}

fn bytes(array: &dyn Array, rows: Range<usize>) -> usize {
    let count = rows.len();
    let of_views = |views: &[u128]| total(views[rows.clone()].iter().map(|it| *it as u32 as usize));
    macro_rules! items {
        ($list:expr, $items:ident) => {
            bytes($list.$items(), reach($list.value_offsets(), rows))
        };
    }
    let contents = match array.data_type() {
        DataType::Utf8 => reach(array.as_string::<i32>().value_offsets(), rows).len(),
        DataType::LargeUtf8 => reach(array.as_string::<i64>().value_offsets(), rows).len(),
        DataType::Binary => reach(array.as_binary::<i32>().value_offsets(), rows).len(),
        DataType::LargeBinary => reach(array.as_binary::<i64>().value_offsets(), rows).len(),
        DataType::Utf8View => of_views(array.as_string_view().views()),
        DataType::BinaryView => of_views(array.as_binary_view().views()),
        DataType::FixedSizeBinary(width) => count * *width as usize,
        DataType::List(_) => items!(array.as_list::<i32>(), values),
        DataType::LargeList(_) => items!(array.as_list::<i64>(), values),
        DataType::Map(..) => items!(array.as_map(), entries),
        DataType::ListView(_) => list_view_bytes(array.as_list_view::<i32>(), rows),
        DataType::LargeListView(_) => list_view_bytes(array.as_list_view::<i64>(), rows),
        DataType::FixedSizeList(_, width) => {
            let (items, width) = (array.as_fixed_size_list().values(), *width as usize);
            bytes(items, rows.start * width..rows.end * width)
        }
        // These have no offsets of their own.
        DataType::Struct(_) => {
            return total(array.as_struct().columns().iter().map(|it| bytes(it, rows.clone())));
        }
        DataType::Dictionary(..) => {
            return dictionary_bytes(array.slice(rows.start, count).as_any_dictionary());
        }
        DataType::RunEndEncoded(..) => {
            return downcast_run_array!(array => run_bytes(array, rows), _ => count);
        }
        flat => return count * flat.primitive_width().unwrap_or(1),
    };
    contents.saturating_add(count * size_of::<i32>())
}

/// The bytes or the items that some rows have.
fn reach<O: OffsetSizeTrait>(offsets: &[O], rows: Range<usize>) -> Range<usize> {
    offsets[rows.start].as_usize()..offsets[rows.end].as_usize()
}

fn list_view_bytes<O: OffsetSizeTrait>(
    list: &GenericListViewArray<O>,
    rows: Range<usize>,
) -> usize {
    total(rows.map(|row| {
        let start = list.value_offset(row).as_usize();
        bytes(list.values(), start..start + list.value_size(row).as_usize())
    }))
}

fn dictionary_bytes(dictionary: &dyn AnyDictionaryArray) -> usize {
    let values = dictionary.values();
    if values.is_empty() {
        return dictionary.len();
    }
    let (keys, of_value) = (dictionary.normalized_keys(), |key| bytes(values, key..key + 1));
    if values.len() > keys.len() {
        return total(keys.into_iter().map(of_value));
    }
    let sizes: Vec<_> = (0..values.len()).map(of_value).collect();
    total(keys.into_iter().map(|key| sizes[key]))
}

fn run_bytes<R: RunEndIndexType>(array: &RunArray<R>, rows: Range<usize>) -> usize {
    let (ends, mut row, mut sum) = (array.run_ends(), rows.start, 0_usize);
    while row < rows.end {
        let run = ends.get_physical_index(row);
        let end = (ends.values()[run].as_usize() - ends.offset()).min(rows.end);
        sum = sum.saturating_add(bytes(array.values(), run..run + 1).saturating_mul(end - row));
        row = end;
    }
    sum
}

/// A saturating sum. Nested encodings can stand for more bytes than a `usize` can count.
fn total(sizes: impl Iterator<Item = usize>) -> usize {
    sizes.fold(0, usize::saturating_add)
}
