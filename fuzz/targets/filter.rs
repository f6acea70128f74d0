//! SQL conditions. A row that passes one must not be ruled out by its own statistics.

#![no_main]

use tablehold_expr::{ColumnStatistics, Expr, Filter, Scalar, parse_schema};

const SCHEMA: &str = "i int8, u uint64, m decimal(38,2), f float32, x float64, s string, \
    d date, t timestamp, z timestamptz, b bool, n int64, y binary, id uuid, wait duration, \
    fine timestamp_ns";

libfuzzer_sys::fuzz_target!(|sql: &str| {
    let Ok(condition) = sql.parse::<Expr>() else { return };
    let schema = parse_schema(SCHEMA).expect("it is a schema");
    let Ok(filter) = Filter::new(&condition, &schema) else { return };
    let row = [
        Scalar::Int(-128),
        Scalar::from(u64::MAX),
        Scalar::Decimal(10_i128.pow(38) - 1, 2),
        Scalar::from(f32::NAN),
        Scalar::from(-0.0),
        Scalar::from("é"),
        Scalar::Date(i32::MAX),
        Scalar::Timestamp(-1),
        Scalar::TimestampTz(0),
        Scalar::from(true),
        Scalar::Null,
        Scalar::from(&b"a"[..]),
        Scalar::Uuid([0x80; 16]),
        Scalar::Duration(-1000),
        Scalar::TimestampNs(-1),
    ];
    let array = |at: &usize| {
        tablehold_expr::array_of(&row[*at], schema.field(*at).data_type()).expect("it fits")
    };
    let columns: Vec<_> = filter.columns().iter().map(array).collect();
    if filter.evaluate(&columns, 1).is_ok_and(|passes| passes.true_count() == 1) {
        assert!(
            filter.may_match(|slot| Some(ColumnStatistics::constant(
                &row[filter.columns()[slot]],
                1
            )))
        );
        for (position, value) in row.iter().enumerate() {
            assert!(filter.pinned_values(position).is_none_or(|values| values.contains(value)));
        }
    }
});
