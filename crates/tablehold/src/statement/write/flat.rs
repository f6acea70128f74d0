//! Staging a few rows straight from their values, or from one small batch. Building arrays and a
//! pipeline would cost a one-row write a quarter of its work.
//!
//! This takes only rows that fit their table exactly, and gives no errors. All others take the
//! usual steps, which convert or refuse them.

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::FieldRef;
use tablehold_expr::Scalar;
use tablehold_manifest::{Column, Content, Definition, PackedRows, Place, ShardId, Sharding};

use super::plan::Plan;
use super::request::Placement;
use crate::stage::{Staged, Staging, batch_bytes, check_buffers, is_ready};

/// A larger batch is not worth packing on the chance that it stays inline.
const MAX_BATCH_BYTES: usize = 64 << 10;

/// Rows that all have the same columns, and no nested value.
#[derive(Debug)]
pub struct FlatRows<N> {
    /// The columns' names.
    pub names: Vec<N>,
    /// The values, one row after another.
    pub values: Vec<Scalar>,
}

impl<N: AsRef<str>> FlatRows<N> {
    /// With more values than this, arrays are quicker.
    pub const MAX_VALUES: usize = 512;

    /// The rows as one inline piece, if the write needs nothing more.
    pub(super) fn stage(&self, plan: &Plan) -> Option<Staged> {
        stage_inline(plan, |table| {
            self.has_columns_of(table)
                .then(|| PackedRows::of_scalars(&self.values, &table.columns))?
        })
    }

    fn has_columns_of(&self, table: &Definition) -> bool {
        self.names.iter().map(AsRef::as_ref).eq(table.columns.iter().map(|it| &it.name))
    }
}

/// A small batch as one inline piece, if it is the whole input and the write needs nothing more.
pub(super) fn stage_batch(plan: &Plan, batch: &RecordBatch) -> Option<Staged> {
    let values = batch.num_rows() * batch.num_columns();
    if !(1..=FlatRows::<&str>::MAX_VALUES).contains(&values) {
        return None;
    }
    stage_inline(plan, |table| {
        let given = batch.schema_ref().fields().iter().zip(batch.columns());
        let fits = |((field, values), column): ((&FieldRef, &ArrayRef), &Column)| {
            (field.name(), field.data_type()) == (&column.name, &column.data_type)
                && field.metadata().is_empty()
                && is_ready(values, column.nullable)
        };
        let is_exact = batch.num_columns() == table.columns.len()
            && check_buffers(batch).is_ok()
            && batch_bytes(batch) <= MAX_BATCH_BYTES
            && given.zip(&table.columns).all(fits);
        is_exact.then(|| PackedRows::pack(std::slice::from_ref(batch), &table.columns).ok())?
    })
}

fn stage_inline(
    plan: &Plan,
    pack: impl FnOnce(&Definition) -> Option<PackedRows>,
) -> Option<Staged> {
    let (table, options) = (plan.appends_to()?, &plan.options);
    let has_one_place = table.partition_by.is_empty() && table.sharding == Sharding::None;
    let is_plain = options.schema.is_none()
        && options.types.is_none()
        && options.partitioner.is_none()
        && options.merge.as_ref().is_none_or(|it| it.only_upserts(table))
        && options.placement == Placement::Balanced
        && plan.batch_size().is_none();
    if !(is_plain && has_one_place && table.properties.sort_by.is_empty()) {
        return None;
    }
    let content = Content::Inline(pack(table)?);
    let Staging { inline_bytes, resources, .. } = plan.staging();
    let place = Place { partition: Default::default(), shard: ShardId(0) };
    (content.inline_bytes() <= inline_bytes)
        .then(|| Staged::new(table.clone(), vec![(place, content)], None, resources))
}
