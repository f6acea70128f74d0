//! Making sure that rows can be staged for a definition.

use std::sync::Arc;

use arrow_schema::Schema;
use tablehold_datafile::Compression;
use tablehold_expr::wider_type;
use tablehold_manifest::Definition;

use super::pipeline::encoder;
use crate::common::Result;

/// Fails unless the definition is valid and Parquet can hold its columns. Inline rows are encoded
/// only when they are flushed, which would be too late to find out.
pub(crate) fn check_definition(definition: &Definition) -> Result<()> {
    definition.validate()?;
    encoder(definition, Compression::default()).map(drop)
}

/// The table, with the columns of `input` that it lacks added, and its others widened to hold
/// `input`'s. `input` has only stored types. The caller checks the rows.
pub(crate) fn with_columns_of(table: &Arc<Definition>, input: &Schema) -> Result<Arc<Definition>> {
    let mut merged = table.clone();
    for field in input.fields() {
        match table
            .column(field.name())
            .map(|own| (own, wider_type(&own.data_type, field.data_type())))
        {
            Ok((own, wider)) if own.data_type == wider => {}
            Ok((own, wider)) => Arc::make_mut(&mut merged).widen_column(&own.name, wider)?,
            Err(_) => {
                Arc::make_mut(&mut merged).add_column(field.name(), field.data_type().clone())?
            }
        }
    }
    if merged != *table {
        check_definition(&merged)?;
    }
    Ok(merged)
}
