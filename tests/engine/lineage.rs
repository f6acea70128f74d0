//! `changes` against a model, through random alterations, overwrites and restores.
//!
//! The model knows each column by a number of its own, whatever the column is called.

use std::collections::BTreeMap;

use tablehold::SaveMode::{self, Append, Overwrite};
use tablehold::arrow::array::cast::AsArray;
use tablehold::arrow::array::types::Int64Type;
use tablehold::arrow::array::{Array, RecordBatch};
use tablehold::arrow::schema::DataType;
use tablehold::{Database, Version, col};
use tablehold_sim::Disk;

use crate::support::*;

/// A table at one version.
#[derive(Clone, Debug, Default)]
struct Model {
    /// The names of the columns besides `n`, by their numbers.
    columns: BTreeMap<i64, String>,
    /// For each `n`, the columns that its row has a value in.
    rows: BTreeMap<i64, Vec<i64>>,
}

/// A row's values in the latest columns.
type Row = Vec<Option<i64>>;

impl Model {
    fn rows_as(&self, latest: &Model) -> BTreeMap<i64, Row> {
        let row = |n: i64, filled: &Vec<i64>| {
            let has = |column| self.columns.contains_key(column) && filled.contains(column);
            latest.columns.keys().map(|it| has(it).then_some(value(n, *it))).collect()
        };
        self.rows.iter().map(|(n, filled)| (*n, row(*n, filled))).collect()
    }

    fn write(&mut self, db: &Database, mode: SaveMode, n: i64) {
        let columns =
            self.columns.iter().map(|(it, name)| (name.as_str(), ints([value(n, *it)]), true));
        let row = RecordBatch::try_from_iter_with_nullable(columns.chain([("n", ints([n]), true)]));
        db.write("t").mode(mode).save([row.unwrap()]).unwrap();
        self.rows.insert(n, self.columns.keys().copied().collect());
    }

    /// Makes one random commit, or none. `step` is a number that no row and no column has yet.
    fn step(&mut self, db: &Database, past: &[Model], step: i64, random: &mut fastrand::Rng) {
        let (name, column) = (format!("c{step}"), random.choice(self.columns.clone()));
        match (random.u8(..9), column) {
            (0, _) => {
                db.alter("t").add_column(&name, DataType::Int64).run().unwrap();
                self.columns.insert(step, name);
            }
            (1, Some((column, old))) => {
                db.alter("t").rename_column(old, &name).run().unwrap();
                self.columns.insert(column, name);
            }
            (2, Some((column, old))) => {
                db.alter("t").drop_column(old).run().unwrap();
                self.columns.remove(&column);
            }
            (3, _) => {
                self.columns.retain(|_, _| random.u8(..4) > 0);
                self.columns.extend(random.bool().then_some((step, name)));
                self.rows.clear();
                self.write(db, Overwrite, step);
            }
            (4, _) => {
                let version = random.usize(1..past.len());
                db.restore("t", Version(version as u64)).unwrap();
                *self = past[version].clone();
            }
            (5, _) => {
                db.delete("t", (col("n") % 3).eq(step % 3)).unwrap();
                self.rows.retain(|n, _| n % 3 != step % 3);
            }
            (6, _) => drop(db.compact("t").run().unwrap()),
            _ => self.write(db, Append, step),
        }
    }
}

fn value(n: i64, column: i64) -> i64 {
    column * 1000 + n
}

/// Each insert has the values of its version, each delete finds its row, and the end is the table.
fn check_changes(db: &Database, past: &[Model], since: usize) -> Result<(), String> {
    let latest = &past[past.len() - 1];
    let mut rows = past[since].rows_as(latest);
    for batch in db.changes("t", Version(since as u64)).unwrap().map(Result::unwrap) {
        for at in 0..batch.num_rows() {
            let cell = |name: &str| {
                batch[name].is_valid(at).then(|| batch[name].as_primitive::<Int64Type>().value(at))
            };
            let [n, version] = ["n", "_version"].map(|name| cell(name).unwrap());
            let row: Row = latest.columns.values().map(|name| cell(name)).collect();
            let change = batch["_change"].as_string::<i32>().value(at);
            let is_right = match change {
                "insert" => {
                    past[version as usize].rows_as(latest).get(&n) == Some(&row)
                        && rows.insert(n, row.clone()).is_none()
                }
                _ => rows.remove(&n).as_ref() == Some(&row),
            };
            if !is_right {
                return Err(format!("version {version} gives the {change} of {n} as {row:?}"));
            }
        }
    }
    if rows == latest.rows_as(latest) { Ok(()) } else { Err(format!("they end in {rows:?}")) }
}

#[test]
fn changes_follow_each_column_through_alterations_overwrites_and_restores() {
    for seed in seed() * 1000..seed() * 1000 + 300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let db = Database::options().file_system(Disk::new(seed).process()).open("/db").unwrap();
        let columns = [(0, "c0".to_owned()), (1, "c1".to_owned())].into();
        let mut model = Model { columns, ..Model::default() };
        model.write(&db, Append, 1);
        let mut past = vec![Model::default(), model.clone()];
        for step in 2..16 {
            model.step(&db, &past, step, &mut random);
            past.resize(db.snapshot().unwrap().version().0 as usize + 1, model.clone());
        }
        for since in 0..past.len() {
            if let Err(fault) = check_changes(&db, &past, since) {
                let past = past.iter().enumerate().map(|(at, it)| format!("\n{at}: {it:?}"));
                panic!("seed {seed}, since {since}: {fault}{}", String::from_iter(past));
            }
        }
    }
}

#[test]
fn columns_that_swap_their_names_keep_their_values_across_an_overwrite() {
    let db = Scratch::new();
    db.write("t").save([pairs([(1, 10)])]).unwrap();
    for (old, new) in [("id", "spare"), ("n", "id"), ("spare", "n")] {
        db.alter("t").rename_column(old, new).run().unwrap();
    }
    db.write("t").mode(Overwrite).save([pairs([(20, 2)])]).unwrap();
    let batches = db.changes("t", Version(0)).unwrap().map(Result::unwrap);
    let ids = batches.flat_map(|it| Vec::from_iter(it["id"].as_primitive::<Int64Type>()));
    assert_eq!(Vec::from_iter(ids), [Some(10), Some(10), Some(20)]);
}

#[test]
fn after_an_error_the_version_to_go_on_from_skips_no_change() {
    let db = Scratch::of_files();
    for n in 0..3 {
        db.write("t").mode(Append).save([numbers(n..n + 1)]).unwrap();
    }
    let second = &db.snapshot().unwrap().table("t").unwrap().files()[1];
    std::fs::remove_file(db.path().join(&second.path)).unwrap();
    let mut changes = db.changes("t", Version(0)).unwrap();
    assert_eq!(Vec::from_iter(changes.by_ref().map(|batch| batch.is_ok())), [true, false]);
    assert_eq!(changes.version(), Version(1));
}
