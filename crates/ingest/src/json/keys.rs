//! Matching the keys of JSON objects to columns.
//!
//! Case does not count, unless one object has two keys that differ only in it. The later key then
//! gets a name as a repeated one in a CSV header does: `p` and `P` are the columns `p` and `P_2`.
//! The columns' names alone say so, and so an append matches the keys in the same way.

use std::collections::HashMap;

use arrow_schema::Fields;
use tablehold_expr::{fold_name, folded};

/// The position of each key's column.
#[derive(Clone, Debug, Default)]
pub(super) struct KeyMap {
    by_folded_name: HashMap<String, usize>,
    /// The keys whose columns have generated names, as they are spelt.
    renamed: HashMap<String, usize>,
}

impl KeyMap {
    pub(super) fn of_fields(fields: &Fields) -> KeyMap {
        KeyMap::new(&Vec::from_iter(fields.iter().map(|field| field.name().as_str())))
    }

    pub(super) fn new(names: &[&str]) -> KeyMap {
        let by_folded_name: HashMap<_, _> = names.iter().map(|it| fold_name(it)).zip(0..).collect();
        let mut renamed = HashMap::<String, usize>::new();
        for (at, name) in names.iter().enumerate() {
            let Some(key) = key_behind(name) else { continue };
            let is_renamed = match by_folded_name.get(&*folded(key)) {
                Some(other) => names[*other] != key,
                None => key.is_empty(),
            };
            // If a generated name was taken, it got an underscore more.
            if is_renamed && renamed.get(key).is_none_or(|it| names[*it].len() <= name.len()) {
                renamed.insert(key.to_owned(), at);
            }
        }
        KeyMap { by_folded_name, renamed }
    }

    pub(super) fn position(&self, key: &str) -> Option<usize> {
        self.renamed(key).or_else(|| self.by_folded_name.get(&*folded(key)).copied())
    }

    /// The position of a key's column, if that has a generated name.
    pub(super) fn renamed(&self, key: &str) -> Option<usize> {
        self.renamed.get(key).copied()
    }
}

/// The key that [`generated_name`](crate::text::generated_name) might have made `name` for.
fn key_behind(name: &str) -> Option<&str> {
    let numbered = name.trim_end_matches('_');
    match numbered.trim_end_matches(|it: char| it.is_ascii_digit()) {
        stem if stem.len() == numbered.len() => None,
        "column" => Some(""),
        stem => stem.strip_suffix('_').filter(|key| !key.is_empty()),
    }
}
