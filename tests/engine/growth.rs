//! The short cuts that keep costs from growing give the same answers as the long ways.

use fastrand::Rng;
use tablehold::SaveMode::{Append, Overwrite};
use tablehold::arrow::cast::cast;
use tablehold::{Database, Expr, Isolation, Scalar, col, lit, parse_schema};
use tablehold_sim::Disk;

use crate::support::*;

fn open() -> Database {
    Database::options()
        .file_system(Disk::new(0).process())
        .log_bytes(256 << 10)
        .inline_bytes(4 << 10)
        .open("/db")
        .unwrap()
}

#[test]
fn a_long_list_matches_what_its_comparisons_do_in_every_type() {
    let (db, mut random) = (Scratch::of_files(), Rng::with_seed(seed()));
    let types = [
        "int8",
        "int16",
        "int32",
        "uint64",
        "float32",
        "float64",
        "decimal(20,2)",
        "string",
        "date",
    ];
    for name in types {
        let data_type = parse_schema(&format!("v {name}")).unwrap().field(0).data_type().clone();
        let typed = |values| {
            cast(&cast(&values, &tablehold::arrow::schema::DataType::Int32).unwrap(), &data_type)
                .unwrap()
        };
        db.write("t")
            .mode(Overwrite)
            .save([batch([
                ("n", ints(0..1)),
                ("v", tablehold::arrow::array::new_null_array(&data_type, 1)),
            ])])
            .unwrap();
        for first in [0, 40, 80] {
            let rows =
                batch([("n", ints(first + 1..first + 41)), ("v", typed(ints(first..first + 40)))]);
            db.write("t").mode(Append).save([rows]).unwrap();
        }
        let all = typed(ints(0..127));
        for _ in 0..20 {
            let first = random.usize(..100);
            let mut values = Vec::from_iter(
                (0..12).map(|_| Scalar::from_array(&all, first + random.usize(..27)).unwrap()),
            );
            let extras = [Scalar::Null, (-0.0).into(), 7.5.into(), 1000.into(), f64::NAN.into()];
            let usable = if data_type.is_numeric() { extras.len() } else { 1 };
            values.extend(extras[..usable].iter().filter(|_| random.u8(..4) == 0).cloned());
            let listed = col("v").is_in(values.clone());
            let compared = !values.into_iter().fold(lit(true), |all, it| all.and(col("v").ne(it)));
            for (listed, compared) in [(listed.clone(), compared.clone()), (!listed, !compared)] {
                let expected = read_numbers(db.scan("t").filter(compared).prune(false));
                assert_eq!(
                    read_numbers(db.scan("t").filter(listed.clone())),
                    expected,
                    "{listed:?}"
                );
            }
        }
    }
}

#[test]
fn a_filter_that_narrows_the_partitions_misses_none() {
    let mut random = Rng::with_seed(seed());
    let dates = cast(
        &cast(&ints((0..300).map(|n| n % 97)), &"Int32".parse().unwrap()).unwrap(),
        &"Date32".parse().unwrap(),
    );
    let kinds = array(tablehold::arrow::array::Int64Array::from_iter(
        (0..300).map(|n| Some(n % 5).filter(|it| *it < 4)),
    ));
    let rows = batch([
        ("n", ints(0..300)),
        ("a", kinds),
        ("b", ints((0..300).map(|n| n % 3))),
        ("d", dates.unwrap()),
    ]);
    for layout in [&["a", "b"][..], &["month(d)", "a"], &["b", "year(d)", "month(d)"]] {
        let db = open();
        db.write("t").partition_by(layout.to_vec()).save([&rows]).unwrap();
        db.flush("t").unwrap();
        let files = db.snapshot().unwrap().table("t").unwrap().files().len() as u64;
        for _ in 0..200 {
            let test = |_| -> Expr {
                let name = ["a", "b", "d"][random.usize(..3)];
                let kind = random.u8(..8);
                let mut value = || {
                    if name == "d" {
                        Scalar::Date(random.i32(-5..105))
                    } else {
                        random.i64(-1..5).into()
                    }
                };
                match kind {
                    0 | 1 => col(name).eq(value()),
                    2 => col(name).lt(value()),
                    3 => col(name).ge(value()),
                    4 => col(name).between(value(), value()),
                    5 => col(name).ne(value()),
                    6 => col(name).eq(value()).or(col(name).is_null()),
                    _ => col(name).is_in([value(), value(), value()]),
                }
            };
            let filter = (0..3)
                .map(test)
                .collect::<Vec<_>>()
                .into_iter()
                .take(random.usize(1..4))
                .reduce(Expr::and)
                .unwrap();
            let scan = db.scan("t").filter(filter.clone());
            assert_eq!(
                read_numbers(scan.clone()),
                read_numbers(scan.clone().prune(false)),
                "{filter:?}"
            );
            assert_eq!(scan.run().unwrap().pruning().files, files);
        }
    }
}

#[test]
fn a_long_transaction_sees_its_own_changes() {
    let mut random = Rng::with_seed(seed());
    for (isolation, layout) in
        [(Isolation::Serializable, &[][..]), (Isolation::ReadCommitted, &["n"])]
    {
        let (db, mut model) = (open(), Vec::from_iter((0..30).map(|id| (id, 0))));
        db.write("t").partition_by(layout.to_vec()).save([pairs(model.clone())]).unwrap();
        let tx = db.begin(isolation).unwrap();
        for step in 0..1500 {
            let (id, n, append) = (random.i64(0..60), random.i64(0..3), tx.write("t").mode(Append));
            let before = model.len() as u64;
            match random.u8(..100) {
                0..70 => {
                    let rows = Vec::from_iter(
                        (id..id + [1, 1, 2, 70][random.usize(..4)]).map(|id| (id, n)),
                    );
                    model.retain(|old| rows.iter().all(|new| new.0 != old.0));
                    let deleted =
                        append.upsert_on(["id"]).save([pairs(rows.clone())]).unwrap().deleted;
                    assert_eq!(deleted, before - model.len() as u64, "at {step}");
                    model.extend(rows);
                }
                70..85 => {
                    append.save([pairs([(id, n)])]).unwrap();
                    model.push((id, n));
                }
                85..95 => {
                    tx.delete("t", col("id").eq(id)).unwrap();
                    model.retain(|row| row.0 != id);
                }
                95 => {
                    append.upsert_on(["n"]).save([pairs([(id, n)])]).unwrap();
                    model.retain(|row| row.1 != n);
                    model.push((id, n));
                }
                96 if !layout.is_empty() && model.iter().any(|row| row.1 == n) => {
                    tx.drop_partitions("t", [("n", n)]).unwrap();
                    model.retain(|row| row.1 != n);
                }
                97 if step > 1000 => {
                    append
                        .mode(Overwrite)
                        .partition_by(layout.to_vec())
                        .save([pairs([(id, n)])])
                        .unwrap();
                    model = vec![(id, n)];
                }
                _ => drop(db.write("other").mode(Append).save([numbers(0..1)]).unwrap()),
            }
            model.sort_unstable();
            if step % 7 == 0 {
                assert_eq!(read_pairs(tx.scan("t")), model, "at {step}");
            }
        }
        tx.commit().unwrap();
        assert_eq!(read_pairs(db.scan("t")), model);
    }
}

#[test]
fn the_last_entries_of_the_history_are_those_of_the_whole() {
    let (db, mut random) = (open(), Rng::with_seed(seed()));
    for step in 0..300 {
        let table = if step % 97 == 0 { "rare" } else { ["a", "b"][random.usize(..2)] };
        db.write(table).mode(Append).save([numbers(0..1)]).unwrap();
        if step == 200 {
            db.vacuum().retain(Default::default()).run().unwrap();
        }
        for table in [None, Some("rare"), Some(table)].into_iter().filter(|_| step % 3 == 0) {
            let (all, limit) =
                (db.history(table, usize::MAX).unwrap(), [0, 1, 5, 40][random.usize(..4)]);
            assert_eq!(db.history(table, limit).unwrap(), all[..limit.min(all.len())], "at {step}");
        }
    }
}
