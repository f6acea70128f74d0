//! Holding back the rows of a table that has a sort order, until all of them can be sorted.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{RecordBatch, UInt32Array};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use tablehold_manifest::{Definition, ShardId};
use tablehold_vfs::Folder;

use super::sort::Sorter;
use crate::common::{Error, Result};

/// Sorts all the rows of a write. Routing keeps their order, so each file comes out sorted.
pub(super) struct Ordered {
    sorter: Sorter,
    /// The table's columns, and then the shard that the row was sent to, if any.
    schema: SchemaRef,
    table: SchemaRef,
    pub(super) rows: u64,
}

impl Ordered {
    pub(super) fn new(root: &Folder, table: &Definition, memory_bytes: usize) -> Result<Ordered> {
        let shard = Field::new("", DataType::UInt32, true);
        let fields = table.columns.iter().map(|column| column.field()).chain([shard]);
        let schema = Arc::new(Schema::new(Vec::from_iter(fields)));
        let by = table.properties.sort_by.iter().map(|id| table.position(*id));
        let by = [table.columns.len()].into_iter().chain(by).collect();
        let sorter = Sorter::new(root, schema.clone(), by, 0, memory_bytes)?;
        Ok(Ordered { sorter, schema, table: table.schema(), rows: 0 })
    }

    pub(super) fn push(&mut self, rows: RecordBatch, shard: Option<ShardId>) -> Result<()> {
        let (_, mut columns, count) = rows.into_parts();
        columns.push(Arc::new(match shard {
            Some(shard) => UInt32Array::from_value(shard.0, count),
            None => UInt32Array::new_null(count),
        }));
        self.rows += count as u64;
        self.sorter
            .push(RecordBatch::try_new(self.schema.clone(), columns).map_err(Error::invalid)?)
    }

    /// Gives `take` the rows of each shard, in order.
    pub(super) fn finish(
        self,
        mut take: impl FnMut(RecordBatch, Option<ShardId>) -> Result<()>,
    ) -> Result<()> {
        self.sorter.finish(&mut |rows| {
            let (_, mut columns, _) = rows.into_parts();
            let shards = columns.pop().expect("it was pushed");
            let shards = Vec::from_iter(shards.as_primitive::<UInt32Type>());
            let rows = RecordBatch::try_new(self.table.clone(), columns).map_err(Error::invalid)?;
            let mut start = 0;
            for run in shards.chunk_by(PartialEq::eq) {
                take(rows.slice(start, run.len()), run[0].map(ShardId))?;
                start += run.len();
            }
            Ok(())
        })
    }
}
