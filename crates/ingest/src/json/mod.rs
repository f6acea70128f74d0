//! JSON Lines: one object on each line, whose keys name its columns.
//!
//! A value is read from its own text, by the same rules as in CSV. So no number passes through a
//! float, and a date can be a string.
//!
//! `tokens`, `grid` and `clean` parse a chunk in which every record is good. Any other chunk goes
//! to the general parser, `value` and `build`, which says what is wrong with each bad record.

mod build;
mod clean;
mod grid;
mod shape;
#[cfg(test)]
mod tests;
mod tokens;
mod value;

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::{Field, Schema, SchemaRef};
use tablehold_expr::fold_name;

use self::build::{Builder, Cell};
pub(crate) use self::build::{JsonText, read_texts};
use self::clean::{Parsed, parse_clean};
pub(crate) use self::shape::Object;
use self::value::{Members, parse_line};
use crate::omissions::with_marks;
use crate::rejects::{Extras, Fault, Faults};
use crate::spell;
use crate::split::Splitter;
use crate::text::{Syntax, explain_wrong_guess, syntax_of};
use crate::{Chunk, Flaw, MAX_RECORD_BYTES, ReadOptions, Report, Result};

/// How one input is written.
#[derive(Clone, Debug)]
pub(crate) struct JsonReader {
    input: Arc<str>,
    syntax: Syntax,
    pub(crate) is_empty: bool,
}

/// The columns that the lines so far show.
#[derive(Debug)]
pub(crate) struct JsonSchema {
    known: SchemaRef,
    seen: Object,
    pub(crate) schema: SchemaRef,
}

#[derive(Debug)]
pub(crate) struct JsonSampler(JsonReader);

#[derive(Debug)]
pub(crate) struct JsonParser {
    reader: JsonReader,
    pub(crate) schema: SchemaRef,
    /// The inferred shape that each line must fit, if the columns were inferred.
    inferred: Option<Object>,
}

impl JsonReader {
    pub(crate) fn open(splitter: &mut Splitter, options: &ReadOptions) -> Result<JsonReader> {
        // JSON numbers always have a decimal point, whatever `decimal_comma` says.
        let syntax = syntax_of(&ReadOptions { decimal_comma: false, ..options.clone() })?;
        let (start, is_all) = splitter.peek_raw(4096)?;
        let is_empty = is_all && start.trim_ascii().is_empty();
        Ok(JsonReader { input: splitter.text.name.clone(), syntax, is_empty })
    }
}

impl JsonSchema {
    pub(crate) fn new(known: &SchemaRef) -> JsonSchema {
        JsonSchema { known: known.clone(), seen: Object::default(), schema: Schema::empty().into() }
    }

    pub(crate) fn sampler(&self, reader: &JsonReader) -> JsonSampler {
        JsonSampler(reader.clone())
    }

    pub(crate) fn learn(&mut self, more: Object) {
        self.seen.merge(more, 0);
        self.known.fields().iter().for_each(|field| self.seen.keep_type(field.name()));
        let known = crate::text::by_name(self.known.fields());
        let fields =
            self.seen.fields().into_iter().map(|field| match known.get(&fold_name(field.name())) {
                Some(at) => field.with_data_type(self.known.field(*at).data_type().clone()),
                None => field,
            });
        self.schema = Schema::new(fields.collect::<Vec<Field>>()).into();
    }

    pub(crate) fn advice(&self) -> Vec<Option<String>> {
        self.seen.advice()
    }

    pub(crate) fn parser(&self, reader: &JsonReader, may_widen: bool) -> JsonParser {
        let mut inferred = self.seen.clone();
        if !may_widen {
            inferred.default_unseen();
        }
        JsonParser { inferred: Some(inferred), ..JsonParser::exactly(&self.schema, reader) }
    }
}

impl JsonSampler {
    pub(crate) fn guess(&self, chunk: &Chunk) -> Object {
        let mut seen = Object::default();
        for members in lines(chunk).filter_map(|line| parse_line(&chunk.bytes[line]).ok()) {
            seen.absorb(&members, &self.0.syntax, 0);
        }
        seen
    }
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
            let reason =
                format!("the line is longer than the limit of {} MiB", MAX_RECORD_BYTES >> 20);
            return Err(fault(Flaw::Endless, None, reason));
        }
        let members =
            parse_line(&chunk.bytes[line.clone()]).map_err(|it| fault(Flaw::Own, None, it))?;
        let changed = inferred.as_mut().and_then(|it| it.absorb(&members, &self.reader.syntax, 0));
        let Some((name, value)) = changed.map(|at| &members[at]) else { return Ok(members) };
        // Undo the widening, so that the next line is judged as it would be at a chunk's start.
        inferred.clone_from(&self.inferred);
        let reason =
            match self.schema.fields().iter().find(|it| fold_name(it.name()) == fold_name(name)) {
                Some(field) => explain_wrong_guess(value.get(), field.data_type()),
                None => {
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
