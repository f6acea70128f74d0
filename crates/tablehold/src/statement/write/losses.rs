//! What a write loses in fitting its input to a table's columns. Each loss gets a notice.

use std::collections::{BTreeSet, HashSet};

use arrow_schema::{DataType, Field, Schema, SchemaRef};
use tablehold_expr::{UUID_EXTENSION, fold_name, type_name};
use tablehold_ingest::spell;

use crate::common::Notice;
use crate::stage::InputMark;

/// The one extension whose values mean the same without it.
const JSON_EXTENSION: &str = "arrow.json";

pub(crate) struct Losses {
    /// Whether the rows take the place of others with their keys.
    is_upsert: bool,
    last_input: Option<SchemaRef>,
    notices: Vec<Notice>,
    /// The table's columns that some of an upsert's rows lack, with their positions.
    lacking: BTreeSet<(usize, String)>,
}

impl Losses {
    pub(super) fn new(is_upsert: bool) -> Losses {
        Losses { is_upsert, last_input: None, notices: Vec::new(), lacking: BTreeSet::new() }
    }

    /// Notes the columns of some rows that are about to be fitted to `table`.
    pub(crate) fn note_columns(&mut self, input: &SchemaRef, table: &Schema) {
        if self.last_input.replace(input.clone()).is_some_and(|last| last == *input) {
            return;
        }
        for field in input.fields() {
            let name = field.name();
            if InputMark::Optional.is_on(field) && !has_column(table, name) {
                self.add(format!(
                    "the table has no column {name:?}, so that level of the index is left out; \
                     give the level the name of a column, or use {}",
                    spell::on("merge_schema")
                ));
            }
            self.note_extensions(field, name);
        }
        if self.is_upsert {
            let whole = input.fields().iter().filter(|field| !InputMark::Partial.is_on(field));
            let given: HashSet<_> = whole.map(|field| fold_name(field.name())).collect();
            self.note_lacking(table, |column| !given.contains(&fold_name(column)));
        }
    }

    /// Notes which of `table`'s columns some rows have no value for, not even a null.
    pub(crate) fn note_lacking(&mut self, table: &Schema, is_lacking: impl Fn(&str) -> bool) {
        if self.is_upsert {
            let names = table.fields().iter().map(|field| field.name()).enumerate();
            let lacking = names.filter(|(_, name)| is_lacking(name));
            self.lacking.extend(lacking.map(|(position, name)| (position, name.clone())));
        }
    }

    pub(super) fn into_notices(mut self) -> Vec<Notice> {
        if !self.lacking.is_empty() {
            let names = self.lacking.into_iter().map(|(_, name)| name);
            self.notices.push(Notice::SetToNull(names.collect()));
        }
        self.notices
    }

    fn note_extensions(&mut self, field: &Field, path: &str) {
        use DataType::*;
        if let Some(extension) =
            field.extension_type_name().filter(|it| ![JSON_EXTENSION, UUID_EXTENSION].contains(it))
        {
            return self.add(format!(
                "the column {path:?} has the type {extension:?}, which no table has; it is stored as \
                 the plain {} that lies under it",
                type_name(field.data_type())
            ));
        }
        let mut data_type = field.data_type();
        while let Dictionary(_, values) = data_type {
            data_type = values;
        }
        match data_type {
            Struct(fields) => {
                for inner in fields {
                    self.note_extensions(inner, &format!("{path}.{}", inner.name()));
                }
            }
            List(inner)
            | LargeList(inner)
            | ListView(inner)
            | LargeListView(inner)
            | FixedSizeList(inner, _)
            | Map(inner, _)
            | RunEndEncoded(_, inner) => {
                self.note_extensions(inner, path);
            }
            _ => {}
        }
    }

    fn add(&mut self, text: String) {
        let notice = Notice::Input(text);
        if !self.notices.contains(&notice) {
            self.notices.push(notice);
        }
    }
}

fn has_column(table: &Schema, name: &str) -> bool {
    table.fields().iter().any(|field| fold_name(field.name()) == fold_name(name))
}
