//! The rows to write.

use tablehold::arrow::array::RecordBatch;
use tablehold::arrow::schema::SchemaRef;
use tablehold::{Batches, Changes};

/// A scan, or a table's changes.
pub(crate) trait Rows: Iterator<Item = tablehold::Result<RecordBatch>> {
    fn schema(&self) -> SchemaRef;
}

impl Rows for Batches {
    fn schema(&self) -> SchemaRef {
        self.schema()
    }
}

impl Rows for Changes {
    fn schema(&self) -> SchemaRef {
        self.schema()
    }
}
