//! The records of a chunk, and the text of their fields.

use std::borrow::Cow;
use std::ops::Range;

use crate::rejects::{Fault, Faults};
use crate::spell;
use crate::split::{BadField, Chunk, Grammar, Index, NO_DELIMITER};
use crate::text::{Guess, Syntax, not_utf8};
use crate::{BadInput, Flaw, MAX_RECORD_BYTES};

/// How one input is written, and what its fields are called.
#[derive(Debug)]
pub(super) struct Dialect {
    pub(super) input: String,
    pub(super) grammar: Grammar,
    /// The header's bytes, without its line break.
    pub(super) header: Option<Vec<u8>>,
    pub(super) names: Vec<String>,
    /// For each field, whether the input gave it no name, so that one was generated.
    pub(super) is_unnamed: Vec<bool>,
    /// The line of the header, or of the first record if there is none.
    pub(super) first_line: u64,
    pub(super) nulls: Vec<String>,
    pub(super) empty_is_text: bool,
    pub(super) keep_blank_rows: bool,
    pub(super) syntax: Syntax,
    /// Whether the text is a transcribed sheet.
    pub(super) is_sheet: bool,
}

/// The records of a chunk that have the right number of fields.
pub(super) struct Records<'a> {
    pub(super) dialect: &'a Dialect,
    pub(super) chunk: &'a Chunk,
    index: Index,
    /// For each record, the number of its first field in `index`.
    firsts: Vec<u32>,
    /// How many blank rows were skipped. `keep_blank_rows` would load them as nulls.
    pub(super) blank_rows: u64,
}

impl<'a> Records<'a> {
    /// Finds the records of `chunk`. Also returns a fault for each malformed record.
    pub(super) fn new(dialect: &'a Dialect, chunk: &'a Chunk) -> (Records<'a>, Faults) {
        let (bytes, width) = (&chunk.bytes, dialect.names.len());
        let index = Index::new(bytes, dialect.grammar);
        let (mut firsts, mut blank_rows, mut faults) = (Vec::new(), 0, Faults::default());
        for record in index.records() {
            let span = index.field(record.start).start..index.field(record.end - 1).end;
            let is_empty = span.len() + 1 == record.len();
            let is_within_crlf =
                span.is_empty() && span.start > 0 && bytes[span.start - 1..].starts_with(b"\r\n");
            let fault = if span.end == bytes.len() && (index.ends_in_quotes || chunk.is_overlong) {
                dialect.unfinished(chunk, &index, record)
            } else if record.len() != width || is_within_crlf {
                if is_empty || bytes[span.clone()].trim_ascii().is_empty() {
                    continue;
                }
                dialect.wrong_width(chunk, span.clone(), record.len())
            } else if is_empty && !dialect.keep_blank_rows {
                blank_rows += 1;
                continue;
            } else if dialect.is_header(&bytes[span.clone()]) {
                Fault::new(
                    span.start,
                    None,
                    "the row repeats the header, as in files that were joined",
                )
            } else {
                firsts.push(record.start as u32);
                continue;
            };
            faults.in_record(firsts.len(), span, fault);
        }
        (Records { dialect, chunk, index, firsts, blank_rows }, faults)
    }

    /// The bytes of one record, less its line break.
    pub(super) fn record(&self, row: usize) -> Range<usize> {
        let first = self.firsts[row] as usize;
        self.index.field(first).start..self.index.field(first + self.dialect.names.len() - 1).end
    }

    pub(super) fn len(&self) -> usize {
        self.firsts.len()
    }

    /// The bytes of one field of each record.
    #[inline]
    pub(super) fn column(&self, field: usize) -> impl Iterator<Item = Range<usize>> {
        self.column_from(0, field)
    }

    /// The bytes of one field of each record from `row` on.
    #[inline]
    pub(super) fn column_from(
        &self,
        row: usize,
        field: usize,
    ) -> impl Iterator<Item = Range<usize>> {
        self.index.column(&self.firsts[row..], field)
    }

    /// Whether a quoted field may hold more quotes than its first and last bytes.
    pub(super) fn has_inner_quotes(&self) -> bool {
        self.index.has_inner_quotes
    }

    /// The content of a field, or `None` for a null.
    pub(super) fn content(&self, field: Range<usize>) -> Result<Option<Cow<'a, [u8]>>, BadField> {
        let raw = &self.chunk.bytes[field];
        (!self.dialect.is_null(raw)).then(|| self.dialect.grammar.content(raw)).transpose()
    }
}

impl Dialect {
    #[inline]
    pub(super) fn is_null(&self, raw: &[u8]) -> bool {
        let is_marker = |null: &String| null.as_bytes() == raw.trim_ascii();
        self.grammar.unpadded(raw).is_empty() && !self.empty_is_text
            || self.nulls.iter().any(is_marker)
    }

    /// The only types that a field can be inferred as, if it is a cell that holds text. An option
    /// for numbers says that such cells may be numbers too.
    pub(super) fn kinds_of(&self, raw: &[u8]) -> Option<&'static [Guess]> {
        let reads_numbers = self.syntax.has_decimal_comma() || self.syntax.has_thousands();
        (self.is_sheet && !reads_numbers && self.grammar.is_quoted(raw)).then_some(Guess::TEMPORAL)
    }

    /// Whether a record repeats the header, as in concatenated files. With only one column, a value
    /// may equal the header, so a repeat counts only if it starts with a byte order mark.
    fn is_header(&self, record: &[u8]) -> bool {
        let Some(header) = &self.header else { return false };
        match record.strip_prefix("\u{feff}".as_bytes()) {
            Some(rest) => rest.eq_ignore_ascii_case(header),
            None => self.names.len() > 1 && record == header,
        }
    }

    pub(super) fn fault(&self, offset: usize, field: usize, reason: impl ToString) -> Fault {
        let name = self.names.get(field).cloned().unwrap_or_else(|| (field + 1).to_string());
        Fault::new(offset, Some(&name), reason)
    }

    pub(super) fn bad_header(&self, field: usize, reason: impl ToString) -> BadInput {
        self.fault(0, field, reason).locate(&self.input, self.first_line)
    }

    /// The fault of a last record that never ends.
    pub(super) fn unfinished(&self, chunk: &Chunk, index: &Index, record: Range<usize>) -> Fault {
        let limit = MAX_RECORD_BYTES >> 20;
        let reason = match (index.ends_in_quotes, chunk.is_overlong) {
            (true, false) => format!(
                "the quote that opens here is never closed; if quotes are plain text in this input, \
                use {}",
                spell::word("quote", "none", "None")
            ),
            (true, true) => {
                format!(
                    "the quote that opens here is not closed within a record's {limit} MiB limit"
                )
            }
            (false, _) => format!("the record is longer than the limit of {limit} MiB"),
        };
        Fault {
            flaw: Flaw::Endless,
            ..self.fault(index.field(record.end - 1).start, record.len() - 1, reason)
        }
    }

    fn wrong_width(&self, chunk: &Chunk, span: Range<usize>, found: usize) -> Fault {
        let (Grammar { delimiter, quote, .. }, record) = (self.grammar, &chunk.bytes[span.clone()]);
        if delimiter == NO_DELIMITER && found > 1 {
            return self.fault(span.start, 0, not_utf8());
        }
        let (expected, plural) = (self.names.len(), if found == 1 { "" } else { "s" });
        let mut reason = format!("the row has {found} field{plural}, and should have {expected}");
        let is_early = || chunk.is_by_line(span.start, self.first_line + 2);
        if found == expected + 1 && record.ends_with(&[delimiter]) {
            reason += "; it ends with a separator";
        } else if found > expected
            && !self.grammar.skips_spaces
            && quote.is_some_and(|quote| record.windows(3).any(|it| it == [delimiter, b' ', quote]))
        {
            reason += &format!(
                "; a quote after a space is text, unless you use {}",
                spell::on("skip_initial_space")
            );
        } else if is_early() {
            reason += &format!(
                "; if the file starts with a title, use {}; if the separator is wrong, use {}",
                spell::option("skip_rows"),
                spell::option("delimiter")
            );
        }
        self.fault(span.start, found.min(expected), reason)
    }
}
