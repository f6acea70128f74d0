//! The hidden tables in which merges remember deletes.
//!
//! A *tombstone* is a deleted key, with the sequence of its delete. A table has one hidden table of
//! them for each choice of key columns and sequence column. That table is like any other, except
//! that no user can name it, and that it is dropped when its owner is dropped or replaced.

use crate::hidden::SEPARATOR;
use crate::{Column, Definition, Properties, Sharding, owner_of};

impl Definition {
    /// The table of tombstones for merges on `key` by `sequence`. It has those columns, under the
    /// IDs that they have here. The order of `key` does not matter.
    pub fn tombstones(&self, key: &[Column], sequence: &Column) -> Definition {
        let mut key = key.to_vec();
        key.sort_by_key(|column| column.id);
        let column = |it: &Column| Column { nullable: false, ..it.clone() };
        let columns: Vec<_> = key.iter().chain([sequence]).map(column).collect();
        let ids: Vec<_> = columns.iter().map(|column| column.id.0.to_string()).collect();
        Definition {
            name: format!("{}{SEPARATOR}{}", self.name, ids.join(",")),
            columns,
            partition_by: Vec::new(),
            sharding: Sharding::None,
            description: String::new(),
            public_row_id: false,
            next_column_id: self.next_column_id,
            naming: 0,
            properties: Properties {
                primary_key: key.iter().map(|column| column.id).collect(),
                ..Properties::default()
            },
        }
    }

    /// The same definition for a table that is now called `name`, or for its tombstones. Its files
    /// are then outdated, as they are in the old name's folder.
    pub fn renamed(&self, name: &str) -> Definition {
        let suffix = owner_of(&self.name).map_or("", |owner| &self.name[owner.len()..]);
        let name = format!("{name}{suffix}");
        Definition {
            naming: self.naming.wrapping_add((name != self.name).into()),
            name,
            ..self.clone()
        }
    }
}
