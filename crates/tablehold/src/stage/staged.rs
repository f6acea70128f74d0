//! Rows that are ready to commit.

use std::cell::Cell;
use std::sync::Arc;

use tablehold_manifest::{Content, Definition, FIRST_PROVISIONAL_ID, Place, Table};

use crate::common::{Resources, Result};
use crate::index::check_unique;
use crate::store::{Claim, Site, Store, WriterId};

/// Inline rows and durable files that no commit names yet.
pub(crate) struct Staged {
    /// The table and layout that they were made for.
    pub(crate) definition: Arc<Definition>,
    pub(crate) pieces: Vec<(Place, Content)>,
    /// Empty if there are no files.
    pub(crate) claims: Vec<Arc<Claim>>,
    pub(crate) resources: Resources,
    /// Whether their keys are known to differ. A statement may add the same rows several times.
    is_unique: Cell<bool>,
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
}

impl Staged {
    pub(crate) fn new(
        definition: Arc<Definition>,
        pieces: Vec<(Place, Content)>,
        claim: Option<Arc<Claim>>,
        resources: Resources,
    ) -> Staged {
        Staged {
            definition,
            pieces,
            claims: Vec::from_iter(claim),
            resources,
            is_unique: Cell::new(false),
        }
    }

    /// The same rows, for a later definition that their values have been checked for.
    pub(crate) fn altered(self, definition: &Arc<Definition>) -> Result<Staged> {
        let table = self.table()?.altered(definition)?;
        let mut pieces = Vec::from_iter(
            table.buckets().flat_map(|(place, bucket)| bucket.pieces().map(move |it| (place, it))),
        );
        pieces.sort_by_key(|(_, piece)| piece.first);
        let pieces = pieces
            .into_iter()
            .map(|(place, piece)| (place.clone(), piece.content.clone()))
            .collect();
        Ok(Staged { definition: definition.clone(), pieces, is_unique: Cell::new(false), ..self })
    }

    /// Puts rows that have the same definition before these.
    pub(crate) fn prepend(&mut self, earlier: Staged) {
        debug_assert_eq!(self.definition, earlier.definition);
        self.pieces.splice(..0, earlier.pieces);
        self.claims.extend(earlier.claims);
        self.is_unique.set(false);
    }

    /// The rows as a table, if no two of them have the same primary key. Their files get an index.
    pub(crate) fn unique_table(&self, site: &Site) -> Result<Table> {
        let table = self.table()?;
        if !self.is_unique.get() {
            check_unique(
                site,
                &table,
                self.claims.first().map(AsRef::as_ref),
                self.resources.memory_bytes,
            )?;
            self.is_unique.set(true);
        }
        Ok(table)
    }

    pub(crate) fn rows(&self) -> u64 {
        self.pieces.iter().map(|(_, content)| content.rows()).sum()
    }

    /// The rows as a table of their own, to be read.
    pub(crate) fn table(&self) -> Result<Table> {
        let mut table = Table::new(self.definition.clone(), FIRST_PROVISIONAL_ID);
        self.pieces.iter().try_for_each(|(place, content)| table.add(place, content.clone()))?;
        Ok(table)
    }
}
