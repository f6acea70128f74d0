//! Primary keys on their way in, and the rows that have them on their way out.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};
use tablehold::arrow::array::RecordBatch;
use tablehold::{Key, Keys, Row};

use crate::batches::Batches;
use crate::call::call;
use crate::errors::invalid;
use crate::scalar::to_scalar;
use crate::source::{Reading, Rows};
use crate::values::from_row;

/// A value, or a tuple or a list of values.
pub(crate) fn to_key(key: &Bound<'_, PyAny>) -> PyResult<Key> {
    let scalar = |value: &Bound<'_, PyAny>| {
        to_scalar(value)?.map_err(|it| invalid(key.py(), format!("in a key, {it}")))
    };
    if key.is_instance_of::<PyTuple>() || key.is_instance_of::<PyList>() {
        key.try_iter()?.map(|value| scalar(&value?)).collect()
    } else {
        scalar(key).map(Key::from)
    }
}

/// What `_sources.keys` makes: a tuple of keys, or rows that have the key's columns.
pub(crate) fn to_keys(keys: &Bound<'_, PyAny>) -> PyResult<Keys> {
    if let Ok(keys) = keys.cast::<PyTuple>() {
        return Ok(keys.iter().map(|key| to_key(&key)).collect::<PyResult<Vec<_>>>()?.into());
    }
    let rows = Rows::new(keys, Reading::PLAIN)?;
    Ok(Keys::of_batches(call(keys.py(), || rows.collect::<Result<Vec<_>, _>>())?))
}

pub(crate) fn to_dict(py: Python<'_>, row: Option<Row>) -> PyResult<Option<Bound<'_, PyDict>>> {
    row.map(|row| from_row(py, &row)).transpose()
}

/// The rows that `get_many` has found.
#[pyclass(frozen, module = "tablehold._native")]
pub(crate) struct Found(pub(crate) RecordBatch);

#[pymethods]
impl Found {
    fn count(&self) -> usize {
        self.0.num_rows()
    }

    fn run(&self) -> Batches {
        Batches::new(self.0.schema(), std::iter::once(Ok(self.0.clone())))
    }
}
