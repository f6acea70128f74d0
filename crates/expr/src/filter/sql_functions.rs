//! Calls and casts, read from SQL.

use arrow_schema::DataType;
use sqlparser::ast::{self, CastKind, FunctionArg, FunctionArgExpr, FunctionArguments};

use super::build::Node;
use super::{Expr, FilterError, Result};
use crate::Scalar;
use crate::schema_text::named_type;

/// The arguments of a call that has nothing else, such as `DISTINCT` or a window.
pub(super) fn plain_arguments(function: &ast::Function) -> Option<Vec<&ast::Expr>> {
    let FunctionArguments::List(list) = &function.args else { return None };
    if function.filter.is_some()
        || function.over.is_some()
        || !function.within_group.is_empty()
        || list.duplicate_treatment.is_some()
        || !list.clauses.is_empty()
    {
        return None;
    }
    let arguments = list.args.iter().map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => Some(value),
        _ => None,
    });
    arguments.collect()
}

/// A call of a function. `None` if there is no function of that name.
pub(super) fn call(name: &str, mut arguments: Vec<Expr>) -> Result<Option<Expr>> {
    let name = name.to_uppercase();
    let takes = |what: &str| Err(FilterError(format!("{name} takes {what}")));
    let of_one: fn(Expr) -> Expr = match (name.as_str(), &arguments[..]) {
        ("COALESCE" | "CONCAT", []) => return takes("at least one value"),
        ("COALESCE", _) => {
            return Ok(Some(Expr(Node::Coalesce(arguments.into_iter().map(|it| it.0).collect()))));
        }
        // Unlike `||`, it leaves nulls out.
        ("CONCAT", _) => {
            let texts = arguments.into_iter().map(|it| it.cast(DataType::Utf8).coalesce(""));
            return Ok(texts.reduce(Expr::concat));
        }
        ("ROUND", [_, Expr(Node::Constant(Scalar::Int(places)))])
            if let Ok(places) = u8::try_from(*places) =>
        {
            return Ok(Some(arguments.swap_remove(0).round(places)));
        }
        ("ROUND", [_]) => |number| number.round(0),
        ("ROUND", _) => return takes("a number, and from 0 to 255 decimal places"),
        ("LOWER", _) => Expr::lower,
        ("UPPER", _) => Expr::upper,
        ("LENGTH" | "CHAR_LENGTH", _) => Expr::length,
        _ => return Ok(None),
    };
    match <[Expr; 1]>::try_from(arguments) {
        Ok([value]) => Ok(Some(of_one(value))),
        Err(_) => takes("one value"),
    }
}

/// `CAST(value AS type)`, `value::type` or `TRY_CAST`. The types have their names in a schema.
pub(super) fn cast(value: Expr, kind: &CastKind, to: &ast::DataType) -> Result<Expr> {
    // Printing a nested type recurses with no depth limit.
    if matches!(to, ast::DataType::Array(_)) {
        return Err(FilterError("cannot cast to a list".into()));
    }
    let to = named_type(&to.to_string().to_lowercase(), 0).map_err(FilterError)?;
    Ok(match kind {
        CastKind::Cast | CastKind::DoubleColon => value.cast(to),
        CastKind::TryCast | CastKind::SafeCast => value.try_cast(to),
    })
}
