//! The columns of a load, as its inputs show them.
//!
//! The first input decides them. With `merge_schema` the others add theirs, and CSV and JSON each
//! keep their own inference.

use std::sync::Arc;

use arrow_schema::{Schema, SchemaRef};
use tablehold_expr::fold_name;
use tablehold_ingest::{Columns, Constants, KnownColumns, KnownTypes, TextReader, stored_schema};

use crate::common::Result;

pub(super) struct LoadColumns {
    known: KnownColumns,
    /// Whether later inputs can add columns.
    grows: bool,
    /// Empty until an input has shown its columns.
    shown: Vec<Columns>,
    /// The columns of a first Parquet or Arrow input whose type is `Null`.
    untyped: Vec<String>,
}

impl LoadColumns {
    pub(super) fn new(known: KnownColumns, grows: bool) -> LoadColumns {
        LoadColumns {
            grows: grows && matches!(known, KnownColumns::Types(_)),
            known,
            shown: Vec::new(),
            untyped: Vec::new(),
        }
    }

    /// Whether an input has shown its columns.
    pub(super) fn are_shown(&self) -> bool {
        !self.shown.is_empty()
    }

    /// Whether the next input will decide some of the types.
    pub(super) fn await_inference(&self) -> bool {
        self.shown.is_empty() && matches!(self.known, KnownColumns::Types(_))
    }

    /// The columns whose types are known before any input is read.
    pub(super) fn known(&self) -> SchemaRef {
        match &self.known {
            KnownColumns::Exactly(schema) => schema.clone(),
            KnownColumns::Types(types) => types.all().into(),
        }
    }

    /// The columns that an input should have, if they are decided.
    pub(super) fn expected(&self) -> Option<&SchemaRef> {
        match (self.shown.first(), &self.known) {
            (Some(columns), _) => Some(columns.schema()),
            (None, KnownColumns::Exactly(schema)) => Some(schema),
            (None, KnownColumns::Types(_)) => None,
        }
    }

    /// The columns for parsing a text input, which does not have those of `constants`. With
    /// `adds_columns`, they gain any that only this input has.
    pub(super) fn of_text(
        &mut self,
        reader: &mut TextReader,
        constants: &Constants,
        adds_columns: bool,
    ) -> Result<&mut Columns> {
        let own = self.shown.iter().position(|columns| columns.learns_from(reader));
        let at = match own {
            Some(at) => at,
            None if self.are_shown() && !self.grows => 0,
            None => {
                self.shown.push(Columns::new(&self.known_without(constants), reader)?);
                return Ok(self.shown.last_mut().expect("it was just added"));
            }
        };
        if adds_columns && let KnownColumns::Types(known) = &self.known_without(constants) {
            self.shown[at].add_header(known, reader);
            self.shown[at].sample(reader)?;
        }
        Ok(&mut self.shown[at])
    }

    /// The columns that the sink is opened for, if this typed input is the first.
    pub(super) fn of_batches(
        &mut self,
        input: &Schema,
        constants: &Constants,
    ) -> Result<SchemaRef> {
        let schema = match self.known_without(constants) {
            KnownColumns::Exactly(schema) => schema,
            KnownColumns::Types(_) => Arc::new(input.clone()),
        };
        if self.shown.is_empty() {
            self.shown.push(Columns::exactly(stored_schema(&schema)?));
            let untyped = schema.fields().iter().filter(|field| field.data_type().is_null());
            self.untyped = untyped.map(|field| field.name().clone()).collect();
        }
        Ok(self.shown[0].schema().clone())
    }

    pub(super) fn notices(&self) -> impl Iterator<Item = String> {
        self.shown.iter().flat_map(Columns::notices)
    }

    /// What is known of the columns that an input has itself. Earlier inputs count too.
    fn known_without(&self, constants: &Constants) -> KnownColumns {
        let KnownColumns::Types(known) = &self.known else {
            let own = self
                .known()
                .fields()
                .iter()
                .filter(|it| !constants.has(it.name()))
                .cloned()
                .collect::<Vec<_>>();
            return KnownColumns::Exactly(Schema::new(own).into());
        };
        let (all, mut widening) = (known.all(), known.widening.fields().to_vec());
        let mut names: foldhash::HashSet<_> =
            all.fields().iter().map(|it| fold_name(it.name())).collect();
        let earlier = self.shown.iter().take(1).flat_map(Columns::typed_fields);
        let earlier = earlier.filter(|field| !self.untyped.contains(field.name()));
        widening.extend(earlier.filter(|it| names.insert(fold_name(it.name()))).cloned());
        KnownColumns::Types(KnownTypes {
            fixed: known.fixed.clone(),
            widening: Schema::new(widening).into(),
            names: known.names.iter().filter(|name| !constants.has(name)).cloned().collect(),
        })
    }
}
