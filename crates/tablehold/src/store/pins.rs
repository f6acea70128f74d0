//! Pins: what a live reader or writer needs, said in a way that the system takes back when its
//! process dies. Each is a shared lock on one byte of the empty file `pins`.
//!
//! | Byte | Keeps from vacuum |
//! |---|---|
//! | A version's number | That version and all later ones |
//! | 2^62 and a writer's ID | The files whose names have that ID |
//!
//! Every handle also holds the byte before 2^62, from before it reads the format file. A later
//! release that changes that file takes this byte exclusively, and so knows that it is alone.
//!
//! Vacuum asks by taking the exclusive lock, which also keeps anyone from pinning what it is about
//! to remove. A shared lock needs no right to write, so read-only users are safe too.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tablehold_manifest::{Catalog, Version};
use tablehold_vfs::{self as vfs, File, Folder, LockKind, OpenMode};
use tablehold_wal::{LogId, PINS};

use super::{CONTROL_FOLDER, Store, format};
use crate::Result;

const FIRST_WRITER_BYTE: u64 = 1 << 62;
const FORMAT_BYTE: u64 = FIRST_WRITER_BYTE - 1;

/// Those of one handle, which share an open file.
#[derive(Debug, Default)]
pub(super) struct Pins(Mutex<Option<Held>>);

#[derive(Debug)]
struct Held {
    file: File,
    counts: BTreeMap<u64, usize>,
}

/// It holds until it is dropped.
#[derive(Debug)]
pub(crate) struct Pin {
    store: Arc<Store>,
    byte: u64,
}

/// The identity that the files of one write or one job share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct WriterId(pub(crate) u64);

impl WriterId {
    fn byte(self) -> u64 {
        FIRST_WRITER_BYTE + self.0 % (FIRST_WRITER_BYTE - 1)
    }
}

impl Store {
    /// The latest catalog, and a pin that keeps its files.
    pub(crate) fn pin_latest(self: &Arc<Self>) -> Result<(Catalog, Pin)> {
        // Vacuum never passes the latest version, so a pin that is refused is already out of date.
        // One that is granted may be too, and so the catalog is read again.
        let pin = self.wait_for_pin(|| Ok(self.latest()?.version().0))?;
        Ok((self.latest()?, pin))
    }

    /// Keeps a version that another pin keeps for now, and those after it. Version 0 needs no other:
    /// it keeps all that there are.
    pub(crate) fn pin_version(self: &Arc<Self>, version: Version) -> Result<Pin> {
        self.wait_for_pin(|| Ok(version.0))
    }

    /// Keeps a writer's files, from before the first is created.
    pub(crate) fn pin_writer(self: &Arc<Self>, writer: WriterId) -> Result<Pin> {
        self.wait_for_pin(|| Ok(writer.byte()))
    }

    fn wait_for_pin(self: &Arc<Self>, byte: impl Fn() -> Result<u64>) -> Result<Pin> {
        self.log.check_process()?;
        let control = self.root.join(CONTROL_FOLDER);
        wait(&control, self.log.lock_timeout(), || {
            let (byte, mut held) = (byte()?, self.pins.0.lock());
            let Held { file, counts } = match &mut *held {
                Some(held) => held,
                none => none.insert(Held { file: open(&control)?, counts: BTreeMap::new() }),
            };
            if !counts.contains_key(&byte)
                && !file.try_lock_range(LockKind::Shared, byte..byte + 1)?
            {
                return Ok(None);
            }
            *counts.entry(byte).or_default() += 1;
            Ok(Some(Pin { store: self.clone(), byte }))
        })
    }
}

impl Drop for Pin {
    /// A forked child shares the open file, and must not unlock it under its parent.
    fn drop(&mut self) {
        if self.store.log.check_process().is_ok()
            && let Some(Held { file, counts }) = &mut *self.store.pins.0.lock()
        {
            counts.entry(self.byte).and_modify(|count| *count -= 1);
            if counts.get(&self.byte) == Some(&0) {
                counts.remove(&self.byte);
                // One that stays only keeps files for longer.
                let _ = file.unlock_range(self.byte..self.byte + 1);
            }
        }
    }
}

/// A pin with an open file of its own, for someone who has no handle yet.
#[derive(Debug)]
pub(crate) struct LonePin {
    file: File,
    process: u32,
    control: Folder,
}

impl LonePin {
    /// Keeps the format file as it is, and then reads the database's ID from it.
    pub(crate) fn format(control: &Folder, timeout: Duration) -> Result<(LogId, LonePin)> {
        // A later format may have no such file, and must be left untouched.
        format::read(control)?;
        let pin = LonePin::take(control, FORMAT_BYTE, timeout)?;
        Ok((format::read(control)?, pin))
    }

    pub(crate) fn all_versions(control: &Folder, timeout: Duration) -> Result<LonePin> {
        LonePin::take(control, 0, timeout)
    }

    fn take(control: &Folder, byte: u64, timeout: Duration) -> Result<LonePin> {
        let file = open(control)?;
        let attempt = || Ok(file.try_lock_range(LockKind::Shared, byte..byte + 1)?.then_some(()));
        wait(control, timeout, attempt)?;
        Ok(LonePin { file, process: control.system().process_id(), control: control.clone() })
    }
}

impl Drop for LonePin {
    /// Closing is not enough if another thread has forked meanwhile.
    fn drop(&mut self) {
        if self.control.system().process_id() == self.process {
            let _ = self.file.unlock_range(0..FIRST_WRITER_BYTE);
        }
    }
}

/// Vacuum's side: what it holds, nobody has pinned or can pin until it is dropped.
pub(crate) struct Unpinned(File);

impl Unpinned {
    pub(crate) fn new(store: &Store) -> Result<Unpinned> {
        Ok(Unpinned(store.root.join(CONTROL_FOLDER).open(PINS, OpenMode::WriteOrCreate)?))
    }

    /// Takes the versions before `wanted`, or before the oldest pinned, and returns where it stopped.
    pub(crate) fn take_versions(&self, wanted: Version) -> Result<Version> {
        let (mut taken, mut refused, mut next) = (0, wanted.0 + 1, wanted.0);
        while taken + 1 < refused {
            *(if self.take(0..next)? { &mut taken } else { &mut refused }) = next;
            next = taken.midpoint(refused);
        }
        Ok(Version(taken))
    }

    /// Whether the writer has ended.
    pub(crate) fn take_writer(&self, writer: WriterId) -> Result<bool> {
        self.take(writer.byte()..writer.byte() + 1)
    }

    fn take(&self, bytes: Range<u64>) -> Result<bool> {
        Ok(self.0.try_lock_range(LockKind::Exclusive, bytes)?)
    }
}

impl Drop for Unpinned {
    /// Closing is not enough if another thread has forked meanwhile.
    fn drop(&mut self) {
        let _ = self.0.unlock_range(0..i64::MAX as u64);
    }
}

fn open(control: &Folder) -> vfs::Result<File> {
    match control.open(PINS, OpenMode::Read) {
        Err(error) if error.is(std::io::ErrorKind::NotFound) => {
            control.open(PINS, OpenMode::WriteOrCreate)
        }
        file => file,
    }
}

fn wait<T>(
    control: &Folder,
    timeout: Duration,
    mut attempt: impl FnMut() -> Result<Option<T>>,
) -> Result<T> {
    const PAUSE: Duration = Duration::from_millis(1);
    let mut waited = Duration::ZERO;
    loop {
        match attempt()? {
            Some(value) => return Ok(value),
            None if waited > timeout => {
                return Err(vfs::Error::Locked {
                    path: control.path().join(PINS),
                    waited: timeout,
                }
                .into());
            }
            None => control.system().sleep(PAUSE),
        }
        waited += PAUSE;
    }
}
