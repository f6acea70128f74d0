//! Reading a file, through its checksums.

mod chunks;
mod hybrid;
mod strings;

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_buffer::BooleanBuffer;
use arrow_schema::{DataType, SchemaRef};
use bytes::Bytes;
use foldhash::HashMap;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder, RowSelection,
};
use parquet::errors::ParquetError;
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::file::serialized_reader::SerializedPageReader;
use tablehold_expr::ColumnStatistics;
use tablehold_vfs::{File, Result};

use self::chunks::CheckedChunks;
use crate::{MAGIC, Seal, checksums, statistics};

/// The rows in each batch that a read returns.
const BATCH_ROWS: usize = 32 << 10;

/// The size of the footer's last two fields: the metadata's length and the closing magic.
const TRAILER_BYTES: usize = 8;

/// An open file whose footer has been checked. Threads can share it.
pub struct FileReader {
    file: File,
    seal: Seal,
    metadata: ArrowReaderMetadata,
    /// One for each column chunk, in the order of the file.
    checksums: Vec<u32>,
    /// The position of each column, by its ID.
    positions: HashMap<u32, usize>,
    /// The index of each column's first leaf. A nested column may have several leaves, and a row
    /// group has one chunk for each leaf.
    first_leaves: Vec<usize>,
}

impl FileReader {
    /// Reads the footer, and checks it and the file's length against `seal`.
    pub fn open(file: File, seal: Seal) -> Result<FileReader> {
        file.check_size(seal.bytes)?;
        let start = seal.bytes.checked_sub(seal.footer_bytes.into());
        let start = start.ok_or_else(|| file.damaged(0, "it is shorter than its footer"))?;
        let footer = file.read_vec(start, seal.footer_bytes as usize)?;
        if crc32fast::hash(&footer) != seal.footer_checksum {
            return Err(file.damaged(start, "the footer fails its checksum"));
        }
        let encoded = &footer[..footer.len().saturating_sub(TRAILER_BYTES)];
        let metadata = ParquetMetaDataReader::decode_metadata(encoded)
            .and_then(|it| ArrowReaderMetadata::try_new(Arc::new(it), ArrowReaderOptions::new()))
            .map_err(|error| file.damaged(start, error))?;

        let schema = metadata.parquet_schema();
        let chunks = metadata.metadata().num_row_groups() * schema.num_columns();
        let checksums = checksums::from_footer(metadata.metadata().file_metadata())
            .filter(|checksums| checksums.len() == chunks)
            .ok_or_else(|| file.damaged(start, "the footer lacks the chunks' checksums"))?;
        let columns = schema.root_schema().get_fields().iter().map(|field| field.get_basic_info());
        let positions = (columns.enumerate().filter(|(_, column)| column.has_id()))
            .map(|(position, column)| (column.id() as u32, position))
            .collect();
        let is_first = |leaf: &usize| {
            *leaf == 0 || schema.get_column_root_idx(*leaf) != schema.get_column_root_idx(leaf - 1)
        };
        let first_leaves = (0..schema.num_columns()).filter(is_first).collect();
        Ok(FileReader { file, seal, metadata, checksums, positions, first_leaves })
    }

    /// How many row groups the file has.
    pub fn row_groups(&self) -> usize {
        self.metadata.metadata().num_row_groups()
    }

    /// The number of rows in a row group, and about how many bytes they take once decoded.
    pub fn row_group_size(&self, group: usize) -> (u64, usize) {
        let group = self.metadata.metadata().row_group(group);
        let rows = group.num_rows() as u64;
        (rows, (group.total_byte_size() as usize).max(rows as usize * 8))
    }

    /// Whether the file has the column with this ID. Columns added after it was written are absent.
    pub fn has_column(&self, id: u32) -> bool {
        self.positions.contains_key(&id)
    }

    /// Each row group's statistics for the column with this ID, where the footer has them.
    pub fn statistics(&self, id: u32) -> Option<Vec<Option<ColumnStatistics>>> {
        let schema = self.metadata.schema();
        let field = Some(schema.field(*self.positions.get(&id)?))
            .filter(|it| !it.data_type().is_nested())?;
        statistics::of_row_groups(self.metadata.metadata(), schema, field.name())
    }

    /// Reads the columns with these IDs from one row group, as batches of `schema`.
    pub fn read(&self, group: usize, ids: &[u32], schema: &SchemaRef) -> Result<Vec<RecordBatch>> {
        self.decode(group, ids, schema, None)
    }

    /// Like [`read`](Self::read), but returns only the `chosen` rows, as one batch. At least one
    /// row must be chosen. A page with no chosen row is not decoded.
    pub fn read_chosen(
        &self,
        group: usize,
        ids: &[u32],
        schema: &SchemaRef,
        chosen: BooleanBuffer,
    ) -> Result<RecordBatch> {
        let rows = chosen.count_set_bits();
        let batch = self.decode(group, ids, schema, Some(chosen))?.pop();
        let short = || self.file.damaged(0, format!("row group {group} lacks some of its rows"));
        batch.filter(|batch| batch.num_rows() == rows).ok_or_else(short)
    }

    fn decode(
        &self,
        group: usize,
        ids: &[u32],
        schema: &SchemaRef,
        chosen: Option<BooleanBuffer>,
    ) -> Result<Vec<RecordBatch>> {
        let wanted = ids.iter().map(|id| {
            let position = self.positions.get(id).copied();
            position.ok_or_else(|| self.file.damaged(0, format!("it lacks column {id}")))
        });
        let wanted = wanted.collect::<Result<Vec<usize>>>()?;
        let (mut strings, mut others) = (HashMap::default(), BTreeSet::new());
        for &column in &wanted {
            let data_type = self.metadata.schema().field(column).data_type();
            if chosen.is_none() && matches!(data_type, DataType::Utf8 | DataType::Binary) {
                strings.insert(column, self.read_strings(group, column, data_type)?);
            } else {
                others.insert(column);
            }
        }
        // The `parquet` crate returns each column once, in the order of the file.
        let others = Vec::from_iter(others);
        let mask = ProjectionMask::roots(self.metadata.parquet_schema(), others.iter().copied());
        let source = self.chunks(group, (0..self.leaves()).filter(|it| mask.leaf_included(*it)))?;

        let decode = || -> Result<Vec<RecordBatch>, ParquetError> {
            let reader =
                ParquetRecordBatchReaderBuilder::new_with_metadata(source, self.metadata.clone())
                    .with_row_groups(vec![group])
                    .with_projection(mask);
            let reader = match chosen {
                Some(chosen) => (reader.with_batch_size(chosen.count_set_bits()))
                    .with_row_selection(RowSelection::from_boolean_buffer(chosen)),
                None => reader.with_batch_size(BATCH_ROWS),
            };
            let mut rows = 0..0;
            let arranged = reader.build()?.map(|batch| {
                let batch = batch?;
                rows = rows.end..rows.end + batch.num_rows();
                let column = |at: &usize| match strings.get(at) {
                    Some(strings) => strings.slice(rows.start, rows.len()),
                    None => batch.column(others.partition_point(|it| it < at)).clone(),
                };
                let columns = wanted.iter().map(column).collect();
                let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
                RecordBatch::try_new_with_options(schema.clone(), columns, &options)
            });
            Ok(arranged.collect::<Result<_, _>>()?)
        };
        decode().map_err(|error| self.undecodable(group, error))
    }

    fn read_strings(&self, group: usize, column: usize, data_type: &DataType) -> Result<ArrayRef> {
        let leaf = self.first_leaves[column];
        let (source, metadata) =
            (self.chunks(group, [leaf])?, self.metadata.metadata().row_group(group));
        let (chunk, rows) = (metadata.column(leaf), metadata.num_rows() as usize);
        let shape = strings::Shape {
            rows,
            has_levels: chunk.column_descr().max_def_level() > 0,
            page_bytes: chunk.uncompressed_size() as usize,
        };
        SerializedPageReader::new(Arc::new(source), chunk, rows, None)
            .and_then(|pages| strings::decode(pages, shape, data_type))
            .map_err(|error| self.undecodable(group, error))
    }

    fn undecodable(&self, group: usize, error: ParquetError) -> tablehold_vfs::Error {
        self.file.damaged(0, format!("row group {group}: {error}"))
    }

    fn chunks(
        &self,
        group: usize,
        leaves: impl IntoIterator<Item = usize>,
    ) -> Result<CheckedChunks> {
        let chunks = leaves.into_iter().map(|leaf| self.read_chunk(group, leaf));
        Ok(CheckedChunks { chunks: chunks.collect::<Result<_>>()?, file_bytes: self.seal.bytes })
    }

    /// Checks every byte of the file, without decoding any.
    pub fn verify(&self) -> Result<()> {
        self.check_magic()?;
        let mut chunks = 0..self.checksums.len();
        chunks.try_for_each(|at| self.read_chunk(at / self.leaves(), at % self.leaves()).map(drop))
    }

    /// Checks the bytes before the first row group.
    pub fn check_magic(&self) -> Result<()> {
        match self.file.read_vec(0, MAGIC.len())? == MAGIC {
            true => Ok(()),
            false => Err(self.file.damaged(0, "it does not start as a Parquet file does")),
        }
    }

    /// Checks every byte of a row group, and that all its values decode.
    pub fn check_row_group(&self, group: usize) -> Result<()> {
        let mut columns = Vec::from_iter(&self.positions);
        columns.sort_by_key(|(_, position)| **position);
        let ids: Vec<_> = columns.into_iter().map(|(id, _)| *id).collect();
        self.read(group, &ids, self.metadata.schema()).map(drop)
    }

    fn leaves(&self) -> usize {
        self.metadata.parquet_schema().num_columns()
    }

    /// Reads one column chunk and verifies its checksum. Returns its offset and its bytes.
    fn read_chunk(&self, group: usize, leaf: usize) -> Result<(u64, Bytes)> {
        let chunk = self.metadata.metadata().row_group(group).column(leaf);
        let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset()) as u64;
        let length = chunk.compressed_size() as u64;
        if start < MAGIC.len() as u64 || start.saturating_add(length) > self.seal.bytes {
            return Err(self.file.damaged(start, "a column chunk lies outside the file"));
        }
        let bytes = self.file.read_vec(start, length as usize)?;
        if crc32fast::hash(&bytes) != self.checksums[group * self.leaves() + leaf] {
            let reason =
                format!("a chunk of the column {} fails its checksum", chunk.column_path());
            return Err(self.file.damaged(start, reason));
        }
        Ok((start, bytes.into()))
    }
}
