//! A few dicts of plain values, which the library may be able to store without arrays.

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyDict, PyList};
use tablehold::arrow::array::RecordBatch;
use tablehold::arrow::schema::Schema;
use tablehold::front_end::FlatRows;
use tablehold::{BadInput, Error, Result};

use crate::scalar::{to_array, to_scalar};
use crate::values::{field_of, is_list};

type Rows = FlatRows<PyBackedStr>;

/// `None` unless `data` is a short list of dicts with the same keys, and with no nested value.
pub(crate) fn flatten(data: &Bound<'_, PyAny>) -> PyResult<Option<Rows>> {
    let Ok(dicts) = data.cast::<PyList>() else { return Ok(None) };
    let mut rows = Rows { names: Vec::new(), values: Vec::new() };
    for (index, dict) in dicts.iter().enumerate() {
        let Ok(dict) = dict.cast::<PyDict>() else { return Ok(None) };
        if dict.len() * dicts.len() > Rows::MAX_VALUES
            || index > 0 && dict.len() != rows.names.len()
        {
            return Ok(None);
        }
        for (column, (key, value)) in dict.iter().enumerate() {
            let is_nested = is_list(&value) || value.is_instance_of::<PyDict>();
            match key.extract::<PyBackedStr>() {
                Ok(name) if !is_nested && index == 0 => rows.names.push(name),
                Ok(name) if !is_nested && rows.names.get(column) == Some(&name) => {}
                _ => return Ok(None),
            }
            let Ok(value) = to_scalar(&value)? else { return Ok(None) };
            rows.values.push(value);
        }
    }
    Ok(Some(rows).filter(|rows| !rows.values.is_empty()))
}

/// The batch that the dicts themselves would give. This needs no GIL.
pub(crate) fn flat_batch(FlatRows { names, values }: &Rows) -> Result<RecordBatch> {
    let (mut fields, mut arrays) = (Vec::new(), Vec::new());
    for (column, name) in names.iter().enumerate() {
        let values = Vec::from_iter(values[column..].iter().step_by(names.len()).cloned());
        let array = to_array(&values).map_err(|reason| BadInput::in_column(name, reason))?;
        fields.push(field_of(name, &array));
        arrays.push(array);
    }
    RecordBatch::try_new(Schema::new(fields).into(), arrays).map_err(|it| Error::Source(it.into()))
}
