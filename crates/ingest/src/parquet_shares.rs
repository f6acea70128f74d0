//! Decoding a Parquet file on several threads, each of which takes a share of the columns.
//!
//! Sharing out row groups instead would hold whole groups in memory, and many files have only one.

use std::cmp::Reverse;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::thread::{self, JoinHandle};

use arrow_array::RecordBatch;
use arrow_schema::{ArrowError, SchemaRef};
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::errors::Result;
use parquet::file::reader::{ChunkReader, Length};

/// Each thread must have about this many bytes to decode.
const LEAST_SHARE_BYTES: i64 = 4 << 20;

/// How many batches a thread decodes ahead of the caller.
const BATCHES_AHEAD: usize = 2;

type Next = Option<Result<RecordBatch, ArrowError>>;

/// The batches of a file.
pub(crate) struct Shares {
    schema: SchemaRef,
    /// Each share's columns, and its next batches.
    shares: Vec<(Vec<usize>, Decoder)>,
    threads: Vec<JoinHandle<()>>,
}

enum Decoder {
    /// The only decoder of a file that is not shared out.
    Here(ParquetRecordBatchReader),
    OnThread(Receiver<Next>),
}

impl Shares {
    pub(crate) fn start(
        file: File,
        metadata: &ArrowReaderMetadata,
        batch_rows: usize,
        threads: usize,
    ) -> Result<Shares> {
        let file = SharedFile { bytes: file.metadata()?.len(), file: Arc::new(file), position: 0 };
        let builder = || {
            ParquetRecordBatchReaderBuilder::new_with_metadata(file.clone(), metadata.clone())
                .with_batch_size(batch_rows)
        };
        let mut all =
            Shares { schema: metadata.schema().clone(), shares: Vec::new(), threads: Vec::new() };
        for columns in share_out(metadata, threads) {
            let mask = ProjectionMask::roots(metadata.parquet_schema(), columns.iter().copied());
            let mut reader = builder().with_projection(mask).build()?;
            let (sender, receiver) = mpsc::sync_channel(BATCHES_AHEAD);
            let decode = move || {
                for batch in reader.by_ref() {
                    let has_failed = batch.is_err();
                    if sender.send(Some(batch)).is_err() || has_failed {
                        return;
                    }
                }
                let _ = sender.send(None);
            };
            let Ok(thread) = thread::Builder::new().spawn(decode) else {
                all.shares.clear();
                break;
            };
            all.threads.push(thread);
            all.shares.push((columns, Decoder::OnThread(receiver)));
        }
        if all.shares.is_empty() {
            all.shares.push((Vec::new(), Decoder::Here(builder().build()?)));
        }
        Ok(all)
    }

    pub(crate) fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    pub(crate) fn next_batch(&mut self) -> Result<Option<RecordBatch>, ArrowError> {
        let damaged = |reason: &str| ArrowError::ParquetError(reason.to_owned());
        let mut columns = Vec::new();
        for (positions, decoder) in &mut self.shares {
            let next = match decoder {
                Decoder::Here(reader) => return reader.next().transpose(),
                // The thread has panicked, as the decoders do on some wrong lengths.
                Decoder::OnThread(receiver) => {
                    receiver.recv().map_err(|_| damaged("it is damaged"))?
                }
            };
            if let Some(batch) = next.transpose()? {
                columns.extend(positions.iter().copied().zip(batch.columns().iter().cloned()));
            }
        }
        if columns.is_empty() {
            return Ok(None);
        }
        let is_even = columns.iter().all(|(_, it)| it.len() == columns[0].1.len());
        if !is_even || columns.len() != self.schema.fields().len() {
            return Err(damaged("its columns have different numbers of rows"));
        }
        columns.sort_by_key(|(position, _)| *position);
        RecordBatch::try_new(self.schema(), columns.into_iter().map(|(_, it)| it).collect())
            .map(Some)
    }
}

impl Drop for Shares {
    fn drop(&mut self) {
        // A thread ends when it finds that its receiver is gone.
        self.shares.clear();
        for thread in self.threads.drain(..) {
            let _ = thread.join();
        }
    }
}

/// Divides the columns into shares of about equal work, each in the file's order. There are none if
/// the caller's thread should decode them all.
fn share_out(metadata: &ArrowReaderMetadata, threads: usize) -> Vec<Vec<usize>> {
    let (leaves, width) = (metadata.parquet_schema(), metadata.schema().fields().len());
    if leaves.root_schema().get_fields().len() != width {
        return Vec::new();
    }
    let mut work = vec![0_i64; width];
    for group in metadata.metadata().row_groups() {
        for (leaf, chunk) in group.columns().iter().enumerate() {
            // A value costs time even if it takes almost no room.
            let bytes =
                chunk.uncompressed_size().saturating_add(chunk.num_values().saturating_mul(2));
            let column = &mut work[leaves.get_column_root_idx(leaf)];
            *column = column.saturating_add(bytes.max(0));
        }
    }
    let total = work.iter().fold(0, |sum: i64, it| sum.saturating_add(*it));
    let mut shares = vec![(0_i64, Vec::new()); threads.min((total / LEAST_SHARE_BYTES) as usize)];
    let mut heaviest_first = Vec::from_iter(0..width);
    heaviest_first.sort_by_key(|column| Reverse(work[*column]));
    for column in heaviest_first {
        if let Some((load, columns)) = shares.iter_mut().min_by_key(|(load, _)| *load) {
            *load = load.saturating_add(work[column]);
            columns.push(column);
        }
    }
    let mut shares: Vec<_> =
        shares.into_iter().map(|(_, it)| it).filter(|it| !it.is_empty()).collect();
    shares.iter_mut().for_each(|columns| columns.sort_unstable());
    if shares.len() > 1 { shares } else { Vec::new() }
}

/// A file that threads read at once. The `parquet` crate's reader of a `File` seeks, and so cannot.
#[derive(Clone)]
struct SharedFile {
    file: Arc<File>,
    bytes: u64,
    position: u64,
}

impl Read for SharedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.position).inspect(|read| self.position += *read as u64)
    }
}

impl Length for SharedFile {
    fn len(&self) -> u64 {
        self.bytes
    }
}

impl ChunkReader for SharedFile {
    type T = BufReader<SharedFile>;

    fn get_read(&self, position: u64) -> Result<Self::T> {
        Ok(BufReader::new(SharedFile { position, ..self.clone() }))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        if start.saturating_add(length as u64) > self.bytes {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        let mut bytes = vec![0; length];
        self.file.read_exact_at(&mut bytes, start)?;
        Ok(bytes.into())
    }
}
