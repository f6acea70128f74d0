//! Table definitions on the wire.

use arrow_schema::TimeUnit::Nanosecond;
use arrow_schema::{DataType, Field};
use bincode::{BorrowDecode, Encode};
use tablehold_expr::{
    DURATION, MAX_NESTING, Period, TIME, TIMESTAMP, UUID, inner_fields, list_of, map_of,
    stored_field, timestamptz,
};

use super::codec::List;
use crate::{Column, ColumnId, Definition, Invalid, PartitionField, Properties, Sharding};

#[derive(Encode, BorrowDecode)]
pub(super) struct WireDefinition<'a> {
    name: &'a str,
    columns: List<WireColumn<'a>>,
    partition_by: List<WirePartitionField>,
    sharding: WireSharding,
    description: &'a str,
    public_row_id: bool,
    next_column_id: u32,
    naming: u32,
}

/// A column, and then its nested fields, depth first. The list is flat so that bincode does not
/// recurse, because bincode's depth cannot be limited.
#[derive(Encode, BorrowDecode)]
struct WireColumn<'a> {
    id: u32,
    fields: List<WireField<'a>>,
}

#[derive(Encode, BorrowDecode)]
struct WireField<'a> {
    name: &'a str,
    nullable: bool,
    kind: WireType,
}

#[derive(Encode, BorrowDecode)]
enum WireType {
    Bool,
    Int8,
    Int16,
    Int32,
    Int64,
    UInt8,
    UInt16,
    UInt32,
    UInt64,
    Float32,
    Float64,
    Decimal {
        precision: u8,
        scale: i8,
    },
    String,
    Binary,
    Date,
    Time,
    Timestamp,
    TimestampTz,
    /// The next field is the list's item.
    List,
    /// The struct's fields come next.
    Struct {
        fields: u32,
    },
    /// The next fields are the map's key and value.
    Map,
    TimestampNs,
    TimestampTzNs,
    Duration,
    DurationNs,
    Uuid,
}

#[derive(Encode, BorrowDecode)]
enum WirePartitionField {
    Value { column: u32 },
    Year { column: u32 },
    Month { column: u32 },
    Day { column: u32 },
    Hour { column: u32 },
}

#[derive(Encode, BorrowDecode)]
enum WireSharding {
    None,
    System { shards: u32 },
    Keyed { shards: u32, columns: List<u32> },
}

impl<'a> From<&'a Definition> for WireDefinition<'a> {
    fn from(definition: &'a Definition) -> Self {
        WireDefinition {
            name: &definition.name,
            columns: List::of(&definition.columns, |column| {
                let mut fields = Vec::new();
                flatten(&column.name, &column.data_type, column.nullable, &mut fields);
                WireColumn { id: column.id.0, fields: List(fields) }
            }),
            partition_by: List::of(&definition.partition_by, |field| {
                let column = field.column().0;
                match field {
                    PartitionField::Value(_) => WirePartitionField::Value { column },
                    PartitionField::Time(Period::Year, _) => WirePartitionField::Year { column },
                    PartitionField::Time(Period::Month, _) => WirePartitionField::Month { column },
                    PartitionField::Time(Period::Day, _) => WirePartitionField::Day { column },
                    PartitionField::Time(Period::Hour, _) => WirePartitionField::Hour { column },
                }
            }),
            sharding: match &definition.sharding {
                Sharding::None => WireSharding::None,
                Sharding::System(shards) => WireSharding::System { shards: *shards },
                Sharding::Keyed(shards, key) => {
                    WireSharding::Keyed { shards: *shards, columns: List::of(key, |id| id.0) }
                }
            },
            description: &definition.description,
            public_row_id: definition.public_row_id,
            next_column_id: definition.next_column_id.0,
            naming: definition.naming,
        }
    }
}

impl TryFrom<WireDefinition<'_>> for Definition {
    type Error = Invalid;

    fn try_from(wire: WireDefinition<'_>) -> Result<Definition, Invalid> {
        let columns: Result<_, Invalid> = wire.columns.map(|WireColumn { id, fields }| {
            let mut fields = fields.0.into_iter();
            let field = unflatten(&mut fields, MAX_NESTING + 1)?;
            Invalid::unless(fields.next().is_none(), "a column's type has fields left over")?;
            let (name, data_type) = (field.name().clone(), field.data_type().clone());
            Ok(Column { id: ColumnId(id), name, data_type, nullable: field.is_nullable() })
        });
        Ok(Definition {
            name: wire.name.to_owned(),
            columns: columns?,
            partition_by: wire.partition_by.map(|field| {
                let time = |period, column| PartitionField::Time(period, ColumnId(column));
                match field {
                    WirePartitionField::Value { column } => PartitionField::Value(ColumnId(column)),
                    WirePartitionField::Year { column } => time(Period::Year, column),
                    WirePartitionField::Month { column } => time(Period::Month, column),
                    WirePartitionField::Day { column } => time(Period::Day, column),
                    WirePartitionField::Hour { column } => time(Period::Hour, column),
                }
            }),
            sharding: match wire.sharding {
                WireSharding::None => Sharding::None,
                WireSharding::System { shards } => Sharding::System(shards),
                WireSharding::Keyed { shards, columns } => {
                    Sharding::Keyed(shards, columns.map(ColumnId))
                }
            },
            description: wire.description.to_owned(),
            public_row_id: wire.public_row_id,
            next_column_id: ColumnId(wire.next_column_id),
            naming: wire.naming,
            properties: Properties::default(),
        })
    }
}

fn flatten<'a>(name: &'a str, of: &'a DataType, nullable: bool, out: &mut Vec<WireField<'a>>) {
    let kind = match of {
        DataType::List(_) => WireType::List,
        DataType::Struct(fields) => WireType::Struct { fields: fields.len() as u32 },
        DataType::Map(..) => WireType::Map,
        leaf => wire_leaf(leaf),
    };
    out.push(WireField { name, nullable, kind });
    for field in inner_fields(of) {
        flatten(field.name(), field.data_type(), field.is_nullable(), out);
    }
}

fn wire_leaf(leaf: &DataType) -> WireType {
    match *leaf {
        DataType::Boolean => WireType::Bool,
        DataType::Int8 => WireType::Int8,
        DataType::Int16 => WireType::Int16,
        DataType::Int32 => WireType::Int32,
        DataType::Int64 => WireType::Int64,
        DataType::UInt8 => WireType::UInt8,
        DataType::UInt16 => WireType::UInt16,
        DataType::UInt32 => WireType::UInt32,
        DataType::UInt64 => WireType::UInt64,
        DataType::Float32 => WireType::Float32,
        DataType::Float64 => WireType::Float64,
        DataType::Decimal128(precision, scale) => WireType::Decimal { precision, scale },
        DataType::Utf8 => WireType::String,
        DataType::Binary => WireType::Binary,
        DataType::Date32 => WireType::Date,
        DataType::Time64(_) => WireType::Time,
        DataType::Timestamp(Nanosecond, None) => WireType::TimestampNs,
        DataType::Timestamp(Nanosecond, Some(_)) => WireType::TimestampTzNs,
        DataType::Duration(Nanosecond) => WireType::DurationNs,
        DataType::Duration(_) => WireType::Duration,
        DataType::FixedSizeBinary(_) => WireType::Uuid,
        DataType::Timestamp(_, None) => WireType::Timestamp,
        DataType::Timestamp(_, Some(_)) => WireType::TimestampTz,
        _ => unreachable!("{leaf} is not a stored type"),
    }
}

fn unflatten<'a>(
    fields: &mut impl Iterator<Item = WireField<'a>>,
    depth: usize,
) -> Result<Field, Invalid> {
    let Some(WireField { name, nullable, kind }) = fields.next().filter(|_| depth > 0) else {
        return Err(Invalid("a column's type is cut short or too deep".to_owned()));
    };
    let mut inner = || unflatten(fields, depth - 1);
    let data_type = match kind {
        WireType::Bool => DataType::Boolean,
        WireType::Int8 => DataType::Int8,
        WireType::Int16 => DataType::Int16,
        WireType::Int32 => DataType::Int32,
        WireType::Int64 => DataType::Int64,
        WireType::UInt8 => DataType::UInt8,
        WireType::UInt16 => DataType::UInt16,
        WireType::UInt32 => DataType::UInt32,
        WireType::UInt64 => DataType::UInt64,
        WireType::Float32 => DataType::Float32,
        WireType::Float64 => DataType::Float64,
        WireType::Decimal { precision, scale } => DataType::Decimal128(precision, scale),
        WireType::String => DataType::Utf8,
        WireType::Binary => DataType::Binary,
        WireType::Date => DataType::Date32,
        WireType::Time => TIME,
        WireType::Timestamp => TIMESTAMP,
        WireType::TimestampTz => timestamptz(),
        WireType::TimestampNs => DataType::Timestamp(Nanosecond, None),
        WireType::TimestampTzNs => DataType::Timestamp(Nanosecond, Some("UTC".into())),
        WireType::Duration => DURATION,
        WireType::DurationNs => DataType::Duration(Nanosecond),
        WireType::Uuid => UUID,
        WireType::List => {
            let item = inner()?;
            list_of(item.data_type().clone(), item.is_nullable())
        }
        WireType::Struct { fields } => {
            DataType::Struct((0..fields).map(|_| inner()).collect::<Result<_, _>>()?)
        }
        WireType::Map => {
            let (key, value) = (inner()?, inner()?);
            map_of(key.data_type().clone(), value.data_type().clone(), value.is_nullable())
        }
    };
    Ok(stored_field(name, data_type, nullable))
}
