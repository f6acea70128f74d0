//! How a write changes its table's columns to fit its input.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Schema, SchemaRef};
use foldhash::HashSet;
use tablehold_expr::{finest_type_of, fold_name, has_nanoseconds, has_type};
use tablehold_ingest::{BadInput, KnownTypes, spell};
use tablehold_manifest::Definition;

use super::plan::Plan;
use super::sink::Sink;
use crate::common::Result;
use crate::stage::{Drift, has_only_nulls, needed_columns, with_columns_of};
use crate::store::Site;

impl Plan {
    /// `None` if the columns are fixed.
    fn drift(&self) -> Option<Drift> {
        match (self.options.merges_schema, self.appends_to()) {
            (true, _) => Some(Drift::Any),
            (false, None) => Some(Drift::Nanoseconds),
            (false, Some(_)) => None,
        }
    }

    /// Whether the caller gave this column a type without nanoseconds.
    fn rules_out_nanoseconds(&self, column: &str) -> bool {
        let declared =
            self.options.types.iter().chain(&self.options.schema).flat_map(|it| it.fields());
        let declared = declared.into_iter().find(|it| fold_name(it.name()) == fold_name(column));
        declared
            .is_some_and(|it| finest_type_of(it).is_ok_and(|it| !has_type(&it, &has_nanoseconds)))
    }

    /// The types of `columns` for a text input. If the append may change them, a text column that
    /// has only nulls is left to inference.
    pub(super) fn known_types(&self, columns: SchemaRef) -> Result<KnownTypes> {
        let mut known = KnownTypes::fixed(columns);
        let declared = self
            .options
            .types
            .as_ref()
            .map(|it| tablehold_ingest::stored_schema(it))
            .transpose()?;
        let declared = declared.map(|it| it.fields().to_vec()).unwrap_or_default();
        let drifts = self.options.merges_schema && self.appends_to().is_some();
        let mut unknown = if drifts { self.empty_text_columns()? } else { HashSet::default() };
        unknown.extend(declared.iter().map(|field| fold_name(field.name())));
        let own = known.fixed.fields().iter().filter(|it| !unknown.contains(&fold_name(it.name())));
        let own = Vec::from_iter(own.cloned());
        let (fixed, widening) =
            if drifts { (declared, own) } else { ([own, declared].concat(), Vec::new()) };
        (known.fixed, known.widening) = (Schema::new(fixed).into(), Schema::new(widening).into());
        Ok(known)
    }

    fn empty_text_columns(&self) -> Result<HashSet<String>> {
        self.session().read(None, |work| {
            let (site, mut names) = (Site::from(work.store()), HashSet::default());
            let Ok(table) = work.view(&self.options.table) else { return Ok(names) };
            let definition = table.definition();
            let is_layout = |id| {
                definition.sharding.key().contains(&id)
                    || definition.partition_by.iter().any(|it| it.column() == id)
            };
            for column in definition.columns.iter().filter(|it| it.data_type == DataType::Utf8) {
                if column.nullable
                    && !is_layout(column.id)
                    && has_only_nulls(&site, &table, column)?
                {
                    names.insert(fold_name(&column.name));
                }
            }
            Ok(names)
        })
    }

    /// Fails early if the table's rows do not allow `wider`. The commit checks them again.
    pub(super) fn check_wider(&self, wider: &Definition) -> Result<()> {
        let Some(planned) = self.appends_to().filter(|it| wider.widened_since(it).next().is_some())
        else {
            return Ok(());
        };
        self.session().read(None, |work| match work.view(&self.options.table) {
            Ok(table) if table.definition() == planned => work.check_widening(&table, wider),
            _ => Ok(()),
        })
    }

    /// An input's columns, with the types that the caller gave for some of them.
    pub(super) fn with_declared_types(&self, input: &Schema) -> Result<Schema> {
        let mut fields = input.fields().to_vec();
        for declared in self.options.types.iter().flat_map(|types| types.fields()) {
            let Some(field) =
                fields.iter_mut().find(|it| fold_name(it.name()) == fold_name(declared.name()))
            else {
                let names =
                    tablehold_expr::list_names(input.fields().iter().map(|it| it.name().as_str()));
                let reason =
                    format!("{} names it, and the columns are {names}", spell::name("types"));
                return Err(BadInput::in_column(declared.name(), reason).into());
            };
            let nullable = declared.is_nullable() && field.is_nullable();
            *field =
                declared.as_ref().clone().with_name(field.name()).with_nullable(nullable).into();
        }
        Ok(Schema::new(fields))
    }
}

impl Sink {
    /// Gives the open sink the columns and types that a batch needs, as far as the write may. The
    /// batch's buffers have been checked.
    pub(crate) fn make_room_for(&mut self, batch: &RecordBatch) -> Result<()> {
        let Some(drift) = self.plan.drift() else { return Ok(()) };
        let mut needed = needed_columns(batch, self.columns(), drift);
        needed.retain(|it| drift == Drift::Any || !self.plan.rules_out_nanoseconds(it.name()));
        if needed.is_empty() { Ok(()) } else { self.grow(&Schema::new(needed)) }
    }

    /// Adds the columns of `wanted` that the open sink lacks, and widens the others to their types.
    pub(crate) fn grow(&mut self, wanted: &Schema) -> Result<()> {
        let wider = with_columns_of(self.definition(), wanted)?;
        if Arc::ptr_eq(&wider, self.definition()) {
            return Ok(());
        }
        self.plan.check_wider(&wider)?;
        self.reopen(wider)
    }
}
