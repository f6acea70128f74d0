//! Packing inline rows straight from scalars. [`rows`](super::rows) describes the bytes.

use arrow_array::temporal_conversions::MICROSECONDS_IN_DAY;
use arrow_buffer::ToByteSlice;
use arrow_schema::DataType;
use arrow_schema::TimeUnit::{Microsecond, Nanosecond};
use tablehold_expr::Scalar;

use super::codec::put_number;
use crate::{Column, PackedRows};

impl PackedRows {
    /// Encodes rows, given as a value for each of `columns` in turn. `None` unless there are some,
    /// and each is exactly a value that its column allows.
    pub fn of_scalars(values: &[Scalar], columns: &[Column]) -> Option<PackedRows> {
        let rows = values.len().checked_div(columns.len())?;
        if rows == 0 || rows * columns.len() != values.len() {
            return None;
        }
        let mut bytes = Vec::with_capacity(256);
        for (value, column) in values.iter().zip(columns.iter().cycle()) {
            put(value, column, &mut bytes)?;
        }
        let packed = PackedRows { rows: rows as u64, bytes: bytes.into() };
        packed.check(columns).is_ok().then_some(packed)
    }
}

fn put(value: &Scalar, column: &Column, out: &mut Vec<u8>) -> Option<()> {
    use DataType::*;
    match (value, &column.data_type) {
        (Scalar::Null, _) if column.nullable => put_number(0, out),
        (Scalar::Bool(it), Boolean) => put_number(1 + usize::from(*it), out),
        (Scalar::Int(it), Int8) => put_fixed(i8::try_from(*it).ok()?, out),
        (Scalar::Int(it), Int16) => put_fixed(i16::try_from(*it).ok()?, out),
        (Scalar::Int(it), Int32) => put_fixed(i32::try_from(*it).ok()?, out),
        (Scalar::Int(it), Int64) => put_fixed(i64::try_from(*it).ok()?, out),
        (Scalar::Int(it), UInt8) => put_fixed(u8::try_from(*it).ok()?, out),
        (Scalar::Int(it), UInt16) => put_fixed(u16::try_from(*it).ok()?, out),
        (Scalar::Int(it), UInt32) => put_fixed(u32::try_from(*it).ok()?, out),
        (Scalar::Int(it), UInt64) => put_fixed(u64::try_from(*it).ok()?, out),
        (Scalar::Float32(it), Float32) => put_fixed(*it, out),
        (Scalar::Float64(it), Float64) => put_fixed(*it, out),
        (Scalar::Decimal(digits, given), Decimal128(precision, scale)) => {
            let zeros = u8::try_from(*scale).ok()?.checked_sub(*given)?;
            let digits = digits.checked_mul(10_i128.checked_pow(zeros.into())?)?;
            let limit = 10_u128.checked_pow((*precision).into())?;
            put_fixed(Some(digits).filter(|it| it.unsigned_abs() < limit)?, out);
        }
        (Scalar::String(it), Utf8) => put_bytes(it.as_bytes(), out),
        (Scalar::Binary(it), Binary) => put_bytes(it, out),
        (Scalar::Date(it), Date32) => put_fixed(*it, out),
        (Scalar::Time(it @ 0..MICROSECONDS_IN_DAY), Time64(_))
        | (Scalar::Timestamp(it), Timestamp(Microsecond, None))
        | (Scalar::TimestampTz(it), Timestamp(Microsecond, Some(_)))
        | (Scalar::TimestampNs(it), Timestamp(Nanosecond, None))
        | (Scalar::TimestampTzNs(it), Timestamp(Nanosecond, Some(_))) => put_fixed(*it, out),
        (Scalar::Duration(it), Duration(Microsecond)) if it % 1000 == 0 => {
            put_fixed(i64::try_from(it / 1000).ok()?, out)
        }
        (Scalar::Duration(it), Duration(Nanosecond)) => put_fixed(i64::try_from(*it).ok()?, out),
        (Scalar::Uuid(it), FixedSizeBinary(_)) => put_fixed(i128::from_le_bytes(*it), out),
        _ => return None,
    }
    Some(())
}

fn put_fixed(value: impl ToByteSlice, out: &mut Vec<u8>) {
    put_number(1, out);
    out.extend(value.to_byte_slice());
}

fn put_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    put_number(1 + bytes.len(), out);
    out.extend(bytes);
}

#[cfg(test)]
mod tests {
    use arrow_array::RecordBatch;
    use tablehold_expr::{array_of, parse_schema};

    use super::*;
    use crate::ColumnId;

    #[test]
    fn scalars_give_the_bytes_that_arrays_give_and_no_others_are_taken() {
        let types = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64 \
                     decimal(4,2) string binary date time timestamp timestamptz timestamp_ns \
                     timestamptz_ns duration duration_ns uuid";
        let edges =
            (0..=64).flat_map(|bits| [1 << bits, (1 << bits) - 1, -1 << bits, (-1 << bits) - 1]);
        let mut values = Vec::from_iter(edges.map(Scalar::Int));
        values.extend([
            Scalar::Null,
            true.into(),
            false.into(),
            "é".into(),
            "".into(),
            vec![0_u8].into(),
        ]);
        values.extend([Scalar::Float32(0.1), Scalar::Float64(0.1), Scalar::Decimal(-9999, 2)]);
        values.extend([
            Scalar::Date(-1),
            Scalar::Time(1),
            Scalar::Timestamp(2),
            Scalar::TimestampTz(3),
            Scalar::TimestampNs(4),
            Scalar::TimestampTzNs(5),
            Scalar::Duration(6),
            Scalar::Duration(-7000),
            Scalar::Uuid(*b"0123456789abcdef"),
        ]);

        for name in types.split(' ') {
            let data_type =
                parse_schema(&format!("a {name}")).unwrap().field(0).data_type().clone();
            let columns = [Column { id: ColumnId(1), name: "a".into(), data_type, nullable: true }];
            for value in &values {
                let batch = array_of(value, &columns[0].data_type)
                    .map(|it| RecordBatch::try_from_iter([("a", it)]));
                let expected = batch.map(|it| PackedRows::pack(&[it.unwrap()], &columns).unwrap());
                assert_eq!(
                    PackedRows::of_scalars(std::slice::from_ref(value), &columns),
                    expected,
                    "{value} as {name}"
                );
            }
        }
    }

    #[test]
    fn a_value_that_its_column_does_not_allow_is_not_taken() {
        let pack = |value, data_type| {
            let column = Column { id: ColumnId(1), name: "a".into(), data_type, nullable: false };
            PackedRows::of_scalars(&[value], &[column])
        };
        let decimal =
            |digits, scale| pack(Scalar::Decimal(digits, scale), DataType::Decimal128(4, 2));
        assert_eq!(decimal(99, 0).unwrap(), decimal(9900, 2).unwrap());
        assert_eq!((decimal(100, 0), decimal(1, 3)), (None, None));
        assert_eq!(pack(Scalar::Null, DataType::Int64), None);
        assert_eq!(pack(Scalar::Time(MICROSECONDS_IN_DAY), tablehold_expr::TIME), None);
    }
}
