//! Inferring types from JSON. Values of mixed kinds make a text column, which holds their JSON.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use arrow_schema::{DataType, Field, Fields};
use serde_json::value::RawValue;
use tablehold_expr::{MAX_COLUMNS, MAX_NESTING, ROW_ID, fold_name, list_of};

use super::keys::KeyMap;
use super::value::{Members, Value};
use crate::text::{Candidates, Guess, Syntax, generated_name};

/// An inner object with more keys than this is probably a map, and is kept as text.
const MAX_INNER_KEYS: usize = 1000;

#[derive(Clone, Debug)]
pub(super) enum Shape {
    /// A scalar. If all candidates are left, only nulls have been seen.
    Flat(Candidates),
    List(Box<Shape>),
    Object(Box<Object>),
    Text,
}

/// The keys of some objects, in the order first seen, and what their values allow.
///
/// While records are sampled, each spelling of a key is kept apart. [`settle`](Self::settle) then
/// makes columns of them.
#[derive(Clone, Debug, Default)]
pub(super) struct Object {
    keys: Vec<(String, Shape)>,
    /// Each key's position in `keys`, by its spelling.
    positions: HashMap<String, usize>,
    /// The folded keys, and those among them that one object has had in two spellings.
    folded: HashSet<String>,
    twins: HashSet<String>,
    /// Once it is settled, the position for any key.
    columns: Option<KeyMap>,
    /// The keys that were given other names, each with its name.
    renamed: Vec<(String, String)>,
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
        let (mut changed, mut is_usual) = (None, true);
        for (at, (name, value)) in members.iter().enumerate() {
            let keys = self.keys.len();
            let is_in_place = self.keys.get(at).is_some_and(|(key, _)| key == name);
            is_usual &= is_in_place || self.positions.contains_key(&**name);
            let shape =
                if is_in_place { Some(&mut self.keys[at].1) } else { self.entry(name, depth) };
            if shape.is_some_and(|shape| shape.absorb(value, syntax, depth + 1))
                || self.keys.len() > keys
            {
                changed = changed.or(Some(at));
            }
        }
        if self.columns.is_some() {
            return changed.or_else(|| (!is_usual).then(|| self.first_twin(members))?);
        } else if self.folded.len() < self.keys.len() {
            let mut spellings = HashMap::new();
            for (name, _) in members {
                if spellings.insert(fold_name(name), name).is_some_and(|other| other != name) {
                    self.twins.insert(fold_name(name));
                }
            }
        }
        changed
    }

    /// Whether two spellings in `members` share a column of this settled shape.
    pub(super) fn has_twins(&self, members: &Members) -> bool {
        self.first_twin(members).is_some()
    }

    fn first_twin(&self, members: &Members) -> Option<usize> {
        let mut spellings = HashMap::new();
        members.iter().position(|(name, _)| {
            self.position(name)
                .and_then(|at| spellings.insert(at, name))
                .is_some_and(|other| other != name)
        })
    }

    /// The same keys as columns. Spellings of a key share one, unless they are twins or `known`
    /// keeps them apart.
    pub(super) fn settle(&self, known: &Fields, depth: usize) -> Object {
        let (known_keys, mut settled) = (KeyMap::of_fields(known), Object::default());
        let mut taken = self.folded.clone();
        taken.extend(known.iter().map(|field| fold_name(field.name())));
        let mut by_folded_name = HashMap::<String, usize>::new();
        for (key, shape) in &self.keys {
            let folded = fold_name(key);
            // Of twins, the one that a known column spells keeps its name, or else the first.
            let rival = known_keys.position(key).map(|at| known[at].name());
            let has_rival = by_folded_name.contains_key(&folded)
                || rival.is_some_and(|it| it != key && self.positions.contains_key(it));
            let name = match known_keys.renamed(key) {
                Some(at) => known[at].name().clone(),
                None if self.twins.contains(&folded) && has_rival
                    || key.is_empty() && depth == 0 =>
                {
                    generated_name(key, settled.keys.len() + 1, &mut taken)
                }
                None => key.clone(),
            };
            if name != *key {
                settled.renamed.push((key.clone(), name.clone()));
            }
            let at = *by_folded_name.entry(fold_name(&name)).or_insert(settled.keys.len());
            if at == settled.keys.len() {
                settled.positions.insert(name.clone(), at);
                settled.keys.push((name, UNSEEN));
            }
            settled.keys[at].1.merge(shape.clone(), depth + 1);
        }
        for (name, shape) in &mut settled.keys {
            shape.settle(known_keys.position(name).map(|at| known[at].data_type()), depth + 1);
        }
        settled.columns =
            Some(KeyMap::new(&Vec::from_iter(settled.keys.iter().map(|it| it.0.as_str()))));
        settled
    }

    /// A notice for each key, at any depth, that was given another name.
    pub(super) fn renamings(&self) -> Vec<String> {
        let own = self.renamed.iter().map(|(key, name)| match key.is_empty() {
            true => format!("the empty key is named {name:?}"),
            false => {
                format!("the key {key:?} differs from another only in case, and is named {name:?}")
            }
        });
        own.chain(self.keys.iter().flat_map(|(_, shape)| shape.renamings())).collect()
    }

    pub(super) fn merge(&mut self, other: Object, depth: usize) {
        self.twins.extend(other.twins);
        for (name, more) in other.keys {
            self.entry(&name, depth)
                .into_iter()
                .for_each(|shape| shape.merge(more.clone(), depth + 1));
        }
    }

    /// Lets a key have any value, because its column's type is declared and not inferred.
    pub(super) fn keep_type(&mut self, name: &str) {
        if let Some(at) = self.position(name) {
            self.keys[at].1 = Shape::Text;
        }
    }

    /// Lets a key have any value if it has had none yet, as its column is then text.
    pub(super) fn default_unseen(&mut self) {
        self.keys.iter_mut().for_each(|(_, shape)| shape.default_unseen());
    }

    pub(super) fn expected(&self, name: &str) -> Expected<'_> {
        self.position(name).map_or(&UNSEEN, |at| &self.keys[at].1).expected()
    }

    pub(super) fn fields(&self) -> Vec<Field> {
        self.keys.iter().map(|(name, shape)| Field::new(name, shape.data_type(), true)).collect()
    }

    /// The keys whose values are not nested, and what those allow.
    pub(super) fn flat_keys(&self) -> impl Iterator<Item = (&str, Candidates)> {
        self.keys.iter().filter_map(|(key, shape)| Some((key.as_str(), shape.candidates()?)))
    }

    /// What a key's values allow, unless they are nested.
    pub(super) fn candidates(&self, key: &str) -> Option<Candidates> {
        self.position(key).map_or(&UNSEEN, |at| &self.keys[at].1).candidates()
    }

    fn position(&self, key: &str) -> Option<usize> {
        self.positions.get(key).copied().or_else(|| self.columns.as_ref()?.position(key))
    }

    /// The shape of a key, which is added if it is new. One key past `MAX_COLUMNS` is accepted, so
    /// that the table is refused with an error that names the limit.
    fn entry(&mut self, name: &str, depth: usize) -> Option<&mut Shape> {
        let at = match self.position(name) {
            Some(at) => at,
            None if self.keys.len() > MAX_COLUMNS || depth == 0 && fold_name(name) == ROW_ID => {
                return None;
            }
            None => {
                self.folded.insert(fold_name(name));
                self.positions.insert(name.to_owned(), self.keys.len());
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
            Value::Object(_) if was_unseen => *self = Shape::Object(Box::default()),
            _ => {}
        }
        let changed = match (&mut *self, value) {
            (_, Value::Null) => return false,
            (Shape::Flat(it), value @ (Value::Bool(_) | Value::Number(_) | Value::String(_))) => {
                let (before, (kinds, text)) = (it.best(), kind_of(value).expect("it is a scalar"));
                it.narrow_to(Some(kinds), syntax, text.trim());
                it.best() != before
            }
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
            (Shape::Object(own), Shape::Object(other)) => own.merge(*other, depth),
            (own, _) => *own = Shape::Text,
        }
        self.limit_keys();
    }

    fn settle(&mut self, known: Option<&DataType>, depth: usize) {
        match (self, known) {
            (Shape::List(item), Some(DataType::List(known))) => {
                item.settle(Some(known.data_type()), depth + 1)
            }
            (Shape::List(item), _) => item.settle(None, depth + 1),
            (Shape::Object(object), Some(DataType::Struct(known))) => {
                **object = object.settle(known, depth)
            }
            (Shape::Object(object), _) => **object = object.settle(&Fields::empty(), depth),
            (Shape::Flat(_) | Shape::Text, _) => {}
        }
    }

    fn renamings(&self) -> Vec<String> {
        match self {
            Shape::List(item) => item.renamings(),
            Shape::Object(object) => object.renamings(),
            Shape::Flat(_) | Shape::Text => Vec::new(),
        }
    }

    fn candidates(&self) -> Option<Candidates> {
        if let Shape::Flat(candidates) = self { Some(*candidates) } else { None }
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

/// The only types that a scalar can be inferred as, and its text.
pub(super) fn kind_of(value: Value<'_>) -> Option<(&'static [Guess], Cow<'_, str>)> {
    match value {
        Value::Bool(text) => Some((&[Guess::Bool], text.into())),
        Value::Number(text) => Some((&[Guess::Int, Guess::Float], text.into())),
        Value::String(text) => Some((Guess::TEMPORAL, text)),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}
