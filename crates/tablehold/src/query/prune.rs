//! Choosing the files and row groups that a filter can match.

use arrow_array::ArrayRef;
use arrow_select::concat::concat;
use foldhash::HashSet;
use tablehold_datafile::FileReader;
use tablehold_expr::{ColumnStatistics, Expr, Filter, Scalar, Term, array_of};
use tablehold_manifest::{
    Column, ColumnId, Definition, FIRST_PROVISIONAL_ID, KeyList, PartitionField, Piece, Place,
    ShardId, Sharding, schema_of,
};

use super::partitions::PartitionRanges;
use crate::common::{Result, shards_of};

/// With more keys than this, hashing them all would rule out no shard anyway, and the index would
/// be no quicker than a scan.
const MAX_PINNED_KEYS: usize = 16 << 10;

/// What a scan did not have to read. A file counts for the first reason that rules it out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pruning {
    /// The files of the table, or of the shard that was asked for.
    pub files: u64,
    /// The files that were ruled out by their partition.
    pub files_by_partition: u64,
    /// The files that were ruled out because no key in the filter falls into their shard.
    pub files_by_shard: u64,
    /// The files that were ruled out by their statistics in the manifest.
    pub files_by_statistics: u64,
    /// The files that were ruled out by the index of the primary key.
    pub files_by_key: u64,
    /// The row groups of the files opened so far.
    pub row_groups: u64,
    /// The row groups that were ruled out by their statistics.
    pub row_groups_by_statistics: u64,
}

/// Why rows need not be read.
#[derive(Clone, Copy)]
pub(super) enum Reason {
    Partition,
    Shard,
    Statistics,
}

impl Pruning {
    pub(super) fn count_file(&mut self, ruled_out: Option<Reason>) {
        self.files += 1;
        match ruled_out {
            Some(Reason::Partition) => self.files_by_partition += 1,
            Some(Reason::Shard) => self.files_by_shard += 1,
            Some(Reason::Statistics) => self.files_by_statistics += 1,
            None => {}
        }
    }
}

/// A filter, bound to one table.
pub(super) struct TableFilter {
    filter: Filter,
    /// The columns that it reads.
    pub(super) columns: Vec<Column>,
    /// For each of `columns`, the partition field that derives from it, if any, and that field's
    /// position in the partition key.
    partition_slots: Vec<Option<(usize, PartitionField)>>,
    /// The only shards that can hold a match, if the filter names its keys.
    shards: Option<HashSet<ShardId>>,
    /// The only partitions that can hold a match, and the fields that they are values of.
    partitions: Option<(PartitionRanges, Vec<PartitionField>)>,
    prunes: bool,
}

impl TableFilter {
    pub(super) fn new(condition: &Expr, table: &Definition, prunes: bool) -> Result<TableFilter> {
        let shown = table.shown_columns();
        let filter = Filter::new(condition, &schema_of(&shown))?;
        let columns: Vec<_> = filter.columns().iter().map(|at| shown[*at].clone()).collect();
        // Of several fields on one column, prefer the most precise: the value itself, and then the
        // shortest period.
        let slot = |column: &Column| {
            let fields = table.partition_by.iter().copied().enumerate();
            fields.filter(|(_, field)| field.column() == column.id).max_by_key(|(_, field)| {
                match field {
                    PartitionField::Value(_) => (true, None),
                    PartitionField::Time(period, _) => (false, Some(*period)),
                }
            })
        };
        let partition_slots = columns.iter().map(slot).collect();
        Ok(TableFilter {
            shards: matching_shards(&filter, table),
            partitions: PartitionRanges::of(&filter, table)
                .map(|it| (it, table.partition_by.clone())),
            filter,
            columns,
            partition_slots,
            prunes,
        })
    }

    /// The only primary keys that a matching row can have, if the filter names a short list.
    pub(super) fn primary_keys(&self, table: &Definition) -> Option<KeyList> {
        let key = Some(&table.properties.primary_key).filter(|it| self.prunes && !it.is_empty())?;
        pinned_keys(&self.filter, table, key).map(|columns| KeyList::of_arrays(&columns))
    }

    /// The only partitions of `table` that can hold a match, if the filter narrows them.
    pub(super) fn partitions(&self, table: &Definition) -> Option<&PartitionRanges> {
        let (ranges, fields) = self.partitions.as_ref()?;
        (self.prunes && *fields == table.partition_by).then_some(ranges)
    }

    pub(super) fn rules_out_place(&self, place: &Place) -> Option<Reason> {
        if !self.prunes {
            None
        } else if self.partition_slots.iter().any(Option::is_some)
            && !self.filter.may_match(|slot| self.of_partition(place, slot))
        {
            Some(Reason::Partition)
        } else {
            self.shards.as_ref().filter(|it| !it.contains(&place.shard)).map(|_| Reason::Shard)
        }
    }

    /// Tests a file's statistics against the filter. Inline rows have no statistics, as reading
    /// them costs less than keeping statistics would.
    pub(super) fn rules_out_piece(&self, place: &Place, piece: &Piece) -> Option<Reason> {
        // Statistics that cannot be read rule nothing out.
        let mut all = piece.content.file().filter(|_| self.prunes)?.statistics.unpack().ok()?;
        if piece.first < FIRST_PROVISIONAL_ID {
            let bounds = Some((piece.first.0.into(), piece.last.0.into()));
            all.push((ColumnId::ROW_ID, ColumnStatistics { nulls: 0, bounds }));
        }
        let of_file = |slot: usize| {
            let Column { id, data_type, .. } = &self.columns[slot];
            all.iter().find(|it| it.0 == *id).map(|it| it.1.clone().widened(data_type))
        };
        let known = |slot| self.of_partition(place, slot).or_else(|| of_file(slot));
        (!self.filter.may_match(known)).then_some(Reason::Statistics)
    }

    /// Says of each of a file's row groups whether it may hold a match.
    pub(super) fn of_row_groups(&self, reader: &FileReader) -> impl Fn(usize) -> bool {
        let known: Vec<_> = self.columns.iter().map(|it| reader.statistics(it.id.0)).collect();
        move |group| {
            let of_group = |slot: usize| {
                Some(known[slot].as_ref()?[group].clone()?.widened(&self.columns[slot].data_type))
            };
            !self.prunes || self.filter.may_match(of_group)
        }
    }

    pub(super) fn terms(&self) -> Vec<Term<'_>> {
        self.filter.terms()
    }

    fn of_partition(&self, place: &Place, slot: usize) -> Option<ColumnStatistics> {
        let (at, field) = self.partition_slots[slot]?;
        Some(match (field, &place.partition[at]) {
            (PartitionField::Time(period, _), Scalar::Int(number)) => {
                let bounds = period.bounds(*number as i64, &self.columns[slot].data_type)?;
                ColumnStatistics { nulls: 0, bounds: Some(bounds) }
            }
            (_, value) => ColumnStatistics::constant(value, 1),
        })
    }
}

/// The shards that can hold a match, found by hashing every shard key that the filter allows.
/// `None` if the filter does not narrow the key to a short list.
fn matching_shards(filter: &Filter, table: &Definition) -> Option<HashSet<ShardId>> {
    let Sharding::Keyed(count, key) = &table.sharding else { return None };
    Some(shards_of(&pinned_keys(filter, table, key)?, *count).into_iter().collect())
}

/// Every combination of values that the filter allows in the columns `key`, as an array for each.
fn pinned_keys(filter: &Filter, table: &Definition, key: &[ColumnId]) -> Option<Vec<ArrayRef>> {
    let positions = key.iter().map(|id| table.position(*id));
    let pinned =
        positions.map(|at| Some((&table.columns[at].data_type, filter.pinned_values(at)?)));
    let pinned: Vec<(_, Vec<Scalar>)> = pinned.collect::<Option<_>>()?;
    let keys = pinned.iter().try_fold(1_usize, |keys, (_, values)| keys.checked_mul(values.len()));
    let keys = keys.filter(|keys| (1..=MAX_PINNED_KEYS).contains(keys))?;

    let mut repeat = 1;
    let columns = pinned.iter().map(|(data_type, values)| {
        let values: Vec<ArrayRef> =
            values.iter().map(|it| array_of(it, data_type)).collect::<Option<_>>()?;
        let column: Vec<_> = (0..keys).map(|key| &*values[key / repeat % values.len()]).collect();
        repeat *= values.len();
        concat(&column).ok()
    });
    columns.collect()
}
