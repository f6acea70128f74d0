//! JSON values to Arrow arrays, one column at a time.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, ListArray, MapArray, StringArray, StructArray};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder, NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field, FieldRef, Fields};
use serde_json::value::RawValue;
use tablehold_expr::{ROW_ID, fold_name, list_names, type_name};

use super::keys::KeyMap;
use super::value::{self, Members, Value};
use crate::rejects::{Fault, Faults};
use crate::text::{self, Cells, MISSING, Syntax, append_binary, excerpt, read_column};
use crate::{Chunk, spell};

/// One slot of an array.
#[derive(Clone)]
pub(super) struct Cell<'a> {
    row: usize,
    /// The value's offset in the chunk. For a missing value, the offset of its object.
    offset: usize,
    content: Content<'a>,
}

#[derive(Clone)]
enum Content<'a> {
    Json(&'a RawValue),
    /// The key of a map.
    Key(Cow<'a, str>),
    Missing,
    /// A slot inside a null or a bad value, whose content does not matter.
    Filler,
}

impl Cell<'_> {
    pub(super) fn of_line(row: usize, offset: usize) -> Self {
        Cell { row, offset, content: Content::Missing }
    }
}

pub(super) struct Builder<'a> {
    /// The chunk that the values borrow from. `None` if they were copied out of it: then a fault is
    /// located at the start of the outermost value.
    pub(super) chunk: Option<&'a Chunk>,
    pub(super) syntax: &'a Syntax,
    pub(super) faults: &'a mut Faults,
    /// The position of each outermost column that some objects have no key for, and those objects.
    pub(super) lacking: Vec<(usize, BooleanBuffer)>,
}

/// One value's JSON, taken out of a field of CSV or the key of a map. A blank one is missing.
pub(crate) struct JsonText<'a> {
    pub(crate) row: usize,
    /// Where in the chunk it came from.
    pub(crate) offset: usize,
    pub(crate) json: Cow<'a, [u8]>,
}

/// Parses `texts` into an array for `field`. Faults name the column as `path`.
pub(crate) fn read_texts(
    texts: &[JsonText],
    field: &Field,
    path: &str,
    syntax: &Syntax,
    faults: &mut Faults,
) -> ArrayRef {
    let mut cells = Vec::with_capacity(texts.len());
    for JsonText { row, offset, json } in texts {
        let content = match serde_json::from_slice(json) {
            Ok(value) => Content::Json(value),
            Err(_) if json.trim_ascii().is_empty() => Content::Missing,
            Err(error) => {
                let (data_type, reason) = (type_name(field.data_type()), value::reason(&error));
                let reason = format!("a {data_type} is written as JSON, and this is not: {reason}");
                faults.in_row(*row, Fault::new(*offset, Some(path), reason));
                Content::Filler
            }
        };
        cells.push(Cell { row: *row, offset: *offset, content });
    }
    let builder = &mut Builder { chunk: None, syntax, faults, lacking: Vec::new() };
    Column { builder, cells, field, path: path.to_owned() }.build()
}

/// The cells of one array.
struct Column<'a, 'b> {
    builder: &'b mut Builder<'a>,
    cells: Vec<Cell<'a>>,
    field: &'b Field,
    path: String,
}

impl<'a> Builder<'a> {
    /// Builds an array for each of `fields`. Each object comes with the cell to use for a key that
    /// it lacks.
    pub(super) fn columns(
        &mut self,
        objects: Vec<(Cell<'a>, Members<'a>)>,
        fields: &Fields,
        parent: Option<&str>,
    ) -> Vec<ArrayRef> {
        let path = |name: &str| parent.map_or_else(|| name.to_owned(), |it| format!("{it}.{name}"));
        // `found` is sparse, so that only one column at a time holds a cell for every object.
        let (positions, mut found) = (KeyMap::of_fields(fields), vec![Vec::new(); fields.len()]);
        for (slot, (object, members)) in objects.iter().enumerate() {
            for (at, (name, value)) in members.iter().enumerate() {
                let is_in_place = fields.get(at).is_some_and(|field| field.name() == name);
                let position = if is_in_place { Some(at) } else { positions.position(name) };
                let cell = self.cell(object, value);
                let reason = match position.map(|at| &mut found[at]) {
                    Some(found) if found.last().is_none_or(|(last, _)| *last < slot) => {
                        found.push((slot, cell));
                        continue;
                    }
                    Some(_) if members[..at].iter().all(|(key, _)| key != name) => {
                        format!(
                            "the object has this key twice, in another case; to give each a column, use {}",
                            spell::on("merge_schema")
                        )
                    }
                    Some(_) => "the object has this key twice".to_owned(),
                    None if parent.is_none() && fold_name(name) == ROW_ID => continue,
                    None => {
                        let names = list_names(fields.iter().map(|field| field.name().as_str()));
                        let option = spell::on("merge_schema");
                        format!(
                            "there is no such column; the columns are {names}; to add it, use {option}"
                        )
                    }
                };
                self.faults.in_row(cell.row, Fault::new(cell.offset, Some(&path(name)), reason));
            }
        }
        if parent.is_none() {
            let lacking = found.iter().enumerate().filter(|(_, found)| found.len() < objects.len());
            for (at, found) in lacking {
                let mut omits = BooleanBufferBuilder::new(objects.len());
                omits.append_n(objects.len(), true);
                found.iter().for_each(|(slot, _)| omits.set_bit(*slot, false));
                self.lacking.push((at, omits.finish()));
            }
        }
        let arrays = fields.iter().zip(found).map(|(field, found)| {
            let mut cells: Vec<_> = objects.iter().map(|(missing, _)| missing.clone()).collect();
            found.into_iter().for_each(|(slot, cell)| cells[slot] = cell);
            Column { builder: self, cells, field, path: path(field.name()) }.build()
        });
        arrays.collect()
    }

    /// The cell of a value that is inside `outer`.
    fn cell(&self, outer: &Cell, value: &'a RawValue) -> Cell<'a> {
        let within = |chunk: &Chunk| value.get().as_ptr().addr() - chunk.bytes.as_ptr().addr();
        let offset = self.chunk.map_or(outer.offset, within);
        Cell { row: outer.row, offset, content: Content::Json(value) }
    }
}

impl<'a> Column<'a, '_> {
    fn build(mut self) -> ArrayRef {
        const FITS: &str = "nulls are only where a field allows them";
        match self.field.data_type() {
            DataType::Struct(fields) => {
                let (objects, nulls) = self.objects();
                let objects = self.cells.iter().zip(objects).map(|(cell, members)| {
                    let content =
                        if members.is_some() { Content::Missing } else { Content::Filler };
                    (Cell { content, ..*cell }, members.unwrap_or_default())
                });
                let arrays = self.builder.columns(objects.collect(), fields, Some(&self.path));
                Arc::new(StructArray::try_new(fields.clone(), arrays, nulls).expect(FITS))
            }
            DataType::List(item) => {
                let (lists, nulls) = self.read(|value, _| match value {
                    Value::Array(items) => Ok(Some(items)),
                    _ => Err(None),
                });
                let offsets =
                    OffsetBuffer::from_lengths(lists.iter().map(|it| it.iter().flatten().count()));
                let items = self.inner(lists, item, |builder, list, item| builder.cell(list, item));
                Arc::new(ListArray::try_new(item.clone(), offsets, items, nulls).expect(FITS))
            }
            DataType::Map(entries, _) if let DataType::Struct(pair) = entries.data_type() => {
                let (maps, nulls) = self.objects();
                let offsets =
                    OffsetBuffer::from_lengths(maps.iter().map(|it| it.iter().flatten().count()));
                let keys = self.keys(&maps, &pair[0]);
                let values =
                    self.inner(maps, &pair[1], |builder, map, (_, value)| builder.cell(map, value));
                let pairs =
                    StructArray::try_new(pair.clone(), vec![keys, values], None).expect(FITS);
                Arc::new(
                    MapArray::try_new(entries.clone(), offsets, pairs, nulls, false).expect(FITS),
                )
            }
            flat => {
                let syntax = self.builder.syntax;
                read_column(&mut self, flat, syntax)
            }
        }
    }

    fn objects(&mut self) -> (Vec<Option<Members<'a>>>, Option<NullBuffer>) {
        self.read(|value, _| match value {
            Value::Object(members) => Ok(Some(members)),
            _ => Err(None),
        })
    }

    /// Builds one array of the keys of all this column's maps. A key of a nested type is written as
    /// a string that holds its JSON.
    fn keys(&mut self, maps: &[Option<Members<'a>>], field: &FieldRef) -> ArrayRef {
        if !field.data_type().is_nested() {
            return self.inner(maps.to_vec(), field, |builder, map, (key, value)| Cell {
                content: Content::Key(key),
                ..builder.cell(map, value)
            });
        }
        let texts = self.cells.iter().zip(maps).flat_map(|(&Cell { row, offset, .. }, members)| {
            let keys = members.iter().flatten().map(|(key, _)| key.as_bytes().into());
            keys.map(move |json| JsonText { row, offset, json })
        });
        let Builder { syntax, faults, .. } = self.builder;
        read_texts(&texts.collect::<Vec<_>>(), field, &self.path, syntax, faults)
    }

    /// Builds one array of the items of all this column's lists, or the values of all its maps.
    fn inner<T>(
        &mut self,
        lists: Vec<Option<Vec<T>>>,
        field: &FieldRef,
        cell: impl Fn(&Builder<'a>, &Cell, T) -> Cell<'a>,
    ) -> ArrayRef {
        let mut cells = Vec::new();
        for (outer, list) in self.cells.iter().zip(lists) {
            cells.extend(list.into_iter().flatten().map(|item| cell(self.builder, outer, item)));
        }
        Column { builder: self.builder, cells, field, path: self.path.clone() }.build()
    }

    /// Converts each cell with `convert`, which gets the value and its JSON text. In the result,
    /// `None` is a null or a slot that needs a filler. `convert` returns `Err(None)` if the value
    /// is the wrong kind of JSON.
    fn read<T>(
        &mut self,
        convert: impl Fn(Value<'a>, &'a str) -> Result<Option<T>, Option<String>>,
    ) -> (Vec<Option<T>>, Option<NullBuffer>) {
        let values = self.cells.iter().map(|cell| {
            let converted = match &cell.content {
                Content::Filler => return None,
                Content::Missing => Ok(None),
                Content::Key(key) => {
                    convert(Value::String(key.clone()), "").map_err(Option::unwrap_or_default)
                }
                Content::Json(raw) => match Value::of(raw) {
                    Ok(Value::Null) => Ok(None),
                    Ok(value) => convert(value, raw.get()).map_err(|reason| {
                        let data_type = type_name(self.field.data_type());
                        reason.unwrap_or_else(|| {
                            format!("{} is not a {data_type}", excerpt(raw.get()))
                        })
                    }),
                    Err(error) => Err(format!("it is not valid JSON: {}", value::reason(&error))),
                },
            };
            let fault = |reason| Fault::new(cell.offset, Some(&self.path), reason);
            let fault = match converted {
                Ok(None) if !self.field.is_nullable() => fault(MISSING.to_owned()),
                Ok(value) => return value,
                Err(reason) => fault(reason).of_wrong_type(),
            };
            self.builder.faults.in_row(cell.row, fault);
            None
        });
        let values: Vec<_> = values.collect();
        let nulls = self.field.is_nullable().then(|| values.iter().map(Option::is_some).collect());
        (values, nulls.filter(|nulls: &NullBuffer| nulls.null_count() > 0))
    }

    fn byte_strings(
        &mut self,
        convert: impl Fn(Value<'a>, &'a str) -> Result<Option<Cow<'a, [u8]>>, Option<String>>,
    ) -> BinaryArray {
        let (values, nulls) = self.read(convert);
        let values: Vec<_> = values.iter().map(|it| it.as_deref().unwrap_or_default()).collect();
        let offsets = OffsetBuffer::from_lengths(values.iter().map(|value| value.len()));
        BinaryArray::new(offsets, values.concat().into(), nulls)
    }
}

impl Cells for Column<'_, '_> {
    fn values<T: Copy + Default>(
        &mut self,
        _shortcut: impl Fn(&[u8], Range<usize>) -> Option<T>,
        parse: impl Fn(&str) -> Option<T>,
    ) -> (Vec<T>, Option<NullBuffer>) {
        let (syntax, data_type) = (self.builder.syntax, self.field.data_type());
        let (values, nulls) = self.read(|value, _| {
            let text = match &value {
                Value::Bool(text) | Value::Number(text) => text,
                Value::String(text) if text.trim().is_empty() => return Ok(None),
                Value::String(text) => text.trim(),
                _ => return Err(None),
            };
            parse(text).map(Some).ok_or_else(|| Some(text::explain_json(syntax, text, data_type)))
        });
        (values.into_iter().map(Option::unwrap_or_default).collect(), nulls)
    }

    /// A value that is not a JSON string is kept as its JSON text.
    fn strings(&mut self) -> StringArray {
        let bytes = self.byte_strings(|value, json| {
            Ok(Some(match value {
                Value::String(Cow::Owned(text)) => text.into_bytes().into(),
                Value::String(Cow::Borrowed(text)) => text.as_bytes().into(),
                _ => json.as_bytes().into(),
            }))
        });
        StringArray::try_from_binary(bytes).expect("they were all strings")
    }

    fn binaries(&mut self) -> BinaryArray {
        self.byte_strings(|value, _| {
            let (Value::String(text), mut bytes) = (value, Vec::new()) else { return Err(None) };
            append_binary(text.as_bytes(), &mut bytes).map(|()| Some(bytes.into())).map_err(Some)
        })
    }
}
