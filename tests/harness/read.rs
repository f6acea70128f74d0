//! Reading rows in the form that the model has them.

use std::collections::BTreeSet;
use std::error::Error;

use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use tablehold::arrow::array::RecordBatch;
use tablehold::arrow::array::cast::AsArray;
use tablehold::arrow::array::types::Int64Type;
use tablehold::{Changes, PartitionInfo, Scalar, Snapshot};
use tablehold_sim::Disk;

use crate::Tables;

/// Reads every row of every table. A row whose columns disagree, or a wrong row count, shows as -1.
pub fn read_tables(snapshot: &Snapshot) -> tablehold::Result<Tables> {
    let mut tables = Tables::new();
    for table in snapshot.tables() {
        let batches = snapshot.scan(table.name()).threads(1).run()?;
        let (schema, batches) = (batches.schema(), batches.collect::<Result<Vec<_>, _>>()?);
        let mut rows: Vec<_> = batches.iter().flat_map(numbers).collect();
        rows.extend((table.rows() != rows.len() as u64).then_some(-1));
        if !table.primary_key().is_empty() {
            tables.insert(
                format!("{}/key", table.name()),
                misses_of_index(snapshot, table.name(), &rows)?,
            );
        }
        tables.insert(table.name().to_owned(), rows);
        for (at, added) in schema.fields().iter().enumerate().skip(2) {
            let name = format!("{}/{}", table.name(), added.name());
            if added.data_type().is_floating() {
                tables.insert(format!("{name}/float"), Vec::new());
            }
            tables.insert(name, batches.iter().flat_map(|batch| filled(batch, at)).collect());
        }
        for PartitionInfo { values, metadata, .. } in table.partitions() {
            for (key, value) in metadata {
                tables.insert(
                    format!("{}/{}/{key}", table.name(), values[0]),
                    vec![value.parse().unwrap_or(-1)],
                );
            }
        }
    }
    tables.values_mut().for_each(|rows| rows.sort_unstable());
    Ok(tables)
}

/// The rows that have a value in an added column. That is the row's first `n`, which only grows.
fn filled(batch: &RecordBatch, column: usize) -> impl Iterator<Item = i64> {
    numbers(batch).enumerate().filter_map(move |(row, n)| {
        let value = match Scalar::from_array(batch.column(column), row)? {
            Scalar::Int(value) => value as i64,
            Scalar::Float64(value) => value as i64,
            _ => return None,
        };
        Some(if (1000..=n).contains(&value) { n } else { -1 })
    })
}

/// The keys for which the index and a scan that gave `rows` disagree. It also tries the keys of the
/// first writes, which may have been deleted.
fn misses_of_index(snapshot: &Snapshot, table: &str, rows: &[i64]) -> tablehold::Result<Vec<i64>> {
    let early = (0..20).flat_map(|id| id * 1000..id * 1000 + 3);
    let keys = BTreeSet::from_iter(rows.iter().copied().chain(early));
    let found = BTreeSet::from_iter(numbers(&snapshot.get_batch(table, keys)?));
    Ok(found.symmetric_difference(&rows.iter().copied().collect()).copied().collect())
}

/// The added columns that a row has a value in.
pub(crate) type Added = BTreeSet<String>;

/// Applies a table's `changes` to the `rows` that it had before. Each inserted row comes with its
/// added columns. A delete shows as -1 if its row is absent, or differs from what was inserted.
pub(crate) fn apply_changes(
    rows: Vec<i64>,
    changes: Changes,
) -> tablehold::Result<Vec<(i64, Option<Added>)>> {
    let mut rows: Vec<_> = rows.into_iter().map(|n| (n, None)).collect();
    for batch in changes {
        let batch = batch?;
        let labels = batch["_change"].as_string::<i32>();
        for (row, (n, change)) in numbers(&batch).zip(labels).enumerate() {
            let columns = batch.schema_ref().fields().iter().zip(batch.columns()).skip(2);
            let filled = columns
                .filter(|(field, values)| !field.name().starts_with('_') && values.is_valid(row));
            let added = Some(filled.map(|(field, _)| field.name().clone()).collect());
            let is_same =
                |it: &(i64, Option<Added>)| it.0 == n && (it.1.is_none() || it.1 == added);
            match (change, rows.iter().position(is_same)) {
                (Some("insert"), _) => rows.push((n, added)),
                (_, Some(at)) => drop(rows.swap_remove(at)),
                (_, None) => rows.push((-1, None)),
            }
        }
    }
    rows.sort_unstable();
    Ok(rows)
}

/// Reads a table's folder as a Delta reader does. `None` if it has no export.
pub fn read_export(disk: &Disk, folder: &str) -> Result<Option<Vec<i64>>, Box<dyn Error>> {
    let log = format!("{folder}/_delta_log");
    let commits = disk.files().into_iter().filter(|path| path.starts_with(&log));
    let commits = commits.filter(|path| path.extension().is_some_and(|it| it == "json")).count();
    let mut files = BTreeSet::new();
    for number in 0..commits {
        let text = disk.read(format!("{log}/{number:020}.json"))?;
        for action in serde_json::Deserializer::from_slice(&text).into_iter::<Value>() {
            let action = action?;
            files.extend(action["add"]["path"].as_str().map(str::to_owned));
            action["remove"]["path"].as_str().map(|path| files.remove(path));
        }
    }
    let mut rows = Vec::new();
    for file in files {
        let bytes = disk.read(format!("{folder}/{}", percent_decode_str(&file).decode_utf8()?))?;
        for batch in ParquetRecordBatchReader::try_new(bytes::Bytes::from(bytes), 1024)? {
            rows.extend(numbers(&batch?));
        }
    }
    rows.sort_unstable();
    Ok((commits > 0).then_some(rows))
}

fn numbers(batch: &RecordBatch) -> impl Iterator<Item = i64> {
    let [numbers, parities] = ["n", "odd"].map(|name| batch[name].as_primitive::<Int64Type>());
    let pairs = numbers.values().iter().zip(parities.values());
    pairs.map(|(n, odd)| if n % 2 == *odd { *n } else { -1 })
}
