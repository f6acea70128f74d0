use arrow_array::{Array, ArrayRef, Int64Array, StringArray};

use super::*;
use crate::{Syntax, parse_schema, type_name};

const TYPES: &str = "bool|int8|int32|int64|uint8|uint32|uint64|float32|float64|decimal(4,2)|\
    decimal(20,0)|decimal(38,1)|decimal(38,9)|string|timestamp|timestamp_ns|timestamptz|duration|\
    duration_ns|uuid|list<string>|list<int8>|list<float64>|struct<a int8>|struct<b string>|\
    struct<A int64, b date>|map<string, int8>|map<string, int64>";

fn of(name: &str) -> DataType {
    parse_schema(&format!("a {name}")).unwrap().field(0).data_type().clone()
}

#[test]
fn every_wider_type_is_a_widening_and_widenings_chain() {
    let types = Vec::from_iter(TYPES.split('|').map(of));
    for (one, other) in types.iter().flat_map(|one| types.iter().map(move |it| (one, it))) {
        let wider = wider_type(one, other);
        assert!(widening(one, &wider).is_some(), "{one} and {other} give {wider}");
        assert_eq!(widen(&arrow_array::new_null_array(one, 2), &wider).unwrap().null_count(), 2);
        for last in types.iter().filter(|last| widening(&wider, last).is_some()) {
            assert!(widening(one, last).is_some(), "{one} to {wider} to {last}");
        }
    }
}

#[test]
fn the_narrowest_type_for_both_is_chosen() {
    for (own, other, wider) in [
        ("int8", "uint8", "int16"),
        ("int64", "uint64", "decimal(20,0)"),
        ("int64", "float32", "float64"),
        ("decimal(4,2)", "decimal(5,1)", "decimal(6,2)"),
        ("decimal(38,1)", "decimal(3,2)", "decimal(38,2)"),
        ("timestamp", "timestamptz_ns", "timestamp"),
        ("int64", "string", "int64"),
        ("struct<a int8>", "struct<b date, A int32>", "struct<a int32, b date>"),
    ] {
        assert_eq!(type_name(&wider_type(&of(own), &of(other))), wider);
    }
}

#[test]
fn text_widens_a_type_only_if_it_must() {
    for (own, text, wider) in [
        ("int8", "1.0", None),
        ("int8", "n/a", None),
        ("int8", "300", Some("int64")),
        ("int64", "2.5", Some("float64")),
        ("int64", "99999999999999999999", Some("decimal(20,0)")),
        ("decimal(4,2)", "99.990", None),
        ("decimal(4,2)", "0.125", Some("decimal(5,3)")),
        ("timestamp", "2026-03-04 10:00:00.000000001", Some("timestamp_ns")),
    ] {
        let found = type_for_text(&of(own), text, &Syntax::default());
        assert_eq!(found.as_ref().map(type_name).as_deref(), wider, "{text}");
    }
}

#[test]
fn a_value_that_does_not_fit_is_refused_by_the_check_and_is_not_null_in_a_read() {
    let large: ArrayRef = std::sync::Arc::new(Int64Array::from(vec![Some((1 << 53) + 1), None]));
    let text: ArrayRef = std::sync::Arc::new(StringArray::from(vec![Some("x"), None]));
    let top: ArrayRef = std::sync::Arc::new(Int64Array::from(vec![Some(i64::MAX), None]));
    for (array, to) in [
        (&large, "float64"),
        (&top, "float64"),
        (&large, "decimal(4,2)"),
        (&text, "int64"),
        (&text, "struct<a list<int8> not null>"),
    ] {
        assert!(widen_exactly(array, &of(to)).unwrap_err().contains("would change"), "{to}");
        assert_eq!(widen(array, &of(to)).unwrap().null_count(), 1);
        assert_eq!(widen_exactly(&array.slice(1, 1), &of(to)).unwrap().null_count(), 1);
    }
}
