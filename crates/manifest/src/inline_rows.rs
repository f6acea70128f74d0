//! Finding a keyed table's inline rows by their keys.

use crate::inline::Entry;
use crate::{Content, PackedRow, Piece, Place, RowId, Table};

/// A live inline row.
#[derive(Clone, Copy)]
pub struct InlineRow<'a> {
    /// Its place.
    pub place: &'a Place,
    /// Its ID.
    pub id: RowId,
    /// Its values.
    pub values: PackedRow<'a>,
}

impl Table {
    /// The live inline rows whose keys have this hash.
    pub fn inline_rows_by_hash(&self, hash: u64) -> impl Iterator<Item = InlineRow<'_>> {
        self.inline_keys.rows.get(&hash).into_iter().flatten().filter_map(|it| self.inline_row(it))
    }

    /// The live inline rows of a table that has a key, each with its key's hash, by that hash.
    pub fn inline_rows_with_hashes(&self) -> impl Iterator<Item = (u64, InlineRow<'_>)> {
        self.inline_keys.rows.iter().flat_map(|(hash, rows)| {
            rows.iter().filter_map(|it| Some((*hash, self.inline_row(it)?)))
        })
    }

    fn inline_row<'a>(&'a self, Entry { place, id, extent }: &'a Entry) -> Option<InlineRow<'a>> {
        let bucket = self.bucket(place).filter(|bucket| !bucket.deleted().contains(*id))?;
        match bucket.pieces_from(*id).next()? {
            Piece { first, content: Content::Inline(packed), .. } if first <= id => {
                Some(InlineRow { place, id: *id, values: packed.row(extent.clone()) })
            }
            _ => None,
        }
    }
}
