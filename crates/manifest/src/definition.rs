//! What a table is, apart from its rows.

use std::collections::HashSet;
use std::sync::Arc;

use crate::{Properties, ShardId, owner_of};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use tablehold_expr::{
    MAX_COLUMNS, Period, ROW_ID, Scalar, fold_name, has_nanoseconds, list_names, stored_field,
    stored_type_of, type_name,
};

use crate::{ColumnId, Invalid};

/// The most shards that a table may have.
const MAX_SHARDS: u32 = 1024;

const MAX_NAME_BYTES: usize = 1024;

/// A table's name, columns and layout.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    /// The name, in the case that its creator gave.
    pub name: String,
    /// The columns, in order.
    pub columns: Vec<Column>,
    /// What decides a row's partition, outermost folder first.
    pub partition_by: Vec<PartitionField>,
    /// What decides a row's shard.
    pub sharding: Sharding,
    /// The user's description of the table.
    pub description: String,
    /// Whether scans show `_row_id`.
    pub public_row_id: bool,
    /// The next column ID to assign. It is above the ID of every column that the table has had.
    pub next_column_id: ColumnId,
    /// How many times a name, a type or a property has changed, or a column has been dropped. A file
    /// that was written at another count is outdated: it has old column names or types, or another
    /// folder, order or page size.
    pub naming: u32,
    /// The primary key and the sort order.
    pub properties: Properties,
}

/// One column.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    /// The column's ID, by which data files and the layout refer to it.
    pub id: ColumnId,
    /// The column's name.
    pub name: String,
    /// The column's type, in the stored form.
    pub data_type: DataType,
    /// Whether the column may hold nulls.
    pub nullable: bool,
}

/// One part of a partition's key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PartitionField {
    /// The value of a column.
    Value(ColumnId),
    /// The number of the year, month, day or hour that a column's value is in.
    Time(Period, ColumnId),
}

/// How rows are spread over shards.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sharding {
    /// No shards.
    None,
    /// Evenly, whatever the rows hold.
    System(u32),
    /// By a hash of these columns.
    Keyed(u32, Vec<ColumnId>),
}

impl Column {
    /// The column `_row_id`, which no definition lists. It is null until the row is committed.
    pub fn row_id() -> Column {
        let name = ROW_ID.to_owned();
        Column { id: ColumnId::ROW_ID, name, data_type: DataType::Int64, nullable: true }
    }

    /// The column as Arrow describes it.
    pub fn field(&self) -> Field {
        stored_field(&self.name, self.data_type.clone(), self.nullable)
    }
}

impl PartitionField {
    /// The column that the value comes from.
    pub fn column(self) -> ColumnId {
        let (PartitionField::Value(column) | PartitionField::Time(_, column)) = self;
        column
    }

    /// Whether rows with the same value of this field always have the same value of `other`.
    pub fn determines(self, other: PartitionField) -> bool {
        self.column() == other.column()
            && match (self, other) {
                (PartitionField::Value(_), _) => true,
                (PartitionField::Time(own, _), PartitionField::Time(longer, _)) => own >= longer,
                (PartitionField::Time(..), PartitionField::Value(_)) => false,
            }
    }

    /// A partition value as users see it. For a time field, this is the period's label instead of
    /// its number.
    pub fn label(self, value: &Scalar) -> Scalar {
        let label = match (self, value) {
            (PartitionField::Time(period, _), Scalar::Int(number)) => period.label(*number as i64),
            _ => None,
        };
        label.unwrap_or_else(|| value.clone())
    }
}

impl Sharding {
    /// The number of shards, which is 1 without sharding.
    pub fn count(&self) -> u32 {
        match self {
            Sharding::None => 1,
            Sharding::System(count) | Sharding::Keyed(count, _) => *count,
        }
    }

    /// The key's columns, if there are any.
    pub fn key(&self) -> &[ColumnId] {
        match self {
            Sharding::Keyed(_, columns) => columns,
            _ => &[],
        }
    }
}

impl Definition {
    /// The columns as an Arrow schema.
    pub fn schema(&self) -> SchemaRef {
        Arc::new(Schema::new(self.columns.iter().map(Column::field).collect::<Vec<_>>()))
    }

    /// The column with this name, ignoring case.
    pub fn column(&self, name: &str) -> Result<&Column, Invalid> {
        let folded = fold_name(name);
        self.columns.iter().find(|column| fold_name(&column.name) == folded).ok_or_else(|| {
            let names = list_names(self.columns.iter().map(|column| column.name.as_str()));
            Invalid(format!("{:?} has no column {name:?}; its columns are {names}", self.name))
        })
    }

    /// The columns that a scan shows.
    pub fn shown_columns(&self) -> Vec<Column> {
        self.columns.iter().cloned().chain(self.public_row_id.then(Column::row_id)).collect()
    }

    /// The column with this name among those that a scan shows, ignoring case.
    pub fn shown_column(&self, name: &str) -> Result<Column, Invalid> {
        match self.public_row_id && fold_name(name) == ROW_ID {
            true => Ok(Column::row_id()),
            false => self.column(name).cloned(),
        }
    }

    /// The names of the partition fields, such as `kind` and `month(ringed)`.
    pub fn partition_names(&self) -> Vec<String> {
        let name = |field: &PartitionField| match *field {
            PartitionField::Value(column) => self.name_of(column).to_owned(),
            PartitionField::Time(period, column) => {
                format!("{}({})", period.name(), self.name_of(column))
            }
        };
        self.partition_by.iter().map(name).collect()
    }

    /// A partition's values as users see them. See [`PartitionField::label`].
    pub fn partition_labels(&self, key: &[Scalar]) -> Vec<Scalar> {
        self.partition_by.iter().zip(key).map(|(field, value)| field.label(value)).collect()
    }

    /// A partition as messages name it, such as `day=2026-03-04, kind=barn`.
    pub fn partition_text(&self, key: &[Scalar]) -> String {
        let pairs = self.partition_names().into_iter().zip(self.partition_labels(key));
        pairs.map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(", ")
    }

    /// Returns `shard`, or an error if the table has no such shard.
    pub fn shard(&self, shard: ShardId) -> Result<ShardId, Invalid> {
        match self.sharding.count() - 1 {
            last if shard.0 <= last => Ok(shard),
            last => {
                Err(Invalid(format!("{:?} has no shard {shard}; its last is {last}", self.name)))
            }
        }
    }

    /// The names of the shard key's columns.
    pub fn shard_names(&self) -> Vec<&str> {
        self.sharding.key().iter().map(|id| self.name_of(*id)).collect()
    }

    /// The names of columns that the layout or a property names.
    pub fn names_of(&self, ids: &[ColumnId]) -> Vec<String> {
        ids.iter().map(|id| self.name_of(*id).to_owned()).collect()
    }

    /// The name of a column that the layout or a property names.
    pub fn name_of(&self, id: ColumnId) -> &str {
        &self.columns[self.position(id)].name
    }

    /// The index in `columns` of a column that the layout or a property names.
    ///
    /// # Panics
    /// If the definition does not pass [`validate`](Self::validate).
    pub fn position(&self, id: ColumnId) -> usize {
        let position = self.columns.iter().position(|column| column.id == id);
        position.expect("the layout names only the table's own columns")
    }

    /// Whether files written for the definition `other` can join this table without being
    /// rewritten.
    pub fn takes_files_of(&self, other: &Definition) -> bool {
        std::ptr::eq(self, other)
            || (&self.name, &self.columns, self.next_column_id, self.naming)
                == (&other.name, &other.columns, other.next_column_id, other.naming)
                && (&self.partition_by, &self.sharding, &self.properties)
                    == (&other.partition_by, &other.sharding, &other.properties)
    }

    /// Checks a table's name.
    pub fn validate_name(name: &str) -> Result<(), Invalid> {
        Invalid::unless(!name.trim().is_empty(), "a table's name cannot be empty")?;
        Invalid::unless(name.len() <= MAX_NAME_BYTES, "a table's name is limited to 1024 bytes")?;
        let printable = !name.contains(char::is_control);
        Invalid::unless(printable, "a table's name cannot hold control characters")
    }

    /// Checks all that the engine assumes of a definition. The messages are for users.
    pub fn validate(&self) -> Result<(), Invalid> {
        Definition::validate_name(owner_of(&self.name).unwrap_or(&self.name))?;
        self.validate_columns()?;
        self.validate_properties()?;
        let shards = self.sharding.count();
        if !(1..=MAX_SHARDS).contains(&shards) {
            return Err(Invalid(format!("a table has 1 to {MAX_SHARDS} shards, not {shards}")));
        }
        self.validate_key("partition", &self.partition_by, |field, data_type| match field {
            PartitionField::Value(_) => !data_type.is_nested(),
            PartitionField::Time(period, _) => period.divides(data_type),
        })?;
        let key: Vec<_> = self.sharding.key().iter().copied().map(PartitionField::Value).collect();
        // Shards agree with Spark's `hash()`, so a key needs a type that Spark has.
        self.validate_key("shard", &key, |_, data_type| {
            !data_type.is_nested()
                && !data_type.is_unsigned_integer()
                && !matches!(
                    data_type,
                    DataType::Time64(_) | DataType::Duration(_) | DataType::FixedSizeBinary(_)
                )
                && !has_nanoseconds(data_type)
        })
    }

    fn validate_properties(&self) -> Result<(), Invalid> {
        let Properties { primary_key, sort_by, .. } = &self.properties;
        for (verb, columns) in [("key the table", primary_key), ("sort", sort_by)] {
            let fields: Vec<_> = columns.iter().copied().map(PartitionField::Value).collect();
            self.validate_key(verb, &fields, |_, data_type| !data_type.is_nested())?;
        }
        Invalid::unless(self.key_columns().all(|it| !it.nullable), "a key's column allows nulls")
    }

    fn validate_columns(&self) -> Result<(), Invalid> {
        let count = self.columns.len();
        Invalid::unless(count > 0, "a table needs at least one column")?;
        if count > MAX_COLUMNS {
            return Err(Invalid(format!("{count} columns are past the limit of {MAX_COLUMNS}")));
        }
        let (mut names, mut ids) = (HashSet::new(), HashSet::from([ColumnId::ROW_ID]));
        for column @ Column { id, name, data_type, .. } in &self.columns {
            let folded = fold_name(name);
            Invalid::unless(!name.is_empty(), "a column's name cannot be empty")?;
            Invalid::unless(folded != ROW_ID, "the column name _row_id is reserved")?;
            if !names.insert(folded) {
                return Err(Invalid(format!("two columns are named {name:?}")));
            }
            Invalid::unless(
                ids.insert(*id) && *id < self.next_column_id,
                "a column's ID is taken",
            )?;
            let is_stored =
                stored_type_of(&column.field()).is_ok_and(|stored| stored == *data_type);
            Invalid::unless(is_stored, "a column's type is not a stored one")?;
        }
        Ok(())
    }

    fn validate_key(
        &self,
        verb: &str,
        key: &[PartitionField],
        allows: impl Fn(PartitionField, &DataType) -> bool,
    ) -> Result<(), Invalid> {
        for (index, field) in key.iter().enumerate() {
            let Some(Column { name, data_type, .. }) =
                self.columns.iter().find(|c| c.id == field.column())
            else {
                return Err(Invalid(format!("cannot {verb} by an unknown column")));
            };
            if key[..index].contains(field) {
                return Err(Invalid(format!("cannot {verb} by {name:?} twice")));
            }
            if !allows(*field, data_type) {
                let part = match field {
                    PartitionField::Value(_) => String::new(),
                    PartitionField::Time(period, _) => format!("the {} of ", period.name()),
                };
                let data_type = type_name(data_type);
                return Err(Invalid(format!(
                    "cannot {verb} by {part}{name:?}, of type {data_type}"
                )));
            }
        }
        Ok(())
    }
}

/// The Arrow schema of some columns.
pub fn schema_of<'a>(columns: impl IntoIterator<Item = &'a Column>) -> SchemaRef {
    Schema::new(columns.into_iter().map(Column::field).collect::<Vec<_>>()).into()
}
