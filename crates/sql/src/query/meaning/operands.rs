//! Giving the operands of one expression types that agree, by the rules of a filter.

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::{Expr, ExprSchemable, cast, lit};
use tablehold::front_end::{finest_type_of, stored_field};

use super::kernels::{Kernel, UUID};
use crate::query::convert::parse;

/// `Null` if it is not known yet, or if the expression is wrong, which DataFusion will report.
pub(super) fn type_of(expr: &Expr, schema: &DFSchema) -> DataType {
    expr.get_type(schema).unwrap_or(DataType::Null)
}

pub(super) fn for_arithmetic(mut operands: Vec<&mut Expr>, schema: &DFSchema) {
    let types = Vec::from_iter(operands.iter().map(|it| type_of(it, schema)));
    let widest_float = types.iter().filter(|it| it.is_floating()).max();
    let has_duration = types.iter().any(|it| matches!(it, DataType::Duration(_)));
    for (operand, own) in operands.iter_mut().zip(&types) {
        // DataFusion would make both decimals, which rounds the float and fails on NaN.
        if let Some(float) = widest_float.filter(|_| own.is_decimal()) {
            to_float(operand, float);
        } else if has_duration {
            to_duration(operand, own);
        }
    }
}

/// For values that one expression chooses among, as the branches of a `CASE` are.
pub(super) fn for_choice(mut operands: Vec<&mut Expr>, schema: &DFSchema) {
    let types =
        |operands: &[&mut Expr]| Vec::from_iter(operands.iter().map(|it| type_of(it, schema)));
    if let Some(typed) = types(&operands).into_iter().find(|it| !it.is_string() && !it.is_null()) {
        for operand in &mut operands {
            read_text_as(operand, &typed, schema);
        }
    }
    // DataFusion would count both in nanoseconds, which end in the year 2262.
    if let Some(timestamp) =
        types(&operands).iter().find(|it| matches!(it, DataType::Timestamp(..)))
    {
        for date in operands.iter_mut().filter(|it| type_of(it, schema) == DataType::Date32) {
            **date = cast(date.clone(), timestamp.clone());
        }
    }
    for_arithmetic(operands, schema);
}

pub(super) fn for_comparison(mut operands: Vec<&mut Expr>, schema: &DFSchema) {
    // Arrow compares intervals by their months, then their days, and only then their hours.
    for operand in &mut operands {
        let own = type_of(operand, schema);
        to_duration(operand, &own);
    }
    for_choice(operands, schema);
}

/// A constant becomes the nearest value of the type `float`. Anything else becomes a `float64`.
pub(super) fn to_float(decimal: &mut Expr, float: &DataType) {
    let nearest = |value: &ScalarValue| value.cast_to(&DataType::Utf8)?.cast_to(float);
    *decimal = match &*decimal {
        Expr::Literal(value, _) if let Ok(float) = nearest(value) => lit(float),
        other => cast(other.clone(), DataType::Float64),
    };
}

fn to_duration(value: &mut Expr, own: &DataType) {
    if matches!(own, DataType::Interval(_)) {
        *value = Kernel::IntervalToDuration.call(vec![value.clone()]);
    }
}

/// Reads a text constant as CSV would be read, or else as a type that is finer than `wanted`. Only
/// a UUID is also read from a column of text.
pub(super) fn read_text_as(value: &mut Expr, wanted: &DataType, schema: &DFSchema) {
    if *wanted == UUID && type_of(value, schema).is_string() {
        *value = Kernel::TextToUuid.call(vec![value.clone()]);
    }
    let finer = match wanted {
        number if number.is_numeric() => DataType::Float64,
        DataType::Date32 => DataType::Timestamp(TimeUnit::Microsecond, None),
        DataType::Timestamp(..) | DataType::Duration(_) => wanted.clone(),
        _ => return,
    };
    if let Some(read) = [wanted, &finer].into_iter().find_map(|to| text_as(value, to)) {
        *value = read;
    }
}

/// The value of a text constant, if it is one of a type that a table can have.
pub(super) fn text_as(value: &Expr, to: &DataType) -> Option<Expr> {
    let Expr::Literal(text @ ScalarValue::Utf8(Some(_)), _) = value else { return None };
    let stored = finest_type_of(&stored_field("", to.clone(), true)).ok()?;
    ScalarValue::try_from_array(&parse(&text.to_array().ok()?, &stored).ok()?, 0).ok().map(lit)
}
