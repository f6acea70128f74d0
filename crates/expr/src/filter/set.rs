//! A long list of constants, as in `IN`. Testing a row against it takes one look-up.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryArray, BooleanArray};
use arrow_buffer::{ArrowNativeType, BooleanBuffer};
use arrow_schema::DataType;
use foldhash::HashSet;

use crate::Scalar;
use crate::floats::in_sql_order;

/// Values of one type, none of them null.
#[derive(Clone, Debug)]
pub(super) struct ValueSet {
    pub(super) sorted: Vec<Scalar>,
    members: Members,
}

/// The values as Arrow holds them.
#[derive(Clone, Debug)]
enum Members {
    Words(HashSet<u64>),
    Decimals(HashSet<i128>),
    Bytes(HashSet<Box<[u8]>>),
}

impl ValueSet {
    /// Whether a set can hold values of this type.
    pub(super) fn takes(data_type: &DataType) -> bool {
        matches!(data_type, DataType::Utf8 | DataType::Binary | DataType::FixedSizeBinary(_))
            || data_type.primitive_width().is_some_and(|width| width <= 16)
    }

    /// Each constant comes with an array of one element, of the type `data_type`.
    pub(super) fn new(data_type: &DataType, constants: Vec<(Scalar, ArrayRef)>) -> ValueSet {
        let arrays = constants.iter().map(|(_, array)| in_sql_order(array));
        let members = match data_type.primitive_width() {
            None => Members::Bytes(arrays.map(|it| as_bytes(&it).value(0).into()).collect()),
            Some(16) => Members::Decimals(arrays.map(|it| it.to_data().buffer(0)[0]).collect()),
            Some(_) => Members::Words(arrays.map(|it| first_word(&it)).collect()),
        };
        let mut sorted = Vec::from_iter(constants.into_iter().map(|(value, _)| value));
        sorted.sort_unstable();
        ValueSet { sorted, members }
    }

    /// Whether each value is in the set. The result for a null is null.
    pub(super) fn contains(&self, array: &ArrayRef) -> BooleanArray {
        let array = in_sql_order(array);
        let truths = match (&self.members, array.data_type().primitive_width()) {
            (Members::Bytes(set), _) => {
                let values = as_bytes(&array);
                BooleanBuffer::collect_bool(values.len(), |row| set.contains(values.value(row)))
            }
            (Members::Decimals(set), _) => test(&array, |it: i128| set.contains(&it)),
            (Members::Words(set), Some(1)) => test(&array, |it: u8| set.contains(&it.into())),
            (Members::Words(set), Some(2)) => test(&array, |it: u16| set.contains(&it.into())),
            (Members::Words(set), Some(4)) => test(&array, |it: u32| set.contains(&it.into())),
            (Members::Words(set), _) => test(&array, |it: u64| set.contains(&it)),
        };
        BooleanArray::new(truths, array.nulls().cloned())
    }
}

/// Tests the bits of each value of a primitive array, as a `T` of the same width.
fn test<T: ArrowNativeType>(array: &ArrayRef, is_member: impl Fn(T) -> bool) -> BooleanBuffer {
    let data = array.to_data();
    let values = &data.buffer::<T>(0)[..data.len()];
    BooleanBuffer::collect_bool(values.len(), |row| is_member(values[row]))
}

fn first_word(array: &ArrayRef) -> u64 {
    let data = array.to_data();
    match array.data_type().primitive_width() {
        Some(1) => data.buffer::<u8>(0)[0].into(),
        Some(2) => data.buffer::<u16>(0)[0].into(),
        Some(4) => data.buffer::<u32>(0)[0].into(),
        _ => data.buffer::<u64>(0)[0],
    }
}

fn as_bytes(array: &ArrayRef) -> BinaryArray {
    match array.data_type() {
        DataType::Utf8 => array.as_string::<i32>().clone().into(),
        DataType::Binary => array.as_binary().clone(),
        _ => array.as_fixed_size_binary().iter().collect(),
    }
}
