//! Sorting one batch's rows by partition and keyed shard. This runs on any thread.

use std::hash::Hash;
use std::ops::Range;

use arrow_array::{ArrayRef, RecordBatch, UInt32Array};
use arrow_row::{RowConverter, Rows, SortField};
use arrow_schema::DataType;
use arrow_select::take::take_record_batch;
use foldhash::HashMap;
use tablehold_expr::Scalar;
use tablehold_manifest::{Definition, PartitionField, PartitionKey, ShardId, Sharding};

use crate::common::{Error, Result, shards_of};
use crate::stage::size::batch_bytes;

pub(super) struct Router {
    /// The partition fields, each with its column's position.
    partition_by: Vec<(usize, PartitionField)>,
    /// Turns a row's partition values into bytes that can be hashed and compared.
    converter: RowConverter,
    /// The key's columns and the number of shards, if the shards are keyed.
    shard_key: Option<(Vec<usize>, u32)>,
}

/// A batch whose rows lie in runs, one for each destination, each in the order of the input.
pub(super) struct Routed {
    pub(super) batch: RecordBatch,
    pub(super) bytes: usize,
    pub(super) runs: Vec<Run>,
    /// The partition values of each row, in the order of the input, and those values encoded as
    /// bytes.
    values: Vec<ArrayRef>,
    keys: Option<Rows>,
}

pub(super) struct Run {
    pub(super) rows: Range<u32>,
    /// Shard 0 unless the shards are keyed.
    pub(super) shard: ShardId,
    /// The position of the run's first row in the input batch.
    input_row: usize,
}

impl Routed {
    pub(super) fn partition_key(&self, run: &Run) -> PartitionKey {
        let values = self.values.iter().map(|values| Scalar::from_array(values, run.input_row));
        values
            .map(|value| value.expect("a valid definition partitions by no nested column"))
            .collect()
    }

    /// Bytes that are equal for the runs of one partition, in any batch.
    pub(super) fn partition_bytes(&self, run: &Run) -> &[u8] {
        self.keys.as_ref().map_or(&[], |keys| keys.row(run.input_row).data())
    }
}

impl Router {
    pub(super) fn new(definition: &Definition) -> Result<Router> {
        let source = |field: &PartitionField| (definition.position(field.column()), *field);
        let partition_by: Vec<_> = definition.partition_by.iter().map(source).collect();
        let sort_field = |(at, field): &(usize, PartitionField)| match field {
            PartitionField::Value(_) => SortField::new(definition.columns[*at].data_type.clone()),
            PartitionField::Time(..) => SortField::new(DataType::Int64),
        };
        let converter = RowConverter::new(partition_by.iter().map(sort_field).collect());
        let shard_key = match &definition.sharding {
            Sharding::Keyed(count, key) => {
                Some((key.iter().map(|id| definition.position(*id)).collect(), *count))
            }
            _ => None,
        };
        Ok(Router { partition_by, converter: converter.map_err(Error::invalid)?, shard_key })
    }

    pub(super) fn route(&self, batch: RecordBatch) -> Result<Routed> {
        let (bytes, rows) = (batch_bytes(&batch), batch.num_rows());
        let values = self.partition_values(&batch);
        let keys = (!values.is_empty()).then(|| self.converter.convert_columns(&values));
        let keys = keys.transpose().map_err(Error::invalid)?;
        let shards =
            self.shard_key.as_ref().map(|(key, count)| shards_of(&select(&batch, key), *count));
        let partitions = keys.as_ref().map(|keys| number(keys.iter().map(|row| row.data())));
        let run_of_row = match (partitions, &shards) {
            (Some(partitions), Some(shards)) => number(partitions.iter().zip(shards)),
            (Some(partitions), None) => partitions,
            (None, Some(shards)) => number(shards.iter()),
            (None, None) => {
                let runs = vec![Run { rows: 0..rows as u32, shard: ShardId(0), input_row: 0 }];
                return Ok(Routed { batch, bytes, runs, values, keys });
            }
        };

        // A counting sort. While counting, a run's `rows.end` is its length.
        let mut runs = Vec::new();
        for (input_row, run) in run_of_row.iter().enumerate() {
            if *run as usize == runs.len() {
                let shard = shards.as_ref().map_or(ShardId(0), |shards| shards[input_row]);
                runs.push(Run { rows: 0..0, shard, input_row });
            }
            runs[*run as usize].rows.end += 1;
        }
        let mut start = 0;
        for run in &mut runs {
            (run.rows, start) = (start..start, start + run.rows.end);
        }
        let mut order = vec![0; rows];
        for (row, run) in (0..).zip(&run_of_row) {
            let end = &mut runs[*run as usize].rows.end;
            order[*end as usize] = row;
            *end += 1;
        }
        let batch = match run_of_row.is_sorted() {
            true => batch,
            false => {
                take_record_batch(&batch, &UInt32Array::from(order)).map_err(Error::invalid)?
            }
        };
        Ok(Routed { batch, bytes, runs, values, keys })
    }

    fn partition_values(&self, batch: &RecordBatch) -> Vec<ArrayRef> {
        let values = self.partition_by.iter().map(|(at, field)| match field {
            PartitionField::Value(_) => batch.column(*at).clone(),
            PartitionField::Time(period, _) => period.numbers(batch.column(*at)),
        });
        values.collect()
    }
}

/// A number for each key, the same for equal ones, from 0 in the order of first appearance.
fn number<K: Hash + Eq>(keys: impl Iterator<Item = K>) -> Vec<u32> {
    let mut numbers = HashMap::default();
    let number = |key| {
        let next = numbers.len() as u32;
        numbers.get(&key).copied().unwrap_or_else(|| *numbers.entry(key).or_insert(next))
    };
    keys.map(number).collect()
}

fn select(batch: &RecordBatch, columns: &[usize]) -> Vec<ArrayRef> {
    columns.iter().map(|column| batch.column(*column).clone()).collect()
}
