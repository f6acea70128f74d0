//! The files that one write owns.
//!
//! A claim removes its files when it is dropped. A file is kept only if the store appends a commit
//! that names it, or if the claim is handed over. So no failure leaves files behind, and no caller
//! has to decide what to remove.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::sync::Arc;

use foldhash::HashSet;
use parking_lot::Mutex;
use tablehold_manifest::{DataFile, folders_above};
use tablehold_vfs::{File, Folder, OpenMode};

use super::paths::file_path;
use super::pins::{Pin, WriterId};
use super::site::Site;
use crate::common::Result;

/// The claims of one transaction.
pub(crate) type Claims = rpds::ListSync<Arc<Claim>>;

/// The files of one write. The claim's pin keeps them from vacuum until the claim is dropped.
pub(crate) struct Claim {
    site: Site,
    /// The write's ID, which is in the name of each file.
    id: u128,
    paths: Vec<String>,
    /// The paths that must outlive the claim.
    kept: Mutex<Arc<HashSet<String>>>,
    /// The index files of its files. They are removed too if none of its files is kept.
    indexes: Mutex<Vec<String>>,
    _pin: Option<Pin>,
}

impl Claim {
    /// The upper half of a claim's ID is its writer's ID. All the claims of a `job` share one
    /// writer's ID.
    pub(crate) fn new(site: &Site, job: Option<WriterId>) -> Result<Claim> {
        let unique = site.root().unique()?;
        let writer = job.unwrap_or(WriterId((unique >> 64) as u64));
        let id = u128::from(writer.0) << 64 | u128::from(unique as u64);
        let _pin = site.pin_writer(writer)?;
        Ok(Claim {
            site: site.clone(),
            id,
            paths: Vec::new(),
            kept: Mutex::default(),
            indexes: Mutex::default(),
            _pin,
        })
    }

    pub(crate) fn writer(&self) -> WriterId {
        WriterId((self.id >> 64) as u64)
    }

    /// Takes over a file that another process wrote under this claim's writer.
    pub(crate) fn adopt(&mut self, file: &DataFile) {
        self.paths.push(file.path.clone());
    }

    /// Takes over an index file, given its path in the database's folder.
    pub(crate) fn adopt_index(&self, path: String) {
        self.indexes.lock().push(path);
    }

    /// Keeps all its files, for an owner other than the log: a job, or an export.
    pub(crate) fn hand_over(&self) {
        *self.kept.lock() = Arc::new(self.paths.iter().cloned().collect());
    }

    /// Keeps the claim's files that are in `named`, as a commit that names them is about to be
    /// appended. The caller holds the writer lock.
    pub(super) fn keep(&self, named: &Arc<HashSet<String>>) {
        let mut kept = self.kept.lock();
        debug_assert!(kept.is_empty(), "a claim is part of one commit at most");
        *kept = named.clone();
    }

    /// Undoes [`keep`](Self::keep), as the commit has certainly not reached the log. The caller
    /// holds the writer lock.
    pub(super) fn release(&self) {
        *self.kept.lock() = Arc::default();
    }

    /// Creates a file in `folder`. Both paths are relative to the database's folder.
    pub(crate) fn create(&mut self, folder: &str) -> Result<(String, File)> {
        /// A write that fails removes the empty folders above its files. That can remove the folder
        /// just made here, so creation is retried.
        const ATTEMPTS: usize = 16;
        let (root, path) =
            (self.site.root(), file_path(self.site.id(), folder, self.id, self.paths.len()));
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
    pub(crate) fn folders(&self) -> Vec<Folder> {
        let above: BTreeSet<_> = self.paths.iter().flat_map(|path| folders_above(path)).collect();
        let root = self.site.root();
        let own = (!above.is_empty()).then(|| root.clone());
        above.into_iter().rev().map(|path| root.join(path)).chain(own).collect()
    }
}

impl Drop for Claim {
    /// Removes the files that are not kept. A file that cannot be removed only wastes space, as no
    /// commit names it.
    fn drop(&mut self) {
        let (kept, count) = (self.kept.get_mut(), self.paths.len());
        self.paths.retain(|path| !kept.contains(path));
        if self.site.check_writable().is_err() {
            return;
        }
        let indexes = if self.paths.len() == count { &self.indexes.get_mut()[..] } else { &[] };
        for path in self.paths.iter().chain(indexes) {
            let _ = self.site.root().remove_file(path);
        }
        for folder in self.folders().iter().rev().skip(1).rev() {
            let _ = folder.remove();
        }
    }
}
