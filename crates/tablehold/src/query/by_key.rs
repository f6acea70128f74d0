//! Queries that the index answers, and reading the primary keys of a table's rows.

use std::collections::BTreeMap;

use tablehold_manifest::{Content, KeyList, PackedRows, Piece, Place, RowId, Table, span};

use super::request::Query;
use super::units::{Chosen, Unit};
use crate::common::Result;
use crate::index::{Location, Lookup};
use crate::store::Site;

/// Chooses exactly the live rows that have one of `keys`.
pub(super) fn choose_by_key(query: &Query, keys: &KeyList) -> Result<Chosen> {
    let (mut lookup, mut units) = (Lookup::new(&query.site), BTreeMap::new());
    let mut hits = lookup.find_in(query.table, keys)?;
    hits.retain(|hit| {
        query.selection.shard.is_none_or(|shard| shard == hit.place().shard)
            && query.among.as_ref().is_none_or(|ids| ids.contains(hit.id.0))
    });

    for hit in &hits {
        let (piece, position) = match &hit.location {
            Location::File(file, position) => (file.piece.clone(), Some(*position)),
            Location::Inline(row) => {
                let content = Content::Inline(PackedRows::of_rows([row.values].into_iter()));
                (Piece { first: row.id, last: row.id, content }, None)
            }
        };
        let order = (query.locates.then(|| hit.place()), piece.last);
        let unit =
            units.entry(order).or_insert_with(|| Unit::new(hit.place().clone(), vec![piece]));
        unit.positions.extend(position);
    }

    let mut chosen = Chosen { units: units.into_values().collect(), ..Chosen::default() };
    for unit in &mut chosen.units {
        unit.positions.sort_unstable();
        unit.positions.dedup();
    }
    let files = chosen.units.iter().filter(|unit| !unit.positions.is_empty()).count();
    chosen.pruning.files = lookup.count_files(query.table)? as u64;
    chosen.pruning.files_by_key = chosen.pruning.files - files as u64;
    Ok(chosen)
}

/// Gives `take` the primary keys of the live rows whose IDs are `first` or higher, some at a time.
/// It leaves out the places for which `is_wanted` is false. The caller has pinned the table.
pub(crate) fn each_key_list(
    site: &Site,
    table: &Table,
    first: RowId,
    is_wanted: impl Fn(&Place) -> bool,
    mut take: impl FnMut(&KeyList) -> Result<()>,
) -> Result<()> {
    let definition = table.definition();
    if !table.has_files() {
        // A small commit has only inline rows, and a query would cost it more than this.
        let mut keys = KeyList::default();
        for (_, row) in table.inline_rows_with_hashes() {
            if row.id >= first && is_wanted(row.place) {
                row.values.put_key(definition, &mut keys)?;
            }
        }
        return take(&keys);
    }
    let query = Query {
        columns: definition.key_columns().cloned().collect(),
        among: (first.0 > 0).then(|| span(first.0..=table.next_row_id().0)),
        // Each thread would hold row groups that no budget counts.
        threads: 1,
        ..Query::new(site.clone(), table)
    };
    for found in query.run() {
        let found = found?;
        if is_wanted(&found.place) {
            take(&KeyList::of_arrays(found.rows.columns()))?;
        }
    }
    Ok(())
}
