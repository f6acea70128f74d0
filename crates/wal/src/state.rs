//! What a log's user builds from its records.

use std::fmt::Display;

/// The state that replaying the records builds. The default value is the state before any record.
///
/// Cloning should be cheap: a follower clones the state to apply a frame all or nothing.
pub trait State: Clone + Default {
    /// Why a record that passed its checksum cannot be decoded or applied.
    type Error: Display;

    /// Applies one record of the log.
    fn apply(&mut self, record: &[u8]) -> Result<(), Self::Error>;
    /// Encodes the state as the records of a checkpoint. Each record must be within
    /// [`MAX_RECORD_BYTES`](crate::MAX_RECORD_BYTES).
    fn save(&self) -> impl Iterator<Item = Vec<u8>>;
    /// Loads one record of a checkpoint. Records come in the order of [`save`](Self::save).
    fn load(&mut self, record: &[u8]) -> Result<(), Self::Error>;
}
