//! The head and the witness: how far the log is known to be durable.
//!
//! Both files are written only after the sync that they report. So a head or witness that passes
//! its checksum is a lower bound, however stale. A log that ends before that bound is damaged, not
//! torn.
//!
//! The head changes at every commit and is never synced. So the head is the *end* of the log only
//! while a recovered handle is alive. Every such handle holds a shared lock on the head.
//!
//! The witness is a durable copy of the head, made at closing. It is a separate file because a
//! failed sync of the head could revert the head while other handles trust it.

use std::io::ErrorKind;

use tablehold_vfs::{File, Folder, LockKind, OpenMode, Result};

use crate::frame::{Address, Frame, Kind};
use crate::position::{Cursor, LogId};

pub(crate) const HEAD: &str = "head";
pub(crate) const WITNESS: &str = "witness";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Head {
    pub(crate) durable: Cursor,
    pub(crate) mark: Mark,
}

/// What is known of the bytes past the head.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mark {
    Clear = 0,
    /// A writer began to append. If the writer lock is free, that writer did not finish.
    Writing = 1,
    /// An append did not finish, and recovery has yet to keep or drop it.
    InDoubt = 2,
}

#[derive(Debug)]
pub(crate) struct HeadFile {
    file: File,
    address: Address,
}

/// The later of the cursors in the head and the witness. Either file may be missing or damaged.
pub(crate) fn lower_bound(root: &Folder, log: LogId) -> Result<Option<Cursor>> {
    let read = |name| match HeadFile::open(root, name, log, OpenMode::Read) {
        Err(error) if error.is(ErrorKind::NotFound) => Ok(None),
        file => file?.read().map(|head| head.map(|head| head.durable)),
    };
    Ok(read(HEAD)?.max(read(WITNESS)?))
}

impl HeadFile {
    pub(crate) fn open(root: &Folder, name: &str, log: LogId, mode: OpenMode) -> Result<HeadFile> {
        let address = Address { log, kind: Kind::Head, file: 0, offset: 0 };
        Ok(HeadFile { file: root.open(name, mode)?, address })
    }

    /// Returns `None` if the file is damaged, or if this read overlapped a write.
    pub(crate) fn read(&self) -> Result<Option<Head>> {
        let words = Frame::read_words(&self.file, self.address)?;
        Ok(words.and_then(|[cursor @ .., mark]: [u64; 4]| {
            let mark = [Mark::Clear, Mark::Writing]
                .into_iter()
                .find(|it| *it as u64 == mark)
                .unwrap_or(Mark::InDoubt);
            Some(Head { durable: Cursor::from_words(cursor)?, mark })
        }))
    }

    /// Writes the file without syncing. The caller holds the writer lock to write the head, and the
    /// lock on the witness to write the witness. Creating a log needs neither.
    pub(crate) fn write(&self, head: Head) -> Result<()> {
        let [position, segment, records] = head.durable.to_words();
        let words = [position, segment, records, head.mark as u64];
        self.file.write_at(&Frame::encode_words(self.address, &words), 0)
    }

    /// Whether a recovered handle is alive. The caller holds the open lock.
    pub(crate) fn is_vouched_for(&self) -> Result<bool> {
        let alone = self.file.try_lock(LockKind::Exclusive)?;
        if alone {
            self.file.unlock()?;
        }
        Ok(!alone)
    }

    /// Takes the shared lock on the head, which marks this handle as recovered until it closes.
    ///
    /// The caller holds the open lock. So does everyone who locks the head exclusively, and
    /// therefore the shared lock is always available.
    pub(crate) fn vouch(&self) -> Result<()> {
        self.file.try_lock(LockKind::Shared).map(drop)
    }

    pub(crate) fn file(&self) -> &File {
        &self.file
    }
}
