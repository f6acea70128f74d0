//! The rows of one place.

use rpds::RedBlackTreeMapSync as Map;

use crate::{Column, Content, Deleted, FileTotals, Invalid, Piece, RowId, RowIds, span};

/// The rows of one place. A bucket that is in a table has at least one live row.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bucket {
    /// The pieces, keyed by their last row IDs.
    pieces: Map<RowId, Piece>,
    deleted: Deleted,
    /// The number of rows in the pieces, deleted ones included.
    stored_rows: u64,
    inline_bytes: u64,
    /// The last ID of the first inline piece, so that a flush need not step over older files.
    first_inline: Option<RowId>,
    pub(crate) files: FileTotals,
}

impl Bucket {
    /// The number of live rows.
    pub fn rows(&self) -> u64 {
        self.stored_rows.saturating_sub(self.deleted.count())
    }

    /// The memory that a flush would free.
    pub fn inline_bytes(&self) -> u64 {
        self.inline_bytes
    }

    /// The totals of its data files.
    pub fn file_totals(&self) -> FileTotals {
        self.files
    }

    /// The pieces, in the order of their last IDs.
    pub fn pieces(&self) -> impl DoubleEndedIterator<Item = &Piece> {
        self.pieces.values()
    }

    /// The pieces whose last ID is `first` or higher.
    pub fn pieces_from(&self, first: RowId) -> impl Iterator<Item = &Piece> {
        self.pieces.range(first..).map(|(_, piece)| piece)
    }

    /// The pieces that hold inline rows.
    pub fn inline_pieces(&self) -> impl Iterator<Item = &Piece> {
        let recent = self.first_inline.into_iter().flat_map(|first| self.pieces_from(first));
        recent.filter(|piece| piece.content.file().is_none())
    }

    /// The last ID of each inline piece, and the IDs of all their rows.
    pub fn inline_ids(&self) -> (RowIds, RowIds) {
        let mut ids = RowIds::new();
        self.inline_pieces().for_each(|piece| _ = ids.insert_range(piece.ids()));
        (self.inline_pieces().map(|piece| piece.last.0).collect(), ids)
    }

    /// Whether the bucket still holds this piece, unchanged.
    pub fn holds(&self, piece: &Piece) -> bool {
        self.pieces.get(&piece.last) == Some(piece)
    }

    /// The IDs of the deleted rows that the pieces still store.
    pub fn deleted(&self) -> &Deleted {
        &self.deleted
    }

    /// Whether no more rows are deleted than are stored. This may be false in the middle of a
    /// change.
    pub(crate) fn adds_up(&self) -> bool {
        self.deleted.count() <= self.stored_rows
    }

    pub(crate) fn insert(&mut self, piece: Piece) -> Result<(), Invalid> {
        let (rows, room) = (piece.content.rows(), piece.last.0.checked_sub(piece.first.0));
        let fits = match (&piece.content, room, rows.checked_sub(1)) {
            (Content::File(file), Some(room), Some(needed)) if file.stores_ids => needed <= room,
            (_, room, needed) => room.is_some() && room == needed,
        };
        let is_new = !self.pieces.contains_key(&piece.last);
        Invalid::unless(fits && is_new, "a piece's row IDs are out of range")?;
        if let Content::File(file) = &piece.content {
            let stays_inside = file.path.split('/').all(|name| !matches!(name, "" | "." | ".."));
            Invalid::unless(stays_inside, "a file's path leaves the database")?;
        }
        let stored_rows = self.stored_rows.checked_add(rows);
        self.stored_rows =
            stored_rows.ok_or_else(|| Invalid::because("there are too many rows"))?;
        self.inline_bytes += piece.content.inline_bytes();
        self.files += FileTotals::of(&piece);
        if piece.content.file().is_none() {
            self.first_inline = Some(self.first_inline.map_or(piece.last, |it| it.min(piece.last)));
        }
        debug_assert!(
            self.first_inline.is_some() == (self.inline_bytes > 0),
            "a bucket has inline bytes exactly when it has an inline piece"
        );
        self.pieces.insert_mut(piece.last, piece);
        Ok(())
    }

    /// Re-encodes the inline rows from the columns `old` to the columns `new`.
    pub(crate) fn repack(&mut self, old: &[Column], new: &[Column]) -> Result<(), Invalid> {
        for piece in self.clone().inline_pieces() {
            let Content::Inline(rows) = &piece.content else { continue };
            let content = Content::Inline(rows.repack(old, new)?);
            self.inline_bytes =
                self.inline_bytes - piece.content.inline_bytes() + content.inline_bytes();
            self.pieces.insert_mut(piece.last, Piece { content, ..*piece });
        }
        Ok(())
    }

    pub(crate) fn delete(&mut self, ids: &RowIds) -> Result<(), Invalid> {
        Invalid::unless(ids.len() <= self.rows(), "more rows are deleted than there are")?;
        Invalid::unless(self.deleted.insert(ids), "a row is deleted twice")
    }

    /// Removes the pieces whose last IDs are in `lasts`. `retired` holds the IDs of their deleted
    /// rows, which leave the bitmap too.
    pub(crate) fn remove(&mut self, lasts: &RowIds, retired: &RowIds) -> Result<(), Invalid> {
        Invalid::unless(retired.len() <= self.deleted.count(), "too many deletes are retired")?;
        Invalid::unless(self.deleted.remove(retired), "a retired row was not deleted")?;
        for last in lasts.iter().map(RowId) {
            let piece = self.pieces.get(&last);
            let piece = piece.ok_or_else(|| Invalid::because("a removed piece is unknown"))?;
            self.stored_rows -= piece.content.rows();
            self.inline_bytes -= piece.content.inline_bytes();
            self.files -= FileTotals::of(piece);
        }
        // A flush removes nearly all the pieces, and then copying the rest is quicker.
        if lasts.len() * 2 > self.pieces.size() as u64 {
            let kept = self.pieces().filter(|piece| !lasts.contains(piece.last.0));
            self.pieces = kept.map(|piece| (piece.last, piece.clone())).collect();
        } else {
            lasts.iter().for_each(|last| _ = self.pieces.remove_mut(&RowId(last)));
        }
        let first_inline = self.inline_pieces().next().map(|piece| piece.last);
        self.first_inline = first_inline;
        Ok(())
    }

    /// Removes the files that have no live row left now that `ids` are deleted. Returns whether any
    /// file was removed.
    ///
    /// Inline pieces stay until the next flush. If a delete removed one, a flush that is under way
    /// would have to give up on the bucket.
    pub(crate) fn remove_dead_files(&mut self, ids: &RowIds) -> Result<bool, Invalid> {
        let (Some(lowest), Some(highest)) = (ids.min(), ids.max()) else { return Ok(false) };
        let (mut lasts, mut retired) = (RowIds::new(), RowIds::new());
        for piece in self.pieces_from(RowId(lowest)).take_while(|it| it.first.0 <= highest) {
            let is_unbroken = piece.last.0 - piece.first.0 < piece.content.rows();
            let may_be_dead = is_unbroken && self.deleted.count() >= piece.content.rows();
            if piece.content.file().is_some() && may_be_dead && self.deleted.covers(piece.ids()) {
                lasts.insert(piece.last.0);
                retired |= span(piece.ids());
            }
        }
        if lasts.is_empty() {
            return Ok(false);
        }
        self.remove(&lasts, &retired).map(|()| true)
    }
}
