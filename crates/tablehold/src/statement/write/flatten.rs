//! Serde structs as [`FlatRows`].

use arrow_schema::DataType;
use serde::ser::{self, Impossible, Serialize, SerializeStruct, Serializer};
use tablehold_expr::{Scalar, UUID, exactly};
use tablehold_manifest::Definition;

use super::flat::FlatRows;

type Rows = FlatRows<&'static str>;

impl Rows {
    /// `None` unless the rows are a few structs, with the same fields and no nested value.
    pub(super) fn of_structs(structs: &[impl Serialize], table: &Definition) -> Option<Rows> {
        let width = table.columns.len();
        if structs.len() > Rows::MAX_VALUES / width.max(1) {
            return None;
        }
        let (names, values) =
            (Vec::with_capacity(width), Vec::with_capacity(structs.len() * width));
        let mut rows = FlatRows { names, values };
        for (index, row) in structs.iter().enumerate() {
            row.serialize(Flatten { rows: &mut rows, row: index, field: None }).ok()?;
            if rows.values.len() != (index + 1) * width {
                return None;
            }
        }
        rows.parse_texts(table);
        Some(rows)
    }

    /// Reads the text that is bound for a column of `table` that [takes it](parses_text), as CSV's
    /// is read. Text that is no such value stays text.
    fn parse_texts(&mut self, table: &Definition) {
        for (value, column) in self.values.iter_mut().zip(table.columns.iter().cycle()) {
            if matches!(value, Scalar::String(_))
                && parses_text(&column.data_type)
                && let Some(parsed) = exactly(value, &column.data_type)
            {
                *value = parsed;
            }
        }
    }
}

/// Whether serde gives the values of this stored type as text.
pub(super) fn parses_text(data_type: &DataType) -> bool {
    data_type.is_temporal() || data_type.is_decimal() || *data_type == UUID
}

#[derive(Debug, thiserror::Error)]
#[error("the rows are not flat")]
struct NotFlat;

impl ser::Error for NotFlat {
    fn custom<T>(_: T) -> NotFlat {
        NotFlat
    }
}

/// Adds one row to `rows`, or the value of its field number `field`.
struct Flatten<'a> {
    rows: &'a mut Rows,
    row: usize,
    field: Option<usize>,
}

impl Flatten<'_> {
    fn put(self, value: impl Into<Scalar>) -> Result<(), NotFlat> {
        self.field.ok_or(NotFlat)?;
        self.rows.values.push(value.into());
        Ok(())
    }
}

macro_rules! values {
    ($($method:ident($type:ty))*) => {$(
        fn $method(self, value: $type) -> Result<(), NotFlat> {
            self.put(value)
        }
    )*};
}

macro_rules! refusals {
    ($($method:ident($($type:ty),*) -> $output:ty;)*) => {$(
        fn $method(self, $(_: $type),*) -> Result<$output, NotFlat> {
            Err(NotFlat)
        }
    )*};
}

type Name = &'static str;
type Never = Impossible<(), NotFlat>;

impl Serializer for Flatten<'_> {
    type Ok = ();
    type Error = NotFlat;
    type SerializeStruct = Self;
    type SerializeSeq = Never;
    type SerializeTuple = Never;
    type SerializeTupleStruct = Never;
    type SerializeTupleVariant = Never;
    type SerializeMap = Never;
    type SerializeStructVariant = Never;

    values! {
        serialize_bool(bool) serialize_str(&str) serialize_bytes(&[u8])
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64)
        serialize_f32(f32) serialize_f64(f64)
    }

    refusals! {
        serialize_char(char) -> ();
        serialize_unit() -> ();
        serialize_unit_struct(Name) -> ();
        serialize_seq(Option<usize>) -> Never;
        serialize_tuple(usize) -> Never;
        serialize_tuple_struct(Name, usize) -> Never;
        serialize_tuple_variant(Name, u32, Name, usize) -> Never;
        serialize_map(Option<usize>) -> Never;
        serialize_struct_variant(Name, u32, Name, usize) -> Never;
    }

    fn serialize_none(self) -> Result<(), NotFlat> {
        self.put(Scalar::Null)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<(), NotFlat> {
        self.field.ok_or(NotFlat)?;
        value.serialize(self)
    }

    fn serialize_unit_variant(self, _: Name, _: u32, variant: Name) -> Result<(), NotFlat> {
        self.put(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: Name,
        value: &T,
    ) -> Result<(), NotFlat> {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: Name,
        _: u32,
        _: Name,
        _: &T,
    ) -> Result<(), NotFlat> {
        Err(NotFlat)
    }

    fn serialize_struct(self, _: Name, _: usize) -> Result<Self, NotFlat> {
        if self.field.is_some() { Err(NotFlat) } else { Ok(self) }
    }
}

impl SerializeStruct for Flatten<'_> {
    type Ok = ();
    type Error = NotFlat;

    fn serialize_field<T: Serialize + ?Sized>(
        &mut self,
        name: Name,
        value: &T,
    ) -> Result<(), NotFlat> {
        let field = self.field.map_or(0, |last| last + 1);
        if self.row == 0 {
            self.rows.names.push(name);
        } else if self.rows.names.get(field) != Some(&name) {
            return Err(NotFlat);
        }
        self.field = Some(field);
        value.serialize(Flatten { rows: self.rows, ..*self })
    }

    fn end(self) -> Result<(), NotFlat> {
        Ok(())
    }
}
