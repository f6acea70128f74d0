//! SQL's names of types mean what they mean in a table's schema.

use std::convert::Infallible;
use std::mem;
use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::arrow::datatypes::{Field, FieldRef};
use datafusion::logical_expr::planner::TypePlanner;
use datafusion::sql::sqlparser::ast::FunctionArg::Unnamed;
use datafusion::sql::sqlparser::ast::FunctionArgExpr::Expr as Argument;
use datafusion::sql::sqlparser::ast::{
    CaseWhen, CastKind, DataType, Expr, Function, FunctionArguments, Query, TimezoneInfo, Value,
    visit_expressions_mut,
};

use crate::error::Result;
use crate::tree;

/// The name of the field of a cast that the user wrote. The casts that DataFusion adds have none.
pub(super) const WRITTEN_CAST: &str = "cast";

/// A column of this type that may be null.
pub(crate) fn field_of(name: &str, data_type: &DataType) -> Result<Field> {
    let quoted = name.replace('"', "\"\"");
    Ok(tablehold::parse_schema(&format!("\"{quoted}\" {data_type}"))?.field(0).clone())
}

#[derive(Debug)]
pub(super) struct OurTypes;

impl TypePlanner for OurTypes {
    /// Leaves to DataFusion the types that only it knows, and `interval`, which can count months.
    fn plan_type_field(&self, data_type: &DataType) -> datafusion::error::Result<Option<FieldRef>> {
        let ours = field_of("value", data_type).ok();
        let ours = ours.filter(|_| !matches!(data_type, DataType::Interval { .. }));
        Ok(ours.map(|field| Arc::new(Field::new(WRITTEN_CAST, field.data_type().clone(), true))))
    }
}

/// Gives a type to the values that DataFusion would give another. A number with an exponent is a
/// float, and the present time has the microseconds that `timestamptz` and `time` hold.
pub(super) fn cast_constants(query: &mut Query) {
    let ControlFlow::<Infallible>::Continue(()) = visit_expressions_mut(query, |expr| {
        let data_type = match expr {
            Expr::Value(constant) => match &constant.value {
                Value::Number(digits, _) if digits.contains(['e', 'E']) => {
                    constant.value = Value::SingleQuotedString(digits.clone());
                    DataType::Float64
                }
                _ => return ControlFlow::Continue(()),
            },
            Expr::Function(function) => match function.name.to_string().to_lowercase().as_str() {
                "now" | "current_timestamp" => DataType::Timestamp(None, TimezoneInfo::Tz),
                "current_time" => DataType::Time(None, TimezoneInfo::None),
                _ => return ControlFlow::Continue(()),
            },
            _ => return ControlFlow::Continue(()),
        };
        let value = mem::replace(expr, Expr::value(Value::Null));
        *expr = Expr::Cast { kind: CastKind::Cast, expr: value.into(), data_type, format: None };
        ControlFlow::Continue(())
    });
}

/// Writes `coalesce(day, '2026-03-04')` as a `CASE`. DataFusion would refuse the call before the
/// text could be read as a date.
pub(super) fn expand_coalesce(query: &mut Query) {
    let ControlFlow::<Infallible>::Continue(()) = visit_expressions_mut(query, |expr| {
        if let Expr::Function(Function { name, args: FunctionArguments::List(list), .. }) = expr
            && name.to_string().eq_ignore_ascii_case("coalesce")
            && let [Unnamed(Argument(value)), Unnamed(Argument(Expr::Value(text)))] = &list.args[..]
            && matches!(
                (value, &text.value),
                (Expr::Identifier(_) | Expr::CompoundIdentifier(_), Value::SingleQuotedString(_))
            )
        {
            let is_known = CaseWhen {
                condition: Expr::IsNotNull(value.clone().into()),
                result: value.clone(),
            };
            *expr = tree::case(vec![is_known], Some(Expr::Value(text.clone())));
        }
        ControlFlow::Continue(())
    });
}
