//! The features that a database gains beyond format 1.

use crate::{Catalog, Change, Commit, Definition, TableChanges};

/// An addition to format 1. A database gains it when it is first used, and a release that does not
/// know it then refuses the database.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feature {
    /// Primary keys, and the tables of tombstones that merges keep.
    PrimaryKeys,
    /// A table's `sort_by`.
    SortOrder,
}

impl Feature {
    /// Every feature that this release knows.
    pub const ALL: [Feature; 2] = [Feature::PrimaryKeys, Feature::SortOrder];

    /// Its name in the format file.
    pub fn name(self) -> &'static str {
        match self {
            Feature::PrimaryKeys => "primary-keys",
            Feature::SortOrder => "sort-order",
        }
    }

    /// Whether a record of this definition needs the feature.
    pub fn is_used_by(self, table: &Definition) -> bool {
        match self {
            Feature::PrimaryKeys => table.has_key(),
            Feature::SortOrder => !table.properties.sort_by.is_empty(),
        }
    }

    /// Whether a commit needs the feature. `before` is the catalog that it applies to.
    pub fn is_needed_for(self, commit: &Commit, before: &Catalog) -> bool {
        commit.tables.iter().any(|TableChanges { table, changes }| {
            changes.iter().any(|change| match change {
                // A key that one transaction adds and removes still leaves its columns not null.
                Change::Alter(new) if self == Feature::PrimaryKeys && !new.has_key() => {
                    before.table(table).is_some_and(|old| new.forbids_nulls_of(old.definition()))
                }
                _ => change.definition().is_some_and(|it| self.is_used_by(it)),
            })
        })
    }
}
