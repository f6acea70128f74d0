//! Schema drift: the wider types that some rows need, and whether a table's rows allow them.
//!
//! A type is widened only if a value needs it. So rows that fit their table never change it,
//! whatever their own types are.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::{DataType, Field, Schema};
use tablehold_expr::{
    Expr, ROW_ID, Syntax, Widening, col, finest_type_of, fold_name, folded, has_nanoseconds,
    has_type, inner_fields, list_of, map_of, stored_field, stored_type_of, type_for_text,
    type_name, widen_exactly, widening, wider_type,
};
use tablehold_ingest::BadInput;
use tablehold_manifest::{Column, Definition, Table};

use super::marks::InputMark;
use super::{conform, values};
use crate::common::Result;
use crate::query::{Query, Selection};
use crate::store::Site;

/// How far a write may change the columns that it was planned for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Drift {
    /// Timestamps and durations gain nanoseconds, which Arrow's type does not say that they need.
    Nanoseconds,
    /// Columns and fields are added, and types are widened.
    Any,
}

/// The columns of `batch` that `table` lacks or has too narrow, each with the type that it needs.
/// Values that no type can take are left for [`conform`](conform::conform) to refuse.
pub(crate) fn needed_columns(batch: &RecordBatch, table: &Schema, drift: Drift) -> Vec<Field> {
    let columns = batch.schema_ref().fields().iter().zip(batch.columns()).enumerate();
    let needed = columns.filter_map(|(at, (field, array))| {
        let finest = finest_type_of(field).ok()?;
        let is_fine = has_type(&finest, &has_nanoseconds);
        let is_named = |own: &&Arc<Field>| folded(own.name()) == folded(field.name());
        let own = table
            .fields()
            .get(at)
            .filter(is_named)
            .or_else(|| table.fields().iter().find(is_named));
        let (own, is_new) = match (own, drift) {
            (_, Drift::Nanoseconds) if !is_fine => return None,
            (Some(own), _) if *own.data_type() == finest => return None,
            (Some(own), _) => (own.data_type().clone(), false),
            (None, Drift::Any) if fold_name(field.name()) != ROW_ID => {
                (stored_type_of(field).ok()?, true)
            }
            (None, _) => return None,
        };
        let needs = Needs { drift, is_untyped: is_untyped(field) };
        let values = conform::convert(array, field, &finest, "").ok();
        let wider =
            values.zip(stored_type_of(field).ok()).map(|(it, plain)| needs.of(&it, &plain, &own));
        let wider = wider.unwrap_or_else(|| own.clone());
        (is_new || wider != own).then(|| stored_field(field.name(), wider, true))
    });
    needed.collect()
}

#[derive(Clone, Copy)]
struct Needs {
    drift: Drift,
    is_untyped: bool,
}

impl Needs {
    /// The widening of `own` that holds `values`. They have their finest stored type, and `plain`
    /// is that type without the nanoseconds that only their unit suggests.
    fn of(self, values: &ArrayRef, plain: &DataType, own: &DataType) -> DataType {
        let inner = |at: usize, values: &ArrayRef| {
            let own = &inner_fields(own)[at];
            (
                self.of(values, inner_fields(plain)[at].data_type(), own.data_type()),
                own.is_nullable(),
            )
        };
        match (own, plain) {
            (DataType::List(_), DataType::List(_)) => {
                let (item, nullable) = inner(0, values.as_list::<i32>().values());
                list_of(item, nullable)
            }
            (DataType::Map(..), DataType::Map(..)) => {
                let (value, nullable) = inner(1, values.as_map().values());
                map_of(inner(0, values.as_map().keys()).0, value, nullable)
            }
            (DataType::Struct(fields), DataType::Struct(given)) => {
                let needed =
                    given.iter().zip(values.as_struct().columns()).filter_map(|(given, values)| {
                        let own =
                            fields.iter().find(|it| folded(it.name()) == folded(given.name()));
                        let own = own.or((self.drift == Drift::Any).then_some(given))?;
                        Some(stored_field(
                            given.name(),
                            self.of(values, given.data_type(), own.data_type()),
                            true,
                        ))
                    });
                wider_type(own, &DataType::Struct(needed.collect()))
            }
            _ if values.null_count() == values.len() => own.clone(),
            (DataType::Utf8, _) if self.drift == Drift::Any && plain != own => {
                self.of(values, plain, plain)
            }
            _ if values::convert(values, own, self.is_untyped).is_ok() => own.clone(),
            (DataType::Timestamp(..) | DataType::Duration(_), _) => {
                wider_type(own, values.data_type())
            }
            _ if self.drift == Drift::Nanoseconds => own.clone(),
            // The type of a float, or of Python's decimals, says nothing of their digits.
            (
                DataType::Decimal128(..),
                DataType::Float32 | DataType::Float64 | DataType::Decimal128(38, _),
            ) => by_digits(values, own),
            _ => wider_type(own, plain),
        }
    }
}

fn by_digits(numbers: &ArrayRef, own: &DataType) -> DataType {
    let Ok(texts) = values::cast_strictly(numbers, &DataType::Utf8) else { return own.clone() };
    let widen = |own: DataType, text| type_for_text(&own, text, &Syntax::default()).unwrap_or(own);
    texts.as_string::<i32>().iter().flatten().fold(own.clone(), widen)
}

fn is_untyped(field: &Field) -> bool {
    InputMark::Untyped.is_on(field)
        || inner_fields(field.data_type()).iter().any(|it| is_untyped(it))
}

/// Fails unless each value of `table` stays the same under `new`, a later definition of it. The
/// caller has pinned the table.
pub(crate) fn check_widening(site: &Site, table: &Table, new: &Definition) -> Result<()> {
    for (old, new) in new.widened_since(table.definition()) {
        if widening(&old.data_type, &new.data_type) == Some(Widening::Always) {
            continue;
        }
        let doubtful = match doubtful_values(old, &new.data_type) {
            Some(condition) => Selection::matching(&condition, table.definition())?,
            None => Arc::default(),
        };
        let query =
            Query { columns: vec![old.clone()], locates: false, ..Query::new(site.clone(), table) };
        for found in query.select(&doubtful).run() {
            widen_exactly(found?.rows.column(0), &new.data_type).map_err(|reason| {
                let (from, to) = (type_name(&old.data_type), type_name(&new.data_type));
                BadInput::in_column(
                    &new.name,
                    format!("it is {from} in the table, and cannot become {to}: {reason}"),
                )
            })?;
        }
    }
    Ok(())
}

/// A condition that holds for every value that might change, so that statistics rule most files out.
fn doubtful_values(column: &Column, to: &DataType) -> Option<Expr> {
    const MAX_EXACT_FLOAT: i64 = 1 << f64::MANTISSA_DIGITS;
    let value = || col(&column.name);
    match (&column.data_type, to) {
        (DataType::Utf8, _) => Some(value().is_not_null()),
        (_, DataType::Float64) => {
            Some(value().gt(MAX_EXACT_FLOAT).or(value().lt(-MAX_EXACT_FLOAT)))
        }
        _ => None,
    }
}

/// Whether a table has rows, and none of them has a value in this column. The caller has pinned it.
pub(crate) fn has_only_nulls(site: &Site, table: &Table, column: &Column) -> Result<bool> {
    let values = Selection::matching(&col(&column.name).is_not_null(), table.definition())?;
    let query = Query { threads: 1, ..Query::new(site.clone(), table) };
    Ok(table.rows() > 0 && query.select(&values).any()?.is_none())
}
