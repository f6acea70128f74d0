//! Checkpointing the catalog.

use tablehold_wal::Checkpointed;

use super::handle::Store;
use super::problems::Attempted;
use crate::common::Result;

impl Store {
    /// Makes a checkpoint if one is due. A failure is reported, and the next commit tries again.
    ///
    /// The caller must not hold the writer lock.
    pub(crate) fn checkpoint_if_due(&self) {
        let mut follower = self.shared.follower.lock().clone();
        match follower.checkpoint_if_due(self.log()) {
            Ok(Checkpointed::Skipped) => {}
            Ok(Checkpointed::Written) => self.forget_mended_problems(),
            Ok(Checkpointed::WrittenWithGap(damage)) => {
                self.warn_of_gap(&damage.into());
                self.forget_mended_problems();
            }
            Err(error) => self.report_problem(Attempted::Checkpoint, &error.into()),
        }
        self.shared.follower.lock().merge(&follower);
    }

    /// If a checkpoint is due, how many bytes of log have been written since the last.
    pub(crate) fn checkpoint_backlog(&self) -> Result<Option<u64>> {
        let follower = self.shared.follower.lock().clone();
        Ok(follower.overdue_bytes(self.log())?)
    }
}
