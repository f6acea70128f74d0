//! Compaction on request.

use std::sync::Arc;

use tablehold_datafile::Compression;
use tablehold_expr::type_name;
use tablehold_manifest::{Piece, Table, Version};

use super::flush::flush;
use super::rewrite::{Rewriting, Rewritten, Run, needs_rewrite, runs};
use crate::common::{Error, Resources, Result};
use crate::store::{MaintenanceLock, Store};

/// Half of the length at which a file takes no more rows.
const SMALL_FILE_BYTES: u64 = 128 << 20;

/// The most passes of one compaction. A later pass retries the runs whose pieces another commit
/// removed.
const MAX_PASSES: usize = 3;

/// A compaction that has not started. See [`Database::compact`](crate::Database::compact).
#[derive(Debug)]
#[must_use = "nothing happens until it is run"]
pub struct Compact {
    store: Arc<Store>,
    table: String,
    sort_by: Vec<String>,
    pub(crate) resources: Resources,
}

/// What a compaction did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Compacted {
    /// The last version that the compaction made or, if it changed nothing, found.
    pub version: Version,
    /// How many files it took out of the table. They stay on the disk until a vacuum.
    pub files_removed: u64,
    /// How many files it added in their place.
    pub files_added: u64,
    /// How many deleted rows it purged from the files.
    pub rows_purged: u64,
}

impl Compact {
    pub(crate) fn new(store: Arc<Store>, table: String) -> Compact {
        Compact { store, table, sort_by: Vec::new(), resources: Resources::default() }
    }

    /// Rewrites every file, with the rows of each partition and shard in the order of these
    /// columns, nulls last. Filters on them then skip more.
    pub fn sort_by(self, columns: impl IntoIterator<Item = impl Into<String>>) -> Compact {
        Compact { sort_by: columns.into_iter().map(Into::into).collect(), ..self }
    }

    /// As [`Writer::memory`](crate::Writer::memory).
    pub fn memory(mut self, bytes: usize) -> Compact {
        self.resources.memory_bytes = bytes;
        self
    }

    /// As [`Writer::threads`](crate::Writer::threads).
    pub fn threads(mut self, threads: usize) -> Compact {
        self.resources.threads = Some(threads);
        self
    }

    /// As [`Writer::compression`](crate::Writer::compression).
    pub fn compression(mut self, compression: Compression) -> Compact {
        self.resources.compression = compression;
        self
    }

    /// Runs the compaction.
    pub fn run(self) -> Result<Compacted> {
        self.resources.validate()?;
        let _lock = MaintenanceLock::Compact.wait(&self.store)?;
        if let Some(table) = self.store.latest()?.table(&self.table) {
            // A wrong column is refused before the flush changes anything.
            self.sort_positions(table)?;
        }
        let mut total = Compacted {
            version: flush(&self.store, &self.table, self.resources)?.version,
            ..Compacted::default()
        };
        for _ in 0..MAX_PASSES {
            let (catalog, _pin) = self.store.pin_latest()?;
            let Some(table) = catalog.table(&self.table) else { break };
            let sort_by = self.sort_positions(table)?;
            let Rewritten { version, rewrites, yielded } =
                Rewriting::write(&self.store, table, self.choose(table), self.resources, &sort_by)?
                    .commit()?;
            total.version = version.unwrap_or(total.version);
            for rewrite in rewrites {
                total.files_added += rewrite.added.len() as u64;
                total.files_removed += rewrite.removed.len();
                total.rows_purged += rewrite.retired.len();
            }
            if yielded == 0 {
                break;
            }
        }
        Ok(total)
    }

    /// The runs to rewrite. Inline rows that came after the flush are left alone: the next flush
    /// may already be moving them.
    fn choose<'a>(&self, table: &'a Table) -> Vec<Run<'a>> {
        let sorts = !self.sort_by.is_empty();
        let all = table.buckets().flat_map(|(place, bucket)| {
            let needs_it = |piece: &Piece| sorts || needs_rewrite(table, place, piece);
            let is_chosen = |it: &Piece| {
                it.content.file().is_some_and(|file| file.bytes < SMALL_FILE_BYTES || needs_it(it))
            };
            let mut runs = runs(place, bucket.pieces(), is_chosen);
            runs.retain(|run| run.pieces.len() > 1 || needs_it(run.pieces[0]));
            runs
        });
        all.collect()
    }

    fn sort_positions(&self, table: &Table) -> Result<Vec<usize>> {
        let position = |name: &String| match table.definition().column(name)? {
            column if column.data_type.is_nested() => Err(Error::Invalid(format!(
                "cannot sort by {name:?}, of type {}",
                type_name(&column.data_type)
            ))),
            column => Ok(table.definition().position(column.id)),
        };
        self.sort_by.iter().map(position).collect()
    }
}
