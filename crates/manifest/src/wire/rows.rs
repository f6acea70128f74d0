//! Inline rows on the wire: one row after another, and in each one value after another.
//!
//! A value starts with a number, which is 0 for null. Otherwise:
//!
//! | Type | The number | Then |
//! |---|---|---|
//! | `bool` | 1 for false, 2 for true | |
//! | Numbers, dates, times and UUIDs | 1 | Arrow's bytes for it, little-endian |
//! | `string`, `binary` | Its length plus 1 | Its bytes |
//! | List, map | Its length plus 1 | Its items. A map's are structs of a key and a value |
//! | Struct | 1 | Its fields |
//!
//! Arrow's own format spends some 80 bytes on each column of a batch, and a scan would have to
//! decode and join thousands of one-row batches. Rows in this format decode straight into one array
//! for each column.

use arrow_array::{Array, ArrayRef, RecordBatch, make_array};
use arrow_buffer::bit_util::get_bit;
use arrow_buffer::{BooleanBuffer, Buffer, MutableBuffer, NullBufferBuilder};
use arrow_data::ArrayData;
use arrow_schema::DataType;
use tablehold_expr::widen;

use super::codec::{put_number, take_number};
use crate::{Column, ColumnId, Invalid, PackedRows};

impl PackedRows {
    /// Encodes batches that have `columns`, and makes sure that the rows decode again.
    pub fn pack(batches: &[RecordBatch], columns: &[Column]) -> Result<PackedRows, Invalid> {
        let rows = batches.iter().map(|batch| batch.num_rows() as u64).sum();
        let mut bytes = Vec::with_capacity(128);
        for batch in batches {
            encode_rows(batch.columns(), &mut bytes);
        }
        let packed = PackedRows { rows, bytes: bytes.into() };
        packed.check(columns).map(|()| packed)
    }

    /// Fails unless the rows decode as `columns`.
    pub fn check(&self, columns: &[Column]) -> Result<(), Invalid> {
        if self.is_flat_and_valid(columns) {
            return Ok(());
        }
        // Only strings and nested types need decoding. For the other types, any bytes of the right
        // length are valid, so those columns are skipped.
        let may_fail = |it: &&Column| it.data_type.is_nested() || it.data_type == DataType::Utf8;
        let wanted: Vec<_> = columns.iter().filter(may_fail).map(|column| column.id).collect();
        decode_rows(std::iter::once(self), columns, &wanted).map(drop)
    }

    /// Whether the rows are valid and have no nested column. This builds no arrays, which would
    /// slow a one-row commit.
    fn is_flat_and_valid(&self, columns: &[Column]) -> bool {
        let mut rest = &*self.bytes;
        let mut skip_row = || columns.iter().try_for_each(|it| skip_flat(&it.data_type, &mut rest));
        (0..self.rows).all(|_| skip_row().is_some()) && rest.is_empty()
    }

    /// Re-encodes the rows from the columns `old` to the columns `new`.
    pub(crate) fn repack(&self, old: &[Column], new: &[Column]) -> Result<PackedRows, Invalid> {
        let old_type = |new: &Column| old.iter().find(|it| it.id == new.id).map(|it| &it.data_type);
        let unwidened = new.iter().map(|new| Column {
            data_type: old_type(new).unwrap_or(&new.data_type).clone(),
            ..new.clone()
        });
        let unwidened = Vec::from_iter(unwidened);
        let moved = PackedRows { rows: self.rows, bytes: recode_rows(self, old, new)?.into() };
        if unwidened == new {
            return Ok(moved);
        }
        let arrays = decode_rows(
            [&moved].into_iter(),
            &unwidened,
            &Vec::from_iter(new.iter().map(|it| it.id)),
        )?;
        let widened = arrays.iter().zip(new).map(|(array, column)| widen(array, &column.data_type));
        let widened =
            widened.collect::<Result<Vec<_>, _>>().map_err(|it| Invalid(it.to_string()))?;
        let mut bytes = Vec::new();
        encode_rows(&widened, &mut bytes);
        Ok(PackedRows { rows: self.rows, bytes: bytes.into() })
    }

    /// Decodes the rows of all `packs`, which have `columns`, into one array for each of `wanted`.
    pub fn unpack<'a>(
        packs: impl Iterator<Item = &'a PackedRows>,
        columns: &[Column],
        wanted: &[ColumnId],
    ) -> Result<Vec<ArrayRef>, Invalid> {
        decode_rows(packs, columns, wanted)
    }
}

const _: () = assert!(cfg!(target_endian = "little"), "values are copied as Arrow holds them");

fn encode_rows(arrays: &[ArrayRef], out: &mut Vec<u8>) {
    let columns: Vec<_> = arrays.iter().map(Array::to_data).collect();
    for row in 0..arrays.first().map_or(0, |array| array.len()) {
        columns.iter().for_each(|column| put(column, row, out));
    }
}

fn put(data: &ArrayData, row: usize, out: &mut Vec<u8>) {
    let (at, inner) = (data.offset() + row, data.child_data());
    let extent = || data.buffer::<i32>(0)[row] as usize..data.buffer::<i32>(0)[row + 1] as usize;
    match Shape::of(data.data_type()) {
        _ if data.is_null(row) => put_number(0, out),
        Shape::Bool => put_number(1 + usize::from(get_bit(&data.buffers()[0], at)), out),
        Shape::Fixed(width) => {
            put_number(1, out);
            out.extend(&data.buffers()[0][at * width..][..width]);
        }
        Shape::Bytes => {
            put_number(1 + extent().len(), out);
            out.extend(&data.buffers()[1][extent()]);
        }
        Shape::Items => {
            put_number(1 + extent().len(), out);
            extent().for_each(|item| put(&inner[0], item, out));
        }
        Shape::Fields => {
            put_number(1, out);
            inner.iter().for_each(|field| put(field, at, out));
        }
    }
}

fn decode_rows<'a>(
    packs: impl Iterator<Item = &'a PackedRows>,
    columns: &[Column],
    wanted: &[ColumnId],
) -> Result<Vec<ArrayRef>, Invalid> {
    let builder = |column: &Column| Builder::new(&column.data_type, wanted.contains(&column.id));
    let mut builders: Vec<_> = columns.iter().map(builder).collect();
    for pack in packs {
        let mut rest = &*pack.bytes;
        let whole = (0..pack.rows)
            .try_for_each(|_| builders.iter_mut().try_for_each(|it| it.take(&mut rest)));
        Invalid::unless(whole.is_some() && rest.is_empty(), "inline rows do not fit their table")?;
    }
    let mut arrays = Vec::new();
    for (column, builder) in columns.iter().zip(builders).filter(|(_, it)| it.is_wanted) {
        arrays.push((column.id, make_array(builder.finish()?)));
    }
    let find = |id: &ColumnId| arrays.iter().find(|it| it.0 == *id).map(|it| it.1.clone());
    let found: Option<_> = wanted.iter().map(find).collect();
    found.ok_or_else(|| Invalid::because("inline rows lack a column"))
}

/// Skips one value at the front of `input`. Returns `None` if it is nested, cut short, or a string
/// that is not UTF-8. Any other bytes are a valid value.
fn skip_flat(data_type: &DataType, input: &mut &[u8]) -> Option<()> {
    let length = match (Shape::of(data_type), take_number(input)?) {
        (Shape::Items | Shape::Fields, _) => return None,
        (Shape::Bool, _) | (_, 0) => 0,
        (Shape::Fixed(width), _) => width,
        (Shape::Bytes, number) => number - 1,
    };
    let bytes = input.split_off(..length)?;
    (*data_type != DataType::Utf8 || str::from_utf8(bytes).is_ok()).then_some(())
}

/// Copies the values of the columns that remain, and writes a null for each new column.
fn recode_rows(pack: &PackedRows, old: &[Column], new: &[Column]) -> Result<Vec<u8>, Invalid> {
    let mut skippers: Vec<_> = old.iter().map(|it| Builder::new(&it.data_type, false)).collect();
    let sources: Vec<_> = new.iter().map(|new| old.iter().position(|it| it.id == new.id)).collect();
    let (mut rest, mut bytes) = (&*pack.bytes, Vec::new());
    for _ in 0..pack.rows {
        let values = skippers.iter_mut().map(|skipper| {
            let start = rest;
            skipper.take(&mut rest).map(|()| &start[..start.len() - rest.len()])
        });
        let values: Option<Vec<_>> = values.collect();
        let values =
            values.ok_or_else(|| Invalid::because("inline rows do not fit their table"))?;
        sources.iter().for_each(|source| bytes.extend(source.map_or(&[0][..], |at| values[at])));
    }
    Ok(bytes)
}

#[derive(Clone, Copy)]
pub(super) enum Shape {
    Bool,
    Fixed(usize),
    Bytes,
    Items,
    Fields,
}

impl Shape {
    pub(super) fn of(stored: &DataType) -> Shape {
        match stored {
            DataType::Boolean => Shape::Bool,
            DataType::Utf8 | DataType::Binary => Shape::Bytes,
            DataType::List(_) | DataType::Map(..) => Shape::Items,
            DataType::Struct(_) => Shape::Fields,
            DataType::FixedSizeBinary(width) => Shape::Fixed(*width as usize),
            other => Shape::Fixed(other.primitive_width().expect("other stored types are flat")),
        }
    }
}

/// Collects one column's values, or skips them if the column is not wanted.
struct Builder {
    data_type: DataType,
    shape: Shape,
    is_wanted: bool,
    nulls: NullBufferBuilder,
    /// The bytes of the values. A `bool` takes one byte here.
    values: MutableBuffer,
    offsets: Vec<i32>,
    inner: Vec<Builder>,
}

impl Builder {
    fn new(data_type: &DataType, is_wanted: bool) -> Builder {
        let inner = match data_type {
            DataType::List(item) | DataType::Map(item, _) => std::slice::from_ref(item),
            DataType::Struct(fields) => fields,
            _ => &[],
        };
        Builder {
            data_type: data_type.clone(),
            shape: Shape::of(data_type),
            is_wanted,
            nulls: NullBufferBuilder::new(0),
            values: MutableBuffer::new(0),
            offsets: vec![0],
            inner: inner.iter().map(|field| Builder::new(field.data_type(), is_wanted)).collect(),
        }
    }

    /// Takes one value from the front of `input`. Returns `None` if no whole value is there.
    fn take(&mut self, input: &mut &[u8]) -> Option<()> {
        let Some(number) = take_number(input)?.checked_sub(1) else { return self.push_null() };
        let bytes = match self.shape {
            Shape::Bool => &[u8::from(number > 0)],
            Shape::Fixed(width) => input.split_off(..width)?,
            Shape::Bytes => input.split_off(..number)?,
            Shape::Items => {
                (0..number).try_for_each(|_| self.inner[0].take(input)).map(|()| &[])?
            }
            Shape::Fields => {
                self.inner.iter_mut().try_for_each(|it| it.take(input)).map(|()| &[])?
            }
        };
        if !self.is_wanted {
            return Some(());
        }
        self.values.extend_from_slice(bytes);
        self.end_value(true)
    }

    fn push_null(&mut self) -> Option<()> {
        match self.shape {
            _ if !self.is_wanted => return Some(()),
            Shape::Bool => self.values.push(0_u8),
            Shape::Fixed(width) => self.values.extend_zeros(width),
            Shape::Bytes | Shape::Items => {}
            Shape::Fields => self.inner.iter_mut().try_for_each(Builder::push_null)?,
        }
        self.end_value(false)
    }

    fn end_value(&mut self, is_valid: bool) -> Option<()> {
        self.nulls.append(is_valid);
        match self.shape {
            Shape::Bytes => self.offsets.push(self.values.len().try_into().ok()?),
            Shape::Items => self.offsets.push(self.inner[0].nulls.len().try_into().ok()?),
            _ => {}
        }
        Some(())
    }

    fn finish(mut self) -> Result<ArrayData, Invalid> {
        let (offsets, values) = (Buffer::from_vec(self.offsets), Buffer::from(self.values));
        let buffers = match self.shape {
            Shape::Bool => {
                vec![BooleanBuffer::from_iter(values.iter().map(|it| *it > 0)).into_inner()]
            }
            Shape::Fixed(_) => vec![values],
            Shape::Bytes => vec![offsets, values],
            Shape::Items => vec![offsets],
            Shape::Fields => Vec::new(),
        };
        ArrayData::builder(self.data_type)
            .len(self.nulls.len())
            .nulls(self.nulls.finish())
            .buffers(buffers)
            .child_data(self.inner.into_iter().map(Builder::finish).collect::<Result<_, _>>()?)
            .build()
            .map_err(|error| Invalid(format!("inline rows cannot be decoded: {error}")))
    }
}
