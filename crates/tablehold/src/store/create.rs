//! Creating a database.
//!
//! The control folder is built under a name of its own and then renamed. So it exists whole or
//! not at all, racing creators need no lock, and a database that has lost a file is never taken
//! for an unfinished one and created anew.

use tablehold_manifest::Catalog;
use tablehold_vfs::{Folder, OpenMode};
use tablehold_wal::{Log, LogId};

use super::{CONTROL_FOLDER, Logged, Store, VACUUM_LOCK, exists, format};
use crate::{OpenOptions, Result};

/// Makes `root` a database that starts from `catalog`, unless someone else gets there first.
/// Returns whether it did. The rename is left for the caller to sync.
pub(crate) fn create(
    root: &Folder,
    id: LogId,
    catalog: &Catalog,
    options: &OpenOptions,
) -> Result<bool> {
    root.create_all()?;
    sync_ancestors(root)?;
    let name = format!("{CONTROL_FOLDER}.new-{:032x}", root.unique()?);
    let draft = root.join(&name);
    let build = || {
        draft.create_all()?;
        format::write(&draft, id)?;
        // Made now, as a full disk may refuse even an empty file.
        draft.open(VACUUM_LOCK, OpenMode::CreateNew)?;
        let state = Logged(catalog.clone());
        Log::create(&draft, id, &options.log_options(), &state, catalog.version().0)?;
        Ok(root.rename(&name, CONTROL_FOLDER)?)
    };
    build().map(|()| true).or_else(|error| {
        remove_tree(&draft);
        if exists(root)? { Ok(false) } else { Err(error) }
    })
}

impl Store {
    /// Removes what creators that died left. One that lives has lost its race, and does not mind.
    pub(crate) fn remove_drafts(&self) -> Result<()> {
        let is_id = |id: &str| id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        for name in self.root.list()? {
            if name
                .strip_prefix(CONTROL_FOLDER)
                .and_then(|it| it.strip_prefix(".new-"))
                .is_some_and(is_id)
            {
                remove_tree(&self.root.join(&name));
            }
        }
        Ok(())
    }
}

/// Any folder above `root` may be new and unsynced, whoever made it.
fn sync_ancestors(root: &Folder) -> Result<()> {
    for folder in std::iter::successors(root.canonical()?.parent(), Folder::parent) {
        match folder.sync() {
            // One that we may not read, or whose file system cannot sync, was not made for us.
            Err(error) if error.is_unsyncable() => {}
            other => other?,
        }
    }
    Ok(())
}

/// What this cannot remove is harmless.
fn remove_tree(folder: &Folder) {
    let real_parent = folder.parent().and_then(|parent| parent.canonical().ok());
    if folder.canonical().ok().and_then(|it| it.parent()).map(|it| it.path().to_owned())
        != real_parent.map(|it| it.path().to_owned())
    {
        // It is a link, and not ours.
        return;
    }
    for name in folder.list().unwrap_or_default() {
        if folder.remove_file(&name).is_err() {
            remove_tree(&folder.join(&name));
        }
    }
    let _ = folder.remove();
}
