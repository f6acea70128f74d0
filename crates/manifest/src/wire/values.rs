//! Scalars and statistics on the wire.

use bincode::{BorrowDecode, Encode};
use tablehold_expr::{ColumnStatistics, Scalar};

use super::codec::{List, decode, encode};
use crate::{ColumnId, Invalid, PackedStatistics};

#[derive(Encode, BorrowDecode)]
pub(super) enum WireScalar<'a> {
    Null,
    Bool(bool),
    Int(i128),
    Float32(f32),
    Float64(f64),
    Decimal(i128, u8),
    /// UTF-8 text. The first release could write invalid UTF-8 here. Such bytes are read as
    /// `Binary`, so that the database opens and their partitions stay distinct.
    String(&'a [u8]),
    Binary(&'a [u8]),
    Date(i32),
    Time(i64),
    Timestamp(i64),
    TimestampTz(i64),
    TimestampNs(i64),
    TimestampTzNs(i64),
    Duration(i128),
    Uuid([u8; 16]),
}

impl<'a> From<&'a Scalar> for WireScalar<'a> {
    fn from(scalar: &'a Scalar) -> Self {
        match scalar {
            Scalar::Null => Self::Null,
            Scalar::Bool(value) => Self::Bool(*value),
            Scalar::Int(value) => Self::Int(*value),
            Scalar::Float32(value) => Self::Float32(*value),
            Scalar::Float64(value) => Self::Float64(*value),
            Scalar::Decimal(value, scale) => Self::Decimal(*value, *scale),
            Scalar::String(value) => Self::String(value.as_bytes()),
            Scalar::Binary(value) => Self::Binary(value),
            Scalar::Date(value) => Self::Date(*value),
            Scalar::Time(value) => Self::Time(*value),
            Scalar::Timestamp(value) => Self::Timestamp(*value),
            Scalar::TimestampTz(value) => Self::TimestampTz(*value),
            Scalar::TimestampNs(value) => Self::TimestampNs(*value),
            Scalar::TimestampTzNs(value) => Self::TimestampTzNs(*value),
            Scalar::Duration(value) => Self::Duration(*value),
            Scalar::Uuid(value) => Self::Uuid(*value),
            other => unreachable!("{other:?} needs a variant here, and a new format feature"),
        }
    }
}

impl From<WireScalar<'_>> for Scalar {
    fn from(wire: WireScalar<'_>) -> Self {
        match wire {
            WireScalar::Null => Self::Null,
            WireScalar::Bool(value) => Self::Bool(value),
            WireScalar::Int(value) => Self::Int(value),
            WireScalar::Float32(value) => Self::Float32(value),
            WireScalar::Float64(value) => Self::Float64(value),
            WireScalar::Decimal(value, scale) => Self::Decimal(value, scale),
            WireScalar::String(bytes) => {
                str::from_utf8(bytes).map_or_else(|_| bytes.into(), Self::from)
            }
            WireScalar::Binary(value) => Self::Binary(value.to_vec()),
            WireScalar::Date(value) => Self::Date(value),
            WireScalar::Time(value) => Self::Time(value),
            WireScalar::Timestamp(value) => Self::Timestamp(value),
            WireScalar::TimestampTz(value) => Self::TimestampTz(value),
            WireScalar::TimestampNs(value) => Self::TimestampNs(value),
            WireScalar::TimestampTzNs(value) => Self::TimestampTzNs(value),
            WireScalar::Duration(value) => Self::Duration(value),
            WireScalar::Uuid(value) => Self::Uuid(value),
        }
    }
}

#[derive(Encode, BorrowDecode)]
struct WireStatistics<'a> {
    column: u32,
    nulls: u64,
    bounds: Option<(WireScalar<'a>, WireScalar<'a>)>,
}

impl PackedStatistics {
    /// Encodes the statistics of these columns.
    pub fn pack(columns: &[(ColumnId, ColumnStatistics)]) -> PackedStatistics {
        PackedStatistics(encode_statistics(columns).into())
    }

    /// Decodes the statistics.
    pub fn unpack(&self) -> Result<Vec<(ColumnId, ColumnStatistics)>, Invalid> {
        decode_statistics(&self.0)
    }
}

fn encode_statistics(columns: &[(ColumnId, ColumnStatistics)]) -> Vec<u8> {
    encode(&List::of(columns, |(column, statistics)| WireStatistics {
        column: column.0,
        nulls: statistics.nulls,
        bounds: statistics.bounds.as_ref().map(|(min, max)| (min.into(), max.into())),
    }))
}

fn decode_statistics(bytes: &[u8]) -> Result<Vec<(ColumnId, ColumnStatistics)>, Invalid> {
    Ok(decode::<List<_>>(bytes)?.map(|WireStatistics { column, nulls, bounds }| {
        let bounds = bounds.map(|(min, max)| (min.into(), max.into()));
        (ColumnId(column), ColumnStatistics { nulls, bounds })
    }))
}
