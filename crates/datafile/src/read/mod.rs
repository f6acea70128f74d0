//! Reading a file, through its checksums.

mod chunks;
mod footer;
mod hybrid;
mod pages;
mod strings;

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_buffer::BooleanBuffer;
use arrow_schema::{DataType, SchemaRef};
use bytes::Bytes;
use foldhash::HashMap;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReaderBuilder, RowSelection};
use parquet::errors::ParquetError;
use parquet::file::serialized_reader::SerializedPageReader;
use tablehold_expr::{ColumnStatistics, widen};
use tablehold_vfs::{File, Result};

use self::chunks::CheckedChunks;
pub use self::footer::Footer;
pub use self::pages::PageTable;
use crate::{MAGIC, Seal, statistics};

/// The rows in each batch that a read returns.
const BATCH_ROWS: usize = 32 << 10;

/// An open file whose footer has been checked. Threads can share it.
pub struct FileReader {
    file: File,
    footer: Footer,
}

impl FileReader {
    /// Reads the footer, and checks it and the file's length against `seal`.
    pub fn open(file: File, seal: Seal) -> Result<FileReader> {
        Ok(FileReader { footer: Footer::read(&file, seal)?, file })
    }

    /// How many row groups the file has.
    pub fn row_groups(&self) -> usize {
        self.footer.metadata.metadata().num_row_groups()
    }

    /// The number of rows in a row group, and about how many bytes they take once decoded.
    pub fn row_group_size(&self, group: usize) -> (u64, usize) {
        let group = self.footer.metadata.metadata().row_group(group);
        let rows = group.num_rows() as u64;
        (rows, (group.total_byte_size() as usize).max(rows as usize * 8))
    }

    /// Whether the file has the column with this ID. Columns added after it was written are absent.
    pub fn has_column(&self, id: u32) -> bool {
        self.footer.positions.contains_key(&id)
    }

    /// The IDs of the columns that all its rows ascend in, with nulls last.
    pub fn sorted_by(&self) -> Vec<u32> {
        let (metadata, leaves) =
            (self.footer.metadata.metadata(), self.footer.metadata.parquet_schema().columns());
        let order = metadata.row_groups().first().and_then(|group| group.sorting_columns());
        let id_of = |leaf: i32| {
            let column = leaves.get(leaf as usize)?.self_type().get_basic_info();
            column.has_id().then(|| column.id() as u32)
        };
        order.into_iter().flatten().map_while(|column| id_of(column.column_idx)).collect()
    }

    /// Each row group's statistics for the column with this ID, where the footer has them.
    pub fn statistics(&self, id: u32) -> Option<Vec<Option<ColumnStatistics>>> {
        let schema = self.footer.metadata.schema();
        let field = Some(schema.field(*self.footer.positions.get(&id)?))
            .filter(|it| !it.data_type().is_nested())?;
        statistics::of_row_groups(self.footer.metadata.metadata(), schema, field.name())
    }

    /// Reads the columns with these IDs from one row group, as batches of `schema`. Its types may
    /// be wider than the file's.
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
            let position = self.footer.positions.get(id).copied();
            position.ok_or_else(|| self.file.damaged(0, format!("it lacks column {id}")))
        });
        let wanted = wanted.collect::<Result<Vec<usize>>>()?;
        let (mut strings, mut others) = (HashMap::default(), BTreeSet::new());
        for &column in &wanted {
            let data_type = self.footer.metadata.schema().field(column).data_type();
            if chosen.is_none() && matches!(data_type, DataType::Utf8 | DataType::Binary) {
                strings.insert(column, self.read_strings(group, column, data_type)?);
            } else {
                others.insert(column);
            }
        }
        // The `parquet` crate returns each column once, in the order of the file.
        let others = Vec::from_iter(others);
        let mask =
            ProjectionMask::roots(self.footer.metadata.parquet_schema(), others.iter().copied());
        let source = self.chunks(group, (0..self.leaves()).filter(|it| mask.leaf_included(*it)))?;

        let decode = || -> Result<Vec<RecordBatch>, ParquetError> {
            let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(
                source,
                self.footer.metadata.clone(),
            )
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
                let columns = wanted.iter().zip(schema.fields());
                let columns = columns
                    .map(|(at, field)| widen(&column(at), field.data_type()))
                    .collect::<Result<_, _>>()?;
                let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
                RecordBatch::try_new_with_options(schema.clone(), columns, &options)
            });
            Ok(arranged.collect::<Result<_, _>>()?)
        };
        decode().map_err(|error| self.undecodable(group, error))
    }

    fn read_strings(&self, group: usize, column: usize, data_type: &DataType) -> Result<ArrayRef> {
        let leaf = self.footer.first_leaves[column];
        let (source, metadata) =
            (self.chunks(group, [leaf])?, self.footer.metadata.metadata().row_group(group));
        let (chunk, rows) = (metadata.column(leaf), metadata.num_rows() as usize);
        let shape = strings::Shape {
            rows,
            has_levels: chunk.column_descr().max_def_level() > 0,
            page_bytes: Some(chunk.uncompressed_size() as usize),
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
        Ok(CheckedChunks {
            chunks: chunks.collect::<Result<_>>()?,
            file_bytes: self.footer.seal.bytes,
        })
    }

    /// Checks every byte of the file, without decoding any.
    pub fn verify(&self) -> Result<()> {
        self.check_magic()?;
        for group in 0..self.row_groups() {
            (0..self.leaves()).try_for_each(|leaf| self.read_chunk(group, leaf).map(drop))?;
            self.footer.page_table(&self.file, group)?;
        }
        Ok(())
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
        self.footer.page_table(&self.file, group)?;
        let mut columns = Vec::from_iter(&self.footer.positions);
        columns.sort_by_key(|(_, position)| **position);
        let ids: Vec<_> = columns.into_iter().map(|(id, _)| *id).collect();
        self.read(group, &ids, self.footer.metadata.schema()).map(drop)
    }

    fn leaves(&self) -> usize {
        self.footer.metadata.parquet_schema().num_columns()
    }

    /// Reads one column chunk and verifies its checksum. Returns its offset and its bytes.
    fn read_chunk(&self, group: usize, leaf: usize) -> Result<(u64, Bytes)> {
        let (chunk, mut bytes) = (self.footer.chunk(group, leaf), Vec::new());
        self.footer.read_checked(&self.file, leaf, chunk, &mut bytes)?;
        Ok((chunk.offset, bytes.into()))
    }
}
