//! Times one-row durable commits beside SQLite, sled, redb and a bare sync, and times opening a
//! database after a kill. It prints Markdown tables.

mod opening;
mod stores;
mod tail;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, Instant};
use std::{fs, thread};

use clap::{Parser, ValueEnum};

use crate::stores::{Open, Store, Tablehold};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

#[derive(Parser)]
#[command(about)]
struct Args {
    /// The jobs to run [default: all]
    jobs: Vec<Job>,
    /// A folder on the disk to measure
    #[arg(long, default_value = "target")]
    folder: PathBuf,
    /// How often each store is timed, in turn
    #[arg(long, default_value_t = 5)]
    rounds: usize,
    /// How long each is timed for
    #[arg(long, default_value_t = 3.0)]
    seconds: f64,
    /// Time only the stores whose names start with one of these
    #[arg(long, value_delimiter = ',')]
    only: Vec<String>,
    /// Commit to the database in the folder until killed, and say when it has this many rows
    #[arg(long, hide = true)]
    victim: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Job {
    /// Commits a second from one thread
    One,
    /// Commits a second from 16 threads
    Many,
    /// The slowest of 80,000 commits of 400 bytes
    Tail,
    /// The time to open after 100,000 and 1,000,000 commits and a kill
    Open,
    /// The files and bytes that 100,000 commits leave
    Footprint,
}

fn main() -> Result {
    let args = Args::parse();
    if let Some(rows) = args.victim {
        return opening::commit_until_killed(&args.folder, rows);
    }
    for job in
        Job::value_variants().iter().filter(|it| args.jobs.is_empty() || args.jobs.contains(it))
    {
        match job {
            Job::One => compare(&args, 1)?,
            Job::Many => compare(&args, 16)?,
            Job::Tail => tail::measure(&args.folder, args.rounds)?,
            Job::Open => opening::measure(&args.folder)?,
            Job::Footprint => footprint(&args.folder)?,
        }
    }
    Ok(())
}

fn compare(args: &Args, threads: usize) -> Result {
    let is_wanted =
        |name: &str| args.only.is_empty() || args.only.iter().any(|it| name.starts_with(it));
    let mut rates: Vec<_> =
        stores::ALL.iter().filter(|it| is_wanted(it.0)).map(|it| (it, Vec::new())).collect();
    for _ in 0..args.rounds {
        for ((_, open), rates) in &mut rates {
            rates.push(rate(args, *open, threads)?);
        }
    }
    let first = rates.first_mut().map_or(0.0, |(_, rates)| median(rates));
    println!(
        "\n| Threads: {threads} | Commits a second | Range | Ours over it |\n|---|--:|--:|--:|"
    );
    for ((name, _), mut rates) in rates {
        let (median, low, high) = (median(&mut rates), rates[0], rates[rates.len() - 1]);
        println!("| {name} | {median:.0} | {low:.0} to {high:.0} | {:.2} |", first / median);
    }
    Ok(())
}

/// Commits a second to a new store, which must then hold exactly those rows.
fn rate(args: &Args, open: Open, threads: usize) -> Result<f64> {
    let folder = tempfile::tempdir_in(&args.folder)?;
    let store = open(folder.path())?;
    let (start, limit) = (Instant::now(), Duration::from_secs_f64(args.seconds));
    let rows = commit_while(&*store, threads, |_| start.elapsed() < limit)?;
    let rate = rows as f64 / start.elapsed().as_secs_f64();
    match store.ids()? {
        Some(mut ids) => {
            ids.sort_unstable();
            if ids.into_iter().eq(0..rows) { Ok(rate) } else { Err("the rows differ".into()) }
        }
        None => Ok(rate),
    }
}

/// Commits rows numbered from 0 while `goes_on` says to, given their count. Returns how many.
fn commit_while(
    store: &dyn Store,
    threads: usize,
    goes_on: impl Fn(i64) -> bool + Sync,
) -> Result<i64> {
    let next = AtomicI64::new(0);
    let work = || -> Result {
        let mut insert = store.writer()?;
        while goes_on(next.load(Ordering::Relaxed)) {
            insert(next.fetch_add(1, Ordering::Relaxed), "a small event")?;
        }
        Ok(())
    };
    thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("a writer panicked"))
    })?;
    Ok(next.into_inner())
}

fn footprint(parent: &Path) -> Result {
    let folder = tempfile::tempdir_in(parent)?;
    let commits = commit_while(&Tablehold::open(folder.path())?, 1, |rows| rows < 100_000)?;
    let (files, bytes) = usage(folder.path())?;
    println!("\n{commits} commits leave {files} files and {:.1} MiB.", bytes as f64 / 1_048_576.0);
    Ok(())
}

fn usage(path: &Path) -> Result<(u64, u64)> {
    if path.is_file() {
        return Ok((1, path.metadata()?.len()));
    }
    fs::read_dir(path)?.try_fold((0, 0), |(files, bytes), entry| {
        usage(&entry?.path()).map(|inner| (files + inner.0, bytes + inner.1))
    })
}

/// Also sorts them.
fn median(values: &mut [f64]) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
