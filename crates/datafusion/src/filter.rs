//! Translates DataFusion's filters to tablehold's, where both are sure to select the same rows.
//!
//! Comparisons of floats are not translated, as DataFusion orders NaN and -0.0 in its own way. Nor
//! are arithmetic and `ILIKE`. DataFusion applies those filters itself.

use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::logical_expr::{BinaryExpr, Expr, Like, Operator};
use tablehold::{Scalar, col, lit};

/// The deepest filter to translate. One level may become two in tablehold, whose limit is 64.
const MAX_DEPTH: usize = 24;

/// The longest `IN` list to translate. tablehold compares with each value in turn, so DataFusion's
/// hash table is faster for long lists.
const MAX_LIST_VALUES: usize = 256;

pub(crate) fn translate(filter: &Expr, table: &Schema) -> Option<tablehold::Expr> {
    condition(filter, table, MAX_DEPTH)
}

fn condition(filter: &Expr, table: &Schema, depth: usize) -> Option<tablehold::Expr> {
    let inner = |filter: &Expr| condition(filter, table, depth.checked_sub(1)?);
    let negated = |is_negated: bool, it: tablehold::Expr| if is_negated { !it } else { it };
    Some(match filter {
        Expr::Column(_) => column(filter, table).filter(|it| *it.1 == DataType::Boolean)?.0,
        Expr::Not(filter) => !inner(filter)?,
        Expr::IsNull(value) => column(value, table)?.0.is_null(),
        Expr::IsNotNull(value) => column(value, table)?.0.is_not_null(),
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => match op {
            Operator::And => inner(left)?.and(inner(right)?),
            Operator::Or => inner(left)?.or(inner(right)?),
            _ => compare(left, *op, right, table)
                .or_else(|| compare(right, op.swap()?, left, table))?,
        },
        Expr::InList(list) if (1..=MAX_LIST_VALUES).contains(&list.list.len()) => {
            let (column, data_type) = column(&list.expr, table)?;
            let values = list.list.iter().map(|value| constant(value, data_type));
            negated(list.negated, column.is_in(values.collect::<Option<Vec<_>>>()?))
        }
        Expr::Like(like @ Like { escape_char: None | Some('\\'), case_insensitive: false, .. }) => {
            let (column, data_type) = column(&like.expr, table)?;
            let Scalar::String(pattern) = constant(&like.pattern, data_type)? else { return None };
            negated(like.negated, column.like(pattern))
        }
        _ => return None,
    })
}

fn compare(left: &Expr, op: Operator, right: &Expr, table: &Schema) -> Option<tablehold::Expr> {
    let (column, data_type) = column(left, table)?;
    let value = lit(constant(right, data_type)?);
    Some(match op {
        Operator::Eq => column.eq(value),
        Operator::NotEq => column.ne(value),
        Operator::Lt => column.lt(value),
        Operator::LtEq => column.le(value),
        Operator::Gt => column.gt(value),
        Operator::GtEq => column.ge(value),
        _ => return None,
    })
}

fn column<'a>(value: &Expr, table: &'a Schema) -> Option<(tablehold::Expr, &'a DataType)> {
    let Expr::Column(column) = value else { return None };
    Some((col(&column.name), table.field_with_name(&column.name).ok()?.data_type()))
}

/// A constant of exactly a column's type.
fn constant(value: &Expr, data_type: &DataType) -> Option<Scalar> {
    let Expr::Literal(value, _) = value else { return None };
    if value.data_type() != *data_type || data_type.is_floating() {
        return None;
    }
    Scalar::from_array(&value.to_array().ok()?, 0)
}
