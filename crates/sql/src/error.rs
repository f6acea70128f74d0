//! Why a statement failed.

use std::fmt::Display;

use datafusion::arrow::error::ArrowError;
use datafusion::common::{Column, SchemaError};
use datafusion::error::DataFusionError;
use datafusion::sql::sqlparser::parser::ParserError;
use tablehold::front_end::list_names;

const MAX_MESSAGE_CHARS: usize = 300;

/// The result of any call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a statement failed. It has changed nothing, unless the database's error says otherwise.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The database refused or failed. A mistake in the SQL is [`tablehold::Error::Invalid`].
    #[error(transparent)]
    Database(#[from] tablehold::Error),
    /// The statement needs more memory than it may use, in a step that cannot spill to the disk.
    #[error("the statement needs more memory than its limit")]
    OutOfMemory {
        /// DataFusion's account of the step, and of what it asked for.
        detail: String,
    },
}

impl Error {
    pub(crate) fn invalid(reason: impl ToString) -> Error {
        tablehold::Error::Invalid(reason.to_string()).into()
    }

    pub(crate) fn unsupported(what: impl Display) -> Error {
        Error::invalid(format!("{what} is not supported"))
    }

    /// Fails for the first of these clauses that a statement has.
    pub(crate) fn refuse<const N: usize>(clauses: [(bool, &str); N]) -> Result<()> {
        let found = clauses.into_iter().find(|(is_there, _)| *is_there);
        found.map_or(Ok(()), |(_, name)| Err(Error::unsupported(name)))
    }

    /// The error as an item of a stream that the database reads. [`Error::of_write`] undoes this.
    pub(crate) fn for_write(self) -> tablehold::Error {
        match self {
            Error::Database(error) => error,
            other => tablehold::Error::Source(other.into()),
        }
    }

    /// The error of a write that has read a query's rows.
    pub(crate) fn of_write(error: tablehold::Error) -> Error {
        match error {
            tablehold::Error::Source(source) => {
                source.downcast().map_or_else(|it| tablehold::Error::Source(it).into(), |it| *it)
            }
            other => other.into(),
        }
    }
}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Error {
        match error {
            DataFusionError::External(source) => match source.downcast::<tablehold::Error>() {
                Ok(error) => Error::Database(*error),
                Err(other) => Error::invalid(other),
            },
            DataFusionError::Context(_, inner) | DataFusionError::Diagnostic(_, inner) => {
                Error::from(*inner)
            }
            DataFusionError::Collection(mut all) if !all.is_empty() => all.remove(0).into(),
            // Several partitions may hold a shared error, so it can only be looked at.
            other => match other.find_root() {
                DataFusionError::ResourcesExhausted(detail) => {
                    Error::OutOfMemory { detail: detail.clone() }
                }
                DataFusionError::External(source) => match source.downcast_ref() {
                    Some(tablehold::Error::Interrupted) => tablehold::Error::Interrupted.into(),
                    Some(tablehold::Error::Damaged(damage)) => {
                        tablehold::Error::Damaged(damage.clone()).into()
                    }
                    _ => Error::invalid(source),
                },
                DataFusionError::SchemaError(error, _)
                    if let SchemaError::FieldNotFound { field, valid_fields } = &**error =>
                {
                    no_such_column(field, valid_fields)
                }
                root => Error::invalid(on_one_line(&root.message())),
            },
        }
    }
}

fn no_such_column(column: &Column, known: &[Column]) -> Error {
    // A name that starts with a tilde is one that a statement was rewritten with.
    let known =
        Vec::from_iter(known.iter().filter(|it| !it.name.starts_with('~')).map(Column::flat_name));
    let missing = format!("there is no column {:?}", column.flat_name());
    match known.is_empty() {
        true => Error::invalid(missing),
        false => Error::invalid(format!(
            "{missing}; there are {}",
            list_names(known.iter().map(String::as_str))
        )),
    }
}

/// DataFusion's messages can hold a whole plan, or every form of a function.
fn on_one_line(message: &str) -> String {
    let line = Vec::from_iter(message.split_whitespace()).join(" ");
    match line.char_indices().nth(MAX_MESSAGE_CHARS) {
        Some((end, _)) => format!("{}...", &line[..end]),
        None => line,
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Error {
        Error::invalid(error)
    }
}

impl From<ParserError> for Error {
    fn from(error: ParserError) -> Error {
        let reason = match &error {
            ParserError::TokenizerError(reason) | ParserError::ParserError(reason) => reason,
            ParserError::RecursionLimitExceeded => "it is nested too deeply",
        };
        Error::invalid(format!("cannot read the SQL: {reason}"))
    }
}
