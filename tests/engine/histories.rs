//! Random histories, against the model and against sled.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestCaseError, TestRunner};
use sled::Batch;
use tablehold::{Database, SaveMode};
use tablehold_tests::{Layout, Outcome, Step, Tables, World, Write, read_tables};

use crate::support::seed;

fn check<S: Strategy>(
    cases: u32,
    strategy: S,
    test: impl Fn(S::Value) -> Result<(), TestCaseError>,
) {
    let rng_seed = RngSeed::Fixed(seed());
    let config = Config { cases, rng_seed, failure_persistence: None, ..Config::default() };
    if let Err(failure) = TestRunner::new(config).run(&strategy, test) {
        panic!("{failure}\nReplay it with TABLEHOLD_SEED={}", seed());
    }
}

#[test]
fn histories_of_writes_reads_and_faults_follow_the_model() {
    let script = vec(any::<[u8; 4]>().prop_map(Step::decode), 1..80);
    check(500, (script, any::<u64>(), 2..8_u64), |(script, seed, blocks)| {
        World::new(seed, blocks << 12).run(&script, seed).map_err(TestCaseError::fail)
    });
}

/// The save modes, written again over sled's trees, with nothing shared with the model.
struct SledTables(sled::Db);

impl SledTables {
    fn write(&self, write: &Write, id: u32) -> sled::Result<Outcome> {
        let exists = self.0.tree_names().iter().any(|name| *name == write.table);
        if exists && write.mode == SaveMode::Error {
            return Ok(Outcome::TableExists);
        } else if exists && write.mode == SaveMode::Ignore {
            return Ok(Outcome::Skipped);
        } else if write.fails {
            return Ok(Outcome::SourceFailed);
        }
        let (tree, mut batch) = (self.0.open_tree(write.table)?, Batch::default());
        let replaces = write.mode == SaveMode::Overwrite;
        for key in tree.iter().keys().filter(|_| replaces) {
            batch.remove(key?);
        }
        write.values(id).for_each(|n| batch.insert(&n.to_be_bytes(), &[]));
        tree.apply_batch(batch)?;
        // The default tree has a key for each commit.
        if !exists || replaces || write.rows > 0 {
            self.0.insert(id.to_be_bytes(), &[])?;
        }
        Ok(Outcome::Done(self.0.len() as u64))
    }

    fn read(&self) -> Tables {
        let names = self.0.tree_names().into_iter().filter(|name| *name != self.0.name());
        let tables = names.map(|name| {
            let keys = self.0.open_tree(&name).unwrap().iter().keys();
            let rows = keys.map(|key| i64::from_be_bytes((*key.unwrap()).try_into().unwrap()));
            (String::from_utf8(name.to_vec()).unwrap(), rows.collect())
        });
        tables.collect()
    }
}

#[test]
fn histories_on_the_real_disk_end_as_they_do_in_sled() {
    let steps = vec((any::<[u8; 2]>().prop_map(Write::decode), prop::bool::weighted(0.2)), 1..40);
    check(12, steps, |steps| {
        let folder = tempfile::tempdir().unwrap();
        let open =
            || Database::options().log_bytes(16 << 10).open(folder.path().join("ours")).unwrap();
        let (mut ours, theirs) =
            (open(), SledTables(sled::open(folder.path().join("sled")).unwrap()));
        for (id, (write, reopens)) in (1..).zip(steps) {
            // The trees have no key to declare.
            let write = Write {
                layout: if matches!(write.layout, Layout::Keyed) {
                    Layout::Plain
                } else {
                    write.layout
                },
                ..write
            };
            prop_assert_eq!(
                Outcome::of(write.run(&ours, id)).unwrap(),
                theirs.write(&write, id).unwrap()
            );
            if reopens {
                drop(ours);
                ours = open();
            }
            prop_assert_eq!(read_tables(&ours.snapshot().unwrap()).unwrap(), theirs.read());
        }
        Ok(())
    });
}
