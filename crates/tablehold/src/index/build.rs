//! Writing the index file of some data files, from their rows.

use std::sync::Arc;

use arrow_array::Array;
use arrow_schema::Schema;
use tablehold_index::{Entry, EntrySorter};
use tablehold_manifest::{DataFile, Definition, KeyList, Piece, Place, Table};
use tablehold_vfs::Folder;

use super::folder::{IndexFolder, Label, MAX_FILES, pack_value};
use super::pages::StoredFile;
use crate::common::{CONTROL_FOLDER, Error, Result};
use crate::store::{Claim, Site, open_data_file};

/// The memory for sorting, when no write's budget applies.
pub(super) const SORT_BYTES: usize = 64 << 20;

/// Gives `take` the position and the key's hash of each row of a file, deleted ones too. A key with
/// a null is left out, as it matches nothing. The caller keeps the file from vacuum.
pub(super) fn each_hash(
    root: &Folder,
    table: &Definition,
    file: &DataFile,
    mut take: impl FnMut(u64, u64) -> Result<()>,
) -> Result<()> {
    let (reader, ids) = (open_data_file(root, file)?, table.key_columns().map(|it| it.id.0));
    let ids = Vec::from_iter(ids);
    if !ids.iter().all(|id| reader.has_column(*id)) {
        return Ok(());
    }
    let fields = table.key_columns().map(|column| column.field().with_nullable(true));
    let (schema, mut position) = (Arc::new(Schema::new(Vec::from_iter(fields))), 0);
    for group in 0..reader.row_groups() {
        for batch in reader.read(group, &ids, &schema)? {
            let with_nulls =
                Vec::from_iter(batch.columns().iter().filter(|it| it.null_count() > 0));
            for (row, key) in KeyList::of_arrays(batch.columns()).iter().enumerate() {
                if with_nulls.iter().all(|column| column.is_valid(row)) {
                    take(position, key.hash())?;
                }
                position += 1;
            }
        }
    }
    Ok(())
}

/// A sorter that holds an entry for each row of `files`.
pub(super) fn sort_entries(
    root: &Folder,
    table: &Definition,
    files: &[Arc<StoredFile>],
    sort_bytes: usize,
) -> Result<EntrySorter> {
    if files.len() > MAX_FILES {
        return Err(Error::Invalid(format!("an index is limited to {MAX_FILES} files")));
    }
    let mut sorter = EntrySorter::new(root.join(CONTROL_FOLDER), sort_bytes);
    for (number, file) in files.iter().enumerate() {
        let push =
            |position, hash| Ok(sorter.push(Entry { hash, value: pack_value(number, position) })?);
        each_hash(root, table, &file.data, push)?;
    }
    Ok(sorter)
}

/// The IDs of some files, and the number of their rows.
pub(super) fn ids_and_rows(files: &[Arc<StoredFile>]) -> (Vec<u128>, u64) {
    (files.iter().map(|it| it.id).collect(), files.iter().map(|it| it.data.rows).sum())
}

/// Writes an index file. The caller keeps `files` from vacuum.
pub(super) fn build(
    root: &Folder,
    table: &Definition,
    files: &[Arc<StoredFile>],
    sort_bytes: usize,
) -> Result<Label> {
    let (sorter, (ids, rows)) =
        (sort_entries(root, table, files, sort_bytes)?, ids_and_rows(files));
    IndexFolder::new(root, table).write(ids, rows, |push| Ok(sorter.finish(push)?))
}

/// Indexes the files of a rewrite before it commits, so that no look-up has to wait for that.
pub(crate) fn index_files<'a>(
    site: &Site,
    table: &Definition,
    pieces: impl Iterator<Item = (&'a Place, &'a Piece)>,
    claim: &Claim,
    memory_bytes: usize,
) -> Result<()> {
    let files = Vec::from_iter(pieces.filter_map(|(place, piece)| StoredFile::new(place, piece)));
    site.check_writable()?;
    let label = build(site.root(), table, &files, memory_bytes / 4)?;
    claim.adopt_index(IndexFolder::new(site.root(), table).path(label.layout.id));
    Ok(())
}

/// Indexes all the files of a table, in a database that nobody has open yet.
pub(crate) fn index_table(root: &Folder, table: &Table) -> Result<()> {
    build(root, table.definition(), &Vec::from_iter(StoredFile::all(table)), SORT_BYTES).map(drop)
}
