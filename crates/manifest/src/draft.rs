//! A transaction's pending changes to one table, and the rules for their conflicts.
//!
//! A draft applies to its *base*: the table in the transaction's snapshot. The rows that the draft
//! adds form a separate table, with provisional IDs, so that they can be read and deleted like any
//! others. Finding conflicts on individual rows requires reading the rows, so the caller does that.

use std::sync::Arc;

use rpds::{RedBlackTreeMapSync as Map, RedBlackTreeSetSync as Set};

use crate::metadata::merge;
use crate::partition::PartitionEdits;
use crate::{
    Bucket, Catalog, Change, Conflict, Content, Definition, Deleted, Invalid, Metadata,
    PartitionKey, Place, RowIds, SaveMode, Table,
};
use crate::{FIRST_PROVISIONAL_ID, RowId};
use crate::{column_conflict, table_conflict};

/// A transaction's pending changes to one table. Cloning a draft is cheap, so a statement is undone
/// by going back to a clone.
#[derive(Clone, Debug)]
pub struct Draft {
    base: Option<Table>,
    origin: Origin,
    /// The rows that the transaction adds, or `None` if it sees no such table.
    own: Option<Table>,
    /// The rows of the base that the transaction deletes.
    deleted: Map<Place, Deleted>,
    /// Whether the transaction has changed the columns since the snapshot, or since it last created
    /// or overwrote the table.
    is_altered: bool,
    partitions: PartitionEdits,
    loads: Set<Arc<str>>,
    /// The view, once building it has become slow. Adding and deleting rows keep it up to date, and
    /// every other change of what the transaction sees drops it.
    kept_view: Option<Table>,
}

/// Where the table that the transaction sees comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Origin {
    /// The transaction keeps the base. If the table was absent, it stays absent.
    Kept,
    /// The table was absent, and a write in this mode created it.
    Created(SaveMode),
    /// The transaction overwrote the table. The commit replaces whatever table exists by then.
    Replaced,
    /// The transaction dropped the table, and perhaps created it again. The commit removes whatever
    /// table exists by then, and that table's load IDs too.
    Dropped,
}

/// Whether a draft can be applied to a later version of its table.
#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The draft applies, unless individual rows conflict.
    Holds,
    /// The draft only appends, but the table now has other columns or another layout. The rows must
    /// be written again for the new definition.
    Restage,
    /// The draft creates the table in a mode that fails if it exists, and now it does.
    TableExists,
    /// The draft creates this partition in a mode that fails if it exists, and now it does.
    PartitionExists(PartitionKey),
    /// The draft conflicts with another commit.
    Conflict(Conflict),
}

impl Draft {
    /// A draft that changes nothing yet.
    pub fn new(base: Option<&Table>) -> Draft {
        Draft {
            own: base.map(|base| no_rows(base.definition())),
            base: base.cloned(),
            origin: Origin::Kept,
            deleted: Map::new_sync(),
            is_altered: false,
            partitions: PartitionEdits::default(),
            loads: Set::new_sync(),
            kept_view: None,
        }
    }

    /// The table in the snapshot.
    pub fn base(&self) -> Option<&Table> {
        self.base.as_ref()
    }

    /// The rows that the transaction adds, or `None` if it sees no such table.
    pub fn own(&self) -> Option<&Table> {
        self.own.as_ref()
    }

    /// Whether the draft builds on the snapshot. False if the transaction overwrote or dropped the
    /// table.
    pub fn rests_on_base(&self) -> bool {
        matches!(self.origin, Origin::Kept | Origin::Created(_))
    }

    /// The rows of the base that the transaction deletes, by place.
    pub fn deleted(&self) -> impl Iterator<Item = (&Place, RowIds)> {
        self.deleted.iter().map(|(place, ids)| (place, ids.all()))
    }

    /// The base, if the transaction sees its rows under the base's own definition. The
    /// [`view`](Self::view) is then that table, less the rows that the draft
    /// [`hides`](Self::hides), and [`own`](Self::own).
    pub fn unaltered_base(&self) -> Option<&Table> {
        self.base.as_ref().filter(|_| self.origin == Origin::Kept && !self.is_altered)
    }

    /// Whether the transaction has deleted a row of the base, or cleared its partition.
    pub fn hides(&self, place: &Place, id: RowId) -> bool {
        self.clears(&place.partition) || self.deleted.get(place).is_some_and(|it| it.contains(id))
    }

    /// Whether the transaction sees any rows of the base.
    pub fn shows_base(&self) -> bool {
        self.origin == Origin::Kept && self.base.is_some()
    }

    /// Those of `ids` that the transaction has not deleted. Each is of a live row of the base, or of
    /// a piece that [`own`](Self::own) holds.
    pub fn shown_among(&self, place: &Place, mut ids: RowIds) -> RowIds {
        if self.clears(&place.partition) {
            ids.remove_range(..FIRST_PROVISIONAL_ID.0);
        }
        let own = self.own.as_ref().and_then(|own| own.bucket(place)).map(Bucket::deleted);
        for deleted in own.into_iter().chain(self.deleted.get(place)) {
            ids -= deleted.among(&ids);
        }
        ids
    }

    /// Whether the commit removes whatever this partition holds by then.
    pub fn clears(&self, partition: &PartitionKey) -> bool {
        self.partitions.clears(partition)
    }

    /// Whether committing the draft would change nothing.
    pub fn is_idle(&self) -> bool {
        let adds_none = self.own.as_ref().is_none_or(|own| own.buckets().len() == 0);
        self.origin == Origin::Kept && adds_none && self.only_adds()
    }

    /// Whether the transaction sees a load with this ID.
    pub fn has_load(&self, id: &str, now_micros: i64) -> bool {
        let base = self.base.as_ref().filter(|_| self.origin != Origin::Dropped);
        self.loads.contains(id) || base.is_some_and(|base| base.has_load(id, now_micros))
    }

    /// The number of rows in each shard: the transaction's new rows, plus the base's rows if the
    /// base is kept. Pending deletes of the base's rows are not subtracted.
    pub fn shard_rows(&self) -> Vec<u64> {
        let mut rows = self.own.as_ref().map_or(Vec::new(), |own| own.shard_rows().to_vec());
        let kept = self.base.iter().filter(|_| self.origin == Origin::Kept);
        rows.iter_mut().zip(kept.flat_map(Table::shard_rows)).for_each(|(own, kept)| *own += kept);
        rows
    }

    /// The table as the transaction sees it.
    pub fn view(&self) -> Result<Option<Table>, Invalid> {
        if self.kept_view.is_some() {
            return Ok(self.kept_view.clone());
        }
        let Some(own) = &self.own else { return Ok(None) };
        let mut view = own.clone();
        if let (Origin::Kept, Some(base)) = (self.origin, &self.base) {
            view = base.clone();
            view.marks.next_row_id = own.next_row_id();
            if self.is_altered {
                view.alter(own.definition())?;
            }
            self.partitions.cleared().try_for_each(|key| view.clear(key))?;
            for (place, bucket) in own.buckets() {
                view.insert(place, bucket.pieces().cloned())?;
                view.delete(place, &bucket.deleted().all())?;
            }
            self.kept_deletes().try_for_each(|(place, ids)| view.delete(place, &ids).map(drop))?;
        }
        self.partitions.described().for_each(|(key, metadata)| view.describe(key, metadata));
        Ok(Some(view))
    }

    /// As [`view`](Self::view), but later calls take constant time, however many rows the draft
    /// has. Keeping the view doubles the cost of a change, so a small draft does not.
    pub fn keep_view(&mut self) -> Result<Option<Table>, Invalid> {
        let view = self.view()?;
        if self.is_large() {
            self.kept_view.clone_from(&view);
        }
        Ok(view)
    }

    /// Whether it has changed so many rows that a statement should not go through them all.
    pub fn is_large(&self) -> bool {
        const ROWS: u64 = 16;
        let added = self.own.as_ref().map_or(0, |own| own.next_row_id().0 - FIRST_PROVISIONAL_ID.0);
        added >= ROWS
            || self.deleted.values().take(ROWS as usize).map(Deleted::count).sum::<u64>() >= ROWS
    }

    /// Starts an empty table, for a write in `mode` that finds the table absent or overwrites it.
    pub fn create(&mut self, definition: &Arc<Definition>, mode: SaveMode) {
        self.origin = match (self.origin, mode) {
            (Origin::Dropped, _) => Origin::Dropped,
            // If an earlier write required the table to be absent, the commit still requires that.
            (first @ Origin::Created(SaveMode::Error | SaveMode::Ignore), _) => first,
            (_, SaveMode::Overwrite) => Origin::Replaced,
            _ => Origin::Created(mode),
        };
        (self.own, self.deleted) = (Some(no_rows(definition)), Map::new_sync());
        (self.partitions, self.is_altered, self.kept_view) =
            (PartitionEdits::default(), false, None);
    }

    /// Drops the table.
    pub fn drop_table(&mut self) {
        let origin = if self.base.is_some() { Origin::Dropped } else { Origin::Kept };
        *self = Draft { base: self.base.take(), origin, ..Draft::new(None) };
    }

    /// Switches to `definition`, which must be valid. It must be the result of changing the columns
    /// or the properties of the definition that the transaction sees.
    pub fn alter(&mut self, definition: &Arc<Definition>) -> Result<(), Invalid> {
        let own = self.own_mut()?;
        if own.definition() != definition {
            own.alter(definition)?;
            (self.is_altered, self.kept_view) = (true, None);
        }
        Ok(())
    }

    /// Adds rows that were made for the definition that the transaction sees.
    pub fn add(&mut self, place: &Place, content: Content) -> Result<(), Invalid> {
        // A partition that the view lacks may have metadata, in the edits or in the base.
        let may_have_metadata = || {
            !self.partitions.is_empty()
                || self.base.as_ref().is_some_and(|it| it.partition_rows(&place.partition) > 0)
        };
        match &mut self.kept_view {
            Some(view) if view.bucket(place).is_some() || !may_have_metadata() => {
                view.add(place, content.clone())?
            }
            view => *view = None,
        }
        self.own_mut()?.add(place, content)
    }

    /// Deletes rows of the [`view`](Self::view).
    pub fn delete(&mut self, place: &Place, mut ids: RowIds) -> Result<(), Invalid> {
        // What a purge removes depends on the order of the changes, so the view is built again.
        if let Some(mut view) = self.kept_view.take()
            && !view.delete(place, &ids)?
        {
            self.kept_view = Some(view);
        }
        let mut own = ids.clone();
        own.remove_range(..FIRST_PROVISIONAL_ID.0);
        ids -= &own;
        if !own.is_empty() {
            self.own_mut()?.delete(place, &own)?;
        }
        if !ids.is_empty() {
            let mut deleted = self.deleted.get(place).cloned().unwrap_or_default();
            Invalid::unless(deleted.insert(&ids), "a row is deleted twice")?;
            self.deleted.insert_mut(place.clone(), deleted);
        }
        Ok(())
    }

    /// Makes the commit fail if someone else creates this partition first. Does nothing if the base
    /// has the partition, or if the transaction overwrote or dropped the table.
    pub fn reserve_partition(&mut self, key: &PartitionKey) {
        if self.rests_on_base() && self.base.as_ref().is_none_or(|it| it.partition_rows(key) == 0) {
            self.partitions.edit(key, |edit| edit.must_be_new = true);
        }
    }

    /// Removes a partition, whatever it holds at the commit.
    pub fn clear_partition(&mut self, key: &PartitionKey) -> Result<(), Invalid> {
        self.partitions
            .edit(key, |edit| (edit.is_cleared, edit.metadata) = (true, Metadata::default()));
        self.kept_view = None;
        self.own_mut()?.clear(key)
    }

    /// Merges `metadata` into a partition's metadata.
    pub fn describe_partition(&mut self, key: &PartitionKey, metadata: &Metadata) {
        self.partitions.edit(key, |edit| merge(&mut edit.metadata, metadata));
        self.kept_view = None;
    }

    /// Removes the transaction's inline rows from the draft, and returns them as a table. The
    /// caller writes them to files and adds them again.
    pub fn take_inline(&mut self) -> Result<Table, Invalid> {
        self.kept_view = None;
        let own = self.own_mut()?;
        let mut taken = Table::new(own.definition().clone(), own.next_row_id());
        for (place, bucket) in own.clone().buckets().filter(|it| it.1.inline_bytes() > 0) {
            let (lasts, ids) = bucket.inline_ids();
            let dead = bucket.deleted().among(&ids);
            taken.insert(place, bucket.inline_pieces().cloned())?;
            taken.delete(place, &dead)?;
            own.edit(place, |bucket| bucket.remove(&lasts, &dead))?;
        }
        Ok(taken)
    }

    /// Adds a load ID, to be committed with the rows.
    pub fn note_load(&mut self, id: &str) {
        self.loads.insert_mut(id.into());
    }

    /// Validates the draft against `latest`, the table as it is now. The save mode is applied again
    /// here, so exactly one of several racing creators finds the table missing.
    ///
    /// With `first_wins`, replacing a table or a partition counts as writing each of its rows. It
    /// then conflicts with any commit that changed those rows first.
    pub fn judge(&self, latest: Option<&Table>, first_wins: bool, now_micros: i64) -> Verdict {
        let verdict = self.judge_table(latest, first_wins, now_micros);
        if self.is_altered
            && self.rests_on_base()
            && matches!(verdict, Verdict::Holds | Verdict::Restage)
            && let Some(cause) = column_conflict(self.base(), latest)
        {
            return Verdict::Conflict(cause);
        }
        let is_open = matches!(verdict, Verdict::Holds | Verdict::Restage);
        if !is_open || self.partitions.is_empty() || !self.rests_on_base() {
            return verdict;
        }
        match (table_conflict(self.base(), latest), latest) {
            // Partitions are comparable across tables only if a racing creator chose the same
            // layout.
            (Some(cause), _) if self.base.is_some() || verdict == Verdict::Restage => {
                Verdict::Conflict(cause)
            }
            (_, Some(latest)) if let Some(key) = self.partitions.taken_in(latest) => {
                Verdict::PartitionExists(key.clone())
            }
            (_, Some(latest))
                if first_wins && self.partitions.miss_changes(self.base(), latest) =>
            {
                Verdict::Conflict(Conflict::RowsChanged)
            }
            _ => verdict,
        }
    }

    fn judge_table(&self, latest: Option<&Table>, first_wins: bool, now_micros: i64) -> Verdict {
        let others = latest.filter(|_| self.origin != Origin::Dropped);
        let is_repeat = |id: &&Arc<str>| others.is_some_and(|it| it.has_load(id, now_micros));
        if let Some(id) = self.loads.iter().find(is_repeat) {
            return Verdict::Conflict(Conflict::LoadId(id.to_string()));
        }
        let guards_rows = first_wins && self.base.is_some() && !self.rests_on_base();
        let Some(conflict) = table_conflict(self.base(), latest) else {
            let is_changed = self.base.as_ref().map(Table::changed) != latest.map(Table::changed);
            return match guards_rows && is_changed {
                true => Verdict::Conflict(Conflict::RowsChanged),
                false => Verdict::Holds,
            };
        };
        match (self.origin, &self.own, latest) {
            _ if guards_rows || !self.deleted.is_empty() => Verdict::Conflict(conflict),
            (Origin::Dropped, None, None) => Verdict::Conflict(conflict),
            (Origin::Created(SaveMode::Error), ..) => Verdict::TableExists,
            (Origin::Created(SaveMode::Ignore), ..) => Verdict::Conflict(conflict),
            (Origin::Kept | Origin::Created(_), Some(own), Some(latest))
                if !self.is_idle() && !latest.definition().takes_files_of(own.definition()) =>
            {
                Verdict::Restage
            }
            _ => Verdict::Holds,
        }
    }

    /// Whether the draft only appends, and `latest` still has its table with the same definition.
    /// If so, and the table has no key, the draft has no conflict. Its [`changes`](Self::changes)
    /// are the same for either version.
    pub fn is_unmoved_by(&self, latest: &Catalog) -> bool {
        let (Origin::Kept, Some(base), Some(own)) = (self.origin, &self.base, &self.own) else {
            return false;
        };
        own.buckets().all(|(_, bucket)| bucket.deleted().count() == 0)
            && self.only_adds()
            && column_conflict(Some(base), latest.table(&base.definition.name)).is_none()
    }

    /// Makes `latest` the base. [`judge`](Self::judge) must have returned [`Verdict::Holds`] for
    /// it.
    pub fn rebase(&mut self, latest: Option<&Table>) -> Result<(), Invalid> {
        if self.is_idle() {
            *self = Draft::new(latest);
            return Ok(());
        }
        self.kept_view = None;
        let is_same_table = table_conflict(self.base(), latest).is_none();
        match (self.origin, &mut self.own, latest) {
            // An append creates the table if it is gone. If someone else has created the table, the
            // append adds to that one.
            (Origin::Kept, _, None) => self.origin = Origin::Created(SaveMode::Append),
            // If someone else changed the columns, the draft's rows get the same change as the
            // table's rows did.
            (Origin::Kept, Some(own), Some(latest)) if is_same_table => {
                let follows = !self.is_altered && own.definition() != latest.definition();
                follows.then(|| own.alter(latest.definition())).transpose()?;
            }
            (Origin::Kept | Origin::Created(_), Some(own), Some(latest)) => {
                (self.origin, own.definition) = (Origin::Kept, latest.definition().clone());
            }
            _ => {}
        }
        self.base = latest.cloned();
        Ok(())
    }

    /// Starts again with `latest` as the base, and keeps only the load IDs. After a
    /// [`Verdict::Restage`], the caller calls this and then adds the rows again.
    pub fn restart(&mut self, latest: Option<&Table>) {
        *self = Draft { loads: self.loads.clone(), ..Draft::new(latest) };
    }

    /// The changes to commit. They are valid only if the base is the latest version of the table.
    pub fn changes(&self) -> Vec<Change> {
        let mut changes = Vec::new();
        let is_dropped = self.origin == Origin::Dropped;
        changes.extend((is_dropped && self.base.is_some()).then_some(Change::Drop));
        let Some(own) = &self.own else { return changes };
        debug_assert!(
            self.origin != Origin::Kept || self.base.is_some(),
            "a kept table has a base"
        );
        if self.origin != Origin::Kept {
            changes.push(Change::Create(own.definition().clone()));
        } else {
            changes.extend(self.is_altered.then(|| Change::Alter(own.definition().clone())));
            changes.extend(self.partitions.cleared().cloned().map(Change::Clear));
        }

        let mut pieces: Vec<_> = own
            .buckets()
            .flat_map(|(place, bucket)| bucket.pieces().map(move |piece| (place, bucket, piece)))
            .collect();
        pieces.sort_by_key(|(_, _, piece)| piece.first);
        let counter = self.base.as_ref().filter(|_| !is_dropped);
        let mut next = counter.map_or(0, |base| base.next_row_id().0);
        let mut deletes = Vec::new();
        for (place, bucket, piece) in pieces {
            debug_assert!(piece.first >= FIRST_PROVISIONAL_ID, "new rows have provisional IDs");
            let dead = bucket.deleted().within(piece.ids());
            if dead.len() < piece.content.rows() {
                changes.push(Change::Add(place.clone(), piece.content.clone()));
                let dead: RowIds = dead.iter().map(|id| id - piece.first.0 + next).collect();
                deletes.extend((!dead.is_empty()).then(|| Change::Delete(place.clone(), dead)));
                next += piece.content.rows();
            }
        }
        // Deletes come after the adds, so that a partition whose rows are all replaced never ceases
        // to exist.
        changes.extend(deletes);
        changes.extend(self.kept_deletes().map(|(place, ids)| Change::Delete(place.clone(), ids)));
        changes.extend(self.partitions.descriptions());
        changes.extend(self.loads.iter().cloned().map(Change::Load));
        changes
    }

    fn only_adds(&self) -> bool {
        !self.is_altered
            && self.deleted.is_empty()
            && self.partitions.is_empty()
            && self.loads.is_empty()
    }

    /// The deletes of the base's rows, except in partitions that the transaction clears anyway.
    fn kept_deletes(&self) -> impl Iterator<Item = (&Place, RowIds)> {
        self.deleted().filter(|(place, _)| !self.partitions.clears(&place.partition))
    }

    fn own_mut(&mut self) -> Result<&mut Table, Invalid> {
        self.own.as_mut().ok_or_else(|| Invalid::because("the transaction has no such table"))
    }
}

fn no_rows(definition: &Arc<Definition>) -> Table {
    Table::new(definition.clone(), FIRST_PROVISIONAL_ID)
}
