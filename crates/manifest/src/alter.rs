//! Changing a table's columns and properties. Files refer to columns by ID, so none is rewritten.

use arrow_schema::DataType;
use tablehold_expr::{type_name, widening};

use crate::{Column, ColumnId, Definition, Invalid, PartitionField, Properties};

impl Definition {
    /// Adds a column at the end. `data_type` must be a stored type. The column is null in existing
    /// rows.
    pub fn add_column(&mut self, name: &str, data_type: DataType) -> Result<(), Invalid> {
        if let Ok(Column { name, .. }) = self.column(name) {
            return Err(Invalid(format!("{:?} already has a column {name:?}", self.name)));
        }
        let id = self.next_column_id;
        self.next_column_id = ColumnId(id.0.saturating_add(1));
        self.columns.push(Column { id, name: name.to_owned(), data_type, nullable: true });
        Ok(())
    }

    /// Gives a column another name.
    pub fn rename_column(&mut self, old: &str, new: &str) -> Result<(), Invalid> {
        let position = self.position(self.column(old)?.id);
        self.columns[position].name = new.to_owned();
        self.naming = self.naming.wrapping_add(1);
        Ok(())
    }

    /// Gives a column a [wider](widening) stored type. The caller checks the rows.
    pub fn widen_column(&mut self, name: &str, data_type: DataType) -> Result<(), Invalid> {
        let column = self.column(name)?;
        if column.data_type == data_type {
            return Ok(());
        }
        if let Some(reason) = self.obstacle_to_widening(column, &data_type) {
            let (from, to) = (type_name(&column.data_type), type_name(&data_type));
            return Err(Invalid(format!("cannot widen {name:?} from {from} to {to}: {reason}")));
        }
        let (id, position) = (column.id, self.position(column.id));
        self.columns[position].data_type = data_type;
        if !self.properties.widened.contains(&id) {
            self.properties.widened.push(id);
        }
        self.naming = self.naming.wrapping_add(1);
        Ok(())
    }

    /// A row never changes its place, so its partition's values and its shard's hash must not
    /// change.
    fn obstacle_to_widening(&self, column: &Column, to: &DataType) -> Option<&'static str> {
        let keeps_scalars = match (&column.data_type, to) {
            (DataType::Decimal128(_, scale), DataType::Decimal128(_, same)) => scale == same,
            (from, to) => from.is_integer() && to.is_integer(),
        };
        if widening(&column.data_type, to).is_none() {
            Some("that type is not a wider one")
        } else if self.sharding.key().contains(&column.id) {
            Some("the table is sharded by it")
        } else if self.partition_by.contains(&PartitionField::Value(column.id)) && !keeps_scalars {
            Some("the table is partitioned by it")
        } else {
            None
        }
    }

    /// The columns that have another type in `old`, an earlier definition, each as it was there.
    pub fn widened_since<'a>(
        &'a self,
        old: &'a Definition,
    ) -> impl Iterator<Item = (&'a Column, &'a Column)> {
        self.properties.widened.iter().filter_map(move |id| {
            let find = |table: &'a Definition| table.columns.iter().find(|it| it.id == *id);
            find(old).zip(find(self)).filter(|(old, new)| old.data_type != new.data_type)
        })
    }

    /// Removes a column that no layout or property uses. Its ID is never given again.
    pub fn drop_column(&mut self, name: &str) -> Result<(), Invalid> {
        let id = self.column(name)?.id;
        if self.partition_by.iter().any(|it| it.column() == id) || self.sharding.key().contains(&id)
        {
            return Err(Invalid(format!(
                "cannot drop {name:?}: the table is partitioned or sharded by it"
            )));
        }
        if self.properties.primary_key.contains(&id) || self.properties.sort_by.contains(&id) {
            return Err(Invalid(format!(
                "cannot drop {name:?}: it is in the table's primary key or sort order"
            )));
        }
        self.columns.retain(|column| column.id != id);
        self.naming = self.naming.wrapping_add(1);
        Ok(())
    }

    /// Makes these columns the primary key, and not null. The caller checks the rows. With no
    /// names, it removes the key, and its columns stay not null.
    pub fn set_primary_key(&mut self, names: &[String]) -> Result<(), Invalid> {
        let primary_key = self.column_ids(names)?;
        for column in self.columns.iter_mut().filter(|column| primary_key.contains(&column.id)) {
            column.nullable = false;
        }
        self.set_properties(Properties { primary_key, ..self.properties.clone() });
        Ok(())
    }

    /// Makes these columns the sort order of new files.
    pub fn set_sort_by(&mut self, names: &[String]) -> Result<(), Invalid> {
        let sort_by = self.column_ids(names)?;
        self.set_properties(Properties { sort_by, ..self.properties.clone() });
        Ok(())
    }

    /// The IDs of the columns with these names.
    pub fn column_ids(&self, names: &[String]) -> Result<Vec<ColumnId>, Invalid> {
        names.iter().map(|name| Ok(self.column(name)?.id)).collect()
    }

    fn set_properties(&mut self, properties: Properties) {
        if self.properties != properties {
            (self.properties, self.naming) = (properties, self.naming.wrapping_add(1));
        }
    }

    /// Whether the methods above could have turned `old` into this definition.
    pub(crate) fn descends_from(&self, old: &Definition) -> bool {
        let continues = |new: &Column| match old.columns.iter().find(|it| it.id == new.id) {
            Some(old) => {
                let is_widened = || {
                    self.properties.widened.contains(&new.id)
                        && self.obstacle_to_widening(old, &new.data_type).is_none()
                };
                (old.data_type == new.data_type || is_widened()) && (old.nullable || !new.nullable)
            }
            None => new.id >= old.next_column_id,
        };
        (&self.name, &self.partition_by, &self.sharding)
            == (&old.name, &old.partition_by, &old.sharding)
            && self.next_column_id >= old.next_column_id
            && self.columns.iter().all(continues)
    }
}
