//! A pin stops vacuum from removing what a reader or a writer is using. It is a shared lock on one
//! byte of the empty file `pins`, so the system releases it when its process dies.
//!
//! | Byte | Keeps from vacuum |
//! |---|---|
//! | A version's number | That version and all later ones |
//! | 2^62 plus a writer's ID | The files whose names have that ID |
//!
//! Every handle also holds the byte before 2^62, from before it reads the format file. A later
//! release that changes that file locks this byte exclusively, which proves that no other handle is
//! open.
//!
//! Vacuum tests for a pin by locking its byte exclusively, which also keeps anyone from pinning
//! what it is about to remove. A shared lock needs no write permission, so read-only users are safe
//! too.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tablehold_manifest::Version;
use tablehold_vfs::{self as vfs, File, Folder, LockKind, OpenMode};
use tablehold_wal::{self as wal, LogId, PINS};

use super::format;
use crate::common::{Error, Result};

const FIRST_WRITER_BYTE: u64 = 1 << 62;
const FORMAT_BYTE: u64 = FIRST_WRITER_BYTE - 1;

/// The pins of one handle, which share an open file.
#[derive(Debug)]
pub(super) struct Pins {
    /// `None` until the first pin.
    held: Mutex<Option<Held>>,
    timeout: Duration,
    format: StandalonePin,
}

#[derive(Debug)]
struct Held {
    file: File,
    /// How many pins each locked byte stands for.
    counts: BTreeMap<u64, usize>,
}

/// Keeps a version, or the files of a writer, until it is dropped.
#[derive(Debug)]
pub(crate) struct Pin {
    pins: Arc<Pins>,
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

impl Pins {
    /// Pins the format file, and reads the database's ID from it.
    pub(super) fn open(control: &Folder, timeout: Duration) -> Result<(LogId, Arc<Pins>)> {
        let (id, format) = StandalonePin::format(control, timeout)?;
        Ok((id, Arc::new(Pins { held: Mutex::default(), timeout, format })))
    }

    /// Pins a version and all later ones. While vacuum has that version locked, this calls
    /// `version` again and retries.
    pub(super) fn pin_version(
        self: &Arc<Self>,
        version: impl Fn() -> Result<Version>,
    ) -> Result<Pin> {
        self.pin(|| Ok(version()?.0))
    }

    /// Pins a writer's files. The writer calls this before it creates its first file.
    pub(super) fn pin_writer(self: &Arc<Self>, writer: WriterId) -> Result<Pin> {
        self.pin(|| Ok(writer.byte()))
    }

    fn pin(self: &Arc<Self>, byte: impl Fn() -> Result<u64>) -> Result<Pin> {
        if self.format.is_inherited() {
            return Err(wal::Error::Forked.into());
        }
        let control = &self.format.control;
        wait(control, self.timeout, || {
            let (byte, mut held) = (byte()?, self.held.lock());
            let Held { file, counts } = match &mut *held {
                Some(held) => held,
                none => none.insert(Held { file: open(control)?, counts: BTreeMap::new() }),
            };
            if !counts.contains_key(&byte)
                && !file.try_lock_range(LockKind::Shared, byte..byte + 1)?
            {
                return Ok(None);
            }
            *counts.entry(byte).or_default() += 1;
            Ok(Some(Pin { pins: self.clone(), byte }))
        })
    }
}

impl Drop for Pin {
    /// A forked child shares the open file, so it must not unlock its parent's pin.
    fn drop(&mut self) {
        if !self.pins.format.is_inherited()
            && let Some(Held { file, counts }) = &mut *self.pins.held.lock()
        {
            debug_assert!(counts.contains_key(&self.byte), "a live pin is counted");
            counts.entry(self.byte).and_modify(|count| *count -= 1);
            if counts.get(&self.byte) == Some(&0) {
                counts.remove(&self.byte);
                // If this fails, vacuum only keeps some files for longer.
                let _ = file.unlock_range(self.byte..self.byte + 1);
            }
        }
    }
}

/// A pin with an open file of its own, for someone who has no handle yet.
#[derive(Debug)]
pub(crate) struct StandalonePin {
    file: File,
    process: u32,
    control: Folder,
}

impl StandalonePin {
    /// Pins the format file against upgrades, and then reads the database's ID from it.
    pub(crate) fn format(control: &Folder, timeout: Duration) -> Result<(LogId, StandalonePin)> {
        // Check the format first. A later format may have no `pins` file, and this must not create
        // one.
        format::read(control)?;
        let pin = StandalonePin::take(control, FORMAT_BYTE, timeout)?;
        Ok((format::read(control)?, pin))
    }

    pub(crate) fn all_versions(control: &Folder, timeout: Duration) -> Result<StandalonePin> {
        StandalonePin::take(control, 0, timeout)
    }

    /// Whether this process is a forked child of the one that took the pin.
    fn is_inherited(&self) -> bool {
        self.control.system().process_id() != self.process
    }

    fn take(control: &Folder, byte: u64, timeout: Duration) -> Result<StandalonePin> {
        let file = open(control)?;
        let attempt = || Ok(file.try_lock_range(LockKind::Shared, byte..byte + 1)?.then_some(()));
        wait(control, timeout, attempt)?;
        Ok(StandalonePin { file, process: control.system().process_id(), control: control.clone() })
    }
}

impl Drop for StandalonePin {
    /// Unlocks explicitly, as a forked child may keep the file open after it is closed here.
    fn drop(&mut self) {
        if !self.is_inherited() {
            let _ = self.file.unlock_range(0..FIRST_WRITER_BYTE);
        }
    }
}

/// Vacuum's exclusive locks on `pins`. Nobody can pin a byte that the fence has locked, until the
/// fence is dropped.
pub(crate) struct PinFence(File);

impl PinFence {
    /// The caller holds the vacuum lock.
    pub(crate) fn new(control: &Folder) -> Result<PinFence> {
        Ok(PinFence(control.open(PINS, OpenMode::WriteOrCreate)?))
    }

    /// Locks the versions before `wanted`, stopping at the oldest pinned one. Returns the first
    /// version that it did not lock.
    pub(crate) fn take_versions(&self, wanted: Version) -> Result<Version> {
        let (mut taken, mut refused, mut next) = (0, wanted.0 + 1, wanted.0);
        while taken + 1 < refused {
            if self.take(0..next)? {
                taken = next;
            } else {
                refused = next;
            }
            next = taken.midpoint(refused);
        }
        Ok(Version(taken))
    }

    /// Tries to lock a writer's byte. If that succeeds, the writer has ended.
    pub(crate) fn take_writer(&self, writer: WriterId) -> Result<bool> {
        self.take(writer.byte()..writer.byte() + 1)
    }

    fn take(&self, bytes: Range<u64>) -> Result<bool> {
        Ok(self.0.try_lock_range(LockKind::Exclusive, bytes)?)
    }
}

impl Drop for PinFence {
    /// Unlocks explicitly, as a forked child may keep the file open after it is closed here.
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

/// Repeats `attempt` until it returns a value, which means that it got its lock, or until the
/// timeout.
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
                let path = control.path().join(PINS);
                return Err(Error::Busy { path, waited: timeout, holder: None });
            }
            None => control.system().sleep(PAUSE),
        }
        waited += PAUSE;
        if waited == vfs::LONG_WAIT {
            control.report_long_wait(PINS, None);
        }
    }
}
