//! The names of hidden tables, which belong to a table of the user's.

/// Follows the owner's name in a hidden table's name. It is a control character, which no user's
/// table has in its name.
pub(crate) const SEPARATOR: char = '\x1f';

/// The name of the table that owns the hidden table `name`. `None` if `name` is a user's table.
pub fn owner_of(name: &str) -> Option<&str> {
    name.split_once(SEPARATOR).map(|(owner, _)| owner)
}
