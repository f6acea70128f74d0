//! Adding, renaming and dropping columns. Files refer to columns by ID, so no file is rewritten.

use arrow_schema::DataType;

use crate::{Column, ColumnId, Definition, Invalid};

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

    /// Removes a column that the layout does not use. Its ID is never given again.
    pub fn drop_column(&mut self, name: &str) -> Result<(), Invalid> {
        let id = self.column(name)?.id;
        if self.partition_by.iter().any(|it| it.column() == id) || self.sharding.key().contains(&id)
        {
            return Err(Invalid(format!(
                "cannot drop {name:?}: the table is partitioned or sharded by it"
            )));
        }
        self.columns.retain(|column| column.id != id);
        self.naming = self.naming.wrapping_add(1);
        Ok(())
    }

    /// Whether adding, renaming and dropping columns could have turned `old` into this definition.
    pub(crate) fn descends_from(&self, old: &Definition) -> bool {
        let continues = |new: &Column| match old.columns.iter().find(|it| it.id == new.id) {
            Some(old) => (&old.data_type, old.nullable) == (&new.data_type, new.nullable),
            None => new.id >= old.next_column_id && new.nullable,
        };
        (&self.name, &self.partition_by, &self.sharding)
            == (&old.name, &old.partition_by, &old.sharding)
            && self.next_column_id >= old.next_column_id
            && self.columns.iter().all(continues)
    }
}
