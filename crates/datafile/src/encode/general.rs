//! Booleans, wide decimals, UUIDs and nested columns, which the `parquet` crate encodes.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{FieldRef, Schema};
use arrow_select::concat::concat;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::errors::Result;
use parquet::file::metadata::ParquetMetaData;
use parquet::file::properties::{EnabledStatistics, WriterProperties};

use super::chunk::MAX_PAGE_ROWS;
use super::{RowGroup, moved};
use crate::Compression;

/// Writes the column as a file of its own in memory, and takes the chunks out of that.
pub(super) fn encode(
    field: &FieldRef,
    arrays: &[&ArrayRef],
    compression: Compression,
    small_page_rows: Option<usize>,
    group: &mut RowGroup,
) -> Result<()> {
    let mut properties = WriterProperties::builder()
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(small_page_rows.is_none())
        .set_max_row_group_row_count(None)
        .set_write_batch_size(8192)
        .set_data_page_row_count_limit(MAX_PAGE_ROWS)
        .set_compression(compression.codec());
    let mut arrays: Vec<ArrayRef> = arrays.iter().copied().cloned().collect();
    if let Some(page_rows) = small_page_rows {
        // Each call of `write` then ends one page, in every leaf.
        properties = properties
            .set_dictionary_enabled(false)
            .set_write_batch_size(i32::MAX as usize)
            .set_data_page_size_limit(i32::MAX as usize / 2)
            .set_data_page_row_count_limit(page_rows);
        let all = concat(&Vec::from_iter(arrays.iter().map(AsRef::as_ref)))?;
        let page = |first: usize| all.slice(first, page_rows.min(all.len() - first));
        arrays = (0..all.len()).step_by(page_rows).map(page).collect();
    }
    let options = ArrowWriterOptions::new()
        .with_properties(properties.build())
        .with_skip_arrow_metadata(true);
    let schema = Arc::new(Schema::new([field.clone()]));
    let mut writer = ArrowWriter::try_new_with_options(Vec::new(), schema.clone(), options)?;
    for array in arrays {
        writer.write(&RecordBatch::try_new(schema.clone(), vec![array])?)?;
    }
    let metadata = writer.finish()?;
    let pages = small_page_rows.map(|rows| page_offsets(&metadata, rows));
    for (leaf, chunk) in metadata.row_group(0).columns().iter().enumerate() {
        let ((offset, length), start) = (chunk.byte_range(), group.bytes.len());
        let shift = start as i64 - offset as i64;
        group.bytes.extend(&writer.inner()[offset as usize..][..length as usize]);
        if let Some((page_rows, offsets)) = &pages {
            let starts = offsets[leaf].iter().map(|offset| (offset + shift) as usize);
            group.list_pages(start, *page_rows, &Vec::from_iter(starts));
        }
        // The offset index stays behind, so a file has no byte outside its checksums.
        let chunk = chunk
            .clone()
            .into_builder()
            .set_offset_index_offset(None)
            .set_offset_index_length(None);
        group.close_chunk(moved(chunk.build()?, shift)?);
    }
    Ok(())
}

/// The rows in each page, and the offsets of each leaf's pages. If the writer ended some page
/// elsewhere than after `page_rows` rows, each chunk counts as one page.
fn page_offsets(file: &ParquetMetaData, page_rows: usize) -> (usize, Vec<Vec<i64>>) {
    let (group, index) = (file.row_group(0), file.page_index_for_row_group(0));
    let rows = group.num_rows() as usize;
    let aligned = |leaf| {
        let pages = index.page_locations(leaf)?;
        let firsts = pages.iter().map(|page| page.first_row_index as usize);
        firsts.eq((0..rows).step_by(page_rows)).then(|| pages.iter().map(|it| it.offset).collect())
    };
    match (0..group.num_columns()).map(aligned).collect() {
        Some(offsets) => (page_rows, offsets),
        None => (rows, group.columns().iter().map(|it| vec![it.data_page_offset()]).collect()),
    }
}
