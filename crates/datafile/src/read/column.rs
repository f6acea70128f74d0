//! Choosing the decoder of a column.

use arrow_array::ArrayRef;
use parquet::column::page::PageReader;
use parquet::errors::Result;

use super::flat::{self, Collector, Wanted};
use super::footer::Footer;
use super::{numbers, strings};

impl Footer {
    /// A collector for `count` values, which take about `bytes` in their pages. `None` if the
    /// `parquet` crate is to decode the column.
    pub(super) fn collector(
        &self,
        column: usize,
        count: usize,
        bytes: usize,
    ) -> Option<Box<dyn Collector>> {
        let data_type = self.metadata.schema().field(column).data_type();
        let leaf = self.metadata.parquet_schema().column(self.first_leaves[column]);
        strings::collector(data_type, count, bytes)
            .or_else(|| numbers::collector(data_type, leaf.physical_type(), count))
    }

    /// Whether the pages of a flat column say which rows are null.
    pub(super) fn has_levels(&self, column: usize) -> bool {
        self.metadata.parquet_schema().column(self.first_leaves[column]).max_def_level() > 0
    }

    /// Decodes a flat column's pages.
    pub(super) fn collect(
        &self,
        column: usize,
        pages: &mut dyn PageReader,
        wanted: Wanted,
        mut collector: Box<dyn Collector>,
    ) -> Result<ArrayRef> {
        let nulls = flat::read(pages, self.has_levels(column), wanted, &mut *collector)?;
        collector.finish(nulls)
    }
}
