//! Making a new database of what is sound in a damaged one.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use tablehold_expr::fold_name;
use tablehold_manifest::{
    Bucket, Catalog, Change, Column, ColumnId, Commit, Piece, RowIds, Table, TableChanges, Version,
    owner_of, schema_of, span,
};
use tablehold_vfs::Folder;

use super::backup::{copy_version, empty_folder};
use super::verify::{Audit, LeftOut, Verification};
use crate::common::{Error, OpenOptions, Result};
use crate::store::open_data_file;

/// Copies the latest version that is sound in every table.
pub(crate) fn salvage(
    path: &Path,
    destination: &Path,
    options: &OpenOptions,
) -> Result<Verification> {
    let target = empty_folder(destination, options)?;
    let audit = Audit::run(&options.folder(path)?, options, &mut |_, _| {})?;
    copy_salvage(&audit, audit.sound.as_ref(), &target, options)
}

/// Copies the latest version that the log proves, less its damaged pieces.
pub(crate) fn salvage_skip_damaged(
    path: &Path,
    destination: &Path,
    options: &OpenOptions,
) -> Result<Verification> {
    let (target, mut loads) = (empty_folder(destination, options)?, LoadedRows::default());
    let observe = &mut |commit: &Commit, catalog: &Catalog| loads.observe(commit, catalog);
    let audit = Audit::run(&options.folder(path)?, options, observe)?;
    let (mut kept, mut left_out) = (audit.proved.clone(), Vec::new());
    if let Some((proved, kept)) = audit.proved.as_ref().zip(kept.as_mut()) {
        for table in proved.tables() {
            left_out.extend(leave_out_damaged(&audit, table, kept)?);
        }
        loads.forget_lost(&audit.root, proved, kept)?;
    }
    Ok(Verification { left_out, ..copy_salvage(&audit, kept.as_ref(), &target, options)? })
}

fn copy_salvage(
    audit: &Audit,
    catalog: Option<&Catalog>,
    target: &Folder,
    options: &OpenOptions,
) -> Result<Verification> {
    let Some((id, catalog)) = audit.id.zip(catalog) else {
        let first = audit.report().damaged.into_iter().next();
        return Err(first.map_or_else(|| Error::invalid("no version is sound"), Error::Damaged));
    };
    copy_version(&audit.root, id, catalog, target, options)?;
    Ok(Verification { copied_version: Some(catalog.version()), ..audit.report() })
}

/// Takes a table's damaged pieces out of `kept`.
fn leave_out_damaged(audit: &Audit, table: &Table, kept: &mut Catalog) -> Result<Vec<LeftOut>> {
    let (definition, mut left_out) = (table.definition(), Vec::new());
    for (place, bucket) in table.buckets() {
        let (sound, lost): (Vec<_>, Vec<_>) =
            bucket.pieces().partition(|piece| audit.is_sound(table, &piece.content));
        if lost.is_empty() {
            continue;
        }
        let retired = deleted_among(&audit.root, bucket, &lost, &sound)?;
        kept.leave_out(
            &definition.name,
            place,
            &lost.iter().map(|it| it.last.0).collect(),
            &retired,
        )?;
        left_out.push(LeftOut {
            table: owner_of(&definition.name)
                .map_or(definition.name.clone(), |owner| format!("{owner}~tombstones")),
            partition: definition.partition_text(&place.partition),
            shard: place.shard,
            files: lost.iter().filter_map(|it| Some(it.content.file()?.path.clone())).collect(),
            rows: lost.iter().map(|it| it.content.rows()).sum::<u64>() - retired.len(),
        });
    }
    Ok(left_out)
}

/// The deleted rows of the `lost` pieces. The ranges of rewritten files can overlap, so the IDs
/// that the `sound` pieces hold are subtracted.
fn deleted_among(
    root: &Folder,
    bucket: &Bucket,
    lost: &[&Piece],
    sound: &[&Piece],
) -> Result<RowIds> {
    let mut deleted = RowIds::new();
    for piece in lost {
        deleted |= bucket.deleted().within(piece.ids());
    }
    for piece in sound {
        if deleted.range_cardinality(piece.ids()) > 0 {
            deleted -= stored_ids(root, piece)?;
        }
    }
    Ok(deleted)
}

/// The IDs of a piece's rows. The caller's audit has pinned every version.
fn stored_ids(root: &Folder, piece: &Piece) -> Result<RowIds> {
    let Some(file) = piece.content.file().filter(|file| file.stores_ids) else {
        return Ok(span(piece.ids()));
    };
    let (reader, mut ids) = (open_data_file(root, file)?, RowIds::new());
    for group in 0..reader.row_groups() {
        for batch in reader.read(group, &[ColumnId::ROW_ID.0], &schema_of(&[Column::row_id()]))? {
            ids.extend(
                batch.column(0).as_primitive::<Int64Type>().values().iter().map(|id| *id as u64),
            );
        }
    }
    Ok(ids)
}

/// The rows that the loads in the history added, by each table's folded name and the version in
/// which it first existed.
#[derive(Default)]
struct LoadedRows(BTreeMap<(String, Version), TableLoads>);

#[derive(Default)]
struct TableLoads {
    rows_by_id: BTreeMap<Arc<str>, Range<u64>>,
    /// The rows that were deleted or updated. An updated row lives on under another ID, which
    /// cannot be traced.
    deleted: RowIds,
}

impl LoadedRows {
    fn observe(&mut self, commit: &Commit, after: &Catalog) {
        if let Some((old, new)) = commit.rename() {
            // The table that was born last under the old name is the one that had it.
            let old = fold_name(old);
            let keys = self.0.range((old.clone(), Version(0))..=(old, after.version()));
            let loads = keys.last().map(|it| it.0.clone()).and_then(|key| self.0.remove(&key));
            self.0.insert((fold_name(new), after.version()), loads.unwrap_or_default());
        }
        for TableChanges { table: name, changes } in &commit.tables {
            let Some(table) = after.table(name) else { continue };
            let loads = self.0.entry((fold_name(name), table.born())).or_default();
            let added = |it: &Change| if let Change::Add(_, rows) = it { rows.rows() } else { 0 };
            let (rows, end) = (changes.iter().map(added).sum::<u64>(), table.next_row_id().0);
            for change in changes {
                match change {
                    Change::Load(id) if rows > 0 => {
                        loads.rows_by_id.insert(id.clone(), end.saturating_sub(rows)..end);
                    }
                    Change::Delete(_, ids) => loads.deleted |= ids,
                    _ => {}
                }
            }
        }
    }

    /// Forgets the ID of each load that has rows in `proved` and none in `kept`, so that the load
    /// can run again.
    fn forget_lost(self, root: &Folder, proved: &Catalog, kept: &mut Catalog) -> Result<()> {
        for ((name, born), TableLoads { rows_by_id, deleted }) in self.0 {
            let tables = proved.table(&name).zip(kept.table(&name));
            let Some((whole, rest)) = tables.filter(|(whole, _)| whole.born() == born) else {
                continue;
            };
            if rows_by_id.is_empty() || whole.rows() == rest.rows() {
                continue;
            }
            // A lost file's own IDs cannot be read, so take its range less the IDs in the sound
            // files.
            let (mut lost, mut sound) = (RowIds::new(), RowIds::new());
            for piece in whole.buckets().flat_map(|(_, bucket)| bucket.pieces()) {
                lost.insert_range(piece.ids());
            }
            for piece in rest.buckets().flat_map(|(_, bucket)| bucket.pieces()) {
                sound |= stored_ids(root, piece)?;
            }
            lost -= sound | deleted;
            for (id, rows) in rows_by_id {
                if lost.range_cardinality(rows.clone()) == rows.end - rows.start {
                    kept.forget_load(&name, &id)?;
                }
            }
        }
        Ok(())
    }
}
