//! Reading one page of one column, without the rest of its chunk.
//!
//! A row group with small pages is followed by its *page table*, which other Parquet readers skip.
//! The footer has the table's length and checksum. For each column chunk, the table has these
//! `u32`:
//!
//! ```text
//! | rows in a page | pages | length, CRC-32 of the dictionary | length, CRC-32 of each page |
//! ```
//!
//! The dictionary and the pages follow each other from the chunk's start. A chunk with no
//! dictionary has 0 for its length. The leaves of one column have the same rows in their pages.

use std::iter;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::ArrayRef;
use bytes::Bytes;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use parquet::column::page::{PageIterator, PageReader};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData};
use parquet::file::serialized_reader::SerializedPageReader;
use tablehold_vfs::{File, Result};

use super::flat::Wanted;
use super::footer::{Extent, Footer};

/// Where the pages of one row group are. In a file without small pages, each chunk is one page.
pub struct PageTable {
    group: usize,
    /// The rows in each page but the last, for each column.
    page_rows: Vec<usize>,
    /// For each leaf, its dictionary and then its pages.
    leaves: Vec<Vec<Extent>>,
}

impl PageTable {
    /// About how much memory it takes.
    pub fn memory_bytes(&self) -> usize {
        self.leaves.iter().map(|extents| 32 + size_of_val(&extents[..])).sum()
    }

    /// The page of a column that has a row of the row group, and the row's position in it.
    pub fn locate(&self, column: usize, row: usize) -> (usize, usize) {
        (row / self.page_rows[column], row % self.page_rows[column])
    }
}

impl Footer {
    /// Reads and checks the page table of a row group.
    pub fn page_table(&self, file: &File, group: usize) -> Result<PageTable> {
        let rows = self.metadata.metadata().row_group(group).num_rows().max(1) as usize;
        let leaves = 0..self.metadata.parquet_schema().num_columns();
        let chunks: Vec<_> = leaves.map(|leaf| self.chunk(group, leaf)).collect();
        let (Some(&[length, checksum]), Some(last)) = (self.page_tables.get(group), chunks.last())
        else {
            let whole = |chunk: Extent| vec![Extent { length: 0, ..chunk }, chunk];
            let page_rows = vec![rows; self.first_leaves.len()];
            return Ok(PageTable {
                group,
                page_rows,
                leaves: chunks.into_iter().map(whole).collect(),
            });
        };

        let (offset, mut bytes) = (last.offset.saturating_add(last.length.into()), Vec::new());
        self.read_extent(file, Extent { offset, length, checksum }, &mut bytes)?;
        let is_sound = crc32fast::hash(&bytes) == checksum;
        let table = is_sound.then(|| self.parse_page_table(&bytes, group, rows, &chunks));
        table.flatten().ok_or_else(|| file.damaged(offset, "a page table fails its checksum"))
    }

    fn parse_page_table(
        &self,
        bytes: &[u8],
        group: usize,
        rows: usize,
        chunks: &[Extent],
    ) -> Option<PageTable> {
        let mut numbers = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes);
        let mut table = PageTable { group, page_rows: Vec::new(), leaves: Vec::new() };
        for (leaf, chunk) in chunks.iter().enumerate() {
            let (page_rows, pages) = (numbers.next()? as usize, numbers.next()? as usize);
            if self.first_leaves.get(table.page_rows.len()) == Some(&leaf) {
                table.page_rows.push(page_rows);
            }
            if page_rows == 0
                || table.page_rows.last() != Some(&page_rows)
                || pages != rows.div_ceil(page_rows)
            {
                return None;
            }
            let (mut offset, mut extents) = (chunk.offset, Vec::new());
            for _ in 0..=pages {
                let (length, checksum) = (numbers.next()?, numbers.next()?);
                extents.push(Extent { offset, length, checksum });
                offset = offset.checked_add(length.into())?;
            }
            extents.shrink_to_fit();
            table.leaves.push(extents);
        }
        Some(table)
    }

    /// Reads, checks and decodes a page that [`PageTable::locate`] gave for a column.
    pub fn read_page(
        &self,
        file: &File,
        table: &PageTable,
        column: usize,
        page: usize,
    ) -> Result<ArrayRef> {
        let end = self.first_leaves.get(column + 1).copied().unwrap_or(table.leaves.len());
        let (leaves, mut bytes) = (self.first_leaves[column]..end, Vec::new());
        for leaf in leaves.clone() {
            let (extents, mut joined) = (&table.leaves[leaf], Vec::new());
            for extent in [extents[0], extents[1 + page]].into_iter().filter(|it| it.length > 0) {
                self.read_checked(file, leaf, extent, &mut joined)?;
            }
            bytes.push(Bytes::from(joined));
        }

        let metadata = self.metadata.metadata();
        let (group, page_rows) = (metadata.row_group(table.group), table.page_rows[column]);
        let rows = page_rows.min(group.num_rows() as usize - page * page_rows);
        let offset = table.leaves[leaves.start][1 + page].offset;
        match self.decode(column, &CheckedPage { metadata, group, leaves, bytes, rows }) {
            Ok(array) if array.len() == rows => Ok(array),
            Ok(_) => Err(file.damaged(offset, "a page lacks some of its rows")),
            Err(error) => Err(file.damaged(offset, error)),
        }
    }

    fn decode(&self, column: usize, page: &CheckedPage) -> Result<ArrayRef, ParquetError> {
        if let Some(collector) = self.collector(column, page.rows, 0) {
            let mut pages = page.reader(page.leaves.start)?;
            return self.collect(column, &mut pages, Wanted::all(page.rows), collector);
        }
        let levels = match self.levels[column].get() {
            Some(levels) => levels,
            None => {
                let schema = self.metadata.parquet_schema();
                let mask = ProjectionMask::roots(schema, [column]);
                let levels = parquet_to_arrow_field_levels(
                    schema,
                    mask,
                    Some(self.metadata.schema().fields()),
                )?;
                self.levels[column].get_or_init(|| levels)
            }
        };
        let mut reader =
            ParquetRecordBatchReader::try_new_with_row_groups(levels, page, page.rows, None)?;
        let batch =
            reader.next().ok_or_else(|| ParquetError::General("a page is empty".into()))??;
        Ok(batch.column(0).clone())
    }
}

/// One page of each leaf of a column, presented to the `parquet` crate as a row group.
struct CheckedPage<'a> {
    metadata: &'a ParquetMetaData,
    group: &'a RowGroupMetaData,
    leaves: Range<usize>,
    /// For each leaf, its dictionary and its page.
    bytes: Vec<Bytes>,
    rows: usize,
}

impl CheckedPage<'_> {
    fn reader(&self, leaf: usize) -> Result<SerializedPageReader<Bytes>, ParquetError> {
        let (chunk, bytes) = (self.group.column(leaf), &self.bytes[leaf - self.leaves.start]);
        let chunk = ColumnChunkMetaData::builder(chunk.column_descr_ptr())
            .set_compression_codec(chunk.compression_codec())
            .set_data_page_offset(0)
            .set_total_compressed_size(bytes.len() as i64);
        SerializedPageReader::new(Arc::new(bytes.clone()), &chunk.build()?, self.rows, None)
    }
}

impl RowGroups for CheckedPage<'_> {
    fn num_rows(&self) -> usize {
        self.rows
    }

    fn column_chunks(&self, leaf: usize) -> Result<Box<dyn PageIterator>, ParquetError> {
        Ok(Box::new(OneChunk(Some(Box::new(self.reader(leaf)?)))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(iter::once(self.group))
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.metadata
    }
}

struct OneChunk(Option<Box<dyn PageReader>>);

impl Iterator for OneChunk {
    type Item = Result<Box<dyn PageReader>, ParquetError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for OneChunk {}
