//! Serde structs as the input of a write.

use arrow_schema::{DataType, FieldRef};
use serde::Serialize;
use serde_arrow::schema::{SchemaLike, TracingOptions};
use tablehold_expr::fold_name;

use super::batches;
use crate::{Error, Result, WriteResult, Writer};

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
            let mut fields = match rows {
                [] => Vec::new(),
                _ => Vec::<FieldRef>::from_samples(rows, tracing).map_err(unwritable)?,
            };
            let known = sink.plan.options.schema.clone().or_else(|| sink.plan.existing_columns());
            for field in fields.iter_mut().filter(|it| *it.data_type() == DataType::LargeUtf8) {
                let mut columns = known.iter().flat_map(|known| known.fields());
                let column = columns.find(|it| fold_name(it.name()) == fold_name(field.name()));
                if let Some(wanted) = column.map(|it| it.data_type()).and_then(parsed_as) {
                    *field = field.as_ref().clone().with_data_type(wanted).into();
                }
            }
            let batch = |rows| serde_arrow::to_record_batch(&fields, &rows).map_err(unwritable);
            batches::feed(sink, &mut rows.chunks(BATCH_ROWS).map(batch), report)
        })
    }
}

/// What to read text as for a column. It is finer than the column, because `serde_arrow` cuts off
/// the digits that do not fit, where our own cast refuses them.
fn parsed_as(column: &DataType) -> Option<DataType> {
    use arrow_schema::TimeUnit::Nanosecond;
    match column {
        DataType::Date32 => Some(DataType::Date32),
        DataType::Time64(_) => Some(DataType::Time64(Nanosecond)),
        DataType::Timestamp(_, zone) => Some(DataType::Timestamp(Nanosecond, zone.clone())),
        DataType::Decimal128(precision, scale) => {
            Some(DataType::Decimal128(38, 38 - (*precision as i8 - scale)))
        }
        _ => None,
    }
}

fn unwritable(error: serde_arrow::Error) -> Error {
    Error::Source(error.to_string().into())
}
