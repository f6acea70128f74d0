//! JSON Lines: one object on each line, whose keys name its columns. A `document` is
//! transcribed as such lines.
//!
//! A value is read from its own text, by the same rules as in CSV. So no number passes through a
//! float, and a date can be a string.
//!
//! `tokens`, `grid` and `clean` parse a chunk in which every record is good. Any other chunk goes
//! to the general parser, `value` and `build`, which says what is wrong with each bad record.

mod build;
mod clean;
mod document;
mod drift;
mod grid;
mod keys;
mod reader;
mod schema;
mod shape;
#[cfg(test)]
mod tests;
mod tokens;
mod value;

use std::ops::Range;

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::SchemaRef;

use self::build::{Builder, Cell};
pub(crate) use self::build::{JsonText, read_texts};
use self::clean::{Parsed, parse_clean};
use self::keys::KeyMap;
pub(crate) use self::reader::JsonReader;
pub(crate) use self::schema::{JsonGuesses, JsonSampler, JsonSchema};
use self::shape::Object;
use self::value::{Members, parse_line};
use crate::omissions::with_marks;
use crate::rejects::{Extras, Fault, Faults};
use crate::spell;
use crate::text::explain_wrong_guess;
use crate::{Chunk, Flaw, MAX_RECORD_BYTES, Report};

#[derive(Debug)]
pub(crate) struct JsonParser {
    reader: JsonReader,
    pub(crate) schema: SchemaRef,
    /// The inferred shape that each line must fit, if the columns were inferred.
    inferred: Option<Object>,
}

impl JsonParser {
    pub(crate) fn exactly(schema: &SchemaRef, reader: &JsonReader) -> JsonParser {
        JsonParser { reader: reader.clone(), schema: schema.clone(), inferred: None }
    }

    pub(crate) fn parse(&self, chunk: &Chunk, extras: Extras) -> (RecordBatch, Report) {
        let (fields, mut faults) = (self.schema.fields(), Faults::default());
        let clean = (!chunk.is_overlong)
            .then(|| parse_clean(&chunk.bytes, fields, self.inferred.as_ref(), &self.reader.syntax))
            .flatten();
        #[cfg(any(test, fuzzing))]
        if let Some(clean) = &clean {
            assert_eq!(*clean, self.parse_generally(chunk, &mut faults));
            assert!(faults.is_empty());
        }
        let Parsed { arrays, omissions, lines: records } =
            clean.unwrap_or_else(|| self.parse_generally(chunk, &mut faults));
        let options = RecordBatchOptions::new().with_row_count(Some(records.len()));
        let rows = RecordBatch::try_new_with_options(self.schema.clone(), arrays, &options);
        let mut rows = rows.expect("each column was built as its field describes");
        let lacking = omissions.iter().map(|(column, _)| *column).collect();
        if extras.marks_omissions && !omissions.is_empty() {
            rows = with_marks(rows, omissions);
        }
        faults.refuse(extras.refused, |row| records[row].start);
        let (rows, report) =
            faults.set_aside(&self.reader.input, chunk, rows, |row| records[row].clone());
        (rows, Report { lacking, ..report })
    }

    fn parse_generally(&self, chunk: &Chunk, faults: &mut Faults) -> Parsed {
        let (mut records, mut objects, mut inferred) =
            (Vec::new(), Vec::new(), self.inferred.clone());
        for line in lines(chunk) {
            match self.read_line(chunk, line.clone(), &mut inferred) {
                Ok(members) => {
                    objects.push((Cell::of_line(records.len(), line.start), members));
                    records.push(line);
                }
                Err(fault) => faults.in_record(records.len(), line, fault),
            }
        }
        let mut builder = Builder {
            chunk: Some(chunk),
            syntax: &self.reader.syntax,
            faults,
            lacking: Vec::new(),
        };
        let arrays = builder.columns(objects, self.schema.fields(), None);
        Parsed { arrays, omissions: builder.lacking, lines: records }
    }

    fn read_line<'a>(
        &self,
        chunk: &'a Chunk,
        line: Range<usize>,
        inferred: &mut Option<Object>,
    ) -> Result<Members<'a>, Fault> {
        let fault =
            |flaw, column, reason: String| Fault { flaw, ..Fault::new(line.start, column, reason) };
        if chunk.is_overlong {
            let reason = format!(
                "the line is longer than the limit of {} MiB; if it holds the records, use {}",
                MAX_RECORD_BYTES >> 20,
                spell::option("json_path")
            );
            return Err(fault(Flaw::Endless, None, reason));
        }
        let members =
            parse_line(&chunk.bytes[line.clone()]).map_err(|it| fault(Flaw::Own, None, it))?;
        let changed = inferred.as_mut().and_then(|it| it.absorb(&members, &self.reader.syntax, 0));
        let Some((name, value)) = changed.map(|at| &members[at]) else { return Ok(members) };
        // Undo the widening, so that the next line is judged as it would be at a chunk's start.
        inferred.clone_from(&self.inferred);
        let reason = match KeyMap::of_fields(self.schema.fields()).position(name) {
            Some(at) if !self.inferred.as_ref().is_some_and(|it| it.has_twins(&members)) => {
                explain_wrong_guess(value.get(), self.schema.field(at).data_type())
            }
            _ => {
                format!(
                    "the first lines have no such key; give the columns with {}",
                    spell::option("schema")
                )
            }
        };
        Err(fault(Flaw::WrongGuess, Some(name), reason))
    }
}

/// The lines that are not blank, less their line breaks.
fn lines(chunk: &Chunk) -> impl Iterator<Item = Range<usize>> {
    let (bytes, mut next) = (&chunk.bytes, 0);
    let ends = memchr::memchr2_iter(b'\n', b'\r', bytes).chain([bytes.len()]);
    let lines = ends.map(move |end| std::mem::replace(&mut next, end + 1)..end);
    lines.filter(|line| !bytes[line.clone()].trim_ascii().is_empty())
}
