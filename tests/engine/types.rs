//! What goes in comes out, and what cannot is refused.

use std::sync::Arc;

use tablehold::arrow::array::builder::{Int32Builder, MapBuilder, StringBuilder};
use tablehold::arrow::array::types::{Int32Type, Int64Type};
use tablehold::arrow::array::*;
use tablehold::arrow::cast::cast;
use tablehold::arrow::schema::{DataType, Field, TimeUnit};
use tablehold::{SaveMode, type_name};

use crate::support::*;

fn decimals(values: [i128; 2], precision: u8, scale: i8) -> ArrayRef {
    let values = Decimal128Array::from(vec![Some(values[0]), None, Some(values[1])]);
    array(values.with_precision_and_scale(precision, scale).unwrap())
}

fn lists() -> ArrayRef {
    array(ListArray::from_iter_primitive::<Int64Type, _, _>([
        Some(vec![Some(1), None]),
        None,
        Some(vec![]),
    ]))
}

fn structs(fields: [(&str, ArrayRef); 2]) -> ArrayRef {
    let (fields, arrays, _) = StructArray::from(batch(fields)).into_parts();
    array(StructArray::new(fields, arrays, Some(vec![true, false, true].into())))
}

/// Three rows of every stored type: an extreme, a null and another extreme.
fn every_type() -> Vec<(&'static str, ArrayRef)> {
    macro_rules! of {
        ($array:ty, $low:expr, $high:expr) => {
            array(<$array>::from(vec![Some($low), None, Some($high)]))
        };
    }
    let mut maps = MapBuilder::new(None, StringBuilder::new(), Int32Builder::new());
    maps.keys().append_value("k");
    maps.values().append_null();
    [true, false, true].into_iter().for_each(|is_valid| maps.append(is_valid).unwrap());
    let instants = TimestampMicrosecondArray::from(vec![Some(-1), None, Some(1 << 55)]);
    vec![
        ("bool", of!(BooleanArray, false, true)),
        ("int8", of!(Int8Array, i8::MIN, i8::MAX)),
        ("int16", of!(Int16Array, i16::MIN, i16::MAX)),
        ("int32", of!(Int32Array, i32::MIN, i32::MAX)),
        ("int64", of!(Int64Array, i64::MIN, i64::MAX)),
        ("uint8", of!(UInt8Array, 0, u8::MAX)),
        ("uint16", of!(UInt16Array, 0, u16::MAX)),
        ("uint32", of!(UInt32Array, 0, u32::MAX)),
        ("uint64", of!(UInt64Array, 0, u64::MAX)),
        ("float32", of!(Float32Array, -0.0, f32::NAN)),
        ("float64", of!(Float64Array, f64::NEG_INFINITY, f64::MIN_POSITIVE)),
        ("decimal(1,0)", decimals([-9, 9], 1, 0)),
        ("decimal(9,2)", decimals([-999_999_999, 1], 9, 2)),
        ("decimal(18,18)", decimals([1 - 10_i128.pow(18), 1], 18, 18)),
        ("decimal(38,4)", decimals([1 - 10_i128.pow(38), 10_i128.pow(38) - 1], 38, 4)),
        ("string", of!(StringArray, "", "日本語\0")),
        ("binary", of!(BinaryArray, &b""[..], &b"\xff\0"[..])),
        ("date", of!(Date32Array, -719_162, 2_932_896)),
        ("time", of!(Time64MicrosecondArray, 0, 86_399_999_999)),
        ("timestamp", array(instants.clone())),
        ("timestamptz", array(instants.with_timezone("UTC"))),
        ("list<int64>", lists()),
        ("struct<a int64, b list<int64>>", structs([("a", ints(0..3)), ("b", lists())])),
        ("map<string, int32>", array(maps.finish())),
    ]
}

#[test]
fn every_type_round_trips_under_its_name() {
    let db = Scratch::of_files();
    let rows = RecordBatch::try_from_iter(every_type()).unwrap();
    db.write("t").save([rows.slice(0, 1), rows.slice(1, 2)]).unwrap();
    assert_eq!(read(db.reopen().scan("t")), rows);
    for field in db.reopen().snapshot().unwrap().table("t").unwrap().schema().fields() {
        assert_eq!(type_name(field.data_type()), *field.name());
    }
}

#[test]
fn every_type_survives_the_log_an_update_and_a_flush() {
    let (db, columns) = (Scratch::new(), every_type().into_iter().enumerate());
    let columns = columns.map(|(at, (_, array))| (format!("c{at}"), array, true));
    let rows = RecordBatch::try_from_iter_with_nullable(columns).unwrap();
    for row in 0..rows.num_rows() {
        db.write("t").mode(SaveMode::Append).save([rows.slice(row, 1)]).unwrap();
    }
    assert_eq!((read(db.reopen().scan("t")), db.data_files().len()), (rows.clone(), 0));
    db.update("t", [("c0", tablehold::col("c0"))], true.into()).unwrap();
    db.flush("t").unwrap();
    assert_eq!((read(db.scan("t")), db.data_files().len()), (rows, 1));
}

#[test]
fn every_type_survives_the_spill_file() {
    let db = Scratch::new();
    let mut columns = every_type();
    columns.push(("n", ints(0..3)));
    let three = RecordBatch::try_from_iter(columns).unwrap();
    let copies = |rows: RecordBatch, n| {
        arrow_select::concat::concat_batches(&three.schema(), &vec![rows; n]).unwrap()
    };
    // The first row's partition is too small for a row group each time the memory fills.
    let source = (0..30).flat_map(|_| [three.clone(), copies(three.slice(2, 1), 2000)]);
    db.write("t").partition_by(["n"]).memory(16 << 20).save(source).unwrap();
    assert_eq!(read(db.scan("t").limit(30)), copies(three.slice(0, 1), 30));
}

#[test]
fn every_flat_type_can_partition() {
    let db = Scratch::new();
    for (name, values) in every_type().into_iter().filter(|(_, it)| !it.data_type().is_nested()) {
        let rows = batch([("key", values)]);
        db.write(name).partition_by(["key"]).save([&rows]).unwrap();
        assert_eq!(read(db.scan(name)), rows, "{name}");
        assert_eq!(db.reopen().snapshot().unwrap().table(name).unwrap().partitions().len(), 3);
    }
}

#[test]
fn other_layouts_are_stored_in_the_plain_one() {
    use DataType::*;
    let db = Scratch::new();
    let stored = |name| every_type().into_iter().find(|it| it.0 == name).unwrap().1;
    let item = Arc::new(Field::new("element", Int64, true));
    let seconds = array(TimestampMicrosecondArray::from(vec![-1_000_000]).with_timezone("UTC"));
    for (plain, layout) in [
        (stored("string"), LargeUtf8),
        (stored("string"), Utf8View),
        (stored("string"), Dictionary(Box::new(Int8), Box::new(Utf8))),
        (stored("binary"), BinaryView),
        (stored("date"), Date64),
        (stored("time"), Time64(TimeUnit::Nanosecond)),
        (stored("decimal(9,2)"), Decimal256(9, 2)),
        (stored("list<int64>"), LargeList(item.clone())),
        (stored("list<int64>"), ListView(item)),
        (seconds, Timestamp(TimeUnit::Second, Some("+05:30".into()))),
    ] {
        let given = batch([("x", cast(&plain, &layout).unwrap())]);
        db.write("t").mode(SaveMode::Overwrite).save([given]).unwrap();
        assert_eq!(read(db.scan("t")), batch([("x", plain)]), "{layout}");
    }
}

#[test]
fn struct_fields_match_by_name() {
    let db = Scratch::new();
    let ordered = batch([("s", structs([("a", ints(0..3)), ("b", lists())]))]);
    db.write("t").save([ordered.slice(0, 0)]).unwrap();
    let shuffled = batch([("s", structs([("B", lists()), ("a", ints(0..3))]))]);
    db.write("t").mode(SaveMode::Append).save([shuffled]).unwrap();
    assert_eq!(read(db.scan("t")), ordered);
}

#[test]
fn a_cast_is_made_only_if_no_value_changes() {
    let append = |table: &str, values: ArrayRef| {
        let db = Scratch::new();
        let schema = tablehold::parse_schema(&format!("x {table}")).unwrap();
        db.write("t").save([RecordBatch::new_empty(schema)]).unwrap();
        db.write("t").mode(SaveMode::Append).save([batch([("x", values)])])?;
        Ok(read(db.scan("t")).column(0).clone())
    };
    let floats = |value| array(Float64Array::from(vec![value]));
    assert_eq!(&append("int8", ints([127])).unwrap(), &array(Int8Array::from(vec![127])));
    assert_eq!(&append("int64", floats(2.0)).unwrap(), &ints([2]));
    assert_fails(append("int8", ints([1, 128])), &["\"x\"", "128", "int8"]);
    assert_fails(append("int64", floats(1.5)), &["1.5"]);
    assert_fails(append("float32", floats(0.1)), &["0.1"]);
    assert_fails(append("float64", ints([(1 << 53) + 1])), &["9007199254740993"]);
    assert_fails(append("decimal(9,2)", decimals([1000, 1005], 9, 3)), &["1.005"]);
    assert_fails(append("decimal(2,0)", decimals([1, 1 << 40], 2, 0)), &["\"x\"", "precision"]);
    assert_fails(
        append("timestamp", array(TimestampNanosecondArray::from(vec![1]))),
        &["000000001"],
    );
    assert_fails(
        append("timestamptz", array(TimestampMicrosecondArray::from(vec![1]))),
        &["timestamptz"],
    );
    assert_fails(append("int32", array(Date32Array::from(vec![1]))), &["\"x\"", "date", "int32"]);
    assert_fails(append("int32", array(StringArray::from(vec!["1"]))), &["string", "int32"]);
}

#[test]
fn a_decimal_holds_as_many_digits_as_its_precision_and_no_more() {
    for precision in [1, 2, 9, 18, 19, 38] {
        let db = Scratch::new();
        let rows = |values| batch([("x", decimals(values, precision, 0))]);
        let append = |values| db.write("t").mode(SaveMode::Append).save([rows(values)]);
        let largest = 10_i128.pow(precision.into()) - 1;
        append([-largest, largest]).unwrap();
        for excess in [largest + 1, -largest - 1, i128::MAX, i128::MIN] {
            assert_fails(append([0, excess]), &["\"x\"", "precision"]);
        }
        assert_eq!(read(db.scan("t")), rows([-largest, largest]));
    }
}

#[test]
fn a_sliced_list_is_judged_by_its_own_items() {
    let db = Scratch::new();
    let narrow = ListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(1)])]);
    let wide =
        ListArray::from_iter_primitive::<Int64Type, _, _>([Some([Some(1 << 40)]), Some([Some(1)])]);
    let expected = batch([("l", array(narrow))]);
    db.write("t")
        .schema(expected.schema())
        .save([batch([("l", array(wide.slice(1, 1)))])])
        .unwrap();
    assert_eq!(read(db.scan("t")), expected);
}

#[test]
fn the_deepest_nesting_round_trips_and_one_more_is_refused() {
    let db = Scratch::of_files();
    let nest = |depth| {
        (0..depth).fold(ints([7]), |inner, _| array(StructArray::from(batch([("s", inner)]))))
    };
    db.write("t").save([batch([("s", nest(64))])]).unwrap();
    assert_eq!(read(db.reopen().scan("t")), batch([("s", nest(64))]));
    assert_fails(db.write("u").save([batch([("s", nest(65))])]), &["limit of 64"]);
}

#[test]
fn columns_that_cannot_be_stored_are_refused_by_name() {
    let db = Scratch::new();
    let months = array(IntervalYearMonthArray::from(vec![1]));
    assert_fails(db.write("t").save([batch([("wait", months)])]), &["wait", "cannot be stored"]);
    assert_fails(
        db.write("t").save([batch([("a", ints([1])), ("A", ints([1]))])]),
        &["two columns"],
    );
    let wide =
        RecordBatch::try_from_iter((0..10_001).map(|n| (format!("c{n}"), ints([n])))).unwrap();
    assert_fails(db.write("t").save([wide]), &["limit of 10000"]);
}

#[test]
fn a_decimal_that_is_too_wide_names_the_limit() {
    let wide = new_null_array(&DataType::Decimal256(39, 0), 1);
    assert_fails(Scratch::new().write("t").save([batch([("x", wide)])]), &["\"x\"", "38"]);
}
