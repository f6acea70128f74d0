//! The decoder's view of a file: only the column chunks that have passed their checksums.

use std::io::Cursor;

use bytes::Bytes;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

/// Chunks that have passed their checksums, each with its offset, in order.
pub(super) struct CheckedChunks {
    pub(super) chunks: Vec<(u64, Bytes)>,
    pub(super) file_bytes: u64,
}

impl CheckedChunks {
    /// The bytes from file offset `start` to the end of its chunk. Fails if fewer than `length`.
    fn rest_of_chunk(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        let before = &self.chunks[..self.chunks.partition_point(|(offset, _)| *offset <= start)];
        let found = before.last().map(|(offset, chunk)| ((start - offset) as usize, chunk));
        match found {
            Some((skip, chunk)) if skip.saturating_add(length) <= chunk.len() => {
                Ok(chunk.slice(skip..))
            }
            _ => Err(ParquetError::General("a page lies outside its chunk".to_owned())),
        }
    }
}

impl Length for CheckedChunks {
    fn len(&self) -> u64 {
        self.file_bytes
    }
}

impl ChunkReader for CheckedChunks {
    type T = Cursor<Bytes>;

    fn get_read(&self, start: u64) -> Result<Cursor<Bytes>, ParquetError> {
        self.rest_of_chunk(start, 0).map(Cursor::new)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        Ok(self.rest_of_chunk(start, length)?.slice(..length))
    }
}
