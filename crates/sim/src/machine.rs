//! The state that a disk's processes share, and the fate of each operation.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use fastrand::Rng;
use parking_lot::{Mutex, MutexGuard};

use crate::folder::NodeId;
use crate::tree::Tree;
use crate::{Fault, LockKind, SyncCall};

pub(crate) type Interruption = Box<dyn FnOnce(&SharedMachine) + Send>;
pub(crate) type SyncFilter = Arc<dyn Fn(SyncCall) -> bool + Send + Sync>;

/// The handle through which a `Disk` and its processes share one machine.
#[derive(Clone)]
pub(crate) struct SharedMachine(Arc<Mutex<Machine>>);

impl SharedMachine {
    pub(crate) fn new(machine: Machine) -> SharedMachine {
        SharedMachine(Arc::new(Mutex::new(machine)))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, Machine> {
        self.0.lock()
    }

    /// Locks the machine after running the interruptions that are due before `process`'s operation.
    pub(crate) fn lock_for(&self, process: u32) -> MutexGuard<'_, Machine> {
        loop {
            let mut machine = self.lock();
            let (now, is_alive) = (machine.operations, machine.alive.contains(&process));
            match machine.interruptions.first_entry().filter(|due| is_alive && *due.key() <= now) {
                Some(due) => {
                    let actions = due.remove();
                    drop(machine);
                    actions.into_iter().for_each(|action| action(self));
                }
                None => return machine,
            }
        }
    }
}

impl fmt::Debug for SharedMachine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Machine").finish_non_exhaustive()
    }
}

pub(crate) struct Machine {
    pub(crate) tree: Tree,
    pub(crate) random: Rng,
    /// The last ID given to a process, an open file or a unique name. An ID is never reused, even
    /// in a copy of the disk or after a power cut.
    pub(crate) last_id: u32,
    pub(crate) clock: Duration,
    pub(crate) operations: u64,
    pub(crate) alive: BTreeSet<u32>,
    /// The whole-file locks, keyed by the ID of the open file that holds each.
    pub(crate) locks: BTreeMap<u32, HeldLock>,
    /// The range locks, each with the ID of its open file and its range of bytes.
    pub(crate) range_locks: Vec<(u32, Range<u64>, HeldLock)>,
    /// The fault that will strike the next operation. A lasting fault stays here after it strikes.
    pub(crate) fault: Option<Fault>,
    pub(crate) interruptions: BTreeMap<u64, Vec<Interruption>>,
    pub(crate) skips_sync: Option<SyncFilter>,
    /// The limit on the total size of all files.
    pub(crate) capacity: Option<u64>,
}

pub(crate) struct HeldLock {
    pub(crate) process: u32,
    pub(crate) node: NodeId,
    pub(crate) kind: LockKind,
}

/// Whether a full disk can fail an operation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Space {
    Needed,
    NotNeeded,
}

impl Machine {
    pub(crate) fn new(tree: Tree, seed: u64) -> Machine {
        Machine {
            tree,
            random: Rng::with_seed(seed),
            last_id: 0,
            clock: Duration::from_secs(1_767_225_600),
            operations: 0,
            alive: BTreeSet::new(),
            locks: BTreeMap::new(),
            range_locks: Vec::new(),
            fault: None,
            interruptions: BTreeMap::new(),
            skips_sync: None,
            capacity: None,
        }
    }

    pub(crate) fn next_id(&mut self) -> u32 {
        self.last_id += 1;
        self.last_id
    }

    /// Runs `operation`, unless a fault is due. In that case, runs `half_done` to leave the
    /// operation's partial effect, applies the fault, and returns its error.
    pub(crate) fn operate<T>(
        &mut self,
        process: u32,
        space: Space,
        half_done: impl FnOnce(&mut Machine, Fault),
        operation: impl FnOnce(&mut Machine) -> io::Result<T>,
    ) -> io::Result<T> {
        if !self.alive.contains(&process) {
            return Err(Fault::Kill.error());
        }
        self.operations += 1;
        self.clock += Duration::from_micros(100);
        let fault = match self.fault {
            Some(Fault::NoSpace | Fault::Full) if space == Space::NotNeeded => None,
            Some(Fault::Broken | Fault::Full) => self.fault,
            _ => self.fault.take(),
        };
        let Some(fault) = fault else { return operation(self) };
        half_done(self, fault);
        match fault {
            Fault::PowerCut => self.cut_power(),
            Fault::Kill => self.kill(process),
            _ => {}
        }
        Err(fault.error())
    }

    /// Fails if there is no room for a file to grow to this length.
    pub(crate) fn check_room(&mut self, node: NodeId, length: u64) -> io::Result<()> {
        let growth = length.saturating_sub(self.tree.file(node)?.cached.len() as u64);
        match self.capacity {
            Some(capacity) if growth > 0 && self.tree.bytes() + growth > capacity => {
                Err(Fault::Full.error())
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn kill(&mut self, process: u32) {
        self.alive.remove(&process);
        self.locks.retain(|_, lock| lock.process != process);
        self.range_locks.retain(|(.., lock)| lock.process != process);
    }

    pub(crate) fn cut_power(&mut self) {
        self.alive.clear();
        self.locks.clear();
        self.range_locks.clear();
        self.tree.cut_power(&mut self.random);
    }

    pub(crate) fn skips(&self, call: SyncCall) -> bool {
        self.skips_sync.as_ref().is_some_and(|skips| skips(call))
    }
}
