//! Deciding the columns of a load, and matching each input's fields to them.

use std::sync::Arc;

use arrow_schema::{Field, Schema, SchemaRef};
use tablehold_expr::{ROW_ID, fold_name, list_names};

use super::records::{Dialect, Records};
use super::{CsvParser, CsvReader};
use crate::spell;
use crate::text::{Candidates, Guess, by_name};
use crate::{Chunk, Result};

#[derive(Debug)]
pub(crate) struct CsvSchema {
    pub(crate) schema: SchemaRef,
    /// For each column whose type is inferred, what its values so far allow.
    candidates: Vec<Option<Candidates>>,
}

/// What a sample of rows shows about the types of the inferred columns.
#[derive(Debug)]
pub(crate) struct CsvGuesses(Vec<(usize, Candidates)>);

#[derive(Debug)]
pub(crate) struct CsvSampler {
    dialect: Arc<Dialect>,
    /// For each inferred column: its index, its position in the input, and its candidates.
    columns: Vec<(usize, usize, Candidates)>,
}

impl CsvSchema {
    pub(crate) fn exactly(schema: &SchemaRef) -> CsvSchema {
        CsvSchema { schema: schema.clone(), candidates: vec![None; schema.fields().len()] }
    }

    /// The columns of the input `first`. Columns in `known` take their types from it, and the rest
    /// are left to inference.
    pub(crate) fn new(known: &Schema, first: &CsvReader) -> CsvSchema {
        let mut names: Vec<&String> = first.dialect.names.iter().collect();
        if first.dialect.header.is_none() && names.len() == known.fields().len() {
            names = known.fields().iter().map(|field| field.name()).collect();
        }
        let positions = by_name(known.fields());
        let (fields, candidates): (Vec<_>, _) = (names.into_iter())
            .filter(|name| fold_name(name) != ROW_ID)
            .map(|name| match positions.get(&fold_name(name)) {
                Some(at) => (Field::new(name, known.field(*at).data_type().clone(), true), None),
                None => (Field::new(name, Guess::Empty.data_type(), true), Some(Candidates::ALL)),
            })
            .unzip();
        CsvSchema { schema: Schema::new(fields).into(), candidates }
    }

    /// Adds the columns that the header of a later input names.
    pub(crate) fn add_header(&mut self, known: &Schema, reader: &CsvReader) {
        let (own, later) = (by_name(self.schema.fields()), CsvSchema::new(known, reader));
        let mut fields = self.schema.fields().to_vec();
        for (field, candidates) in later.schema.fields().iter().zip(later.candidates) {
            if reader.dialect.header.is_some() && !own.contains_key(&fold_name(field.name())) {
                fields.push(field.clone());
                self.candidates.push(candidates);
            }
        }
        self.schema = Schema::new(fields).into();
    }

    /// A sampler for one input, or `None` if no type can change any more.
    pub(crate) fn sampler(&self, reader: &CsvReader) -> Result<Option<CsvSampler>> {
        let open =
            self.positions(reader)?.into_iter().enumerate().filter_map(|(column, position)| {
                Some((column, position?, self.candidates[column].filter(|it| !it.is_final())?))
            });
        let columns: Vec<_> = open.collect();
        Ok((!columns.is_empty()).then(|| CsvSampler { dialect: reader.dialect.clone(), columns }))
    }

    /// Widens the inferred types to fit more rows.
    pub(crate) fn learn(&mut self, guesses: CsvGuesses) {
        let mut fields = self.schema.fields().to_vec();
        for (column, more) in guesses.0 {
            let candidates = self.candidates[column].get_or_insert(more);
            candidates.intersect(more);
            Arc::make_mut(&mut fields[column]).set_data_type(candidates.best().data_type());
        }
        self.schema = Schema::new(fields).into();
    }

    /// For each column, the option that might make it something other than text.
    pub(crate) fn advice(&self) -> Vec<Option<String>> {
        self.candidates.iter().map(|candidates| candidates.and_then(Candidates::advice)).collect()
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
        let guess = |candidates: &Option<Candidates>| {
            candidates.map(Candidates::best).filter(|guess| may_widen || *guess != Guess::Empty)
        };
        let guesses = self.candidates.iter().map(guess).collect();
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
            true => format!(
                "; to add it to a table, use {}, with the file that has it first",
                spell::on("merge_schema")
            ),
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
        let guesses = self.columns.iter().map(|&(column, position, mut candidates)| {
            for content in
                records.column(position).filter_map(|field| records.content(field).ok()?)
            {
                match String::from_utf8_lossy(&content).trim() {
                    "" => {}
                    text => candidates.narrow(&self.dialect.syntax, text),
                }
                if candidates.is_final() {
                    break;
                }
            }
            (column, candidates)
        });
        CsvGuesses(guesses.collect())
    }
}
