//! An encoded row group.

use parquet::file::metadata::ColumnChunkMetaData;

use crate::order::Ends;

/// An encoded row group, ready to be added to a file.
#[derive(Default)]
pub struct RowGroup {
    pub(crate) rows: usize,
    pub(crate) bytes: Vec<u8>,
    /// The metadata of each column chunk. Offsets count from the start of `bytes`.
    pub(crate) chunks: Vec<ColumnChunkMetaData>,
    pub(crate) checksums: Vec<u32>,
    /// The numbers of its [page table](crate::PageTable). Empty unless its pages are small.
    pub(crate) page_table: Vec<u32>,
    /// `None` unless its rows are in the encoder's order.
    pub(crate) ends: Option<Ends>,
}

impl RowGroup {
    /// Lists the pages of the chunk that was just appended to `bytes`, from the offset `start`.
    /// Each data page but the last has `page_rows` rows, and begins at one of `page_starts`.
    pub(super) fn list_pages(&mut self, start: usize, page_rows: usize, page_starts: &[usize]) {
        self.page_table.extend([page_rows as u32, page_starts.len() as u32]);
        let bounds = [&[start], page_starts, &[self.bytes.len()]].concat();
        for part in bounds.array_windows().map(|[start, end]| &self.bytes[*start..*end]) {
            self.page_table.extend([part.len() as u32, crc32fast::hash(part)]);
        }
    }

    /// Records the metadata and the checksum of the chunk that was just appended to `bytes`.
    pub(super) fn close_chunk(&mut self, chunk: ColumnChunkMetaData) {
        let start = self.bytes.len() - chunk.compressed_size() as usize;
        self.checksums.push(crc32fast::hash(&self.bytes[start..]));
        self.chunks.push(chunk);
    }
}

/// The chunk's metadata, with its page offsets shifted by `bytes`.
pub(crate) fn moved(
    chunk: ColumnChunkMetaData,
    bytes: i64,
) -> parquet::errors::Result<ColumnChunkMetaData> {
    let (data, dictionary) = (chunk.data_page_offset(), chunk.dictionary_page_offset());
    (chunk.into_builder().set_data_page_offset(data + bytes))
        .set_dictionary_page_offset(dictionary.map(|offset| offset + bytes))
        .build()
}
