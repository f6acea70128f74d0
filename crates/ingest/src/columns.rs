//! The columns of a load, whatever the formats of its inputs. The first input decides them.

use std::collections::HashMap;

use arrow_array::RecordBatch;
use arrow_schema::{Field, FieldRef, Schema, SchemaRef};
use tablehold_expr::{ROW_ID, fold_name, stored_field, stored_type_of};

use crate::csv::{CsvGuesses, CsvParser, CsvSampler, CsvSchema};
use crate::json::{JsonGuesses, JsonParser, JsonSampler, JsonSchema};
use crate::rejects::Extras;
use crate::source::TextKind;
use crate::text::{Candidates, Guess, by_name};
use crate::{BadInput, Chunk, KnownColumns, KnownTypes, Report, Result, TextReader};

/// The columns of a load, and the state of inferring their types.
#[derive(Debug)]
pub struct Columns {
    inference: Inference,
    /// For each column that a few odd values have made text, by its folded name, what to say.
    strays: HashMap<String, String>,
}

#[derive(Debug)]
enum Inference {
    None(SchemaRef),
    Csv(CsvSchema),
    Json(Box<JsonSchema>),
}

/// Samples the chunks of one input to make [`Guesses`]. Threads can share it.
#[derive(Debug)]
pub struct Sampler(Either<CsvSampler, JsonSampler>);

/// What a sample of records shows about the types of the inferred columns.
#[derive(Debug)]
pub struct Guesses(Either<CsvGuesses, JsonGuesses>);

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
        Columns { inference: Inference::None(schema), strays: HashMap::new() }
    }

    /// The columns for a load that starts with `first`, with types guessed from its start.
    pub fn new(known: &KnownColumns, first: &mut TextReader) -> Result<Columns> {
        let inference = match (known, &first.kind) {
            (KnownColumns::Exactly(schema), _) => Inference::None(schema.clone()),
            (KnownColumns::Types(known), TextKind::Csv(csv)) => {
                Inference::Csv(CsvSchema::new(known, csv))
            }
            (KnownColumns::Types(known), TextKind::Json(_)) => {
                Inference::Json(JsonSchema::new(known).into())
            }
        };
        let mut columns = Columns { inference, strays: HashMap::new() };
        columns.sample(first)?;
        if columns.schema().fields().is_empty() {
            // If no JSON line is an object, the first line's fault says more than "no columns".
            let (_, report) = columns.parser(first, false)?.parse(&first.sample()?);
            report.rejects.into_iter().next().map_or(Ok(()), |reject| Err(reject.bad))?;
        }
        Ok(columns)
    }

    /// Widens the types to fit the start of an input.
    pub fn sample(&mut self, reader: &mut TextReader) -> Result<()> {
        if let Some(sampler) = self.sampler(reader)? {
            self.learn(sampler.guess(&reader.sample()?));
        }
        Ok(())
    }

    /// Whether these columns are inferred from inputs of this one's format.
    pub fn learns_from(&self, reader: &TextReader) -> bool {
        matches!(
            (&self.inference, &reader.kind),
            (Inference::Csv(_), TextKind::Csv(_)) | (Inference::Json(_), TextKind::Json(_))
        )
    }

    /// The columns, with the types inferred so far.
    pub fn schema(&self) -> &SchemaRef {
        match &self.inference {
            Inference::None(schema) => schema,
            Inference::Csv(csv) => &csv.schema,
            Inference::Json(json) => &json.schema,
        }
    }

    /// The columns, less those that are text only because they have had no value.
    pub fn typed_fields(&self) -> impl Iterator<Item = &FieldRef> {
        let fields = self.schema().fields().iter().zip(self.candidates());
        let typed = fields.filter(|(_, it)| it.is_none_or(|it| it.best() != Guess::Empty));
        typed.map(|(field, _)| field)
    }

    /// A sampler for one input, or `None` if the input cannot change any column's type.
    pub fn sampler(&self, reader: &TextReader) -> Result<Option<Sampler>> {
        Ok(match (&self.inference, &reader.kind) {
            (Inference::Csv(own), TextKind::Csv(csv)) => own.sampler(csv)?.map(Either::Csv),
            (Inference::Json(own), TextKind::Json(json)) => Some(Either::Json(own.sampler(json))),
            _ => None,
        }
        .map(Sampler))
    }

    /// Adds the columns that the header of a later CSV input names. Those in `known` take their
    /// types from it.
    pub fn add_header(&mut self, known: &KnownTypes, reader: &TextReader) {
        if let (Inference::Csv(own), TextKind::Csv(csv)) = (&mut self.inference, &reader.kind) {
            own.add_header(known, csv);
        }
    }

    /// Widens the inferred types to fit more records.
    pub fn learn(&mut self, Guesses(mut guesses): Guesses) {
        let (Either::Csv(CsvGuesses { strays, .. }) | Either::Json(JsonGuesses { strays, .. })) =
            &mut guesses;
        let (positions, candidates) = (by_name(self.schema().fields()), self.candidates());
        for (name, stray) in strays.drain(..) {
            let (before, takes_nulls) = match &self.inference {
                Inference::Json(json) => (json.candidates(&name), false),
                _ => (positions.get(&fold_name(&name)).and_then(|at| candidates[*at]), true),
            };
            if let Some(advice) = before.and_then(|before| stray.advice(&name, before, takes_nulls))
            {
                self.strays.entry(fold_name(&name)).or_insert(advice);
            }
        }
        match (&mut self.inference, guesses) {
            (Inference::Csv(own), Either::Csv(guesses)) => own.learn(guesses),
            (Inference::Json(own), Either::Json(guesses)) => own.learn(guesses),
            _ => unreachable!("guesses come from these columns' own sampler"),
        }
    }

    /// A notice for each renamed key, and for each column inferred as text that an option might
    /// give another type.
    pub fn notices(&self) -> Vec<String> {
        let mut notices = match &self.inference {
            Inference::Json(json) => json.renamings(),
            _ => Vec::new(),
        };
        for (field, candidates) in self.schema().fields().iter().zip(self.candidates()) {
            let Some(candidates) = candidates.filter(|it| it.best() == Guess::Text) else {
                continue;
            };
            let advice =
                candidates.advice().or_else(|| self.strays.get(&fold_name(field.name())).cloned());
            notices.extend(advice.map(|it| format!("the column {:?} is text; {it}", field.name())));
        }
        notices
    }

    /// What the values of each column have allowed so far, if its type is inferred and not nested.
    fn candidates(&self) -> Vec<Option<Candidates>> {
        let fields = self.schema().fields().iter();
        match &self.inference {
            Inference::None(_) => fields.map(|_| None).collect(),
            Inference::Csv(csv) => csv.candidates().collect(),
            Inference::Json(json) => fields.map(|field| json.candidates(field.name())).collect(),
        }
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
        let inner = match (&self.inference, kind) {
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
    let fields = fields.map(|field| match stored_type_of(field) {
        Ok(stored) => Ok(stored_field(field.name(), stored, field.is_nullable())),
        Err(reason) => Err(BadInput::in_column(field.name(), reason)),
    });
    Ok(Schema::new(fields.collect::<Result<Vec<_>, _>>()?).into())
}
