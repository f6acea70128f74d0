//! Choosing the encoder of each column.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use parquet::arrow::{ArrowSchemaConverter, PARQUET_FIELD_ID_META_KEY};
use parquet::basic::Type;
use parquet::schema::types::SchemaDescPtr;

use super::chunk::Chunk;
use super::row_group::RowGroup;
use super::{general, numbers, strings};
use crate::order::Ends;
use crate::{Compression, WriteError};

/// About how much memory the values of a small page take. Reading one row decodes this much of each
/// column, and a scan pays a little for each page.
const SMALL_PAGE_BYTES: usize = 8 << 10;

/// Encodes row groups of one schema.
pub struct Encoder {
    /// The Arrow schema, with each column's ID as its Parquet field ID.
    pub(crate) schema: SchemaRef,
    pub(crate) parquet_schema: SchemaDescPtr,
    compression: Compression,
    has_small_pages: bool,
    /// The positions of the columns that the rows are expected to be sorted by.
    pub(crate) order: Vec<usize>,
}

impl Encoder {
    /// An encoder for these columns, each given with its ID.
    pub fn new(
        columns: impl IntoIterator<Item = (u32, Field)>,
        compression: Compression,
    ) -> Result<Encoder, WriteError> {
        let fields = columns.into_iter().map(|(id, mut field)| {
            field.metadata_mut().insert(PARQUET_FIELD_ID_META_KEY.to_owned(), id.to_string());
            field
        });
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let parquet_schema = ArrowSchemaConverter::new().convert(&schema)?.into();
        Ok(Encoder {
            parquet_schema,
            schema,
            compression,
            has_small_pages: false,
            order: Vec::new(),
        })
    }

    /// Whether to write small pages and a [`PageTable`](crate::PageTable), for reading single rows.
    pub fn small_pages(self, has_small_pages: bool) -> Encoder {
        Encoder { has_small_pages, ..self }
    }

    /// Has the footer record an order by the columns at these positions, if the whole file turns out
    /// to be in it. The order stops before a float, as readers disagree about NaN and -0.0.
    pub fn expect_order(self, columns: impl IntoIterator<Item = usize>) -> Encoder {
        let is_plain = |at: &usize| {
            let data_type = self.schema.field(*at).data_type();
            !data_type.is_floating() && !data_type.is_nested()
        };
        Encoder { order: columns.into_iter().take_while(is_plain).collect(), ..self }
    }

    /// Encodes `batches`, which have this encoder's columns, as one row group. It takes one
    /// column at a time, so a wide table needs the working memory of only one.
    pub fn encode(&self, batches: &[RecordBatch]) -> Result<RowGroup, WriteError> {
        let rows = batches.iter().map(RecordBatch::num_rows).sum();
        let ends = Ends::of_batches(batches, &self.order);
        let mut group = RowGroup { rows, ends, ..RowGroup::default() };
        if rows == 0 {
            return Ok(group);
        }
        for (column, field) in self.schema.fields().iter().enumerate() {
            let arrays: Vec<&ArrayRef> = batches.iter().map(|batch| batch.column(column)).collect();
            let leaf = self.parquet_schema.column(group.chunks.len());
            let page_rows = self.has_small_pages.then(|| small_page_rows(&arrays, rows));
            let encode = match (field.data_type(), leaf.physical_type()) {
                (DataType::Utf8 | DataType::Binary, _) => strings::encode,
                (flat, Type::INT32 | Type::INT64 | Type::FLOAT | Type::DOUBLE)
                    if !flat.is_nested() =>
                {
                    numbers::encode
                }
                _ => {
                    general::encode(field, &arrays, self.compression, page_rows, &mut group)?;
                    continue;
                }
            };
            encode(&arrays, Chunk::new(leaf, &arrays, self.compression, page_rows, &mut group))?;
        }
        Ok(group)
    }
}

/// How many of a column's `rows` rows fill a small page.
fn small_page_rows(arrays: &[&ArrayRef], rows: usize) -> usize {
    let bytes = |array: &&ArrayRef| array.to_data().get_slice_memory_size().unwrap_or(usize::MAX);
    let bytes = arrays.iter().map(bytes).fold(rows, usize::saturating_add);
    (SMALL_PAGE_BYTES * rows / bytes).clamp(1, rows)
}
