//! Serde structs as the input of a write.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_schema::{FieldRef, Schema};
use serde::Serialize;
use serde_arrow::schema::{SchemaLike, TracingOptions};
use tablehold_expr::{fold_name, stored_type};
use tablehold_ingest::{BadInput, parse_values};

use super::feed::feed;
use super::writer::Writer;
use crate::common::{Error, Result, WriteResult};

const BATCH_ROWS: usize = 8192;

impl Writer<'_> {
    /// Writes a slice of structs, a row each, and commits. It needs the feature `serde`.
    ///
    /// Fields match columns by name. One that serialises as text, as a `chrono` date does, can
    /// fill a date, time or decimal column of the table or of the [`schema`](Self::schema).
    ///
    /// ```
    /// # use tablehold::Database;
    /// # let folder = tempfile::tempdir()?;
    /// # let db = Database::open(folder.path())?;
    /// #[derive(serde::Serialize)]
    /// struct Owl {
    ///     ring: i64,
    /// }
    ///
    /// assert_eq!(db.write("owls").save_structs(&[Owl { ring: 7 }])?.rows, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn save_structs<T: Serialize>(self, rows: &[T]) -> Result<WriteResult> {
        self.run(|sink, report| {
            let tracing = TracingOptions::default()
                .allow_null_fields(true)
                .enums_without_data_as_strings(true);
            let fields = match rows {
                [] => Vec::new(),
                _ => Vec::<FieldRef>::from_samples(rows, tracing).map_err(unwritable)?,
            };
            let known = sink.plan.options.schema.clone().or_else(|| sink.plan.existing_columns());
            let batch = |rows| {
                let batch = serde_arrow::to_record_batch(&fields, &rows).map_err(unwritable)?;
                match &known {
                    Some(known) => parse_texts(batch, known),
                    None => Ok(batch),
                }
            };
            feed(sink, &mut rows.chunks(BATCH_ROWS).map(batch), report)
        })
    }
}

/// Reads the text that is bound for a date, time or decimal column of `known`, as CSV's is read.
fn parse_texts(batch: RecordBatch, known: &Schema) -> Result<RecordBatch> {
    let (schema, mut arrays, _) = batch.into_parts();
    let mut fields = schema.fields().to_vec();
    for (field, array) in fields.iter_mut().zip(&mut arrays) {
        let column =
            known.fields().iter().find(|it| fold_name(it.name()) == fold_name(field.name()));
        let wanted =
            column.map(|it| it.data_type()).filter(|it| it.is_temporal() || it.is_decimal());
        if let Some((texts, wanted)) = array.as_string_opt::<i64>().zip(wanted) {
            let wanted = stored_type(wanted).map_err(|it| BadInput::in_column(field.name(), it))?;
            let parsed = parse_values(texts, &wanted);
            *array = parsed.map_err(|reason| BadInput::in_column(field.name(), reason))?;
            Arc::make_mut(field).set_data_type(wanted);
        }
    }
    RecordBatch::try_new(Schema::new(fields).into(), arrays).map_err(Error::invalid)
}

fn unwritable(error: serde_arrow::Error) -> Error {
    Error::Source(error.to_string().into())
}
