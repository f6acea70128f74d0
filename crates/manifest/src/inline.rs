//! The map from the hashes of a table's keys to its inline rows.

use std::ops::Range;

use rpds::{ListSync as List, RedBlackTreeMapSync as Map};

use crate::{Bucket, Content, Definition, Invalid, KeyList, Piece, Place, RowId};

/// The map is not rebuilt to forget fewer bytes of rows than this.
const LEAST_STALE_BYTES: u64 = 64 << 10;

/// A map from a key's hash to inline rows. It has every inline row of its table, and perhaps some
/// that have since been deleted or flushed.
#[derive(Clone, Debug, Default)]
pub(crate) struct InlineKeys {
    /// The rows of each hash, newest first.
    pub(crate) rows: Map<u64, List<Entry>>,
    /// The `inline_bytes` of all the pieces that were added.
    bytes: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) place: Place,
    pub(crate) id: RowId,
    /// Where the row is in its piece's bytes.
    pub(crate) extent: Range<usize>,
}

/// The map is derived from the rows, so it makes no two tables differ.
impl PartialEq for InlineKeys {
    fn eq(&self, _: &InlineKeys) -> bool {
        true
    }
}

impl Eq for InlineKeys {}

impl InlineKeys {
    /// The map of all the inline rows in a table's buckets. It is empty if the table has no key.
    pub(crate) fn of(
        table: &Definition,
        buckets: &Map<Place, Bucket>,
    ) -> Result<InlineKeys, Invalid> {
        let mut keys = InlineKeys::default();
        for (place, bucket) in buckets.iter().take_while(|_| table.has_key()) {
            for piece in bucket.inline_pieces() {
                keys.add(table, place, piece, |_, _| true)?;
            }
        }
        Ok(keys)
    }

    /// Adds a piece's rows, if they are inline and the table has a key.
    pub(crate) fn add(
        &mut self,
        table: &Definition,
        place: &Place,
        piece: &Piece,
        is_live: impl Fn(&Place, RowId) -> bool,
    ) -> Result<(), Invalid> {
        let (Content::Inline(packed), true) = (&piece.content, table.has_key()) else {
            return Ok(());
        };
        let mut key = KeyList::default();
        for (id, extent) in piece.ids().zip(packed.extents(&table.columns)) {
            let extent = extent?;
            key.clear();
            packed.row(extent.clone()).put_key(table, &mut key)?;
            let hash = key.get(0).hash();
            let mut rows = self.rows.get(&hash).cloned().unwrap_or_default();
            forget_replaced(&mut rows, &is_live);
            rows.push_front_mut(Entry { place: place.clone(), id: RowId(id), extent });
            self.rows.insert_mut(hash, rows);
        }
        self.bytes += piece.content.inline_bytes();
        Ok(())
    }

    /// Whether most of the map is rows that are no longer inline. Rebuilding it only then keeps the
    /// cost for each row constant.
    pub(crate) fn is_stale(&self, inline_bytes: u64) -> bool {
        self.bytes > 2 * inline_bytes + if inline_bytes > 0 { LEAST_STALE_BYTES } else { 0 }
    }
}

/// Forgets the deleted rows behind the newest, so that a key that is replaced again and again has a
/// short list. The newest may still be live, as a commit adds rows before it deletes any.
fn forget_replaced(rows: &mut List<Entry>, is_live: impl Fn(&Place, RowId) -> bool) {
    let Some(newest) = rows.first().cloned() else { return };
    rows.drop_first_mut();
    while rows.first().is_some_and(|it| !is_live(&it.place, it.id)) {
        rows.drop_first_mut();
    }
    rows.push_front_mut(newest);
}
