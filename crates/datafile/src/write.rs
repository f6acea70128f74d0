//! Assembling row groups into a durable file.

use std::mem::take;

use arrow_schema::{DataType, Schema, SchemaRef};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, encode_arrow_schema};
use parquet::file::metadata::{
    FileMetaData, KeyValue, ParquetMetaData, ParquetMetaDataWriter, RowGroupMetaData,
};
use parquet::schema::types::SchemaDescPtr;
use tablehold_expr::{ColumnStatistics, has_nanoseconds, has_type};
use tablehold_vfs::{self as vfs, File};

use crate::encode::moved;
use crate::floats::{set_type_order, with_type_ordered_bounds};
use crate::order::{Ends, sorting_columns};
use crate::{Encoder, MAGIC, RowGroup, Seal, WriteError, checksums, statistics};

/// Writes are buffered up to this size, so that a small file costs one system call.
const BUFFER_BYTES: usize = 64 << 10;

/// Writeback starts at once for a write of at least this size, which shortens the final sync.
const EARLY_SYNC_BYTES: usize = 256 << 10;

/// The footer's `created_by`, in Parquet's standard form. Readers parse it to work around known
/// bugs of writers.
const CREATED_BY: &str = concat!("tablehold version ", env!("CARGO_PKG_VERSION"), " (build 0)");

/// Writes one Parquet file.
pub struct FileWriter {
    file: File,
    schema: SchemaRef,
    parquet_schema: SchemaDescPtr,
    /// Buffered bytes, which belong at offset `written` in the file.
    buffer: Vec<u8>,
    written: u64,
    groups: Vec<RowGroupMetaData>,
    checksums: Vec<u32>,
    /// The length and the checksum of each row group's page table.
    page_tables: Vec<u32>,
    order: Vec<usize>,
    /// `None` unless all the rows so far are in that order.
    ends: Option<Ends>,
}

/// A file that is complete and synced. Its name is not durable until its folder is synced.
#[derive(Debug)]
pub struct Written {
    /// How many rows it holds.
    pub rows: u64,
    /// What a reader needs to open and verify the file.
    pub seal: Seal,
    /// The statistics of the first columns that have any, each with the column's position.
    pub statistics: Vec<(usize, ColumnStatistics)>,
}

impl FileWriter {
    /// Starts writing to an empty file.
    pub fn new(file: File, encoder: &Encoder) -> FileWriter {
        FileWriter {
            file,
            schema: encoder.schema.clone(),
            parquet_schema: encoder.parquet_schema.clone(),
            buffer: MAGIC.to_vec(),
            written: 0,
            groups: Vec::new(),
            checksums: Vec::new(),
            page_tables: Vec::new(),
            order: encoder.order.clone(),
            ends: None,
        }
    }

    /// The length of the file so far.
    pub fn bytes(&self) -> u64 {
        self.written + self.buffer.len() as u64
    }

    /// The number of column chunks so far. Their metadata stays in memory until `finish`.
    pub fn chunks(&self) -> usize {
        self.checksums.len()
    }

    /// Adds a row group made by this file's encoder.
    pub fn append(&mut self, mut group: RowGroup) -> Result<(), WriteError> {
        if group.rows == 0 {
            return Ok(());
        }
        self.ends = match self.groups.is_empty() {
            true => group.ends,
            false => Ends::join(self.ends.take(), group.ends),
        };
        let start = self.bytes() as i64;
        let metadata = RowGroupMetaData::builder(self.parquet_schema.clone())
            .set_num_rows(group.rows as i64)
            .set_total_byte_size(group.chunks.iter().map(|it| it.uncompressed_size()).sum())
            .set_file_offset(start);
        let chunks =
            group.chunks.into_iter().map(|chunk| moved(with_type_ordered_bounds(chunk)?, start));
        self.groups.push(metadata.set_column_metadata(chunks.collect::<Result<_, _>>()?).build()?);
        self.checksums.extend(group.checksums);
        if !group.page_table.is_empty() {
            let table: Vec<_> = group.page_table.iter().flat_map(|it| it.to_le_bytes()).collect();
            self.page_tables.extend([table.len() as u32, crc32fast::hash(&table)]);
            group.bytes.extend(table);
        }

        if self.buffer.len() + group.bytes.len() <= BUFFER_BYTES {
            self.buffer.extend(&group.bytes);
            return Ok(());
        }
        let buffer = take(&mut self.buffer);
        self.write(&buffer)?;
        Ok(self.write(&group.bytes)?)
    }

    /// Writes the footer and syncs the file.
    pub fn finish(mut self) -> Result<Written, WriteError> {
        let rows = self.groups.iter().map(RowGroupMetaData::num_rows).sum();
        let mut entries = vec![checksums::to_entry(checksums::CHUNKS, &self.checksums)];
        if !self.page_tables.is_empty() {
            entries.push(checksums::to_entry(checksums::PAGE_TABLES, &self.page_tables));
        }
        entries.extend(arrow_schema_entry(&self.schema));
        let schema = self.parquet_schema.clone();
        let file =
            FileMetaData::new(1, rows, Some(CREATED_BY.to_owned()), Some(entries), schema, None);
        let order = self.ends.as_ref().map(|_| sorting_columns(&self.parquet_schema, &self.order));
        let groups = take(&mut self.groups).into_iter();
        let groups = groups.map(|it| it.into_builder().set_sorting_columns(order.clone()).build());
        let metadata = ParquetMetaData::new(file, groups.collect::<Result<_, _>>()?);

        let (footer_start, mut buffer) = (self.buffer.len(), take(&mut self.buffer));
        ParquetMetaDataWriter::new(&mut buffer, &metadata).finish()?;
        set_type_order(&mut buffer, self.parquet_schema.num_columns())?;
        self.write(&buffer)?;
        self.file.sync()?;
        let footer = &buffer[footer_start..];
        let seal = Seal {
            bytes: self.written,
            footer_bytes: footer.len() as u32,
            footer_checksum: crc32fast::hash(footer),
        };
        let statistics = statistics::of_file(&metadata, &self.schema);
        Ok(Written { rows: rows as u64, seal, statistics })
    }

    fn write(&mut self, bytes: &[u8]) -> vfs::Result<()> {
        let range = self.written..self.written + bytes.len() as u64;
        if !bytes.is_empty() {
            self.file.write_at(bytes, range.start)?;
        }
        self.written = range.end;
        if bytes.len() >= EARLY_SYNC_BYTES {
            self.file.start_sync(range);
        }
        Ok(())
    }
}

/// Arrow's schema, if Parquet's own cannot say all of it. Parquet has no type for durations, and no
/// place for the mark of a field in nanoseconds.
fn arrow_schema_entry(schema: &Schema) -> Option<KeyValue> {
    let is_lost = |it: &DataType| matches!(it, DataType::Duration(_)) || has_nanoseconds(it);
    let is_needed = schema.fields().iter().any(|field| has_type(field.data_type(), &is_lost));
    is_needed.then(|| KeyValue::new(ARROW_SCHEMA_META_KEY.to_owned(), encode_arrow_schema(schema)))
}
