//! Laying values out in one of Arrow's encodings, now and then with a fault.
//!
//! A fault always makes the array invalid, and never a valid one with other values.

use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow_data::{ArrayData, ArrayDataBuilder};
use tablehold::arrow::array::builder::make_view;
use tablehold::arrow::array::{Array, ArrayRef, Int32Array, make_array};
use tablehold::arrow::schema::{DataType, Field, FieldRef};

use super::shape::{Dice, Shape, Value};

/// An offset, a key or a length that is out of bounds for every array here.
const FAR: i64 = 1 << 20;

impl Dice<'_> {
    pub(super) fn encode(&mut self, shape: &Shape, values: &[Value]) -> ArrayRef {
        let is_flat = !matches!(shape, Shape::List(_) | Shape::Struct(_) | Shape::Map(_));
        match self.below(8) {
            5 if is_flat => self.dictionary(shape, values),
            6 if is_flat => self.runs(shape, values),
            7 => {
                let (before, after) = (self.value(shape), self.value(shape));
                self.plain(shape, &[&[before], values, &[after]].concat()).slice(1, values.len())
            }
            _ => self.plain(shape, values),
        }
    }

    fn dictionary(&mut self, shape: &Shape, values: &[Value]) -> ArrayRef {
        // A null is either a null key, or a key that points at a null entry.
        let nulls = self.one_in(2).then(|| nulls_of(values));
        let entries: Vec<_> = values.iter().rev().cloned().chain([self.value(shape)]).collect();
        let entries = self.plain(shape, &entries);
        let mut keys: Vec<_> = (0..values.len() as i64).rev().collect();
        self.spoil(&mut keys);
        let data_type =
            DataType::Dictionary(DataType::Int32.into(), entries.data_type().clone().into());
        let data = ArrayData::builder(data_type).len(values.len()).nulls(nulls);
        build(data.add_buffer(narrow(&keys)).add_child_data(entries.to_data()))
    }

    fn runs(&mut self, shape: &Shape, values: &[Value]) -> ArrayRef {
        let runs: Vec<_> = values.chunk_by(|one, next| one == next).collect();
        let ends = runs.iter().scan(0, |end, run| {
            *end += run.len() as i32;
            Some(*end)
        });
        let mut ends: Vec<_> = ends.collect();
        if !ends.is_empty() && self.doubt() {
            let at = self.below(ends.len());
            ends[at] = if at + 1 == ends.len() { ends[at] - 1 } else { FAR as i32 };
        }
        let firsts = self.plain(shape, &Vec::from_iter(runs.iter().map(|run| run[0].clone())));
        let data_type = DataType::RunEndEncoded(
            Field::new("run_ends", DataType::Int32, false).into(),
            Field::new("values", firsts.data_type().clone(), true).into(),
        );
        let children = vec![Int32Array::from(ends).to_data(), firsts.to_data()];
        build(ArrayData::builder(data_type).len(values.len()).child_data(children))
    }

    fn plain(&mut self, shape: &Shape, values: &[Value]) -> ArrayRef {
        let nulls = nulls_of(values);
        // The slot under each null gets a random value.
        let hidden =
            |it: &Value| if *it == Value::Null { self.present_value(shape) } else { it.clone() };
        let values: Vec<_> = values.iter().map(hidden).collect();
        let bytes = || Vec::from_iter(values.iter().flat_map(Value::bytes).copied());
        let data = match shape {
            Shape::Boolean => {
                let bits = BooleanBuffer::from_iter(bytes().iter().map(|byte| *byte == 1));
                ArrayData::builder(DataType::Boolean).add_buffer(bits.into_inner())
            }
            Shape::Fixed(fixed) => {
                ArrayData::builder(fixed.clone()).add_buffer(Buffer::from_slice_ref(bytes()))
            }
            Shape::Text => {
                self.bytes([DataType::Utf8, DataType::LargeUtf8, DataType::Utf8View], &values)
            }
            Shape::Binary => {
                self.bytes([DataType::Binary, DataType::LargeBinary, DataType::BinaryView], &values)
            }
            Shape::List(item) => self.lists(item, &values),
            Shape::Struct(fields) => self.structs(["a", "b"], fields, &values),
            Shape::Map(value) => {
                let entries = Vec::from_iter(values.iter().flat_map(Value::parts).cloned());
                let entries = self
                    .structs(["key", "value"], &[Shape::Text, (**value).clone()], &entries)
                    .len(entries.len());
                let entries = build(entries);
                let field = Field::new("entries", entries.data_type().clone(), false);
                let offsets = self.offsets(values.iter().map(|it| it.parts().len()));
                let data = ArrayData::builder(DataType::Map(field.into(), false));
                data.add_buffer(narrow(&offsets)).add_child_data(entries.to_data())
            }
        };
        build(data.len(values.len()).nulls(Some(nulls)))
    }

    fn bytes(&mut self, [small, large, view]: [DataType; 3], values: &[Value]) -> ArrayDataBuilder {
        let all = Buffer::from_iter(values.iter().flat_map(Value::bytes).copied());
        let offsets = self.offsets(values.iter().map(|it| it.bytes().len()));
        let (data_type, index) = match self.below(3) {
            0 => (small, narrow(&offsets)),
            1 => (large, Buffer::from_vec(offsets)),
            _ => {
                let views =
                    values.iter().zip(offsets).map(|(it, at)| make_view(it.bytes(), 0, at as u32));
                (view, Buffer::from_vec(views.collect()))
            }
        };
        ArrayData::builder(data_type).buffers(vec![index, all])
    }

    fn lists(&mut self, item: &Shape, values: &[Value]) -> ArrayDataBuilder {
        let lengths = Vec::from_iter(values.iter().map(|it| it.parts().len() as i64));
        let items = Vec::from_iter(values.iter().flat_map(Value::parts).cloned());
        let (field, items) = self.child("item", item, &items);
        let offsets = self.offsets(lengths.iter().map(|length| *length as usize));
        let starts = &offsets[..values.len()];
        let (data_type, buffers) = match (self.below(5), lengths.first()) {
            (1, _) => (DataType::LargeList(field), vec![Buffer::from_slice_ref(&offsets)]),
            (2, _) => (DataType::ListView(field), vec![narrow(starts), narrow(&lengths)]),
            (3, _) => (
                DataType::LargeListView(field),
                [starts, &lengths].map(Buffer::from_slice_ref).into(),
            ),
            (4, Some(first)) if lengths.iter().all(|length| length == first) => {
                (DataType::FixedSizeList(field, *first as i32), Vec::new())
            }
            _ => (DataType::List(field), vec![narrow(&offsets)]),
        };
        ArrayData::builder(data_type).buffers(buffers).add_child_data(items)
    }

    fn structs(
        &mut self,
        names: [&str; 2],
        shapes: &[Shape],
        values: &[Value],
    ) -> ArrayDataBuilder {
        let children = shapes.iter().enumerate().map(|(at, shape)| {
            let column = Vec::from_iter(values.iter().map(|it| it.parts()[at].clone()));
            self.child(names[at], shape, &column)
        });
        let (fields, children): (Vec<_>, Vec<_>) = children.unzip();
        ArrayData::builder(DataType::Struct(fields.into())).child_data(children)
    }

    /// Encodes a child array. As a fault, an array with nulls may get a non-nullable field.
    fn child(&mut self, name: &str, shape: &Shape, values: &[Value]) -> (FieldRef, ArrayData) {
        let is_nullable = match values.contains(&Value::Null) {
            true => !self.doubt(),
            false => name != "key" && self.one_in(2),
        };
        let array = self.encode(shape, values);
        (Arc::new(Field::new(name, array.data_type().clone(), is_nullable)), array.to_data())
    }

    fn offsets(&mut self, lengths: impl Iterator<Item = usize>) -> Vec<i64> {
        let mut offsets = vec![0];
        for length in lengths {
            offsets.push(offsets[offsets.len() - 1] + length as i64);
        }
        self.spoil(&mut offsets);
        offsets
    }

    fn spoil(&mut self, positions: &mut [i64]) {
        if !positions.is_empty() && self.doubt() {
            positions[self.below(positions.len())] = if self.one_in(2) { -1 } else { FAR };
        }
    }
}

fn nulls_of(values: &[Value]) -> NullBuffer {
    values.iter().map(|value| *value != Value::Null).collect()
}

fn narrow(positions: &[i64]) -> Buffer {
    positions.iter().map(|position| *position as i32).collect()
}

/// Makes an array with no check, as Arrow's C interface does.
#[expect(unsafe_code, reason = "Arrow has no safe way to make an array that is not valid")]
fn build(data: ArrayDataBuilder) -> ArrayRef {
    // SAFETY: every buffer is as long as the array's length requires. Only the write under test
    // reads the buffers' contents, and its job is to check them first.
    make_array(unsafe { data.align_buffers(true).build_unchecked() })
}
