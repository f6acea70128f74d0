//! Running a query.

use std::collections::BTreeMap;

use tablehold_manifest::{Place, RowIds};

use super::choose::choose_units;
use super::reading::Reading;
use super::request::Query;
use crate::common::Result;

impl Query<'_> {
    /// Starts reading. The caller keeps the table pinned until the reading is dropped.
    pub(crate) fn run(self) -> Reading {
        match choose_units(&self) {
            Ok(chosen) => Reading::new(self, chosen),
            Err(error) => Reading::failed(self, error),
        }
    }

    /// The IDs of the rows in each place. The caller has pinned the table.
    pub(crate) fn locate(self) -> Result<BTreeMap<Place, RowIds>> {
        let mut located = BTreeMap::<_, RowIds>::new();
        for found in self.run() {
            let found = found?;
            *located.entry(found.place).or_default() |= found.ids;
        }
        Ok(located)
    }

    /// The IDs of the rows. The caller has pinned the table.
    pub(crate) fn ids(self) -> Result<RowIds> {
        self.run().try_fold(RowIds::new(), |all, found| Ok(all | found?.ids))
    }

    /// The ID of any one of the rows. The caller has pinned the table.
    pub(crate) fn any(self) -> Result<Option<u64>> {
        Ok(self.run().next().transpose()?.and_then(|found| found.ids.min()))
    }
}
