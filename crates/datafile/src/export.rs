//! A Parquet file for other programs. It is not part of a table, so it has no seal.

use std::io::{self, Write};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use parquet::arrow::{ArrowSchemaConverter, ArrowWriter};
use parquet::basic::{Compression, Type};
use parquet::file::properties::{EnabledStatistics, WriterProperties};

use crate::floats::set_type_order;

const ROW_GROUP_BYTES: usize = 64 << 20;

/// Writes batches to a stream, as one Parquet file that older readers also accept.
pub struct ParquetExport<W> {
    /// Writes to memory, so that the footer can be patched before it reaches `sink`.
    writer: ArrowWriter<Vec<u8>>,
    leaves: usize,
    sink: W,
}

impl<W: Write> ParquetExport<W> {
    /// Starts a file with these columns, which are of stored types.
    pub fn new(sink: W, schema: SchemaRef) -> io::Result<ParquetExport<W>> {
        let leaves = ArrowSchemaConverter::new().convert(&schema)?;
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_max_row_group_bytes(Some(ROW_GROUP_BYTES));
        for leaf in leaves.columns() {
            // Floats get no statistics: their bounds would not be in the footer's `TYPE_ORDER`.
            if matches!(leaf.physical_type(), Type::FLOAT | Type::DOUBLE) {
                properties = properties
                    .set_column_statistics_enabled(leaf.path().clone(), EnabledStatistics::None);
            }
        }
        let writer = ArrowWriter::try_new(Vec::new(), schema, Some(properties.build()))?;
        Ok(ParquetExport { writer, leaves: leaves.num_columns(), sink })
    }

    /// Adds rows.
    pub fn write(&mut self, batch: &RecordBatch) -> io::Result<()> {
        self.writer.write(batch)?;
        self.sink.write_all(&std::mem::take(self.writer.inner_mut()))
    }

    /// Writes the last rows and the footer.
    pub fn finish(mut self) -> io::Result<()> {
        let mut rest = self.writer.into_inner()?;
        set_type_order(&mut rest, self.leaves)?;
        self.sink.write_all(&rest)
    }
}
