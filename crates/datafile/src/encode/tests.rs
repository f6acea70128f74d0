//! The `parquet` crate is the judge: it must read back what was encoded, and find the same bounds.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int32Type, Int64Type};
use arrow_array::*;
use arrow_buffer::BooleanBuffer;
use arrow_ord::cmp::not_distinct;
use arrow_schema::{DataType, Field};
use arrow_select::concat::concat_batches;
use arrow_select::filter::filter_record_batch;
use arrow_select::nullif::nullif;
use bytes::Bytes;
use fastrand::Rng;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::basic::{self, Encoding};
use parquet::file::metadata::ColumnChunkMetaData;
use tablehold_expr::parse_schema;
use tablehold_vfs::{Folder, OpenMode, RealDisk};

use super::{Encoder, RowGroup, general};
use crate::{Compression, FileReader, FileWriter, Footer};

const TYPES: &str = "a int8, b int16, c int32, d int64, e uint8, f uint16, g uint32, h uint64, \
    i float32, j float64, k decimal(9,2), l decimal(18,0), m decimal(30,4), n date, o time, \
    p timestamp, q timestamptz, r string, s binary, t bool";

/// Integers of some shape: steady, repeating, in runs or scattered, over any range.
fn integers(random: &mut Rng, rows: usize) -> Vec<i64> {
    let (base, shift) = (random.i64(..) >> random.u32(..64), random.u32(..64));
    let pool: Vec<_> = (0..1 << random.u32(..11)).map(|_| random.i64(..) >> shift).collect();
    let (shape, run) = (random.u8(..5), random.usize(1..200));
    let value = |row: usize| match shape {
        0 => base.wrapping_add((row as i64).wrapping_mul(pool[0])),
        1 => pool[random.usize(..pool.len())],
        2 => pool[row / run % pool.len()],
        3 => random.choice([i64::MIN, i64::MAX, -1, 0, i32::MIN.into(), i32::MAX.into()]).unwrap(),
        _ => base.wrapping_add(random.i64(..) >> shift),
    };
    (0..rows).map(value).collect()
}

fn array(random: &mut Rng, data_type: &DataType, rows: usize) -> ArrayRef {
    let values = Int64Array::from(integers(random, rows));
    let stem = random.choice(["", "\0", "ab", "é", "\u{d7ff}", "\u{10ffff}"]).unwrap();
    let longest = random.choice([1, 12, 40]).unwrap();
    let text = |it: &i64| {
        let digits = if it % 5 == 0 { String::new() } else { it.to_string() };
        stem.repeat(it.rem_euclid(longest) as usize) + &digits
    };
    let texts = || values.values().iter().map(text);
    let array: ArrayRef = match data_type {
        DataType::Utf8 => Arc::new(StringArray::from_iter_values(texts())),
        DataType::Binary => {
            let flipped = texts().map(|it| it.bytes().map(|byte| !byte).collect::<Vec<_>>());
            Arc::new(BinaryArray::from_iter_values(flipped))
        }
        DataType::Boolean => Arc::new(BooleanArray::from_unary(&values, |it| it % 2 == 0)),
        DataType::Decimal128(precision, _) => {
            let limit = 10_i128.pow((*precision).into());
            let decimals: Decimal128Array = values.unary(|it| i128::from(it) % limit);
            Arc::new(decimals.with_data_type(data_type.clone()))
        }
        // Every bit pattern is a valid value of these types.
        _ => {
            let width = data_type.primitive_width().unwrap();
            let bytes = values.values().iter().flat_map(|it| it.to_le_bytes()[..width].to_vec());
            let data = values.to_data().into_builder().data_type(data_type.clone());
            let data = data.buffers(vec![bytes.collect::<Vec<_>>().into()]).align_buffers(true);
            make_array(data.build().unwrap())
        }
    };
    let (share, run) = (random.choice([0, 0, 1, 50, 99, 100]).unwrap(), random.usize(1..=rows));
    let is_null = |row| Some(random.u8(..100) < share && (share < 100 || row / run % 2 == 0));
    nullif(&array, &(0..rows).map(is_null).collect()).unwrap()
}

/// Encodes an array in uneven slices, and checks that `parquet` and our reader both read it back.
fn round_trip(array: &ArrayRef, compression: Compression) -> ColumnChunkMetaData {
    let field =
        Field::new("c", array.data_type().clone(), array.null_count() + array.len() % 2 > 0);
    let encoder = Encoder::new([(1, field)], compression).unwrap();
    let batch = RecordBatch::try_new(encoder.schema.clone(), vec![array.clone()]).unwrap();
    let (cut, rows) = (array.len() / 3, array.len());
    let arrays = [batch.slice(0, cut), batch.slice(cut, 0), batch.slice(cut, rows - cut)];

    let dir = tempfile::tempdir().unwrap();
    let open = |mode| Folder::new(Arc::new(RealDisk), dir.path()).open("f", mode).unwrap();
    let mut writer = FileWriter::new(open(OpenMode::CreateNew), &encoder);
    writer.append(encoder.encode(&arrays).unwrap()).unwrap();
    let ours = FileReader::open(open(OpenMode::Read), writer.finish().unwrap().seal).unwrap();

    let bytes = Bytes::from(std::fs::read(dir.path().join("f")).unwrap());
    let reader = ParquetRecordBatchReaderBuilder::try_new(bytes).unwrap();
    let chunk = reader.metadata().row_group(0).column(0).clone();
    let read: Vec<_> = reader.build().unwrap().map(Result::unwrap).collect();
    for read in [read, ours.read(0, &[1], &encoder.schema).unwrap()] {
        let read = concat_batches(&encoder.schema, &read).unwrap();
        assert!(read.column(0) == array, "{:?} of {}", chunk.encodings_mask(), array.data_type());
    }
    check_chosen_rows(&ours, &batch);
    check_dictionary(&ours, array);
    chunk
}

/// Reads none, few, most or all of the rows, in runs that may cover whole pages.
fn check_chosen_rows(file: &FileReader, all: &RecordBatch) {
    let mut random = Rng::with_seed(all.num_rows() as u64);
    let (share, run) = (random.choice([0, 2, 50, 98, 100]).unwrap(), 1 << random.u32(..17));
    let runs = Vec::from_iter((0..=all.num_rows() / run).map(|_| random.u8(..100) < share));
    let chosen = BooleanBuffer::collect_bool(all.num_rows(), |row| runs[row / run]);
    let read = file.read_rows(0, &[1], &all.schema(), Some(&chosen)).unwrap();
    assert!(read == filter_record_batch(all, &chosen.into()).unwrap(), "{}", all.schema());
}

/// A test of a dictionary's values must give what the same test of the rows gives.
fn check_dictionary(file: &FileReader, array: &ArrayRef) {
    let Some(coded) = file.read_coded(0, 1, array.data_type()).unwrap() else { return };
    let last = array.slice(array.len() - 1, 1);
    let is_last =
        |values: &ArrayRef| not_distinct(values, &Scalar::new(&last)).unwrap().into_parts().0;
    assert!(coded.of_rows(&is_last(&coded.values)) == is_last(array), "{}", array.data_type());
}

/// Writes an array in small pages, and checks that each page reads back alone, and that `parquet`
/// reads the whole file.
fn round_trip_by_page(array: &ArrayRef, compression: Compression) -> usize {
    let field = Field::new("c", array.data_type().clone(), array.null_count() > 0);
    let encoder = Encoder::new([(1, field)], compression).unwrap().small_pages(true);
    let batch = RecordBatch::try_new(encoder.schema.clone(), vec![array.clone()]).unwrap();
    let dir = tempfile::tempdir().unwrap();
    let open = |mode| Folder::new(Arc::new(RealDisk), dir.path()).open("f", mode).unwrap();
    let mut writer = FileWriter::new(open(OpenMode::CreateNew), &encoder);
    let (cut, rows) = (array.len() / 3, array.len());
    writer.append(encoder.encode(&[batch.slice(0, cut)]).unwrap()).unwrap();
    writer.append(encoder.encode(&[batch.slice(cut, rows - cut)]).unwrap()).unwrap();
    let (seal, file) = (writer.finish().unwrap().seal, open(OpenMode::Read));

    let (footer, mut row, mut pages) = (Footer::read(&file, seal).unwrap(), 0, 0);
    while let Some((group, within)) = footer.locate(row as u64) {
        let table = footer.page_table(&file, group).unwrap();
        let page = footer.read_page(&file, &table, 0, table.locate(0, within).0).unwrap();
        assert!(page == array.slice(row, page.len()), "row {row} of {}", array.data_type());
        (row, pages) = (row + page.len(), pages + 1);
    }
    assert_eq!(row, rows);

    let bytes = Bytes::from(std::fs::read(dir.path().join("f")).unwrap());
    let reader = ParquetRecordBatchReaderBuilder::try_new(bytes).unwrap().build().unwrap();
    let read = concat_batches(&encoder.schema, &Vec::from_iter(reader.map(Result::unwrap)));
    assert!(read.unwrap().column(0) == array);
    pages
}

#[test]
fn a_small_page_of_any_type_reads_back_alone() {
    let mut random = Rng::with_seed(0);
    for (turn, field) in parse_schema(TYPES).unwrap().fields().iter().cycle().take(80).enumerate() {
        let rows = random.choice([1, 2, 700, 12_000]).unwrap();
        let array = array(&mut random, field.data_type(), rows);
        round_trip_by_page(&array, Compression::ALL[turn / 20]);
    }
}

#[test]
fn the_leaves_of_a_nested_column_share_small_pages() {
    let mut random = Rng::with_seed(0);
    let offsets = arrow_buffer::OffsetBuffer::from_lengths((0..5000).map(|row| row % 7));
    let items = array(&mut random, &DataType::Int64, offsets[5000] as usize);
    let list =
        ListArray::new(Field::new("item", DataType::Int64, true).into(), offsets, items, None);
    let columns =
        [("list", Arc::new(list) as ArrayRef), ("text", array(&mut random, &DataType::Utf8, 5000))];
    let both: ArrayRef = Arc::new(StructArray::from(RecordBatch::try_from_iter(columns).unwrap()));
    assert!(round_trip_by_page(&both, Compression::Snappy) > 15);
}

/// Checks that the bounds equal those that `parquet` finds. Truncated bounds need only enclose
/// every value.
fn check_statistics(array: &ArrayRef, chunk: &ColumnChunkMetaData) {
    let field = Arc::new(Field::new("c", array.data_type().clone(), true));
    let mut theirs = RowGroup::default();
    general::encode(&field, &[array], Compression::None, None, &mut theirs).unwrap();
    let (ours, theirs) = (chunk.statistics().unwrap(), theirs.chunks[0].statistics().unwrap());
    assert_eq!(ours.null_count_opt(), Some(array.null_count() as u64));
    assert_eq!(ours.nan_count_opt().unwrap_or(0), theirs.nan_count_opt().unwrap_or(0));
    if ours.nan_count_opt() == Some((array.len() - array.null_count()) as u64) {
        return assert_eq!(ours.min_bytes_opt(), None);
    }
    // In the order that our files declare, a zero is -0.0 as the least and 0.0 as the greatest.
    let with_sign_of_zero = |bound: Option<&[u8]>, sign: u8| {
        let mut bound = bound?.to_vec();
        if let [low @ .., high @ (0 | 0x80)] = &mut bound[..]
            && array.data_type().is_floating()
            && low.iter().all(|byte| *byte == 0)
        {
            *high = sign;
        }
        Some(bound)
    };
    let least = with_sign_of_zero(theirs.min_bytes_opt(), 0x80);
    assert_eq!(ours.min_bytes_opt(), least.as_deref(), "{}", array.data_type());
    if ours.nan_count_opt().is_some_and(|count| count > 0) {
        return assert_eq!(ours.max_bytes_opt(), None);
    }
    if ours.max_is_exact() && theirs.max_is_exact() || ours.max_bytes_opt().is_none() {
        let greatest = with_sign_of_zero(theirs.max_bytes_opt(), 0);
        return assert_eq!(ours.max_bytes_opt(), greatest.as_deref(), "{}", array.data_type());
    }
    let (max, values) = (ours.max_bytes_opt().unwrap(), arrow_cast::cast(array, &DataType::Binary));
    assert!(values.unwrap().as_binary::<i32>().iter().flatten().all(|value| value <= max));
    assert!(*array.data_type() == DataType::Binary || str::from_utf8(max).is_ok());
}

#[test]
fn any_column_reads_back_with_true_statistics() {
    let (mut random, schema) = (Rng::with_seed(7), parse_schema(TYPES).unwrap());
    let codecs = [Compression::None, Compression::Snappy, Compression::Lz4, Compression::Zstd];
    for round in 0..120 {
        for field in schema.fields() {
            let rows = if round < 2 { 70_000 } else { random.usize(1..=2 << (round % 12)) };
            let array = array(&mut random, field.data_type(), rows);
            check_statistics(&array, &round_trip(&array, random.choice(codecs).unwrap()));
        }
    }
}

#[test]
fn the_values_choose_the_encoding() {
    use Encoding::*;
    let scattered = |values: i64| {
        let mut random = Rng::with_seed(1);
        Int64Array::from_iter_values((0..50_000).map(|_| random.i64(0..values)))
    };
    let cast = |array: Int64Array, to| arrow_cast::cast(&array, &to).unwrap();
    let cases: [(ArrayRef, _); 8] = [
        (Arc::new(scattered(11).unary::<_, Int64Type>(|it| it << 50)), RLE_DICTIONARY),
        (Arc::new(scattered(100_000)), DELTA_BINARY_PACKED),
        (Arc::new(Int64Array::from_iter_values((0..50_000).map(|it| it / 4))), DELTA_BINARY_PACKED),
        (Arc::new(scattered(1 << 32).unary::<_, Int32Type>(|it| it as i32)), PLAIN),
        (cast(scattered(1000), DataType::Float64), RLE_DICTIONARY),
        (cast(scattered(1 << 40), DataType::Float64), PLAIN),
        (cast(scattered(1000), DataType::Utf8), RLE_DICTIONARY),
        (cast(scattered(100_000), DataType::Utf8), PLAIN),
    ];
    for (case, (array, expected)) in cases.iter().enumerate() {
        let chunk = round_trip(array, Compression::None);
        let mask = chunk.encodings_mask();
        let used = [RLE_DICTIONARY, DELTA_BINARY_PACKED, PLAIN];
        assert_eq!(used.iter().find(|it| mask.is_set(**it)), Some(expected), "case {case}");
    }
}

#[test]
fn a_chunk_is_compressed_only_if_that_gains() {
    let mut random = Rng::with_seed(1);
    let noise = Int64Array::from_iter_values((0..9000).map(|_| random.i64(..)));
    let prose =
        StringArray::from_iter_values((0..9000).map(|it| format!("the owl with ring {it}")));
    let codec = |array: ArrayRef| round_trip(&array, Compression::Snappy).compression();
    assert_eq!(codec(Arc::new(noise)), basic::Compression::UNCOMPRESSED);
    assert_eq!(codec(Arc::new(prose)), basic::Compression::SNAPPY);
}
