//! Arithmetic that fails instead of wrapping around. Both sides have one type by now.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};

use super::kernels::Kernel;
use super::operands::type_of;
use super::total::{SAFE_DIGITS, bounded};

pub(super) fn checked(expr: Expr, schema: &DFSchema) -> Expr {
    let is_integer = |side: &Expr| type_of(side, schema).is_integer();
    match expr {
        Expr::BinaryExpr(BinaryExpr { left, op, right })
            if let Some(kernel) = kernel_of(op)
                && is_integer(&right)
                && is_integer(&left) =>
        {
            kernel.call(vec![*left, *right])
        }
        Expr::Negative(value) if is_integer(&value) => Kernel::Negate.call(vec![*value]),
        Expr::AggregateFunction(mut call) => {
            bound_total(call.func.name(), &mut call.params.args, schema);
            Expr::AggregateFunction(call)
        }
        Expr::WindowFunction(mut call) => {
            bound_total(call.fun.name(), &mut call.params.args, schema);
            Expr::WindowFunction(call)
        }
        other => other,
    }
}

fn kernel_of(op: Operator) -> Option<Kernel> {
    match op {
        Operator::Plus => Some(Kernel::Add),
        Operator::Minus => Some(Kernel::Subtract),
        Operator::Multiply => Some(Kernel::Multiply),
        _ => None,
    }
}

fn bound_total(function: &str, arguments: &mut [Expr], schema: &DFSchema) {
    if let ("sum" | "avg", [values]) = (function, arguments)
        && matches!(type_of(values, schema), DataType::Decimal128(digits, _) if digits > SAFE_DIGITS)
    {
        *values = bounded(values.clone());
    }
}
