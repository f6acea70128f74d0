//! A commit from a clock that is wrong misleads nobody afterwards.

use std::time::{Duration, SystemTime};

use tablehold::SaveMode::{Append, Overwrite};
use tablehold::{Database, Version};
use tablehold_sim::{Disk, FileSystem};

use crate::support::*;

const HOUR: Duration = Duration::from_secs(3600);
const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);

#[derive(Clone, Copy, Debug)]
enum Clock {
    Fast,
    Slow,
}

/// A machine whose every step opens the database anew, with a checkpoint every few commits.
struct Machine(Disk);

impl Machine {
    fn new() -> Machine {
        let disk = Disk::new(0);
        disk.pass_time(2 * YEAR);
        Machine(disk)
    }

    fn open(&self) -> Database {
        let options = Database::options().file_system(self.0.process());
        options.log_bytes(8 << 10).inline_bytes(0).open("/db").unwrap()
    }

    /// Lets an hour pass, and gives the time.
    fn wait(&self) -> SystemTime {
        self.0.pass_time(HOUR);
        self.0.process().now()
    }

    fn overwrite(&self, n: i64) {
        self.wait();
        self.open().write("t").mode(Overwrite).save([numbers(n..n + 1)]).unwrap();
    }

    /// Says whether the load ran.
    fn load(&self, id: &str) -> bool {
        self.wait();
        !self.open().write("t").mode(Append).load_id(id).save([numbers(0..1)]).unwrap().skipped
    }

    fn with_clock(&self, clock: Clock, step: impl FnOnce()) {
        let (forward, back) = (Disk::pass_time, Disk::turn_clock_back);
        let [spoil, mend] = match clock {
            Clock::Fast => [forward as fn(&Disk, Duration), back],
            Clock::Slow => [back as fn(&Disk, Duration), forward],
        };
        spoil(&self.0, YEAR);
        step();
        mend(&self.0, YEAR);
    }

    fn as_of(&self, time: SystemTime) -> i64 {
        read_numbers(self.open().snapshot_as_of(time).unwrap().scan("t"))[0]
    }
}

#[test]
fn the_other_commits_keep_their_times() {
    for clock in [Clock::Fast, Clock::Slow] {
        let machine = Machine::new();
        machine.overwrite(1);
        let after_first = machine.wait();
        machine.overwrite(2);
        machine.with_clock(clock, || machine.overwrite(3));
        assert_eq!(machine.as_of(machine.wait()), 3, "{clock:?}");

        let later = [4, 5, 6, 7].map(|n| {
            machine.overwrite(n);
            machine.wait()
        });
        assert_eq!(later.map(|time| machine.as_of(time)), [4, 5, 6, 7], "{clock:?}");
        assert_eq!(machine.as_of(after_first), 1, "{clock:?}");
        let history = machine.open().history(None, usize::MAX).unwrap();
        assert!(history.is_sorted_by(|newer, older| newer.time >= older.time));
        assert!(later[2] < history[0].time && history[0].time < later[3], "{clock:?}");
    }
}

#[test]
fn no_load_runs_twice() {
    for clock in [Clock::Fast, Clock::Slow] {
        let machine = Machine::new();
        assert!(machine.load("before"));
        machine.with_clock(clock, || assert!(machine.load("during")));
        assert!(machine.load("after"));
        (0..5).for_each(|n| machine.overwrite(n));
        let ran = ["before", "during", "after"].map(|id| machine.load(id));
        assert_eq!(ran, [false; 3], "{clock:?}");
    }
}

#[test]
fn vacuum_keeps_a_week_and_no_more() {
    for clock in [Clock::Fast, Clock::Slow] {
        let machine = Machine::new();
        let oldest = || machine.open().vacuum().run().unwrap().oldest_version;
        machine.overwrite(1);
        machine.overwrite(2);
        machine.with_clock(clock, || machine.overwrite(3));
        machine.overwrite(4);
        assert_eq!(oldest(), Version(0), "{clock:?}");
        machine.0.pass_time(8 * 24 * HOUR);
        machine.overwrite(5);
        assert_eq!(oldest(), Version(4), "{clock:?}");
    }
}

#[test]
fn a_restore_on_a_wrong_clock_takes_back_the_right_load_ids() {
    for clock in [Clock::Fast, Clock::Slow] {
        let machine = Machine::new();
        assert!(machine.load("kept") && machine.load("undone"));
        machine.with_clock(clock, || drop(machine.open().restore("t", Version(1)).unwrap()));
        assert_eq!(["kept", "undone"].map(|id| machine.load(id)), [false, true], "{clock:?}");
    }
}

#[test]
fn a_little_skew_does_not_expire_the_load_of_a_slow_clock() {
    let machine = Machine::new();
    assert!((0..101).all(|n| machine.load(&n.to_string())));
    machine.with_clock(Clock::Slow, || assert!(machine.load("slow")));
    machine.0.turn_clock_back(3 * HOUR);
    assert!(machine.load("skewed") && !machine.load("slow"));
}
