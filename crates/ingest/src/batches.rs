//! Parquet and Arrow inputs. Their rows have types already.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::panic::{self, AssertUnwindSafe};

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::{ArrowError, SchemaRef};

use crate::input::{Counter, seekable};
use crate::parquet_file::ParquetFile;
use crate::{BadInput, Error, Input, Result};

const ARROW_FILE_MAGIC: &[u8] = b"ARROW1";

/// The batches of a Parquet or Arrow input.
pub struct BatchReader<'a> {
    name: String,
    format: &'static str,
    reader: Box<dyn RecordBatchReader + 'a>,
    consumed: Counter,
    /// What each row adds to `consumed`: an estimate, for a file that is not read sequentially.
    bytes_per_row: f64,
    notices: Vec<String>,
}

impl<'a> BatchReader<'a> {
    pub(crate) fn parquet(input: Input<'a>, threads: usize) -> Result<BatchReader<'a>> {
        let (name, format, consumed) = (input.name().to_owned(), "Parquet", Counter::default());
        let unread_bytes = input.plain_file().map_or(0, |(_, bytes)| bytes);
        let file = input.open_file(&consumed, u64::MAX);
        let file = file.map_err(|source| Error::Read { input: name.clone(), source })?;
        let mut file = decode(&name, format, || ParquetFile::open(file, threads))?;
        let notices = file.notices.drain(..).map(|notice| format!("{name}: {notice}")).collect();
        let bytes_per_row = unread_bytes as f64 / file.rows.max(1) as f64;
        Ok(BatchReader { name, format, reader: Box::new(file), consumed, bytes_per_row, notices })
    }

    pub(crate) fn arrow(input: Input<'a>) -> Result<BatchReader<'a>> {
        let (name, format, consumed) = (input.name().to_owned(), "Arrow", Counter::default());
        let unreadable = |source| Error::Read { input: name.clone(), source };
        let plain = input.plain_file().map(|(path, _)| path.to_owned());
        let (mut rest, mut start) = (input.open_bytes(&consumed).map_err(unreadable)?, Vec::new());
        (&mut rest)
            .take(ARROW_FILE_MAGIC.len() as u64)
            .read_to_end(&mut start)
            .map_err(unreadable)?;
        let is_file = start == ARROW_FILE_MAGIC;
        let bytes = std::io::Cursor::new(start).chain(rest);
        let reader: Box<dyn RecordBatchReader> = if is_file {
            let file = plain.map_or_else(|| seekable(bytes), File::open).map_err(unreadable)?;
            Box::new(decode(&name, format, || FileReader::try_new_buffered(file, None))?)
        } else {
            let open = || StreamReader::try_new(BufReader::new(bytes), None);
            Box::new(WholeStream(decode(&name, format, open)?))
        };
        Ok(BatchReader { name, format, reader, consumed, bytes_per_row: 0.0, notices: Vec::new() })
    }

    /// The input's name in messages.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its columns.
    pub fn schema(&self) -> SchemaRef {
        self.reader.schema()
    }

    /// Notices for the user about how the input is read.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    /// About how many bytes have been taken from the source.
    pub fn consumed(&self) -> u64 {
        self.consumed.get()
    }

    /// The next batch.
    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let batch = decode(&self.name, self.format, || self.reader.next().transpose())?;
        let rows = batch.as_ref().map_or(0, RecordBatch::num_rows);
        self.consumed.add((rows as f64 * self.bytes_per_row) as u64);
        Ok(batch)
    }
}

/// An IPC stream that fails if any bytes follow its end marker. Arrow's reader would silently stop
/// at the first marker.
struct WholeStream<R>(StreamReader<BufReader<R>>);

impl<R: Read> Iterator for WholeStream<R> {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.next().or_else(|| match self.0.get_mut().fill_buf() {
            Ok([]) => None,
            Ok(_) => Some(Err(ArrowError::IpcError(
                "more follows the end of the stream; give each stream as an input".to_owned(),
            ))),
            Err(error) => Some(Err(error.into())),
        })
    }
}

impl<R: Read> RecordBatchReader for WholeStream<R> {
    fn schema(&self) -> SchemaRef {
        self.0.schema()
    }
}

/// Runs one step of decoding, and turns an error or a panic into a [`BadInput`]. The decoders trust
/// some lengths in their input, and panic if those are wrong.
pub(crate) fn decode<T, E: ToString>(
    name: &str,
    format: &str,
    step: impl FnOnce() -> Result<T, E>,
) -> Result<T> {
    let reason = match panic::catch_unwind(AssertUnwindSafe(step)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "it is damaged".to_owned(),
    };
    Err(BadInput::in_input(name, format!("it cannot be read as {format}: {reason}")).into())
}
