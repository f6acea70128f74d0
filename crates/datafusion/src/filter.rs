//! Translates DataFusion's filters to tablehold's, where both are sure to select the same rows.
//!
//! DataFusion orders NaN and -0.0 in its own way. So a comparison of floats becomes a looser filter,
//! which DataFusion checks again. It applies arithmetic and `ILIKE` alone.

use datafusion::arrow::datatypes::{DataType, Fields};
use datafusion::logical_expr::{BinaryExpr, Expr, Like, Operator};
use tablehold::{Scalar, col, lit};

/// The deepest filter to translate. One level may become two in tablehold, whose limit is 64.
const MAX_DEPTH: usize = 24;

/// A filter in tablehold's terms.
pub(crate) enum Translation {
    /// It selects the same rows.
    Exact(tablehold::Expr),
    /// It selects those rows, and perhaps others.
    Loose(tablehold::Expr),
}

pub(crate) fn translate(filter: &Expr, table: &Fields) -> Option<Translation> {
    (exact(filter, table, MAX_DEPTH).map(Translation::Exact))
        .or_else(|| loose(filter, table, MAX_DEPTH).map(Translation::Loose))
}

fn exact(filter: &Expr, table: &Fields, depth: usize) -> Option<tablehold::Expr> {
    let inner = |filter: &Expr| exact(filter, table, depth.checked_sub(1)?);
    let negated = |is_negated: bool, it: tablehold::Expr| if is_negated { !it } else { it };
    let ordered = |value: &Expr| column(value, table).filter(|it| !it.1.is_floating());
    Some(match filter {
        Expr::Not(filter) => !inner(filter)?,
        Expr::IsNull(value) => column(value, table)?.0.is_null(),
        Expr::IsNotNull(value) => column(value, table)?.0.is_not_null(),
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => match op {
            Operator::And => inner(left)?.and(inner(right)?),
            Operator::Or => inner(left)?.or(inner(right)?),
            _ => {
                let (value, op, other) = column_first(left, *op, right)?;
                let (column, data_type) = ordered(value)?;
                let same_type = ordered(other).filter(|it| it.1 == data_type && !it.1.is_nested());
                let other =
                    same_type.map(|it| it.0).or_else(|| constant(other, data_type).map(lit));
                compare(column, op, other?)?
            }
        },
        Expr::InList(list) if !list.list.is_empty() => {
            let (column, data_type) = ordered(&list.expr)?;
            let values = list.list.iter().map(|value| constant(value, data_type));
            negated(list.negated, column.is_in(values.collect::<Option<Vec<_>>>()?))
        }
        Expr::Like(like @ Like { escape_char: None | Some('\\'), case_insensitive: false, .. }) => {
            let (column, data_type) = ordered(&like.expr)?;
            let Scalar::String(pattern) = constant(&like.pattern, data_type)? else { return None };
            negated(like.negated, column.like(pattern))
        }
        other => ordered(other).filter(|it| *it.1 == DataType::Boolean)?.0,
    })
}

fn loose(filter: &Expr, table: &Fields, depth: usize) -> Option<tablehold::Expr> {
    let Expr::BinaryExpr(BinaryExpr { left, op, right }) = filter else { return None };
    let inner = |filter: &Expr| {
        let depth = depth.checked_sub(1)?;
        exact(filter, table, depth).or_else(|| loose(filter, table, depth))
    };
    match op {
        Operator::And => inner(left).into_iter().chain(inner(right)).reduce(tablehold::Expr::and),
        Operator::Or => Some(inner(left)?.or(inner(right)?)),
        _ => {
            let (value, op, other) = column_first(left, *op, right)?;
            let (column, data_type) = column(value, table)?;
            let bound = constant(other, data_type).filter(|it| match it {
                Scalar::Float32(it) => !it.is_nan(),
                Scalar::Float64(it) => !it.is_nan(),
                _ => false,
            })?;
            match op {
                Operator::Eq => Some(column.eq(bound)),
                Operator::Gt | Operator::GtEq => Some(column.ge(bound)),
                // A NaN whose sign bit is set is DataFusion's least value.
                Operator::Lt | Operator::LtEq => {
                    Some(column.clone().le(bound).or(column.eq("NaN")))
                }
                _ => None,
            }
        }
    }
}

/// A comparison with its constant on the right.
fn column_first<'a>(
    left: &'a Expr,
    op: Operator,
    right: &'a Expr,
) -> Option<(&'a Expr, Operator, &'a Expr)> {
    Some(match left {
        Expr::Literal(..) => (right, op.swap()?, left),
        _ => (left, op, right),
    })
}

fn compare(
    column: tablehold::Expr,
    op: Operator,
    value: tablehold::Expr,
) -> Option<tablehold::Expr> {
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

fn column<'a>(value: &Expr, table: &'a Fields) -> Option<(tablehold::Expr, &'a DataType)> {
    let Expr::Column(column) = value else { return None };
    Some((col(&column.name), table.find(&column.name)?.1.data_type()))
}

/// A constant of exactly a column's type.
fn constant(value: &Expr, data_type: &DataType) -> Option<Scalar> {
    let Expr::Literal(value, _) = value else { return None };
    if value.data_type() != *data_type {
        return None;
    }
    Scalar::from_array(&value.to_array().ok()?, 0)
}
