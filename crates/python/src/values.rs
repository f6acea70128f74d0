//! Rows as dicts, and the lists and dicts inside them, for those who have no Arrow library.

use std::sync::Arc;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};
use pyo3_arrow::PySchema;
use tablehold::arrow::array::cast::AsArray;
use tablehold::arrow::array::{
    Array, ArrayRef, BooleanArray, ListArray, MapArray, RecordBatch, StructArray,
};
use tablehold::arrow::buffer::{NullBuffer, OffsetBuffer};
use tablehold::arrow::schema::Schema;
use tablehold::arrow::schema::{DataType, Field, Fields, SchemaRef};
use tablehold::front_end::{InputMark, omission_mark, stored_field};
use tablehold::{BadInput, Row, Scalar};

use crate::errors::{invalid, raise};
use crate::numpy;
use crate::scalar::{from_scalar, to_array, to_scalar};

/// The deepest that a column's type can nest. This also stops a list that contains itself.
const MAX_DEPTH: usize = 64;

/// The columns that a write is for, if they are known. Only a dict in a row needs them.
pub(crate) type Hint<'a> = &'a (dyn Fn() -> Option<SchemaRef> + Sync);

type Values<'py> = Vec<Bound<'py, PyAny>>;

/// The type that the values are bound for, if that is known. It tells a map from a struct.
type Target<'a> = &'a dyn Fn() -> Option<DataType>;

/// Converts a list of dicts to a batch. Each key becomes a column, which is null in the rows that
/// lack the key.
pub(crate) fn to_batch(rows: &Bound<'_, PyList>, hint: Hint) -> PyResult<RecordBatch> {
    if let Some(other) = rows.iter().find(|row| !row.is_instance_of::<PyDict>()) {
        let reason = format!("a row must be a dict, not {}", other.get_type().name()?);
        return Err(PyTypeError::new_err(reason));
    }
    let target = || Some(DataType::Struct(hint()?.fields().clone()));
    let columns = Column { py: rows.py(), path: "", depth: 0 };
    Ok(columns.structs(rows.iter().collect(), &target)?.into())
}

/// The schema of one column with these values. It fails unless one type holds them all exactly.
#[pyfunction]
pub(crate) fn infer_column(name: &str, values: &Bound<'_, PyList>) -> PyResult<PySchema> {
    let column = Column { py: values.py(), path: name, depth: 1 };
    let array = column.array(values.iter().collect(), &|| None)?;
    Ok(PySchema::new(Schema::new(vec![field_of(name, &array)]).into()))
}

/// Adds an omission mark for each column of `batch` that some of its `rows` have no key for.
pub(crate) fn mark_omissions(
    batch: RecordBatch,
    rows: &Bound<'_, PyList>,
) -> PyResult<RecordBatch> {
    let (schema, mut columns, _) = batch.into_parts();
    let mut fields = schema.fields().to_vec();
    for (at, field) in schema.fields().iter().enumerate() {
        if columns[at].logical_null_count() > 0 {
            let name = PyString::new(rows.py(), field.name());
            let omits = rows.iter().map(|row| Ok(Some(!row.contains(&name)?)));
            columns.push(Arc::new(omits.collect::<PyResult<BooleanArray>>()?));
            fields.push(omission_mark(field.name()).into());
        }
    }
    let marked = StructArray::try_new_with_length(fields.into(), columns, None, rows.len());
    Ok(marked.map_err(|error| invalid(rows.py(), error))?.into())
}

#[derive(Clone, Copy)]
struct Column<'a, 'py> {
    py: Python<'py>,
    /// Empty for the rows themselves.
    path: &'a str,
    depth: usize,
}

impl<'py> Column<'_, 'py> {
    fn array(self, values: Values<'py>, target: Target) -> PyResult<ArrayRef> {
        let Some(first) = values
            .iter()
            .find(|it| !it.is_none())
            .filter(|it| is_list(it) || it.is_instance_of::<PyDict>())
        else {
            let scalars: Result<Vec<_>, _> =
                values.iter().map(to_scalar).collect::<PyResult<_>>()?;
            return scalars.and_then(|scalars| to_array(&scalars)).map_err(|it| self.bad(it));
        };
        if self.depth == MAX_DEPTH {
            return Err(self.bad(format!("it nests deeper than the limit of {MAX_DEPTH}")));
        }
        let (inner, target) = (Column { depth: self.depth + 1, ..self }, target());
        let has_other_keys =
            |it: &Bound<'_, PyDict>| it.iter().any(|(key, _)| !key.is_instance_of::<PyString>());
        match target {
            Some(DataType::Map(entries, _)) => inner.maps(values, Some(entries.data_type())),
            _ if is_list(first) => inner.lists(values, target),
            _ if values.iter().any(|it| it.cast().is_ok_and(has_other_keys)) => {
                inner.maps(values, None)
            }
            _ => Ok(Arc::new(inner.structs(values, &|| target.clone())?)),
        }
    }

    fn lists(self, lists: Values<'py>, target: Option<DataType>) -> PyResult<ArrayRef> {
        if let Some((offsets, items)) = numpy::flat_numbers(&lists)? {
            let item = field_of("item", &items);
            return Ok(Arc::new(ListArray::new(item.into(), offsets, items, nulls(&lists))));
        }
        let (offsets, items) =
            self.flatten(&lists, |list| Ok(is_list(list).then(|| list.clone())))?;
        let items = self.array(items, &|| match &target {
            Some(DataType::List(item)) => Some(item.data_type().clone()),
            _ => None,
        })?;
        let item = field_of("item", &items);
        Ok(Arc::new(ListArray::new(item.into(), offsets, items, nulls(&lists))))
    }

    /// A map is a dict, or a list of pairs.
    fn maps(self, maps: Values<'py>, entries: Option<&DataType>) -> PyResult<ArrayRef> {
        let (offsets, pairs) = self.flatten(&maps, |map| match map.cast::<PyDict>() {
            Ok(dict) => Ok(Some(dict.items().into_any())),
            Err(_) => Ok(is_list(map).then(|| map.clone())),
        })?;
        let (keys, values) = pairs
            .iter()
            .map(|pair| pair.extract::<(Bound<_>, Bound<_>)>())
            .collect::<PyResult<_>>()?;
        let keys = self.array(keys, &|| field_type(entries?, "key"))?;
        let values = self.array(values, &|| field_type(entries?, "value"))?;
        let key = field_of("key", &keys).with_nullable(false);
        let fields = Fields::from(vec![key, field_of("value", &values)]);
        let pairs = StructArray::try_new(fields.clone(), vec![keys, values], None);
        let pairs = pairs.map_err(|_| self.bad("a map cannot have None as a key"))?;
        let entries = Field::new_struct("entries", fields, false);
        Ok(Arc::new(MapArray::new(entries.into(), offsets, pairs, nulls(&maps), false)))
    }

    fn structs(self, dicts: Values<'py>, target: Target) -> PyResult<StructArray> {
        let (mut columns, positions) = (Vec::<(_, Values, usize)>::new(), PyDict::new(self.py));
        for (row, dict) in dicts.iter().enumerate().filter(|(_, dict)| !dict.is_none()) {
            for (key, value) in dict.cast::<PyDict>().map_err(|_| self.mixed(dict))?.iter() {
                let known = positions.get_item(&key)?.map(|it| it.extract()).transpose()?;
                if known.is_none() {
                    positions.set_item(&key, columns.len())?;
                    columns.push((key, vec![self.py.None().into_bound(self.py); dicts.len()], 0));
                }
                let position = known.unwrap_or(columns.len() - 1);
                let (_, values, mentions) = &mut columns[position];
                (values[row], *mentions) = (value, *mentions + 1);
            }
        }
        let (mut fields, mut arrays) = (Vec::new(), Vec::new());
        for (key, values, mentions) in columns {
            let name = key
                .cast::<PyString>()
                .map_err(|_| {
                    PyTypeError::new_err(format!("a column's name must be text, not {key:?}"))
                })?
                .to_str()?;
            let path = (self.depth > 0).then(|| format!("{}.{name}", self.path));
            let column = Column { path: path.as_deref().unwrap_or(name), ..self };
            let array = column.array(values, &|| field_type(&target()?, name))?;
            let field = field_of(name, &array);
            fields.push(if mentions < dicts.len() {
                InputMark::Partial.put_on(field)
            } else {
                field
            });
            arrays.push(array);
        }
        StructArray::try_new_with_length(fields.into(), arrays, nulls(&dicts), dicts.len())
            .map_err(|error| self.bad(error))
    }

    /// The items of all the values. `items_of` gives nothing for a value of another kind.
    fn flatten(
        self,
        values: &Values<'py>,
        items_of: impl Fn(&Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>>,
    ) -> PyResult<(OffsetBuffer<i32>, Values<'py>)> {
        let (mut offsets, mut items) = (vec![0], Vec::new());
        for value in values {
            if !value.is_none() {
                for item in items_of(value)?.ok_or_else(|| self.mixed(value))?.try_iter()? {
                    items.push(item?);
                }
            }
            offsets.push(i32::try_from(items.len())?);
        }
        Ok((OffsetBuffer::new(offsets.into()), items))
    }

    fn mixed(self, value: &Bound<'_, PyAny>) -> PyErr {
        self.bad(format!("its values are not of one type: {value:?} does not fit the others"))
    }

    fn bad(self, reason: impl ToString) -> PyErr {
        raise(self.py, BadInput::in_column(self.path, reason).into())
    }
}

/// Python has one type for floats, so a `float64` here does not say that all its digits are meant.
pub(crate) fn field_of(name: &str, values: &ArrayRef) -> Field {
    let field = stored_field(name, values.data_type().clone(), true);
    if values.data_type().is_floating() { InputMark::Untyped.put_on(field) } else { field }
}

pub(crate) fn is_list(value: &Bound<'_, PyAny>) -> bool {
    let is_plain = || {
        value.is_none()
            || value.is_instance_of::<PyString>()
            || value.is_instance_of::<PyInt>()
            || value.is_instance_of::<PyFloat>()
    };
    value.is_instance_of::<PyList>()
        || value.is_instance_of::<PyTuple>()
        || !is_plain() && numpy::is_array(value)
}

fn nulls(values: &Values) -> Option<NullBuffer> {
    values.iter().any(|it| it.is_none()).then(|| values.iter().map(|it| !it.is_none()).collect())
}

fn field_type(parent: &DataType, name: &str) -> Option<DataType> {
    let DataType::Struct(fields) = parent else { return None };
    let field = fields.iter().find(|field| field.name().to_lowercase() == name.to_lowercase())?;
    Some(field.data_type().clone())
}

/// A dict for each row. A struct becomes a dict too. So does a map, unless its keys repeat or are
/// unhashable: then it becomes a list of pairs.
pub(crate) fn from_batch(py: Python<'_>, batch: RecordBatch) -> PyResult<Values<'_>> {
    from_array(py, &StructArray::from(batch))
}

pub(crate) fn from_row<'py>(py: Python<'py>, row: &Row) -> PyResult<Bound<'py, PyDict>> {
    let dict = PyDict::new(py);
    for (name, array, at) in row.cells() {
        let value = match array.as_string_opt::<i32>() {
            Some(texts) if texts.is_valid(at) => PyString::new(py, texts.value(at)).into_any(),
            _ if let Some(scalar) = Scalar::from_array(array, at) => from_scalar(py, &scalar)?,
            _ => from_array(py, &array.slice(at, 1))?.remove(0),
        };
        dict.set_item(name, value)?;
    }
    Ok(dict)
}

fn from_array<'py>(py: Python<'py>, array: &dyn Array) -> PyResult<Values<'py>> {
    let each = |value: &dyn Fn(usize) -> PyResult<Bound<'py, PyAny>>| {
        let or_none =
            |row| if array.is_null(row) { Ok(py.None().into_bound(py)) } else { value(row) };
        (0..array.len()).map(or_none).collect()
    };
    let dict = |pairs: &mut dyn Iterator<Item = (&Bound<'py, PyAny>, &Bound<'py, PyAny>)>| {
        let dict = PyDict::new(py);
        for (key, value) in pairs {
            dict.set_item(key, value)?;
        }
        Ok(dict.into_any())
    };
    match array.data_type() {
        DataType::Struct(fields) => {
            let names: Values =
                fields.iter().map(|it| PyString::new(py, it.name()).into_any()).collect();
            let columns = array.as_struct().columns().iter().map(|column| from_array(py, column));
            let columns = columns.collect::<PyResult<Vec<_>>>()?;
            each(&|row| dict(&mut names.iter().zip(columns.iter().map(|column| &column[row]))))
        }
        DataType::List(_) => each(&|row| {
            Ok(PyList::new(py, from_array(py, &array.as_list::<i32>().value(row))?)?.into_any())
        }),
        DataType::Map(..) => each(&|row| {
            let pairs = array.as_map().value(row);
            let (keys, values) =
                (from_array(py, pairs.column(0))?, from_array(py, pairs.column(1))?);
            match dict(&mut keys.iter().zip(&values)) {
                Ok(dict) if dict.len()? == keys.len() => Ok(dict),
                Err(error) if !error.is_instance_of::<PyTypeError>(py) => Err(error),
                // A key comes twice, or is a list or a dict.
                _ => Ok(PyList::new(py, keys.into_iter().zip(values))?.into_any()),
            }
        }),
        _ => each(&|row| {
            from_scalar(py, &Scalar::from_array(array, row).expect("a scan gives stored types"))
        }),
    }
}
