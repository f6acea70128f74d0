//! A table at one version.

use std::sync::Arc;

use rpds::RedBlackTreeMapSync as Map;

use crate::inline::InlineKeys;
use crate::loads::Loads;
use crate::metadata::merge;
use crate::{
    Bucket, Change, ColumnId, Content, DataFile, Definition, FileTotals, Invalid, Metadata,
    PartitionKey, Piece, Place, Restoration, Rewrite, RowId, RowIds, ShardId, Version,
};

/// A table's definition and rows, with running totals of its rows and inline bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table {
    pub(crate) definition: Arc<Definition>,
    pub(crate) marks: Marks,
    pub(crate) loads: Loads,
    /// The metadata of partitions. Only a partition that has rows can have an entry.
    pub(crate) metadata: Map<PartitionKey, Metadata>,
    pub(crate) inline_keys: InlineKeys,
    buckets: Map<Place, Bucket>,
    shard_rows: Vec<u64>,
    inline_bytes: u64,
    files: FileTotals,
}

/// The versions and the row ID counter that let validation compare two versions of a table without
/// the commits between them. The methods of [`Table`] describe each field.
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
    /// Creates a table with no rows, outside any catalog. `definition` must be valid.
    pub fn new(definition: Arc<Definition>, next_row_id: RowId) -> Table {
        Table {
            shard_rows: vec![0; definition.sharding.count() as usize],
            definition,
            marks: Marks { next_row_id, ..Marks::default() },
            loads: Loads::default(),
            metadata: Map::new_sync(),
            buckets: Map::new_sync(),
            inline_bytes: 0,
            inline_keys: InlineKeys::default(),
            files: FileTotals::default(),
        }
    }

    /// The table's name, columns and layout.
    pub fn definition(&self) -> &Arc<Definition> {
        &self.definition
    }

    /// The version that first created the table. In two tables with the same `born`, a row ID means
    /// the same row.
    pub fn born(&self) -> Version {
        self.marks.born
    }

    /// The version that created, or last overwrote or renamed the table. A restore brings back the
    /// old value. In two tables with the same `defined`, a column ID means the same column.
    pub fn defined(&self) -> Version {
        self.marks.defined
    }

    /// The version that created the table, or last overwrote or restored it.
    pub fn created(&self) -> Version {
        self.marks.created
    }

    /// The last version that added or deleted rows. A flush or a compaction does not count.
    pub fn changed(&self) -> Version {
        self.marks.changed
    }

    /// The last version that purged deleted rows, so that no bitmap lists them any more. Every row
    /// deleted since then is in its bucket's [`deleted`](Bucket::deleted).
    pub fn purged(&self) -> Version {
        self.marks.purged
    }

    /// The next row ID to assign. It is above the ID of every row that the table has ever had.
    pub fn next_row_id(&self) -> RowId {
        self.marks.next_row_id
    }

    /// The number of live rows.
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

    /// A number that two tables share only if they have the same files, with the same row IDs. It
    /// lets what is derived from the files be found again in constant time.
    pub fn files_digest(&self) -> u128 {
        self.files.digest
    }

    /// The totals of its data files.
    pub fn file_totals(&self) -> FileTotals {
        self.files
    }

    /// Whether any of its pieces is a file.
    pub fn has_files(&self) -> bool {
        self.files.count > 0
    }

    /// The places that have rows, in order.
    pub fn buckets(&self) -> impl ExactSizeIterator<Item = (&Place, &Bucket)> {
        self.buckets.iter()
    }

    /// The places that have rows, in order, from the first whose partition is `first` or later.
    /// `first` may have fewer values than a partition.
    pub fn buckets_from(&self, first: PartitionKey) -> impl Iterator<Item = (&Place, &Bucket)> {
        self.buckets.range(Place { partition: first, shard: ShardId(0) }..)
    }

    /// The rows of one place, if it has any.
    pub fn bucket(&self, place: &Place) -> Option<&Bucket> {
        self.buckets.get(place)
    }

    /// Whether a row that one of the table's pieces stores has not been deleted.
    pub fn is_live(&self, place: &Place, id: RowId) -> bool {
        self.bucket(place).is_some_and(|bucket| !bucket.deleted().contains(id))
    }

    /// The buckets of one partition, each with its place.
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

    /// The table's data files, in the order of their places.
    pub fn files(&self) -> impl Iterator<Item = &Arc<DataFile>> {
        self.buckets.values().flat_map(Bucket::pieces).filter_map(|piece| piece.content.file())
    }

    /// Whether a load with this ID was committed within about the last week.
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

    /// Adds pieces whose rows already have IDs.
    pub fn insert(
        &mut self,
        place: &Place,
        pieces: impl IntoIterator<Item = Piece>,
    ) -> Result<(), Invalid> {
        let end = self.marks.next_row_id;
        if !self.definition.has_key() {
            return self.edit(place, |bucket| insert(bucket, pieces, end));
        }
        let pieces = Vec::from_iter(pieces);
        self.edit(place, |bucket| insert(bucket, pieces.iter().cloned(), end))?;
        let is_live = |place: &Place, id| {
            self.buckets.get(place).is_some_and(|it| !it.deleted().contains(id))
        };
        for piece in &pieces {
            self.inline_keys.add(&self.definition, place, piece, is_live)?;
        }
        Ok(())
    }

    /// Deletes live rows. Returns whether that purged rows, by removing a file or the whole bucket.
    pub fn delete(&mut self, place: &Place, ids: &RowIds) -> Result<bool, Invalid> {
        self.edit(place, |bucket| {
            bucket.delete(ids)?;
            Ok(bucket.rows() == 0 || bucket.remove_dead_files(ids)?)
        })
    }

    /// The number of live rows that are inline.
    pub fn inline_rows(&self) -> u64 {
        let live = self.buckets().map(|(_, bucket)| {
            let (_, ids) = bucket.inline_ids();
            ids.len() - bucket.deleted().among(&ids).len()
        });
        live.sum()
    }

    /// The changes that restore this version of the table, load IDs included. `current` is the
    /// table that has this name now.
    ///
    /// `next_column_id` must be above every column ID that a later version of the table has used.
    pub fn restoration(
        &self,
        current: Option<&Table>,
        next_column_id: ColumnId,
        now_micros: i64,
    ) -> Vec<Change> {
        // `Change::Restore` keeps the current load IDs. So if the table has gained any since this
        // version, drop it first to forget them.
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

    /// The same rows, for a table that is now called `name`, or for its tombstones.
    pub fn renamed(&self, name: &str) -> Table {
        Table { definition: self.definition.renamed(name).into(), ..self.clone() }
    }

    /// The same rows under another definition, which must be valid. It must be the result of
    /// changing the columns or the properties of the current one.
    pub fn altered(&self, definition: &Arc<Definition>) -> Result<Table, Invalid> {
        let mut table = self.clone();
        table.alter(definition).map(|()| table)
    }

    pub(crate) fn alter(&mut self, definition: &Arc<Definition>) -> Result<(), Invalid> {
        let old = std::mem::replace(&mut self.definition, definition.clone());
        Invalid::unless(definition.descends_from(&old), "a table's columns cannot change so")?;
        // The map must not be rebuilt while only some buckets have the new columns.
        self.inline_keys = InlineKeys::default();
        let has_same_ids =
            old.columns.iter().map(|it| it.id).eq(definition.columns.iter().map(|it| it.id));
        if !has_same_ids || definition.widened_since(&old).next().is_some() {
            for (place, _) in self.buckets.clone().iter().filter(|(_, it)| it.inline_bytes() > 0) {
                self.edit(place, |bucket| bucket.repack(&old.columns, &definition.columns))?;
            }
        }
        self.inline_keys = InlineKeys::of(&self.definition, &self.buckets)?;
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

    /// Changes one bucket, and updates the totals. A bucket that is left with no live row is
    /// removed.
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
        self.files -= bucket.files;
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
            self.files += bucket.files;
        } else {
            self.buckets.remove_mut(place);
            if self.partition_rows(&place.partition) == 0 {
                self.metadata.remove_mut(&place.partition);
            }
        }
        if self.inline_keys.is_stale(self.inline_bytes) {
            self.inline_keys = InlineKeys::of(&self.definition, &self.buckets)?;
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
