//! Creating, opening and closing the log, and its locks.
//!
//! | Lock | Held |
//! |---|---|
//! | `open.lock` | While opening: one opener at a time asks whether it is the first, and recovers |
//! | `head`, shared | By every writable handle, from its recovery until it closes |
//! | `checkpoint.lock` | While checkpointing or auditing. Only an audit waits for it |
//! | `write.lock` | While appending or recovering |
//! | `witness` | While writing it |
//!
//! They are taken in that order. A reader needs `write.lock` only if the head is unreadable.

use std::io::ErrorKind;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use tablehold_vfs::{self as vfs, File, Folder, Lock, OpenMode};

use crate::append::is_end;
use crate::checkpoint::{CHECKPOINT, Checkpoint};
use crate::frame::{BLOCK_BYTES, whole_blocks};
use crate::head::{self, HEAD, Head, HeadFile, Mark, WITNESS};
use crate::history::{BASE, History, HistoryEnd};
use crate::position::{Cursor, FIRST_POSITION, LogId, LogPosition};
use crate::recovery::{DiscardedTail, Tail};
use crate::segment::{Segment, Segments};
use crate::{Appender, Error, Result, State};

const OPEN_LOCK: &str = "open.lock";
pub(crate) const WRITE_LOCK: &str = "write.lock";
pub(crate) const CHECKPOINT_LOCK: &str = "checkpoint.lock";

/// An empty file for the log's users to lock. It is made with the log, as a reader may not write.
pub const PINS: &str = "pins";

/// The sizes and waits of one handle. Handles of one log need not agree.
#[derive(Clone, Debug)]
pub struct Options {
    /// The size that segments grow to. One is larger only to fit a large frame.
    pub segment_bytes: u64,
    /// The least that the log grows between checkpoints.
    pub checkpoint_bytes: u64,
    /// The size past which the next checkpoint starts a new history file.
    pub history_file_bytes: u64,
    /// How long to wait for a lock.
    pub lock_timeout: Duration,
}

impl Options {
    /// Segments start small and double, so that a small database stays small.
    pub(crate) fn segment_bytes_at(&self, start: LogPosition) -> u64 {
        whole_blocks(start.0.max(64 << 10).min(self.segment_bytes)).max(2 * BLOCK_BYTES)
    }
}

/// What a handle may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Read, and change no byte.
    ReadOnly,
    /// Read, recover and append.
    ReadWrite,
}

/// One handle on a log. Any number of them, in any processes, can be open at once.
#[derive(Debug)]
pub struct Log {
    pub(crate) root: Folder,
    pub(crate) id: LogId,
    pub(crate) options: Options,
    pub(crate) segments: Segments,
    pub(crate) history: History,
    pub(crate) head: HeadFile,
    /// The writer lock's file as it was at opening, and its identity. It is never locked: it stays
    /// open so that no other file can get that identity.
    landmark: Option<(File, u128)>,
    access: Access,
    process: u32,
    /// Queues this handle's threads for the writer lock, and holds their open segment.
    writer: Mutex<Option<Segment>>,
    /// The end that a read-only handle found for itself, which may be past a stale head.
    surveyed: Mutex<Option<Cursor>>,
    discarded: Mutex<Option<DiscardedTail>>,
    stopped: AtomicBool,
    written: AtomicBool,
}

impl Log {
    /// Durably creates a log in the empty folder `root`, as if `records` records had led to
    /// `state`. A crash leaves part of one, so the caller builds it under a temporary name.
    pub fn create(
        root: &Folder,
        id: LogId,
        options: &Options,
        state: &impl State,
        records: u64,
    ) -> Result<()> {
        let (segments, start) = (Segments::new(root, id), LogPosition(0));
        segments.folder().create_all()?;
        segments.create(start, options.segment_bytes_at(start))?;
        for empty in [OPEN_LOCK, WRITE_LOCK, CHECKPOINT_LOCK, WITNESS, PINS] {
            root.open(empty, OpenMode::CreateNew)?;
        }
        let cursor = Cursor { position: FIRST_POSITION, segment: start, records };
        let head = HeadFile::open(root, HEAD, id, OpenMode::CreateNew)?;
        head.write(Head { durable: cursor, mark: Mark::Clear })?;
        let (history, end) = (History::new(root, id), HistoryEnd { file: records, bytes: 0 });
        history.folder().create_all()?;
        history.set_floor(0)?;
        Checkpoint::write(history.folder(), BASE, id, cursor, end, state)?;
        // This syncs `root` too, and with it the names above.
        Ok(Checkpoint::write(root, CHECKPOINT, id, cursor, end, state)?)
    }

    /// Opens the log. The first writable handle recovers it.
    pub fn open(root: &Folder, id: LogId, options: Options, access: Access) -> Result<Log> {
        let mode = match access {
            Access::ReadOnly => OpenMode::Read,
            Access::ReadWrite => OpenMode::WriteOrCreate,
        };
        // First, so that whatever is opened after it is no older.
        let landmark = (access == Access::ReadWrite).then(|| open_write_lock(root)).transpose()?;
        let log = Log {
            landmark: landmark.map(|file| file.identity().map(|it| (file, it))).transpose()?,
            root: root.clone(),
            id,
            options,
            segments: Segments::new(root, id),
            history: History::new(root, id),
            head: HeadFile::open(root, HEAD, id, mode)?,
            access,
            process: root.system().process_id(),
            writer: Mutex::default(),
            surveyed: Mutex::default(),
            discarded: Mutex::default(),
            stopped: AtomicBool::new(false),
            written: AtomicBool::new(false),
        };
        // Holding this also keeps writers from starting while a lone reader surveys the log.
        let opening = root.open(OPEN_LOCK, mode)?.lock(log.options.lock_timeout)?;
        let is_vouched_for = log.head.is_vouched_for()?;
        match (is_vouched_for, access) {
            (false, Access::ReadOnly) => drop(log.survey()?),
            (false, Access::ReadWrite) => drop(Appender::new(&log, true, log.lock_timeout())?),
            (true, _) => {}
        }
        if access == Access::ReadWrite {
            log.head.vouch()?;
        }
        drop(opening);
        if is_vouched_for && access == Access::ReadWrite {
            log.settle_doubt()?;
        }
        Ok(log)
    }

    /// Recovers an append that was left unfinished while other handles stayed open. Whoever reopens
    /// the log to learn its outcome must not find it absent, and then have it turn up.
    ///
    /// If the writer lock is taken and the head does not say that an append is in doubt, one is
    /// under way. That gets a moment and no more, as a writer that is stopped must not keep
    /// readers out.
    fn settle_doubt(&self) -> Result<()> {
        const PATIENCE: Duration = Duration::from_millis(200);
        const PAUSE: Duration = Duration::from_micros(500);
        let Some(first) = self.head.read()? else { return Ok(()) };
        let mut waited = Duration::ZERO;
        // A checkpoint can remove a segment from under this look, so only the lock decides.
        while first.mark != Mark::Clear || !is_end(self, &mut None, first.durable).unwrap_or(false)
        {
            match Appender::new(self, false, Duration::ZERO) {
                Err(Error::File(vfs::Error::Locked { .. })) => {}
                outcome => return outcome.map(drop),
            }
            let now = self.head.read()?.unwrap_or(first);
            if now.durable > first.durable {
                break;
            } else if now.mark == Mark::InDoubt && waited >= self.options.lock_timeout {
                return Err(self.busy());
            } else if now.mark != Mark::InDoubt && waited >= PATIENCE.min(self.options.lock_timeout)
            {
                break;
            }
            self.root.system().sleep(PAUSE);
            waited += PAUSE;
        }
        Ok(())
    }

    /// Takes the writer lock, and recovers if the last writer did not finish.
    pub fn appender(&self) -> Result<Appender<'_>> {
        Appender::new(self, false, self.lock_timeout())
    }

    /// The last torn tail that this handle found.
    pub fn discarded_tail(&self) -> Option<DiscardedTail> {
        self.discarded.lock().clone()
    }

    /// How long this handle waits for a lock.
    pub fn lock_timeout(&self) -> Duration {
        self.options.lock_timeout
    }

    /// The error of having waited that long for the writer lock.
    pub fn busy(&self) -> Error {
        let path = self.root.path().join(WRITE_LOCK);
        vfs::Error::Locked { path, waited: self.options.lock_timeout }.into()
    }

    /// Fails unless this handle may change the database, which includes deleting from it.
    pub fn check_writable(&self) -> Result<()> {
        self.check_process()?;
        self.check_running()
    }

    pub(crate) fn check_running(&self) -> Result<()> {
        match self.access {
            Access::ReadOnly => Err(Error::ReadOnly),
            Access::ReadWrite if self.stopped.load(Ordering::SeqCst) => Err(Error::Stopped),
            Access::ReadWrite => Ok(()),
        }
    }

    /// Fails in a forked child, where another thread of the parent may have held any mutex.
    pub fn check_process(&self) -> Result<()> {
        if self.root.system().process_id() == self.process { Ok(()) } else { Err(Error::Forked) }
    }

    /// The place up to which anyone may read.
    pub(crate) fn published(&self) -> Result<Cursor> {
        // A read that overlaps a write fails its checksum, and the next is likely to pass.
        for attempt in 0..8 {
            if let Some(head) = self.head.read()? {
                return Ok(self.surveyed.lock().map_or(head.durable, |end| end.max(head.durable)));
            }
            self.root.system().sleep(Duration::from_micros(1 << attempt));
        }
        if self.access == Access::ReadWrite {
            return Ok(self.appender()?.end());
        }
        let _writing =
            self.root.open(WRITE_LOCK, OpenMode::Read)?.lock(self.options.lock_timeout)?;
        Ok(self.survey()?)
    }

    pub(crate) fn checkpoint(&self) -> vfs::Result<Checkpoint> {
        Checkpoint::open(&self.root, CHECKPOINT, self.id)
    }

    /// Runs `survey` from the last place that is known to be durable.
    pub(crate) fn find_tail(
        &self,
        survey: fn(&Segments, Cursor) -> vfs::Result<Tail>,
    ) -> vfs::Result<Tail> {
        let mut from = self.last_known_durable()?;
        loop {
            match survey(&self.segments, from) {
                // A checkpoint needs no writer lock, and may have removed segments meanwhile.
                Err(vfs::Error::Damaged { .. })
                    if let later = self.last_known_durable()?
                        && later > from =>
                {
                    from = later
                }
                outcome => return outcome,
            }
        }
    }

    fn last_known_durable(&self) -> vfs::Result<Cursor> {
        let checkpointed = self.checkpoint()?.cursor;
        let vouched = head::lower_bound(&self.root, self.id)?;
        Ok(vouched.map_or(checkpointed, |vouched| vouched.max(checkpointed)))
    }

    pub(crate) fn lock_for_writing(
        &self,
        waited: Duration,
    ) -> Result<(MutexGuard<'_, Option<Segment>>, Lock)> {
        self.check_process()?;
        let guard = self.writer.try_lock_for(waited).ok_or_else(|| self.busy())?;
        self.check_running()?;
        // Opened afresh each time, so that a child forked between appends shares no lock file.
        let lock = match self.own_write_lock()?.lock(Duration::ZERO) {
            Err(vfs::Error::Locked { .. }) if !waited.is_zero() => {
                let lock = self.own_write_lock()?.lock(waited)?;
                self.check_in_place().map(|()| lock)?
            }
            lock => lock?,
        };
        Ok((guard, lock))
    }

    /// Fails if the folder was replaced, as by a backup. This handle's open files would then be
    /// those of the old one, and its paths those of the new.
    pub fn check_in_place(&self) -> Result<()> {
        self.own_write_lock().map(drop)
    }

    fn own_write_lock(&self) -> Result<File> {
        let file = open_write_lock(&self.root)?;
        match self.landmark {
            Some((_, identity)) if file.identity()? != identity => Err(Error::Replaced),
            _ => Ok(file),
        }
    }

    pub(crate) fn stop(&self) {
        self.stopped.store(true, Ordering::SeqCst);
    }

    pub(crate) fn note_written(&self) {
        self.written.store(true, Ordering::SeqCst);
    }

    pub(crate) fn note_discarded(&self, tail: Option<DiscardedTail>) {
        if let Some(tail) = tail {
            tracing::warn!(path = %tail.path.display(), tail.offset, "discarded a torn log tail");
            *self.discarded.lock() = Some(tail);
        }
    }

    /// For a read-only handle: finds the end of the log. The caller keeps writers out.
    fn survey(&self) -> vfs::Result<Cursor> {
        let tail = self.find_tail(Tail::survey_read_only)?;
        self.note_discarded(tail.discarded(&self.segments));
        *self.surveyed.lock() = Some(tail.end);
        Ok(tail.end)
    }

    fn leave_witness(&self) -> vfs::Result<()> {
        // Otherwise a slow closer could put an older head over a newer one.
        let patience = self.options.lock_timeout.min(Duration::from_secs(1));
        let _closing = self.root.open(WITNESS, OpenMode::WriteOrCreate)?.lock(patience)?;
        let Some(head) = self.head.read()? else { return Ok(()) };
        let witness = HeadFile::open(&self.root, WITNESS, self.id, OpenMode::Write)?;
        witness.write(head)?;
        witness.file().sync()
    }
}

fn open_write_lock(root: &Folder) -> vfs::Result<File> {
    match root.open(WRITE_LOCK, OpenMode::Read) {
        Err(error) if error.is(ErrorKind::NotFound) => {
            root.open(WRITE_LOCK, OpenMode::WriteOrCreate)
        }
        file => file,
    }
}

impl Drop for Log {
    /// Without a witness, damage to the last commit could pass for a torn write.
    fn drop(&mut self) {
        if *self.written.get_mut()
            && self.check_writable().is_ok()
            && self.check_in_place().is_ok()
            && let Err(error) = self.leave_witness()
        {
            tracing::warn!(%error, "could not leave a witness while closing");
        }
    }
}
