//! Finding the rows of a batch that do not fit a table, so that they can be rejected.

use std::collections::BTreeMap;
use std::ops::Range;

use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::{Field, Schema, SchemaRef};
use tablehold_expr::folded;
use tablehold_ingest::BadInput;

use super::conform::{HOLDS_NULL, conform, convert};
use crate::common::{Error, Result};

/// The first fault of each row that `schema` cannot take. It fails if no row could fit, as when a
/// column is missing. The batch has passed [`check_buffers`](super::buffers::check_buffers).
pub(crate) fn find_misfits(
    batch: &RecordBatch,
    schema: &SchemaRef,
) -> Result<BTreeMap<usize, BadInput>> {
    conform(&RecordBatch::new_empty(batch.schema()), schema)?;
    let mut misfits = BTreeMap::new();
    for (given, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        if let Some(wanted) = column_of(schema, given) {
            Search { array, given, wanted, misfits: &mut misfits }.among(0..array.len())?;
        }
    }
    Ok(misfits)
}

fn column_of<'a>(schema: &'a Schema, given: &Field) -> Option<&'a Field> {
    schema
        .fields()
        .iter()
        .map(AsRef::as_ref)
        .find(|it: &&Field| folded(it.name()) == folded(given.name()))
}

struct Search<'a> {
    array: &'a ArrayRef,
    given: &'a Field,
    wanted: &'a Field,
    misfits: &'a mut BTreeMap<usize, BadInput>,
}

impl Search<'_> {
    /// Halves the rows until each part converts, or is one row. So the rules are those of any other
    /// write, and a few bad rows cost little.
    fn among(&mut self, rows: Range<usize>) -> Result<()> {
        let (part, name) = (self.array.slice(rows.start, rows.len()), self.wanted.name());
        let bad = match convert(&part, self.given, self.wanted.data_type(), name) {
            Ok(values) if self.wanted.is_nullable() || values.null_count() == 0 => return Ok(()),
            Ok(_) => BadInput::in_column(name, HOLDS_NULL),
            Err(Error::BadInput(bad)) if !rows.is_empty() => *bad,
            Err(error) => return Err(error),
        };
        if rows.len() == 1 {
            self.misfits.entry(rows.start).or_insert(bad);
            return Ok(());
        }
        let middle = rows.start.midpoint(rows.end);
        self.among(rows.start..middle)?;
        self.among(middle..rows.end)
    }
}
