use std::{fmt, io};

use arrow_array::RecordBatch;
use tablehold_expr::Scalar;

/// The result of reading input.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why input could not be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The options make no sense.
    #[error("{0}")]
    Options(String),
    /// The input could not be opened, read or decompressed.
    #[error("cannot read {input}: {source}")]
    Read {
        /// The input's name.
        input: String,
        /// The system's or the decompressor's reason.
        source: io::Error,
    },
    /// The input's content is malformed, or does not fit the columns.
    #[error(transparent)]
    Bad(#[from] BadInput),
}

/// A fault in the rows given to a write, and where it is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BadInput {
    /// The file or stream, if it came from one.
    pub input: Option<String>,
    /// The line, counted from 1, for text input.
    pub line: Option<u64>,
    /// The column's name, or its number if it has none.
    pub column: Option<String>,
    /// What is wrong, and the option that helps if there is one.
    pub reason: String,
}

impl BadInput {
    /// A fault in a column of rows that did not come as text.
    pub fn in_column(column: &str, reason: impl ToString) -> BadInput {
        let column = Some(column.to_owned());
        BadInput { input: None, line: None, column, reason: reason.to_string() }
    }

    /// A fault in a whole row that did not come as text.
    #[doc(hidden)]
    pub fn of_row(reason: String) -> BadInput {
        BadInput { input: None, line: None, column: None, reason }
    }

    pub(crate) fn in_input(input: &str, reason: impl ToString) -> BadInput {
        BadInput { line: None, ..BadInput::at(input, 0, None, reason) }
    }

    pub(crate) fn at(input: &str, line: u64, column: Option<&str>, reason: impl ToString) -> Self {
        BadInput {
            input: Some(input.to_owned()),
            line: Some(line),
            column: column.map(str::to_owned),
            reason: reason.to_string(),
        }
    }
}

/// A fault in a row that the message identifies by its values. `fault` completes a sentence that
/// starts like "the row with a = 1".
pub fn bad_row(rows: &RecordBatch, row: usize, fault: &str) -> BadInput {
    let values =
        rows.schema_ref().fields().iter().zip(rows.columns()).filter_map(|(field, array)| {
            Some(match Scalar::from_array(array, row)? {
                Scalar::String(text) => format!("{} = {text:?}", field.name()),
                value => format!("{} = {value}", field.name()),
            })
        });
    let reason = match values.collect::<Vec<_>>().join(", ") {
        values if values.is_empty() => format!("a row {fault}"),
        values => format!("the row with {values} {fault}"),
    };
    BadInput::of_row(reason)
}

impl fmt::Display for BadInput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = [
            self.input.clone(),
            self.line.map(|line| format!("line {line}")),
            self.column.as_ref().map(|column| format!("column {column:?}")),
        ];
        match place.into_iter().flatten().collect::<Vec<_>>().join(", ") {
            place if place.is_empty() => f.write_str(&self.reason),
            place => write!(f, "{place}: {}", self.reason),
        }
    }
}

impl std::error::Error for BadInput {}
