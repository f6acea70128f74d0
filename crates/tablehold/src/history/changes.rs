//! The rows that commits inserted and deleted.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use tablehold_expr::fold_name;
use tablehold_manifest::{Change, Column, RowIds, Table, span};

use super::{Replay, no_such_version, pinned_at};
use crate::read::{Query, Reading, schema_of};
use crate::store::{Pin, Store};
use crate::write::conform;
use crate::{Database, Error, Result, Snapshot, Version};

/// The rows that a table gained and lost. See [`Database::changes`]. It ends after its first error.
pub struct Changes {
    store: Arc<Store>,
    replay: Replay,
    name: String,
    /// The table as it last was, whose columns every row is given.
    last: Table,
    end: Version,
    /// The table's columns, and the same with `_change` and `_version`.
    own_schema: SchemaRef,
    schema: SchemaRef,
    /// What is left to read of the replay's last commit.
    readings: VecDeque<(&'static str, Reading)>,
    _pin: Pin,
}

impl Database {
    /// The rows that each commit after the version `since` deleted from a table, and then those that
    /// it inserted. An update is both. A flush, a compaction and a change of columns are neither.
    ///
    /// Rows have the table's latest columns, then `_change` (`insert` or `delete`) and `_version`.
    ///
    /// ```
    /// # use tablehold::{Database, arrow::array::record_batch};
    /// # let folder = tempfile::tempdir()?;
    /// # let db = Database::open(folder.path())?;
    /// # db.write("owls").save([record_batch!(("ring", Int64, [1, 2, 3]))?])?;
    /// let since = db.snapshot()?.version();
    /// db.update("owls", [("ring", 9)], "ring = 1".parse()?)?;
    /// let batches = db.changes("owls", since)?.collect::<Result<Vec<_>, _>>()?;
    /// assert_eq!(batches.iter().map(|batch| batch.num_rows()).sum::<usize>(), 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn changes(&self, table: &str, since: Version) -> Result<Changes> {
        self.snapshot()?.changes(table, since)
    }
}

impl Snapshot {
    /// As [`Database::changes`], up to this version.
    pub fn changes(&self, table: &str, since: Version) -> Result<Changes> {
        let latest = &self.catalog;
        if since > latest.version() {
            return Err(no_such_version(since, latest.version()));
        }
        // A replay may start before `since`.
        let _all = self.store.pin_version(Version(0))?;
        let (replay, pin) = pinned_at(&self.store, since)?;
        let last = match latest.table(table) {
            Some(last) => last.clone(),
            None => last_seen(Replay::at(&self.store, since)?, table, latest.version())?,
        };
        let own_schema = schema_of(last.definition().shown_columns().iter());
        let added = [("_change", DataType::Utf8), ("_version", DataType::Int64)];
        if let Some((name, _)) =
            added.iter().find(|(name, _)| last.definition().column(name).is_ok())
        {
            return Err(Error::Invalid(format!(
                "the table has a column {name} of its own; rename it to read its changes"
            )));
        }
        // An earlier table of this name may have lacked a column, or had nulls in it.
        let own: Vec<_> =
            own_schema.fields().iter().map(|it| (**it).clone().with_nullable(true)).collect();
        let all = own
            .iter()
            .cloned()
            .chain(added.map(|(name, data_type)| Field::new(name, data_type, false)));
        Ok(Changes {
            store: self.store.clone(),
            replay,
            name: fold_name(table),
            last,
            end: latest.version(),
            schema: Schema::new(all.collect::<Vec<_>>()).into(),
            own_schema: Schema::new(own).into(),
            readings: VecDeque::new(),
            _pin: pin,
        })
    }
}

/// A table as it was before it was last dropped.
fn last_seen(mut replay: Replay, name: &str, end: Version) -> Result<Table> {
    let mut last = replay.catalog.table(name).cloned();
    while replay.catalog.version() < end && replay.step()?.is_some() {
        last = replay.catalog.table(name).cloned().or(last);
    }
    last.ok_or_else(|| Error::NoSuchTable(name.to_owned()))
}

impl Changes {
    /// The columns of every batch.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// The version that it reads up to, which is where to go on from next time.
    pub fn version(&self) -> Version {
        self.end
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            while let Some((change, reading)) = self.readings.front_mut() {
                let change = *change;
                match reading.next().transpose()? {
                    Some(found) => return self.label(&found.rows, change).map(Some),
                    None => drop(self.readings.pop_front()),
                }
            }
            let before = self.replay.catalog.table(&self.name).cloned();
            let is_done = self.replay.catalog.version() >= self.end;
            let Some(commit) = (!is_done).then(|| self.replay.step()).transpose()?.flatten() else {
                return Ok(None);
            };
            if let Some(own) = commit.tables.iter().find(|it| fold_name(&it.table) == self.name) {
                let after = self.replay.catalog.table(&self.name);
                let [gone, new] = self.difference(before.as_ref(), after, &own.changes)?;
                let sides = [("delete", before.as_ref(), gone), ("insert", after, new)].into_iter();
                let readings = sides
                    .filter_map(|(change, table, among)| Some((change, self.read(table?, among))));
                self.readings = readings.collect();
            }
        }
    }

    /// Which rows of `before` are gone, and which of `after` are new. `None` is all of them.
    fn difference(
        &self,
        before: Option<&Table>,
        after: Option<&Table>,
        changes: &[Change],
    ) -> Result<[Option<RowIds>; 2]> {
        let ids = |table, among| Query { among, ..Query::new(&self.store, table) }.ids();
        let is_restore = changes.iter().any(|it| matches!(it, Change::Restore(_)));
        Ok(match before.zip(after) {
            Some((before, after)) if before.created() == after.created() => {
                let (mut deleted, mut cleared) = (RowIds::new(), RowIds::new());
                for change in changes {
                    match change {
                        Change::Delete(_, ids) => deleted |= ids,
                        Change::Clear(key) => {
                            let pieces =
                                before.partition(key).flat_map(|(_, bucket)| bucket.pieces());
                            pieces.for_each(|piece| _ = cleared.insert_range(piece.ids()));
                        }
                        _ => {}
                    }
                }
                // Those ranges can also take in rows of other partitions, which stay.
                let cleared = &cleared - ids(after, Some(cleared.clone()))?;
                let mut new = span(before.next_row_id().0..=after.next_row_id().0);
                new.remove(after.next_row_id().0);
                [Some(deleted | cleared), Some(new)]
            }
            Some((before, after)) if is_restore && before.born() == after.born() => {
                let (old, new) = (ids(before, None)?, ids(after, None)?);
                [Some(&old - &new), Some(new - old)]
            }
            _ => [None, None],
        })
    }

    /// Within one table columns are known by their IDs, and across an overwrite by their names.
    fn read(&self, table: &Table, among: Option<RowIds>) -> Reading {
        let mut columns = self.last.definition().shown_columns();
        if table.defined() != self.last.defined() {
            let own = |it: Column| {
                if it == Column::row_id() {
                    Some(it)
                } else {
                    table.definition().column(&it.name).ok().cloned()
                }
            };
            columns = columns.into_iter().filter_map(own).collect();
        }
        Query { columns, among, locates: false, ..Query::new(&self.store, table) }.run()
    }

    fn label(&self, rows: &RecordBatch, change: &str) -> Result<RecordBatch> {
        let (version, count) = (self.replay.catalog.version(), rows.num_rows());
        let rows = conform(rows, &self.own_schema).map_err(|error| {
            Error::Invalid(format!(
                "the rows that version {version} changed do not fit the table's latest columns ({error}); \
                start after the overwrite, or scan the versions themselves"
            ))
        })?;
        let labels: [ArrayRef; 2] = [
            Arc::new(StringArray::new_repeated(change, count)),
            Arc::new(Int64Array::from_value(version.0 as i64, count)),
        ];
        RecordBatch::try_new(self.schema(), [rows.columns(), &labels].concat())
            .map_err(Error::invalid)
    }
}

impl Iterator for Changes {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Result<RecordBatch>> {
        let next = self.next_batch();
        if next.is_err() {
            self.readings.clear();
            self.end = self.end.min(self.replay.catalog.version());
        }
        next.transpose()
    }
}

impl fmt::Debug for Changes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Changes").field("schema", &self.schema).finish_non_exhaustive()
    }
}
