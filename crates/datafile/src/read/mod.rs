//! Reading a file, through its checksums.

mod bits;
mod chunks;
mod coded;
mod column;
mod delta;
mod flat;
mod footer;
mod hybrid;
mod numbers;
mod pages;
mod strings;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions, RecordBatchReader};
use arrow_buffer::BooleanBuffer;
use arrow_schema::{DataType, SchemaRef};
use bytes::Bytes;
use foldhash::HashMap;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReaderBuilder, RowSelection};
use parquet::column::page::PageReader;
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use tablehold_expr::{ColumnStatistics, widen};
use tablehold_vfs::{File, Result};

use self::chunks::CheckedChunks;
pub use self::coded::Coded;
use self::flat::Wanted;
pub use self::footer::Footer;
pub use self::pages::PageTable;
use crate::{MAGIC, Seal, statistics};

/// The most rows that are worked on, or handed out, as one batch.
pub const BATCH_ROWS: usize = 32 << 10;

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
        let all = self.read_rows(group, ids, schema, None)?;
        let batch = |start| all.slice(start, BATCH_ROWS.min(all.num_rows() - start));
        Ok((0..all.num_rows()).step_by(BATCH_ROWS).map(batch).collect())
    }

    /// Like [`read`](Self::read), but returns one batch, and only the `chosen` rows if those are
    /// given. A page with no chosen row is not decoded.
    pub fn read_rows(
        &self,
        group: usize,
        ids: &[u32],
        schema: &SchemaRef,
        chosen: Option<&BooleanBuffer>,
    ) -> Result<RecordBatch> {
        let wanted = Wanted { rows: self.row_group_size(group).0 as usize, chosen };
        let (columns, count) = (ids.iter().map(|id| self.position(*id)), wanted.count());
        let columns = columns.collect::<Result<Vec<usize>>>()?;
        let (mut arrays, mut others) = (HashMap::default(), Vec::new());
        for &column in BTreeSet::from_iter(&columns) {
            let bytes = self.chunk(group, column).uncompressed_size() as usize;
            let share = bytes.saturating_mul(count) / wanted.rows.max(1);
            let Some(collector) = self.footer.collector(column, count, share) else {
                others.push(column);
                continue;
            };
            let array = self.with_pages(group, column, |pages| {
                self.footer.collect(column, pages, wanted, collector)
            });
            arrays.insert(column, array?);
        }
        arrays.extend(others.iter().copied().zip(self.read_others(group, &others, wanted)?));

        let arranged = || {
            let columns = columns.iter().zip(schema.fields());
            let columns = columns.map(|(at, field)| widen(&arrays[at], field.data_type()));
            let options = RecordBatchOptions::new().with_row_count(Some(count));
            let columns = columns.collect::<Result<_, _>>()?;
            RecordBatch::try_new_with_options(schema.clone(), columns, &options)
        };
        arranged().map_err(|error| self.undecodable(group, error.into()))
    }

    /// Reads a column of one row group without looking up its values, if it has a dictionary.
    /// `data_type` may be wider than the file's.
    pub fn read_coded(&self, group: usize, id: u32, data_type: &DataType) -> Result<Option<Coded>> {
        let (column, rows) = (self.position(id)?, self.row_group_size(group).0 as usize);
        let has_dictionary = self.chunk(group, column).dictionary_page_offset().is_some();
        let Some(dictionary) = self.footer.collector(column, 0, 0).filter(|_| has_dictionary)
        else {
            return Ok(None);
        };
        self.with_pages(group, column, |pages| {
            let mut coded = Coded::read(pages, self.footer.has_levels(column), rows, dictionary)?;
            coded.values = widen(&coded.values, data_type)?;
            Ok(Some(coded))
        })
    }

    /// Has the `parquet` crate decode these columns, which are in the order of the file.
    fn read_others(
        &self,
        group: usize,
        columns: &[usize],
        wanted: Wanted,
    ) -> Result<Vec<ArrayRef>> {
        if columns.is_empty() {
            return Ok(Vec::new());
        }
        let metadata = &self.footer.metadata;
        let mask = ProjectionMask::roots(metadata.parquet_schema(), columns.iter().copied());
        let source = self.chunks(group, (0..self.leaves()).filter(|it| mask.leaf_included(*it)))?;
        let decode = || -> Result<Vec<ArrayRef>, ParquetError> {
            let mut reader =
                ParquetRecordBatchReaderBuilder::new_with_metadata(source, metadata.clone())
                    .with_row_groups(vec![group])
                    .with_projection(mask)
                    .with_batch_size(wanted.count().max(1));
            if let Some(chosen) = wanted.chosen {
                reader =
                    reader.with_row_selection(RowSelection::from_boolean_buffer(chosen.clone()));
            }
            let mut reader = reader.build()?;
            let batch = reader.next().transpose()?;
            Ok(batch.unwrap_or_else(|| RecordBatch::new_empty(reader.schema())).into_parts().1)
        };
        decode().map_err(|error| self.undecodable(group, error))
    }

    /// Gives `decode` the pages of a flat column, once they have passed their checksum.
    fn with_pages<T>(
        &self,
        group: usize,
        column: usize,
        decode: impl FnOnce(&mut dyn PageReader) -> Result<T, ParquetError>,
    ) -> Result<T> {
        let source = Arc::new(self.chunks(group, [self.footer.first_leaves[column]])?);
        let rows = self.row_group_size(group).0 as usize;
        SerializedPageReader::new(source, self.chunk(group, column), rows, None)
            .and_then(|mut pages| decode(&mut pages))
            .map_err(|error| self.undecodable(group, error))
    }

    /// The chunk of a column's first leaf.
    fn chunk(&self, group: usize, column: usize) -> &ColumnChunkMetaData {
        self.footer.metadata.metadata().row_group(group).column(self.footer.first_leaves[column])
    }

    fn position(&self, id: u32) -> Result<usize> {
        let position = self.footer.position(id);
        position.ok_or_else(|| self.file.damaged(0, format!("it lacks column {id}")))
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
