//! Staging uncommitted rows again.

use std::sync::Arc;

use tablehold_manifest::{Conflict, Definition, Table};

use super::conform::conform;
use super::pipeline::Pipeline;
use super::size::batch_bytes;
use super::staged::{Staged, Staging};
use crate::common::{Error, Result, cores};
use crate::query::Query;

impl Staging {
    /// Stages `rows` for the table `target`, which may have other columns or another layout. Rows
    /// that do not fit it are a conflict. Rows keep their shards if both tables are sharded alike.
    ///
    /// The caller holds the claims on the files of `rows`.
    pub(crate) fn restage(self, rows: &Table, target: &Arc<Definition>) -> Result<Staged> {
        match self.copy(rows, target) {
            Err(Error::BadInput(bad)) => Err(Error::Conflict {
                table: target.name.clone(),
                cause: Conflict::RowsDoNotFit(bad.to_string()),
            }),
            staged => staged,
        }
    }

    fn copy(self, source: &Table, target: &Arc<Definition>) -> Result<Staged> {
        let keeps_shards = source.definition().sharding == target.sharding;
        let query = Query {
            columns: source.definition().columns.clone(),
            // Each thread of the query holds row groups that the write's budget does not count.
            threads: self.resources.threads.unwrap_or_else(cores).min(2),
            ..Query::new(self.site.clone(), source)
        };
        let mut pipeline = Pipeline::new(self, target)?;
        for found in query.run() {
            let (found, schema) = (found?, pipeline.schema().clone());
            let (rows, shard) = (found.rows, keeps_shards.then_some(found.place.shard));
            pipeline.push(batch_bytes(&rows), shard, move || match rows.schema() == schema {
                true => Ok(rows),
                false => conform(&rows, &schema),
            })?;
        }
        pipeline.finish()
    }
}
