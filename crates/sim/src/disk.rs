//! The controls of a simulation.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use parking_lot::MutexGuard;

use crate::machine::{Machine, SharedMachine};
use crate::tree::Tree;
use crate::{Fault, Process, SyncCall};

/// A simulated machine, whose disk starts empty. Clones control the same machine.
///
/// A run replays from its seed if its operations always come in the same order. tablehold starts
/// threads only for a large write or scan, and never with `threads(1)`.
#[derive(Clone)]
pub struct Disk(SharedMachine);

impl Disk {
    /// A disk whose every choice follows from `seed`.
    pub fn new(seed: u64) -> Disk {
        Disk(SharedMachine::new(Machine::new(Tree::new(), seed)))
    }

    /// Starts a process.
    pub fn process(&self) -> Process {
        let mut machine = self.machine();
        let id = machine.next_id();
        machine.alive.insert(id);
        Process { machine: self.0.clone(), id }
    }

    /// How many operations have begun, which is also the number of the next.
    pub fn operations(&self) -> u64 {
        self.machine().operations
    }

    /// Makes `fault` strike the operation with this number.
    pub fn inject(&self, operation: u64, fault: Fault) {
        self.interrupt(operation, move |disk| disk.inject_next(fault));
    }

    /// Makes `fault` strike the next operation.
    pub fn inject_next(&self, fault: Fault) {
        self.machine().fault = Some(fault);
    }

    /// Runs `action` just before the operation with this number, on that operation's thread. The
    /// action can use other processes, to force an interleaving.
    pub fn interrupt(&self, operation: u64, action: impl FnOnce(&Disk) + Send + 'static) {
        let action = move |machine: &SharedMachine| action(&Disk(machine.clone()));
        self.machine().interruptions.entry(operation).or_default().push(Box::new(action));
    }

    /// Limits the free space to `free_bytes`, until [`repair`](Self::repair). A write that needs
    /// more than is free fails with `ENOSPC`. Removing a file frees its bytes. Names take no space.
    pub fn limit_space(&self, free_bytes: u64) {
        let mut machine = self.machine();
        machine.capacity = Some(machine.tree.bytes().saturating_add(free_bytes));
    }

    /// Ends any lasting fault and any space limit. Cancels pending faults and interruptions.
    pub fn repair(&self) {
        self.machine().capacity = None;
        self.machine().fault = None;
        // The interruptions may own open files, and closing a file locks the machine. So they are
        // dropped with the machine unlocked.
        let cancelled = std::mem::take(&mut self.machine().interruptions);
        drop(cancelled);
    }

    /// Cuts the power now. Every process dies, and new ones can be started.
    pub fn cut_power(&self) {
        self.machine().cut_power();
    }

    /// Moves the clock forward.
    pub fn pass_time(&self, time: std::time::Duration) {
        self.machine().clock += time;
    }

    /// Moves the clock back, as when a fast clock is corrected.
    pub fn turn_clock_back(&self, time: std::time::Duration) {
        self.machine().clock -= time;
    }

    /// Evicts the cache, as memory pressure does. Data whose sync failed is then gone.
    pub fn forget_caches(&self) {
        self.machine().tree.forget_caches();
    }

    /// Copies the machine as it would be if all its processes were killed now. The copy makes its
    /// choices from `seed`, so many copies show many outcomes of one crash.
    pub fn copy(&self, seed: u64) -> Disk {
        let original = self.machine();
        Disk(SharedMachine::new(Machine {
            last_id: original.last_id,
            clock: original.clock,
            skips_sync: original.skips_sync.clone(),
            ..Machine::new(original.tree.clone(), seed)
        }))
    }

    /// Makes the syncs that `skips` picks succeed without doing anything, here and in copies. A
    /// crash test that still passes does not depend on them. `skips` must not use the disk.
    pub fn skip_syncs(&self, skips: impl Fn(SyncCall) -> bool + Send + Sync + 'static) {
        self.machine().skips_sync = Some(Arc::new(skips));
    }

    /// The paths of all the files, in order.
    pub fn files(&self) -> Vec<PathBuf> {
        self.machine().tree.files_under("/".into())
    }

    /// A file's bytes, as a process would read them.
    pub fn read(&self, path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
        Ok(self.machine().tree.file_at(path.as_ref())?.cached.to_vec())
    }

    /// Changes a file's bytes on the disk and in the cache, to simulate corruption.
    pub fn damage(
        &self,
        path: impl AsRef<Path>,
        change: impl FnOnce(&mut Vec<u8>),
    ) -> io::Result<()> {
        let mut bytes = self.read(&path)?;
        change(&mut bytes);
        let mut machine = self.machine();
        let file = machine.tree.file_at(path.as_ref())?;
        file.sync();
        file.durable = Arc::new(bytes);
        file.forget_cache();
        Ok(())
    }

    pub(crate) fn machine(&self) -> MutexGuard<'_, Machine> {
        self.0.lock()
    }
}

impl fmt::Debug for Disk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Disk").finish_non_exhaustive()
    }
}
