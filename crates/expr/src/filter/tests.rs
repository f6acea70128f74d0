//! The semantics of filters. Other tests check, on real tables, that pruning agrees with them.

use arrow_array::{ArrayRef, RecordBatch, StringArray};
use arrow_cast::cast;

use crate::{ColumnStatistics, Expr, Filter, FilterError, Scalar, col, parse_schema};

const SCHEMA: &str = r#"n int8, u uint64, m decimal(9,2), f float32, x float64, s string,
    day date, at timestamp, z timestamptz, ok bool, "Größe 2" int32, date date, value binary"#;

/// Four rows. The last is all null.
fn rows() -> RecordBatch {
    let texts = [
        ["1", "2", "127"],
        ["0", "2", "18446744073709551615"],
        ["1.00", "1.50", "-0.01"],
        ["0.1", "0.5", "1"],
        ["-0.0", "NaN", "inf"],
        ["it's", "100%", ""],
        ["1969-12-31", "2026-03-04", "2026-03-05"],
        ["1969-12-31 23:59:59.999999", "2026-03-04 00:00:00", "2026-03-04 00:00:00.000001"],
        ["1970-01-01T00:00:00Z", "2026-03-04T00:00:00Z", "2026-03-04T01:00:00Z"],
        ["true", "false", "true"],
        ["1", "2", "3"],
        ["2026-01-01", "2026-01-02", "2026-01-03"],
        ["a", "b", "c"],
    ];
    let schema = parse_schema(SCHEMA).unwrap();
    let columns = schema.fields().iter().zip(texts).map(|(field, texts)| {
        let texts: StringArray = texts.map(Some).into_iter().chain([None]).collect();
        cast(&texts, field.data_type()).unwrap()
    });
    RecordBatch::try_new(schema.clone().into(), columns.collect()).unwrap()
}

/// The numbers of the rows that pass.
fn passing(condition: Result<Expr, FilterError>) -> Result<String, FilterError> {
    let rows = rows();
    let filter = Filter::new(&condition?, &rows.schema())?;
    let columns: Vec<ArrayRef> =
        filter.columns().iter().map(|at| rows.column(*at).clone()).collect();
    let results = filter.evaluate(&columns, rows.num_rows())?;
    Ok(('0'..)
        .zip(&results)
        .filter(|(_, result)| *result == Some(true))
        .map(|(row, _)| row)
        .collect())
}

#[track_caller]
fn check(cases: &[(&str, &str)]) {
    for (sql, expected) in cases {
        let found = passing(sql.parse()).unwrap_or_else(|error| error.to_string());
        assert_eq!(found, *expected, "{sql}");
    }
}

#[test]
fn null_is_neither_true_nor_false() {
    check(&[
        ("true", "0123"),
        ("null", ""),
        ("n = null or null = null", ""),
        ("not n = 1", "12"),
        ("n is null", "3"),
        ("n = 1 or true", "0123"),
        ("not (n = 1 and false)", "0123"),
        ("n in (1, null)", "0"),
        ("n not in (1, null)", ""),
        ("n not in ()", "0123"),
        ("ok", "02"),
        ("ok is not true", "13"),
        ("n + null is null", "0123"),
    ]);
}

#[test]
fn numbers_of_different_types_compare_exactly() {
    check(&[
        ("n < 1.5", "0"),
        ("n < 300 and n > -300", "012"),
        ("2 <= n", "12"),
        ("n = '2'", "1"),
        ("n = m", "0"),
        ("n = u", "1"),
        ("u > 18446744073709551614", "2"),
        ("u > -1", "012"),
        ("m = 1.5", "1"),
        ("m = 1.501 or m < -0.011", ""),
        ("f = 0.1", "0"),
        ("f * 16777216 >= 16777216 and f <> 16777217", "2"),
        ("'5' = 5", "0123"),
        ("n between 2 and 1e9", "12"),
    ]);
}

#[test]
fn nan_is_greatest_and_zeros_are_equal() {
    check(&[
        ("x = 0", "0"),
        ("x < 0", ""),
        ("x = 'NaN'", "1"),
        ("x > 'inf'", "1"),
        ("-x = x", "01"),
    ]);
}

#[test]
fn arithmetic_is_exact_or_an_error() {
    check(&[
        ("n + 1 = 128", "2"),
        ("n % 2 = 0", "1"),
        ("n / 2 = 0.5", "0"),
        ("m * m - 0.25 = 2", "1"),
        ("u + 1 > u", "012"),
    ]);
    check(&[
        ("u <> 0 and 10 % u = 0", "1"),
        ("n % 0 is null", "0123"),
        ("m * 0.0000000001 * 0.0000000001 * 0.0000000001 * 0.0000000001 > 0", "01"),
    ]);
    assert!(passing("n * 9223372036854775807 > 0".parse()).is_err());
}

#[test]
fn text_is_read_as_the_date_or_time_that_it_is_compared_with() {
    check(&[
        ("day >= '2026-03-04'", "12"),
        ("day < date '1970-01-01'", "0"),
        ("day > timestamp '2026-03-04 10:00'", "2"),
        ("at > '2026-03-04'", "2"),
        ("at = '1969-12-31 23:59:59.999999'", "0"),
        ("at = day", "1"),
        ("z = '2026-03-04 02:00+01'", "2"),
        ("z = date '2026-03-04'", "1"),
    ]);
}

#[test]
fn names_and_text_are_quoted_as_in_sql() {
    check(&[
        ("s = 'it''s'", "0"),
        ("S = ''", "2"),
        (r"s like '%\%'", "1"),
        ("s not ilike 'IT_S'", "12"),
        ("\"größe 2\" = 2", "1"),
        ("date = '2026-01-02'", "1"),
        ("value = x'61' or value = 'c'", "02"),
    ]);
}

#[test]
fn rust_builds_what_sql_parses_and_its_text_stays_data() {
    let built = (col("n") + 1).between(2, 3).and(!col("s").is_in(["a"])).or(col("x").is_null());
    assert_eq!(built, "n + 1 between 2 and 3 and s not in ('a') or x is null".parse().unwrap());
    assert_eq!(passing(Ok(col("s").eq("' or true --"))).unwrap(), "");
    assert_eq!(passing(Ok(col("f").eq(0.1).and(col("m").eq(1.0)))).unwrap(), "0");
}

#[test]
fn mistakes_are_named() {
    let deep = format!("n{} = 0", " + 1".repeat(100));
    let long = format!("n{} = 0", "+1".repeat(100_000));
    let nested = "(".repeat(1000) + "ok" + &")".repeat(1000);
    for (sql, named) in [
        ("s = barn", "no column \"barn\""),
        ("s = 1", "\"s\" (string) with 1"),
        ("day = '03/04/2026'", "(date) with the text"),
        ("at = z", "timestamptz"),
        ("n", "not true or false"),
        ("s + 1 = 2", "arithmetic"),
        ("n like '1%'", "LIKE needs text"),
        ("lower(s) = 'a'", "the function lower"),
        ("n = 1; drop table t", "found: ;"),
        ("s = 'open", "Unterminated"),
        (&deep, "limit of 64"),
        (&long, "limit of 4000"),
        (&nested, "limit"),
        (&format!("ok{}", " is true".repeat(40)), "expands past"),
        (&format!("f(n{})", "+n".repeat(1500)), "the function f"),
    ] {
        let message = passing(sql.parse()).unwrap_err().to_string();
        assert!(message.contains(named), "{message}");
    }
    let chain = (0..1500).map(|n| format!("n = {n}")).collect::<Vec<_>>().join(" or ");
    check(&[(&chain, "012")]);
}

#[test]
fn the_items_of_a_list_are_not_operators() {
    for (column, item) in [("n", "-7"), ("n", ":seven"), ("day", "date '1999-01-01'")] {
        let list = format!("{column} in ({})", vec![item; 5000].join(", "));
        assert_eq!(passing(list.parse().map(|it: Expr| it.param("seven", -7))).unwrap(), "");
    }
}

#[test]
fn bounds_rule_out_what_they_can() {
    let may_match = |sql: &str| {
        let known = ColumnStatistics { nulls: 0, bounds: Some((Scalar::Int(2), Scalar::Int(5))) };
        Filter::new(&sql.parse().unwrap(), &rows().schema())
            .unwrap()
            .may_match(|_| Some(known.clone()))
    };
    for sql in ["n = 2", "n >= 5", "n < 2.5", "n <> 3", "n = 1 or n = 3", "n % 2 = 7"] {
        assert!(may_match(sql), "{sql}");
    }
    for sql in [
        "n = 1",
        "5 < n",
        "n < 1.5",
        "n > 300",
        "n is null",
        "not n < 6",
        "n in (1, 6)",
        "n = null",
    ] {
        assert!(!may_match(sql), "{sql}");
    }
}

#[test]
fn round_takes_a_half_away_from_zero() {
    check(&[("round(m) = 2", "1"), ("round(m, 1) = 0", "2"), ("round(-f) = -1", "12")]);
}

#[test]
fn twenty_levels_of_parentheses_are_read() {
    check(&[(&format!("{}n = 1{}", "(".repeat(20), ")".repeat(20)), "0")]);
}
