//! Telling a value that a row leaves out from a null.
//!
//! A merge keeps the old value of a column that its row leaves out. So its rows can have an
//! *omission mark* beside a column: a `bool` column that is true in the rows that gave no value,
//! not even null.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, RecordBatch};
use arrow_buffer::BooleanBuffer;
use arrow_schema::{DataType, Field, Schema};

const PREFIX: &str = "\x1fomits ";

/// The omission mark of a column.
pub fn omission_mark(column: &str) -> Field {
    Field::new(format!("{PREFIX}{column}"), DataType::Boolean, true)
}

/// The column that an omission mark is for. `None` if `name` is not a mark's.
pub fn omitted_column(name: &str) -> Option<&str> {
    name.strip_prefix(PREFIX)
}

/// Adds a mark for each of some columns, given its position and the rows that leave it out.
pub(crate) fn with_marks(
    rows: RecordBatch,
    marks: impl IntoIterator<Item = (usize, BooleanBuffer)>,
) -> RecordBatch {
    let (schema, mut columns, _) = rows.into_parts();
    let mut fields = schema.fields().to_vec();
    for (column, omits) in marks {
        fields.push(omission_mark(schema.field(column).name()).into());
        columns.push(Arc::new(BooleanArray::from(omits)) as ArrayRef);
    }
    RecordBatch::try_new(Schema::new(fields).into(), columns)
        .expect("a mark is as long as its column")
}
