//! Column types. They are Arrow's, but each logical type is stored in only one Arrow layout.
//!
//! Arrow's type alone does not make a column `uuid` or one of nanoseconds. Many libraries count in
//! nanoseconds whatever their values need, and 16 bytes need not be a UUID. So a field of such a
//! column has a mark in its metadata, which [`stored_field`] adds.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow_schema::extension::EXTENSION_TYPE_NAME_KEY;
use arrow_schema::{DataType, Field, FieldRef, IntervalUnit, TimeUnit};

use crate::{fold_name, quoted_name};

/// The most columns that a table may have.
pub const MAX_COLUMNS: usize = 10_000;
/// The deepest that lists, structs and maps may nest.
pub const MAX_NESTING: usize = 64;

/// The type `time`.
pub const TIME: DataType = DataType::Time64(TimeUnit::Microsecond);
/// The type `timestamp`: a reading of a clock, in no zone.
pub const TIMESTAMP: DataType = DataType::Timestamp(TimeUnit::Microsecond, None);
/// The type `duration`.
pub const DURATION: DataType = DataType::Duration(TimeUnit::Microsecond);
/// The type `uuid`.
pub const UUID: DataType = DataType::FixedSizeBinary(16);

/// Arrow's name for the extension type of UUIDs.
pub const UUID_EXTENSION: &str = "arrow.uuid";
const NANOSECONDS_KEY: &str = "tablehold.nanoseconds";

/// The type `timestamptz`: an instant.
pub fn timestamptz() -> DataType {
    DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()))
}

/// The type that keeps nanoseconds, for a stored timestamp or duration. `None` for any other.
pub fn in_nanoseconds(stored: &DataType) -> Option<DataType> {
    match stored {
        DataType::Timestamp(_, zone) => {
            Some(DataType::Timestamp(TimeUnit::Nanosecond, zone.clone()))
        }
        DataType::Duration(_) => Some(DataType::Duration(TimeUnit::Nanosecond)),
        _ => None,
    }
}

/// Whether a type is a timestamp or a duration in nanoseconds.
pub fn has_nanoseconds(data_type: &DataType) -> bool {
    use TimeUnit::Nanosecond;
    matches!(data_type, DataType::Timestamp(Nanosecond, _) | DataType::Duration(Nanosecond))
}

/// A field that is stored as exactly this type, if that is a stored one.
pub fn stored_field(name: impl Into<String>, data_type: DataType, nullable: bool) -> Field {
    let (key, value) = match &data_type {
        DataType::FixedSizeBinary(16) => (EXTENSION_TYPE_NAME_KEY, UUID_EXTENSION),
        nanos if has_nanoseconds(nanos) => (NANOSECONDS_KEY, ""),
        _ => return Field::new(name, data_type, nullable),
    };
    let mark = HashMap::from([(key.to_owned(), value.to_owned())]);
    Field::new(name, data_type, nullable).with_metadata(mark)
}

/// The item of a stored list, the fields of a struct, or the key and the value of a map.
pub fn inner_fields(stored: &DataType) -> &[FieldRef] {
    match stored {
        DataType::List(item) => std::slice::from_ref(item),
        DataType::Struct(fields) => fields,
        DataType::Map(entries, _) => inner_fields(entries.data_type()),
        _ => &[],
    }
}

/// Whether `test` holds for a stored type, or for one inside it.
pub fn has_type(stored: &DataType, test: &impl Fn(&DataType) -> bool) -> bool {
    test(stored) || inner_fields(stored).iter().any(|field| has_type(field.data_type(), test))
}

/// The stored form of a list.
pub fn list_of(item: DataType, nullable: bool) -> DataType {
    DataType::List(Arc::new(stored_field("item", item, nullable)))
}

/// The stored form of a map.
pub fn map_of(key: DataType, value: DataType, nullable: bool) -> DataType {
    let pair = vec![stored_field("key", key, false), stored_field("value", value, nullable)];
    DataType::Map(Arc::new(Field::new_struct("entries", pair, false)), false)
}

/// Why a type cannot be a column's.
#[derive(Debug, thiserror::Error)]
pub enum TypeError {
    /// Parquet or its readers lack the type.
    #[error("the type {0} cannot be stored")]
    Unsupported(DataType),
    /// An interval that may stand for months.
    #[error(
        "this kind of interval cannot be stored, as it may have months; convert it to a duration or a number"
    )]
    Interval,
    /// The type nests deeper than [`MAX_NESTING`].
    #[error("its type nests deeper than the limit of {MAX_NESTING}")]
    TooDeep,
    /// Parquet's readers need a decimal of at most 38 digits, with a scale from 0 to its precision.
    #[error("the type {0} is past the limit of 38 digits, or has a scale outside them")]
    WideDecimal(DataType),
    /// Two fields of a struct have the same name, ignoring case.
    #[error("its struct has two fields named {0:?}")]
    RepeatedField(String),
}

/// The type under which values of an Arrow type are stored, if their field has no mark.
pub fn stored_type(given: &DataType) -> Result<DataType, TypeError> {
    stored_within(given, MAX_NESTING, Nanos::IfMarked)
}

/// The type under which a field's values are stored.
pub fn stored_type_of(field: &Field) -> Result<DataType, TypeError> {
    field_within(field, MAX_NESTING, Nanos::IfMarked)
}

/// As [`stored_type_of`], but it keeps nanoseconds wherever the field counts in them.
pub fn finest_type_of(field: &Field) -> Result<DataType, TypeError> {
    field_within(field, MAX_NESTING, Nanos::Always)
}

#[derive(Clone, Copy, PartialEq)]
enum Nanos {
    IfMarked,
    Always,
}

fn field_within(field: &Field, depth: usize, nanos: Nanos) -> Result<DataType, TypeError> {
    let (given, stored) = (field.data_type(), stored_within(field.data_type(), depth, nanos)?);
    Ok(if *given == UUID && field.extension_type_name() == Some(UUID_EXTENSION) {
        UUID
    } else if has_nanoseconds(given) && field.metadata().contains_key(NANOSECONDS_KEY) {
        in_nanoseconds(&stored).unwrap_or(stored)
    } else {
        stored
    })
}

fn stored_within(given: &DataType, depth: usize, nanos: Nanos) -> Result<DataType, TypeError> {
    use DataType::*;
    let inner =
        |field: &Field| field_within(field, depth.checked_sub(1).ok_or(TypeError::TooDeep)?, nanos);
    Ok(match given {
        _ if nanos == Nanos::Always && has_nanoseconds(given) => {
            in_nanoseconds(&stored_type(given)?).expect("it is a timestamp or a duration")
        }
        Boolean | Int8 | Int16 | Int32 | Int64 | UInt8 | UInt16 | UInt32 | UInt64 | Float64 => {
            given.clone()
        }
        Float16 | Float32 => Float32,
        Decimal32(precision, scale)
        | Decimal64(precision, scale)
        | Decimal128(precision, scale)
        | Decimal256(precision, scale)
            if (1..=38).contains(precision) && (0..=*precision as i8).contains(scale) =>
        {
            Decimal128(*precision, *scale)
        }
        wide if wide.is_decimal() => return Err(TypeError::WideDecimal(given.clone())),
        Null | Utf8 | LargeUtf8 | Utf8View => Utf8,
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Binary,
        Date32 | Date64 => Date32,
        Time32(_) | Time64(_) => TIME,
        Timestamp(_, None) => TIMESTAMP,
        Timestamp(_, Some(_)) => timestamptz(),
        Duration(_) | Interval(IntervalUnit::MonthDayNano) => DURATION,
        // Parquet's reader gives intervals as days and times, and drops their months.
        Interval(_) => return Err(TypeError::Interval),
        Dictionary(_, values) => stored_within(values, depth, nanos)?,
        RunEndEncoded(_, values) => stored_within(values.data_type(), depth, nanos)?,
        List(item)
        | LargeList(item)
        | ListView(item)
        | LargeListView(item)
        | FixedSizeList(item, _) => list_of(inner(item)?, item.is_nullable()),
        Struct(fields) if !fields.is_empty() => {
            let mut names = HashSet::new();
            let stored = fields.iter().map(|field| {
                if !names.insert(fold_name(field.name())) {
                    return Err(TypeError::RepeatedField(field.name().clone()));
                }
                Ok(stored_field(field.name(), inner(field)?, field.is_nullable()))
            });
            Struct(stored.collect::<Result<_, _>>()?)
        }
        Map(entries, _) => match entries.data_type() {
            Struct(pair) if pair.len() == 2 => {
                map_of(inner(&pair[0])?, inner(&pair[1])?, pair[1].is_nullable())
            }
            _ => return Err(TypeError::Unsupported(given.clone())),
        },
        _ => return Err(TypeError::Unsupported(given.clone())),
    })
}

/// The name by which users know a type, such as `int64` or `list<decimal(9,2)>`. A schema in text
/// can have it.
pub fn type_name(data_type: &DataType) -> String {
    use DataType::*;
    let field = stored_field("", data_type.clone(), true);
    let Ok(stored) = stored_type_of(&field) else { return data_type.to_string() };
    let unit = if has_nanoseconds(&stored) { "_ns" } else { "" };
    match stored {
        Boolean => "bool".to_owned(),
        Decimal128(precision, scale) => format!("decimal({precision},{scale})"),
        Utf8 => "string".to_owned(),
        FixedSizeBinary(_) => "uuid".to_owned(),
        Date32 => "date".to_owned(),
        Time64(_) => "time".to_owned(),
        Timestamp(_, None) => format!("timestamp{unit}"),
        Timestamp(_, Some(_)) => format!("timestamptz{unit}"),
        Duration(_) => format!("duration{unit}"),
        List(item) => format!("list<{}>", type_name(item.data_type())),
        Struct(fields) => {
            let named =
                |it: &FieldRef| format!("{} {}", quoted_name(it.name()), type_name(it.data_type()));
            format!("struct<{}>", Vec::from_iter(fields.iter().map(named)).join(", "))
        }
        Map(ref entries, _) if let Struct(pair) = entries.data_type() => {
            format!("map<{}, {}>", type_name(pair[0].data_type()), type_name(pair[1].data_type()))
        }
        // The integers, the floats and `binary`.
        other => other.to_string().to_lowercase(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nesting_stops_at_the_limit() {
        let nested = |depth| (0..depth).fold(DataType::Int8, |item, _| list_of(item, true));
        assert_eq!(stored_type(&nested(64)).unwrap(), nested(64));
        assert!(matches!(stored_type(&nested(65)), Err(TypeError::TooDeep)));
    }

    #[test]
    fn nested_types_have_names() {
        let pair = DataType::Struct(vec![Field::new("a", DataType::UInt8, true)].into());
        let nested = map_of(DataType::LargeUtf8, list_of(pair, true), true);
        assert_eq!(type_name(&nested), "map<string, list<struct<a uint8>>>");
    }
}
