//! The order of floats.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_schema::DataType;

/// Normalises floats so that Arrow compares them as SQL does. Other types are unchanged.
///
/// Arrow orders floats by their bits. In SQL, -0.0 equals 0.0, and every NaN is the one greatest
/// value. Adding 0.0 turns -0.0 into 0.0.
pub fn in_sql_order(array: &ArrayRef) -> ArrayRef {
    macro_rules! normalise {
        ($type:ty, $nan:expr) => {
            Arc::new(
                array.as_primitive::<$type>().unary::<_, $type>(|value| {
                    if value.is_nan() { $nan.abs() } else { value + 0.0 }
                }),
            )
        };
    }
    match array.data_type() {
        DataType::Float32 => normalise!(Float32Type, f32::NAN),
        DataType::Float64 => normalise!(Float64Type, f64::NAN),
        _ => array.clone(),
    }
}
