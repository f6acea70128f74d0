//! Schemas, durations and UUIDs in text. What is read must print as text that reads as the same.

#![no_main]

use tablehold_expr::{Scalar, Syntax, parse_schema, type_name};

libfuzzer_sys::fuzz_target!(|text: &str| {
    for field in parse_schema(text).iter().flat_map(|schema| schema.fields()) {
        let name = type_name(field.data_type());
        let again = parse_schema(&format!("a {name}")).expect("a printed type is read");
        assert_eq!(type_name(again.field(0).data_type()), name);
    }
    let syntax = Syntax::default();
    if let Some(nanos) = syntax.duration(text).filter(|it| i64::try_from(it / 1000).is_ok()) {
        assert_eq!(syntax.duration(&Scalar::Duration(nanos).to_string()), Some(nanos));
    }
    if let Some(bytes) = syntax.uuid(text) {
        assert_eq!(syntax.uuid(&Scalar::Uuid(bytes).to_string()), Some(bytes));
    }
});
