//! Adding a feature to the format file, before the first record that needs it reaches the log.

use tablehold_manifest::Feature;

use super::format;
use super::handle::Store;
use super::pins::PinFence;
use crate::common::Result;

impl Store {
    /// Makes sure that the format file durably requires `feature`. If it does not yet, this waits
    /// until no process of the first release has the database open.
    ///
    /// A crash leaves the old format file or the new. Either suits a log without the feature.
    pub(crate) fn require(&self, feature: Feature) -> Result<()> {
        if self.shared.features.lock().contains(&feature) {
            return Ok(());
        }
        self.log().check_writable()?;
        self.log().check_in_place()?;
        let control = self.control();
        if !format::read(&control)?.requires(feature) {
            let _fence = PinFence::against_first_release(&control, self.log().lock_timeout())?;
            // Another upgrade may have come first.
            let mut format = format::read(&control)?;
            if !format.requires(feature) {
                format.require(feature);
                format.replace(&control)?;
            }
        }
        // Whoever replaced the file may have died before this sync.
        control.sync()?;
        self.shared.features.lock().insert(feature);
        Ok(())
    }
}
