//! The keywords of writes and loads, which come from the library's table of options.

use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use pyo3_arrow::{PyRecordBatch, PySchema};
use tablehold::arrow::array::RecordBatch;
use tablehold::front_end::{OptionName, OptionSpec, OptionValue, Request, Setting, all_options};
use tablehold::{MergeOptions, WhenMatched, WhenMissing, WhenNew, Writer};

use crate::errors::raise;
use crate::keyword::{Keyword, Params};

pub(crate) fn write_request<'a>(
    writer: Writer<'a>,
    keywords: &Bound<'_, PyDict>,
) -> PyResult<Request<'a>> {
    let (writer, settings) = (with_own_keywords(writer, keywords)?, settings(keywords)?);
    Request::write(writer, &settings).map_err(|error| raise(keywords.py(), error))
}

pub(crate) fn load_request<'a>(
    writer: Writer<'a>,
    keywords: &Bound<'_, PyDict>,
) -> PyResult<Request<'a>> {
    let (writer, settings) = (with_own_keywords(writer, keywords)?, settings(keywords)?);
    Request::load(writer, &settings).map_err(|error| raise(keywords.py(), error))
}

/// The keywords that are not `None`, and then the entries of `options`, which therefore override
/// them.
pub(crate) fn settings(keywords: &Bound<'_, PyDict>) -> PyResult<Vec<Setting>> {
    let (mut settings, mut entries) = (Vec::new(), Vec::new());
    for (keyword, value) in keywords.iter().filter(|(_, value)| !value.is_none()) {
        let given = Keyword(keyword.cast::<PyString>()?.to_str()?, &value);
        match (given.0, OptionName::of_keyword(given.0)) {
            (_, Some(name)) => {
                let value = given.option_value(name.spec.kind)?;
                settings.push(name.set_to(value));
            }
            ("options", None) => entries = given.items()?,
            ("partitioner" | "params" | "merge", None) => {}
            (other, None) => {
                return Err(PyTypeError::new_err(format!("there is no keyword {other:?}")));
            }
        }
    }
    for (key, value) in entries.into_iter().filter(|(_, value)| !value.is_none()) {
        let name = OptionName::of_key(&key).map_err(|error| raise(keywords.py(), error))?;
        // `options` is a map of strings, so any other value stands for its text.
        let value = match Keyword(&key, &value).option_value(name.spec.kind) {
            Ok(value) => value,
            Err(_) => OptionValue::Text(value.str()?.extract()?),
        };
        settings.push(name.set_to(value));
    }
    Ok(settings)
}

/// The keys that a write of batches takes in a map of strings.
#[pyfunction]
pub(crate) fn write_keys() -> Vec<String> {
    all_options().filter(|spec| !spec.is_for_loads()).flat_map(OptionSpec::keys).collect()
}

/// The Arrow schema of a text such as `a int64, b string`, or of anything that has one.
#[pyfunction]
pub(crate) fn parse_schema(schema: &Bound<'_, PyAny>) -> PyResult<PySchema> {
    Keyword("schema", schema).schema().map(PySchema::new)
}

/// Applies the keywords that are not in the library's table.
fn with_own_keywords<'a>(
    mut writer: Writer<'a>,
    keywords: &Bound<'_, PyDict>,
) -> PyResult<Writer<'a>> {
    let py = keywords.py();
    if let Some(params) = keywords.get_item(intern!(py, "params"))? {
        writer = writer.params(Keyword("params", &params).params()?);
    }
    if let Some(merge) = keywords.get_item(intern!(py, "merge"))? {
        writer = writer.merge(merge_options(&merge)?);
    }
    with_partitioner(writer, keywords)
}

/// `Statements.merge` has put its own keywords in a dict.
fn merge_options(keywords: &Bound<'_, PyAny>) -> PyResult<MergeOptions> {
    let mut options = MergeOptions::new();
    for (name, value) in
        Keyword("merge", keywords).items()?.into_iter().filter(|it| !it.1.is_none())
    {
        let given = Keyword(&name, &value);
        options = match &*name {
            "on" => options.on(given.names()?),
            "sequence_by" => options.sequence_by(given.text()?),
            "delete_when" => options.delete_when(given.sql(&Params::new())?),
            "when_matched" => options.when_matched(given.choice(WhenMatched::ALL)?),
            "when_new" => options.when_new(given.choice(WhenNew::ALL)?),
            "when_missing" => options.when_missing(given.choice(WhenMissing::ALL)?),
            other => return Err(PyTypeError::new_err(format!("there is no keyword {other:?}"))),
        };
    }
    Ok(options)
}

/// `_keywords.py` has made the keyword `partitioner` a schema, and a function from a batch to a
/// batch of those columns.
fn with_partitioner<'a>(writer: Writer<'a>, keywords: &Bound<'_, PyDict>) -> PyResult<Writer<'a>> {
    let given = keywords.get_item(intern!(keywords.py(), "partitioner"))?;
    let Some(given) = given.filter(|it| !it.is_none()) else { return Ok(writer) };
    let (keys, function): (PySchema, Py<PyAny>) = given.extract()?;
    Ok(writer.partitioner(keys.into_inner(), move |rows: &RecordBatch| {
        Python::attach(|py| -> PyResult<_> {
            let keys = function.call1(py, (PyRecordBatch::new(rows.clone()),))?;
            Ok(keys.extract::<PyRecordBatch>(py)?.into_inner().into_parts().1)
        })
    }))
}
