//! Rows that are ready to commit.

use std::sync::Arc;

use tablehold_manifest::FIRST_PROVISIONAL_ID;
use tablehold_manifest::{Conflict, Content, Definition, Place, Table};

use super::{Claim, Pipeline, Resources, batch_bytes, conform};
use crate::read::Query;
use crate::store::{Site, Store, WriterId};
use crate::{Error, Result};

/// Inline rows and durable files that no commit names yet.
pub(crate) struct Staged {
    /// The table and layout that they were made for.
    pub(crate) definition: Arc<Definition>,
    pub(crate) pieces: Vec<(Place, Content)>,
    /// `None` if there are no files.
    pub(crate) claim: Option<Arc<Claim>>,
    pub(crate) resources: Resources,
}

/// Where and how rows are staged.
#[derive(Clone)]
pub(crate) struct Staging {
    pub(crate) site: Site,
    pub(crate) resources: Resources,
    /// How many rows each shard holds already, if that is known.
    pub(crate) shard_rows: Vec<u64>,
    /// Rows that take no more than this stay inline.
    pub(crate) inline_bytes: u64,
    pub(crate) job: Option<WriterId>,
}

impl Staging {
    pub(crate) fn of_files(store: &Arc<Store>, resources: Resources) -> Staging {
        Staging {
            site: store.into(),
            resources,
            shard_rows: Vec::new(),
            inline_bytes: 0,
            job: None,
        }
    }

    /// Stages a query's rows for `target`. They keep their shards if it has the same ones.
    pub(crate) fn copy(self, query: Query, target: &Arc<Definition>) -> Result<Staged> {
        let keeps_shards = query.table.definition().sharding == target.sharding;
        // Each thread of the query holds row groups that the write's budget does not count.
        let threads = self.resources.threads.unwrap_or(query.threads).min(2);
        let mut pipeline = Pipeline::new(self, target)?;
        for found in (Query { threads, ..query }).run() {
            let (found, schema) = (found?, pipeline.schema().clone());
            let (rows, shard) = (found.rows, keeps_shards.then_some(found.place.shard));
            pipeline.push(batch_bytes(&rows), shard, move || match rows.schema() == schema {
                true => Ok(rows),
                false => conform(&rows, &schema),
            })?;
        }
        pipeline.finish()
    }

    /// Stages uncommitted rows again, for a table that may have other columns or another layout.
    pub(crate) fn restage(self, rows: &Table, target: &Arc<Definition>) -> Result<Staged> {
        let (site, columns) = (self.site.clone(), rows.definition().columns.clone());
        match self.copy(Query { columns, ..Query::new(site, rows) }, target) {
            Err(Error::BadInput(bad)) => Err(Error::Conflict {
                table: target.name.clone(),
                cause: Conflict::RowsDoNotFit(bad.to_string()),
            }),
            staged => staged,
        }
    }
}

impl Staged {
    pub(crate) fn rows(&self) -> u64 {
        self.pieces.iter().map(|(_, content)| content.rows()).sum()
    }

    /// The rows as a table of their own, to be read.
    pub(super) fn table(&self) -> Result<Table> {
        let mut table = Table::new(self.definition.clone(), FIRST_PROVISIONAL_ID);
        self.pieces.iter().try_for_each(|(place, content)| table.add(place, content.clone()))?;
        Ok(table)
    }
}
