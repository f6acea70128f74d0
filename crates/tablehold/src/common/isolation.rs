//! Isolation levels.

use std::fmt;
use std::str::FromStr;

use tablehold_manifest::{ChoiceError, parse_exactly};

use super::error::Result;

/// What a transaction may see of others, and what makes it fail.
///
/// At every level it is a conflict to delete or update a row that is already gone, and to miss a
/// new row that an upsert or a `replace_where` would have replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Isolation {
    /// No transaction: each statement commits on its own, and so does each
    /// [`batch_size`](crate::Writer::batch_size) rows of a plain append or create.
    None,
    /// The same as `ReadCommitted`: nobody ever sees uncommitted rows.
    ReadUncommitted,
    /// Each statement sees every commit before it.
    ReadCommitted,
    /// Every statement sees one snapshot. Of two writers of a row, the first to commit wins.
    RepeatableRead,
    /// As `RepeatableRead`, and the transaction also fails if anything that it read, or found
    /// absent, has changed.
    Serializable,
}

impl Isolation {
    /// Every level, the weakest first.
    pub const ALL: &[Isolation] = &[
        Isolation::None,
        Isolation::ReadUncommitted,
        Isolation::ReadCommitted,
        Isolation::RepeatableRead,
        Isolation::Serializable,
    ];

    pub(crate) fn keeps_snapshot(self) -> bool {
        self >= Isolation::RepeatableRead
    }
}

impl fmt::Display for Isolation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Isolation::None => "NONE",
            Isolation::ReadUncommitted => "READ_UNCOMMITTED",
            Isolation::ReadCommitted => "READ_COMMITTED",
            Isolation::RepeatableRead => "REPEATABLE_READ",
            Isolation::Serializable => "SERIALIZABLE",
        })
    }
}

impl FromStr for Isolation {
    type Err = ChoiceError;

    /// Takes exactly the names that `Display` prints.
    fn from_str(name: &str) -> Result<Isolation, ChoiceError> {
        parse_exactly(name, Isolation::ALL)
    }
}
