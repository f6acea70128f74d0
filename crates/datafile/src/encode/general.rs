//! Booleans, wide decimals and nested columns, which the `parquet` crate encodes.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{FieldRef, Schema};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::errors::Result;
use parquet::file::properties::{EnabledStatistics, WriterProperties};

use super::chunk::MAX_PAGE_ROWS;
use super::{RowGroup, moved};
use crate::Compression;

/// Writes the column as a file of its own in memory, and takes the chunks out of that.
pub(super) fn encode(
    field: &FieldRef,
    arrays: &[&ArrayRef],
    compression: Compression,
    group: &mut RowGroup,
) -> Result<()> {
    // With no page indexes, a file is nothing but checksummed chunks and a footer.
    let properties = WriterProperties::builder()
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true)
        .set_max_row_group_row_count(None)
        .set_write_batch_size(8192)
        .set_data_page_row_count_limit(MAX_PAGE_ROWS)
        .set_compression(compression.codec());
    let options = ArrowWriterOptions::new()
        .with_properties(properties.build())
        .with_skip_arrow_metadata(true);
    let schema = Arc::new(Schema::new([field.clone()]));
    let mut writer = ArrowWriter::try_new_with_options(Vec::new(), schema.clone(), options)?;
    for &array in arrays {
        writer.write(&RecordBatch::try_new(schema.clone(), vec![array.clone()])?)?;
    }
    for chunk in writer.finish()?.row_group(0).columns() {
        let (start, length) = chunk.byte_range();
        let chunk = moved(chunk.clone(), group.bytes.len() as i64 - start as i64)?;
        group.bytes.extend(&writer.inner()[start as usize..][..length as usize]);
        group.close_chunk(chunk);
    }
    Ok(())
}
