//! A salvage that skips damaged files keeps all else, and says what it left out.

use std::fs;

use tablehold::SaveMode::Append;
use tablehold::{Database, LeftOut, col};

use crate::support::*;

/// Removes the data file at this place among those of a table, and gives its path.
fn lose_file(db: &Database, table: &str, at: usize) -> String {
    let path = db.snapshot().unwrap().table(table).unwrap().files()[at].path.clone();
    fs::remove_file(db.path().join(&path)).unwrap();
    path
}

fn salvage(db: &Scratch) -> (Database, Vec<LeftOut>) {
    let copy = db.outside.path().join("copy");
    let found = Database::options().salvage_skip_damaged(db.path(), &copy).unwrap();
    assert_eq!(found.copied_version, found.version);
    assert_eq!(Database::options().verify(&copy).unwrap().damaged, []);
    (Database::open(copy).unwrap(), found.left_out)
}

#[test]
fn one_lost_file_costs_only_its_own_rows() {
    let db = Scratch::of_files();
    db.write("t").partition_by(["id"]).save([pairs([(1, 10), (1, 11), (1, 12), (2, 20)])]).unwrap();
    db.write("t").mode(Append).save([pairs([(1, 13), (1, 14)])]).unwrap();
    db.delete("t", col("n").eq(11).or(col("n").eq(14))).unwrap();
    db.write("other").save([numbers(0..3)]).unwrap();
    let path = lose_file(&db, "t", 0);

    let (copy, left_out) = salvage(&db);
    let [LeftOut { table, partition, files, rows, .. }] = &left_out[..] else {
        panic!("{left_out:?}")
    };
    assert_eq!((&**table, &**partition, files, *rows), ("t", "id=1", &vec![path], 2));
    assert_eq!(read_pairs(copy.scan("t")), [(1, 13), (2, 20)]);
    assert_eq!(copy.snapshot().unwrap().table("t").unwrap().rows(), 2);
    assert_eq!(read_numbers(copy.scan("other")), [0, 1, 2]);
}

#[test]
fn deletes_stay_with_their_rows_in_files_that_were_rewritten() {
    for (lost, kept, rows) in [(0, vec![6, 8], 3), (1, vec![0, 2, 4], 2)] {
        let db = Scratch::new();
        db.write("t").save([numbers(0..6)]).unwrap();
        db.delete("t", col("n").eq(1)).unwrap();
        db.compact("t").sort_by(["n"]).run().unwrap();
        db.write("t").mode(Append).save([numbers(6..9)]).unwrap();
        db.flush("t").unwrap();
        db.delete("t", (col("n") % 2).eq(1)).unwrap();
        lose_file(&db, "t", lost);

        let (copy, left_out) = salvage(&db);
        assert_eq!((read_numbers(copy.scan("t")), left_out[0].rows), (kept, rows));
        assert_eq!(copy.snapshot().unwrap().table("t").unwrap().rows(), 5 - rows);
    }
}

#[test]
fn a_load_whose_rows_are_all_lost_can_run_again() {
    let load = |db: &Database, id, n| {
        !db.write("t").mode(Append).load_id(id).save([numbers(n..n + 1)]).unwrap().skipped
    };
    let db = Scratch::of_files();
    assert!(load(&db, "monday", 1) && load(&db, "tuesday", 2));
    lose_file(&db, "t", 0);
    let (copy, _) = salvage(&db);
    assert_eq!([load(&copy, "monday", 1), load(&copy, "tuesday", 2)], [true, false]);
    assert_eq!(read_numbers(copy.scan("t")), [2, 1]);
}

#[test]
fn a_load_is_traced_through_a_flush_and_is_kept_if_its_rows_were_updated() {
    let load = |db: &Database, id, rows: &[(i64, i64)]| {
        let write = db.write("t").mode(Append).partition_by(["id"]).load_id(id);
        !write.save([pairs(rows.iter().copied())]).unwrap().skipped
    };
    let db = Scratch::new();
    let loads =
        [("a", &[(1, 1)][..]), ("b", &[(2, 2)]), ("c", &[(1, 3)]), ("d", &[(2, 4), (2, 5)])];
    assert!(loads.iter().all(|(id, rows)| load(&db, *id, rows)));
    db.flush("t").unwrap();
    db.update("t", [("n", 40)], col("n").eq(4)).unwrap();
    lose_file(&db, "t", 1);
    let (copy, _) = salvage(&db);
    assert_eq!(loads.map(|(id, rows)| load(&copy, id, rows)), [false, true, false, false]);
}
