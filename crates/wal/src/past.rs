//! Reading the records of the past, and forgetting them.

use std::collections::VecDeque;

use tablehold_vfs::{self as vfs, Lock, OpenMode};

use crate::checkpoint::Checkpoint;
use crate::follow::Purpose;
use crate::frame::Frame;
use crate::history::{BASE, HistoryEnd};
use crate::log::CHECKPOINT_LOCK;
use crate::position::Cursor;
use crate::reader::Reader;
use crate::{Follower, Log, Result, State};

/// How many records are read ahead from the live log.
const READ_AHEAD: usize = 1024;

/// The records from some number on, through the history and then the live log. The caller keeps
/// [`Log::forget_before`] from passing them.
#[derive(Clone, Debug)]
pub struct Records {
    /// The number of the record after those that are `ready`.
    next: u64,
    ready: VecDeque<Vec<u8>>,
    /// The history file and the offset that the last read ended at.
    in_history: Option<(u64, u64)>,
    /// Likewise in the live log.
    in_log: Option<Cursor>,
}

impl Log {
    /// How many records have been forgotten. The state after them is the oldest that can be had.
    pub fn forgotten(&self) -> Result<u64> {
        Ok(self.based()?.max(self.floor()?))
    }

    /// How many records the base follows.
    pub fn based(&self) -> Result<u64> {
        Ok(self.base()?.cursor.records)
    }

    /// How many records [`raise_floor`](Self::raise_floor) has forgotten. No state before them may
    /// be used, even if it can be replayed.
    pub fn floor(&self) -> Result<u64> {
        Ok(self.history.floor()?.unwrap_or(0))
    }

    /// Makes those numbers durable, whoever set them.
    pub fn sync_forgotten(&self) -> Result<()> {
        Ok(self.history.folder().sync()?)
    }

    /// How many records the checkpoint follows.
    pub fn checkpointed(&self) -> Result<u64> {
        Ok(self.checkpoint()?.cursor.records)
    }

    /// A saved state that at most `records` records led to, or else the oldest, and what follows it.
    pub fn saved_state<S: State>(&self, records: u64) -> Result<(S, Records)> {
        let checkpoint = Some(self.checkpoint()?).filter(|it| it.cursor.records <= records);
        let saved = checkpoint.map_or_else(|| self.base(), Ok)?;
        let (next, ready) = (saved.cursor.records, VecDeque::new());
        Ok((saved.load()?, Records { next, ready, in_history: None, in_log: None }))
    }

    /// Durably makes `state`, which `records` records led to, the oldest. The caller excludes others
    /// that do this, and those that read the past.
    pub fn forget_before<S: State>(&self, records: u64, state: &S) -> Result<()> {
        let _lock = self.lock_history()?;
        if self.floor()? > self.based()? {
            // The checkpoint is about to rely on the floor, and whoever raised it may have died early.
            self.sync_forgotten()?;
        }
        // So that the checkpoint is never older than the base, and the history's last file can go.
        Follower::<S>::start(self)?.replace_checkpoint(
            self,
            &self.checkpoint()?,
            Purpose::Forget,
        )?;
        let last = self.checkpoint()?;
        let (cursor, end) =
            (Cursor { records, ..last.cursor }, HistoryEnd { file: records, bytes: 0 });
        Checkpoint::write(self.history.folder(), BASE, self.id, cursor, end, state)?;

        for file in self.history.list()?.into_iter().filter(|file| *file < records) {
            let mut is_needed = false;
            let read = self.history.read(file, 0, |frame, _| {
                is_needed = frame.end() > records;
                !is_needed
            });
            if records == last.cursor.records || read.is_ok() && !is_needed {
                self.history.remove(file)?;
            }
        }
        Ok(())
    }

    /// Durably forgets the first `records` records, with no need of space. A later
    /// [`forget_before`](Self::forget_before) frees their history. The caller excludes the same others
    /// as for that.
    pub fn raise_floor(&self, records: u64) -> Result<()> {
        let _lock = self.lock_history()?;
        self.history.set_floor(records)?;
        Ok(self.history.folder().sync()?)
    }

    /// Removes the history's files if the floor has reached the checkpoint. The caller has made the
    /// floor durable. It is a last resort: the checkpoint is then the only copy of the state, until
    /// there is room for a base.
    pub fn remove_forgotten_history(&self) -> Result<()> {
        let _lock = self.lock_history()?;
        if self.checkpointed()? <= self.floor()? {
            // The checkpoint's writer may have died before its name was durable.
            self.root.sync()?;
            self.history.list()?.into_iter().try_for_each(|file| self.history.remove(file))?;
        }
        Ok(())
    }

    fn lock_history(&self) -> Result<Lock> {
        self.check_writable()?;
        let lock = self.root.open(CHECKPOINT_LOCK, OpenMode::WriteOrCreate)?;
        let lock = lock.lock(self.options.lock_timeout)?;
        self.check_in_place().map(|()| lock)
    }

    pub(crate) fn base(&self) -> vfs::Result<Checkpoint> {
        Checkpoint::open(self.history.folder(), BASE, self.id)
    }
}

impl Records {
    /// The next record, or `None` if the log has no more yet.
    pub fn next(&mut self, log: &Log) -> Result<Option<Vec<u8>>> {
        while self.ready.is_empty() {
            let (checkpoint, end) = (log.checkpoint()?.cursor, log.published()?);
            if self.next < checkpoint.records {
                self.read_history(log)?;
            } else if self.next >= end.records {
                break;
            } else if let Err(error) = self.read_log(log, checkpoint, end)
                // A checkpoint may have moved the records to the history.
                && log.checkpoint()?.cursor == checkpoint
            {
                return Err(error.into());
            }
        }
        Ok(self.ready.pop_front())
    }

    /// A checkpoint that never finished may have left a file whose records another has too.
    fn read_history(&mut self, log: &Log) -> vfs::Result<()> {
        let (wanted, mut failure) = (self.next, None);
        let files = log.history.list()?.into_iter().rev().filter(|file| *file <= wanted);
        for (file, from) in self.in_history.into_iter().chain(files.map(|file| (file, 0))) {
            let read = log.history.read(file, from, |frame, offset| {
                self.take(&frame);
                self.in_history = Some((file, offset));
                self.ready.is_empty() && frame.first <= wanted
            });
            if !self.ready.is_empty() {
                return Ok(());
            }
            failure = failure.or(read.err());
        }
        Err(failure.unwrap_or_else(|| log.history.damaged(wanted, 0, "its records are missing")))
    }

    fn read_log(&mut self, log: &Log, checkpoint: Cursor, end: Cursor) -> vfs::Result<()> {
        let mut reader =
            Reader::new(&log.segments, self.in_log.map_or(checkpoint, |it| it.max(checkpoint)))?;
        while self.ready.len() < READ_AHEAD
            && let Some(found) = reader.next_before(end)?
        {
            self.take(&found.frame);
            self.in_log = Some(reader.cursor());
        }
        Ok(())
    }

    fn take(&mut self, frame: &Frame) {
        if (frame.first..frame.end()).contains(&self.next) {
            let new = frame.records().skip((self.next - frame.first) as usize);
            self.ready.extend(new.map(<[u8]>::to_vec));
            self.next = frame.end();
        }
    }
}
