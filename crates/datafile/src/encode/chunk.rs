//! The chunk of a flat column: its pages, their nulls, and its metadata.
//!
//! ```text
//! | dictionary page, if any | data page | data page | ...
//! data page: | header | length of the levels, u32 | a level for each row | the values not null |
//! ```

use std::ops::Range;

use arrow_array::{Array, ArrayRef};
use arrow_buffer::{BooleanBuffer, NullBufferBuilder};
use parquet::basic::Encoding;
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use super::dictionary::Coded;
use super::{RowGroup, hybrid};
use crate::Compression;

pub(super) const MAX_PAGE_ROWS: usize = 64 << 10;

/// The target size of a page: small enough to be still in the CPU's cache when it is compressed.
const PAGE_BYTES: usize = 256 << 10;

/// The largest dictionary, and the largest of a chunk with small pages. Reading one small page
/// means decoding its dictionary too.
const DICTIONARY_BYTES: usize = 1 << 20;
const SMALL_DICTIONARY_BYTES: usize = 2 << 10;

pub(super) struct Chunk<'a> {
    pub(super) leaf: ColumnDescPtr,
    /// Which rows are not null. `None` if no row is null.
    valid: Option<BooleanBuffer>,
    compression: Compression,
    /// The rows in each page, if the pages are small.
    small_page_rows: Option<usize>,
    group: &'a mut RowGroup,
    /// The dictionary's values in `PLAIN` encoding, and their number.
    dictionary: Option<(Vec<u8>, usize)>,
    uncompressed_bytes: usize,
}

impl<'a> Chunk<'a> {
    pub(super) fn new(
        leaf: ColumnDescPtr,
        arrays: &[&ArrayRef],
        compression: Compression,
        small_page_rows: Option<usize>,
        group: &'a mut RowGroup,
    ) -> Chunk<'a> {
        let mut valid = NullBufferBuilder::new(group.rows);
        for array in arrays {
            match array.nulls() {
                Some(nulls) => valid.append_buffer(nulls),
                None => valid.append_n_non_nulls(array.len()),
            }
        }
        let valid = valid.finish().map(|nulls| nulls.into_inner());
        Chunk {
            leaf,
            valid,
            compression,
            small_page_rows,
            group,
            dictionary: None,
            uncompressed_bytes: 0,
        }
    }

    pub(super) fn max_dictionary_bytes(&self) -> usize {
        if self.small_page_rows.is_some() { SMALL_DICTIONARY_BYTES } else { DICTIONARY_BYTES }
    }

    /// The statistics of this chunk, given its lowest and its highest value.
    pub(super) fn statistics<T>(&self, bounds: Option<(T, T)>) -> ValueStatistics<T> {
        let nulls = self.valid.as_ref().map_or(0, |valid| valid.len() - valid.count_set_bits());
        let (min, max) = bounds.unzip();
        ValueStatistics::new(min, max, None, Some(nulls as u64), false)
            .with_backwards_compatible_min_max(self.leaf.sort_order().is_signed())
    }

    /// Writes the chunk with dictionary encoding. `plain` holds the dictionary's encoded values.
    pub(super) fn write_coded<T>(
        mut self,
        Coded { distinct, codes }: &Coded<T>,
        plain: Vec<u8>,
        statistics: Statistics,
    ) -> Result<()> {
        self.dictionary = Some((plain, distinct.len()));
        self.write(Encoding::RLE_DICTIONARY, 0, statistics, |values, page| {
            hybrid::write_codes(&codes[values], distinct.len(), page);
        })
    }

    /// Writes the pages. `bytes` estimates the encoded size of all the values. `fill` is called
    /// once for each page, in order, to append that page's range of the non-null values.
    pub(super) fn write(
        mut self,
        encoding: Encoding,
        bytes: usize,
        statistics: Statistics,
        mut fill: impl FnMut(Range<usize>, &mut Vec<u8>),
    ) -> Result<()> {
        let (rows, start) = (self.group.rows, self.group.bytes.len());
        let pages = bytes.div_ceil(PAGE_BYTES).max(rows.div_ceil(MAX_PAGE_ROWS));
        let page_rows = self.small_page_rows.unwrap_or(rows.div_ceil(pages));
        let (pages, mut page_starts) = (rows.div_ceil(page_rows), Vec::new());
        let (mut page, mut values) = (Vec::new(), 0..0);
        for first in (0..rows).step_by(page_rows) {
            let page_rows = page_rows.min(rows - first);
            page.clear();
            values = values.end..values.end + self.write_levels(first, page_rows, &mut page);
            fill(values.clone(), &mut page);
            if first == 0 {
                self.begin(&page, pages)?;
            }
            page_starts.push(self.group.bytes.len());
            self.write_page(&page, |buf| Page::DataPage {
                buf,
                num_values: page_rows as u32,
                encoding,
                def_level_encoding: Encoding::RLE,
                rep_level_encoding: Encoding::RLE,
                statistics: None,
            })?;
        }

        if self.small_page_rows.is_some() {
            self.group.list_pages(start, page_rows, &page_starts);
        }
        let data_start = page_starts[0];
        let has_dictionary = data_start > start;
        let encodings = [encoding, Encoding::RLE].into_iter();
        let metadata = ColumnChunkMetaData::builder(self.leaf)
            .set_compression(self.compression.codec())
            .set_encodings(encodings.chain(has_dictionary.then_some(Encoding::PLAIN)).collect())
            .set_num_values(rows as i64)
            .set_total_compressed_size((self.group.bytes.len() - start) as i64)
            .set_total_uncompressed_size(self.uncompressed_bytes as i64)
            .set_dictionary_page_offset(has_dictionary.then_some(start as i64))
            .set_data_page_offset(data_start as i64)
            .set_statistics(statistics);
        self.group.close_chunk(metadata.build()?);
        Ok(())
    }

    /// Chooses one compression for all the chunk's pages, and writes the dictionary page, if any.
    fn begin(&mut self, first_page: &[u8], pages: usize) -> Result<()> {
        let (plain, count) = self.dictionary.take().unwrap_or_default();
        self.compression = self.compression.if_it_pays([(&plain, 1), (first_page, pages)])?;
        if count == 0 {
            return Ok(());
        }
        self.write_page(&plain, |buf| Page::DictionaryPage {
            buf,
            num_values: count as u32,
            encoding: Encoding::PLAIN,
            is_sorted: false,
        })
    }

    /// Starts a page with its rows' definition levels, and returns how many rows are not null.
    fn write_levels(&self, first: usize, rows: usize, page: &mut Vec<u8>) -> usize {
        if self.leaf.max_def_level() == 0 {
            return rows;
        }
        let valid = self.valid.as_ref().map(|valid| valid.slice(first, rows));
        let values = valid.as_ref().map_or(rows, BooleanBuffer::count_set_bits);
        page.extend([0; 4]);
        match valid.filter(|_| (1..rows).contains(&values)) {
            Some(valid) => hybrid::write_bits(&valid, page),
            None => hybrid::write_repeat(u32::from(values > 0), rows, 1, page),
        }
        let length = page.len() as u32 - 4;
        page[..4].copy_from_slice(&length.to_le_bytes());
        values
    }

    fn write_page(&mut self, body: &[u8], page: impl FnOnce(bytes::Bytes) -> Page) -> Result<()> {
        let page = CompressedPage::new(page(self.compression.compress(body)?.into()), body.len());
        let mut sink = TrackedWrite::new(&mut self.group.bytes);
        let written = SerializedPageWriter::new(&mut sink).write_page(page)?;
        self.uncompressed_bytes += written.uncompressed_size;
        sink.into_inner().map(drop)
    }
}
