//! From a write's options to the definition of the table that its rows are staged for.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Schema, SchemaRef};
use tablehold_ingest::{KnownColumns, stored_schema};
use tablehold_manifest::{Column, Definition, PartitionKey, PartitionMode, SaveMode};

use super::apply::{EarlierCommits, apply, check_key, check_replace, is_skipped};
use super::define::define;
use super::losses::Losses;
use super::merge::{MergeRows, merge_whole_rows};
use super::merge_options::WhenMissing;
use super::partitions::check_partitioned;
use super::request::{Replace, WriteOptions};
use crate::common::{Error, Isolation, Notice, Result, WriteResult};
use crate::maintenance::run_due;
use crate::stage::{Drift, Staged, Staging, needed_columns, with_columns_of};
use crate::statement::execute::execute;
use crate::store::Store;
use crate::transaction::{OnConflict, Session, Workspace, WriteId};

const DEFAULT_BATCH_SIZE: usize = 1000;

/// A write's options, and the snapshot that it works from.
pub(crate) struct Plan {
    session: Session,
    pub(crate) options: WriteOptions,
    work: Workspace,
    /// The table that the write found.
    existing: Option<Arc<Definition>>,
    is_skipped: bool,
    earlier: EarlierCommits,
    /// The write, if its success takes its table out of the read set.
    unfinished: Option<WriteId>,
}

impl Plan {
    /// Takes a snapshot, and fails if the write cannot succeed whatever its input holds.
    pub(super) fn new(mut session: Session, options: WriteOptions) -> Result<Plan> {
        if let Some(isolation) = options.isolation {
            session = session.at(isolation)?;
        }
        if !options.is_preview {
            session.store().log().check_writable()?;
        }
        let look = |work: &mut Workspace| {
            let unfinished = work.begin_write(&options.table);
            Ok((unfinished, is_skipped(work, &options)?, work.clone()))
        };
        // A write that overwrites partitions keeps its snapshot to the end, and may check keys in
        // it.
        let (unfinished, is_skipped, work) = match options.partition_mode {
            Some(PartitionMode::CreateOrOverwrite) => session.read(None, look)?,
            _ => session.read_unpinned(look)?,
        };
        let (existing, earlier) = (work.definition(&options.table), EarlierCommits::default());
        Ok(Plan { session, options, work, existing, is_skipped, earlier, unfinished })
    }

    /// Keeps the table in the read set even if the write succeeds.
    pub(crate) fn count_as_read(&mut self) {
        self.unfinished = None;
    }

    /// Ends a write that has succeeded. A preview has still shown its caller the table.
    pub(super) fn finish(self) {
        if let Some(id) = self.unfinished.filter(|_| !self.options.is_preview) {
            self.session.finish_write(id);
        }
    }

    /// The result, if the write is to leave the table alone.
    pub(crate) fn skipped(&self) -> Option<WriteResult> {
        let version = self.work.catalog().version();
        let ignored =
            self.existing.as_ref().filter(|_| self.is_skipped).map(|it| self.options.ignored(it));
        self.is_skipped.then(|| WriteResult {
            version,
            notices: self.notices().into_iter().chain(ignored.into_iter().flatten()).collect(),
            ..WriteResult::skipped()
        })
    }

    /// The notices that this write returns, whether it runs or is skipped.
    pub(super) fn notices(&self) -> Vec<Notice> {
        Vec::from_iter(self.options.has_credentials.then_some(Notice::CredentialsUnused))
    }

    /// An empty record of what this write loses in fitting its input to the table.
    pub(super) fn losses(&self) -> Losses {
        let has_keys = matches!(self.options.replace, Some(Replace::Keys(_) | Replace::PrimaryKey));
        Losses::new(has_keys && self.existing.is_some())
    }

    pub(crate) fn store(&self) -> &Arc<Store> {
        self.session.store()
    }

    pub(crate) fn check_autocommit(&self) -> Result<()> {
        match (self.session.is_open(), &self.options.load_id) {
            (true, _) => Err(Error::invalid("a copy stream in a transaction cannot autocommit")),
            (_, Some(_)) => {
                Err(Error::invalid("a load ID stands for one commit, so it cannot autocommit"))
            }
            _ => Ok(()),
        }
    }

    /// The columns of `table` that the input supplies, which is all but the partitioner's keys.
    pub(super) fn input_columns(&self, table: SchemaRef) -> SchemaRef {
        self.options.partitioner.as_ref().map(|it| it.input_of(&table)).unwrap_or(table)
    }

    /// The existing table's columns, less the partitioner's keys.
    pub(crate) fn existing_columns(&self) -> Option<SchemaRef> {
        self.existing.as_ref().map(|table| self.input_columns(table.schema()))
    }

    /// What is known of the columns of a text input, which may have only those `named`.
    pub(crate) fn known_columns(&self, named: Option<&[String]>) -> Result<KnownColumns> {
        // A merge takes nulls in any column, as a delete need only have its key.
        let table = self.appends_to().filter(|_| self.options.merge.is_none());
        let fields: Vec<_> = match (named, &self.options.schema, self.existing_columns()) {
            (Some(_), Some(_), _) => {
                return Err(Error::invalid(
                    "a load cannot have both a schema and a list of columns",
                ));
            }
            (Some(names), ..) => {
                let table = self
                    .existing
                    .as_ref()
                    .ok_or_else(|| Error::NoSuchTable(self.options.table.clone()))?;
                let field = |it: &Column| {
                    it.field().with_nullable(it.nullable || self.options.merge.is_some())
                };
                names.iter().map(|name| Ok(field(table.column(name)?))).collect::<Result<_>>()?
            }
            // Mark the table's not-null columns. A null in one then rejects one record, instead of
            // failing the load.
            (_, Some(given), _) => {
                Vec::from_iter(stored_schema(given)?.fields().iter().map(|field| {
                    let column = table.and_then(|table| table.column(field.name()).ok());
                    (**field)
                        .clone()
                        .with_nullable(field.is_nullable() && column.is_none_or(|it| it.nullable))
                }))
            }
            (_, _, Some(existing)) if table.is_some() && !self.options.merges_schema => {
                return Ok(KnownColumns::Exactly(stored_schema(
                    &self.with_declared_types(&existing)?,
                )?));
            }
            (_, _, existing) => {
                return self
                    .known_types(existing.unwrap_or_else(|| Schema::empty().into()))
                    .map(KnownColumns::Types);
            }
        };
        Ok(KnownColumns::Exactly(stored_schema(&self.with_declared_types(&Schema::new(fields))?)?))
    }

    /// Whether the write deletes every row that its input does not name.
    pub(crate) fn deletes_missing(&self) -> bool {
        self.options.merge.as_ref().is_some_and(|it| it.when_missing == WhenMissing::Delete)
    }

    pub(crate) fn overwrites(&self) -> bool {
        self.options.mode() == SaveMode::Overwrite
            || self.options.partition_mode == Some(PartitionMode::CreateOrOverwrite)
    }

    /// The existing table, if this write appends to it.
    pub(super) fn appends_to(&self) -> Option<&Arc<Definition>> {
        self.existing.as_ref().filter(|_| self.options.mode() == SaveMode::Append)
    }

    /// How many rows commit at a time, unless the write is atomic.
    pub(crate) fn batch_size(&self) -> Option<usize> {
        let WriteOptions { replace, load_id, batch_size, .. } = &self.options;
        let is_plain = !self.overwrites()
            && !self.options.reserves_partitions()
            && replace.is_none()
            && self.options.merge.is_none()
            && load_id.is_none()
            && !self.options.is_preview;
        let is_batched = is_plain && self.session.isolation() == Isolation::None;
        is_batched.then(|| batch_size.unwrap_or(DEFAULT_BATCH_SIZE))
    }

    pub(super) fn staging(&self) -> Staging {
        let mut staging = self.work.staging(&self.options.table, self.options.resources);
        if self.appends_to().is_none() {
            staging.shard_rows.clear();
        }
        staging
    }

    /// Adds the rows to the open transaction, or commits them.
    pub(super) fn commit(&self, staged: &mut Staged) -> Result<WriteResult> {
        // A write that reads committed rows starts from a fresh snapshot, as the plan's may be
        // stale and unpinned.
        let checks_keys = self.appends_to().is_some_and(|table| table.has_key());
        let widens = self
            .appends_to()
            .is_some_and(|it| staged.definition.widened_since(it).next().is_some());
        let reads =
            self.options.replace.is_some() || (checks_keys || widens) && !self.work.is_pinned();
        self.commit_from((!reads).then(|| self.work.clone()), staged)
    }

    /// As [`commit`](Self::commit), for a few rows that were staged right after the plan's
    /// snapshot. A pin would cost more than looking up their keys, so they try without one.
    pub(super) fn commit_flat(&self, staged: &mut Staged) -> Result<WriteResult> {
        let only_looks_up =
            self.options.replace.is_none() || self.options.upserts_by_key(&staged.definition);
        let is_quick = only_looks_up && self.session.isolation() != Isolation::Serializable;
        let first = is_quick.then(|| self.work.clone());
        if self.options.merge.is_none() {
            return self.commit_from(first, staged);
        }
        let statement = |work: &mut Workspace| merge_whole_rows(work, &self.options, staged);
        Ok(run_due(self.store(), self.session.change(first, OnConflict::Retry, statement)?))
    }

    fn commit_from(&self, first: Option<Workspace>, staged: &mut Staged) -> Result<WriteResult> {
        // At these levels an overwrite must not remove rows that it never saw, as a retry would.
        let protects_rows = self.overwrites() && self.session.isolation().keeps_snapshot();
        let on_conflict = if protects_rows { OnConflict::Fail } else { OnConflict::Retry };
        let statement = |work: &mut Workspace| apply(work, &self.options, &self.earlier, staged);
        Ok(run_due(self.store(), self.session.change(first, on_conflict, statement)?))
    }

    /// Merges rows in the open transaction, or commits the merge.
    pub(super) fn commit_merge(&self, rows: &MergeRows) -> Result<WriteResult> {
        execute(&self.session, |work| rows.apply(work, &self.options))
    }

    /// The columns that must not be null in a text input, though the input's own types allow it.
    pub(crate) fn required_columns(&self) -> Result<Vec<String>> {
        let mut names = match (&self.options.merge, self.appends_to()) {
            (Some(merge), Some(table)) => merge.required_columns(table)?,
            (_, Some(table)) => table.names_of(&table.properties.primary_key),
            (_, None) => self.options.primary_key.clone().unwrap_or_default(),
        };
        let declared = self.options.types.iter().flat_map(|types| types.fields());
        names.extend(declared.filter(|it| !it.is_nullable()).map(|it| it.name().clone()));
        Ok(names)
    }

    pub(super) fn session(&self) -> &Session {
        &self.session
    }

    /// Turns this plan into an append, for the rest of a write whose last commit created or
    /// overwrote the partitions `touched`.
    pub(super) fn resume(&mut self, touched: BTreeSet<PartitionKey>) -> Result<()> {
        (self.options.mode, self.earlier.exist) = (Some(SaveMode::Append), true);
        self.earlier.partitions.extend(touched);
        self.work = self.session.read_unpinned(|work| Ok(work.clone()))?;
        self.existing = self.work.definition(&self.options.table);
        Ok(())
    }

    /// The definition to write for. `input` is `None` if the input did not say what its columns
    /// are, in which case it has no rows either.
    pub(super) fn definition(&self, input: Option<&SchemaRef>) -> Result<Arc<Definition>> {
        let definition = match (self.appends_to(), input) {
            (Some(table), Some(input)) if self.options.merges_schema => {
                let input = stored_schema(&self.with_keys(&self.with_declared_types(input)?))?;
                let needed =
                    needed_columns(&RecordBatch::new_empty(input), &table.schema(), Drift::Any);
                let wider = with_columns_of(table, &Schema::new(needed))?;
                self.check_wider(&wider).map(|()| wider)?
            }
            (Some(table), _) => table.clone(),
            (None, _) => self.new_definition(input)?,
        };
        check_key(&self.options, &definition)?;
        check_replace(&self.options, &definition)?;
        check_partitioned(&self.options, &definition)?;
        Ok(definition)
    }

    fn new_definition(&self, input: Option<&SchemaRef>) -> Result<Arc<Definition>> {
        let old = self.existing.as_ref();
        let schema = input.cloned().or_else(|| self.existing_columns()).ok_or_else(|| {
            Error::invalid("the input is empty, so a new table needs its columns from a schema")
        })?;
        define(
            &self.options,
            old.map_or(&self.options.table, |old| &old.name),
            &self.with_keys(&self.with_declared_types(&schema)?),
        )
    }

    /// The input's columns, and then the partitioner's.
    fn with_keys(&self, input: &Schema) -> Schema {
        let keys = self.options.partitioner.iter().flat_map(|it| it.keys.fields());
        Schema::new(Vec::from_iter(input.fields().iter().chain(keys).cloned()))
    }
}
