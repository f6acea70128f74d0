//! The columns of a load, whatever the formats of its inputs. The first input decides them.

use arrow_array::RecordBatch;
use arrow_schema::{Field, Schema, SchemaRef};
use tablehold_expr::{ROW_ID, fold_name, stored_type};

use crate::csv::{CsvGuesses, CsvParser, CsvSampler, CsvSchema};
use crate::json::{JsonParser, JsonSampler, JsonSchema, Object};
use crate::rejects::Extras;
use crate::source::TextKind;
use crate::{BadInput, Chunk, Report, Result, TextReader};

/// What is known of the columns before any input is read. Types are in their stored form.
#[derive(Clone, Debug)]
pub enum KnownColumns {
    /// These are the columns. An input may lack nullable ones, and may have no others.
    Exactly(SchemaRef),
    /// The first input says which columns there are. The columns named here have these types. The
    /// types of the others are inferred.
    Types(SchemaRef),
}

/// The columns of a load, and the state of inferring their types.
#[derive(Debug)]
pub struct Columns(Inference);

#[derive(Debug)]
enum Inference {
    None(SchemaRef),
    Csv(CsvSchema),
    Json(JsonSchema),
}

/// Samples the chunks of one input to make [`Guesses`]. Threads can share it.
#[derive(Debug)]
pub struct Sampler(Either<CsvSampler, JsonSampler>);

/// What a sample of records shows about the types of the inferred columns.
#[derive(Debug)]
pub struct Guesses(Either<CsvGuesses, Object>);

/// Parses the chunks of one input. Threads can share it.
#[derive(Debug)]
pub struct Parser {
    inner: Either<CsvParser, JsonParser>,
    marks_omissions: bool,
}

#[derive(Debug)]
enum Either<C, J> {
    Csv(C),
    Json(J),
}

impl Columns {
    /// Columns that no input changes.
    pub fn exactly(schema: SchemaRef) -> Columns {
        Columns(Inference::None(schema))
    }

    /// The columns for a load that starts with `first`, with types guessed from its start.
    pub fn new(known: &KnownColumns, first: &mut TextReader) -> Result<Columns> {
        let mut columns = Columns(match (known, &first.kind) {
            (KnownColumns::Exactly(schema), _) => Inference::None(schema.clone()),
            (KnownColumns::Types(known), TextKind::Csv(csv)) => {
                Inference::Csv(CsvSchema::new(known, csv))
            }
            (KnownColumns::Types(known), TextKind::Json(_)) => {
                Inference::Json(JsonSchema::new(known))
            }
        });
        if let Some(sampler) = columns.sampler(first)? {
            columns.learn(sampler.guess(&first.sample()?));
        }
        if columns.schema().fields().is_empty() {
            // If no JSON line is an object, the first line's fault says more than "no columns".
            let (_, report) = columns.parser(first, false)?.parse(&first.sample()?);
            report.rejects.into_iter().next().map_or(Ok(()), |reject| Err(reject.bad))?;
        }
        Ok(columns)
    }

    /// The columns, with the types inferred so far.
    pub fn schema(&self) -> &SchemaRef {
        match &self.0 {
            Inference::None(schema) => schema,
            Inference::Csv(csv) => &csv.schema,
            Inference::Json(json) => &json.schema,
        }
    }

    /// A sampler for one input, or `None` if the input cannot change any column's type.
    pub fn sampler(&self, reader: &TextReader) -> Result<Option<Sampler>> {
        Ok(match (&self.0, &reader.kind) {
            (Inference::Csv(own), TextKind::Csv(csv)) => own.sampler(csv)?.map(Either::Csv),
            (Inference::Json(own), TextKind::Json(json)) => Some(Either::Json(own.sampler(json))),
            _ => None,
        }
        .map(Sampler))
    }

    /// Adds the columns that the header of a later CSV input names. Those in `known` take their
    /// types from it.
    pub fn add_header(&mut self, known: &Schema, reader: &TextReader) {
        if let (Inference::Csv(own), TextKind::Csv(csv)) = (&mut self.0, &reader.kind) {
            own.add_header(known, csv);
        }
    }

    /// Widens the inferred types to fit more records.
    pub fn learn(&mut self, guesses: Guesses) {
        match (&mut self.0, guesses.0) {
            (Inference::Csv(own), Either::Csv(guesses)) => own.learn(guesses),
            (Inference::Json(own), Either::Json(guesses)) => own.learn(guesses),
            _ => unreachable!("guesses come from these columns' own sampler"),
        }
    }

    /// A notice for each column inferred as text that an option might give another type.
    pub fn notices(&self) -> Vec<String> {
        let advice = match &self.0 {
            Inference::None(_) => Vec::new(),
            Inference::Csv(csv) => csv.advice(),
            Inference::Json(json) => json.advice(),
        };
        let columns = self.schema().fields().iter().zip(advice);
        columns
            .filter_map(|(it, advice)| {
                Some(format!("the column {:?} is text; {}", it.name(), advice?))
            })
            .collect()
    }

    /// A parser for one input.
    ///
    /// A column that has had no value yet is text. With `may_widen`, a value in it counts as a
    /// wrong guess, so that the caller can find a better type and start again.
    pub fn parser(&self, reader: &mut TextReader, may_widen: bool) -> Result<Parser> {
        self.parser_of(&reader.kind, may_widen, &mut reader.notices)
    }

    /// As [`parser`](Self::parser), but a column that some record leaves out gets an
    /// [`omission_mark`](crate::omission_mark) instead of a notice.
    pub fn marking_parser(&self, reader: &TextReader, may_widen: bool) -> Result<Parser> {
        let parser = self.parser_of(&reader.kind, may_widen, &mut Vec::new())?;
        Ok(Parser { marks_omissions: true, ..parser })
    }

    fn parser_of(
        &self,
        kind: &TextKind,
        may_widen: bool,
        notices: &mut Vec<String>,
    ) -> Result<Parser> {
        let inner = match (&self.0, kind) {
            (Inference::Csv(own), TextKind::Csv(csv)) => {
                Either::Csv(own.parser(csv, may_widen, notices)?)
            }
            (_, TextKind::Csv(csv)) => {
                Either::Csv(CsvSchema::exactly(self.schema()).parser(csv, false, notices)?)
            }
            (Inference::Json(own), TextKind::Json(json)) => {
                Either::Json(own.parser(json, may_widen))
            }
            (_, TextKind::Json(json)) => Either::Json(JsonParser::exactly(self.schema(), json)),
        };
        Ok(Parser { inner, marks_omissions: false })
    }
}

impl Sampler {
    /// The types that a chunk's values allow. Bad records are skipped: parsing reports them.
    pub fn guess(&self, chunk: &Chunk) -> Guesses {
        Guesses(match &self.0 {
            Either::Csv(csv) => Either::Csv(csv.guess(chunk)),
            Either::Json(json) => Either::Json(json.guess(chunk)),
        })
    }
}

impl Parser {
    /// Makes a null in any of these columns a fault of its record.
    pub fn requiring(mut self, names: &[String]) -> Parser {
        let (schema, positions) = match &mut self.inner {
            Either::Csv(csv) => (&mut csv.schema, Some(&csv.positions)),
            Either::Json(json) => (&mut json.schema, None),
        };
        let fields = schema.fields().iter().enumerate().map(|(at, field)| {
            let is_required = names.iter().any(|name| fold_name(name) == fold_name(field.name()))
                && positions.is_none_or(|positions| positions[at].is_some());
            Field::clone(field).with_nullable(field.is_nullable() && !is_required)
        });
        if !names.is_empty() {
            *schema = Schema::new(Vec::from_iter(fields)).into();
        }
        self
    }

    /// The rows of a chunk's good records, and a report that covers all its records.
    pub fn parse(&self, chunk: &Chunk) -> (RecordBatch, Report) {
        self.parse_refusing(chunk, &[])
    }

    /// As [`parse`](Self::parse), but it also rejects some of the rows that `parse` gives.
    /// `refused` has the index of each, in order, and the reason.
    pub fn parse_refusing(
        &self,
        chunk: &Chunk,
        refused: &[(usize, String)],
    ) -> (RecordBatch, Report) {
        let extras = Extras { marks_omissions: self.marks_omissions, refused };
        match &self.inner {
            Either::Csv(csv) => csv.parse(chunk, extras),
            Either::Json(json) => json.parse(chunk, extras),
        }
    }
}

/// The columns of an input as a table would store them.
pub fn stored_schema(input: &Schema) -> Result<SchemaRef, BadInput> {
    let fields = input.fields().iter().filter(|field| fold_name(field.name()) != ROW_ID);
    let fields = fields.map(|field| match stored_type(field.data_type()) {
        Ok(stored) => Ok(Field::new(field.name(), stored, field.is_nullable())),
        Err(reason) => Err(BadInput::in_column(field.name(), reason)),
    });
    Ok(Schema::new(fields.collect::<Result<Vec<_>, _>>()?).into())
}
