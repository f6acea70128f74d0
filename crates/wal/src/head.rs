//! The head and the witness: how far the log is known to be durable.
//!
//! Each is written only after the sync that it reports, so any that passes its checksum, however
//! stale, is a lower bound: a log that ends before it is damaged, not torn.
//!
//! The head changes at every commit and is never synced. So it is the *end* of the log only while
//! a recovered handle is alive, and such a handle holds a shared lock on it. The witness is a
//! durable copy, made at closing. It is a file of its own because a failed sync could turn the
//! head back under the handles that trust it.

use std::io::ErrorKind;

use tablehold_vfs::{File, Folder, LockKind, OpenMode, Result};

use crate::frame::{Frame, Kind, Place};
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
    /// Someone began to write there. If the writer lock is free, they did not finish.
    Writing = 1,
    /// An append did not finish, and recovery has yet to keep or drop it.
    InDoubt = 2,
}

#[derive(Debug)]
pub(crate) struct HeadFile {
    file: File,
    place: Place,
}

/// The later of the places that the head and the witness vouch for. Either may be lost.
pub(crate) fn lower_bound(root: &Folder, log: LogId) -> Result<Option<Cursor>> {
    let read = |name| match HeadFile::open(root, name, log, OpenMode::Read) {
        Err(error) if error.is(ErrorKind::NotFound) => Ok(None),
        file => file?.read().map(|head| head.map(|head| head.durable)),
    };
    Ok(read(HEAD)?.max(read(WITNESS)?))
}

impl HeadFile {
    pub(crate) fn open(root: &Folder, name: &str, log: LogId, mode: OpenMode) -> Result<HeadFile> {
        let place = Place { log, kind: Kind::Head, file: 0, offset: 0 };
        Ok(HeadFile { file: root.open(name, mode)?, place })
    }

    /// `None` if it is damaged, or if this read overlapped a write.
    pub(crate) fn read(&self) -> Result<Option<Head>> {
        let words = Frame::read_words(&self.file, self.place)?;
        Ok(words.and_then(|[cursor @ .., mark]: [u64; 4]| {
            let mark = [Mark::Clear, Mark::Writing]
                .into_iter()
                .find(|it| *it as u64 == mark)
                .unwrap_or(Mark::InDoubt);
            Some(Head { durable: Cursor::from_words(cursor)?, mark })
        }))
    }

    /// For the head, the caller holds the writer lock.
    pub(crate) fn write(&self, head: Head) -> Result<()> {
        let [position, segment, records] = head.durable.to_words();
        let words = [position, segment, records, head.mark as u64];
        self.file.write_at(&Frame::encode_words(self.place, &words), 0)
    }

    /// Whether a recovered handle is alive. The caller holds the open lock.
    pub(crate) fn is_vouched_for(&self) -> Result<bool> {
        let alone = self.file.try_lock(LockKind::Exclusive)?;
        if alone {
            self.file.unlock()?;
        }
        Ok(!alone)
    }

    /// Marks this handle as recovered until it closes. The caller holds the open lock, as does
    /// everyone who takes the exclusive lock, so this cannot have to wait.
    pub(crate) fn vouch(&self) -> Result<()> {
        self.file.try_lock(LockKind::Shared).map(drop)
    }

    pub(crate) fn file(&self) -> &File {
        &self.file
    }
}
