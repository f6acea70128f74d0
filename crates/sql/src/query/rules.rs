//! Where DataFusion would give a wrong value or none, these rules rewrite the plan.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::functions::math::expr_fn::round;
use datafusion::logical_expr::expr_rewriter::FunctionRewrite;
use datafusion::logical_expr::{
    BinaryExpr, Cast, Expr, ExprSchemable, LogicalPlan, Operator, TryCast,
};
use datafusion::optimizer::AnalyzerRule;
use datafusion::optimizer::analyzer::function_rewrite::ApplyFunctionRewrites;

use super::kernels::{Kernel, UUID};

/// A cast to an integer rounds, as it does in a filter. UUIDs convert to and from their text.
#[derive(Debug)]
pub(super) struct OurConversions;

impl FunctionRewrite for OurConversions {
    fn name(&self) -> &str {
        "our_conversions"
    }

    fn rewrite(
        &self,
        mut expr: Expr,
        schema: &DFSchema,
        _: &ConfigOptions,
    ) -> Result<Transformed<Expr>> {
        let type_of = |expr: &Expr| expr.get_type(schema).unwrap_or(DataType::Null);
        let parser = match expr {
            Expr::TryCast(_) => Kernel::TryTextToUuid,
            _ => Kernel::TextToUuid,
        };
        let parse_if_text = |value: &mut Expr| {
            if type_of(value).is_string() {
                *value = parser.call(vec![value.clone()]);
            }
        };
        match &mut expr {
            Expr::Cast(Cast { expr: value, field })
            | Expr::TryCast(TryCast { expr: value, field }) => {
                let (from, to) = (type_of(value), field.data_type());
                if (from.is_floating() || from.is_decimal()) && to.is_integer() {
                    **value = round(vec![Expr::clone(value)]);
                } else if from == UUID && to.is_string() {
                    **value = Kernel::UuidToText.call(vec![Expr::clone(value)]);
                } else if *to == UUID {
                    parse_if_text(value);
                }
            }
            Expr::BinaryExpr(BinaryExpr { left, op, right }) if op.swap().is_some() => {
                if type_of(left) == UUID || type_of(right) == UUID {
                    parse_if_text(left);
                    parse_if_text(right);
                }
            }
            Expr::InList(list) if type_of(&list.expr) == UUID => {
                for value in &mut list.list {
                    parse_if_text(value);
                }
            }
            _ => return Ok(Transformed::no(expr)),
        }
        Ok(Transformed::yes(expr))
    }
}

/// Integer arithmetic fails instead of wrapping around. It runs once both sides have one type.
#[derive(Debug)]
pub(super) struct CheckedIntegers;

impl AnalyzerRule for CheckedIntegers {
    fn name(&self) -> &str {
        FunctionRewrite::name(self)
    }

    fn analyze(&self, plan: LogicalPlan, config: &ConfigOptions) -> Result<LogicalPlan> {
        ApplyFunctionRewrites::new(vec![Arc::new(CheckedIntegers)]).analyze(plan, config)
    }
}

impl FunctionRewrite for CheckedIntegers {
    fn name(&self) -> &str {
        "checked_integers"
    }

    fn rewrite(
        &self,
        expr: Expr,
        schema: &DFSchema,
        _: &ConfigOptions,
    ) -> Result<Transformed<Expr>> {
        let kernel = match &expr {
            Expr::BinaryExpr(BinaryExpr { op: Operator::Plus, .. }) => Kernel::Add,
            Expr::BinaryExpr(BinaryExpr { op: Operator::Minus, .. }) => Kernel::Subtract,
            Expr::BinaryExpr(BinaryExpr { op: Operator::Multiply, .. }) => Kernel::Multiply,
            _ => return Ok(Transformed::no(expr)),
        };
        let is_integer = |side: &Expr| side.get_type(schema).is_ok_and(|it| it.is_integer());
        Ok(match expr {
            Expr::BinaryExpr(BinaryExpr { left, right, .. })
                if is_integer(&right) && is_integer(&left) =>
            {
                Transformed::yes(kernel.call(vec![*left, *right]))
            }
            other => Transformed::no(other),
        })
    }
}
