//! Column types. They are Arrow's, but each logical type is stored in only one Arrow layout.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_schema::{DataType, Field, TimeUnit};

use crate::fold_name;

/// The most columns that a table may have.
pub const MAX_COLUMNS: usize = 10_000;
/// The deepest that lists, structs and maps may nest.
pub const MAX_NESTING: usize = 64;

/// The type `time`.
pub const TIME: DataType = DataType::Time64(TimeUnit::Microsecond);
/// The type `timestamp`: a reading of a clock, in no zone.
pub const TIMESTAMP: DataType = DataType::Timestamp(TimeUnit::Microsecond, None);

/// The type `timestamptz`: an instant.
pub fn timestamptz() -> DataType {
    DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()))
}

/// The stored form of a list.
pub fn list_of(item: DataType, nullable: bool) -> DataType {
    DataType::List(Arc::new(Field::new("item", item, nullable)))
}

/// The stored form of a map.
pub fn map_of(key: DataType, value: DataType, nullable: bool) -> DataType {
    let pair = vec![Field::new("key", key, false), Field::new("value", value, nullable)];
    DataType::Map(Arc::new(Field::new_struct("entries", pair, false)), false)
}

/// Why a type cannot be a column's.
#[derive(Debug, thiserror::Error)]
pub enum TypeError {
    /// Parquet or its readers lack the type.
    #[error("the type {0} cannot be stored")]
    Unsupported(DataType),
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

/// The type under which values of an Arrow type are stored.
pub fn stored_type(given: &DataType) -> Result<DataType, TypeError> {
    stored_within(given, MAX_NESTING)
}

fn stored_within(given: &DataType, depth: usize) -> Result<DataType, TypeError> {
    use DataType::*;
    let inner = |field: &Field| {
        stored_within(field.data_type(), depth.checked_sub(1).ok_or(TypeError::TooDeep)?)
    };
    Ok(match given {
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
        Dictionary(_, values) => stored_within(values, depth)?,
        RunEndEncoded(_, values) => stored_within(values.data_type(), depth)?,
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
                Ok(Field::new(field.name(), inner(field)?, field.is_nullable()))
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

/// The name by which users know a type, such as `int64` or `list<decimal(9,2)>`.
pub fn type_name(data_type: &DataType) -> String {
    use DataType::*;
    let Ok(stored) = stored_type(data_type) else { return data_type.to_string() };
    match stored {
        Boolean => "bool".to_owned(),
        Decimal128(precision, scale) => format!("decimal({precision},{scale})"),
        Utf8 => "string".to_owned(),
        Date32 => "date".to_owned(),
        Time64(_) => "time".to_owned(),
        Timestamp(_, None) => "timestamp".to_owned(),
        Timestamp(_, Some(_)) => "timestamptz".to_owned(),
        List(item) => format!("list<{}>", type_name(item.data_type())),
        Struct(fields) => {
            let named = fields.iter().map(|f| format!("{} {}", f.name(), type_name(f.data_type())));
            format!("struct<{}>", named.collect::<Vec<_>>().join(", "))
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
