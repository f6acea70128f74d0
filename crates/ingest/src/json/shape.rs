//! Inferring types from JSON. Values of mixed kinds make a text column, which holds their JSON.

use std::collections::HashMap;

use arrow_schema::{DataType, Field};
use serde_json::value::RawValue;
use tablehold_expr::{MAX_COLUMNS, MAX_NESTING, ROW_ID, fold_name, list_of};

use super::value::{Members, Value};
use crate::text::{Candidates, Guess, Syntax};

/// An inner object with more keys than this is probably a map, and is kept as text.
const MAX_INNER_KEYS: usize = 1000;

#[derive(Clone, Debug)]
pub(super) enum Shape {
    /// A scalar. If all candidates are left, only nulls have been seen.
    Flat(Candidates),
    List(Box<Shape>),
    Object(Object),
    Text,
}

/// The keys of some objects, in the order first seen, and what their values allow.
#[derive(Clone, Debug, Default)]
pub(crate) struct Object {
    keys: Vec<(String, Shape)>,
    /// Each key's position in `keys`, by its folded name.
    positions: HashMap<String, usize>,
}

/// What a key's values must be, to leave an inferred type as it is.
pub(super) enum Expected<'a> {
    Anything,
    Flat(Guess),
    List(&'a Shape),
    Object(&'a Object),
}

const UNSEEN: Shape = Shape::Flat(Candidates::ALL);

impl Object {
    /// Widens the shape to fit one more object. Returns the index of the first member that added a
    /// key or changed a type.
    pub(super) fn absorb(
        &mut self,
        members: &Members,
        syntax: &Syntax,
        depth: usize,
    ) -> Option<usize> {
        let mut changed = None;
        for (at, (name, value)) in members.iter().enumerate() {
            let keys = self.keys.len();
            let is_in_place = self.keys.get(at).is_some_and(|(key, _)| key == name);
            let shape =
                if is_in_place { Some(&mut self.keys[at].1) } else { self.entry(name, depth) };
            if shape.is_some_and(|shape| shape.absorb(value, syntax, depth + 1))
                || self.keys.len() > keys
            {
                changed = changed.or(Some(at));
            }
        }
        changed
    }

    pub(super) fn merge(&mut self, other: Object, depth: usize) {
        for (name, more) in other.keys {
            self.entry(&name, depth)
                .into_iter()
                .for_each(|shape| shape.merge(more.clone(), depth + 1));
        }
    }

    /// Lets a key have any value, because its column's type is declared and not inferred.
    pub(super) fn keep_type(&mut self, name: &str) {
        if let Some(at) = self.positions.get(&fold_name(name)) {
            self.keys[*at].1 = Shape::Text;
        }
    }

    /// Lets a key have any value if it has had none yet, as its column is then text.
    pub(super) fn default_unseen(&mut self) {
        self.keys.iter_mut().for_each(|(_, shape)| shape.default_unseen());
    }

    pub(super) fn expected(&self, name: &str) -> Expected<'_> {
        self.positions.get(&fold_name(name)).map_or(&UNSEEN, |at| &self.keys[*at].1).expected()
    }

    pub(super) fn fields(&self) -> Vec<Field> {
        self.keys.iter().map(|(name, shape)| Field::new(name, shape.data_type(), true)).collect()
    }

    pub(super) fn advice(&self) -> Vec<Option<String>> {
        let advice = |shape: &Shape| if let Shape::Flat(it) = shape { it.advice() } else { None };
        self.keys.iter().map(|(_, shape)| advice(shape)).collect()
    }

    /// The shape of a key, which is added if it is new. One key past `MAX_COLUMNS` is accepted, so
    /// that the table is refused with an error that names the limit.
    fn entry(&mut self, name: &str, depth: usize) -> Option<&mut Shape> {
        let folded = fold_name(name);
        let at = match self.positions.get(&folded) {
            Some(at) => *at,
            None if self.keys.len() > MAX_COLUMNS || depth == 0 && folded == ROW_ID => return None,
            None => {
                self.positions.insert(folded, self.keys.len());
                self.keys.push((name.to_owned(), UNSEEN));
                self.keys.len() - 1
            }
        };
        Some(&mut self.keys[at].1)
    }
}

impl Shape {
    pub(super) fn expected(&self) -> Expected<'_> {
        match self {
            Shape::Text => Expected::Anything,
            Shape::Flat(candidates) if candidates.best() == Guess::Text => Expected::Anything,
            Shape::Flat(candidates) => Expected::Flat(candidates.best()),
            Shape::List(item) => Expected::List(item),
            Shape::Object(object) => Expected::Object(object),
        }
    }

    /// Widens the shape to fit one more value, and returns whether its type changed.
    fn absorb(&mut self, raw: &RawValue, syntax: &Syntax, depth: usize) -> bool {
        // One level past `MAX_NESTING` is accepted, so that the table's error names the limit.
        if matches!(self, Shape::Text) || depth > MAX_NESTING + 1 {
            return false;
        }
        let Ok(value) = Value::of(raw) else { return false };
        let was_unseen = self.is_unseen();
        match value {
            Value::Array(_) if was_unseen => *self = Shape::List(UNSEEN.into()),
            Value::Object(_) if was_unseen => *self = Shape::Object(Object::default()),
            _ => {}
        }
        let narrow = |candidates: &mut Candidates, kinds: &[Guess], text: &str| {
            let before = candidates.best();
            candidates.restrict(kinds);
            candidates.narrow(syntax, text.trim());
            candidates.best() != before
        };
        let changed = match (&mut *self, value) {
            (_, Value::Null) => return false,
            (Shape::Flat(it), Value::Bool(text)) => narrow(it, &[Guess::Bool], text),
            (Shape::Flat(it), Value::Number(text)) => narrow(it, &[Guess::Int, Guess::Float], text),
            (Shape::Flat(it), Value::String(text)) => narrow(it, Guess::TEMPORAL, &text),
            (Shape::List(item), Value::Array(items)) => {
                items.iter().fold(false, |changed, it| item.absorb(it, syntax, depth + 1) | changed)
            }
            (Shape::Object(object), Value::Object(members)) => {
                object.absorb(&members, syntax, depth).is_some()
            }
            _ => return std::mem::replace(self, Shape::Text).data_type() != DataType::Utf8,
        };
        self.limit_keys();
        changed || was_unseen
    }

    fn merge(&mut self, other: Shape, depth: usize) {
        match (&mut *self, other) {
            (_, other) if other.is_unseen() => {}
            (own, other) if own.is_unseen() => *own = other,
            (Shape::Flat(own), Shape::Flat(other)) => own.intersect(other),
            (Shape::List(own), Shape::List(other)) => own.merge(*other, depth + 1),
            (Shape::Object(own), Shape::Object(other)) => own.merge(other, depth),
            (own, _) => *own = Shape::Text,
        }
        self.limit_keys();
    }

    fn limit_keys(&mut self) {
        if matches!(self, Shape::Object(object) if object.keys.len() > MAX_INNER_KEYS) {
            *self = Shape::Text;
        }
    }

    fn is_unseen(&self) -> bool {
        matches!(self, Shape::Flat(candidates) if candidates.best() == Guess::Empty)
    }

    fn default_unseen(&mut self) {
        match self {
            Shape::List(item) => item.default_unseen(),
            Shape::Object(object) if !object.keys.is_empty() => object.default_unseen(),
            Shape::Flat(_) if !self.is_unseen() => {}
            _ => *self = Shape::Text,
        }
    }

    fn data_type(&self) -> DataType {
        match self {
            Shape::Flat(candidates) => candidates.best().data_type(),
            Shape::List(item) => list_of(item.data_type(), true),
            Shape::Object(object) if !object.keys.is_empty() => {
                DataType::Struct(object.fields().into())
            }
            Shape::Object(_) | Shape::Text => DataType::Utf8,
        }
    }
}
