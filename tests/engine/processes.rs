//! Real processes on the real disk. Each is this test program again, running [`child`].

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use tablehold::{Database, Error, Isolation, Result, SaveMode, col};

use crate::support::*;

const ACCOUNTS: i64 = 8;
const TOTAL: i64 = 2 * ACCOUNTS * 100;

/// Small, so that flushes and checkpoints come often.
fn open(path: impl AsRef<std::path::Path>) -> Database {
    Database::options().inline_bytes(1024).log_bytes(256 << 10).open(path).unwrap()
}

/// It is killed when dropped.
struct Process(Child);

impl Process {
    fn start(db: &Database, job: &str, number: u64) -> Process {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--exact", "processes::child", "--ignored", "--nocapture", "--quiet"]);
        command.env("JOB", job).env("NUMBER", number.to_string()).env("DB", db.path());
        Process(command.stdout(Stdio::piped()).spawn().unwrap())
    }

    /// Waits until it has reported this many more commits.
    fn await_commits(&mut self, commits: usize) {
        let lines = BufReader::new(self.0.stdout.as_mut().unwrap()).lines();
        assert_eq!(lines.filter(|it| it.as_ref().unwrap() == "+").take(commits).count(), commits);
    }

    fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.0.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

#[test]
#[ignore = "the other tests here run it"]
fn child() {
    let Ok(job) = env::var("JOB") else { return };
    let (db, number) =
        (open(env::var("DB").unwrap()), env::var("NUMBER").unwrap().parse().unwrap());
    let mut random = fastrand::Rng::with_seed(number);
    for n in (number as i64 * 100..).take(if job == "append" { 100 } else { usize::MAX }) {
        match job.as_str() {
            "transfer" => transfer(&db, &mut random),
            _ => drop(db.write("t").mode(SaveMode::Append).save([numbers(n..n + 1)]).unwrap()),
        }
        println!("+");
    }
}

/// Moves money from one table to the other. It writes what it read, so a lost update would show.
fn transfer(db: &Database, random: &mut fastrand::Rng) {
    let level = [Isolation::RepeatableRead, Isolation::Serializable][random.usize(..2)];
    let (from, to, amount) =
        (random.i64(0..ACCOUNTS), random.i64(0..ACCOUNTS), random.i64(-20..20));
    let attempt = || -> Result<_> {
        let tx = db.begin(level)?;
        let balance = |table, id| read_pairs(tx.scan(table).filter(col("id").eq(id)))[0].1;
        tx.update("checking", [("n", balance("checking", from) - amount)], col("id").eq(from))?;
        tx.write("savings")
            .upsert_on(["id"])
            .save([pairs([(to, balance("savings", to) + amount)])])?;
        tx.commit()
    };
    while let Err(error) = attempt() {
        assert!(matches!(error, Error::Conflict { .. }), "{error}");
    }
}

fn audit(db: &Database) {
    let snapshot = db.snapshot().unwrap();
    let tables = ["checking", "savings"].map(|table| read_pairs(snapshot.scan(table)));
    assert!(tables.iter().all(|rows| rows.iter().map(|row| row.0).eq(0..ACCOUNTS)), "{tables:?}");
    assert_eq!(tables.concat().iter().map(|row| row.1).sum::<i64>(), TOTAL, "{tables:?}");
}

fn bank() -> Scratch {
    let db = Scratch::with(Database::options().inline_bytes(1024));
    let accounts = pairs((0..ACCOUNTS).map(|id| (id, 100)));
    db.write("checking").save([&accounts]).unwrap();
    db.write("savings").shard_by(["id"], 2).save([&accounts]).unwrap();
    db
}

#[test]
fn transfers_by_threads_and_by_processes_that_are_killed_never_change_the_total() {
    let db = bank();
    let db = &*db;
    thread::scope(|scope| {
        let threads = (0..3).map(|number| {
            let mut random = fastrand::Rng::with_seed(seed() + number);
            scope.spawn(move || (0..80).for_each(|_| transfer(db, &mut random)))
        });
        let killers = (0..2).map(|killer| {
            scope.spawn(move || {
                for victim in 0..8 {
                    Process::start(db, "transfer", seed() + killer * 8 + victim).await_commits(10);
                    audit(&open(db.path()));
                }
            })
        });
        let workers: Vec<_> = threads.chain(killers).collect();
        while !workers.iter().all(|worker| worker.is_finished()) {
            audit(db);
            thread::sleep(Duration::from_millis(1));
        }
    });
    audit(db);
    assert!(db.snapshot().unwrap().version().0 >= 3 * 80 + 2 * 8 * 10);
    assert_eq!(Database::options().verify(db.path()).unwrap().damaged, []);
}

#[test]
fn eight_processes_append_at_once_and_none_fails() {
    let db = Scratch::new();
    let processes: Vec<_> = (0..8).map(|number| Process::start(&db, "append", number)).collect();
    for mut process in processes {
        process.await_commits(100);
        assert!(process.0.wait().unwrap().success());
    }
    assert_eq!(sorted(read_numbers(db.scan("t"))), Vec::from_iter(0..800));
}

#[test]
fn a_writer_that_is_stopped_with_the_lock_blocks_no_reader() {
    let db = Scratch::new();
    let impatient =
        || Database::options().lock_timeout(Duration::from_millis(20)).open(db.path()).unwrap();
    let mut writer = Process::start(&db, "append for ever", 0);
    loop {
        writer.await_commits(1);
        writer.signal("STOP");
        match impatient().write("probe").mode(SaveMode::Append).save([numbers(0..1)]) {
            Err(Error::Busy { .. }) => break,
            outcome => drop(outcome.unwrap()),
        }
        writer.signal("CONT");
    }
    let rows = read_numbers(impatient().begin(Isolation::Serializable).unwrap().scan("t"));
    assert!(!rows.is_empty() && rows.iter().copied().eq(0..rows.len() as i64));
    drop(writer);
    db.delete("t", true.into()).unwrap();
}

#[test]
#[ignore = "the test below runs it"]
fn default_writer() {
    if env::var("JOB").is_ok() {
        tablehold::write("t").save([numbers(0..1)]).unwrap();
    }
}

#[test]
fn a_write_with_no_address_goes_to_the_default_database() {
    let folder = tempfile::tempdir().unwrap();
    for (variable, path) in [("named", "named"), ("", "tablehold-data")] {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--exact", "processes::default_writer", "--ignored"]).env("JOB", "write");
        let output = command.env("TABLEHOLD_DB", variable).current_dir(&folder).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        assert_eq!(read_numbers(open(folder.path().join(path)).scan("t")), [0]);
    }
}
