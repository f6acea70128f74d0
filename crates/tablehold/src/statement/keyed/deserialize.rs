//! Reading rows as serde structs.
//!
//! `serde_arrow` does this for whole batches, but setting it up takes longer than a look-up by key.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch};
use arrow_schema::DataType;
use serde::de::value::{self, MapDeserializer, SeqDeserializer};
use serde::de::{
    DeserializeOwned, DeserializeSeed, Deserializer, Error as _, IntoDeserializer, MapAccess,
    Visitor,
};
use serde::forward_to_deserialize_any;
use tablehold_expr::{Scalar, fold_name, has_nanoseconds};

use crate::common::{Error, Result};
use crate::statement::read::{Batches, Scan};

type Read<T> = Result<T, value::Error>;

/// The rows of a scan, as structs. See [`Scan::structs`].
pub struct Structs<T> {
    batches: Batches,
    /// The current batch, and its rows that are left.
    current: Option<(RecordBatch, Range<usize>)>,
    kind: PhantomData<fn() -> T>,
}

impl Scan {
    /// Takes a snapshot, and reads each row as [`FromRow`](crate::FromRow) describes.
    pub fn structs<T: DeserializeOwned>(self) -> Result<Structs<T>> {
        Ok(Structs { batches: self.run()?, current: None, kind: PhantomData })
    }
}

impl<T: DeserializeOwned> Iterator for Structs<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        loop {
            if let Some((batch, rows)) = &mut self.current
                && let Some(row) = rows.next()
            {
                let columns = batch.schema_ref().fields().iter().zip(batch.columns());
                return Some(from_cells(
                    columns.map(|(field, array)| (field.name().as_str(), &**array, row)),
                ));
            }
            match self.batches.next()? {
                Ok(batch) => self.current = Some((batch.clone(), 0..batch.num_rows())),
                Err(error) => return Some(Err(error)),
            }
        }
    }
}

impl<T> fmt::Debug for Structs<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Structs").field(&self.batches).finish()
    }
}

/// Reads a row, given the name of each column, an array, and the value's position in it.
pub(super) fn from_cells<'a, T: DeserializeOwned>(
    cells: impl Iterator<Item = (&'a str, &'a dyn Array, usize)>,
) -> Result<T> {
    T::deserialize(Record::new(cells.map(|(name, array, row)| (name, Cell { array, row }))))
        .map_err(|error| {
            Error::Invalid(format!("a row does not fit {}: {error}", std::any::type_name::<T>()))
        })
}

/// A row, or a value of a struct column.
struct Record<'a, I> {
    cells: I,
    /// The names of the fields that are wanted, and the cell whose name was given last.
    fields: &'static [&'static str],
    pending: Option<(&'a str, Cell<'a>)>,
}

impl<'a, I: Iterator<Item = (&'a str, Cell<'a>)>> Record<'a, I> {
    fn new(cells: I) -> Self {
        Record { cells, fields: &[], pending: None }
    }
}

impl<'de, 'a, I: Iterator<Item = (&'a str, Cell<'a>)>> Deserializer<'de> for Record<'a, I> {
    type Error = value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        visitor.visit_map(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Read<V::Value> {
        visitor.visit_map(Record { fields, ..self })
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Read<V::Value> {
        SeqDeserializer::new(self.cells.map(|(_, cell)| cell)).deserialize_any(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Read<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct seq tuple_struct map enum identifier ignored_any
    }
}

impl<'de, 'a, I: Iterator<Item = (&'a str, Cell<'a>)>> MapAccess<'de> for Record<'a, I> {
    type Error = value::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Read<Option<K::Value>> {
        self.pending = self.cells.next();
        let Some((mut name, _)) = self.pending else { return Ok(None) };
        if !self.fields.contains(&name) {
            let folded = fold_name(name);
            name = self.fields.iter().find(|field| fold_name(field) == folded).unwrap_or(&name);
        }
        seed.deserialize(name.into_deserializer()).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Read<V::Value> {
        let (name, cell) =
            self.pending.take().ok_or_else(|| value::Error::custom("a value has no name"))?;
        seed.deserialize(cell)
            .map_err(|error| value::Error::custom(format!("in {name:?}: {error}")))
    }
}

/// One value.
#[derive(Clone, Copy)]
struct Cell<'a> {
    array: &'a dyn Array,
    row: usize,
}

impl<'a> Cell<'a> {
    fn record(self) -> Option<Record<'a, impl Iterator<Item = (&'a str, Cell<'a>)>>> {
        let structs = self.array.as_struct_opt().filter(|it| it.is_valid(self.row))?;
        let columns = structs.fields().iter().zip(structs.columns());
        Some(Record::new(
            columns.map(move |(field, array)| (field.name().as_str(), Cell { array, ..self })),
        ))
    }

    /// Reads the value for a field that is a number.
    fn number<'de, V: Visitor<'de>>(self, is_float: bool, visitor: V) -> Read<V::Value> {
        match Scalar::from_array(self.array, self.row) {
            Some(value @ Scalar::Decimal(..)) if is_float => {
                visitor.visit_f64(value.to_string().parse().map_err(value::Error::custom)?)
            }
            Some(Scalar::Int(number) | Scalar::Decimal(number, 0)) => {
                visit_integer(number, visitor)
            }
            Some(Scalar::Date(days)) => visitor.visit_i32(days),
            Some(
                Scalar::Time(micros) | Scalar::Timestamp(micros) | Scalar::TimestampTz(micros),
            ) => visitor.visit_i64(micros),
            Some(Scalar::TimestampNs(nanos) | Scalar::TimestampTzNs(nanos)) => {
                visitor.visit_i64(nanos)
            }
            Some(Scalar::Duration(nanos)) if has_nanoseconds(self.array.data_type()) => {
                visit_integer(nanos, visitor)
            }
            Some(Scalar::Duration(nanos)) => visit_integer(nanos / 1000, visitor),
            _ => self.deserialize_any(visitor),
        }
    }
}

fn visit_integer<'de, V: Visitor<'de>>(number: i128, visitor: V) -> Read<V::Value> {
    match (i64::try_from(number), u64::try_from(number)) {
        (Ok(number), _) => visitor.visit_i64(number),
        (_, Ok(number)) => visitor.visit_u64(number),
        _ => visitor.visit_i128(number),
    }
}

/// The items of one list or map, given the offsets of all.
fn items<'a>(
    array: &'a dyn Array,
    offsets: &[i32],
    row: usize,
) -> impl Iterator<Item = Cell<'a>> + use<'a> {
    (offsets[row] as usize..offsets[row + 1] as usize).map(move |row| Cell { array, row })
}

macro_rules! numbers {
    ($is_float:literal: $($method:ident)*) => {
        $(fn $method<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
            self.number($is_float, visitor)
        })*
    };
}

impl<'de> Deserializer<'de> for Cell<'_> {
    type Error = value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        let Cell { array, row } = self;
        match array.data_type() {
            _ if array.is_null(row) => visitor.visit_unit(),
            _ if let Some(record) = self.record() => record.deserialize_any(visitor),
            DataType::Utf8 => visitor.visit_str(array.as_string::<i32>().value(row)),
            DataType::Binary => visitor.visit_bytes(array.as_binary::<i32>().value(row)),
            DataType::List(_) => {
                let list = array.as_list::<i32>();
                SeqDeserializer::new(items(list.values(), list.offsets(), row))
                    .deserialize_any(visitor)
            }
            DataType::Map(..) => {
                let map = array.as_map();
                let [keys, values] =
                    [map.keys(), map.values()].map(|it| items(it, map.offsets(), row));
                MapDeserializer::new(keys.zip(values)).deserialize_any(visitor)
            }
            _ => match Scalar::from_array(array, row).unwrap_or(Scalar::Null) {
                Scalar::Bool(value) => visitor.visit_bool(value),
                Scalar::Int(number) => visit_integer(number, visitor),
                Scalar::Float32(value) => visitor.visit_f32(value),
                Scalar::Float64(value) => visitor.visit_f64(value),
                other => visitor.visit_string(other.to_string()),
            },
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        if self.array.is_null(self.row) { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Read<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Read<V::Value> {
        match self.record() {
            Some(record) => record.deserialize_struct(name, fields, visitor),
            None => self.deserialize_any(visitor),
        }
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, length: usize, visitor: V) -> Read<V::Value> {
        match self.record() {
            Some(record) => record.deserialize_tuple(length, visitor),
            None => self.deserialize_seq(visitor),
        }
    }

    /// A `Vec<u8>` asks for a list.
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        match self.array.as_binary_opt::<i32>().filter(|it| it.is_valid(self.row)) {
            Some(binary) => SeqDeserializer::new(binary.value(self.row).iter().copied())
                .deserialize_any(visitor),
            None => self.deserialize_any(visitor),
        }
    }

    /// A variant without data is stored as its name.
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Read<V::Value> {
        match self.array.as_string_opt::<i32>().filter(|it| it.is_valid(self.row)) {
            Some(names) => visitor.visit_enum(names.value(self.row).into_deserializer()),
            None => self.deserialize_any(visitor),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        visitor.visit_unit()
    }

    numbers!(false: deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128);
    numbers!(false: deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128);
    numbers!(true: deserialize_f32 deserialize_f64);

    forward_to_deserialize_any! {
        bool char str string bytes byte_buf unit unit_struct tuple_struct map identifier
    }
}

impl<'de> IntoDeserializer<'de> for Cell<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
