//! The catalog, as the state that the log's records build.

use tablehold_manifest::{Catalog, Commit, Invalid};
use tablehold_wal as wal;

use crate::common::Result;

#[derive(Clone, Debug, Default)]
pub(crate) struct LoggedCatalog(pub(crate) Catalog);

impl wal::State for LoggedCatalog {
    type Error = Invalid;

    fn apply(&mut self, record: &[u8]) -> Result<(), Invalid> {
        self.0.apply(&Commit::decode(record)?)
    }

    fn save(&self) -> impl Iterator<Item = Vec<u8>> {
        self.0.save()
    }

    fn load(&mut self, record: &[u8]) -> Result<(), Invalid> {
        self.0.load(record)
    }
}
