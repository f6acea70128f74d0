//! Names of tables and columns.

use std::borrow::Cow;

/// The name reserved for the row ID. A column of this name in any input is ignored.
pub const ROW_ID: &str = "_row_id";

/// The lower-case form in which names are compared. Names keep their case, but match ignoring it.
pub fn fold_name(name: &str) -> String {
    name.to_lowercase()
}

/// Like [`fold_name`], but borrows a name that is already lower-case ASCII.
pub fn folded(name: &str) -> Cow<'_, str> {
    let is_folded = name.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase());
    if is_folded { name.into() } else { fold_name(name).into() }
}

/// A name as a schema in text has it: in double quotes, unless it is one plain word.
pub fn quoted_name(name: &str) -> Cow<'_, str> {
    let is_plain = name.starts_with(|it: char| it.is_alphabetic() || it == '_')
        && name.chars().all(|it| it.is_alphabetic() || it.is_ascii_digit() || it == '_');
    if is_plain { name.into() } else { format!("\"{}\"", name.replace('"', "\"\"")).into() }
}

/// Lists names for a message: quoted, and cut off after the first 20.
pub fn list_names<'a>(mut names: impl Iterator<Item = &'a str>) -> String {
    let mut shown: Vec<_> = names.by_ref().take(20).map(|name| format!("{name:?}")).collect();
    shown.extend(names.next().map(|_| "...".to_owned()));
    shown.join(", ")
}
