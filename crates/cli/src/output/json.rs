//! Values as JSON. Numbers keep all their digits, and what JSON lacks becomes its CSV text.

use std::fmt;
use std::io::Write;

use serde::{Serialize, Serializer};
use serde_json::Value;
use tablehold::Scalar;
use tablehold::arrow::array::cast::AsArray;
use tablehold::arrow::array::{Array, StructArray};

use super::rows::Rows;
use crate::failure::Result;

pub(super) fn write_lines(batches: &mut dyn Rows, mut sink: impl Write) -> Result {
    for batch in batches {
        let rows = StructArray::from(batch?);
        for row in 0..rows.len() {
            writeln!(sink, "{}", Json(&rows, row))?;
        }
    }
    Ok(())
}

/// The value in one row of an array. Unlike a [`Value`], it keeps a map's key that comes twice.
struct Json<'a>(&'a dyn Array, usize);

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Json(array, row) = *self;
        if array.is_null(row) {
            serializer.serialize_none()
        } else if let Some(fields) = array.as_struct_opt() {
            let named = fields.fields().iter().zip(fields.columns());
            serializer.collect_map(named.map(|(field, column)| (field.name(), Json(column, row))))
        } else if let Some(list) = array.as_list_opt::<i32>() {
            let items = list.value(row);
            serializer.collect_seq((0..items.len()).map(|item| Json(&items, item)))
        } else if let Some(map) = array.as_map_opt() {
            let pairs = map.value(row);
            let pair = |at| (cell(pairs.column(0), at).to_string(), Json(pairs.column(1), at));
            serializer.collect_map((0..pairs.len()).map(pair))
        } else {
            Scalar::from_array(array, row).map(scalar_json).serialize(serializer)
        }
    }
}

impl fmt::Display for Json<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

pub(crate) fn scalar_json(scalar: Scalar) -> Value {
    match scalar {
        Scalar::Null => Value::Null,
        Scalar::Bool(value) => value.into(),
        Scalar::String(text) => text.into(),
        Scalar::Int(_) | Scalar::Decimal(..) | Scalar::Float32(_) | Scalar::Float64(_) => {
            // NaN and the infinities are not JSON numbers.
            let text = scalar.to_string();
            text.parse().map_or(Value::String(text), Value::Number)
        }
        other => other.to_string().into(),
    }
}

/// A value for a format that is flat. A nested one becomes its JSON text.
pub(super) fn cell(array: &dyn Array, row: usize) -> Scalar {
    match Scalar::from_array(array, row) {
        Some(scalar) => scalar,
        None if array.is_null(row) => Scalar::Null,
        None => Scalar::String(Json(array, row).to_string()),
    }
}
