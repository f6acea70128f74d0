//! Whether a transaction's work still holds over a later snapshot.
//!
//! It compares two versions of a table, and needs none of the commits between them: row IDs are
//! never reused and survive a flush, so the rows that are *new* have higher IDs than any before,
//! and the rows that are *gone* have IDs that are no longer live.

use std::sync::Arc;

use tablehold_manifest::{Catalog, Conflict, Place, RowId, RowIds, Table, Verdict, span};
use tablehold_manifest::{column_conflict, table_conflict};

use super::Work;
use super::work::Entry;
use crate::read::{Query, Selection};
use crate::store::Store;
use crate::{Error, Result};

impl Work {
    /// Moves it to the snapshot `latest`, writing again any rows that no longer fit their table.
    pub(super) fn advance(mut self, latest: &Catalog) -> Result<Work> {
        for (name, entry) in &self.tables.clone() {
            if let (Verdict::Restage, Some(own), Some(table)) =
                (self.judge(entry, latest.table(name)), entry.draft.own(), latest.table(name))
            {
                self.draft(name).restart(Some(table));
                let staged =
                    self.staging(name, entry.resources).restage(own, table.definition())?;
                self.add(name, &staged)?;
            }
        }
        Ok(self.follow(latest)?.expect("every draft now fits its table"))
    }

    /// Moves it to the snapshot `latest`, unless some rows would have to be written again.
    pub(super) fn follow(mut self, latest: &Catalog) -> Result<Option<Work>> {
        if latest.version() == self.catalog.version() {
            return Ok(Some(self));
        }
        for (name, entry) in &self.tables.clone() {
            let table = latest.table(name);
            let cause = match self.judge(entry, table) {
                Verdict::Holds => self.written_rows(entry, table)?,
                Verdict::Restage => return Ok(None),
                Verdict::TableExists => return Err(Error::TableExists(proper(name, [table]))),
                Verdict::PartitionExists(key) => {
                    let table = table.expect("it has the partition").definition();
                    return Err(Error::partition_exists(table, &key));
                }
                Verdict::Conflict(cause) => Some(cause),
            };
            if let Some(cause) = cause {
                return Err(Error::Conflict {
                    table: proper(name, [table, entry.draft.base()]),
                    cause,
                });
            }
            self.draft(name).rebase(table)?;
        }
        for (name, reads) in &self.reads {
            let (before, after) = (self.catalog.table(name), latest.table(name));
            if let Some(cause) = self.read_rows(before, after, reads)? {
                return Err(Error::Conflict { table: proper(name, [after, before]), cause });
            }
        }
        self.catalog = latest.clone();
        Ok(Some(self))
    }

    /// Whether following to `latest` would repeat its reads, and not only look at what changed.
    pub(super) fn must_read_again(&self, latest: &Catalog) -> bool {
        self.reads.iter().filter(|(_, reads)| !reads.is_empty()).any(|(name, _)| {
            let since = Since::new(&self.store, self.catalog.table(name), latest.table(name));
            since.is_some_and(|since| !since.lists_deletes())
        })
    }

    fn judge(&self, Entry { draft, guards, .. }: &Entry, latest: Option<&Table>) -> Verdict {
        let verdict = draft.judge(latest, self.isolation.keeps_snapshot(), self.store.now_micros());
        match (verdict, table_conflict(draft.base(), latest)) {
            // The guards were bound to a table that is gone.
            (Verdict::Holds | Verdict::Restage, Some(cause))
                if draft.rests_on_base() && !guards.is_empty() =>
            {
                Verdict::Conflict(cause)
            }
            (verdict, _) => verdict,
        }
    }

    fn written_rows(&self, entry: &Entry, latest: Option<&Table>) -> Result<Option<Conflict>> {
        let before = entry.draft.base().filter(|_| entry.draft.rests_on_base());
        let Some(since) = Since::new(&self.store, before, latest) else { return Ok(None) };
        if let Some(row) = since.gone_among(entry.draft.deleted())? {
            return Ok(Some(Conflict::RowGone(row)));
        }
        first(&entry.guards, |guard| Ok(since.new_row(guard)?.map(Conflict::NewRow)))
    }

    fn read_rows<'a>(
        &self,
        before: Option<&Table>,
        after: Option<&Table>,
        reads: impl IntoIterator<Item = &'a Arc<Selection>>,
    ) -> Result<Option<Conflict>> {
        let (None, Some(since)) =
            (column_conflict(before, after), Since::new(&self.store, before, after))
        else {
            return Ok(column_conflict(before, after));
        };
        first(reads, |read| match since.gone_row(read)? {
            Some(row) => Ok(Some(Conflict::ReadRowGone(row))),
            None => Ok(since.new_row(read)?.map(Conflict::NewRow)),
        })
    }
}

/// Two versions of one table, between which its rows have changed.
struct Since<'a> {
    store: &'a Arc<Store>,
    before: &'a Table,
    after: &'a Table,
}

impl<'a> Since<'a> {
    fn new(
        store: &'a Arc<Store>,
        before: Option<&'a Table>,
        after: Option<&'a Table>,
    ) -> Option<Self> {
        let (before, after) = before.zip(after)?;
        let differs = before.created() == after.created() && before.changed() != after.changed();
        differs.then_some(Since { store, before, after })
    }

    /// A new row that passes, or that makes the filter fail: either would have changed its result.
    fn new_row(&self, rows: &Arc<Selection>) -> Result<Option<RowId>> {
        let (first, end) = (self.before.next_row_id(), self.after.next_row_id());
        if first == end {
            return Ok(None);
        }
        let among = Some(span(first.0..=end.0 - 1));
        match (Query { among, ..Query::new(self.store, self.after) }).select(rows).any() {
            Err(Error::Invalid(_)) => Ok(Some(first)),
            found => Ok(found?.map(RowId)),
        }
    }

    /// A row that passed and is gone.
    fn gone_row(&self, rows: &Arc<Selection>) -> Result<Option<RowId>> {
        let passed = Query::new(self.store, self.before).select(rows);
        let gone = if self.lists_deletes() {
            let mut deleted = RowIds::new();
            for (place, after) in self.after.buckets() {
                if let Some(before) = self.before.bucket(place) {
                    deleted |= after.deleted().since(before.deleted());
                }
            }
            Query { among: Some(deleted), ..passed }.any().map(|id| id.map(RowId))
        } else {
            passed.ids().and_then(|ids| self.missing(ids))
        };
        match gone {
            // The filter fails on a row that the transaction's own scan did not reach.
            Err(Error::Invalid(_)) => self.gone_row(&Arc::default()),
            gone => gone,
        }
    }

    /// One of these rows, which were live, that is gone.
    fn gone_among<'p>(
        &self,
        rows: impl Iterator<Item = (&'p Place, RowIds)>,
    ) -> Result<Option<RowId>> {
        if !self.lists_deletes() {
            return self.missing(rows.fold(RowIds::new(), |all, (_, ids)| all | ids));
        }
        let gone = |(place, ids)| self.after.bucket(place)?.deleted().among(&ids).min();
        Ok(rows.filter_map(gone).next().map(RowId))
    }

    fn missing(&self, ids: RowIds) -> Result<Option<RowId>> {
        let live =
            Query { among: Some(ids.clone()), ..Query::new(self.store, self.after) }.ids()?;
        Ok((ids - live).min().map(RowId))
    }

    /// Whether every row that went is still listed as deleted. If not, the files must be asked.
    fn lists_deletes(&self) -> bool {
        self.before.purged() == self.after.purged()
    }
}

fn first<T>(
    items: impl IntoIterator<Item = T>,
    check: impl Fn(T) -> Result<Option<Conflict>>,
) -> Result<Option<Conflict>> {
    items.into_iter().find_map(|item| check(item).transpose()).transpose()
}

/// A table's name in its own case, from the first version that has it.
pub(super) fn proper<const N: usize>(folded: &str, versions: [Option<&Table>; N]) -> String {
    let table = versions.into_iter().flatten().next();
    table.map_or(folded, |table| &table.definition().name).to_owned()
}
