//! A table's sort order.

use tablehold::arrow::array::Int64Array;
use tablehold::{Database, SaveMode, ShardId, col};

use crate::support::*;

fn shuffled(rows: i64) -> Vec<i64> {
    let mut values = Vec::from_iter(0..rows);
    fastrand::Rng::with_seed(seed()).shuffle(&mut values);
    values
}

#[test]
fn a_load_sorts_each_partition_and_shard_even_past_its_memory() {
    let (db, values) = (Scratch::new(), shuffled(400_000));
    let rows = values.chunks(30_000).map(|some| pairs(some.iter().map(|n| (n % 2, *n))));
    db.write("t")
        .sort_by(["n"])
        .partition_by(["id"])
        .shards(2)
        .memory(16 << 20)
        .save(rows)
        .unwrap();
    for (id, shard) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
        let numbers = read_numbers(db.scan("t").filter(col("id").eq(id)).shard(ShardId(shard)));
        assert!(numbers.is_sorted() && numbers.len().abs_diff(100_000) < 100);
    }
}

#[test]
fn equal_rows_keep_their_order_nulls_come_last_and_a_named_shard_is_kept() {
    for db in Scratch::both() {
        let rows = batch([
            ("id", array(Int64Array::from(vec![None, Some(2), Some(1), Some(2)]))),
            ("n", ints(0..4)),
        ]);
        db.write("t").sort_by(["id"]).shards(3).shard(ShardId(1)).save([rows]).unwrap();
        assert_eq!(read_numbers(db.scan("t").shard(ShardId(1))), [2, 1, 3, 0]);
    }
}

#[test]
fn flushes_merges_and_compactions_keep_the_order() {
    let db = Scratch::with(Database::options().inline_bytes(64));
    db.write("t").sort_by(["n"]).save([pairs([])]).unwrap();
    for n in shuffled(120) {
        db.write("t").mode(SaveMode::Append).save([pairs([(0, n)])]).unwrap();
    }
    db.flush("t").unwrap();
    let (numbers, mut start) = (read_numbers(db.scan("t")), 0);
    for file in db.snapshot().unwrap().table("t").unwrap().files() {
        assert!(numbers[start..][..file.rows as usize].is_sorted());
        start += file.rows as usize;
    }
    assert_fails(db.compact("t").sort_by(["id"]).run(), &["sorted by n"]);
    db.compact("t").run().unwrap();
    assert_eq!(read_numbers(db.reopen().scan("t")), Vec::from_iter(0..120));
}

#[test]
fn an_order_that_alter_gives_reaches_old_files_at_the_next_compaction() {
    let db = Scratch::of_files();
    db.write("t").save([pairs([(0, 2), (0, 1)])]).unwrap();
    db.alter("t").sort_by(["n"]).run().unwrap();
    assert_fails(db.alter("t").drop_column("n").run(), &["sort order"]);
    assert_eq!(read_numbers(db.scan("t")), [2, 1]);
    assert_eq!([(); 2].map(|()| db.compact("t").run().unwrap().files_added), [1, 0]);
    assert_eq!(read_numbers(db.scan("t")), [1, 2]);
}
