//! Deciding the columns of a load of JSON.

use std::collections::HashMap;

use arrow_schema::{DataType, Field, Schema, SchemaRef};
use tablehold_expr::{fold_name, stored_field, wider_type};

use super::drift::{type_for_value, with_fields_of};
use super::keys::KeyMap;
use super::shape::{Object, kind_of};
use super::value::{Value, parse_line};
use super::{JsonParser, JsonReader, lines};
use crate::text::{Candidates, Guess, Stray, StrayFinder, by_name};
use crate::{Chunk, KnownTypes};

/// The columns that the lines so far show.
#[derive(Debug)]
pub(crate) struct JsonSchema {
    known: KnownTypes,
    /// The keys as they are spelt, and the same as columns.
    seen: Object,
    settled: Object,
    pub(crate) schema: SchemaRef,
}

#[derive(Debug)]
pub(crate) struct JsonSampler {
    reader: JsonReader,
    widening: SchemaRef,
}

/// What a sample of records shows about the columns.
#[derive(Debug)]
pub(crate) struct JsonGuesses {
    seen: Object,
    /// The type that each of the columns that may widen needs.
    wider: Vec<DataType>,
    pub(crate) strays: Vec<(String, Stray)>,
}

impl JsonSchema {
    pub(crate) fn new(known: &KnownTypes) -> JsonSchema {
        let (seen, settled) = Default::default();
        JsonSchema { known: known.clone(), seen, settled, schema: Schema::empty().into() }
    }

    pub(crate) fn sampler(&self, reader: &JsonReader) -> JsonSampler {
        JsonSampler { reader: reader.clone(), widening: self.known.widening.clone() }
    }

    pub(crate) fn learn(&mut self, JsonGuesses { seen, wider, .. }: JsonGuesses) {
        self.seen.merge(seen, 0);
        let widened = self.known.widening.fields().iter().zip(wider);
        let widened = widened
            .map(|(it, wider)| stored_field(it.name(), wider_type(it.data_type(), &wider), true));
        self.known.widening = Schema::new(Vec::from_iter(widened)).into();

        let known = self.known.all();
        self.settled = self.seen.settle(known.fields(), 0);
        let (positions, mut fields) = (by_name(known.fields()), Vec::new());
        for field in self.settled.fields() {
            let Some(at) = positions.get(&fold_name(field.name())).copied() else {
                fields.push(field);
                continue;
            };
            let mut data_type = known.field(at).data_type().clone();
            if at >= self.known.fixed.fields().len() {
                data_type = with_fields_of(&data_type, field.data_type());
            }
            self.settled.keep_type(field.name());
            fields.push(stored_field(field.name(), data_type, true));
        }
        self.schema = Schema::new(Vec::<Field>::from_iter(fields)).into();
    }

    /// What the values of a key have allowed so far. `None` if it has a column whose type is known or
    /// nested.
    pub(crate) fn candidates(&self, key: &str) -> Option<Candidates> {
        self.settled.candidates(key)
    }

    /// A notice for each key whose column has a generated name.
    pub(crate) fn renamings(&self) -> Vec<String> {
        self.settled.renamings()
    }

    pub(crate) fn parser(&self, reader: &JsonReader, may_widen: bool) -> JsonParser {
        let mut inferred = self.settled.clone();
        if !may_widen {
            inferred.default_unseen();
        }
        JsonParser { inferred: Some(inferred), ..JsonParser::exactly(&self.schema, reader) }
    }
}

impl JsonSampler {
    pub(crate) fn guess(&self, chunk: &Chunk) -> JsonGuesses {
        let (syntax, fields) = (&self.reader.syntax, self.widening.fields());
        let (mut seen, positions) = (Object::default(), KeyMap::of_fields(fields));
        let mut wider = Vec::from_iter(fields.iter().map(|field| field.data_type().clone()));
        let records = lines(chunk)
            .filter_map(|line| Some((line.start, parse_line(&chunk.bytes[line]).ok()?)));
        let records = Vec::from_iter(records);
        for (_, members) in &records {
            seen.absorb(members, syntax, 0);
            for (key, value) in members.iter().take_while(|_| !fields.is_empty()) {
                if let Some(at) = positions.position(key)
                    && let Some(needed) = type_for_value(&wider[at], value, syntax)
                {
                    wider[at] = needed;
                }
            }
        }

        let texts = seen.flat_keys().filter(|(_, it)| it.best() == Guess::Text);
        let mut finders: HashMap<_, _> =
            texts.map(|(key, _)| (key, StrayFinder::new(Candidates::ALL))).collect();
        let mut strays = Vec::new();
        for (offset, members) in &records {
            for (key, value) in members {
                if let Some(finder) = finders.get_mut(&**key)
                    && let Some((kinds, text)) = Value::of(value).ok().and_then(kind_of)
                    && finder.add(*offset, text.trim(), Some(kinds), syntax).is_break()
                {
                    finders.remove(&**key);
                }
            }
        }
        for (key, finder) in finders {
            strays.extend(finder.finish(&self.reader.input, chunk).map(|it| (key.to_owned(), it)));
        }
        JsonGuesses { seen, wider, strays }
    }
}
