//! The export's checkpoints. Each is a Parquet file that sums up the Delta log so far, so that a
//! reader need not replay every commit. Readers do without one that is missing.

use std::collections::BTreeMap;
use std::io::Cursor;
use std::sync::Arc;

use arrow_schema::DataType::{self, Boolean, Int32, Int64, Utf8};
use arrow_schema::{Field, Fields, Schema, SchemaRef};
use serde_json::{Value, json};
use tablehold_datafile::ParquetExport;
use tablehold_ingest::{Columns, Format, Input, ReadOptions, Source};
use tablehold_manifest::{DataFile, Definition};
use tablehold_vfs::Folder;

use super::record::Record;
use crate::common::{Error, Result};

/// How many commits lie between two checkpoints. It is Delta's own default.
const INTERVAL: u64 = 10;

const CHUNK_BYTES: usize = 1 << 20;

/// The caller holds the compaction lock, and has made the record's commit durable.
pub(super) fn write_checkpoint_if_due(
    log: &Folder,
    record: &Record,
    table: &Definition,
    files: &BTreeMap<&str, &DataFile>,
    now_micros: i64,
) -> Result<()> {
    if record.number == 0 || !record.number.is_multiple_of(INTERVAL) {
        return Ok(());
    }
    let actions = record.summary(table, files, now_micros);
    let pointer = json!({"version": record.number, "size": actions.len()}).to_string();
    let name = format!("{:020}.checkpoint.parquet", record.number);
    // The pointer comes last, as a reader trusts it.
    for (name, bytes) in [(&*name, encode(&actions)?), ("_last_checkpoint", pointer.into_bytes())] {
        log.replace(name, |file| file.write_at(&bytes, 0))?;
    }
    Ok(())
}

/// A Parquet file with a row for each action. The reader of JSON Lines gives them their types.
fn encode(actions: &[Value]) -> Result<Vec<u8>> {
    let lines: String = actions.iter().map(|action| format!("{action}\n")).collect();
    let options = ReadOptions { format: Some(Format::JsonLines), ..ReadOptions::default() };
    let input = Input::reader("a Delta checkpoint", Cursor::new(lines));
    let Source::Text(mut reader) = input.open(&options, None)? else {
        unreachable!("JSON Lines is text");
    };
    let (parser, mut bytes) = (Columns::exactly(schema()).parser(&mut reader, false)?, Vec::new());
    let mut file = ParquetExport::new(&mut bytes, schema()).map_err(Error::invalid)?;
    while let Some(chunk) = reader.next_chunk(CHUNK_BYTES)? {
        let (rows, report) = parser.parse(&chunk);
        if let Some(reject) = report.rejects.into_iter().next() {
            return Err(reject.bad.into());
        }
        file.write(&rows).map_err(Error::invalid)?;
    }
    file.finish().map_err(Error::invalid)?;
    Ok(bytes)
}

fn schema() -> SchemaRef {
    let list = || DataType::List(Field::new("element", Utf8, true).into());
    let map = || {
        let pair = vec![Field::new("key", Utf8, false), Field::new("value", Utf8, true)];
        DataType::Map(Field::new_struct("key_value", pair, false).into(), false)
    };
    let protocol = fields([
        ("minReaderVersion", Int32),
        ("minWriterVersion", Int32),
        ("readerFeatures", list()),
        ("writerFeatures", list()),
    ]);
    let metadata = fields([
        ("id", Utf8),
        ("name", Utf8),
        ("description", Utf8),
        ("format", DataType::Struct(fields([("provider", Utf8), ("options", map())]))),
        ("schemaString", Utf8),
        ("partitionColumns", list()),
        ("configuration", map()),
        ("createdTime", Int64),
    ]);
    let add = fields([
        ("path", Utf8),
        ("partitionValues", map()),
        ("size", Int64),
        ("modificationTime", Int64),
        ("dataChange", Boolean),
        ("stats", Utf8),
    ]);
    let remove = fields([("path", Utf8), ("deletionTimestamp", Int64), ("dataChange", Boolean)]);
    let actions =
        [("add", add), ("remove", remove), ("metaData", metadata), ("protocol", protocol)];
    Arc::new(Schema::new(fields(actions.map(|(name, it)| (name, DataType::Struct(it))))))
}

fn fields<const N: usize>(named: [(&str, DataType); N]) -> Fields {
    named.into_iter().map(|(name, data_type)| Field::new(name, data_type, true)).collect()
}
