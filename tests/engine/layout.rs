//! Partitions and shards.

use std::collections::BTreeSet;

use tablehold::arrow::array::{
    Int32Array, RecordBatch, StringArray, TimestampMicrosecondArray, UInt8Array,
};
use tablehold::{SaveMode, Scalar, ShardId};

use crate::support::*;

const ODD_NAMES: [&str; 11] =
    ["$", "%24", "a/b", "..", ".", "x=y", "é", "A", "NULL", "_tablehold", "/etc"];

#[test]
fn odd_partition_values_stay_distinct_and_inside_the_table() {
    let db = Scratch::of_files();
    let long = ["a", "b"].map(|end| "é".repeat(999) + end);
    let more = ["a", "", "\0", "__HIVE_DEFAULT_PARTITION__", &long[0], &long[1]];
    let values: Vec<_> = ODD_NAMES.into_iter().chain(more).map(Some).chain([None]).collect();
    let rows = batch([("../k=", array(StringArray::from(values.clone())))]);
    db.write("t").partition_by(["../k="]).save([&rows]).unwrap();

    assert_eq!(read(db.reopen().scan("t")), rows);
    let partitions = db.reopen().snapshot().unwrap().table("t").unwrap().partitions();
    let scalar =
        |value: &Option<&str>| vec![value.map_or(Scalar::Null, |it| Scalar::String(it.into()))];
    let expected: BTreeSet<_> = values.iter().map(scalar).collect();
    assert!(partitions.into_iter().map(|partition| partition.values).eq(expected));
    let folders: BTreeSet<_> =
        db.data_files().iter().map(|it| it.parent().unwrap().to_owned()).collect();
    assert_eq!(folders.len(), values.len());
    assert!(folders.iter().all(|folder| folder.parent() == Some(&db.path().join("t"))));
}

#[test]
fn odd_table_names_work_or_are_refused() {
    let db = Scratch::of_files();
    let long = "é".repeat(500);
    let names = || (0..).zip(ODD_NAMES.into_iter().chain([long.as_str()]));
    for (n, name) in names() {
        db.write(name).save([numbers(n..n + 1)]).unwrap();
    }
    for (n, name) in names() {
        assert_eq!(read_numbers(db.reopen().scan(name)), [n]);
    }
    assert_eq!(db.data_files().len(), names().count());
    for name in ["", " ", "a\nb", &"a".repeat(1025)] {
        assert_fails(db.write(name).save([numbers(0..1)]), &["a table's name"]);
    }
}

#[test]
fn folders_follow_the_layout() {
    let db = Scratch::of_files();
    let at = array(TimestampMicrosecondArray::from(vec![-1]));
    let rows = batch([("n", ints([7])), ("At", at)]);
    db.write("Owls").partition_by(["at", "n"]).shards(2).save([rows]).unwrap();
    let expected = db.path().join("Owls/At=1969-12-31T23%3A59%3A59.999999/n=7/shard-0");
    assert_eq!(db.data_files()[0].parent(), Some(&*expected));
}

#[test]
fn a_keyed_shard_is_sparks_hash_of_the_tables_own_type() {
    let db = Scratch::of_files();
    db.write("t").shard_by(["n"], 7).save([batch([("n", ints([0, 1]))])]).unwrap();
    // As an int32, -1 would go to shard 3.
    let narrow = batch([("n", array(Int32Array::from(vec![-1])))]);
    db.write("t").mode(SaveMode::Append).save([narrow]).unwrap();
    let shards: Vec<_> =
        (0..7).map(|shard| read_numbers(db.scan("t").shard(ShardId(shard)))).collect();
    assert_eq!(shards, [vec![], vec![], vec![], vec![], vec![0], vec![1], vec![-1]]);
    assert_fails(db.scan("t").shard(ShardId(7)).run(), &["no shard 7"]);
}

#[test]
fn a_system_key_balances_one_large_write_and_many_small_ones() {
    let db = Scratch::of_files();
    let shard_rows = || db.snapshot().unwrap().table("t").unwrap().shard_rows().to_vec();
    db.write("t").shards(4).save([numbers(0..400_001)]).unwrap();
    assert_eq!(shard_rows(), [100_001, 100_000, 100_000, 100_000]);
    for n in 0..7 {
        db.reopen().write("t").mode(SaveMode::Append).save([numbers(n..n + 1)]).unwrap();
    }
    assert_eq!(shard_rows(), [100_002; 4]);
}

#[test]
fn a_bad_layout_is_refused_by_name() {
    let db = Scratch::of_files();
    let rows = || [batch([("n", ints([1])), ("u", array(UInt8Array::from(vec![1])))])];
    assert_fails(db.write("t").partition_by(["day"]).save(rows()), &["\"day\"", "\"n\", \"u\""]);
    assert_fails(db.write("t").partition_by(["n", "N"]).save(rows()), &["twice"]);
    assert_fails(db.write("t").shard_by(["u"], 2).save(rows()), &["\"u\"", "uint8"]);
    assert_fails(db.write("t").shards(0).save(rows()), &["1 to 1024"]);
    assert_fails(
        db.write("t").partition_by(["n"]).save([numbers(0..100_001)]),
        &["limit of 100000"],
    );
    assert!(db.data_files().is_empty());
}

#[test]
fn more_partitions_than_memory_or_open_files_still_get_one_file_each_in_order() {
    const PARTITIONS: i64 = 300;
    const ROWS: i64 = 1_200_000;
    let db = Scratch::of_files();
    let source = (0..ROWS).step_by(10_000).map(|first| -> RecordBatch {
        let rows = || first..first + 10_000;
        batch([("n", ints(rows())), ("p", ints(rows().map(|n| n % PARTITIONS)))])
    });
    db.write("t").partition_by(["p"]).memory(16 << 20).save(source).unwrap();
    let expected = (0..PARTITIONS).flat_map(|p| (p..ROWS).step_by(PARTITIONS as usize));
    assert!(read_numbers(db.scan("t")).into_iter().eq(expected));
    assert_eq!(db.data_files().len(), PARTITIONS as usize);
}

#[test]
fn any_layout_memory_and_thread_count_keep_every_row_once() {
    for seed in 0..12 {
        let (db, mut random) = (Scratch::of_files(), fastrand::Rng::with_seed(seed));
        let (mut rows, mut batches) = (0, Vec::new());
        let partitions = random.i64(1..20);
        for _ in 0..random.usize(1..30) {
            let range = rows..rows + random.choice([0, 1, 100, 90_000]).unwrap();
            rows = range.end;
            // Skewed, so that some partitions stream while others spill.
            let keys = ints(
                range.clone().map(|_| random.i64(0..partitions).min(random.i64(0..partitions))),
            );
            batches.push(batch([("n", ints(range)), ("p", keys)]));
        }
        let write = db.write("t").memory(random.usize(16..40) << 20).threads(random.usize(1..4));
        let write = write.partition_by(random.bool().then_some("p"));
        let write = write.shard_by(random.bool().then_some("n"), random.u32(1..5));
        assert_eq!(write.save(batches).unwrap().rows, rows as u64, "seed {seed}");
        assert!(sorted(read_numbers(db.scan("t"))).into_iter().eq(0..rows), "seed {seed}");
    }
}

#[test]
fn rows_that_are_scattered_over_many_partitions_keep_their_order_in_one_file_each() {
    const PARTITIONS: i64 = 150;
    let db = Scratch::of_files();
    let piece = |at: i64| pairs((at * 40_000..(at + 1) * 40_000).map(|n| (n % PARTITIONS, n)));
    for (table, threads) in [("one", 1), ("three", 3)] {
        let write = db.write(table).partition_by(["id"]).memory(48 << 20).threads(threads);
        assert_eq!(write.save((0..45).map(piece)).unwrap().rows, 1_800_000);
        let in_order = (0..PARTITIONS).flat_map(|id| (id..1_800_000).step_by(PARTITIONS as usize));
        assert!(read_numbers(db.scan(table)).into_iter().eq(in_order), "{table}");
    }
    assert_eq!(db.data_files().len() as i64, 2 * PARTITIONS);
}

#[test]
fn each_limit_of_a_write_is_named() {
    let db = Scratch::new();
    let (write, long) = (|| db.write("t"), |bytes| "x".repeat(bytes));
    for (write, mention) in [
        (write().shards(1025), "1 to 1024 shards"),
        (write().load_id(long(1025)), "1 to 1024 bytes"),
        (write().partition_by(["n"]).partition_metadata([("k", long(16 << 10))]), "of 16 KiB"),
        (write().memory((16 << 20) - 1), "at least 16 MiB"),
        (db.write(long(1025)), "1024 bytes"),
    ] {
        assert_fails(write.save([numbers(0..1)]), &[mention]);
    }
    let wide = |bytes| [batch([("s", array(StringArray::from(vec![long(bytes)])))])];
    db.write("u").partition_by(["s"]).save(wide(16 << 10)).unwrap();
    assert_fails(
        write().partition_by(["s"]).save(wide((16 << 10) + 1)),
        &["partition values", "of 16 KiB"],
    );

    let widest = RecordBatch::try_from_iter((0..10_000).map(|n| (format!("c{n}"), ints([n]))));
    write().save([widest.unwrap().slice(0, 0)]).unwrap();
    let alter = db.alter("t").add_column("more", tablehold::arrow::schema::DataType::Int8);
    assert_fails(alter.run(), &["limit of 10000"]);
}
