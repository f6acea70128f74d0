//! The rows that a transaction has added, by the keys of its upserts.
//!
//! Each upsert must find the rows that its transaction has added so far. Reading them all would make
//! a long transaction take quadratic time. So the transaction maps their keys to their pieces.

use std::collections::BTreeMap;
use std::sync::Arc;

use rpds::{ListSync as List, RedBlackTreeMapSync as Map};
use tablehold_manifest::{Column, Definition, Draft, Piece, Place, RowId, Table};

use crate::common::Result;
use crate::query::{Query, UpsertKeys};
use crate::store::Site;

/// A piece with more rows than this is quicker to read than to map.
const MAX_MAPPED_ROWS: u64 = 64;

type Pieces = List<(Place, Piece)>;

/// The pieces that a draft has added, by their rows' keys. It may list pieces that are gone.
#[derive(Clone)]
pub(super) struct OwnPieces {
    definition: Arc<Definition>,
    columns: Vec<Column>,
    by_key: Map<Box<[u8]>, Pieces>,
    /// The pieces that every upsert reads.
    large: Pieces,
    /// The pieces that were added since the last upsert.
    fresh: Pieces,
}

impl OwnPieces {
    pub(super) fn of(own: &Table, keys: &UpsertKeys) -> OwnPieces {
        let all = own.buckets().flat_map(|(place, bucket)| {
            bucket.pieces().map(move |piece| (place.clone(), piece.clone()))
        });
        OwnPieces {
            definition: own.definition().clone(),
            columns: keys.columns().to_vec(),
            by_key: Map::default(),
            large: List::default(),
            fresh: all.collect(),
        }
    }

    /// Whether it was made for these columns.
    pub(super) fn serves(&self, own: &Table, keys: &UpsertKeys) -> bool {
        self.definition == *own.definition() && self.columns == keys.columns()
    }

    /// Notes the piece that the draft has just added to `place`.
    pub(super) fn note_added(&mut self, draft: &Draft, place: &Place) {
        if let Some(piece) = draft.own().and_then(|own| own.bucket(place)?.pieces().next_back()) {
            self.fresh.push_front_mut((place.clone(), piece.clone()));
        }
    }

    fn map_fresh(&mut self, site: &Site, own: &Table, keys: &UpsertKeys) -> Result<()> {
        for placed in &std::mem::take(&mut self.fresh) {
            let (_, Piece { content, .. }) = placed;
            if content.file().is_some() || content.rows() > MAX_MAPPED_ROWS {
                self.large.push_front_mut(placed.clone());
                continue;
            }
            let table = table_of(own, [placed])?;
            let query = Query {
                columns: self.columns.clone(),
                locates: false,
                ..Query::new(site.clone(), &table)
            };
            for found in query.run() {
                for key in keys.encode(found?.rows.columns())?.iter() {
                    let others = self.by_key.get(key.data()).cloned().unwrap_or_default();
                    self.by_key.insert_mut(key.data().into(), others.push_front(placed.clone()));
                }
            }
        }
        Ok(())
    }

    /// The pieces that may have one of `keys`, as a table. It forgets those keys, as the upsert
    /// deletes all their rows.
    pub(super) fn take_candidates(
        &mut self,
        site: &Site,
        own: &Table,
        keys: &UpsertKeys,
    ) -> Result<Table> {
        self.map_fresh(site, own, keys)?;
        let mapped = keys.encoded().filter_map(|key| self.by_key.get(key)).flatten();
        let table = table_of(own, mapped.chain(&self.large))?;
        for key in keys.encoded() {
            self.by_key.remove_mut(key);
        }
        Ok(table)
    }
}

/// A table of those of `pieces` that `own` still has, with no row deleted.
fn table_of<'a>(
    own: &Table,
    pieces: impl IntoIterator<Item = &'a (Place, Piece)>,
) -> Result<Table> {
    let is_held =
        |(place, piece): &&(Place, Piece)| own.bucket(place).is_some_and(|it| it.holds(piece));
    let distinct: BTreeMap<RowId, _> =
        pieces.into_iter().filter(is_held).map(|it| (it.1.last, it)).collect();
    let mut table = Table::new(own.definition().clone(), own.next_row_id());
    for (place, piece) in distinct.into_values() {
        table.insert(place, [piece.clone()])?;
    }
    Ok(table)
}
