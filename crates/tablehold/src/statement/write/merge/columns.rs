//! The columns of a merge's rows, on their way from the input to the table.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, RecordBatch, new_null_array};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use tablehold_expr::{Expr, Filter, col, fold_name, list_names, with_absent_values};
use tablehold_ingest::{BadInput, omission_mark, omitted_column, stored_schema};
use tablehold_manifest::{Column, Definition, KeyList};

use crate::common::{Error, Result};
use crate::stage::InputMark;
use crate::statement::write::merge_options::MergeOptions;

/// A slice of the input has the table's columns, an omission mark for each, and then the columns
/// that only `delete_when` reads, with their marks. A *prepared* row has one `bool` in place of
/// those last ones: whether it is a delete.
pub(super) struct MergeColumns {
    pub(super) table: Arc<Definition>,
    pub(super) key: Vec<Column>,
    pub(super) sequence: Option<Column>,
    delete_when: Option<Expr>,
    pub(super) slice: SchemaRef,
    pub(super) prepared: SchemaRef,
}

impl MergeColumns {
    /// `input` is `None` if the input has no rows, and did not say what its columns are.
    pub(super) fn new(
        options: &MergeOptions,
        table: &Arc<Definition>,
        input: Option<&Schema>,
    ) -> Result<MergeColumns> {
        let own = table.columns.iter().map(|column| column.field().with_nullable(true));
        let marks = table.columns.iter().map(|column| omission_mark(&column.name));
        let shared = Vec::from_iter(own.clone().chain(marks));

        let is_extra = |field: &&Arc<Field>| {
            table.column(field.name()).is_err()
                && omitted_column(field.name()).is_none()
                && !InputMark::Optional.is_on(field)
        };
        let extras = input.iter().flat_map(|input| input.fields()).filter(is_extra).cloned();
        let extras = stored_schema(&Schema::new(Vec::from_iter(extras)))?;
        let extras = extras.fields().iter().map(|field| Field::clone(field).with_nullable(true));
        // Without the marks, so that an error lists only columns that the user knows.
        let (named, first_extra) = (Vec::from_iter(own.chain(extras)), table.columns.len());

        let condition = options.delete_when.as_ref().filter(|_| input.is_some());
        let is_extra = |at| at >= first_extra;
        let filter = condition.map(|it| bind_untyped(it, &named, is_extra)).transpose()?;
        let is_read = |at: &usize| filter.as_ref().is_some_and(|it| it.columns().contains(at));
        if let Some(unread) = (first_extra..named.len()).find(|at| !is_read(at)) {
            let names = list_names(table.columns.iter().map(|column| column.name.as_str()));
            let reason = format!("the table has no such column; it has {names}");
            return Err(BadInput::in_column(named[unread].name(), reason).into());
        }
        // A row may leave out these columns too.
        let extras = &named[first_extra..];
        let extra_marks = extras.iter().map(|it| omission_mark(it.name()));
        let fields = Vec::from_iter(shared.iter().chain(extras).cloned().chain(extra_marks));

        let is_delete = Field::new("", DataType::Boolean, false);
        let columns = MergeColumns {
            table: table.clone(),
            key: options.key(table)?,
            sequence: options.sequence(table)?,
            delete_when: condition.map(|it| minding_omissions(it, table)),
            slice: Schema::new(fields).into(),
            prepared: Schema::new(Vec::from_iter(shared.into_iter().chain([is_delete]))).into(),
        };
        let is_given = |name: &str| {
            input.is_none_or(|it| {
                it.fields().iter().any(|it| fold_name(it.name()) == fold_name(name))
            })
        };
        match columns.key.iter().chain(&columns.sequence).find(|it| !is_given(&it.name)) {
            Some(column) => {
                Err(BadInput::in_column(&column.name, "the merge needs it, and the input lacks it")
                    .into())
            }
            None => Ok(columns),
        }
    }

    /// Turns a slice into prepared rows. This runs on any thread.
    pub(super) fn prepare(&self, slice: &RecordBatch) -> Result<RecordBatch> {
        let rows = slice.num_rows();
        for column in self.key.iter().chain(&self.sequence) {
            if self.values(slice, column).null_count() > 0 {
                return Err(BadInput::in_column(
                    &column.name,
                    "it holds a null, and the merge needs a value",
                )
                .into());
            }
        }
        let is_delete = match &self.delete_when {
            Some(condition) => self.test(condition, slice)?,
            None => BooleanArray::from(vec![false; rows]),
        };
        let mut columns = slice.columns()[..self.deletes_position()].to_vec();
        columns.push(Arc::new(is_delete));
        RecordBatch::try_new(self.prepared.clone(), columns).map_err(Error::invalid)
    }

    /// Whether `condition` is true in each row of a slice.
    fn test(&self, condition: &Expr, slice: &RecordBatch) -> Result<BooleanArray> {
        let rows = slice.num_rows();
        let is_untyped =
            |at| at >= self.deletes_position() && slice.column(at).null_count() == rows;
        let fields = Vec::from_iter(self.slice.fields().iter().map(|it| Field::clone(it)));
        let (filter, is_retyped) = match bind(condition, &fields) {
            Ok(filter) => (filter, false),
            Err(_) => (bind_untyped(condition, &fields, is_untyped)?, true),
        };
        let read = filter.columns().iter().map(|at| match is_retyped && is_untyped(*at) {
            true => new_null_array(&DataType::Null, rows),
            false => slice.column(*at).clone(),
        });
        let is_true = filter.evaluate(&Vec::from_iter(read), rows)?;
        Ok(is_true.iter().map(|it| Some(it == Some(true))).collect())
    }

    pub(super) fn values<'a>(&self, rows: &'a RecordBatch, column: &Column) -> &'a ArrayRef {
        rows.column(self.table.position(column.id))
    }

    pub(super) fn keys(&self, rows: &RecordBatch) -> KeyList {
        self.keys_by(rows, self.key.iter())
    }

    pub(super) fn keys_by<'a>(
        &self,
        rows: &RecordBatch,
        key: impl Iterator<Item = &'a Column>,
    ) -> KeyList {
        KeyList::of_arrays(&Vec::from_iter(key.map(|it| self.values(rows, it).clone())))
    }

    /// The marks of the table's columns that some of `rows` leave out, by the columns' positions.
    pub(super) fn omissions<'a>(&self, rows: &'a RecordBatch) -> Vec<(usize, &'a BooleanArray)> {
        let count = self.table.columns.len();
        let marks = rows.columns()[count..2 * count].iter().map(AsArray::as_boolean);
        marks.enumerate().filter(|(_, mark)| mark.has_true()).collect()
    }

    pub(super) fn deletes<'a>(&self, rows: &'a RecordBatch) -> &'a BooleanArray {
        rows.column(self.deletes_position()).as_boolean()
    }

    pub(super) fn deletes_position(&self) -> usize {
        2 * self.table.columns.len()
    }
}

/// Whether an omission mark is set in a row.
pub(super) fn omits(mark: &BooleanArray, row: usize) -> bool {
    mark.is_valid(row) && mark.value(row)
}

/// A column of the table that a row leaves out keeps its value, so it must not pass for null.
fn minding_omissions(condition: &Expr, table: &Definition) -> Expr {
    with_absent_values(condition.clone(), |name| {
        let mark = col(omission_mark(&table.column(name).ok()?.name).name());
        Some(mark.clone().is_not_null().and(mark))
    })
}

/// Binds a condition. If that fails, it tries again with no type for the fields that `is_untyped` names.
/// An input can only guess the type of a column that holds nothing but nulls.
fn bind_untyped(
    condition: &Expr,
    fields: &[Field],
    is_untyped: impl Fn(usize) -> bool,
) -> Result<Filter> {
    bind(condition, fields).or_else(|error| {
        let fields = fields.iter().cloned().enumerate().map(|(at, field)| match is_untyped(at) {
            true => field.with_data_type(DataType::Null),
            false => field,
        });
        bind(condition, &Vec::from_iter(fields)).map_err(|_| error)
    })
}

fn bind(condition: &Expr, fields: &[Field]) -> Result<Filter> {
    Ok(Filter::new(condition, &Schema::new(fields.to_vec()))?)
}
