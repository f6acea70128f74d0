//! CSV under any options. Its rows and rejects, or its error, must not depend on where the chunks
//! are cut.
//!
//! The first three bytes choose the options, the types and the chunks' size.

#![no_main]

mod text;

use tablehold_expr::parse_schema;
use tablehold_ingest::ReadOptions;

const TYPES: [&str; 16] = [
    "bool",
    "int8",
    "int64",
    "uint64",
    "float32",
    "float64",
    "decimal(4,2)",
    "decimal(38,0)",
    "decimal(38,38)",
    "string",
    "string not null",
    "binary",
    "date",
    "time",
    "timestamp",
    "timestamptz",
];

fn options(flags: u8) -> ReadOptions {
    let mut options = ReadOptions {
        no_header: flags & 1 > 0,
        decimal_comma: flags & 2 > 0,
        keep_blank_rows: flags & 4 > 0,
        ..ReadOptions::default()
    };
    if flags & 8 > 0 {
        (options.skip_rows, options.nulls) = (Some(1), vec!["NA".to_owned()]);
    }
    match flags >> 4 & 7 {
        1 => options.date_format = Some("%d/%m/%Y".to_owned()),
        2 => options.date_format = Some("%y%j %H:%M %z".to_owned()),
        3 => options.delimiter = Some(' '),
        4 => options.encoding = Some("shift_jis".to_owned()),
        5 => options.escape = Some('\\'),
        6 => (options.escape, options.quote, options.empty_is_text) = (Some('\\'), None, true),
        7 => (options.thousands, options.skip_initial_space) = (Some('\''), true),
        _ => {}
    }
    options
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let &[flags, types, chunk, ref text @ ..] = input else { return };
    let [a, b] = [types % 16, types / 16].map(|index| TYPES[usize::from(index)]);
    let schema =
        (flags & 128 > 0).then(|| parse_schema(&format!("a {a}, b {b}")).expect("they are types"));
    text::check(text, &options(flags), schema, chunk);
});
