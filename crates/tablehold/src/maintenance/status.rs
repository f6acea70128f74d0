//! A database's size and health.

use std::io::ErrorKind;

use foldhash::HashSet;
use tablehold_manifest::Version;
use tablehold_vfs::{Folder, OpenMode};

use super::delta::{LOG_FOLDER, exported_folders, files_now_exported};
use super::inventory::{list_data_files, name_of};
use crate::common::{Problem, Result};
use crate::store::Store;

/// A database's size and health. See [`Database::status`](crate::Database::status).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// The latest version.
    pub version: Version,
    /// The size of all the database's files: data, log, history and exports.
    pub bytes: u64,
    /// The size of the data files that neither the latest version nor an export names. A vacuum
    /// removes them once they are past its retention and nobody is using them.
    pub reclaimable_bytes: u64,
    /// The ID of the process that holds the writer lock, if one does and the system says.
    pub lock_holder: Option<u32>,
    /// The maintenance that has failed, in any process, and has not succeeded since.
    pub problems: Vec<Problem>,
}

/// Takes no lock, so it works while a writer is stuck.
pub(crate) fn status(store: &Store) -> Result<Status> {
    // The files are listed first, so that none of a later commit counts as reclaimable.
    let on_disk = list_data_files(store)?;
    let (catalog, exported) = (store.latest()?, files_now_exported(store.root())?);
    let live: HashSet<_> = catalog.files().map(|file| name_of(&file.path)).collect();
    let exported: HashSet<_> = exported.iter().map(|path| name_of(path)).collect();

    let (mut bytes, mut reclaimable_bytes) = (catalog.files().map(|file| file.bytes).sum(), 0);
    for (_, path) in on_disk.iter().filter(|(_, path)| !live.contains(name_of(path))) {
        let size = file_bytes(store.root(), path)?;
        bytes += size;
        if !exported.contains(name_of(path)) {
            reclaimable_bytes += size;
        }
    }
    bytes += folder_bytes(&store.control())?;
    for table in exported_folders(store.root())? {
        bytes += folder_bytes(&store.root().join(&table).join(LOG_FOLDER))?;
    }
    Ok(Status {
        version: catalog.version(),
        bytes,
        reclaimable_bytes,
        lock_holder: store.log().lock_holder(),
        problems: store.problems()?,
    })
}

/// The total size of a folder's files. A file that another process removes meanwhile counts as 0,
/// here and in [`file_bytes`].
fn folder_bytes(folder: &Folder) -> Result<u64> {
    let names = match folder.list() {
        Err(error) if error.is(ErrorKind::NotFound) => return Ok(0),
        names => names?,
    };
    let mut bytes = 0;
    for name in names {
        let inner = folder.join(&name);
        bytes += match inner.list() {
            Err(error) if error.is(ErrorKind::NotADirectory) => file_bytes(folder, &name)?,
            _ => folder_bytes(&inner)?,
        };
    }
    Ok(bytes)
}

fn file_bytes(folder: &Folder, path: &str) -> Result<u64> {
    match folder.open(path, OpenMode::Read) {
        Err(error) if error.is(ErrorKind::NotFound) => Ok(0),
        file => Ok(file?.size()?),
    }
}
