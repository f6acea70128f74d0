//! Upserts on other columns than the primary key.

use tablehold_manifest::Definition;

use super::own_pieces::OwnPieces;
use super::workspace::Workspace;
use crate::common::Result;
use crate::query::{Query, Selection, UpsertKeys};
use crate::store::Site;

impl Workspace {
    /// Deletes the rows that have one of `keys`, and returns how many there were. It is a conflict
    /// if a concurrent commit adds such a row.
    ///
    /// The caller has pinned the workspace's snapshot, or holds the writer lock with the latest
    /// one.
    pub(crate) fn delete_upserted(
        &mut self,
        table: &str,
        keys: UpsertKeys,
        definition: &Definition,
    ) -> Result<u64> {
        let (site, entry) = (Site::from(&self.store), self.entry(table));
        let draft = entry.draft.clone();
        let is_in_parts = draft.unaltered_base().is_some() || !draft.shows_base();
        let Some(own) = draft.own().filter(|_| is_in_parts && draft.is_large()) else {
            return self.delete_and_guard(table, &Selection::keyed(keys, definition)?);
        };

        let mut pieces = match entry.own_pieces.take() {
            Some(pieces) if pieces.serves(own, &keys) => pieces,
            _ => OwnPieces::of(own, &keys),
        };
        let candidates = pieces.take_candidates(&site, own, &keys)?;
        entry.own_pieces = Some(pieces);

        let rows = Selection::keyed(keys, definition)?;
        self.guard(table, rows.clone());
        self.note_read(table, Some(&rows));
        let mut count = 0;
        for part in draft.unaltered_base().into_iter().chain([&candidates]) {
            for (place, ids) in Query::new(site.clone(), part).select(&rows).locate()? {
                let ids = draft.shown_among(&place, ids);
                count += ids.len();
                self.draft(table).delete(&place, ids)?;
            }
        }
        Ok(count)
    }
}
