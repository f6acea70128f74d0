//! Matching the columns of a table's earlier versions to its latest columns.
//!
//! An *era* runs from a table's creation or overwrite to the next, and a restore goes back to an
//! old one. Within an era a column is known by its ID, whatever it is renamed to. Between two eras
//! it is matched by the name that it had when the table was replaced.

use std::sync::Arc;

use foldhash::HashMap;
use tablehold_expr::fold_name;
use tablehold_manifest::{Column, ColumnId, Definition, Table, Version};

use crate::common::{Error, Result};
use crate::store::Replay;

pub(super) struct Lineage {
    /// The table as it last was.
    pub(super) latest: Arc<Definition>,
    /// For each era, by the version that began it, what each of the latest columns is there.
    eras: HashMap<Version, Vec<Trace>>,
}

/// What one of the latest columns corresponds to in another era.
#[derive(Clone)]
struct Trace {
    id: Option<ColumnId>,
    /// The column's name in the nearest era that has it. This carries the match across an era that
    /// lacks the column. `None` once another column has had that name.
    name: Option<String>,
}

/// A table's era, and its columns at some version.
#[derive(Clone)]
struct Side(Version, Arc<Definition>);

/// The two sides of a commit that replaced a table.
type Boundary = [Side; 2];

#[derive(Default)]
struct Boundaries {
    overwrites: Vec<Boundary>,
    restores: Vec<Boundary>,
    /// The table as it last was.
    seen: Option<Side>,
}

impl Side {
    fn of(table: &Table) -> Side {
        Side(table.defined(), table.definition().clone())
    }
}

impl Boundaries {
    /// The overwrites and restores of the table `name`, from `replay`'s version up to `end`. The
    /// caller has pinned those versions.
    fn find(mut replay: Replay, name: &str, end: Version) -> Result<Boundaries> {
        let mut found =
            Boundaries { seen: replay.catalog.table(name).map(Side::of), ..Boundaries::default() };
        while replay.catalog.version() < end && replay.step()?.is_some() {
            let Some(after) = replay.catalog.table(name).map(Side::of) else { continue };
            match found.seen.replace(after.clone()) {
                Some(before) if after.0 == replay.catalog.version() => {
                    found.overwrites.push([before, after]);
                }
                Some(before) if after.0 != before.0 => found.restores.push([before, after]),
                _ => {}
            }
        }
        Ok(found)
    }
}

impl Lineage {
    /// Traces the columns of the table `name`, from `replay`'s version up to `end`. `last` is the
    /// table at `end`, if it exists. The caller has pinned every version.
    pub(super) fn trace(
        replay: &Replay,
        name: &str,
        end: Version,
        last: Option<&Table>,
    ) -> Result<Lineage> {
        let end = last.map_or(end, Table::created);
        let mut found = Boundaries::find(replay.clone(), name, end)?;
        if !found.restores.is_empty() {
            // The overwrite that ended the restored era may be before the start.
            found = Boundaries::find(Replay::at(&replay.store, Version(0))?, name, end)?;
        }
        let Boundaries { overwrites, restores, seen } = found;
        let Side(era, latest) =
            last.map(Side::of).or(seen).ok_or_else(|| Error::NoSuchTable(name.to_owned()))?;
        let own = |it: &Column| Trace { id: Some(it.id), name: Some(fold_name(&it.name)) };
        let eras = HashMap::from_iter([(era, latest.columns.iter().map(own).collect())]);
        let mut lineage = Lineage { latest, eras };
        lineage.spread(&overwrites, &restores);
        Ok(lineage)
    }

    /// For each of the latest columns, the matching column of `table`, if there is one.
    pub(super) fn columns_in<'a>(&self, table: &'a Table) -> Vec<Option<&'a Column>> {
        let columns = by_id(table.definition());
        self.eras[&table.defined()].iter().map(|trace| columns.get(&trace.id?).copied()).collect()
    }

    /// Traces the columns into every era. An overwrite shows which columns continue, so a restore
    /// is used only for an era that no overwrite reaches.
    fn spread(&mut self, overwrites: &[Boundary], restores: &[Boundary]) {
        loop {
            let known = self.eras.len();
            overwrites.iter().rev().for_each(|boundary| self.cross(boundary));
            for boundary in restores.iter().rev() {
                if self.eras.len() == known {
                    self.cross(boundary);
                }
            }
            if self.eras.len() == known {
                return;
            }
        }
    }

    /// Traces the columns across a boundary, if they are known on exactly one side of it.
    fn cross(&mut self, [before, after]: &Boundary) {
        let (from, to) = match [before, after].map(|side| self.eras.contains_key(&side.0)) {
            [true, false] => (before, after),
            [false, true] => (after, before),
            _ => return,
        };
        let (columns, taken, ids) = (by_id(&from.1), ids_by_name(&from.1), ids_by_name(&to.1));
        let across = |trace: &Trace| {
            let name = match trace.id.and_then(|id| columns.get(&id)) {
                Some(column) => Some(fold_name(&column.name)),
                None => trace.name.clone().filter(|name| !taken.contains_key(name)),
            };
            Trace { id: name.as_ref().and_then(|name| ids.get(name)).copied(), name }
        };
        let traces = self.eras[&from.0].iter().map(across).collect();
        self.eras.insert(to.0, traces);
    }
}

fn by_id(table: &Definition) -> HashMap<ColumnId, &Column> {
    table.columns.iter().map(|column| (column.id, column)).collect()
}

fn ids_by_name(table: &Definition) -> HashMap<String, ColumnId> {
    table.columns.iter().map(|column| (fold_name(&column.name), column.id)).collect()
}
