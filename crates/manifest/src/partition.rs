//! What a transaction does to whole partitions. A partition exists while it has a row.

use rpds::RedBlackTreeMapSync as Map;

use crate::{Change, Metadata, PartitionKey, Table};

#[derive(Clone, Debug, Default)]
pub(crate) struct PartitionEdits(Map<PartitionKey, Edit>);

#[derive(Clone, Debug, Default)]
pub(crate) struct Edit {
    /// The commit fails if someone else has created the partition by then.
    pub(crate) must_be_new: bool,
    /// The commit removes whatever the partition holds by then.
    pub(crate) is_cleared: bool,
    /// The metadata to merge into the partition's metadata.
    pub(crate) metadata: Metadata,
}

impl PartitionEdits {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn edit(&mut self, key: &PartitionKey, change: impl FnOnce(&mut Edit)) {
        let mut edit = self.0.get(key).cloned().unwrap_or_default();
        change(&mut edit);
        self.0.insert_mut(key.clone(), edit);
    }

    pub(crate) fn clears(&self, key: &PartitionKey) -> bool {
        self.0.get(key).is_some_and(|edit| edit.is_cleared)
    }

    pub(crate) fn cleared(&self) -> impl Iterator<Item = &PartitionKey> {
        self.0.iter().filter(|(_, edit)| edit.is_cleared).map(|(key, _)| key)
    }

    pub(crate) fn described(&self) -> impl Iterator<Item = (&PartitionKey, &Metadata)> {
        self.0.iter().map(|(key, edit)| (key, &edit.metadata)).filter(|it| !it.1.is_empty())
    }

    pub(crate) fn descriptions(&self) -> impl Iterator<Item = Change> {
        self.described().map(|(key, metadata)| Change::Describe(key.clone(), metadata.clone()))
    }

    /// Finds a partition that had to be new, but exists in `latest`.
    pub(crate) fn taken_in(&self, latest: &Table) -> Option<&PartitionKey> {
        let mut reserved = self.0.iter().filter(|(_, edit)| edit.must_be_new).map(|(key, _)| key);
        reserved.find(|key| latest.partition_rows(key) > 0)
    }

    /// Whether any cleared partition gained or lost a row between two versions of the table.
    pub(crate) fn miss_changes(&self, before: Option<&Table>, after: &Table) -> bool {
        let first_new = before.map(Table::next_row_id).unwrap_or_default();
        self.cleared().any(|key| {
            before.map_or(0, |before| before.partition_rows(key)) != after.partition_rows(key)
                || after.partition(key).any(|(_, it)| it.pieces_from(first_new).next().is_some())
        })
    }
}
