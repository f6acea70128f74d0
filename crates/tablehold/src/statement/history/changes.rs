//! The rows that commits inserted and deleted.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray, new_null_array};
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};
use tablehold_expr::fold_name;
use tablehold_manifest::{Change, Column, Version, schema_of};

use super::difference::{Differ, Difference, Rows};
use super::lineage::Lineage;
use super::names::Names;
use crate::common::{Error, Result};
use crate::query::{Query, Reading};
use crate::stage::conform;
use crate::statement::export::Export;
use crate::statement::read::Snapshot;
use crate::store::{Pin, Replay, Store, no_such_version, pinned_at};

/// The rows that a table gained and lost. See [`Database::changes`](crate::Database::changes).
/// It ends after its first error.
pub struct Changes {
    store: Arc<Store>,
    replay: Replay,
    names: Names,
    differ: Differ,
    end: Version,
    /// The last version whose rows have all been given.
    delivered: Version,
    /// The table's own columns. `schema` adds `_change` and `_version` to them.
    own_schema: SchemaRef,
    schema: SchemaRef,
    /// What is left to read of the replay's last commit.
    readings: VecDeque<(&'static str, Reading)>,
    _pin: Pin,
}

impl Snapshot {
    /// As [`Database::changes`](crate::Database::changes), up to this version.
    pub fn changes(&self, table: &str, since: Version) -> Result<Changes> {
        let latest = &self.catalog;
        if since > latest.version() {
            return Err(no_such_version(since, latest.version()));
        }
        // Pin every version, as tracing the columns may replay commits before `since`.
        let _all = self.store.pin_all()?;
        let (replay, pin) = pinned_at(&self.store, since)?;
        let names = Names::trace(&replay, table, latest.version())?;
        let lineage = Lineage::trace(&replay, &names, latest.version(), latest.table(table));
        let lineage = lineage?.ok_or_else(|| Error::NoSuchTable(table.to_owned()))?;
        let own_schema = schema_of(&lineage.widest_columns());
        let added = [("_change", DataType::Utf8), ("_version", DataType::Int64)];
        if let Some((name, _)) = added.iter().find(|(name, _)| lineage.latest.column(name).is_ok())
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
            names,
            differ: Differ::new(self.store.clone(), lineage),
            end: latest.version(),
            delivered: since,
            schema: Schema::new(all.collect::<Vec<_>>()).into(),
            own_schema: Schema::new(own).into(),
            readings: VecDeque::new(),
            _pin: pin,
        })
    }
}

impl Changes {
    /// The columns of every batch.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// As [`Batches::export`](crate::Batches::export).
    pub fn export(&mut self) -> Export<'_> {
        Export::new(self.schema(), self)
    }

    /// The last version that these changes cover. Pass it as `since` next time.
    ///
    /// After an error it is the last version whose rows were all given. Some rows of the next may
    /// have been given too.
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
            if self.replay.catalog.version() >= self.end {
                return Ok(None);
            }
            self.delivered = self.replay.catalog.version();
            let before = self.replay.catalog.table(self.names.at(self.delivered)).cloned();
            let Some(commit) = self.replay.step()? else { return Ok(None) };
            let name = self.names.at(self.replay.catalog.version());
            let own = commit.tables.iter().find(|it| fold_name(&it.table) == name);
            let is_touched =
                own.is_some() || commit.rename().is_some_and(|it| fold_name(it.1) == name);
            if let Some(before) = &before
                && self.names.change_in(&commit, self.replay.catalog.version())
            {
                // A rename changes no row of the table that is followed, but it may drop columns.
                let altered =
                    commit.tables.iter().filter(|it| it.table == before.definition().name);
                for new in altered.flat_map(|it| &it.changes).filter_map(Change::definition) {
                    self.differ.next(Some(before), Some(&before.altered(new)?), &[])?;
                }
            } else if is_touched {
                let (after, changes) =
                    (self.replay.catalog.table(name), own.map_or(&[][..], |it| &it.changes));
                let Difference { deleted, inserted } =
                    self.differ.next(before.as_ref(), after, changes)?;
                let deleted = deleted.into_iter().map(|rows| ("delete", self.read(rows)));
                let inserted = inserted.into_iter().map(|rows| ("insert", self.read(rows)));
                self.readings = deleted.chain(inserted).collect();
            }
        }
    }

    /// Starts reading some rows. It reads each of the latest columns that the rows have, under its
    /// latest name.
    fn read(&self, (table, among): Rows) -> Reading {
        let Lineage { latest, .. } = &self.differ.lineage;
        let own = self.differ.lineage.columns_in(&table).into_iter().zip(&latest.columns);
        let renamed = own
            .filter_map(|(own, latest)| Some(Column { name: latest.name.clone(), ..own?.clone() }));
        let columns = renamed.chain(latest.public_row_id.then(Column::row_id)).collect();
        Query { columns, among, locates: false, ..Query::new(&self.store, &table) }.run()
    }

    fn label(&self, rows: &RecordBatch, change: &str) -> Result<RecordBatch> {
        let (version, count) = (self.replay.catalog.version(), rows.num_rows());
        let mut read = rows.schema_ref().fields().iter().zip(rows.columns()).peekable();
        let or_nulls = |field: &FieldRef| match read.next_if(|it| it.0.name() == field.name()) {
            Some((_, array)) => (field.name().clone(), array.clone()),
            None => (field.name().clone(), new_null_array(field.data_type(), count)),
        };
        let rows = RecordBatch::try_from_iter(self.own_schema.fields().iter().map(or_nulls));
        let rows = &rows.map_err(Error::invalid)?;
        let rows = conform(rows, &self.own_schema).map_err(|error| {
            Error::Invalid(format!(
                "the rows that version {version} changed do not fit the table's latest columns ({error}); \
                start after it, or scan the versions themselves"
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
            self.end = self.delivered;
        }
        next.transpose()
    }
}

impl fmt::Debug for Changes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Changes").field("schema", &self.schema).finish_non_exhaustive()
    }
}
