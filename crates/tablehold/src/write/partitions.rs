//! How a write finds its partitions, and what it does to those that exist.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use tablehold_expr::{Period, fold_name};
use tablehold_manifest::{Definition, PartitionField, PartitionKey};

use super::buffers::check_buffers;
use super::options::Options;
use super::{Staged, conform};
use crate::transaction::Work;
use crate::{Error, PartitionMode, Result};

type KeysOf = dyn Fn(&RecordBatch) -> Result<Vec<ArrayRef>> + Send + Sync;

/// The caller's function from rows to their partition keys.
#[derive(Clone)]
pub(super) struct Partitioner {
    pub(super) keys: SchemaRef,
    pub(super) function: Arc<KeysOf>,
}

impl Partitioner {
    /// The columns of `table` that come from the input.
    pub(super) fn input_of(&self, table: &Schema) -> SchemaRef {
        let is_key = |field: &Field| {
            self.keys.fields().iter().any(|key| fold_name(key.name()) == fold_name(field.name()))
        };
        Schema::new(Vec::from_iter(table.fields().iter().filter(|field| !is_key(field)).cloned()))
            .into()
    }

    /// The rows with their keys, as `table` has them.
    pub(super) fn extend(&self, rows: &RecordBatch, table: &SchemaRef) -> Result<RecordBatch> {
        if rows.num_rows() == 0 {
            return Ok(RecordBatch::new_empty(table.clone()));
        }
        let (keys, wanted) = ((self.function)(rows)?, self.keys.fields().len());
        if keys.len() != wanted || keys.iter().any(|key| key.len() != rows.num_rows()) {
            let reason =
                format!("the partitioner must give {wanted} arrays, with a value for each row");
            return Err(Error::Invalid(reason));
        }
        let names = rows.schema_ref().fields().iter().chain(self.keys.fields()).map(|it| it.name());
        let all = RecordBatch::try_from_iter(names.zip(rows.columns().iter().cloned().chain(keys)));
        let all = all.map_err(Error::invalid)?;
        check_buffers(&all)?;
        conform(&all, table)
    }
}

impl fmt::Debug for Partitioner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Partitioner").field(&self.keys).finish()
    }
}

/// Reads a column's name, or else such as `month(ringed)`.
pub(super) fn parse_field(text: &str, table: &Definition) -> Result<PartitionField> {
    let call = text.strip_suffix(')').and_then(|text| text.split_once('('));
    let (Err(_), Some((function, column))) = (table.column(text), call) else {
        return Ok(PartitionField::Value(table.column(text)?.id));
    };
    // Spark has these in the plural.
    let function = fold_name(function.trim());
    let period = Period::ALL.into_iter().find(|it| it.name() == function.trim_end_matches('s'));
    let period = period.ok_or_else(|| {
        Error::Invalid(format!(
            "cannot partition by {text:?}: give a column, or its year, month, day or hour"
        ))
    })?;
    Ok(PartitionField::Time(period, table.column(column.trim())?.id))
}

/// Fails if the options are about partitions, and the table has none or has wider ones.
pub(super) fn check_partitioned(options: &Options, table: &Definition) -> Result<()> {
    if table.partition_by.is_empty()
        && (options.claims_partitions() || !options.partition_metadata.is_empty())
    {
        return Err(Error::Invalid(format!(
            "{:?} is not partitioned, so it takes no partition mode or metadata; a new table needs \
            partition_by (--partition-by)",
            table.name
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
            // A date's day is the date.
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
             {name}; name the table's own partitions, or choose the rows with replace_where \
             (--replace-where)",
            table.name,
            table.partition_names().join(", ")
        ))),
        None => Ok(()),
    }
}

pub(super) fn touched(staged: &Staged) -> BTreeSet<PartitionKey> {
    staged.pieces.iter().map(|(place, _)| place.partition.clone()).collect()
}

/// Carries out the partition mode, before the rows are added. Returns how many rows gave way.
pub(super) fn prepare(work: &mut Work, options: &Options, staged: &Staged) -> Result<u64> {
    let (table, mut replaced) = (&options.table, 0);
    if options.claims_partitions() {
        let view = work.view(table)?;
        for key in touched(staged).difference(&options.own_partitions) {
            replaced += view.partition_rows(key);
            if options.partition_mode == Some(PartitionMode::CreateOrOverwrite) {
                work.draft(table).clear_partition(key)?;
            } else if replaced == 0 {
                work.draft(table).claim_partition(key);
            } else {
                work.note_read(table, Some(&Arc::default()));
                return Err(Error::partition_exists(view.definition(), key));
            }
        }
    }
    if !options.partition_metadata.is_empty() {
        let draft = work.draft(table);
        touched(staged)
            .iter()
            .for_each(|key| draft.describe_partition(key, &options.partition_metadata));
    }
    Ok(replaced)
}
