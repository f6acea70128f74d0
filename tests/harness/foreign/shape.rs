//! Types and values, apart from how Arrow encodes them.

use tablehold::arrow::array::cast::AsArray;
use tablehold::arrow::array::{Array, ArrayRef};
use tablehold::arrow::cast::cast;
use tablehold::arrow::schema::{DataType, TimeUnit};

#[derive(Clone, Debug)]
pub(super) enum Shape {
    Boolean,
    /// A fixed-width type.
    Fixed(DataType),
    Text,
    Binary,
    List(Box<Shape>),
    Struct(Vec<Shape>),
    /// A map from text keys to values of this shape.
    Map(Box<Shape>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Value {
    Null,
    Bytes(Vec<u8>),
    /// The items of a list, the fields of a struct, or the entries of a map.
    Parts(Vec<Value>),
}

impl Value {
    pub(super) fn bytes(&self) -> &[u8] {
        if let Value::Bytes(bytes) = self { bytes } else { &[] }
    }

    pub(super) fn parts(&self) -> &[Value] {
        if let Value::Parts(parts) = self { parts } else { &[] }
    }
}

impl Shape {
    /// The values of an array that a scan gave.
    pub(super) fn values_of(&self, array: &ArrayRef) -> Vec<Value> {
        let value = |row| match self {
            _ if array.is_null(row) => Value::Null,
            Shape::Boolean => Value::Bytes(vec![array.as_boolean().value(row).into()]),
            Shape::Fixed(given) => {
                let one = cast(&array.slice(row, 1), given).expect("it was cast from that type");
                Value::Bytes(one.to_data().buffers()[0][..width(given)].to_vec())
            }
            Shape::Text => Value::Bytes(array.as_string::<i32>().value(row).into()),
            Shape::Binary => Value::Bytes(array.as_binary::<i32>().value(row).into()),
            Shape::List(item) => Value::Parts(item.values_of(&array.as_list::<i32>().value(row))),
            Shape::Struct(fields) => {
                let fields = fields.iter().zip(array.as_struct().columns());
                let values = fields.flat_map(|(shape, it)| shape.values_of(&it.slice(row, 1)));
                Value::Parts(values.collect())
            }
            Shape::Map(value) => {
                let entries: ArrayRef = std::sync::Arc::new(array.as_map().value(row));
                Value::Parts(Shape::entry(value).values_of(&entries))
            }
        };
        (0..array.len()).map(value).collect()
    }

    pub(super) fn entry(value: &Shape) -> Shape {
        Shape::Struct(vec![Shape::Text, value.clone()])
    }
}

pub(super) fn width(fixed: &DataType) -> usize {
    fixed.primitive_width().expect("its values are of one width")
}

/// Makes each choice from the next byte of a fuzzer's input. Once the bytes run out, it makes the
/// simplest choice.
pub(super) struct Dice<'a> {
    bytes: std::slice::Iter<'a, u8>,
    pub(super) has_made_a_doubt: bool,
}

impl Dice<'_> {
    pub(super) fn new(bytes: &[u8]) -> Dice<'_> {
        Dice { bytes: bytes.iter(), has_made_a_doubt: false }
    }

    pub(super) fn below(&mut self, bound: usize) -> usize {
        self.bytes.next().map_or(0, |byte| usize::from(*byte) % bound)
    }

    pub(super) fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == count - 1
    }

    /// Whether to make something that a write may refuse.
    pub(super) fn doubt(&mut self) -> bool {
        let is_doubtful = self.one_in(16);
        self.has_made_a_doubt |= is_doubtful;
        is_doubtful
    }

    pub(super) fn shape(&mut self, depth: usize) -> Shape {
        match self.below(if depth == 0 { 6 } else { 10 }) {
            0 | 1 => Shape::Text,
            2 => Shape::Binary,
            3 => Shape::Boolean,
            4 | 5 => Shape::Fixed(self.fixed_type()),
            6 | 7 => Shape::List(self.shape(depth - 1).into()),
            8 => Shape::Struct((0..=self.below(2)).map(|_| self.shape(depth - 1)).collect()),
            _ => Shape::Map(self.shape(depth - 1).into()),
        }
    }

    fn fixed_type(&mut self) -> DataType {
        use DataType::*;
        use TimeUnit::*;
        let types = [
            [Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64],
            [
                Float32,
                Float64,
                Date32,
                Time64(Microsecond),
                Timestamp(Microsecond, None),
                Timestamp(Microsecond, Some("UTC".into())),
                Timestamp(Second, None),
                Time32(Millisecond),
            ],
            [
                Decimal32(5, 2),
                Decimal64(12, 0),
                Decimal128(9, 9),
                Decimal128(18, 2),
                Decimal128(38, 6),
                Decimal256(30, 1),
                Time32(Second),
                Timestamp(Millisecond, None),
            ],
        ];
        types.as_flattened()[self.below(types.as_flattened().len())].clone()
    }

    pub(super) fn value(&mut self, shape: &Shape) -> Value {
        if self.one_in(4) { Value::Null } else { self.present_value(shape) }
    }

    pub(super) fn present_value(&mut self, shape: &Shape) -> Value {
        const TEXTS: [&str; 5] = ["", "owl", "é", "日本語\0", "longer than a view holds"];
        const NOT_TEXTS: [&[u8]; 4] =
            [b"caf\xe9", b"\xc3", b"\xa9", b"a surrogate, \xed\xa0\x80, in a long one"];
        match shape {
            Shape::Boolean => Value::Bytes(vec![self.one_in(2).into()]),
            Shape::Fixed(fixed) => {
                let takes_any = fixed.is_integer()
                    || fixed.is_floating()
                    || matches!(
                        fixed,
                        DataType::Date32 | DataType::Timestamp(TimeUnit::Microsecond, _)
                    );
                // A number below 256 is valid in every type, so one random byte is always safe.
                let length = if takes_any || self.doubt() { width(fixed) } else { 1 };
                let mut bytes: Vec<_> = (0..length).map(|_| self.below(256) as u8).collect();
                bytes.resize(width(fixed), 0);
                Value::Bytes(bytes)
            }
            Shape::Text if !self.doubt() => Value::Bytes(TEXTS[self.below(TEXTS.len())].into()),
            Shape::Text | Shape::Binary => {
                Value::Bytes(NOT_TEXTS[self.below(NOT_TEXTS.len())].into())
            }
            Shape::List(item) => {
                Value::Parts((0..self.below(4)).map(|_| self.value(item)).collect())
            }
            Shape::Struct(fields) => Value::Parts(fields.iter().map(|it| self.value(it)).collect()),
            Shape::Map(value) => {
                let entries = (0..self.below(3)).map(|_| {
                    let key =
                        if self.doubt() { Value::Null } else { self.present_value(&Shape::Text) };
                    Value::Parts(vec![key, self.value(value)])
                });
                Value::Parts(entries.collect())
            }
        }
    }
}
