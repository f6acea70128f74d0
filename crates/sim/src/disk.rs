//! The controls of a simulation.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use parking_lot::{Mutex, MutexGuard};

use crate::machine::Machine;
use crate::tree::Tree;
use crate::{Fault, Process, SyncCall};

/// A machine with an empty disk. Clones control the same one.
///
/// A run replays from its seed if its operations come in one order. tablehold starts threads only
/// for a large write or scan, and not even then if given `threads(1)`.
#[derive(Clone)]
pub struct Disk(Arc<Mutex<Machine>>);

impl Disk {
    /// A disk whose every choice follows from `seed`.
    pub fn new(seed: u64) -> Disk {
        Disk(Arc::new(Mutex::new(Machine::new(Tree::new(), seed))))
    }

    /// Starts a process.
    pub fn process(&self) -> Process {
        let mut machine = self.machine();
        let id = machine.next_id();
        machine.alive.insert(id);
        Process { disk: self.clone(), id }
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

    /// Runs `action` just before the operation with this number, on that operation's thread. It
    /// can use other processes, to force an interleaving.
    pub fn interrupt(&self, operation: u64, action: impl FnOnce(&Disk) + Send + 'static) {
        self.machine().interruptions.entry(operation).or_default().push(Box::new(action));
    }

    /// Leaves only so many bytes free, until [`repair`](Self::repair). A write that would make the
    /// files longer than that in all fails with `ENOSPC`, and removing a file gives its bytes back.
    /// Names take no space.
    pub fn limit_space(&self, free_bytes: u64) {
        let mut machine = self.machine();
        machine.capacity = Some(machine.tree.bytes().saturating_add(free_bytes));
    }

    /// Ends a lasting fault and a limit of space, and cancels the faults and interruptions that have
    /// yet to come.
    pub fn repair(&self) {
        self.machine().capacity = None;
        self.machine().fault = None;
        // Dropped with the machine unlocked, as they may own open files.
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

    /// Moves the clock back, as when one that was fast is set right.
    pub fn turn_clock_back(&self, time: std::time::Duration) {
        self.machine().clock -= time;
    }

    /// Evicts the cache, as memory pressure does. Data whose sync failed is then gone.
    pub fn forget_caches(&self) {
        self.machine().tree.forget_caches();
    }

    /// A second machine, as this one would be if all its processes were killed now. From here it
    /// follows `seed`, so many copies show many outcomes of one crash.
    pub fn copy(&self, seed: u64) -> Disk {
        let original = self.machine();
        Disk(Arc::new(Mutex::new(Machine {
            last_id: original.last_id,
            clock: original.clock,
            skips_sync: original.skips_sync.clone(),
            ..Machine::new(original.tree.clone(), seed)
        })))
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

    /// Changes a file's bytes behind the back of every process, as a failing disk does.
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

    /// The machine, once the interruptions that are due before `process`'s operation have run.
    pub(crate) fn machine_for(&self, process: u32) -> MutexGuard<'_, Machine> {
        loop {
            let mut machine = self.machine();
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

impl fmt::Debug for Disk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Disk").finish_non_exhaustive()
    }
}
