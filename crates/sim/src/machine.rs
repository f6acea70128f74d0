//! The state that a disk's processes share, and the fate of each operation.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;

use crate::tree::{NodeId, Tree};
use crate::{Disk, Fault, LockKind, SyncCall};

pub(crate) type Interruption = Box<dyn FnOnce(&Disk) + Send>;
pub(crate) type SyncFilter = Arc<dyn Fn(SyncCall) -> bool + Send + Sync>;

pub(crate) struct Machine {
    pub(crate) tree: Tree,
    pub(crate) random: Rng,
    /// Never repeats, even in a copy of the disk or after a power cut.
    pub(crate) last_id: u32,
    pub(crate) clock: Duration,
    pub(crate) operations: u64,
    pub(crate) alive: BTreeSet<u32>,
    /// By the ID of the open file that holds each.
    pub(crate) locks: BTreeMap<u32, HeldLock>,
    /// Each with that ID too, and its bytes.
    pub(crate) range_locks: Vec<(u32, Range<u64>, HeldLock)>,
    /// The fault that is waiting for the next operation, or that lasts.
    pub(crate) fault: Option<Fault>,
    pub(crate) interruptions: BTreeMap<u64, Vec<Interruption>>,
    pub(crate) skips_sync: Option<SyncFilter>,
    /// The most bytes that the files may have in all.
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

    /// Runs one operation, or else `half_done` and the fault that stops it.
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
