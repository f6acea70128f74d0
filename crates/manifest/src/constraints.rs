//! A table's primary key, and comparing the constraints of two definitions.

use crate::{Column, ColumnId, Definition};

impl Definition {
    /// Whether the table has a primary key.
    pub fn has_key(&self) -> bool {
        !self.properties.primary_key.is_empty()
    }

    /// Whether `columns` are the primary key's, in any order.
    pub fn is_keyed_by(&self, columns: &[ColumnId]) -> bool {
        let key = &self.properties.primary_key;
        self.has_key()
            && key.iter().all(|id| columns.contains(id))
            && columns.iter().all(|id| key.contains(id))
    }

    /// The columns of the primary key, in the key's order.
    pub fn key_columns(&self) -> impl ExactSizeIterator<Item = &Column> + Clone {
        self.properties.primary_key.iter().map(|id| &self.columns[self.position(*id)])
    }

    /// Whether `other` has a primary key of the same columns, with the same types.
    pub fn has_key_of(&self, other: &Definition) -> bool {
        self.key_columns()
            .map(|it| (it.id, &it.data_type))
            .eq(other.key_columns().map(|it| (it.id, &it.data_type)))
    }

    /// Whether rows that were checked for the definition `other` meet this one's constraints too.
    /// A column's type is one.
    pub fn has_constraints_of(&self, other: &Definition) -> bool {
        std::ptr::eq(self, other)
            || self.properties.primary_key == other.properties.primary_key
                && !self.forbids_nulls_of(other)
                && self.widened_since(other).next().is_none()
    }

    /// Whether some column is not null here, and is nullable or absent in `other`.
    pub(crate) fn forbids_nulls_of(&self, other: &Definition) -> bool {
        let mut strict = self.columns.iter().filter(|column| !column.nullable);
        strict.any(|column| other.columns.iter().all(|it| it.id != column.id || it.nullable))
    }
}
