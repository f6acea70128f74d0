//! The bytes of every kind of record. Databases hold them, so these tests are only ever added to.

use std::sync::Arc;

use arrow_schema::{DataType, Field};
use tablehold_expr::{Period, Scalar, TIME, TIMESTAMP, list_of, map_of, timestamptz};

use super::{Saved, decode_saved, encode_saved};
use crate::table::Marks;
use crate::tests::{add, commit_of, file, inline, owls, place};
use crate::*;

/// Checks a commit of one change, both ways. Spaces in the bytes are for the reader.
#[track_caller]
fn check(change: Change, golden: &str) {
    let (commit, golden) =
        (commit_of(vec![change]), format!("0201044f776c7301{golden}").replace(' ', ""));
    assert_eq!(hex::encode(commit.encode()), golden);
    assert_eq!(Commit::decode(&hex::decode(golden).unwrap()).unwrap(), commit);
}

#[test]
#[rustfmt::skip]
fn a_commit_has_these_bytes() {
    let stored = Content::File(DataFile { stores_ids: true, ..file(1) }.into());
    let added = vec![Piece { first: RowId(6), last: RowId(6), content: stored }];
    let rewrite = Rewrite { place: place(-1), removed: span(6..=6), retired: RowIds::new(), added };
    let commit = commit_of(vec![
        Change::Drop,
        Change::Create(owls()),
        add(-1, 5),
        Change::Add(place(-1), inline()),
        Change::Delete(place(-1), span(5..=5)),
        Change::Rewrite(rewrite.into()),
        Change::Load("x".into()),
        Change::Clear(place(-1).partition),
        Change::Describe(place(-1).partition, Arc::new([("k".into(), "v".into())].into())),
    ]);
    let golden = concat!(
        "02", "01", "044f776c73", "09",            // the time; one table, "Owls"; nine changes
        "01",                                      // drop
        "00", "044f776c73", "02",                  // create "Owls" with two columns
        "01", "01", "0164010e",                    // column 1: d, nullable, date
        "02", "02", "016c0112", "046974656d010c",  // column 2: l, a list; its item, a string
        "010001", "02040101", "0178", "00",        // partition by 1; 4 shards on 1; "x"; no IDs shown
        "03", "00",                                // the next column's ID; none renamed or dropped
        "02", "01080103", "00",                    // add to day -1, shard 3, a file
        "064f776c732f66", "05", "00", "00",        // its path, its rows, no stored IDs, its naming
        "fb2c01", "09", "fcefbeadde",              // its length, its footer's, and the checksum
        "08", "0101000108010801",                  // its statistics
        "02", "01080103", "01", "02", "0b",        // add there two inline rows, of 11 bytes
        "01ffffffff", "03", "0261", "00", "0000",  // -1; two items, "a" and null; two nulls
        "03", "01080103",                          // delete there, with a bitmap of row 5
        "1e0100000000000000000000003a3000000100000000000000100000000500",
        "04", "01080103",                          // rewrite there the piece that ends at 6
        "1e0100000000000000000000003a3000000100000000000000100000000600",
        "080000000000000000", "01", "06", "00",    // retire no row; add one piece, of row 6 alone
        "00", "064f776c732f66", "01", "01", "00", "fb2c01", "09", "fcefbeadde", "080101000108010801",
        "05", "0178",                              // the load ID "x"
        "06", "010801",                            // clear the partition of day -1
        "07", "010801", "01", "016b", "0176",      // describe it with one pair, "k" and "v"
    );
    assert_eq!(hex::encode(commit.encode()), golden);
    assert_eq!(Commit::decode(&hex::decode(golden).unwrap()).unwrap(), commit);
}

#[test]
fn an_alter_and_a_restore_have_these_bytes() {
    let definition = &hex::encode(commit_of(vec![Change::Create(owls())]).encode())[18..];
    let piece = Piece { first: RowId(8), last: RowId(9), content: inline() };
    let restoration = Restoration { definition: owls(), born: Version(5), defined: Version(6) };
    let commit = commit_of(vec![
        Change::Alter(owls()),
        Change::Restore(restoration.into()),
        Change::Insert(place(-1), piece),
    ]);
    let insert = concat!("0a", "01080103", "08", "01", "01020b01ffffffff030261000000");
    let golden =
        format!("0201044f776c7303 08{definition} 09{definition}0506 {insert}").replace(' ', "");
    assert_eq!(hex::encode(commit.encode()), golden);
    assert_eq!(Commit::decode(&hex::decode(golden).unwrap()).unwrap(), commit);
}

#[test]
fn each_record_of_a_checkpoint_has_these_bytes() {
    let definition = &hex::encode(commit_of(vec![Change::Create(owls())]).encode())[18..];
    let [born, defined, created, changed, purged] = [1, 2, 3, 4, 5].map(Version);
    let marks = Marks { born, defined, created, changed, purged, next_row_id: RowId(6) };
    let (table, metadata) = (|| "t".to_owned(), Arc::new([("k".into(), "v".into())].into()));
    let pieces = vec![Piece { first: RowId(8), last: RowId(9), content: inline() }];
    for (saved, golden) in [
        (
            Saved::Start { version: Version(3), time_micros: 1, dropped_ids: RowId(9) },
            "00 03 02 09",
        ),
        (Saved::Table { definition: owls(), marks }, &format!("01 {definition} 010203040506")),
        (
            Saved::Pieces { table: table(), place: place(-1), pieces },
            "02 0174 01080103 01 08 01 01020b01ffffffff030261000000",
        ),
        (
            Saved::Deleted { table: table(), place: place(-1), ids: span(5..=5) },
            "03 0174 01080103 1e0100000000000000000000003a3000000100000000000000100000000500",
        ),
        (Saved::Loads { table: table(), loads: vec![(1, "x".into())] }, "04 0174 01 02 0178"),
        (
            Saved::Described { table: table(), partition: place(-1).partition, metadata },
            "05 0174 010801 01 016b 0176",
        ),
    ] {
        let golden = hex::decode(golden.replace(' ', "")).unwrap();
        assert_eq!(encode_saved(&saved), golden);
        assert_eq!(encode_saved(&decode_saved(&golden).unwrap()), golden);
    }
}

#[test]
fn each_kind_of_value_has_these_bytes() {
    for (value, golden) in [
        (Scalar::Null, "00"),
        (Scalar::Bool(true), "01 01"),
        (Scalar::Int(-2), "02 03"),
        (Scalar::Int(u64::MAX.into()), "02 fe feffffffffffffff0100000000000000"),
        (Scalar::Float32(1.0), "03 0000803f"),
        (Scalar::Float64(1.0), "04 000000000000f03f"),
        (Scalar::Decimal(5, 2), "05 0a 02"),
        (Scalar::String("a".into()), "06 0161"),
        (Scalar::Binary(vec![255]), "07 01ff"),
        (Scalar::Date(-1), "08 01"),
        (Scalar::Time(1), "09 02"),
        (Scalar::Timestamp(2), "0a 04"),
        (Scalar::TimestampTz(3), "0b 06"),
    ] {
        check(Change::Clear([value].into()), &format!("06 01 {golden}"));
    }
}

#[test]
fn each_type_and_layout_has_these_bytes() {
    use DataType::*;
    let id = ColumnId(1);
    let create = |data_type, partition_by, sharding| {
        let columns = vec![Column { id, name: "c".into(), data_type, nullable: false }];
        let rest = Definition { public_row_id: true, naming: 7, ..Definition::clone(&owls()) };
        Change::Create(Definition { columns, partition_by, sharding, ..rest }.into())
    };
    for (data_type, fields, golden) in [
        (Boolean, 1, "00"),
        (Int8, 1, "01"),
        (Int16, 1, "02"),
        (Int32, 1, "03"),
        (Int64, 1, "04"),
        (UInt8, 1, "05"),
        (UInt16, 1, "06"),
        (UInt32, 1, "07"),
        (UInt64, 1, "08"),
        (Float32, 1, "09"),
        (Float64, 1, "0a"),
        (Decimal128(9, 2), 1, "0b 09 02"),
        (Utf8, 1, "0c"),
        (Binary, 1, "0d"),
        (Date32, 1, "0e"),
        (TIME, 1, "0f"),
        (TIMESTAMP, 1, "10"),
        (timestamptz(), 1, "11"),
        (list_of(Int8, false), 2, "12 046974656d0001"),
        (Struct(vec![Field::new("a", Int8, true)].into()), 2, "13 01 01610101"),
        (map_of(Int8, Utf8, true), 3, "14 036b65790001 0576616c7565010c"),
    ] {
        let golden = format!("00 044f776c73 01 01 0{fields} 016300 {golden} 00 00 0178 01 03 07");
        check(create(data_type, Vec::new(), Sharding::None), &golden);
    }
    let periods = [Period::Year, Period::Month, Period::Day, Period::Hour];
    check(
        create(
            TIMESTAMP,
            periods.map(|it| PartitionField::Time(it, id)).into(),
            Sharding::System(9),
        ),
        "00 044f776c73 01 01 01 01630010 04 0101 0201 0301 0401 0109 0178 01 03 07",
    );
}
