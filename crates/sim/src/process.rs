//! A simulated process's system calls.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::panic::Location;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::file::{Change, File};
use crate::folder::NodeId;
use crate::machine::{HeldLock, Machine, SharedMachine, Space};
use crate::tree::{Node, names};
use crate::{Fault, FileSystem, LockKind, OpenMode, RawFile, SyncCall};

/// One process on a [`Disk`](crate::Disk). Clones are the same process.
///
/// After a process dies its code keeps running, but every operation fails and has no effect. So the
/// disk stays as the crash left it, however that code handles the error.
#[derive(Clone, Debug)]
pub struct Process {
    pub(crate) machine: SharedMachine,
    pub(crate) id: u32,
}

impl Process {
    /// Whether the process has been neither killed nor stopped by a power cut.
    pub fn is_alive(&self) -> bool {
        self.machine.lock().alive.contains(&self.id)
    }

    /// Kills the process now.
    pub fn kill(&self) {
        self.machine.lock().kill(self.id);
    }

    /// An operation that happens whole or not at all.
    fn call<T>(
        &self,
        space: Space,
        operation: impl FnOnce(&mut Machine) -> io::Result<T>,
    ) -> io::Result<T> {
        self.machine.lock_for(self.id).operate(self.id, space, |_, _| {}, operation)
    }
}

impl FileSystem for Process {
    fn open(&self, path: &Path, mode: OpenMode) -> io::Result<Box<dyn RawFile>> {
        let is_missing = self.machine.lock().tree.find(path).is_err();
        let may_create = matches!(mode, OpenMode::CreateNew | OpenMode::WriteOrCreate);
        let space = if may_create && is_missing { Space::Needed } else { Space::NotNeeded };
        let (node, id) = self.call(space, |machine| {
            let node = match machine.tree.find(path) {
                Ok(node) if mode != OpenMode::CreateNew => node,
                Err(error) if !may_create => return Err(error),
                _ => machine.tree.create(path, Node::File(File::default()))?,
            };
            machine.tree.file(node)?;
            Ok((node, machine.next_id()))
        })?;
        Ok(Box::new(OpenFile { process: self.clone(), id, node, mode, path: path.to_owned() }))
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        let new = Node::Folder(Default::default());
        self.call(Space::Needed, |machine| machine.tree.create(path, new).map(drop))
    }

    fn sync_dir(&self, path: &Path) -> io::Result<()> {
        let call = SyncCall { caller: Location::caller(), path, is_folder: true };
        self.call(Space::Needed, |machine| {
            let skips = machine.skips(call);
            let folder = machine.tree.folder_at(path)?;
            if !skips {
                folder.sync();
            }
            Ok(())
        })
    }

    fn list(&self, path: &Path) -> io::Result<Vec<String>> {
        self.call(Space::NotNeeded, |machine| {
            let mut names: Vec<_> = machine.tree.folder_at(path)?.cached.keys().cloned().collect();
            machine.random.shuffle(&mut names);
            Ok(names)
        })
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.call(Space::Needed, |machine| machine.tree.rename(from, to))
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        self.call(Space::NotNeeded, |machine| {
            machine.tree.file_at(path)?;
            machine.tree.remove(path)
        })
    }

    fn remove_dir(&self, path: &Path) -> io::Result<()> {
        self.call(Space::NotNeeded, |machine| {
            machine.tree.folder_at(path)?;
            machine.tree.remove(path)
        })
    }

    fn canonicalize(&self, path: &Path) -> io::Result<PathBuf> {
        self.call(Space::NotNeeded, |machine| machine.tree.find(path))?;
        Ok(["/"].into_iter().chain(names(path)?).collect())
    }

    fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + self.machine.lock().clock
    }

    /// Moves the clock and returns at once.
    fn sleep(&self, duration: Duration) {
        self.machine.lock().clock += duration;
        std::thread::yield_now();
    }

    fn unique(&self) -> io::Result<u128> {
        let mut machine = self.machine.lock();
        Ok(u128::from(machine.next_id()) << 64 | u128::from(machine.random.u64(..)))
    }

    fn process_id(&self) -> u32 {
        self.id
    }
}

#[derive(Debug)]
struct OpenFile {
    process: Process,
    id: u32,
    node: NodeId,
    mode: OpenMode,
    path: PathBuf,
}

impl OpenFile {
    fn with_file<T>(&self, operation: impl FnOnce(&mut File) -> io::Result<T>) -> io::Result<T> {
        self.process.call(Space::NotNeeded, |machine| operation(machine.tree.file(self.node)?))
    }

    fn check_writable(&self) -> io::Result<()> {
        if self.mode == OpenMode::Read { Err(ErrorKind::PermissionDenied.into()) } else { Ok(()) }
    }

    /// An operation that a fault can leave half done.
    fn call_in_parts(
        &self,
        half_done: impl FnOnce(&mut File, &mut fastrand::Rng, Fault),
        operation: impl FnOnce(&mut Machine) -> io::Result<()>,
    ) -> io::Result<()> {
        let Process { machine, id } = &self.process;
        let half_done = |machine: &mut Machine, fault| {
            if let Ok(file) = machine.tree.file(self.node) {
                half_done(file, &mut machine.random, fault);
            }
        };
        machine.lock_for(*id).operate(*id, Space::Needed, half_done, operation)
    }
}

impl RawFile for OpenFile {
    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.with_file(|file| {
            let bytes =
                file.cached.get(offset as usize..).and_then(|rest| rest.get(..buffer.len()));
            buffer.copy_from_slice(bytes.ok_or(ErrorKind::UnexpectedEof)?);
            Ok(())
        })
    }

    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.check_writable()?;
        let first = |length: usize| Change::Write {
            offset: offset as usize,
            bytes: bytes[..length].into(),
        };
        self.call_in_parts(
            |file, random, _| {
                // Favour short prefixes, because a padded write has its data at the start.
                let longest = bytes.len().min(1 << random.u32(..16));
                if random.bool() {
                    file.change(first(random.usize(..=longest)));
                }
            },
            |machine| {
                machine.check_room(self.node, offset + bytes.len() as u64)?;
                machine.tree.file(self.node).map(|file| file.change(first(bytes.len())))
            },
        )
    }

    fn size(&self) -> io::Result<u64> {
        self.with_file(|file| Ok(file.cached.len() as u64))
    }

    fn identity(&self) -> io::Result<u128> {
        Ok(self.node.0 as u128)
    }

    fn set_size(&self, bytes: u64) -> io::Result<()> {
        self.check_writable()?;
        self.with_file(|file| {
            file.change(Change::Resize(bytes as usize));
            Ok(())
        })
    }

    fn sync(&self) -> io::Result<()> {
        let call = SyncCall { caller: Location::caller(), path: &self.path, is_folder: false };
        self.call_in_parts(
            |file, random, fault| {
                if fault != Fault::Kill {
                    file.lose_unsynced(random);
                }
            },
            |machine| match machine.skips(call) {
                true => Ok(()),
                false => machine.tree.file(self.node).map(File::sync),
            },
        )
    }

    fn forget_cache(&self) -> io::Result<()> {
        self.with_file(|file| {
            file.forget_cache();
            Ok(())
        })
    }

    fn try_lock(&self, kind: LockKind) -> io::Result<bool> {
        self.process.call(Space::NotNeeded, |machine| {
            // As with `flock`, changing a lock's kind first gives up the old one.
            machine.locks.remove(&self.id);
            let mut held = machine.locks.values().filter(|lock| lock.node == self.node);
            let is_free =
                held.all(|lock| lock.kind == LockKind::Shared && kind == LockKind::Shared);
            if is_free {
                let lock = HeldLock { process: self.process.id, node: self.node, kind };
                machine.locks.insert(self.id, lock);
            }
            Ok(is_free)
        })
    }

    fn lock_holder(&self) -> Option<u32> {
        let machine = self.process.machine.lock();
        let mut locks = machine.locks.values().filter(|lock| lock.kind == LockKind::Exclusive);
        locks.find(|lock| lock.node == self.node).map(|lock| lock.process)
    }

    fn unlock(&self) -> io::Result<()> {
        self.process.call(Space::NotNeeded, |machine| {
            machine.locks.remove(&self.id);
            Ok(())
        })
    }

    fn try_lock_range(&self, kind: LockKind, bytes: Range<u64>) -> io::Result<bool> {
        self.process.call(Space::NotNeeded, |machine| {
            let is_free = machine.range_locks.iter().all(|(file, held, lock)| {
                let is_apart =
                    lock.node != self.node || held.end <= bytes.start || bytes.end <= held.start;
                is_apart
                    || *file == self.id
                    || (lock.kind, kind) == (LockKind::Shared, LockKind::Shared)
            });
            let lock = HeldLock { process: self.process.id, node: self.node, kind };
            machine.range_locks.extend(is_free.then_some((self.id, bytes, lock)));
            Ok(is_free)
        })
    }

    fn unlock_range(&self, bytes: Range<u64>) -> io::Result<()> {
        self.process.call(Space::NotNeeded, |machine| {
            let is_within = |held: &Range<u64>| bytes.start <= held.start && held.end <= bytes.end;
            machine.range_locks.retain(|(file, held, _)| *file != self.id || !is_within(held));
            Ok(())
        })
    }
}

impl Drop for OpenFile {
    fn drop(&mut self) {
        let mut machine = self.process.machine.lock();
        machine.locks.remove(&self.id);
        machine.range_locks.retain(|(file, ..)| *file != self.id);
    }
}
