//! Staging a few rows straight from their values. Building arrays would cost a one-row write a
//! quarter of its work.
//!
//! This takes only rows that fit their table exactly, and gives no errors. All others take the
//! usual steps, which convert or refuse them.

use tablehold_expr::Scalar;
use tablehold_manifest::{Content, Definition, PackedRows, Place, ShardId, Sharding};

use super::plan::Plan;
use super::request::Placement;
use crate::stage::{Staged, Staging};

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
        let (table, options) = (plan.appends_to()?, &plan.options);
        let has_one_place = table.partition_by.is_empty() && table.sharding == Sharding::None;
        let is_plain = options.schema.is_none()
            && options.partitioner.is_none()
            && options.merge.as_ref().is_none_or(|it| it.only_upserts(table))
            && options.placement == Placement::Balanced
            && plan.batch_size().is_none();
        if !(is_plain
            && has_one_place
            && table.properties.sort_by.is_empty()
            && self.has_columns_of(table))
        {
            return None;
        }
        let content = Content::Inline(PackedRows::of_scalars(&self.values, &table.columns)?);
        let Staging { inline_bytes, resources, .. } = plan.staging();
        let place = Place { partition: Default::default(), shard: ShardId(0) };
        (content.inline_bytes() <= inline_bytes)
            .then(|| Staged::new(table.clone(), vec![(place, content)], None, resources))
    }

    fn has_columns_of(&self, table: &Definition) -> bool {
        self.names.iter().map(AsRef::as_ref).eq(table.columns.iter().map(|it| &it.name))
    }
}
