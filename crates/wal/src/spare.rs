//! Making the next segment before a commit needs it.
//!
//! Filling a segment takes as long as dozens of commits, so it is done without the writer lock,
//! under a temporary name. The result is an empty segment past the end of the log, which is also
//! what a writer leaves if it dies after making one.

use std::sync::atomic::Ordering::Relaxed;

use tablehold_vfs::OpenMode;

use crate::{Log, Result};

impl Log {
    /// Whether this handle's appends will soon need a segment that it has not tried to make.
    pub fn needs_spare_segment(&self) -> bool {
        self.outlook.wanted.load(Relaxed) > self.outlook.tried.load(Relaxed)
    }

    /// Durably makes the segment after the head's, if one is needed and nobody else holds the
    /// checkpoint lock. After an error, the append that needs the segment makes it.
    ///
    /// Takes the checkpoint lock, and for a moment the writer lock.
    pub fn make_spare_segment(&self) -> Result<()> {
        if !self.needs_spare_segment() {
            return Ok(());
        }
        let Some(_lock) = self.lock_checkpoint_if_free()? else { return Ok(()) };
        let wanted = self.outlook.wanted.load(Relaxed);
        self.outlook.tried.store(wanted, Relaxed);
        let start = self.segments.open(self.published()?.segment, OpenMode::Read)?.end();
        if start.0 != wanted {
            return Ok(());
        }

        // Under the checkpoint lock no segment is removed. So one that is absent has never existed.
        if !self.segments.exists(start)? {
            let spare = self.segments.fill_spare(start, self.options.segment_bytes_at(start))?;
            let _appender = self.appender()?;
            if !self.segments.exists(start)? {
                spare.give_name()?;
            }
        }
        self.segments.folder().sync()?;
        self.outlook.durable.store(start.0, Relaxed);
        Ok(())
    }
}
