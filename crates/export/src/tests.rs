use std::sync::Arc;

use arrow_array::*;
use fastrand::Rng;
use tablehold_expr::Scalar;

use crate::{Printer, plain_texts};

fn print(printer: &Printer, array: impl Array + 'static) -> String {
    let (rows, mut out) = (RecordBatch::try_from_iter([("a", Arc::new(array) as _)]), Vec::new());
    printer.print(&rows.unwrap(), &mut out);
    String::from_utf8(out).unwrap()
}

/// Numbers of every length.
fn numbers() -> impl Iterator<Item = i64> {
    let mut random = Rng::with_seed(0);
    let edges = (0..19).flat_map(|power| [-1, 0, 1].map(|step| 10_i64.pow(power) + step));
    (0..20_000)
        .map(move |_| random.i64(..) >> random.u32(..64))
        .chain(edges)
        .chain([i64::MIN, i64::MAX])
}

#[test]
fn every_value_is_printed_as_its_scalar_is() {
    let decimals = |scale| {
        let digits = numbers().map(|it| i128::from(it) << (it.rem_euclid(3) * 20));
        Decimal128Array::from_iter_values(digits).with_precision_and_scale(38, scale).unwrap()
    };
    // Dividing by a power of two makes values that lie halfway between two shortest texts.
    let halves = || numbers().map(|it| it as f64 / f64::from(1 << it.rem_euclid(29)));
    let floats = || {
        halves().chain(numbers().map(|it| it as f64 / 1000.0)).chain([f64::NAN, -0.0, 1e-4, 1e16])
    };
    let mut arrays: Vec<ArrayRef> = vec![
        Arc::new(Int64Array::from_iter_values(numbers())),
        Arc::new(Int8Array::from_iter_values(i8::MIN..=i8::MAX)),
        Arc::new(UInt64Array::from_iter_values(numbers().map(|it| it as u64))),
        Arc::new(Float64Array::from_iter_values(floats())),
        Arc::new(Float64Array::from_iter_values(numbers().map(|it| f64::from_bits(it as u64)))),
        Arc::new(Float32Array::from_iter_values(floats().map(|it| it as f32))),
        Arc::new(Date32Array::from_iter_values(numbers().map(|it| it as i32))),
        Arc::new(Time64MicrosecondArray::from_iter_values(
            numbers().map(|it| it / 1000 * 1000 % 86_400_000_000),
        )),
        Arc::new(TimestampMicrosecondArray::from_iter_values(numbers())),
        Arc::new(TimestampMicrosecondArray::from_iter_values(numbers()).with_timezone("UTC")),
        Arc::new(BooleanArray::from(vec![Some(true), None, Some(false)])),
        Arc::new(BinaryArray::from_vec(vec![b"", b"\x00\xff"])),
    ];
    arrays.extend([0, 1, 2, 7, 8, 20, 38].map(|scale| Arc::new(decimals(scale)) as ArrayRef));
    for array in arrays.iter().map(|array| array.slice(1, array.len() - 1)) {
        for (row, text) in plain_texts(&array).into_iter().enumerate() {
            assert_eq!(text, Scalar::from_array(&array, row).unwrap().to_string());
        }
    }
}

#[test]
fn text_is_escaped_and_quoted_wherever_its_special_bytes_lie() {
    let (mut random, alphabet) = (
        Rng::with_seed(0),
        Vec::from_iter("\"\\,;|\t\r\n\0\x08\x0c\x1f\x7f é\u{a0}\u{feff}".chars()),
    );
    let mut text = |_| {
        let (length, rarity) = (random.usize(..150) >> random.u32(..8), random.u8(1..60));
        String::from_iter((0..length).map(|_| {
            if random.u8(..rarity) == 0 { alphabet[random.usize(..alphabet.len())] } else { 'x' }
        }))
    };
    let texts = Vec::from_iter((0..3000).map(&mut text));
    let array = StringArray::from(texts.clone()).slice(7, 2000);

    let as_json = |text| serde_json::json!({"a": text}).to_string() + "\n";
    assert_eq!(
        print(&Printer::json_lines(), array.clone()),
        String::from_iter(texts[7..2007].iter().map(as_json))
    );
    let as_csv = |text: &String| {
        let is_padded = text.trim() != text || text.starts_with('\u{feff}');
        match text.is_empty() || is_padded || text.contains([',', ';', '|', '\t', '"', '\r', '\n'])
        {
            true => format!("\"{}\"\n", text.replace('"', "\"\"")),
            false => format!("{text}\n"),
        }
    };
    let csv = Printer::csv(&arrow_schema::Schema::empty(), b',', false);
    assert_eq!(print(&csv, array), String::from_iter(texts[7..2007].iter().map(as_csv)));
}

#[test]
fn a_float_in_json_is_a_number_with_a_signed_exponent_or_a_string() {
    let floats = Float64Array::from(vec![1e16, 1e-5, -0.0, f64::NAN, f64::NEG_INFINITY]);
    let expected =
        ["1e+16", "1e-5", "-0.0", "\"NaN\"", "\"-inf\""].map(|it| format!("{{\"a\":{it}}}\n"));
    assert_eq!(print(&Printer::json_lines(), floats), expected.concat());
}

#[test]
fn a_slice_of_lists_prints_its_own_items() {
    let lists = [Some(vec![Some(1)]), None, Some(vec![Some(2), None]), Some(vec![])];
    let lists = ListArray::from_iter_primitive::<types::Int32Type, _, _>(lists).slice(1, 3);
    assert_eq!(plain_texts(&lists), ["null", "[2,null]", "[]"]);
}
