//! Keeping a state up to date with the log, and checkpointing it.

use std::fmt::Display;
use std::time::Duration;

use tablehold_vfs::{self as vfs, OpenMode};

use crate::checkpoint::{CHECKPOINT, Checkpoint};
use crate::history::{BASE, HistoryEnd};
use crate::log::CHECKPOINT_LOCK;
use crate::position::{Cursor, FIRST_POSITION, LogPosition};
use crate::reader::Reader;
use crate::{Appender, Log, Result};

/// What the records mean. The default value is the state before any record.
///
/// Cloning should be cheap: a follower clones the state to apply a frame all or nothing.
pub trait State: Clone + Default {
    /// Why bytes that passed their checksum make no sense.
    type Error: Display;

    /// Applies one record of the log.
    fn apply(&mut self, record: &[u8]) -> Result<(), Self::Error>;
    /// The records of a checkpoint, each within [`MAX_RECORD_BYTES`](crate::MAX_RECORD_BYTES).
    fn save(&self) -> impl Iterator<Item = Vec<u8>>;
    /// Takes in the next record that [`save`](Self::save) gave.
    fn load(&mut self, record: &[u8]) -> Result<(), Self::Error>;
}

/// A state, and the place in the log that it has reached. It sees only durable records.
#[derive(Clone, Debug)]
pub struct Follower<S> {
    state: S,
    cursor: Cursor,
    checkpoint_due: LogPosition,
}

/// Why a checkpoint is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    ShortenReplay,
    /// Records are about to be forgotten, and nobody is reading those.
    Forget,
}

impl<S: State> Follower<S> {
    /// Loads the checkpoint and replays the log up to the head.
    pub fn start(log: &Log) -> Result<Follower<S>> {
        let mut follower = Follower::from_checkpoint(log, &log.checkpoint()?)?;
        follower.catch_up(log)?;
        Ok(follower)
    }

    /// The state so far.
    pub fn state(&self) -> &S {
        &self.state
    }

    /// Whether nothing had been appended to the log when it last looked.
    pub fn is_at_start(&self) -> bool {
        self.cursor.position == FIRST_POSITION
    }

    /// Replays up to the published head, taking no lock.
    pub fn catch_up(&mut self, log: &Log) -> Result<()> {
        self.advance(log, log.published()?)
    }

    /// Replays up to the end of the log, which cannot move while `appender` lives.
    pub fn catch_up_with(&mut self, log: &Log, appender: &Appender) -> Result<()> {
        self.advance(log, appender.end())
    }

    /// Takes `state` as the result of all that `appender` has appended, instead of replaying it.
    pub fn skip_to(&mut self, appender: &Appender, state: S) {
        self.state = state;
        self.cursor = appender.end();
    }

    /// Becomes `other`, another follower of the same log, if that one is not behind.
    pub fn merge(&mut self, other: &Follower<S>) {
        if other.cursor >= self.cursor {
            self.state = other.state.clone();
            self.cursor = other.cursor;
        }
        self.checkpoint_due = self.checkpoint_due.max(other.checkpoint_due);
    }

    /// Writes a checkpoint if the log has grown enough and nobody else is writing one.
    ///
    /// Appends go on meanwhile. An error loses nothing, and the next call tries again.
    pub fn checkpoint_if_due(&mut self, log: &Log) -> Result<()> {
        if self.cursor.position < self.checkpoint_due {
            return Ok(());
        }
        log.check_writable()?;
        let lock = log.root.open(CHECKPOINT_LOCK, OpenMode::WriteOrCreate)?;
        let _lock = match lock.lock(Duration::ZERO) {
            Err(vfs::Error::Locked { .. }) => return Ok(()),
            other => other?,
        };
        log.check_in_place()?;
        let mut current = log.checkpoint()?;
        if self.cursor.position >= current.due(log.options.checkpoint_bytes) {
            self.replace_checkpoint(log, &current, Purpose::ShortenReplay)?;
            current = log.checkpoint()?;
        }
        self.checkpoint_due = current.due(log.options.checkpoint_bytes);
        Ok(())
    }

    /// The order matters: the history is durable before the checkpoint that names its end, and
    /// the checkpoint is durable before the segments that it replaces go.
    pub(crate) fn replace_checkpoint(
        &self,
        log: &Log,
        old: &Checkpoint,
        purpose: Purpose,
    ) -> vfs::Result<()> {
        let floor = log.history.floor()?.unwrap_or(0);
        let history = if purpose == Purpose::Forget && floor >= self.cursor.records {
            // Every record is forgotten already, so none needs room in the history.
            self.new_history_file()
        } else {
            if floor >= old.cursor.records.max(1) && !has_base_from(log, old.cursor.records)? {
                // The old checkpoint stands in for the base, and must outlive its replacement.
                Checkpoint::write(
                    log.history.folder(),
                    BASE,
                    log.id,
                    old.cursor,
                    old.history,
                    &old.load::<S>()?,
                )?;
            }
            self.pack(log, old, purpose)?
        };
        Checkpoint::write(&log.root, CHECKPOINT, log.id, self.cursor, history, &self.state)?;
        log.segments.remove_before(self.cursor.segment)
    }

    /// Adds the records since the `old` checkpoint to the history, and returns its new end.
    fn pack(&self, log: &Log, old: &Checkpoint, purpose: Purpose) -> vfs::Result<HistoryEnd> {
        let mut packer =
            log.history.extend(old.history, old.cursor.records, log.options.history_file_bytes)?;
        let packed = Reader::new(&log.segments, old.cursor).and_then(|mut reader| {
            while let Some(found) = reader.next_before(self.cursor)? {
                found.frame.records().try_for_each(|record| packer.push(record))?;
            }
            Ok(())
        });
        match packed {
            // The file ends here, so that it can go once its records are forgotten.
            Ok(()) if purpose == Purpose::Forget => {
                packer.finish().map(|_| self.new_history_file())
            }
            Ok(()) => packer.finish(),
            // The state in memory is now the only whole copy, so saving it is urgent. The history
            // is left with a gap, which an audit reports.
            Err(error @ vfs::Error::Damaged { .. }) => {
                tracing::warn!(%error, "the history loses records to damage in the log");
                packer.finish().map(|_| self.new_history_file())
            }
            Err(error) => Err(error),
        }
    }

    fn new_history_file(&self) -> HistoryEnd {
        HistoryEnd { file: self.cursor.records, bytes: 0 }
    }

    fn from_checkpoint(log: &Log, checkpoint: &Checkpoint) -> vfs::Result<Follower<S>> {
        Ok(Follower {
            state: checkpoint.load()?,
            cursor: checkpoint.cursor,
            checkpoint_due: checkpoint.due(log.options.checkpoint_bytes),
        })
    }

    fn advance(&mut self, log: &Log, to: Cursor) -> Result<()> {
        while let Err(error) = self.replay(log, to) {
            // A checkpoint may have removed a segment that this follower had yet to read.
            let checkpoint = log.checkpoint()?;
            if checkpoint.cursor <= self.cursor {
                return Err(error.into());
            }
            *self = Follower::from_checkpoint(log, &checkpoint)?;
        }
        Ok(())
    }

    /// After an error the follower stands after the last frame that it could apply.
    fn replay(&mut self, log: &Log, to: Cursor) -> vfs::Result<()> {
        if to <= self.cursor {
            return Ok(());
        }
        let mut reader = Reader::new(&log.segments, self.cursor)?;
        while let Some(found) = reader.next_before(to)? {
            let mut state = self.state.clone();
            let applied = found.frame.records().try_for_each(|record| state.apply(record));
            applied.map_err(|reason| log.segments.damaged(found.segment, found.offset, reason))?;
            (self.state, self.cursor) = (state, reader.cursor());
        }
        self.cursor = to;
        Ok(())
    }
}

/// Whether there is a sound base that follows at least so many records.
fn has_base_from(log: &Log, records: u64) -> vfs::Result<bool> {
    match log.base() {
        Err(vfs::Error::Damaged { .. }) => Ok(false),
        base => Ok(base?.cursor.records >= records),
    }
}
