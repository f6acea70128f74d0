//! Making a new database of one version: a backup, or what is salvaged.

use std::collections::BTreeSet;
use std::path::Path;

use tablehold_manifest::{Catalog, DataFile, Version, folders_above};
use tablehold_vfs::{Folder, OpenMode};
use tablehold_wal::LogId;

use crate::common::{CONTROL_FOLDER, Error, OpenOptions, Result};
use crate::index::index_table;
use crate::store::{Retention, Store, create, open_data_file};

/// Copies the latest version to a new database, and returns that version.
pub(crate) fn backup(store: &Store, destination: &Path) -> Result<Version> {
    let target = empty_folder(destination, store.options())?;
    let (catalog, _pin) = store.pin_latest()?;
    copy_version(store.root(), store.id(), &catalog, &target, store.options())?;
    if let Some(retention) = store.retention()? {
        Retention::replace(&target.join(CONTROL_FOLDER), None, Some(retention))?;
    }
    Ok(catalog.version())
}

pub(super) fn empty_folder(path: &Path, options: &OpenOptions) -> Result<Folder> {
    let folder = options.folder(path)?;
    if folder.list().is_ok_and(|names| !names.is_empty()) {
        Err(not_empty(&folder))
    } else {
        Ok(folder)
    }
}

/// Copies the files of `catalog` to `target`, and creates a database there. The caller has pinned
/// that version.
pub(super) fn copy_version(
    root: &Folder,
    id: LogId,
    catalog: &Catalog,
    target: &Folder,
    options: &OpenOptions,
) -> Result<()> {
    let mut folders = BTreeSet::new();
    for file in catalog.files() {
        copy_data_file(root, target, file)?;
        folders.extend(folders_above(&file.path));
    }
    for folder in folders {
        target.join(folder).sync()?;
    }
    // The tables' folders must be durable before the rename that makes this a database.
    target.create_all()?;
    target.sync()?;
    if !create(target, id, catalog, options)? {
        return Err(not_empty(target));
    }
    target.sync()?;
    // A copy that is only ever read could not build its own indexes.
    for table in catalog.tables().filter(|it| it.definition().has_key() && it.has_files()) {
        index_table(target, table)?;
    }
    Ok(())
}

/// Copies a file, and verifies the copy: a failing disk may return other bytes on each read. The
/// caller has pinned the file's version.
fn copy_data_file(from: &Folder, to: &Folder, file: &DataFile) -> Result<()> {
    const STEP_BYTES: u64 = 1 << 20;
    folders_above(&file.path).last().map_or(to.clone(), |folder| to.join(folder)).create_all()?;
    let (source, copy) =
        (from.open(&file.path, OpenMode::Read)?, to.open(&file.path, OpenMode::CreateNew)?);
    for offset in (0..file.bytes).step_by(STEP_BYTES as usize) {
        copy.write_at(
            &source.read_vec(offset, (file.bytes - offset).min(STEP_BYTES) as usize)?,
            offset,
        )?;
    }
    copy.sync()?;
    // If the copy is bad, the original is the likelier cause.
    let verify = |root| open_data_file(root, file)?.verify();
    Ok(verify(to).or_else(|error| verify(from).and(Err(error)))?)
}

fn not_empty(folder: &Folder) -> Error {
    Error::Invalid(format!("{} is not empty", folder.path().display()))
}
