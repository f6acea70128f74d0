//! The rules that rewrite every expression of a plan, around DataFusion's coercion of types.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::functions::math::expr_fn::round;
use datafusion::logical_expr::expr::{InSubquery, SetComparison};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{
    BinaryExpr, Cast, Expr, LogicalPlan, LogicalPlanBuilder, TryCast, Values, cast,
};
use datafusion::optimizer::AnalyzerRule;

use super::kernels::{Kernel, UUID};
use super::operands::{for_arithmetic, for_choice, for_comparison, text_as, to_float, type_of};
use super::overflow::checked;
use crate::query::types::WRITTEN_CAST;

/// The functions that give one of their arguments, or a list of them.
const CHOOSING: [&str; 7] =
    ["coalesce", "nvl", "nvl2", "nullif", "greatest", "least", "make_array"];

#[derive(Debug)]
pub(super) enum Rewrite {
    /// Operands are made to agree, and casts convert as a filter's do.
    BeforeCoercion,
    /// Arithmetic fails instead of wrapping around.
    AfterCoercion,
}

impl AnalyzerRule for Rewrite {
    fn name(&self) -> &str {
        "tablehold"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        Ok(plan.transform_up_with_subqueries(|node| self.in_node(node).map(Transformed::yes))?.data)
    }
}

impl Rewrite {
    fn in_node(&self, mut node: LogicalPlan) -> Result<LogicalPlan> {
        let (schema, names) = (merge_schema(&node.inputs()), NamePreserver::new(&node));
        match (self, &mut node) {
            (Rewrite::BeforeCoercion, LogicalPlan::Union(union)) => in_union(&mut union.inputs)?,
            (Rewrite::BeforeCoercion, LogicalPlan::Values(values))
                if values.schema.fields().iter().any(|it| it.data_type().is_decimal()) =>
            {
                node = in_values(values)?;
            }
            (Rewrite::BeforeCoercion, LogicalPlan::Join(join)) => {
                for (left, right) in &mut join.on {
                    for_choice(vec![left, right], &schema);
                }
            }
            _ => {}
        }
        let in_expr = |mut expr| {
            match self {
                Rewrite::BeforeCoercion => before_coercion(&mut expr, &schema)?,
                Rewrite::AfterCoercion => expr = checked(expr, &schema),
            }
            Ok(Transformed::yes(expr))
        };
        let rewritten = node.map_expressions(|expr| {
            let name = names.save(&expr);
            Ok(expr.transform_up(in_expr)?.update_data(|expr| name.restore(expr)))
        });
        rewritten?.data.recompute_schema()
    }
}

fn before_coercion(expr: &mut Expr, schema: &DFSchema) -> Result<()> {
    match expr {
        Expr::Cast(Cast { expr: value, field }) => {
            before_cast(value, field.data_type(), Kernel::TextToUuid, schema)
        }
        Expr::TryCast(TryCast { expr: value, field }) => {
            before_cast(value, field.data_type(), Kernel::TryTextToUuid, schema);
        }
        // A parameter had no value yet when its operator was planned.
        Expr::BinaryExpr(BinaryExpr { left, op, right })
            if op.swap().is_some() && !op.is_numerical_operators() =>
        {
            for_comparison(vec![left, right], schema);
        }
        Expr::BinaryExpr(BinaryExpr { left, op, right }) if op.is_numerical_operators() => {
            for_arithmetic(vec![left, right], schema);
        }
        Expr::Between(it) => for_comparison(vec![&mut it.expr, &mut it.low, &mut it.high], schema),
        Expr::InList(it) => {
            for_comparison([&mut *it.expr].into_iter().chain(&mut it.list).collect(), schema)
        }
        Expr::ScalarFunction(it) if CHOOSING.contains(&it.name()) => {
            for_choice(it.args.iter_mut().collect(), schema)
        }
        Expr::Case(it) => {
            let branches =
                it.when_then_expr.iter_mut().map(|(when, then)| (&mut **when, &mut **then));
            let (whens, thens): (Vec<_>, Vec<_>) = branches.unzip();
            for_comparison(it.expr.as_deref_mut().into_iter().chain(whens).collect(), schema);
            for_choice(thens.into_iter().chain(it.else_expr.as_deref_mut()).collect(), schema);
        }
        Expr::InSubquery(InSubquery { expr, subquery, .. })
        | Expr::SetComparison(SetComparison { expr, subquery, .. }) => {
            let (own, listed) = (type_of(expr, schema), &mut subquery.subquery);
            *listed = with_floats(listed, &[own.is_floating()])?;
            let listed = listed.schema().field(0).data_type();
            if own.is_decimal() && listed.is_floating() {
                to_float(expr, listed);
            }
        }
        _ => {}
    }
    Ok(())
}

/// A cast to an integer rounds. Durations and UUIDs have the text that they have in CSV.
fn before_cast(value: &mut Expr, to: &DataType, read_uuid: Kernel, schema: &DFSchema) {
    let from = type_of(value, schema);
    if (from.is_floating() || from.is_decimal()) && to.is_integer() {
        *value = round(vec![value.clone()]);
    } else if from == UUID && to.is_string() {
        *value = Kernel::UuidToText.call(vec![value.clone()]);
    } else if from.is_string() && *to == UUID {
        *value = read_uuid.call(vec![value.clone()]);
    } else if let DataType::Duration(_) | DataType::Timestamp(..) = to
        && let Some(read) = text_as(value, to)
    {
        *value = read;
    }
}

/// Undoes the casts by which DataFusion has made the floats of a `VALUES` column decimals.
fn in_values(values: &Values) -> Result<LogicalPlan> {
    let (mut rows, no_columns) = (values.values.clone(), DFSchema::empty());
    for position in 0..values.schema.fields().len() {
        let uncast = |cell: &Expr| match cell {
            Expr::Cast(Cast { expr, field }) if field.name() != WRITTEN_CAST => Expr::clone(expr),
            other => other.clone(),
        };
        let cells = Vec::from_iter(rows.iter().map(|row| uncast(&row[position])));
        let has =
            |test: fn(&DataType) -> bool| cells.iter().any(|it| test(&type_of(it, &no_columns)));
        if has(DataType::is_floating) && has(DataType::is_decimal) {
            for (row, mut cell) in rows.iter_mut().zip(cells) {
                to_float(&mut cell, &DataType::Float64);
                row[position] = cell;
            }
        }
    }
    LogicalPlanBuilder::values(rows)?.build()
}

/// Makes a column a float in every input of a union, if it is one in any.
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
