//! The definition of a new table, from a write's options.

use std::sync::Arc;

use arrow_schema::Schema;
use tablehold_ingest::stored_schema;
use tablehold_manifest::{Column, ColumnId, Definition, Properties, Sharding};

use super::partitioner::parse_field;
use super::request::{Shards, WriteOptions};
use crate::common::Result;
use crate::stage::check_definition;

/// A valid definition with the columns of `input`, and the layout and properties of `options`.
pub(super) fn define(
    options: &WriteOptions,
    name: &str,
    input: &Schema,
) -> Result<Arc<Definition>> {
    let stored = stored_schema(input)?;
    let columns = (1..).zip(stored.fields()).map(|(id, field)| Column {
        id: ColumnId(id),
        name: field.name().clone(),
        data_type: field.data_type().clone(),
        nullable: field.is_nullable(),
    });
    let mut definition = Definition {
        name: name.to_owned(),
        columns: columns.collect(),
        partition_by: Vec::new(),
        sharding: Sharding::None,
        description: options.description.clone().unwrap_or_default(),
        public_row_id: options.public_row_id.unwrap_or_default(),
        next_column_id: ColumnId(stored.fields().len() as u32 + 1),
        naming: 0,
        properties: Properties::default(),
    };
    if let Some(names) = &options.partition_by {
        let fields = names.iter().map(|name| parse_field(name, &definition));
        definition.partition_by = fields.collect::<Result<_>>()?;
    }
    definition.sharding = match &options.sharding {
        None | Some(Shards::None) => Sharding::None,
        Some(Shards::By(key, count)) if key.is_empty() => Sharding::System(*count),
        Some(Shards::By(key, count)) => Sharding::Keyed(*count, definition.column_ids(key)?),
    };
    definition.set_primary_key(options.primary_key.as_deref().unwrap_or_default())?;
    definition.set_sort_by(options.sort_by.as_deref().unwrap_or_default())?;
    check_definition(&definition)?;
    Ok(Arc::new(definition))
}
