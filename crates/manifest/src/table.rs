//! A table at one version.

use std::sync::Arc;

use rpds::RedBlackTreeMapSync as Map;

use crate::loads::Loads;
use crate::partition::merge;
use crate::{
    Bucket, Change, ColumnId, Content, DataFile, Definition, Invalid, Metadata, PartitionKey,
    Piece, Place, Restoration, Rewrite, RowId, RowIds, ShardId, Version,
};

/// A table's definition and rows, with totals that are kept up as they change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table {
    pub(crate) definition: Arc<Definition>,
    pub(crate) marks: Marks,
    pub(crate) loads: Loads,
    /// Only of partitions that have rows.
    pub(crate) metadata: Map<PartitionKey, Metadata>,
    buckets: Map<Place, Bucket>,
    shard_rows: Vec<u64>,
    inline_bytes: u64,
}

/// What lets two versions of a table be compared without the commits between them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Marks {
    pub(crate) born: Version,
    pub(crate) defined: Version,
    pub(crate) created: Version,
    pub(crate) changed: Version,
    pub(crate) purged: Version,
    pub(crate) next_row_id: RowId,
}

impl Table {
    /// A table with no rows, outside any catalog. Its definition is valid.
    pub fn new(definition: Arc<Definition>, next_row_id: RowId) -> Table {
        Table {
            shard_rows: vec![0; definition.sharding.count() as usize],
            definition,
            marks: Marks { next_row_id, ..Marks::default() },
            loads: Loads::default(),
            metadata: Map::new_sync(),
            buckets: Map::new_sync(),
            inline_bytes: 0,
        }
    }

    /// Its name, columns and layout.
    pub fn definition(&self) -> &Arc<Definition> {
        &self.definition
    }

    /// The version that first created it. Tables that share this give each row ID one meaning.
    pub fn born(&self) -> Version {
        self.marks.born
    }

    /// The version that created or overwrote it, which a restore brings back. Tables that share
    /// this give each column ID one meaning.
    pub fn defined(&self) -> Version {
        self.marks.defined
    }

    /// The version that created it, or last overwrote or restored it.
    pub fn created(&self) -> Version {
        self.marks.created
    }

    /// The last version that added or deleted rows. Moving them to other files does neither.
    pub fn changed(&self) -> Version {
        self.marks.changed
    }

    /// The last version at which deleted rows left it for good. Until the next, every row that
    /// goes is added to its bucket's [`deleted`](Bucket::deleted).
    pub fn purged(&self) -> Version {
        self.marks.purged
    }

    /// Above the ID of every row that it has ever had, and the next to be given.
    pub fn next_row_id(&self) -> RowId {
        self.marks.next_row_id
    }

    /// How many rows it holds.
    pub fn rows(&self) -> u64 {
        self.shard_rows.iter().sum()
    }

    /// How many rows each shard holds.
    pub fn shard_rows(&self) -> &[u64] {
        &self.shard_rows
    }

    /// The memory that a flush would free.
    pub fn inline_bytes(&self) -> u64 {
        self.inline_bytes
    }

    /// The places that have rows, in order.
    pub fn buckets(&self) -> impl ExactSizeIterator<Item = (&Place, &Bucket)> {
        self.buckets.iter()
    }

    /// The rows of one place, if it has any.
    pub fn bucket(&self, place: &Place) -> Option<&Bucket> {
        self.buckets.get(place)
    }

    /// The places of one partition that have rows.
    pub fn partition(&self, key: &PartitionKey) -> impl Iterator<Item = (&Place, &Bucket)> {
        let place = |shard| Place { partition: key.clone(), shard: ShardId(shard) };
        self.buckets.range(place(0)..=place(u32::MAX))
    }

    /// How many rows one partition holds.
    pub fn partition_rows(&self, key: &PartitionKey) -> u64 {
        self.partition(key).map(|(_, bucket)| bucket.rows()).sum()
    }

    /// One partition's metadata, if it has any.
    pub fn metadata(&self, key: &PartitionKey) -> Option<&Metadata> {
        self.metadata.get(key)
    }

    /// Its files, one place after another.
    pub fn files(&self) -> impl Iterator<Item = &Arc<DataFile>> {
        self.buckets.values().flat_map(Bucket::pieces).filter_map(|piece| piece.content.file())
    }

    /// Whether a load with this ID was committed lately.
    pub fn has_load(&self, id: &str, now_micros: i64) -> bool {
        self.loads.contains(id, now_micros)
    }

    /// Adds rows, and gives them the next IDs.
    pub fn add(&mut self, place: &Place, content: Content) -> Result<(), Invalid> {
        let first = self.marks.next_row_id;
        let end = first.0.checked_add(content.rows()).filter(|end| *end > first.0);
        let stores_ids = content.file().is_some_and(|file| file.stores_ids);
        let end = end
            .filter(|_| !stores_ids)
            .ok_or_else(|| Invalid::because("rows cannot be given IDs"))?;
        self.marks.next_row_id = RowId(end);
        self.insert(place, [Piece { first, last: RowId(end - 1), content }])
    }

    /// Adds pieces whose rows have their IDs.
    pub fn insert(
        &mut self,
        place: &Place,
        pieces: impl IntoIterator<Item = Piece>,
    ) -> Result<(), Invalid> {
        let end = self.marks.next_row_id;
        self.edit(place, |bucket| insert(bucket, pieces, end))
    }

    /// Deletes rows that are live. Says whether that purged any.
    pub fn delete(&mut self, place: &Place, ids: &RowIds) -> Result<bool, Invalid> {
        self.edit(place, |bucket| {
            bucket.delete(ids)?;
            Ok(bucket.rows() == 0 || bucket.remove_dead_files(ids)?)
        })
    }

    /// The changes that make the table of its name, which is `current`, this one again, load IDs
    /// included. No later version of it has given a column an ID as high as `next_column_id`.
    pub fn restoration(
        &self,
        current: Option<&Table>,
        next_column_id: ColumnId,
        now_micros: i64,
    ) -> Vec<Change> {
        // A restore keeps the load IDs that it finds, and only a drop forgets any.
        let (mut changes, kept) = match current.filter(|it| it.loads.exceeds(&self.loads)) {
            Some(_) => (vec![Change::Drop], None),
            None => (Vec::new(), current),
        };
        let definition = Definition { next_column_id, ..(*self.definition).clone() }.into();
        let restoration = Restoration { definition, born: self.born(), defined: self.defined() };
        changes.push(Change::Restore(restoration.into()));
        let is_missing = |id: &&Arc<str>| kept.is_none_or(|kept| !kept.loads.holds(id));
        changes.extend(
            self.loads.to_restore(now_micros).filter(is_missing).cloned().map(Change::Load),
        );
        for (place, bucket) in self.buckets() {
            changes
                .extend(bucket.pieces().map(|piece| Change::Insert(place.clone(), piece.clone())));
            changes.extend(
                bucket.deleted().chunks().map(|ids| Change::Delete(place.clone(), ids.clone())),
            );
        }
        changes.extend(
            self.metadata.iter().map(|(key, it)| Change::Describe(key.clone(), it.clone())),
        );
        changes
    }

    /// Takes a valid definition that adding, renaming and dropping columns has made of its own.
    pub(crate) fn alter(&mut self, definition: &Arc<Definition>) -> Result<(), Invalid> {
        let old = std::mem::replace(&mut self.definition, definition.clone());
        Invalid::unless(definition.descends_from(&old), "a table's columns cannot change so")?;
        if !old.columns.iter().map(|it| it.id).eq(definition.columns.iter().map(|it| it.id)) {
            for (place, _) in self.buckets.clone().iter().filter(|(_, it)| it.inline_bytes() > 0) {
                self.edit(place, |bucket| bucket.repack(&old.columns, &definition.columns))?;
            }
        }
        Ok(())
    }

    pub(crate) fn clear(&mut self, key: &PartitionKey) -> Result<(), Invalid> {
        let places: Vec<_> = self.partition(key).map(|(place, _)| place.clone()).collect();
        places
            .iter()
            .try_for_each(|place| self.edit(place, |bucket| Ok(std::mem::take(bucket))).map(drop))
    }

    pub(crate) fn describe(&mut self, key: &PartitionKey, more: &Metadata) {
        if self.partition_rows(key) > 0 {
            let mut metadata = self.metadata(key).cloned().unwrap_or_default();
            merge(&mut metadata, more);
            self.metadata.insert_mut(key.clone(), metadata);
        }
    }

    pub(crate) fn rewrite(&mut self, rewrite: &Rewrite) -> Result<(), Invalid> {
        let end = self.marks.next_row_id;
        self.edit(&rewrite.place, |bucket| {
            let rows = bucket.rows();
            bucket.remove(&rewrite.removed, &rewrite.retired)?;
            insert(bucket, rewrite.added.iter().cloned(), end)?;
            Invalid::unless(bucket.rows() == rows, "a rewrite changes the number of rows")
        })
    }

    /// Changes one bucket, and keeps the totals right. One that is left with no row goes.
    pub(crate) fn edit<T>(
        &mut self,
        place: &Place,
        change: impl FnOnce(&mut Bucket) -> Result<T, Invalid>,
    ) -> Result<T, Invalid> {
        let fits_layout = place.partition.len() == self.definition.partition_by.len()
            && place.shard.0 < self.definition.sharding.count();
        Invalid::unless(fits_layout, "a place does not fit its table's layout")?;
        if !self.buckets.contains_key(place) {
            self.buckets.insert_mut(place.clone(), Bucket::default());
        }
        let others = self.rows();
        let bucket = self.buckets.get_mut(place).expect("it was just made sure of");
        let (rows, inline_bytes) = (bucket.rows(), bucket.inline_bytes());
        let outcome = change(bucket)?;
        Invalid::unless(bucket.adds_up(), "more rows are deleted than there are")?;
        let total = (others - rows).checked_add(bucket.rows());
        let is_possible = total.is_some_and(|total| total <= self.marks.next_row_id.0);
        Invalid::unless(is_possible, "a table has more rows than IDs")?;

        let shard_rows = &mut self.shard_rows[place.shard.0 as usize];
        *shard_rows = *shard_rows - rows + bucket.rows();
        self.inline_bytes -= inline_bytes;
        if bucket.rows() > 0 {
            self.inline_bytes += bucket.inline_bytes();
        } else {
            self.buckets.remove_mut(place);
            if self.partition_rows(&place.partition) == 0 {
                self.metadata.remove_mut(&place.partition);
            }
        }
        Ok(outcome)
    }
}

fn insert(
    bucket: &mut Bucket,
    pieces: impl IntoIterator<Item = Piece>,
    end: RowId,
) -> Result<(), Invalid> {
    pieces.into_iter().try_for_each(|piece| {
        Invalid::unless(piece.last < end, "a piece has row IDs that were never given")?;
        bucket.insert(piece)
    })
}
