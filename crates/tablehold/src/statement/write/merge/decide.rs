//! What a merge does about one key.

use std::ops::Range;

use arrow_array::{ArrayRef, BooleanArray};
use tablehold_expr::Scalar;

use crate::statement::write::merge_options::{MergeOptions, WhenMatched, WhenNew};

/// The input rows of one key, highest sequence first. Only the last can be a delete.
pub(super) struct Events<'a> {
    pub(super) rows: Range<usize>,
    /// Whether each row of their batch is a delete, and its sequence if the merge has one.
    pub(super) deletes: &'a BooleanArray,
    pub(super) sequences: Option<&'a ArrayRef>,
}

/// What the table knows of a key. A sequence is null if there is none, which is below any other.
pub(super) struct Known {
    /// The sequence of the key's row, if it has a row.
    pub(super) row: Option<Scalar>,
    pub(super) tombstone: Scalar,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Decision {
    Skip,
    /// Delete the row, if there is one. With `is_remembered`, also write a tombstone.
    Delete {
        is_remembered: bool,
    },
    /// Write a row. Each value comes from the first of `rows` that has it. A value that none has
    /// comes from the old row if `keeps_old`, and is otherwise null.
    Write {
        rows: Range<usize>,
        keeps_old: bool,
    },
}

impl Events<'_> {
    pub(super) fn decide(&self, known: &Known, options: &MergeOptions) -> Decision {
        let (first, old) = (self.rows.start, known.row.as_ref().unwrap_or(&Scalar::Null));
        // A delete wins a tie with a row, so the order of the two does not matter.
        let is_news = |row: &usize| match self.sequence(*row) {
            Some(new) if self.deletes.value(*row) => new >= *old && new > known.tombstone,
            Some(new) => new > *old && new > known.tombstone,
            None => true,
        };
        let is_wanted = match known.row {
            Some(_) => options.when_matched == WhenMatched::Update,
            None => options.when_new == WhenNew::Insert,
        };

        let end = first + self.rows.clone().take_while(is_news).count();
        if end == first {
            Decision::Skip
        } else if self.deletes.value(first) {
            Decision::Delete { is_remembered: self.sequences.is_some() }
        } else if !is_wanted {
            Decision::Skip
        } else {
            let was_deleted = self.deletes.value(end - 1);
            Decision::Write {
                rows: first..end - usize::from(was_deleted),
                keeps_old: known.row.is_some() && !was_deleted,
            }
        }
    }

    fn sequence(&self, row: usize) -> Option<Scalar> {
        Scalar::from_array(self.sequences?, row)
    }
}
