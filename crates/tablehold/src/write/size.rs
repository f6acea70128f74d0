//! How much memory rows take. Arrow's own figure counts a slice as its whole parent.

use arrow_array::cast::AsArray;
use arrow_array::{Array, GenericListArray, OffsetSizeTrait, RecordBatch};
use arrow_schema::DataType;

/// About how many bytes a batch's rows take in their stored types.
pub(crate) fn batch_bytes(batch: &RecordBatch) -> usize {
    batch.columns().iter().map(|column| array_bytes(column)).sum()
}

/// What its arrays cost to hold, apart from their values. For a few wide rows that is most of it.
pub(crate) fn overhead_bytes(batch: &RecordBatch) -> usize {
    320 * batch.num_columns()
}

fn array_bytes(array: &dyn Array) -> usize {
    let offsets = 4 * array.len();
    match array.data_type() {
        DataType::Struct(_) => array.as_struct().columns().iter().map(|it| array_bytes(it)).sum(),
        DataType::List(_) => offsets + items_bytes(array.as_list::<i32>()),
        DataType::LargeList(_) => offsets + items_bytes(array.as_list::<i64>()),
        DataType::Map(..) => {
            let (map, ends) = (array.as_map(), array.as_map().value_offsets());
            let (start, end) = (ends[0] as usize, ends[array.len()] as usize);
            offsets + array_bytes(&map.entries().slice(start, end - start))
        }
        DataType::Utf8View => offsets + total(array.as_string_view().lengths()),
        DataType::BinaryView => offsets + total(array.as_binary_view().lengths()),
        DataType::Dictionary(..) => {
            let values = array.as_any_dictionary().values();
            array.len() * array_bytes(values).div_ceil(values.len().max(1))
        }
        other => match other.primitive_width() {
            Some(width) => width * array.len(),
            None => array.to_data().get_slice_memory_size().unwrap_or(0).max(array.len()),
        },
    }
}

fn items_bytes<O: OffsetSizeTrait>(list: &GenericListArray<O>) -> usize {
    let (start, end) = (list.offsets()[0].as_usize(), list.offsets()[list.len()].as_usize());
    array_bytes(&list.values().slice(start, end - start))
}

fn total(lengths: impl Iterator<Item = u32>) -> usize {
    lengths.map(|length| length as usize).sum()
}
