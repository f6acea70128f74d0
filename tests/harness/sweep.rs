//! Running one script with each fault at each operation, and again during recovery.

use std::ops::AddAssign;
use std::sync::Arc;

use fastrand::Rng;
use parking_lot::Mutex;
use tablehold::Error;
use tablehold_sim::{Disk, Fault};

use crate::scene::Trouble;
use crate::{Step, Violation, World, Wreck};

/// One script, and the faults to try at each of its operations.
pub struct Sweep<'a> {
    /// What the processes do.
    pub script: &'a [Step],
    /// See [`World::new`].
    pub log_bytes: u64,
    /// The seed of every random choice.
    pub seed: u64,
    /// The faults to try.
    pub faults: &'a [Fault],
    /// How many crash states to check after each fault.
    pub states: u32,
    /// Of the crashes that leave recovery work to do, one in this many has that recovery swept.
    pub recoveries: u32,
    /// Sets up each new disk.
    pub prepare: &'a dyn Fn(&Disk),
}

/// What has been checked.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    /// The operations at which faults were tried.
    pub operations: u64,
    /// The crash states.
    pub states: u64,
    /// The crash states that had a second fault, during recovery.
    pub recovery_states: u64,
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Tally) {
        self.operations += other.operations;
        self.states += other.states;
        self.recovery_states += other.recovery_states;
    }
}

impl<'a> Sweep<'a> {
    /// Every fault at every operation.
    pub fn new(script: &'a [Step], log_bytes: u64, seed: u64) -> Sweep<'a> {
        Sweep {
            script,
            log_bytes,
            seed,
            faults: Fault::ALL,
            states: 1,
            recoveries: 1,
            prepare: &|_| {},
        }
    }

    /// Stops at the first violation, and says how to reach it.
    pub fn run(&self) -> Result<Tally, Violation> {
        let mut points =
            self.points().map_err(|it| format!("seed {}, no fault: {it}", self.seed))?;
        let mut random = Rng::with_seed(self.seed);
        // Shuffled, so that a bug that shows only late in the script is still found early.
        random.shuffle(&mut points);
        let mut tally = Tally { operations: points.len() as u64, ..Tally::default() };
        for (step, operation) in points {
            for &fault in self.faults {
                tally += self.strike(step, operation, fault, &mut random).map_err(|violation| {
                    format!("seed {}, {fault:?} at operation {operation}: {violation}", self.seed)
                })?;
            }
        }
        Ok(tally)
    }

    fn start(&self) -> World {
        let world = World::new(self.seed, self.log_bytes);
        (self.prepare)(world.disk());
        world
    }

    /// Runs the script without the sweep's faults, and lists each disk operation with its step.
    fn points(&self) -> Result<Vec<(usize, u64)>, Violation> {
        let (mut world, mut points) = (self.start(), Vec::new());
        for (index, step) in self.script.iter().enumerate() {
            let first = world.disk().operations();
            world.step(*step)?;
            points.extend((first..world.disk().operations()).map(|operation| (index, operation)));
        }
        Ok(points)
    }

    fn strike(
        &self,
        at: usize,
        operation: u64,
        fault: Fault,
        random: &mut Rng,
    ) -> Result<Tally, Violation> {
        let mut world = self.start();
        self.script[..at].iter().try_for_each(|step| world.step(*step))?;
        // A short write can leave the head unreadable, and then readers do wait for its repair.
        let had_faults = self.script[..at].iter().any(|step| matches!(step, Step::Inject(..)));
        // So can a power cut. A writable opener repairs the head, but a read-only one cannot.
        let had_cut = self.script[..at].iter().any(|step| matches!(step, Step::CutPower));
        let may_lack_head = had_faults || had_cut && matches!(self.script[at], Step::ReadOnly);
        // The first opener recovers, and for that it waits while `verify` copies the log.
        let may_wait = may_lack_head || matches!(self.script[at], Step::Verify);
        let watched = watch(&world, operation, may_wait, random);
        world.inject(operation, fault);
        world.step(self.script[at])?;
        watched.lock().clone()?;

        let mut tally = Tally::default();
        let wreck = world.wreck();
        if random.u32(..self.recoveries) == 0 && wreck.needs_repair() {
            tally += self.sweep_recovery(&wreck, random)?;
        }
        // The survivors go on for a while, so that they too meet what the fault left.
        let later = self.script[at + 1..].iter().take(random.usize(..4));
        later.into_iter().try_for_each(|step| world.step(*step))?;
        let wreck = world.wreck();
        (0..self.states).try_for_each(|_| wreck.check(random.u64(..)))?;
        tally.states += u64::from(self.states);
        Ok(tally)
    }

    /// Injects a second fault at each operation of opening the wreck, cycling through the faults.
    fn sweep_recovery(&self, wreck: &Wreck, random: &mut Rng) -> Result<Tally, Violation> {
        let (seed, turn) = (random.u64(..), random.usize(..self.faults.len()));
        let mut calm = wreck.restart(seed);
        calm.step(Step::Open(0))?;
        let operations = calm.disk().operations();
        for (operation, &fault) in (0..operations).zip(self.faults.iter().cycle().skip(turn)) {
            let mut world = wreck.restart(seed);
            world.inject(operation, fault);
            let outcome =
                world.step(Step::Open(0)).and_then(|()| world.wreck().check(random.u64(..)));
            outcome.map_err(|it| {
                format!("then {fault:?} at operation {operation} of recovery: {it}")
            })?;
        }
        Ok(Tally { operations: 0, states: operations, recovery_states: operations })
    }
}

/// Half the time, has another process read or verify just before `operation`. What that visitor
/// sees must survive the fault. A writer that is paused there must not keep it from reading.
fn watch(
    world: &World,
    operation: u64,
    may_wait: bool,
    random: &mut Rng,
) -> Arc<Mutex<Result<(), Violation>>> {
    let verdict = Arc::new(Mutex::new(Ok(())));
    let (scene, shared, choice) = (world.scene.clone(), verdict.clone(), random.u8(..6));
    // No visitor if the script has set a fault of its own, which would strike the visitor instead.
    if choice < 3 && !world.is_faulty {
        world.disk().interrupt(operation, move |_| {
            let verifies = choice == 2;
            *shared.lock() = match if verifies { scene.verify() } else { scene.visit(choice == 1) }
            {
                Err(Trouble::Engine(Error::Busy { path, .. }))
                    if verifies || path.ends_with("open.lock") || may_wait =>
                {
                    Ok(())
                }
                outcome => outcome.map_err(|trouble| format!("a visitor: {trouble}")),
            };
        });
    }
    verdict
}
