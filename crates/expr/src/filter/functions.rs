//! Binding functions, casts and the fields of structs.

use arrow_schema::DataType;

use super::bind::{Binder, Typed, constant};
use super::build::Node;
use super::cast::is_convertible;
use super::evaluate::Rows;
use super::{Bound, FilterError, Function, OnBadValue, Result};
use crate::{Scalar, finest_type_of, folded, list_names, stored_field, type_name};

impl Binder<'_> {
    pub(super) fn field(&mut self, inner: &Node, name: &str, depth: usize) -> Result<Typed> {
        let parent = self.bind(inner, depth)?;
        let missing = |has: String| {
            FilterError(format!("{} has no field {name:?}; {has}", self.describe(&parent)))
        };
        let DataType::Struct(fields) = &parent.1 else {
            return Err(missing("a column with a dot in its name goes in double quotes".into()));
        };
        let names = || fields.iter().map(|field| field.name().as_str());
        let position = (names().position(|it| it == name))
            .or_else(|| names().position(|it| folded(it) == folded(name)))
            .ok_or_else(|| missing(format!("its fields are {}", list_names(names()))))?;
        let data_type = fields[position].data_type().clone();
        Ok(Typed(Bound::Field(parent.0.into(), position), data_type))
    }

    pub(super) fn call(&mut self, function: Function, inner: &Node, depth: usize) -> Result<Typed> {
        use DataType::{Binary, Int64, List, Null, Utf8};
        let value = self.bind(inner, depth)?;
        let result = if function == Function::Length { Int64 } else { Utf8 };
        match (function, &value.1) {
            (_, Null) => constant(Scalar::Null, result),
            (_, Utf8) | (Function::Length, Binary | List(_)) => {
                let is_constant = value.is_constant();
                folded_if(is_constant, Typed(Bound::Call(function, value.0.into()), result))
            }
            _ => {
                let name = format!("{function:?}").to_uppercase();
                Err(FilterError(format!("{name} needs text, not {}", self.describe(&value))))
            }
        }
    }

    pub(super) fn concat(&mut self, parts: &[Node], depth: usize) -> Result<Typed> {
        let mut texts = Vec::new();
        for part in parts {
            let value = self.bind(part, depth)?;
            texts.push(self.convert(value, &DataType::Utf8, OnBadValue::Fail)?);
        }
        let is_constant = texts.iter().all(Typed::is_constant);
        let joined = Bound::Concat(texts.into_iter().map(|text| text.0).collect());
        folded_if(is_constant, Typed(joined, DataType::Utf8))
    }

    pub(super) fn convert(
        &self,
        value: Typed,
        to: &DataType,
        on_bad_value: OnBadValue,
    ) -> Result<Typed> {
        let stored = finest_type_of(&stored_field("", to.clone(), true));
        let to = stored.map_err(|error| FilterError(error.to_string()))?;
        if value.1 == to {
            return Ok(value);
        }
        if !is_convertible(&value.1, &to) {
            let (value, to) = (self.describe(&value), type_name(&to));
            return Err(FilterError(format!("cannot cast {value} to {to}")));
        }
        let is_constant = value.is_constant();
        folded_if(is_constant, Typed(Bound::Convert(value.0.into(), to.clone(), on_bad_value), to))
    }

    pub(super) fn round(&mut self, inner: &Node, places: u8, depth: usize) -> Result<Typed> {
        let number = self.bind(inner, depth)?;
        match number.1 {
            DataType::Float32 | DataType::Float64 => {
                let float = number.cast(&DataType::Float64);
                Ok(Typed(Bound::Round(float.into(), places), DataType::Float64))
            }
            DataType::Decimal128(_, scale) | DataType::Decimal256(_, scale)
                if i16::from(scale) > i16::from(places) =>
            {
                let shorter = DataType::Decimal256(76, places as i8);
                Ok(Typed(Bound::Round(number.0.into(), places), shorter))
            }
            ref other if other.is_numeric() || other.is_null() => Ok(number),
            _ => Err(FilterError(format!("cannot round {}", self.describe(&number)))),
        }
    }
}

impl Typed {
    pub(super) fn is_constant(&self) -> bool {
        matches!(self.0, Bound::Constant(..))
    }
}

/// Computes a function of constants now, as only a comparison with a constant can prune.
fn folded_if(is_constant: bool, typed: Typed) -> Result<Typed> {
    if !is_constant {
        return Ok(typed);
    }
    let array = Rows { columns: &[], rows: 1 }.array(&typed.0)?;
    Ok(match Scalar::from_array(&array, 0) {
        Some(value) => Typed(Bound::Constant(value, array), typed.1),
        None => typed,
    })
}
