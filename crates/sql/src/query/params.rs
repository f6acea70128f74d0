//! Parameters. Their values go into the plan, and never into the SQL's text.

use std::collections::HashMap;
use std::ops::ControlFlow;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::sqlparser::ast::{Expr, Query, Value, ValueWithSpan, visit_expressions_mut};
use tablehold::front_end::{array_of, exactly, natural_type};
use tablehold::{Scalar, type_name};

use crate::error::{Error, Result};

/// One place that has a parameter.
pub(super) struct Use<'a> {
    name: &'a str,
    value: &'a Scalar,
}

/// Writes each use of a parameter as `$1`, `$2` and so on, so that each can have its own type.
pub(super) fn number<'a>(
    query: &mut Query,
    params: &'a HashMap<String, Scalar>,
) -> Result<Vec<Use<'a>>> {
    let mut uses = Vec::new();
    let missing = visit_expressions_mut(query, |expr| {
        if let Expr::Value(ValueWithSpan { value: Value::Placeholder(mark), .. }) = expr {
            let Some((name, value)) = params.get_key_value(&mark[1..]) else {
                return ControlFlow::Break(mark.clone());
            };
            uses.push(Use { name, value });
            *mark = format!("${}", uses.len());
        }
        ControlFlow::Continue(())
    });
    match missing {
        ControlFlow::Break(mark) => {
            Err(Error::invalid(format!("the parameter {mark} has no value")))
        }
        ControlFlow::Continue(()) => Ok(uses),
    }
}

/// Puts the values in the plan, each in the type that DataFusion has inferred for its place.
pub(super) fn bind(plan: LogicalPlan, uses: &[Use]) -> Result<LogicalPlan> {
    if uses.is_empty() {
        return Ok(plan);
    }
    let types = plan.get_parameter_types()?;
    let values = (1..).zip(uses).map(|(number, it)| {
        it.value_for(types.get(&format!("${number}")).and_then(Option::as_ref))
    });
    Ok(plan.replace_params_with_values(&values.collect::<Result<Vec<_>>>()?.into())?)
}

impl Use<'_> {
    fn value_for(&self, wanted: Option<&DataType>) -> Result<ScalarValue> {
        let own = natural_type(self.value);
        let mut types = Vec::from_iter(wanted.cloned());
        match (self.value, wanted) {
            // As in `n > 2.5`, a number need not have the type of the column beside it.
            (Scalar::String(text), Some(wanted)) if wanted.is_numeric() => {
                let places = text.split_once('.').map_or(0, |(_, fraction)| fraction.len());
                let digits = text.len().clamp(1, 38);
                types.extend([
                    DataType::Decimal128(digits as u8, places.min(digits) as i8),
                    DataType::Float64,
                ]);
            }
            (Scalar::String(_), Some(wanted)) if !wanted.is_string() && !wanted.is_null() => {}
            _ => types.push(own),
        }
        let array = types.iter().find_map(|to| array_of(&exactly(self.value, to)?, to));
        let Some(array) = array else {
            let (name, value, wanted) = (self.name, self.value.to_string(), type_name(&types[0]));
            return Err(Error::invalid(format!(
                "the parameter :{name} is {value:?}, which is not a valid {wanted}"
            )));
        };
        Ok(ScalarValue::try_from_array(&array, 0)?)
    }
}
