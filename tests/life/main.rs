//! A table's life on the real disk: writers, readers, compaction, publishing and vacuum at zero
//! retention, each in a process of its own that is killed at random.

mod ledger;
mod roles;

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{env, fs};

use clap::Parser;
use tablehold::Database;

use crate::ledger::{PAIRS, ROWS, SHARED, STEPS, WRITERS};
use crate::roles::Role;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Kills writers, readers, compaction and vacuum at random, and checks what they leave.
#[derive(Parser)]
struct Life {
    /// A folder to work in, which must not exist
    folder: PathBuf,
    /// How long to go on
    #[arg(long, default_value_t = 600)]
    seconds: u64,
    /// Decides who is killed when
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Run as the child with this index in the cast
    #[arg(long, hide = true)]
    child: Option<usize>,
}

/// A child process. It prints a number after each thing that it does: for a writer, its step.
struct Process {
    child: Child,
    printed: Option<JoinHandle<Vec<i64>>>,
}

impl Process {
    fn start(folder: &Path, index: usize, seed: u64) -> Result<Process> {
        let mut command = Command::new(env::current_exe()?);
        command.arg(folder).arg(format!("--child={index}")).arg(format!("--seed={seed}"));
        let mut child = command.stdout(Stdio::piped()).spawn()?;
        let lines = BufReader::new(child.stdout.take().ok_or("no pipe")?).lines();
        let printed = thread::spawn(|| lines.map_while(|it| it.ok()?.parse().ok()).collect());
        Ok(Process { child, printed: Some(printed) })
    }

    /// Kills the child, and returns the numbers that it printed. A child that had already exited
    /// has failed.
    fn kill(&mut self) -> Result<Vec<i64>> {
        self.child.kill()?;
        if self.child.wait()?.code().is_some() {
            return Err("a child failed".into());
        }
        Ok(self.printed.take().and_then(|it| it.join().ok()).unwrap_or_default())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.kill();
    }
}

fn main() -> Result {
    let Life { folder, seconds, seed, child } = Life::parse();
    let mut random = fastrand::Rng::with_seed(seed);
    if let Some(index) = child {
        return Role::CAST[index].play(&open(&folder)?, &mut random);
    }
    fs::create_dir(&folder)?;
    ledger::create(&open(&folder)?)?;

    let cast = (0..Role::CAST.len()).map(|index| Process::start(&folder, index, random.u64(..)));
    let mut processes = cast.collect::<Result<Vec<_>>>()?;
    let (mut printed, mut kills) = (vec![Vec::new(); processes.len()], 0);
    let end = Instant::now() + Duration::from_secs(seconds);
    // On a busy machine, go on past the deadline until every child has done something.
    while Instant::now() < end || printed.iter().any(Vec::is_empty) {
        thread::sleep(Duration::from_millis(random.u64(..300)));
        let victim = random.usize(..processes.len());
        printed[victim].extend(processes[victim].kill()?);
        processes[victim] = Process::start(&folder, victim, random.u64(..))?;
        kills += 1;
    }
    for (process, printed) in processes.iter_mut().zip(&mut printed) {
        printed.extend(process.kill()?);
    }
    check(&open(&folder)?, &printed[..WRITERS])?;
    println!("{kills} kills in {seconds} s; the rows, the checksums and the files are right");
    for (role, printed) in Role::CAST.iter().zip(printed) {
        println!("{role:?}: {} times", printed.len());
    }
    Ok(())
}

/// Opens the database with small thresholds, so that flushes and checkpoints come often.
fn open(folder: &Path) -> tablehold::Result<Database> {
    Database::options().inline_bytes(4 << 10).log_bytes(256 << 10).open(folder.join("db"))
}

fn check(db: &Database, acknowledged: &[Vec<i64>]) -> Result {
    let steps = ledger::audit(&db.snapshot()?)?;
    // A step that was acknowledged and then lost would have been redone, and so printed twice.
    for (step, acknowledged) in steps.iter().zip(acknowledged) {
        if !acknowledged.is_sorted_by(|a, b| a < b) || acknowledged.last() > Some(step) {
            return Err("an acknowledged step was lost".into());
        }
    }
    let verify = || match Database::options().verify(db.path())?.damaged.first() {
        Some(damage) => Result::Err(damage.to_string().into()),
        None => Ok(()),
    };
    verify()?;

    ledger::take_step(db, 0, steps[0] + 1)?;
    db.publish(ROWS)?;
    db.compact(STEPS).run()?;
    db.compact(SHARED).run()?;
    db.compact(PAIRS).run()?;
    db.vacuum().retain(Duration::ZERO).run()?;
    let (snapshot, mut unneeded) = (db.snapshot()?, BTreeSet::new());
    ledger::audit(&snapshot)?;
    verify()?;
    list(db.path(), &mut unneeded)?;
    for table in [ROWS, STEPS, SHARED, PAIRS] {
        for file in snapshot.table(table)?.files() {
            unneeded.remove(&db.path().join(file.path));
        }
    }
    // Each keyed table now needs one index file, and so do the tombstones, which have one data
    // file.
    for (folder, needed) in
        [("_tablehold/log", 2), ("_tablehold/index", 4), ("shared~tombstones", 1)]
    {
        let is_in_folder = |path: &PathBuf| path.starts_with(db.path().join(folder));
        if unneeded.iter().filter(|path| is_in_folder(path)).count() <= needed {
            unneeded.retain(|path| !is_in_folder(path));
        }
    }
    unneeded.retain(|path| {
        path.extension().is_some_and(|it| {
            !["lock", "json", "floor", "retention"].contains(&&*it.to_string_lossy())
        }) && !path.starts_with(db.path().join(ROWS).join("_delta_log"))
    });
    if unneeded.is_empty() { Ok(()) } else { Err(format!("nothing needs {unneeded:?}").into()) }
}

fn list(folder: &Path, files: &mut BTreeSet<PathBuf>) -> Result {
    for entry in fs::read_dir(folder)? {
        match entry?.path() {
            path if path.is_dir() => list(&path, files)?,
            path => _ = files.insert(path),
        }
    }
    Ok(())
}
