//! What a write does to the partitions that exist.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_schema::DataType;
use tablehold_expr::Period;
use tablehold_ingest::spell;
use tablehold_manifest::{Definition, PartitionField, PartitionKey, PartitionMode};

use super::partitioner::parse_field;
use super::request::WriteOptions;
use crate::common::{Error, Result};
use crate::stage::Staged;
use crate::transaction::Workspace;

/// Fails if the options are about partitions, and the table has no partitions, or has coarser ones
/// than the options name.
pub(super) fn check_partitioned(options: &WriteOptions, table: &Definition) -> Result<()> {
    if table.partition_by.is_empty()
        && (options.reserves_partitions() || !options.partition_metadata.is_empty())
    {
        return Err(Error::Invalid(format!(
            "{:?} is not partitioned, so it takes no partition mode or metadata; a new table needs {}",
            table.name,
            spell::option("partition_by")
        )));
    }
    if options.partition_mode != Some(PartitionMode::CreateOrOverwrite) {
        return Ok(());
    }
    // An append keeps the table's layout. The caller expects to replace only rows that share all
    // the fields that it named, so the table's partitions must keep those apart.
    let is_kept_apart = |name: &String| {
        let separates = |wanted: PartitionField| {
            let is_date =
                table.columns[table.position(wanted.column())].data_type == DataType::Date32;
            // Partitioning by a date is the same as partitioning by its day.
            let wanted = match wanted {
                PartitionField::Value(column) if is_date => {
                    PartitionField::Time(Period::Day, column)
                }
                other => other,
            };
            table.partition_by.iter().any(|held| held.determines(wanted))
        };
        parse_field(name, table).is_ok_and(separates)
    };
    match options.partition_by.iter().flatten().find(|name| !is_kept_apart(name)) {
        Some(name) => Err(Error::Invalid(format!(
            "{:?} is partitioned by {}, so overwriting a partition would replace its rows of every \
             {name}; name the table's own partitions, or choose the rows with {}",
            table.name,
            table.partition_names().join(", "),
            spell::option("replace_where")
        ))),
        None => Ok(()),
    }
}

/// The partitions that the staged rows fall into.
pub(super) fn touched(staged: &Staged) -> BTreeSet<PartitionKey> {
    staged.pieces.iter().map(|(place, _)| place.partition.clone()).collect()
}

/// Carries out the partition mode, before the rows are added. Returns how many rows it removed.
///
/// The partitions `own` are left alone: this write's earlier commits created or overwrote them.
pub(super) fn prepare_partitions(
    work: &mut Workspace,
    options: &WriteOptions,
    own: &BTreeSet<PartitionKey>,
    staged: &Staged,
) -> Result<u64> {
    let (table, mut replaced) = (&options.table, 0);
    if options.reserves_partitions() {
        let view = work.view(table)?;
        for key in touched(staged).difference(own) {
            replaced += view.partition_rows(key);
            if options.partition_mode == Some(PartitionMode::CreateOrOverwrite) {
                work.draft(table).clear_partition(key)?;
            } else if replaced == 0 {
                work.draft(table).reserve_partition(key);
            } else {
                work.note_read(table, Some(&Arc::default()));
                return Err(Error::partition_exists(view.definition(), key));
            }
        }
    }
    if !options.partition_metadata.is_empty() {
        for key in touched(staged) {
            work.draft(table).describe_partition(&key, &options.partition_metadata);
        }
    }
    Ok(replaced)
}
