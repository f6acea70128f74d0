//! Deciding the columns of a load, and matching each input's fields to them.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use arrow_schema::{DataType, Schema, SchemaRef};
use tablehold_expr::{ROW_ID, fold_name, list_names, stored_field, type_for_text, wider_type};

use super::records::{Dialect, Records};
use super::{CsvParser, CsvReader};
use crate::spell;
use crate::text::{Candidates, Guess, Stray, StrayFinder, by_name};
use crate::{Chunk, KnownTypes, Result};

#[derive(Debug)]
pub(crate) struct CsvSchema {
    pub(crate) schema: SchemaRef,
    typings: Vec<Typing>,
}

/// Where a column's type comes from.
#[derive(Clone, Debug)]
enum Typing {
    Fixed,
    /// It is inferred, and the values so far allow these.
    Inferred(Candidates),
    /// It is known, and the values so far have widened it to this.
    Widening(DataType),
}

/// What a sample of rows shows about the columns, each given by its index.
#[derive(Debug)]
pub(crate) struct CsvGuesses {
    typings: Vec<(usize, Typing)>,
    pub(crate) strays: Vec<(String, Stray)>,
}

#[derive(Debug)]
pub(crate) struct CsvSampler {
    dialect: Arc<Dialect>,
    /// For each column whose type may change: its index, its position in the input, and its typing.
    columns: Vec<(usize, usize, Typing)>,
}

impl CsvSchema {
    pub(crate) fn exactly(schema: &SchemaRef) -> CsvSchema {
        CsvSchema { schema: schema.clone(), typings: vec![Typing::Fixed; schema.fields().len()] }
    }

    /// The columns of the input `first`. Columns in `types` take their types from it, and the rest
    /// are left to inference.
    pub(crate) fn new(types: &KnownTypes, first: &CsvReader) -> CsvSchema {
        let (known, mut names) = (types.all(), Vec::from_iter(&first.dialect.names));
        if first.dialect.header.is_none() && names.len() == types.names.len() {
            names = types.names.iter().collect();
        }
        let positions = by_name(known.fields());
        let unknown = if first.dialect.is_sheet { Candidates::OF_CELLS } else { Candidates::ALL };
        let (fields, typings): (Vec<_>, _) = (names.into_iter())
            .filter(|name| fold_name(name) != ROW_ID)
            .map(|name| {
                let Some(at) = positions.get(&fold_name(name)).copied() else {
                    return (
                        stored_field(name, Guess::Empty.data_type(), true),
                        Typing::Inferred(unknown),
                    );
                };
                let data_type = known.field(at).data_type();
                let may_widen = at >= types.fixed.fields().len()
                    && (data_type.is_numeric() || data_type.is_temporal());
                let typing =
                    if may_widen { Typing::Widening(data_type.clone()) } else { Typing::Fixed };
                (stored_field(name, data_type.clone(), true), typing)
            })
            .unzip();
        CsvSchema { schema: Schema::new(fields).into(), typings }
    }

    /// Adds the columns that the header of a later input names.
    pub(crate) fn add_header(&mut self, known: &KnownTypes, reader: &CsvReader) {
        let (own, later) = (by_name(self.schema.fields()), CsvSchema::new(known, reader));
        let mut fields = self.schema.fields().to_vec();
        for (field, typing) in later.schema.fields().iter().zip(later.typings) {
            if reader.dialect.header.is_some() && !own.contains_key(&fold_name(field.name())) {
                fields.push(field.clone());
                self.typings.push(typing);
            }
        }
        self.schema = Schema::new(fields).into();
    }

    /// A sampler for one input, or `None` if no type can change any more.
    pub(crate) fn sampler(&self, reader: &CsvReader) -> Result<Option<CsvSampler>> {
        let positions = self.positions(reader)?.into_iter().enumerate();
        let open = positions.filter_map(|(column, position)| match &self.typings[column] {
            Typing::Fixed => None,
            Typing::Inferred(candidates) if candidates.is_final() => None,
            typing => Some((column, position?, typing.clone())),
        });
        let columns: Vec<_> = open.collect();
        Ok((!columns.is_empty()).then(|| CsvSampler { dialect: reader.dialect.clone(), columns }))
    }

    /// Widens the types to fit more rows.
    pub(crate) fn learn(&mut self, guesses: CsvGuesses) {
        let mut fields = self.schema.fields().to_vec();
        for (column, more) in guesses.typings {
            let data_type = match (&mut self.typings[column], more) {
                (Typing::Inferred(own), Typing::Inferred(more)) => {
                    own.intersect(more);
                    own.best().data_type()
                }
                (Typing::Widening(own), Typing::Widening(more)) => {
                    *own = wider_type(own, &more);
                    own.clone()
                }
                _ => unreachable!("guesses come from these columns' own sampler"),
            };
            fields[column] = stored_field(fields[column].name(), data_type, true).into();
        }
        self.schema = Schema::new(fields).into();
    }

    /// What the values of each column have allowed so far. `None` if its type is known.
    pub(crate) fn candidates(&self) -> impl Iterator<Item = Option<Candidates>> {
        self.typings.iter().map(|it| if let Typing::Inferred(it) = it { Some(*it) } else { None })
    }

    pub(crate) fn parser(
        &self,
        reader: &CsvReader,
        may_widen: bool,
        notices: &mut Vec<String>,
    ) -> Result<CsvParser> {
        let positions = self.positions(reader)?;
        for (field, _) in self.schema.fields().iter().zip(&positions).filter(|(_, at)| at.is_none())
        {
            let (input, name) = (&reader.dialect.input, field.name());
            notices.push(format!("{input} has no column {name:?}, so its values are null"));
        }
        let is_left_over =
            |at: &usize| reader.dialect.is_unnamed[*at] && !positions.contains(&Some(*at));
        let must_be_empty = (0..reader.dialect.names.len()).filter(is_left_over).collect();
        let guess = |candidates: Option<Candidates>| {
            candidates.map(Candidates::best).filter(|guess| may_widen || *guess != Guess::Empty)
        };
        let guesses = self.candidates().map(guess).collect();
        Ok(CsvParser {
            dialect: reader.dialect.clone(),
            schema: self.schema.clone(),
            positions,
            guesses,
            must_be_empty,
        })
    }

    /// For each column, its position in the input's records if it is there.
    fn positions(&self, reader: &CsvReader) -> Result<Vec<Option<usize>>> {
        let (dialect, fields) = (&reader.dialect, self.schema.fields());
        let fault = |position, reason: String| dialect.bad_header(position, reason);
        let mut positions = vec![None; fields.len()];
        if dialect.header.is_some() {
            let columns = by_name(self.schema.fields());
            for (position, name) in dialect.names.iter().map(|name| fold_name(name)).enumerate() {
                match columns.get(&name) {
                    Some(column) => positions[*column] = Some(position),
                    None if name == ROW_ID || dialect.is_unnamed[position] => {}
                    None => return Err(fault(position, self.no_such_column(dialect)).into()),
                }
            }
        } else if dialect.names.len() >= fields.len() {
            positions = (0..fields.len()).map(Some).collect();
        } else {
            let (found, expected) = (dialect.names.len(), fields.len());
            let reason = format!("the row has {found} fields, and there are {expected} columns");
            return Err(fault(found.min(expected), reason).into());
        }
        for (field, position) in fields.iter().zip(&positions) {
            if position.is_none() && !field.is_nullable() {
                let (input, line) = (&dialect.input, dialect.first_line);
                let reason = "the column is missing, and is not null";
                return Err(crate::BadInput::at(input, line, Some(field.name()), reason).into());
            }
        }
        Ok(positions)
    }

    fn no_such_column(&self, dialect: &Dialect) -> String {
        let names = list_names(self.schema.fields().iter().map(|field| field.name().as_str()));
        let columns = by_name(self.schema.fields());
        let hint = match dialect.names.iter().any(|name| columns.contains_key(&fold_name(name))) {
            true => format!("; to add it, use {}", spell::on("merge_schema")),
            false => format!(
                "; if this line is not the header, use {} or {}",
                spell::off("header"),
                spell::option("skip_rows")
            ),
        };
        format!("there is no such column; the columns are {names}{hint}")
    }
}

impl CsvSampler {
    pub(crate) fn guess(&self, chunk: &Chunk) -> CsvGuesses {
        let (records, _) = Records::new(&self.dialect, chunk);
        let (mut typings, mut strays) = (Vec::new(), Vec::new());
        for (column, position, mut typing) in self.columns.iter().cloned() {
            let mut values = values_of(&records, position);
            match &mut typing {
                Typing::Inferred(candidates) => {
                    let before = *candidates;
                    while !candidates.is_final()
                        && let Some((field, text)) = values.next()
                    {
                        candidates.narrow_to(
                            self.dialect.kinds_of(&chunk.bytes[field]),
                            &self.dialect.syntax,
                            text.trim(),
                        );
                    }
                    if candidates.best() == Guess::Text && before.best() != Guess::Text {
                        let name = self.dialect.names[position].clone();
                        strays.extend(find_stray(&records, position, before).map(|it| (name, it)));
                    }
                }
                Typing::Widening(data_type) => {
                    for (_, text) in values {
                        if let Some(wider) =
                            type_for_text(data_type, text.trim(), &self.dialect.syntax)
                        {
                            *data_type = wider;
                        }
                    }
                }
                Typing::Fixed => {}
            }
            typings.push((column, typing));
        }
        CsvGuesses { typings, strays }
    }
}

/// The fields of one column that are not blank, each with its text.
fn values_of<'a>(
    records: &'a Records,
    position: usize,
) -> impl Iterator<Item = (Range<usize>, Cow<'a, str>)> {
    records.column(position).filter_map(|field| {
        let text = match records.content(field.clone()).ok()?? {
            Cow::Borrowed(bytes) => String::from_utf8_lossy(bytes),
            Cow::Owned(bytes) => String::from_utf8_lossy(&bytes).into_owned().into(),
        };
        (!text.trim().is_empty()).then_some((field, text))
    })
}

fn find_stray(records: &Records, position: usize, before: Candidates) -> Option<Stray> {
    let (Records { dialect, chunk, .. }, mut finder) = (records, StrayFinder::new(before));
    for (field, text) in values_of(records, position) {
        let kinds = dialect.kinds_of(&chunk.bytes[field.clone()]);
        finder.add(field.start, text.trim(), kinds, &dialect.syntax).continue_value()?;
    }
    finder.finish(&dialect.input, chunk)
}
