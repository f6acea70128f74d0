//! What each child does, again and again.

use std::io::Write;
use std::time::Duration;
use std::{fs, io, thread};

use fastrand::Rng;
use tablehold::Database;

use crate::Result;
use crate::ledger::{self, ROWS, SHARED, STEPS};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Role {
    Write(usize),
    /// Commits so often that its handle does its maintenance on threads of its own.
    Trickle,
    Read,
    BackUp,
    Compact,
    Publish,
    Vacuum,
}

impl Role {
    /// The writers come first.
    pub(crate) const CAST: [Role; 10] = {
        use Role::*;
        [Write(0), Write(1), Write(2), Trickle, Read, Read, BackUp, Compact, Publish, Vacuum]
    };

    /// Plays this role until killed. Any error fails the test: no role may get in another's way.
    pub(crate) fn play(self, db: &Database, random: &mut Rng) -> Result {
        // If a writer was killed during its commit, the next to take the writer lock recovers it.
        let mut step = match self {
            Role::Write(writer) => ledger::resume(db, writer)?,
            _ => 0,
        };
        loop {
            step += 1;
            let pause = Duration::from_millis(random.u64(..200));
            match self {
                Role::Write(writer) => ledger::take_step(db, writer, step)?,
                Role::Trickle => ledger::trickle(db, random)?,
                Role::Read => {
                    let snapshot = db.snapshot()?;
                    thread::sleep(pause);
                    ledger::audit(&snapshot)?;
                }
                Role::BackUp => {
                    let copy = db.path().with_file_name("copy");
                    copy.exists().then(|| fs::remove_dir_all(&copy)).transpose()?;
                    db.backup(&copy)?;
                    ledger::audit(&Database::open(&copy)?.snapshot()?)?;
                }
                Role::Compact => {
                    db.compact(ROWS).sort_by(random.bool().then_some("n")).run()?;
                    db.compact(STEPS).run()?;
                    db.compact(SHARED).run()?;
                }
                Role::Publish => drop(db.publish(ROWS)?),
                Role::Vacuum => drop(db.vacuum().retain(Duration::ZERO).run()?),
            }
            io::stdout().write_all(format!("{step}\n").as_bytes())?;
            thread::sleep(if matches!(self, Role::Write(_) | Role::Trickle) {
                pause / 10
            } else {
                pause
            });
        }
    }
}
