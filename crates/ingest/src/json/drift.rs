//! Widening the known type of a column, so that it holds more JSON values.

use arrow_schema::{DataType, Field};
use serde_json::value::RawValue;
use tablehold_expr::{
    folded, inner_fields, list_of, map_of, stored_field, type_for_text, wider_type,
};

use super::value::Value;
use crate::text::Syntax;

/// The wider type that a value's numbers and times need, if they need one.
pub(super) fn type_for_value(own: &DataType, raw: &RawValue, syntax: &Syntax) -> Option<DataType> {
    let widest = |own: &Field, values: &mut dyn Iterator<Item = &RawValue>| {
        values.fold(None, |wider: Option<DataType>, value| {
            type_for_value(wider.as_ref().unwrap_or(own.data_type()), value, syntax).or(wider)
        })
    };
    match (own, Value::of(raw).ok()?) {
        (DataType::List(item), Value::Array(items)) => {
            Some(list_of(widest(item, &mut items.into_iter())?, item.is_nullable()))
        }
        (DataType::Map(..), Value::Object(members)) if let [key, value] = inner_fields(own) => {
            let wider = widest(value, &mut members.into_iter().map(|(_, value)| value))?;
            Some(map_of(key.data_type().clone(), wider, value.is_nullable()))
        }
        (DataType::Struct(fields), Value::Object(members)) => {
            let wider = members.iter().filter_map(|(key, value)| {
                let field = fields.iter().find(|field| folded(field.name()) == folded(key))?;
                Some(stored_field(
                    field.name(),
                    type_for_value(field.data_type(), value, syntax)?,
                    true,
                ))
            });
            let wider = Vec::from_iter(wider);
            (!wider.is_empty()).then(|| wider_type(own, &DataType::Struct(wider.into())))
        }
        (_, Value::Number(text)) => type_for_text(own, text, syntax),
        (_, Value::String(text)) => type_for_text(own, text.trim(), syntax),
        _ => None,
    }
}

/// `own`, with the fields that its structs lack and those of `inferred` have.
pub(super) fn with_fields_of(own: &DataType, inferred: &DataType) -> DataType {
    match (own, inferred) {
        (DataType::List(item), DataType::List(other)) => {
            list_of(with_fields_of(item.data_type(), other.data_type()), item.is_nullable())
        }
        (DataType::Struct(fields), DataType::Struct(others)) => {
            let field = |other: &Field| match fields
                .iter()
                .find(|it| folded(it.name()) == folded(other.name()))
            {
                Some(own) => stored_field(
                    own.name(),
                    with_fields_of(own.data_type(), other.data_type()),
                    true,
                ),
                None => other.clone(),
            };
            wider_type(own, &DataType::Struct(others.iter().map(|it| field(it)).collect()))
        }
        _ => own.clone(),
    }
}
