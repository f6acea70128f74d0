//! Parsing a chunk that has no bad record, a column at a time.
//!
//! This explains nothing. At the first value that does not fit, it leaves the whole chunk to the
//! general parser, which must give the same rows wherever both succeed.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, ListArray, StringArray, StructArray};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field, FieldRef, Fields};
use serde_json::value::RawValue;

use super::build::{JsonText, read_texts};
use super::grid::Grid;
use super::shape::{Expected, Object};
use super::tokens::{Cell, Tokens};
use crate::rejects::Faults;
use crate::text::{Cells, Guess, NullRows, Syntax, append_binary, quick, read_column};

/// The columns of some lines, before any row is set aside.
#[derive(Debug, PartialEq)]
pub(super) struct Parsed {
    pub(super) arrays: Vec<ArrayRef>,
    /// The position of each column that some objects have no key for, and those objects.
    pub(super) omissions: Vec<(usize, BooleanBuffer)>,
    /// The line of each row.
    pub(super) lines: Vec<Range<usize>>,
}

struct Column<'a> {
    tokens: &'a Tokens<'a>,
    grid: &'a Grid,
    position: usize,
    field: &'a Field,
    syntax: &'a Syntax,
    /// The inferred type, if each value must be checked against it.
    guess: Option<Guess>,
    is_clean: bool,
}

/// `inferred` is the shape that each line must fit, if the columns were inferred.
pub(super) fn parse_clean(
    bytes: &[u8],
    fields: &Fields,
    inferred: Option<&Object>,
    syntax: &Syntax,
) -> Option<Parsed> {
    let tokens = &Tokens::new(simdutf8::basic::from_utf8(bytes).ok()?);
    let (grid, lines) = Grid::of_lines(tokens, fields)?;
    let (arrays, mut omissions) =
        (read_columns(tokens, &grid, fields, inferred, syntax)?, Vec::new());
    for (position, array) in arrays.iter().enumerate() {
        if grid.has_gaps && array.null_count() > 0 {
            let omits = BooleanBuffer::from_iter(grid.column(position).map(Cell::is_missing));
            omissions.extend((omits.count_set_bits() > 0).then_some((position, omits)));
        }
    }
    Some(Parsed { arrays, omissions, lines })
}

fn read_columns(
    tokens: &Tokens,
    grid: &Grid,
    fields: &Fields,
    inferred: Option<&Object>,
    syntax: &Syntax,
) -> Option<Vec<ArrayRef>> {
    let read = |(position, field): (usize, &FieldRef)| {
        let column = Column { tokens, grid, position, field, syntax, guess: None, is_clean: true };
        column.read(inferred.map_or(Expected::Anything, |it| it.expected(field.name())))
    };
    fields.iter().enumerate().map(read).collect()
}

impl Cells for Column<'_> {
    fn values<T: Copy + Default>(
        &mut self,
        shortcut: impl Fn(&[u8], Range<usize>) -> Option<T>,
        parse: impl Fn(&str) -> Option<T>,
    ) -> (Vec<T>, Option<NullBuffer>) {
        let (bytes, grid, takes_shortcuts) =
            (self.tokens.bytes, self.grid, quick::agrees_with(self.syntax));
        // A string is never inferred to be a number or a `bool`.
        let takes_strings = self.guess.is_none_or(|guess| Guess::TEMPORAL.contains(&guess));
        let mut nulls = NullRows::new(grid.rows());
        let values = grid.column(self.position).enumerate().map(|(row, cell)| {
            let mut range = cell.range();
            if takes_strings && bytes[range.start] == b'"' && !range.is_empty() {
                range = range.start + 1..range.end - 1;
            }
            let value = takes_shortcuts.then(|| shortcut(bytes, range)).flatten();
            value.unwrap_or_else(|| {
                match self.value(cell, &parse) {
                    Some(Some(value)) => return value,
                    Some(None) => nulls.set(row),
                    None => self.is_clean = false,
                }
                T::default()
            })
        });
        (values.collect(), nulls.finish())
    }

    /// A value that is not a JSON string is kept as its JSON text.
    fn strings(&mut self) -> StringArray {
        /// Strings up to this length are copied as exactly this many bytes, which needs no call.
        /// The excess is truncated.
        const SHORT: usize = 32;

        let (text, grid) = (self.tokens.text, self.grid);
        let (offsets, values, nulls) = self.byte_strings(|cell, values| {
            let (range, bytes) = (cell.range(), text.as_bytes());
            match bytes[range.start..].split_first_chunk::<{ SHORT + 1 }>() {
                Some(([b'"', padded @ ..], _)) if range.len() <= SHORT && !cell.has_escape() => {
                    let end = values.len() + range.len() - 2;
                    values.extend_from_slice(padded);
                    values.truncate(end);
                }
                _ if bytes[range.start] == b'"' => append_string(text, cell, values)?,
                _ if matches!(bytes[range.start], b'{' | b'[')
                    && !is_valid(&text[range.clone()]) =>
                {
                    return None;
                }
                _ => values.extend_from_slice(&bytes[range]),
            }
            Some(())
        });
        let has_no_value = nulls.as_ref().is_some_and(|it| it.null_count() == grid.rows());
        self.is_clean &= self.guess != Some(Guess::Empty) || has_no_value;
        StringArray::new(offsets, values.into(), nulls)
    }

    fn binaries(&mut self) -> BinaryArray {
        let text = self.tokens.text;
        let (offsets, values, nulls) = self.byte_strings(|cell, values| {
            let mut content = Vec::new();
            text[cell.range()].starts_with('"').then_some(())?;
            append_string(text, cell, &mut content)?;
            append_binary(&content, values).ok()
        });
        BinaryArray::new(offsets, values.into(), nulls)
    }
}

impl Column<'_> {
    fn read(mut self, expected: Expected) -> Option<ArrayRef> {
        let array = match (self.field.data_type(), expected) {
            (DataType::Struct(fields), Expected::Anything) => self.structs(fields, None)?,
            (DataType::Struct(fields), Expected::Object(it)) => self.structs(fields, Some(it))?,
            (DataType::List(item), Expected::Anything) => self.lists(item, Expected::Anything)?,
            (DataType::List(item), Expected::List(it)) => self.lists(item, it.expected())?,
            (DataType::Map(..), Expected::Anything) => self.maps(),
            (nested, _) if nested.is_nested() => return None,
            (flat, expected) => {
                let is_empty =
                    |it: Cell| self.tokens.is_null(it) || &self.tokens.text[it.range()] == "{}";
                self.guess = match expected {
                    Expected::Anything => None,
                    Expected::Flat(guess) => Some(guess),
                    // Objects that have had no key make a text column.
                    Expected::Object(_) if self.cells().all(is_empty) => None,
                    Expected::Object(_) | Expected::List(_) => return None,
                };
                let syntax = self.syntax;
                read_column(&mut self, flat, syntax)
            }
        };
        (self.is_clean && (self.field.is_nullable() || array.null_count() == 0)).then_some(array)
    }

    #[inline]
    fn cells(&self) -> impl Iterator<Item = Cell> {
        self.grid.column(self.position)
    }

    fn nulls(&self) -> Option<NullBuffer> {
        let nulls = NullBuffer::from_iter(self.cells().map(|it| !self.tokens.is_null(it)));
        (nulls.null_count() > 0).then_some(nulls)
    }

    fn structs(&self, fields: &Fields, inferred: Option<&Object>) -> Option<ArrayRef> {
        let grid = Grid::of_objects(self.tokens, self.cells(), fields)?;
        let arrays = read_columns(self.tokens, &grid, fields, inferred, self.syntax)?;
        Some(Arc::new(StructArray::try_new(fields.clone(), arrays, self.nulls()).ok()?))
    }

    fn lists(&self, field: &FieldRef, expected: Expected) -> Option<ArrayRef> {
        let (grid, offsets) = Grid::of_items(self.tokens, self.cells())?;
        let items = Column { grid: &grid, position: 0, field, ..*self }.read(expected)?;
        let offsets = OffsetBuffer::new(offsets.into());
        Some(Arc::new(ListArray::try_new(field.clone(), offsets, items, self.nulls()).ok()?))
    }

    /// The slow path for a value of any type but string and binary. It gives `Some(None)` for a
    /// null, and `None` for a value that does not fit.
    #[inline(never)]
    fn value<T>(&self, cell: Cell, parse: impl Fn(&str) -> Option<T>) -> Option<Option<T>> {
        let (json, mut content) = (&self.tokens.text[cell.range()], Vec::new());
        let (text, kinds): (_, &[Guess]) = match json.as_bytes() {
            [] | [b'n', ..] => return Some(None),
            [b'[' | b'{', ..] => return None,
            [b't' | b'f', ..] => (json, &[Guess::Bool]),
            [b'"', ..] if cell.has_escape() => {
                append_string(self.tokens.text, cell, &mut content)?;
                (str::from_utf8(&content).ok()?.trim(), Guess::TEMPORAL)
            }
            [b'"', ..] => (json[1..json.len() - 1].trim(), Guess::TEMPORAL),
            _ => (json, &[Guess::Int, Guess::Float]),
        };
        self.guess
            .is_none_or(|it| kinds.contains(&it) && it.admits(self.syntax, text))
            .then_some(())?;
        if text.is_empty() { Some(None) } else { parse(text).map(Some) }
    }

    /// `append` gets each value that is not null, and returns `None` if it does not fit.
    #[inline(always)]
    fn byte_strings(
        &mut self,
        append: impl Fn(Cell, &mut Vec<u8>) -> Option<()>,
    ) -> (OffsetBuffer<i32>, Vec<u8>, Option<NullBuffer>) {
        let (cells, rows) = (|| self.grid.column(self.position), self.grid.rows());
        let mut values = Vec::with_capacity(cells().map(|it| it.range().len()).sum::<usize>() + 32);
        let (mut offsets, mut nulls, mut is_clean) = (vec![0; rows + 1], NullRows::new(rows), true);
        for ((row, cell), end) in cells().enumerate().zip(&mut offsets[1..]) {
            if self.tokens.is_null(cell) {
                nulls.set(row);
            } else if append(cell, &mut values).is_none() {
                is_clean = false;
            }
            *end = values.len() as i32;
        }
        self.is_clean &= is_clean;
        (OffsetBuffer::new(offsets.into()), values, nulls.finish())
    }

    fn maps(&mut self) -> ArrayRef {
        let texts = self.grid.column(self.position).enumerate().map(|(row, cell)| JsonText {
            row,
            offset: cell.range().start,
            json: self.tokens.bytes[cell.range()].into(),
        });
        let mut faults = Faults::default();
        let array = read_texts(
            &Vec::from_iter(texts),
            self.field,
            self.field.name(),
            self.syntax,
            &mut faults,
        );
        self.is_clean &= faults.is_empty();
        array
    }
}

/// Whether an array or an object is surely valid. One with a `\u` escape may have a key that is not.
fn is_valid(json: &str) -> bool {
    !json.contains("\\u") && serde_json::from_str::<&RawValue>(json).is_ok()
}

/// Appends the content of a string. `None` if one of its escapes is not valid.
fn append_string(text: &str, cell: Cell, out: &mut Vec<u8>) -> Option<()> {
    let (json, start) = (&text[cell.range()], out.len());
    let mut rest = &json.as_bytes()[1..json.len() - 1];
    while cell.has_escape()
        && let Some(at) = memchr::memchr(b'\\', rest)
    {
        out.extend_from_slice(&rest[..at]);
        out.push(match rest[at + 1] {
            same @ (b'"' | b'\\' | b'/') => same,
            b'n' => b'\n',
            b'r' => b'\r',
            b't' => b'\t',
            _ => {
                out.truncate(start);
                out.extend(serde_json::from_str::<String>(json).ok()?.into_bytes());
                return Some(());
            }
        });
        rest = &rest[at + 2..];
    }
    out.extend_from_slice(rest);
    Some(())
}
