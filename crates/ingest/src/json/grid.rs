//! Finding every value of many JSON objects or arrays in one pass, if they are all well formed.
//!
//! The objects of one input nearly always have the same keys in the same order. So the bytes between
//! two values are first compared with those of the last object, and parsed only if they differ.

use std::ops::Range;

use arrow_schema::Fields;

use super::keys::KeyMap;
use super::tokens::{Cell, Tokens};
use crate::split::is_line_break;

/// The most cells for each byte of a chunk. A grid of very sparse objects would waste memory.
const MAX_CELLS_PER_BYTE: usize = 2;

/// The values of some objects, by row and column. It has at least one column.
pub(super) struct Grid {
    cells: Vec<Cell>,
    columns: usize,
    /// Whether some object lacks a key.
    pub(super) has_gaps: bool,
}

struct Scanner<'a> {
    tokens: &'a Tokens<'a>,
    positions: KeyMap,
    /// For each column, what last followed its value. The last entry is for the start of an object.
    sequels: Vec<Sequel>,
}

/// The bytes from the end of one value to the start of the next, or to the end of the object.
#[derive(Clone, Default)]
struct Sequel {
    bytes: Range<usize>,
    /// The next value's column. `None` at the end of the object.
    column: Option<usize>,
}

impl Grid {
    /// A row for each line that is not blank, and those lines less their line breaks. `None` unless
    /// each is an object whose keys name distinct `fields`.
    pub(super) fn of_lines(tokens: &Tokens, fields: &Fields) -> Option<(Grid, Vec<Range<usize>>)> {
        let (bytes, mut scanner) = (tokens.bytes, Scanner::new(tokens, fields)?);
        let mut grid = Grid::new(fields.len(), bytes.len() / 16);
        let (mut start, mut lines) = (0, Vec::new());
        while start < bytes.len() {
            let mut end = tokens.skip_spaces(start);
            if bytes.get(end).is_some_and(|byte| !is_line_break(*byte)) {
                end = tokens.skip_spaces(grid.add_object(&mut scanner, start)?);
                bytes.get(end).is_none_or(|byte| is_line_break(*byte)).then_some(())?;
                lines.push(start..end);
            }
            start = end + 1;
        }
        Some((grid, lines))
    }

    /// A row for each of `cells`. `None` unless each is null, or an object as for a line.
    pub(super) fn of_objects(
        tokens: &Tokens,
        cells: impl Iterator<Item = Cell>,
        fields: &Fields,
    ) -> Option<Grid> {
        let (mut scanner, mut grid) = (Scanner::new(tokens, fields)?, Grid::new(fields.len(), 0));
        for cell in cells {
            if tokens.is_null(cell) {
                grid.add_row(tokens)?;
            } else if grid.add_object(&mut scanner, cell.range().start)? != cell.range().end {
                return None;
            }
        }
        Some(grid)
    }

    /// One column with the items of all `cells`, and the offset of each cell's items. `None` unless
    /// each is null or an array.
    pub(super) fn of_items(
        tokens: &Tokens,
        cells: impl Iterator<Item = Cell>,
    ) -> Option<(Grid, Vec<i32>)> {
        let (mut grid, mut offsets) = (Grid::new(1, 0), vec![0]);
        for cell in cells {
            if !tokens.is_null(cell) {
                let [b'[', .., b']'] = &tokens.bytes[cell.range()] else { return None };
                let (mut at, last) = (cell.range().start, cell.range().end - 1);
                let is_empty = tokens.skip_spaces(at + 1) == last;
                while !is_empty && at < last {
                    let item = tokens.value(at + 1)?;
                    grid.cells.push(item);
                    at = tokens.skip_spaces(item.range().end);
                    (at == last || tokens.bytes.get(at) == Some(&b',')).then_some(())?;
                }
            }
            offsets.push(grid.cells.len() as i32);
        }
        Some((grid, offsets))
    }

    pub(super) fn rows(&self) -> usize {
        self.cells.len() / self.columns
    }

    /// The cell of each row in one column.
    #[inline]
    pub(super) fn column(&self, position: usize) -> impl Iterator<Item = Cell> {
        self.cells.chunks_exact(self.columns).map(move |row| row[position])
    }

    fn new(columns: usize, cells: usize) -> Grid {
        Grid { cells: Vec::with_capacity(cells), columns, has_gaps: false }
    }

    /// Adds a row of missing values, and returns it.
    #[inline(always)]
    fn add_row(&mut self, tokens: &Tokens) -> Option<&mut [Cell]> {
        let first = self.cells.len();
        (first <= tokens.bytes.len() * MAX_CELLS_PER_BYTE).then_some(())?;
        self.cells.resize(first + self.columns, Cell::default());
        Some(&mut self.cells[first..])
    }

    /// Adds the object at `start`, and returns where it ends.
    #[inline(always)]
    fn add_object(&mut self, scanner: &mut Scanner, start: usize) -> Option<usize> {
        let (end, values) = scanner.object(start, self.add_row(scanner.tokens)?)?;
        self.has_gaps |= values < self.columns;
        Some(end)
    }
}

impl<'a> Scanner<'a> {
    fn new(tokens: &'a Tokens, fields: &Fields) -> Option<Scanner<'a>> {
        let sequels = vec![Sequel::default(); fields.len() + 1];
        (!fields.is_empty()).then(|| Scanner {
            tokens,
            positions: KeyMap::of_fields(fields),
            sequels,
        })
    }

    /// Reads an object. Returns where it ends, and how many values it has.
    #[inline]
    fn object(&mut self, mut at: usize, cells: &mut [Cell]) -> Option<(usize, usize)> {
        let (mut previous, mut values) = (cells.len(), 0);
        loop {
            let usual = self.sequels[previous].bytes.clone();
            if !self.repeats(usual, at) {
                self.sequels[previous] = self.sequel(at, previous == cells.len())?;
            }
            let Sequel { bytes, column } = &self.sequels[previous];
            at += bytes.len();
            let Some(column) = *column else { return Some((at, values)) };
            let cell = self.tokens.value(at)?;
            cells[column].is_missing().then_some(())?;
            (cells[column], previous, at) = (cell, column, cell.range().end);
            values += 1;
        }
    }

    /// Whether the bytes at `at` are those in `earlier`, which is empty if there are none to try.
    #[inline(always)]
    fn repeats(&self, earlier: Range<usize>, at: usize) -> bool {
        let words =
            |at: usize| self.tokens.bytes[at..].first_chunk().copied().map(u128::from_le_bytes);
        match (earlier.len(), words(earlier.start), words(at)) {
            (0, ..) => false,
            (length @ ..=16, Some(old), Some(new)) => {
                (old ^ new).trailing_zeros() as usize >= 8 * length
            }
            _ => self.tokens.bytes[at..].starts_with(&self.tokens.bytes[earlier]),
        }
    }

    #[cold]
    fn sequel(&self, start: usize, is_first: bool) -> Option<Sequel> {
        let mut at = self.tokens.skip_spaces(start);
        let mark = *self.tokens.bytes.get(at)?;
        if mark == if is_first { b'{' } else { b',' } {
            at = self.tokens.skip_spaces(at + 1);
        } else if mark != b'}' || is_first {
            return None;
        }
        if mark != b',' && self.tokens.bytes.get(at) == Some(&b'}') {
            return Some(Sequel { bytes: start..at + 1, column: None });
        }

        (self.tokens.bytes.get(at) == Some(&b'"')).then_some(())?;
        let key = self.tokens.string(at)?.range();
        let name: String = serde_json::from_str(&self.tokens.text[key.clone()]).ok()?;
        at = self.tokens.skip_spaces(key.end);
        (self.tokens.bytes.get(at) == Some(&b':')).then_some(())?;
        let column = Some(self.positions.position(&name)?);
        Some(Sequel { bytes: start..self.tokens.skip_spaces(at + 1), column })
    }
}
