//! A file's footer, checked and decoded.

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use parquet::arrow::FieldLevels;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::file::metadata::ParquetMetaDataReader;
use tablehold_vfs::{File, Result};

use crate::{MAGIC, Seal, checksums};

/// The size of the footer's last two fields: the metadata's length and the closing magic.
const TRAILER_BYTES: usize = 8;

/// What a file's footer says. It holds no open file, so it can be cached.
pub struct Footer {
    pub(super) seal: Seal,
    pub(super) metadata: ArrowReaderMetadata,
    /// One for each column chunk, in the order of the file.
    checksums: Vec<u32>,
    /// The length and the checksum of each row group's page table. Empty if the file has none.
    pub(super) page_tables: Vec<[u32; 2]>,
    /// The position of each column, by its ID.
    pub(super) positions: HashMap<u32, usize>,
    /// The index of each column's first leaf. A nested column may have several leaves, and a row
    /// group has one chunk for each leaf.
    pub(super) first_leaves: Vec<usize>,
    /// How the `parquet` crate assembles each column, once a page of it has been read.
    pub(super) levels: Vec<OnceLock<FieldLevels>>,
    /// The number of rows up to the end of each row group.
    group_ends: Vec<u64>,
}

/// Some bytes of a file, and their checksum.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub(super) offset: u64,
    pub(super) length: u32,
    pub(super) checksum: u32,
}

impl Footer {
    /// Reads the footer, and checks it and the file's length against `seal`.
    pub fn read(file: &File, seal: Seal) -> Result<Footer> {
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
        let (schema, groups) = (metadata.parquet_schema(), metadata.metadata().row_groups());
        let numbers = |key| checksums::from_footer(key, metadata.metadata().file_metadata());
        let checksums = numbers(checksums::CHUNKS)
            .filter(|checksums| checksums.len() == groups.len() * schema.num_columns())
            .ok_or_else(|| file.damaged(start, "the footer lacks the chunks' checksums"))?;
        let page_tables = numbers(checksums::PAGE_TABLES).unwrap_or_default().as_chunks().0.into();

        let columns = schema.root_schema().get_fields().iter().map(|field| field.get_basic_info());
        let levels = columns.clone().map(|_| OnceLock::new()).collect();
        let positions = (columns.enumerate().filter(|(_, column)| column.has_id()))
            .map(|(position, column)| (column.id() as u32, position))
            .collect();
        let is_first = |leaf: &usize| {
            *leaf == 0 || schema.get_column_root_idx(*leaf) != schema.get_column_root_idx(leaf - 1)
        };
        let first_leaves = (0..schema.num_columns()).filter(is_first).collect();
        let group_ends = groups.iter().scan(0, |end: &mut u64, group| {
            *end = end.saturating_add(group.num_rows() as u64);
            Some(*end)
        });
        let group_ends = group_ends.collect();
        Ok(Footer {
            seal,
            metadata,
            checksums,
            page_tables,
            positions,
            first_leaves,
            levels,
            group_ends,
        })
    }

    /// About how much memory it takes.
    pub fn memory_bytes(&self) -> usize {
        self.metadata.metadata().memory_size() + 512 * self.levels.len()
    }

    /// The position of the column with this ID. Columns added after the file was written have none.
    pub fn position(&self, id: u32) -> Option<usize> {
        self.positions.get(&id).copied()
    }

    /// The row group that has a row of the file, and the row's position in it.
    pub fn locate(&self, row: u64) -> Option<(usize, usize)> {
        let group = self.group_ends.partition_point(|end| *end <= row);
        let start = self.group_ends[..group].last().copied().unwrap_or(0);
        (group < self.group_ends.len()).then_some((group, (row - start) as usize))
    }

    /// A whole column chunk.
    pub(super) fn chunk(&self, group: usize, leaf: usize) -> Extent {
        let chunks = self.metadata.metadata().row_group(group).columns();
        let chunk = &chunks[leaf];
        Extent {
            offset: chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset()) as u64,
            length: chunk.compressed_size() as u32,
            checksum: self.checksums[group * chunks.len() + leaf],
        }
    }

    /// Appends some bytes of a leaf's chunk to `out`, if they pass their checksum.
    pub(super) fn read_checked(
        &self,
        file: &File,
        leaf: usize,
        extent: Extent,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let bytes = self.read_extent(file, extent, out)?;
        if crc32fast::hash(bytes) != extent.checksum {
            let column = self.metadata.parquet_schema().column(leaf);
            let reason = format!("a chunk of the column {} fails its checksum", column.path());
            return Err(file.damaged(extent.offset, reason));
        }
        Ok(())
    }

    /// Appends an extent's bytes to `out`, and returns them unchecked.
    pub(super) fn read_extent<'a>(
        &self,
        file: &File,
        Extent { offset, length, .. }: Extent,
        out: &'a mut Vec<u8>,
    ) -> Result<&'a [u8]> {
        if offset < MAGIC.len() as u64 || offset.saturating_add(length.into()) > self.seal.bytes {
            return Err(file.damaged(offset, "a column chunk lies outside the file"));
        }
        let start = out.len();
        if start == 0 {
            *out = file.read_vec(offset, length as usize)?;
        } else {
            out.resize(start + length as usize, 0);
            file.read_at(&mut out[start..], offset)?;
        }
        Ok(&out[start..])
    }
}
