//! Where a float meets a decimal, both are floats, as in a filter. DataFusion would make both
//! decimals, which rounds the float to 15 places and fails on NaN.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::FunctionRewrite;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, cast, lit};
use datafusion::optimizer::AnalyzerRule;
use datafusion::optimizer::analyzer::function_rewrite::ApplyFunctionRewrites;

/// The functions that give all their arguments one type.
const UNIFYING: [&str; 7] =
    ["coalesce", "nvl", "nvl2", "nullif", "greatest", "least", "make_array"];

/// It runs before DataFusion's own coercion.
#[derive(Debug)]
pub(super) struct FloatsWin;

impl AnalyzerRule for FloatsWin {
    fn name(&self) -> &str {
        FunctionRewrite::name(self)
    }

    fn analyze(&self, plan: LogicalPlan, config: &ConfigOptions) -> Result<LogicalPlan> {
        let plan = ApplyFunctionRewrites::new(vec![Arc::new(FloatsWin)]).analyze(plan, config)?;
        let in_node = |mut plan| {
            match &mut plan {
                LogicalPlan::Union(union) => in_union(&mut union.inputs)?,
                LogicalPlan::Join(join) => {
                    let both = join.left.schema().join(join.right.schema());
                    for (left, right) in &mut join.on {
                        unify(vec![left, right], both.as_ref().unwrap_or(&join.schema));
                    }
                }
                _ => {}
            }
            plan.recompute_schema().map(Transformed::yes)
        };
        Ok(plan.transform_up_with_subqueries(in_node)?.data)
    }
}

impl FunctionRewrite for FloatsWin {
    fn name(&self) -> &str {
        "floats_win"
    }

    fn rewrite(
        &self,
        mut expr: Expr,
        schema: &DFSchema,
        _: &ConfigOptions,
    ) -> Result<Transformed<Expr>> {
        let operands: Vec<&mut Expr> = match &mut expr {
            Expr::BinaryExpr(it) => vec![&mut it.left, &mut it.right],
            Expr::Between(it) => vec![&mut it.expr, &mut it.low, &mut it.high],
            Expr::InList(it) => it.list.iter_mut().chain([&mut *it.expr]).collect(),
            Expr::ScalarFunction(it) if UNIFYING.contains(&it.name()) => {
                it.args.iter_mut().collect()
            }
            Expr::Case(it) => {
                let (whens, thens): (Vec<_>, Vec<_>) = it
                    .when_then_expr
                    .iter_mut()
                    .map(|(when, then)| (&mut **when, &mut **then))
                    .unzip();
                unify(whens.into_iter().chain(it.expr.as_deref_mut()).collect(), schema);
                thens.into_iter().chain(it.else_expr.as_deref_mut()).collect()
            }
            Expr::InSubquery(it) => {
                let listed = it.subquery.subquery.schema().field(0).data_type().clone();
                match it.expr.get_type(schema) {
                    Ok(own) if own.is_floating() && listed.is_decimal() => {
                        it.subquery.subquery = with_floats(&it.subquery.subquery, &[true])?;
                    }
                    Ok(own) if own.is_decimal() && listed.is_floating() => {
                        to_float(&mut it.expr, &listed)
                    }
                    _ => {}
                }
                Vec::new()
            }
            _ => return Ok(Transformed::no(expr)),
        };
        unify(operands, schema);
        Ok(Transformed::yes(expr))
    }
}

fn unify(operands: Vec<&mut Expr>, schema: &DFSchema) {
    let types =
        Vec::from_iter(operands.iter().map(|it| it.get_type(schema).unwrap_or(DataType::Null)));
    let Some(widest) = types.iter().filter(|it| it.is_floating()).max() else { return };
    for (operand, own) in operands.into_iter().zip(&types) {
        if own.is_decimal() {
            to_float(operand, widest);
        }
    }
}

/// A constant becomes the nearest value of the type `beside`. Anything else becomes a `float64`.
fn to_float(decimal: &mut Expr, beside: &DataType) {
    let nearest = |value: &ScalarValue| value.cast_to(&DataType::Utf8)?.cast_to(beside);
    *decimal = match &*decimal {
        Expr::Literal(value, _) if let Ok(float) = nearest(value) => lit(float),
        other => cast(other.clone(), DataType::Float64),
    };
}

fn in_union(inputs: &mut [Arc<LogicalPlan>]) -> Result<()> {
    let is_float = |at| inputs.iter().any(|it| it.schema().field(at).data_type().is_floating());
    let floats = Vec::from_iter((0..inputs[0].schema().fields().len()).map(is_float));
    for input in inputs {
        *input = with_floats(input, &floats)?;
    }
    Ok(())
}

/// The plan with a float in place of each decimal column for which `floats` is true.
fn with_floats(plan: &Arc<LogicalPlan>, floats: &[bool]) -> Result<Arc<LogicalPlan>> {
    let (mut columns, mut has_changed) = (Vec::new(), false);
    for ((table, field), is_float) in plan.schema().iter().zip(floats) {
        let mut column = Expr::from((table, field));
        if *is_float && field.data_type().is_decimal() {
            column = cast(column, DataType::Float64).alias_qualified(table.cloned(), field.name());
            has_changed = true;
        }
        columns.push(column);
    }
    if !has_changed {
        return Ok(plan.clone());
    }
    Ok(Arc::new(LogicalPlanBuilder::from(plan.clone()).project(columns)?.build()?))
}
