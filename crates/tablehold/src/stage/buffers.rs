//! Checking the buffers of Arrow data that another library made.
//!
//! Nothing checks what crosses Arrow's C interface, and Arrow's kernels trust their input. So this
//! check comes before anything else reads a batch. It makes sure that every offset, key and view is
//! in bounds. The values themselves are checked later, on the worker threads, in `values`.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, OffsetSizeTrait, RecordBatch, StructArray, make_array};
use arrow_buffer::Buffer;
use arrow_schema::{ArrowError, DataType};
use tablehold_ingest::BadInput;

use crate::common::Result;

/// A string or binary view stores values of up to this length in the view itself.
const MAX_INLINE_VIEW_BYTES: u32 = 12;

pub(crate) fn check_buffers(batch: &RecordBatch) -> Result<()> {
    for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        if let Err(fault) = check(column) {
            let reason = format!("it is not valid Arrow data: {fault}");
            return Err(BadInput::in_column(field.name(), reason).into());
        }
    }
    Ok(())
}

/// Checks one array, reading only what `array` reaches. Arrow's `validate_full` reads all of a
/// slice's parent, and so would read a large table once for each of its batches.
fn check(array: &ArrayRef) -> Result<(), ArrowError> {
    if let Some(nulls) = array.nulls() {
        let valid = nulls.inner().count_set_bits();
        require(valid + nulls.null_count() == array.len(), "its count of nulls is wrong")?;
    }
    macro_rules! bytes {
        ($bytes:expr) => {
            span($bytes.value_offsets(), $bytes.value_data().len()).map(drop)
        };
    }
    macro_rules! views {
        ($views:expr) => {
            check_views($views.views(), $views.data_buffers())
        };
    }
    match array.data_type() {
        DataType::Utf8 => bytes!(array.as_string::<i32>()),
        DataType::LargeUtf8 => bytes!(array.as_string::<i64>()),
        DataType::Binary => bytes!(array.as_binary::<i32>()),
        DataType::LargeBinary => bytes!(array.as_binary::<i64>()),
        DataType::Utf8View => views!(array.as_string_view()),
        DataType::BinaryView => views!(array.as_binary_view()),
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            check_items(list.value_offsets(), list.values())
        }
        DataType::LargeList(_) => {
            let list = array.as_list::<i64>();
            check_items(list.value_offsets(), list.values())
        }
        DataType::Map(..) => {
            let map = array.as_map();
            map.entries().columns().iter().try_for_each(|it| check_items(map.value_offsets(), it))
        }
        DataType::Struct(_) => array.as_struct().columns().iter().try_for_each(check),
        DataType::FixedSizeList(..) => check(array.as_fixed_size_list().values()),
        DataType::Dictionary(..)
        | DataType::RunEndEncoded(..)
        | DataType::ListView(_)
        | DataType::LargeListView(_) => {
            let data = array.to_data();
            for child in children(array) {
                check(&child)?;
                check_structs(&child)?;
            }
            data.validate()?;
            data.validate_values()
        }
        // Any bytes are a value of the other types.
        _ => Ok(()),
    }
}

/// Fails if a valid struct has a null in a field that is not nullable. Arrow panics on that when it
/// unpacks a dictionary, a run-end encoding or a list view.
fn check_structs(array: &ArrayRef) -> Result<(), ArrowError> {
    if let Some(structs) = array.as_struct_opt() {
        let (fields, columns, nulls) = structs.clone().into_parts();
        StructArray::try_new_with_length(fields, columns, nulls, structs.len())?;
    }
    children(array).iter().try_for_each(check_structs)
}

fn children(array: &ArrayRef) -> Vec<ArrayRef> {
    array.to_data().child_data().iter().cloned().map(make_array).collect()
}

fn check_items<O: OffsetSizeTrait>(offsets: &[O], items: &ArrayRef) -> Result<(), ArrowError> {
    let reached = span(offsets, items.len())?;
    check(&items.slice(reached.start, reached.len()))
}

/// The range that `offsets` cover. Fails unless they are sorted and within `length` bytes or items.
fn span<O: OffsetSizeTrait>(offsets: &[O], length: usize) -> Result<Range<usize>, ArrowError> {
    let ends = offsets.first().and_then(|it| it.to_usize()).zip(offsets.last());
    // A fold has no early exit, so it compiles to vector instructions.
    let pairs = offsets.iter().zip(offsets.iter().skip(1));
    let is_sorted = pairs.fold(true, |is_sorted, (one, next)| is_sorted & (one <= next));
    match ends {
        Some((start, end)) if is_sorted && end.as_usize() <= length => Ok(start..end.as_usize()),
        _ => Err(fault("its offsets go backwards, or past its values")),
    }
}

/// A view is four `u32`: a length, a prefix, the number of a buffer, and an offset into that.
fn check_views(views: &[u128], buffers: &[Buffer]) -> Result<(), ArrowError> {
    let is_inside = |view: &u128| {
        let [length, buffer, offset] = [0, 64, 96].map(|shift| (view >> shift) as u32);
        let end = offset as usize + length as usize;
        length <= MAX_INLINE_VIEW_BYTES
            || buffers.get(buffer as usize).is_some_and(|buffer| end <= buffer.len())
    };
    require(views.iter().all(is_inside), "a view points outside its buffers")
}

fn require(holds: bool, reason: &str) -> Result<(), ArrowError> {
    if holds { Ok(()) } else { Err(fault(reason)) }
}

fn fault(reason: &str) -> ArrowError {
    ArrowError::InvalidArgumentError(reason.to_owned())
}
