//! The operators whose results have another type than DataFusion would give them. They are changed
//! as they are planned, so that the rest of the query is planned with the right type.

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::{DFSchema, ScalarValue, plan_err};
use datafusion::error::Result;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::{Expr, cast};
use datafusion::sql::sqlparser::ast::BinaryOperator;

use super::operands::{for_arithmetic, for_comparison, to_float, type_of};

#[derive(Debug)]
pub(super) struct Operators;

impl ExprPlanner for Operators {
    fn plan_binary_op(
        &self,
        mut call: RawBinaryExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawBinaryExpr>> {
        use BinaryOperator::*;
        let RawBinaryExpr { op, left, right } = &mut call;
        match op {
            BitwiseXor => return plan_err!("^ is not supported; write power(a, b)"),
            Eq | NotEq | Lt | LtEq | Gt | GtEq => for_comparison(vec![left, right], schema),
            // A quotient that stayed a decimal would be cut off after four more places.
            Divide => {
                for side in [left, right] {
                    if type_of(side, schema).is_decimal() {
                        to_float(side, &DataType::Float64);
                    }
                }
            }
            Plus | Minus | Multiply | Modulo => {
                keep_time_of_day(left, right, schema);
                keep_time_of_day(right, left, schema);
                for_arithmetic(vec![left, right], schema);
            }
            _ => {}
        }
        Ok(PlannerResult::Original(call))
    }
}

/// Makes a date a timestamp, if it is moved by a time that may not be whole days.
fn keep_time_of_day(date: &mut Expr, moved_by: &Expr, schema: &DFSchema) {
    let has_time = match moved_by {
        Expr::Literal(ScalarValue::IntervalMonthDayNano(Some(it)), _) => it.nanoseconds != 0,
        other => matches!(type_of(other, schema), DataType::Interval(_) | DataType::Duration(_)),
    };
    if has_time && type_of(date, schema) == DataType::Date32 {
        *date = cast(date.clone(), DataType::Timestamp(TimeUnit::Microsecond, None));
    }
}
