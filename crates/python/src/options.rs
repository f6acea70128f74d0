//! Keywords, as calls of the builders. They follow the command's flags, and `_options.py` lists them.
//!
//! A value can also be the text that its flag takes, which is all that Spark can pass.

use std::fmt::Display;
use std::path::PathBuf;

use bytesize::ByteSize;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyMapping, PyString};
use pyo3_arrow::{PyRecordBatch, PySchema};
use tablehold::arrow::array::RecordBatch;
use tablehold::arrow::schema::SchemaRef;
use tablehold::{
    Compression, CopyOptions, Expr, Format, Isolation, PartitionMode, SaveMode, ShardId, Writer,
    parse_choice,
};

use crate::errors::{invalid, raise};

/// A keyword and its value.
pub(crate) struct Keyword<'a, 'py>(pub(crate) &'a str, pub(crate) &'a Bound<'py, PyAny>);

pub(crate) fn writer<'a>(writer: Writer<'a>, keywords: &Bound<'_, PyDict>) -> PyResult<Writer<'a>> {
    Ok(apply(writer, None, keywords)?.0)
}

pub(crate) fn loader<'a>(
    writer: Writer<'a>,
    keywords: &Bound<'_, PyDict>,
) -> PyResult<(Writer<'a>, CopyOptions)> {
    let (writer, copy) = apply(writer, Some(CopyOptions::new()), keywords)?;
    Ok((writer, copy.unwrap_or_default()))
}

fn apply<'a>(
    mut writer: Writer<'a>,
    mut copy: Option<CopyOptions>,
    keywords: &Bound<'_, PyDict>,
) -> PyResult<(Writer<'a>, Option<CopyOptions>)> {
    let (mut shards, mut shard_by, mut strings) = (None, None, Vec::new());
    for (key, value) in keywords.iter().filter(|(_, value)| !value.is_none()) {
        let it = Keyword(key.cast::<PyString>()?.to_str()?, &value);
        match it.0 {
            "shards" => shards = Some(it.number()?),
            "shard_by" => shard_by = Some(it.names()?),
            "options" => strings = it.pairs()?,
            _ => match copy.as_ref().map(|copy| it.of_copy(copy.clone())).transpose()?.flatten() {
                Some(changed) => copy = Some(changed),
                None => writer = it.of_writer(writer)?,
            },
        }
    }
    if shards.is_some() || shard_by.is_some() {
        writer =
            writer.shard_by(shard_by.unwrap_or_default(), shards.unwrap_or(Writer::DEFAULT_SHARDS));
    }
    Ok((writer.options(strings).map_err(|error| raise(keywords.py(), error))?, copy))
}

/// The Arrow schema of a text such as `a int64, b string`, or of anything that has one.
#[pyfunction]
pub(crate) fn parse_schema(schema: &Bound<'_, PyAny>) -> PyResult<PySchema> {
    Keyword("schema", schema).schema().map(PySchema::new)
}

impl<'py> Keyword<'_, 'py> {
    fn of_writer<'a>(&self, writer: Writer<'a>) -> PyResult<Writer<'a>> {
        Ok(match self.0 {
            "mode" => writer.mode(self.choice(SaveMode::ALL)?),
            "schema" => writer.schema(self.schema()?),
            "merge_schema" => writer.merge_schema(self.truth()?),
            "partition_by" => writer.partition_by(self.names()?),
            "partitioner" => self.partitioner(writer)?,
            "partition_mode" => writer.partition_mode(self.choice(PartitionMode::ALL)?),
            "partition_meta" | "partition_metadata" => writer.partition_metadata(self.pairs()?),
            "autobalance" => writer.autobalance(self.truth()?),
            "no_autobalance" => writer.autobalance(!self.truth()?),
            "shard" => writer.shard(ShardId(self.number()?)),
            "description" => writer.description(self.text()?),
            "public_row_id" => writer.public_row_id(self.truth()?),
            "upsert_on" => writer.upsert_on(self.names()?),
            "replace_where" => writer.replace_where(self.sql()?),
            "load_id" => writer.load_id(self.text()?),
            "isolation" => writer.isolation(self.choice(Isolation::ALL)?),
            "batch_size" => writer.batch_size(self.number()?),
            "compression" => writer.compression(self.choice(Compression::ALL)?),
            "memory" => writer.memory(self.bytes()?),
            "threads" => writer.threads(self.number()?),
            "address" => writer.address(self.path()?),
            "user" | "password" => writer.credentials("", ""),
            other => return Err(PyTypeError::new_err(format!("there is no keyword {other:?}"))),
        })
    }

    fn of_copy(&self, copy: CopyOptions) -> PyResult<Option<CopyOptions>> {
        Ok(Some(match self.0 {
            "format" => copy.format(self.format()?),
            "max_rejects" if self.is("all") => copy.max_rejects(u64::MAX),
            "max_rejects" => copy.max_rejects(self.number()?),
            "rejected_data" => copy.rejected_data(self.path()?),
            "exceptions" => copy.exceptions(self.path()?),
            "autocommit" => copy.autocommit(self.truth()?),
            "columns" => copy.columns(self.names()?),
            "delimiter" if self.is("tab") => copy.delimiter('\t'),
            "delimiter" => copy.delimiter(self.get("one character")?),
            "quote" => copy.quote(self.mark()?),
            "escape" => copy.escape(self.mark()?),
            "header" => copy.header(self.truth()?),
            "no_header" => copy.header(!self.truth()?),
            "skip_rows" => copy.skip_rows(self.number()?),
            "null" if let Some(text) = self.as_text() => copy.null(text),
            "null" => self.list()?.into_iter().fold(copy, CopyOptions::null),
            "encoding" => copy.encoding(self.text()?),
            "date_format" => copy.date_format(self.text()?),
            "decimal_comma" => copy.decimal_comma(self.truth()?),
            "keep_blank_rows" => copy.keep_blank_rows(self.truth()?),
            _ => return Ok(None),
        }))
    }

    /// `_options.py` has made it a schema, and a function from a batch to a batch of those columns.
    fn partitioner<'a>(&self, writer: Writer<'a>) -> PyResult<Writer<'a>> {
        let (keys, function): (PySchema, Py<PyAny>) = self.1.extract()?;
        Ok(writer.partitioner(keys.into_inner(), move |rows: &RecordBatch| {
            Python::attach(|py| -> PyResult<_> {
                let keys = function.call1(py, (PyRecordBatch::new(rows.clone()),))?;
                Ok(keys.extract::<PyRecordBatch>(py)?.into_inner().into_parts().1)
            })
        }))
    }

    pub(crate) fn choice<T: Copy + Display>(&self, all: &[T]) -> PyResult<T> {
        parse_choice(self.as_text().unwrap_or_default(), all)
            .map_err(|valid| self.refuse(&valid.to_string()))
    }

    pub(crate) fn names(&self) -> PyResult<Vec<String>> {
        let Some(text) = self.as_text() else { return self.list() };
        Ok(text.split(',').map(str::trim).filter(|it| !it.is_empty()).map(str::to_owned).collect())
    }

    pub(crate) fn sql(&self) -> PyResult<Expr> {
        self.get::<String>("SQL, as text")?.parse().map_err(|error| invalid(self.1.py(), error))
    }

    pub(crate) fn bytes(&self) -> PyResult<usize> {
        let Some(text) = self.as_text() else { return self.number() };
        let size = text.parse::<ByteSize>().map_err(|_| self.refuse("give a size, such as 512MiB"));
        Ok(size?.0 as usize)
    }

    pub(crate) fn number<T: TryFrom<u64>>(&self) -> PyResult<T> {
        let number =
            self.as_text().map_or_else(|| self.1.extract().ok(), |it| it.trim().parse().ok());
        let number = number.and_then(|number: u64| number.try_into().ok());
        number.ok_or_else(|| self.refuse("give a whole number, from 0"))
    }

    pub(crate) fn schema(&self) -> PyResult<SchemaRef> {
        match self.as_text() {
            Some(text) => tablehold::parse_schema(text).map_err(|error| raise(self.1.py(), error)),
            None => self.get("'a int64, b string', or an Arrow schema").map(PySchema::into_inner),
        }
    }

    fn truth(&self) -> PyResult<bool> {
        self.1.extract().or_else(|_| self.choice(&[true, false]))
    }

    fn format(&self) -> PyResult<Format> {
        Ok(match self.text()?.to_lowercase().as_str() {
            "csv" => Format::Csv,
            "tsv" => Format::Tsv,
            "jsonl" | "json" | "ndjson" => Format::JsonLines,
            "parquet" => Format::Parquet,
            "arrow" => Format::Arrow,
            _ => return Err(self.refuse("choose one of csv, tsv, jsonl, parquet, arrow")),
        })
    }

    fn mark(&self) -> PyResult<Option<char>> {
        (!self.is("none") && !self.is("")).then(|| self.get("one character, or 'none'")).transpose()
    }

    /// The values of a map may be passwords, so no message shows them.
    fn pairs(&self) -> PyResult<Vec<(String, String)>> {
        let refusal = |_| invalid(self.1.py(), format!("{} must be a dict", self.0));
        let pair = |pair: Bound<'_, PyAny>| {
            let (key, value): (Bound<'_, PyAny>, Bound<'_, PyAny>) = pair.extract()?;
            Ok((key.str()?.extract()?, value.str()?.extract()?))
        };
        self.1.cast::<PyMapping>().map_err(refusal)?.items()?.iter().map(pair).collect()
    }

    fn list(&self) -> PyResult<Vec<String>> {
        self.get("a list of texts")
    }

    fn path(&self) -> PyResult<PathBuf> {
        self.get("a path")
    }

    fn text(&self) -> PyResult<String> {
        self.get("text")
    }

    fn is(&self, word: &str) -> bool {
        self.as_text().is_some_and(|text| text.eq_ignore_ascii_case(word))
    }

    fn as_text(&self) -> Option<&str> {
        self.1.cast::<PyString>().ok()?.to_str().ok()
    }

    fn get<T: FromPyObjectOwned<'py>>(&self, wanted: &str) -> PyResult<T> {
        self.1.extract().map_err(|_| self.refuse(&format!("give {wanted}")))
    }

    fn refuse(&self, valid: &str) -> PyErr {
        invalid(self.1.py(), format!("{} cannot be {:?}; {valid}", self.0, self.1))
    }
}
