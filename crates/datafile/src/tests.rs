use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};
use tablehold_expr::{ColumnStatistics, Scalar};
use tablehold_vfs::{Error, Folder, OpenMode, RealDisk, Result};

use crate::{Compression, Encoder, FileReader, FileWriter, Seal, Written};

fn batch(n: [Option<i64>; 2], s: [&str; 2], x: [f64; 2]) -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable([
        ("n", Arc::new(Int64Array::from(n.to_vec())) as ArrayRef, true),
        ("s", Arc::new(StringArray::from(s.to_vec())), true),
        ("x", Arc::new(Float64Array::from(x.to_vec())), true),
    ])
    .unwrap()
}

fn groups() -> [RecordBatch; 2] {
    [
        batch([Some(5), Some(-2)], ["b", "b"], [1.0, 2.0]),
        batch([None; 2], ["a", "c"], [0.5, f64::NAN]),
    ]
}

fn write() -> (tempfile::TempDir, Folder, Written) {
    let dir = tempfile::tempdir().unwrap();
    let folder = Folder::new(Arc::new(RealDisk), dir.path());
    let schema = groups()[0].schema();
    let columns = [7, 8, 9].into_iter().zip(schema.fields().iter().map(|field| (**field).clone()));
    let encoder = Encoder::new(columns, Compression::Snappy).unwrap();
    let mut writer = FileWriter::new(folder.open("f", OpenMode::CreateNew).unwrap(), &encoder);
    for group in groups() {
        writer.append(encoder.encode(&[group]).unwrap()).unwrap();
    }
    (dir, folder, writer.finish().unwrap())
}

fn read(folder: &Folder, seal: Seal, columns: &[usize]) -> Result<Vec<RecordBatch>> {
    let reader = FileReader::open(folder.open("f", OpenMode::Read)?, seal)?;
    let schema = Arc::new(groups()[0].schema().project(columns).unwrap());
    let ids: Vec<u32> = columns.iter().map(|column| 7 + *column as u32).collect();
    Ok([reader.read(0, &ids, &schema)?, reader.read(1, &ids, &schema)?].concat())
}

#[test]
fn columns_are_read_by_id_in_any_order() {
    let (_dir, folder, written) = write();
    for columns in [&[0, 1, 2][..], &[2, 0, 2], &[]] {
        let expected = groups().map(|group| group.project(columns).unwrap());
        assert_eq!(read(&folder, written.seal, columns).unwrap(), expected);
    }
}

#[test]
fn statistics_cover_all_row_groups_and_count_nan_as_greatest() {
    let within = |nulls, min, max| ColumnStatistics { nulls, bounds: Some((min, max)) };
    let expected = [
        (0, within(2, Scalar::Int(-2), Scalar::Int(5))),
        (1, within(0, Scalar::String("a".into()), Scalar::String("c".into()))),
        (2, within(0, Scalar::Float64(0.5), Scalar::Float64(f64::NAN))),
    ];
    assert_eq!(write().2.statistics, expected);
}

#[test]
fn every_byte_after_the_magic_is_under_a_checksum() {
    let (dir, folder, written) = write();
    let path = dir.path().join("f");
    let clean = std::fs::read(&path).unwrap();
    let file = folder.open("f", OpenMode::Write).unwrap();
    for (offset, byte) in (0..).zip(&clean).skip(4) {
        file.write_at(&[byte ^ 1], offset).unwrap();
        let outcome = read(&folder, written.seal, &[0, 1, 2]);
        assert!(matches!(outcome, Err(Error::Damaged { path: named, .. }) if named == path));
        file.write_at(&[*byte], offset).unwrap();
    }
}
