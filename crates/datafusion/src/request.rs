//! What DataFusion asks of one scan.

use datafusion::arrow::datatypes::SchemaRef;
use tablehold::{Expr, Scan};

#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub(crate) table: String,
    /// Every column. Their names may differ from the table's in case.
    pub(crate) all: SchemaRef,
    /// The columns to read.
    pub(crate) schema: SchemaRef,
    /// Each pushed-down filter: its text as DataFusion prints it, and its translation.
    pub(crate) filters: Vec<(String, Expr)>,
    pub(crate) limit: Option<usize>,
    pub(crate) partitions: usize,
}

impl Request {
    pub(crate) fn filtered(&self, scan: Scan) -> Scan {
        self.filters.iter().fold(scan, |scan, (_, filter)| scan.filter(filter.clone()))
    }
}
