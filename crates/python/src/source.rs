//! Python's rows and files, as inputs that the engine reads while it does not hold the GIL.

use std::io::{self, Cursor, Read};
use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyIterator, PyList};
use pyo3_arrow::PyRecordBatchReader;
use tablehold::arrow::array::{RecordBatch, RecordBatchReader};
use tablehold::arrow::schema::FieldRef;
use tablehold::{BadInput, Error, Input, Result};

use crate::errors::{import_arrow, raise};
use crate::values::{Hint, mark_omissions, to_batch};

/// The batches of a list of dicts, or of an iterator over such lists and Arrow streams.
pub(crate) struct Rows<'a> {
    parts: Option<Py<PyIterator>>,
    current: Option<Part>,
    reading: Reading<'a>,
}

/// How to read dicts.
#[derive(Clone, Copy)]
pub(crate) struct Reading<'a> {
    pub(crate) hint: Hint<'a>,
    /// Whether to tell a key that a dict lacks from a None, as a merge does.
    pub(crate) marks_omissions: bool,
}

impl Reading<'_> {
    pub(crate) const PLAIN: Reading<'static> = Reading { hint: &|| None, marks_omissions: false };
}

enum Part {
    Batch(RecordBatch),
    /// An Arrow stream, and an empty batch to yield if the stream has none, so that its columns are
    /// known.
    Stream(Box<dyn RecordBatchReader + Send>, Option<RecordBatch>),
}

impl<'a> Rows<'a> {
    pub(crate) fn new(data: &Bound<'_, PyAny>, reading: Reading<'a>) -> PyResult<Rows<'a>> {
        Ok(match data.cast::<PyList>() {
            Ok(list) if list.is_empty() => Rows { parts: None, current: None, reading },
            Ok(list) => Rows { parts: None, current: Some(Part::new(list, reading)?), reading },
            Err(_) => Rows { parts: Some(data.try_iter()?.unbind()), current: None, reading },
        })
    }

    fn next_part(&self) -> Option<PyResult<Part>> {
        let parts = self.parts.as_ref()?;
        Python::attach(|py| {
            Some(parts.bind(py).clone().next()?.and_then(|it| Part::new(&it, self.reading)))
        })
    }
}

impl Part {
    fn new(part: &Bound<'_, PyAny>, reading: Reading) -> PyResult<Part> {
        if let Ok(dicts) = part.cast::<PyList>() {
            let batch = to_batch(dicts, reading.hint)?;
            return Ok(Part::Batch(if reading.marks_omissions {
                mark_omissions(batch, dicts)?
            } else {
                batch
            }));
        }
        let stream =
            import_arrow(part.py(), || part.extract::<PyRecordBatchReader>()?.into_reader())?;
        // A pandas period is stored as a number that means nothing without its extension type.
        let is_period = |it: &&FieldRef| it.extension_type_name() == Some("pandas.period");
        if let Some(field) = stream.schema().fields().iter().find(is_period) {
            let reason = "pandas' periods have no type here; convert them with to_timestamp()";
            return Err(raise(part.py(), BadInput::in_column(field.name(), reason).into()));
        }
        let columns = RecordBatch::new_empty(stream.schema());
        Ok(Part::Stream(stream, Some(columns)))
    }
}

impl Iterator for Rows<'_> {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Result<RecordBatch>> {
        loop {
            match self.current.take() {
                Some(Part::Batch(batch)) => return Some(Ok(batch)),
                Some(Part::Stream(mut stream, columns)) => {
                    if let Some(batch) = stream.next().or(columns.map(Ok)) {
                        self.current = Some(Part::Stream(stream, None));
                        return Some(batch.map_err(|error| Error::Source(error.into())));
                    }
                }
                None => match self.next_part()? {
                    Ok(part) => self.current = Some(part),
                    Err(error) => return Some(Err(Error::Source(error.into()))),
                },
            }
        }
    }
}

/// What `_sources.py` makes of a path or a file object.
#[derive(FromPyObject)]
pub(crate) enum File {
    /// A name, and a function that gives the next bytes, or none at the end.
    Stream(String, Py<PyAny>),
    Path(PathBuf),
}

impl<'a> From<File> for Input<'a> {
    fn from(file: File) -> Input<'a> {
        match file {
            File::Path(path) => Input::file(path),
            File::Stream(name, read) => Input::reader(name, Stream { read, block: None }),
        }
    }
}

struct Stream {
    read: Py<PyAny>,
    block: Option<Cursor<PyBackedBytes>>,
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let length @ 1.. = self.block.as_mut().map_or(Ok(0), |block| block.read(buffer))? {
            return Ok(length);
        }
        Python::attach(|py| {
            let block = self.read.call0(py).and_then(|block| Ok(block.extract(py)?));
            self.block.insert(Cursor::new(block.map_err(io::Error::other)?)).read(buffer)
        })
    }
}
