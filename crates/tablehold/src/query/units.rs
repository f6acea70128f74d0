//! Choosing what a query has to decode.

use std::ops::Range;

use tablehold_manifest::{Content, Piece, Place, RowId, RowIds};

use super::prune::Pruning;
use super::request::Query;

/// Inline pieces are decoded together, up to about this much.
const INLINE_UNIT_BYTES: u64 = 1 << 20;

/// One file, or inline pieces that follow each other.
#[derive(Clone)]
pub(crate) struct Unit {
    /// The place of the first piece. If the query locates its rows, all the pieces have this place.
    pub(crate) place: Place,
    pub(crate) pieces: Vec<Piece>,
    pub(crate) inline_bytes: u64,
    /// For a file, only the row groups whose first row is in this range are read.
    pub(crate) starts: Range<u64>,
}

impl Unit {
    pub(crate) fn new(place: Place, pieces: Vec<Piece>) -> Unit {
        let inline_bytes = pieces.iter().map(|piece| piece.content.inline_bytes()).sum();
        Unit { place, pieces, inline_bytes, starts: 0..u64::MAX }
    }

    /// How many rows it has, deleted ones included.
    pub(crate) fn rows(&self) -> u64 {
        self.pieces.iter().map(|piece| piece.content.rows()).sum()
    }
}

#[derive(Clone, Default)]
pub(crate) struct Chosen {
    pub(crate) units: Vec<Unit>,
    /// The IDs of the deleted rows in `units`.
    pub(crate) hidden: RowIds,
    pub(crate) pruning: Pruning,
}

pub(crate) fn choose_units(query: &Query) -> Chosen {
    let (mut chosen, mut pieces) = (Chosen::default(), Vec::new());
    let Some(lowest) = query.among.as_ref().map_or(Some(0), RowIds::min) else { return chosen };
    let is_among = |it: &&Piece| {
        query
            .among
            .as_ref()
            .is_none_or(|ids| ids.contains(it.last.0) || ids.range_cardinality(it.ids()) > 0)
    };
    let (filter, shard) = (query.selection.filter.as_ref(), query.selection.shard);
    for (place, bucket) in query.table.buckets() {
        let mut candidates = bucket.pieces_from(RowId(lowest)).filter(is_among).peekable();
        if shard.is_some_and(|shard| shard != place.shard) || candidates.peek().is_none() {
            continue;
        }
        let of_place = filter.and_then(|filter| filter.rules_out_place(place));
        let before = pieces.len();
        for piece in candidates {
            let reason = of_place.or_else(|| filter?.rules_out_piece(place, piece));
            if piece.content.file().is_some() {
                chosen.pruning.count_file(reason);
            }
            if reason.is_none() {
                pieces.push((place, piece));
            }
        }
        if bucket.deleted().count() > 0
            && let Some((_, last)) = pieces[before..].last()
        {
            let first = pieces[before..].iter().map(|(_, piece)| piece.first.0).min();
            chosen.hidden |= bucket.deleted().within(first.unwrap_or_default()..=last.last.0);
        }
    }
    if !query.locates {
        pieces.sort_by_key(|(_, piece)| piece.last);
    }

    for (place, piece) in pieces {
        let inline_bytes = piece.content.inline_bytes();
        match (chosen.units.last_mut(), &piece.content) {
            (Some(unit), Content::Inline(_))
                if (1..INLINE_UNIT_BYTES).contains(&unit.inline_bytes)
                    && (!query.locates || unit.place == *place) =>
            {
                unit.pieces.push(piece.clone());
                unit.inline_bytes += inline_bytes;
            }
            _ => chosen.units.push(Unit::new(place.clone(), vec![piece.clone()])),
        }
    }
    chosen
}
