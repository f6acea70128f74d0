//! The ranges of partitions that a filter can match, so that a query need not visit the others.

use tablehold_expr::{Filter, Scalar, array_of};
use tablehold_manifest::{Bucket, Definition, PartitionField, Place, Table};

/// With more ranges than this, visiting every partition costs little more.
const MAX_RANGES: usize = 4096;

/// Partitions that start with one of `prefixes`, and whose next value is within `bounds`.
pub(super) struct PartitionRanges {
    /// In order, and all of one length.
    prefixes: Vec<Vec<Scalar>>,
    bounds: [Option<Scalar>; 2],
}

impl PartitionRanges {
    /// `None` if the filter does not narrow the first partition field.
    pub(super) fn of(filter: &Filter, table: &Definition) -> Option<PartitionRanges> {
        let mut ranges = PartitionRanges { prefixes: vec![Vec::new()], bounds: [None, None] };
        let mut is_narrowed = false;
        for field in &table.partition_by {
            let position = table.position(field.column());
            let stored = |value: Scalar| match field {
                PartitionField::Value(_) => Some(value),
                PartitionField::Time(period, _) => {
                    let array = array_of(&value, &table.columns[position].data_type)?;
                    Scalar::from_array(&period.numbers(&array), 0)
                }
            };
            let values = filter
                .pinned_values(position)
                .filter(|values| values.len() * ranges.prefixes.len() <= MAX_RANGES)
                .and_then(|values| values.into_iter().map(stored).collect::<Option<Vec<_>>>());
            let Some(mut values) = values else {
                ranges.bounds = filter.bounds(position).map(|bound| bound.and_then(stored));
                is_narrowed |= ranges.bounds != [None, None];
                break;
            };
            values.sort_unstable();
            values.dedup();
            let longer = ranges.prefixes.iter().flat_map(|prefix| {
                values.iter().map(|value| [prefix, std::slice::from_ref(value)].concat())
            });
            (ranges.prefixes, is_narrowed) = (longer.collect(), true);
        }
        is_narrowed.then_some(ranges)
    }

    /// The buckets of `table` that are in the ranges, in order.
    pub(super) fn buckets<'a>(
        &'a self,
        table: &'a Table,
    ) -> impl Iterator<Item = (&'a Place, &'a Bucket)> {
        let [low, high] = &self.bounds;
        self.prefixes.iter().flat_map(move |prefix| {
            let is_inside = move |(place, _): &(&Place, &Bucket)| {
                let rest = place.partition.strip_prefix(&prefix[..]);
                rest.is_some_and(|rest| high.is_none() || rest.first() <= high.as_ref())
            };
            table.buckets_from(prefix.iter().chain(low).cloned().collect()).take_while(is_inside)
        })
    }
}
