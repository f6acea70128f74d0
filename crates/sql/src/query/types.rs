//! SQL's names of types mean what they mean in a table's schema.

use std::convert::Infallible;
use std::mem;
use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::arrow::datatypes::{Field, FieldRef};
use datafusion::logical_expr::planner::TypePlanner;
use datafusion::sql::sqlparser::ast::{
    CastKind, DataType, Expr, Query, TimezoneInfo, Value, visit_expressions_mut,
};

use crate::error::Result;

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
        Ok(ours.map(|field| Arc::new(Field::new("", field.data_type().clone(), true))))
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
