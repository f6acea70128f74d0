//! Parsing one column of a chunk: the same field of every record.
//!
//! Going column by column keeps each loop to one type, with branches that predict well.

use std::ops::Range;

use arrow_array::{ArrayRef, BinaryArray, StringArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::Field;

use super::records::Records;
use super::runs::{self, Quoting, Run};
use crate::Flaw;
use crate::json::{JsonText, read_texts};
use crate::rejects::{Fault, Faults};
use crate::text::{self, Cells, Guess, MISSING, NullRows, append_binary, not_utf8, quick};

type Result<T> = std::result::Result<T, Box<Fault>>;

pub(super) struct Column<'a> {
    pub(super) records: &'a Records<'a>,
    /// The position of this column's field in each record.
    pub(super) position: usize,
    pub(super) field: &'a Field,
    /// The inferred type, if each value must be checked against it.
    pub(super) guess: Option<Guess>,
}

impl Cells for (Column<'_>, &mut Faults) {
    fn values<T: Copy + Default>(
        &mut self,
        shortcut: impl Fn(&[u8], Range<usize>) -> Option<T>,
        parse: impl Fn(&str) -> Option<T>,
    ) -> (Vec<T>, Option<NullBuffer>) {
        let (column, faults) = self;
        let (rows, dialect) = (column.records.len(), column.records.dialect);
        // A shortcut must not read a null marker, such as -999 or 0000-00-00, as a value.
        let takes_shortcuts = quick::agrees_with(&dialect.syntax)
            && !dialect.nulls.iter().any(|null| quick::may_answer(null));
        let (mut values, mut nulls, mut row) = (vec![T::default(); rows], NullRows::new(rows), 0);
        loop {
            if takes_shortcuts {
                row += runs::values(column.run_from(row), &shortcut, &mut values[row..]);
            }
            let Some(field) = column.run_from(row).fields.next() else {
                return (values, nulls.finish());
            };
            match column.value(field, &parse) {
                Ok(Some(value)) => values[row] = value,
                Ok(None) => nulls.set(row),
                Err(fault) => faults.in_row(row, *fault),
            }
            row += 1;
        }
    }

    fn strings(&mut self) -> StringArray {
        let (column, faults) = self;
        let quick = (column.guess != Some(Guess::Empty)).then(|| column.faultless_strings());
        quick.flatten().unwrap_or_else(|| {
            let (offsets, values, nulls) =
                column.byte_strings(faults, |offset, content, values| {
                    let text =
                        str::from_utf8(content).map_err(|_| column.bad(offset, not_utf8()))?;
                    column.check_guess(offset, text.trim())?;
                    values.extend_from_slice(content);
                    Ok(())
                });
            StringArray::new(offsets, values.into(), nulls)
        })
    }

    fn binaries(&mut self) -> BinaryArray {
        let (column, faults) = self;
        let (offsets, values, nulls) = column.byte_strings(faults, |offset, content, values| {
            append_binary(content, values).map_err(|reason| column.bad(offset, reason))
        });
        BinaryArray::new(offsets, values.into(), nulls)
    }
}

impl Column<'_> {
    #[inline]
    fn fields(&self) -> impl Iterator<Item = Range<usize>> {
        self.records.column(self.position)
    }

    #[inline]
    fn run_from(&self, row: usize) -> Run<'_, impl Iterator<Item = Range<usize>>> {
        Run {
            bytes: &self.records.chunk.bytes,
            fields: self.records.column_from(row, self.position),
        }
    }

    /// Lists, structs and maps, which are written as JSON. A blank one is null.
    pub(super) fn nested(&self, faults: &mut Faults) -> ArrayRef {
        let mut texts = Vec::with_capacity(self.records.len());
        for (row, field) in self.fields().enumerate() {
            let offset = field.start;
            let content = self.records.content(field).unwrap_or_else(|reason| {
                faults.in_row(row, *self.bad(offset, reason));
                None
            });
            texts.push(JsonText { row, offset, json: content.unwrap_or_default() });
        }
        // JSON numbers always have a decimal point, whatever `decimal_comma` says.
        let syntax = self.records.dialect.syntax.clone().with_decimal_point();
        read_texts(&texts, self.field, self.field.name(), &syntax, faults)
    }

    /// The slow path for a value of any type but string and binary. A blank value is null.
    #[inline(never)]
    fn value<T>(
        &self,
        field: Range<usize>,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let (offset, syntax) = (field.start, &self.records.dialect.syntax);
        if field.is_empty() {
            return self.allow_null(offset).map(|()| None);
        }
        let content = self.records.content(field).map_err(|reason| self.bad(offset, reason))?;
        let content = content.unwrap_or_default();
        let text = str::from_utf8(&content).map_err(|_| self.bad(offset, not_utf8()))?.trim();
        if text.is_empty() {
            return self.allow_null(offset).map(|()| None);
        }
        self.check_guess(offset, text)?;
        let explain = || self.bad(offset, text::explain(syntax, text, self.field.data_type()));
        parse(text).map(Some).ok_or_else(|| explain().of_wrong_type().into())
    }

    /// The fast path for strings. `None` if any field is bad, so that the slow path can report it.
    fn faultless_strings(&self) -> Option<StringArray> {
        let (rows, dialect) = (self.records.len(), self.records.dialect);
        let (total, longest) =
            self.fields().fold((0, 0), |(sum, most), it| (sum + it.len(), it.len().max(most)));
        let copy = match longest {
            ..=16 => runs::strings::<16, _>,
            17..=32 => runs::strings::<32, _>,
            _ => runs::strings::<{ runs::LONGEST_STRING }, _>,
        };
        let is_plain = dialect.nulls.is_empty()
            && dialect.grammar.escape.is_none()
            && !dialect.grammar.skips_spaces;
        let quoting =
            Quoting { quote: dialect.grammar.quote, is_plain: !self.records.has_inner_quotes() };
        let mut values = Vec::with_capacity(total + runs::LONGEST_STRING);
        let (mut offsets, mut nulls, mut row) = (vec![0; rows + 1], NullRows::new(rows), 0);
        loop {
            if is_plain {
                row += copy(self.run_from(row), quoting, &mut values, &mut offsets[row + 1..]);
            }
            let Some(field) = self.run_from(row).fields.next() else { break };
            let raw = &self.records.chunk.bytes[field];
            if !dialect.is_null(raw) {
                dialect.grammar.append_content(raw, &mut values).ok()?;
            } else if self.field.is_nullable() {
                nulls.set(row);
            } else {
                return None;
            }
            row += 1;
            offsets[row] = values.len() as i32;
        }
        StringArray::try_new(OffsetBuffer::new(offsets.into()), values.into(), nulls.finish()).ok()
    }

    fn byte_strings(
        &self,
        faults: &mut Faults,
        append: impl Fn(usize, &[u8], &mut Vec<u8>) -> Result<()>,
    ) -> (OffsetBuffer<i32>, Vec<u8>, Option<NullBuffer>) {
        let mut values = Vec::with_capacity(self.fields().map(|field| field.len()).sum());
        let mut offsets = Vec::with_capacity(self.records.len() + 1);
        offsets.push(0);
        let mut nulls = NullRows::new(self.records.len());
        for (row, field) in self.fields().enumerate() {
            let offset = field.start;
            let appended = match self.records.content(field) {
                Ok(Some(content)) => append(offset, &content, &mut values),
                Ok(None) => self.allow_null(offset).map(|()| nulls.set(row)),
                Err(reason) => Err(self.bad(offset, reason)),
            };
            appended.unwrap_or_else(|fault| faults.in_row(row, *fault));
            offsets.push(values.len() as i32);
        }
        (OffsetBuffer::new(offsets.into()), values, nulls.finish())
    }

    fn allow_null(&self, offset: usize) -> Result<()> {
        if self.field.is_nullable() { Ok(()) } else { Err(self.bad(offset, MISSING)) }
    }

    fn check_guess(&self, offset: usize, text: &str) -> Result<()> {
        let dialect = self.records.dialect;
        let kinds = dialect.kinds_of(&self.records.chunk.bytes[offset..]);
        let fits = |guess: Guess| {
            guess == Guess::Text
                || kinds.is_none_or(|it| it.contains(&guess)) && guess.admits(&dialect.syntax, text)
        };
        if text.is_empty() || self.guess.is_none_or(fits) {
            return Ok(());
        }
        let fault = self.bad(offset, text::explain_wrong_guess(text, self.field.data_type()));
        Err(Box::new(Fault { flaw: Flaw::WrongGuess, ..*fault }))
    }

    #[cold]
    fn bad(&self, offset: usize, reason: impl ToString) -> Box<Fault> {
        Box::new(Fault::new(offset, Some(self.field.name()), reason))
    }
}
