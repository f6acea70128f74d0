//! When a flush, or a merge of small files, is due.
//!
//! The limits on inline rows are multiples of the largest inline write. At its default of 256 KiB
//! they are:
//!
//! | Inline rows of | Reach | Then |
//! |---|---|---|
//! | One table | 2 MiB times its number of places, or 16 MiB | Its next committer flushes it |
//! | All tables | 32 MiB | The next committer flushes the table that has the most |
//! | All tables | 64 MiB | Writes go straight to files, so a stuck flush cannot fill the memory |

use std::collections::BTreeSet;

use tablehold_manifest::{Bucket, Catalog, Piece, Place, Table};

use super::handle::Store;
use crate::common::{MaintenanceTask, Resources};

/// A place's newest files are merged once this many in a row are small.
const MAX_SMALL_FILES: usize = 16;
const SMALL_FILE_BYTES: u64 = 16 << 20;

/// The maintenance that a commit to one table has made due.
pub(crate) struct Due {
    pub(crate) table: String,
    /// The places that the commit added files to.
    pub(crate) filled: BTreeSet<Place>,
    /// The resources of the commit's write, for the maintenance to use too.
    pub(crate) resources: Resources,
}

impl Store {
    /// How many bytes of rows the next write may put inline.
    pub(crate) fn inline_allowance(&self, catalog: &Catalog) -> u64 {
        let largest_write = self.options().inline_bytes;
        if catalog.inline_bytes() < 256 * largest_write { largest_write } else { 0 }
    }

    /// Whether a table's inline rows are due a flush. The limit grows with the number of places, so
    /// that each new file gets more rows.
    pub(crate) fn needs_flush(&self, table: &Table) -> bool {
        table.inline_bytes() > 8 * self.options().inline_bytes * table.buckets().len().min(8) as u64
    }

    /// The task that is due in `catalog`, and the table to run it on, after a commit that added
    /// files to the places `filled` of `table`.
    pub(crate) fn due_task<'a>(
        &self,
        catalog: &'a Catalog,
        table: &str,
        filled: &BTreeSet<Place>,
    ) -> Option<(MaintenanceTask, &'a Table)> {
        let has_small_files =
            |table: &Table| filled.iter().filter_map(|place| table.bucket(place)).any(needs_merge);
        match catalog.table(table) {
            Some(table) if self.needs_flush(table) => Some((MaintenanceTask::Flush, table)),
            Some(table) if has_small_files(table) => Some((MaintenanceTask::Merge, table)),
            _ if catalog.inline_bytes() > 128 * self.options().inline_bytes => {
                let largest = catalog.tables().max_by_key(|table| table.inline_bytes())?;
                Some((MaintenanceTask::Flush, largest))
            }
            _ => None,
        }
    }
}

pub(crate) fn needs_merge(bucket: &Bucket) -> bool {
    first_to_merge(bucket).is_some()
}

/// The oldest file to merge, if a bucket ends in too many small files. An older file joins the
/// merge unless it is over twice the size of the newer ones together. So a row is rewritten a
/// logarithmic number of times.
pub(crate) fn first_to_merge(bucket: &Bucket) -> Option<&Piece> {
    let files =
        bucket.pieces().rev().filter_map(|piece| Some((piece, piece.content.file()?.bytes)));
    let small: Vec<_> = files.take_while(|(_, bytes)| *bytes < SMALL_FILE_BYTES).collect();
    if small.len() < MAX_SMALL_FILES {
        return None;
    }
    let (mut first, mut merged_bytes) = (None, 0);
    for (newer_files, (piece, bytes)) in small.into_iter().enumerate() {
        if newer_files >= MAX_SMALL_FILES / 4 && bytes > 2 * merged_bytes {
            break;
        }
        first = Some(piece);
        merged_bytes += bytes;
    }
    first
}
