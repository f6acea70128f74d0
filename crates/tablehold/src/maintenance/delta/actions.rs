//! The actions of the Delta protocol, as JSON.
//!
//! The export has no partition columns. Delta writes their values as text, in which the empty
//! string is null and some types do not survive, and our files hold those columns anyway. Readers
//! skip files by their statistics instead.

use arrow_schema::{DataType, Field};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, Value, json};
use tablehold_expr::{Scalar, has_nanoseconds, type_name};
use tablehold_manifest::{DataFile, Definition};

use crate::common::{Error, Result};

/// No other writer knows this feature, so Delta's protocol makes them all refuse to write or
/// vacuum.
const OWN_FEATURE: &str = "tableholdExport";
const NO_ZONE_FEATURE: &str = "timestampNtz";
/// Spark treats `not null` as an invariant, and refuses to read such a table unless it lists this
/// feature.
const NOT_NULL_FEATURE: &str = "invariants";

const ESCAPED_IN_PATHS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'/').remove(b'=');

/// The days of 0001-01-01 and 9999-12-31, outside which readers do not parse a date.
const READABLE_DAYS: std::ops::RangeInclusive<i32> = -719_162..=2_932_896;

/// A table's columns, or why Delta cannot have them.
pub(super) fn schema(table: &Definition) -> Result<Value> {
    let fields = table.columns.iter().map(|column| {
        field(&column.field()).ok_or_else(|| {
            let (name, data_type) = (&column.name, type_name(&column.data_type));
            Error::Invalid(format!("cannot publish the column {name:?}, of type {data_type}: Delta has no unsigned integers, times of day, nanoseconds, durations or UUIDs"))
        })
    });
    Ok(json!({"type": "struct", "fields": fields.collect::<Result<Value>>()?}))
}

fn field(field: &Field) -> Option<Value> {
    let data_type = delta_type(field.data_type())?;
    Some(
        json!({"name": field.name(), "type": data_type, "nullable": field.is_nullable(), "metadata": {}}),
    )
}

fn delta_type(stored: &DataType) -> Option<Value> {
    Some(match stored {
        DataType::Boolean => "boolean".into(),
        DataType::Int8 => "byte".into(),
        DataType::Int16 => "short".into(),
        DataType::Int32 => "integer".into(),
        DataType::Int64 => "long".into(),
        DataType::Float32 => "float".into(),
        DataType::Float64 => "double".into(),
        DataType::Decimal128(..) | DataType::Utf8 | DataType::Binary | DataType::Date32 => {
            type_name(stored).into()
        }
        fine if has_nanoseconds(fine) => return None,
        DataType::Timestamp(_, None) => "timestamp_ntz".into(),
        DataType::Timestamp(..) => "timestamp".into(),
        DataType::List(item) => {
            json!({"type": "array", "elementType": delta_type(item.data_type())?, "containsNull": item.is_nullable()})
        }
        DataType::Struct(fields) => {
            json!({"type": "struct", "fields": fields.iter().map(|it| field(it)).collect::<Option<Value>>()?})
        }
        DataType::Map(entries, _) if let DataType::Struct(pair) = entries.data_type() => json!({
            "type": "map",
            "keyType": delta_type(pair[0].data_type())?,
            "valueType": delta_type(pair[1].data_type())?,
            "valueContainsNull": pair[1].is_nullable(),
        }),
        _ => return None,
    })
}

/// The `protocol` action. It lists the features that the table's columns need, and all those in
/// `old`, as a protocol is never downgraded.
pub(super) fn protocol(table: &Definition, old: Option<&Value>) -> Value {
    let needs = |feature: &str, uses: &dyn Fn(&Field) -> bool| {
        let mut listed =
            old.and_then(|old| old["protocol"]["writerFeatures"].as_array()).into_iter().flatten();
        listed.any(|it| it == feature)
            || table.columns.iter().any(|it| any_field(&it.field(), uses))
    };
    let lacks_zone =
        needs(NO_ZONE_FEATURE, &|it| matches!(it.data_type(), DataType::Timestamp(_, None)));
    let is_constrained = needs(NOT_NULL_FEATURE, &|field| !field.is_nullable());
    let features =
        [(NOT_NULL_FEATURE, is_constrained), (NO_ZONE_FEATURE, lacks_zone), (OWN_FEATURE, true)];
    let features: Value = features.into_iter().filter(|it| it.1).map(|it| it.0).collect();
    let mut protocol =
        json!({"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": features});
    if lacks_zone {
        protocol["minReaderVersion"] = 3.into();
        protocol["readerFeatures"] = json!([NO_ZONE_FEATURE]);
    }
    json!({"protocol": protocol})
}

/// Whether `test` holds for a field, or for one inside it, as Delta's schema has them.
fn any_field(field: &Field, test: &dyn Fn(&Field) -> bool) -> bool {
    test(field)
        || match field.data_type() {
            DataType::List(item) => any_field(item, test),
            DataType::Struct(fields) => fields.iter().any(|field| any_field(field, test)),
            // Delta does not say that a key is never null.
            DataType::Map(entries, _) if let DataType::Struct(pair) = entries.data_type() => {
                any_field(&Field::clone(&pair[0]).with_nullable(true), test)
                    || any_field(&pair[1], test)
            }
            _ => false,
        }
}

/// The `metaData` action. An export keeps the ID and the creation time that it has in `old`.
pub(super) fn metadata(
    table: &Definition,
    schema: Value,
    old: Option<&Value>,
    random: u128,
    now_micros: i64,
) -> Value {
    let hex = format!("{random:032x}");
    let uuid =
        format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..]);
    let kept = |key, new: Value| old.map_or(new, |old| old["metaData"][key].clone());
    json!({"metaData": {
        "id": kept("id", uuid.into()),
        "name": table.name,
        "description": table.description,
        "format": {"provider": "parquet", "options": {}},
        "schemaString": schema.to_string(),
        "partitionColumns": [],
        "createdTime": kept("createdTime", (now_micros / 1000).into()),
        "configuration": {},
    }})
}

pub(super) fn commit_info(now_micros: i64) -> Value {
    json!({"commitInfo": {"timestamp": now_micros / 1000, "operation": "WRITE", "engineInfo": "tablehold"}})
}

pub(super) fn add(file: &DataFile, table: &Definition, now_micros: i64) -> Value {
    json!({"add": {
        "path": uri(&file.path),
        "partitionValues": {},
        "size": file.bytes,
        "modificationTime": now_micros / 1000,
        "dataChange": true,
        "stats": statistics(file, table).to_string(),
    }})
}

pub(super) fn remove(path: &str, now_micros: i64) -> Value {
    json!({"remove": {"path": uri(path), "deletionTimestamp": now_micros / 1000, "dataChange": true}})
}

/// A data file's path as a URI, relative to the table's folder.
fn uri(path: &str) -> String {
    utf8_percent_encode(path.split_once('/').map_or(path, |it| it.1), ESCAPED_IN_PATHS).to_string()
}

/// A file's statistics for Delta. Bounds are given only where every reader takes them exactly. So
/// floats have none, because of NaN. Nor have decimals and timestamps, which some readers round.
fn statistics(file: &DataFile, table: &Definition) -> Value {
    let exact = |bound: Scalar| match bound {
        Scalar::Int(number) => i64::try_from(number).ok().map(Value::from),
        Scalar::Date(days) if READABLE_DAYS.contains(&days) => Some(bound.to_string().into()),
        Scalar::String(text) => Some(text.into()),
        _ => None,
    };
    let [mut least, mut greatest, mut nulls] = [(); 3].map(|()| Map::new());
    for (id, statistics) in file.statistics.unpack().unwrap_or_default() {
        let Some(column) = table.columns.iter().find(|column| column.id == id) else { continue };
        nulls.insert(column.name.clone(), statistics.nulls.into());
        if let Some((low, high)) =
            statistics.bounds.and_then(|(low, high)| exact(low).zip(exact(high)))
        {
            least.insert(column.name.clone(), low);
            greatest.insert(column.name.clone(), high);
        }
    }
    json!({"numRecords": file.rows, "minValues": least, "maxValues": greatest, "nullCount": nulls})
}
