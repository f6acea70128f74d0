//! The slowest commits of a long series, in which flushes and checkpoints come due.

use std::path::Path;
use std::time::Instant;

use crate::stores::{ALL, Open};
use crate::{Result, median};

const COMMITS: usize = 80_000;
const TEXT_BYTES: usize = 400;

pub(crate) fn measure(parent: &Path, rounds: usize) -> Result {
    let stores =
        ALL.iter().filter(|(name, _)| ["tablehold", "SQLite, one connection"].contains(name));
    let mut results = Vec::from_iter(stores.map(|store| (store, [const { Vec::new() }; 4])));
    for _ in 0..rounds {
        for ((_, open), figures) in &mut results {
            let times = commit_times(parent, *open)?;
            for (share, figures) in [0.5, 0.99, 0.999, 1.0].into_iter().zip(figures) {
                figures.push(times[((COMMITS - 1) as f64 * share) as usize]);
            }
        }
    }
    println!("\n| Store | Median ms | 99th percentile | 99.9th | Slowest |\n|---|--:|--:|--:|--:|");
    for ((name, _), figures) in results {
        let cells = figures.map(|mut it| format!("{:.3}", median(&mut it)));
        println!("| {name} | {} |", cells.join(" | "));
    }
    Ok(())
}

/// The milliseconds of each commit, sorted.
fn commit_times(parent: &Path, open: Open) -> Result<Vec<f64>> {
    let (folder, mut random) = (tempfile::tempdir_in(parent)?, fastrand::Rng::with_seed(0));
    let store = open(folder.path())?;
    let (mut insert, mut times) = (store.writer()?, Vec::with_capacity(COMMITS));
    for id in 0..COMMITS as i64 {
        let text = String::from_iter((0..TEXT_BYTES).map(|_| random.alphanumeric()));
        let start = Instant::now();
        insert(id, &text)?;
        times.push(start.elapsed().as_secs_f64() * 1e3);
    }
    if store.ids()?.is_some_and(|ids| ids.len() != COMMITS) {
        return Err("rows were lost".into());
    }
    times.sort_by(f64::total_cmp);
    Ok(times)
}
