//! The names that one write has taken in the database's folder.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::sync::Arc;

use foldhash::HashSet;
use parking_lot::Mutex;
use tablehold_manifest::{DataFile, folders_above};
use tablehold_vfs::{File, Folder, OpenMode};

use super::paths;
use crate::Result;
use crate::store::{Pin, Site, WriterId};

/// Those of one transaction.
pub(crate) type Claims = rpds::ListSync<Arc<Claim>>;

/// Keeps its files from vacuum, and removes them when dropped, except those that the log may name.
pub(crate) struct Claim {
    site: Site,
    /// The write's ID, which is in the name of each file.
    id: u128,
    paths: Vec<String>,
    spared: Mutex<Arc<HashSet<String>>>,
    _pin: Option<Pin>,
}

impl Claim {
    /// The upper half of its ID is that of its writer, which is the `job` if it is part of one.
    pub(in crate::write) fn new(site: &Site, job: Option<WriterId>) -> Result<Claim> {
        let unique = site.root().unique()?;
        let writer = job.unwrap_or(WriterId((unique >> 64) as u64));
        let id = u128::from(writer.0) << 64 | u128::from(unique as u64);
        let _pin = site.pin_writer(writer)?;
        Ok(Claim { site: site.clone(), id, paths: Vec::new(), spared: Mutex::default(), _pin })
    }

    pub(in crate::write) fn writer(&self) -> WriterId {
        WriterId((self.id >> 64) as u64)
    }

    /// Takes over a file that another process wrote under this claim's writer.
    pub(in crate::write) fn adopt(&mut self, file: &DataFile) {
        self.paths.push(file.path.clone());
    }

    /// Says that the log may name exactly these of the claims' files.
    pub(crate) fn spare<'a>(
        claims: impl IntoIterator<Item = &'a Claim>,
        files: impl IntoIterator<Item = &'a Arc<DataFile>>,
    ) {
        let paths = Arc::new(files.into_iter().map(|file| file.path.clone()).collect());
        claims.into_iter().for_each(|claim| *claim.spared.lock() = Arc::clone(&paths));
    }

    /// Creates a file in `folder`. Both paths are relative to the database's.
    pub(super) fn create(&mut self, folder: &str) -> Result<(String, File)> {
        /// Another write that fails removes the empty folders above its files, ours among them.
        const ATTEMPTS: usize = 16;
        let (root, path) =
            (self.site.root(), paths::file(self.site.id(), folder, self.id, self.paths.len()));
        self.site.check_writable()?;
        self.paths.push(path.clone());
        let mut attempts = 0;
        loop {
            attempts += 1;
            match root
                .join(folder)
                .create_all()
                .and_then(|()| root.open(&path, OpenMode::CreateNew))
            {
                Err(error) if error.is(ErrorKind::NotFound) && attempts < ATTEMPTS => {}
                created => return Ok((path, created?)),
            }
        }
    }

    /// Every folder above one of the files, deepest first, the database's own last.
    pub(super) fn folders(&self) -> Vec<Folder> {
        let above: BTreeSet<_> = self.paths.iter().flat_map(|path| folders_above(path)).collect();
        let root = self.site.root();
        let own = (!above.is_empty()).then(|| root.clone());
        above.into_iter().rev().map(|path| root.join(path)).chain(own).collect()
    }
}

impl Drop for Claim {
    /// What cannot be removed takes space and does no other harm, as no commit names it.
    fn drop(&mut self) {
        let spared = self.spared.get_mut();
        self.paths.retain(|path| !spared.contains(path));
        if self.site.check_writable().is_err() {
            return;
        }
        for path in &self.paths {
            let _ = self.site.root().remove_file(path);
        }
        for folder in self.folders().iter().rev().skip(1).rev() {
            let _ = folder.remove();
        }
    }
}
