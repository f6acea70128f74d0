//! Checking index files against the rows.

use std::io::ErrorKind;

use foldhash::HashMap;
use tablehold_manifest::{DataFile, Table};
use tablehold_vfs::{self as vfs, Folder};

use super::build::each_hash;
use super::cover::Cover;
use super::folder::{IndexFolder, unpack_value};
use crate::common::Result;
use crate::store::Site;

/// Checks every index file of a keyed table, and returns what is wrong with each. It changes
/// nothing. A missing index file is no fault. The caller has pinned the table.
pub(crate) fn audit_index(root: &Folder, table: &Table) -> Vec<vfs::Error> {
    let advise = |fault| match fault {
        vfs::Error::Damaged { path, offset, reason } => {
            let advice = "no row is lost, and a compaction of the table builds the index again";
            vfs::Error::Damaged { path, offset, reason: format!("{reason}; {advice}") }
        }
        other => other,
    };
    match find_faults(root, table) {
        Ok(faults) => faults.into_iter().map(|(_, fault)| advise(fault)).collect(),
        Err(error) => vec![error],
    }
}

/// Removes a table's damaged index files, so that they are built again. The caller has pinned the
/// table.
pub(crate) fn repair_index(site: &Site, table: &Table) -> Result<()> {
    let folder = IndexFolder::new(site.root(), table.definition());
    for (id, _) in find_faults(site.root(), table)? {
        site.check_writable()?;
        folder.remove(id);
        Cover::forget(site, table);
    }
    Ok(())
}

fn find_faults(root: &Folder, table: &Table) -> vfs::Result<Vec<(u128, vfs::Error)>> {
    let folder = IndexFolder::new(root, table.definition());
    let files: HashMap<_, _> = table.files().map(|file| (file.id(), &**file)).collect();
    let mut faults = Vec::new();
    for id in folder.list()? {
        match check(root, table, &folder, id, &files) {
            // A merge or a vacuum has removed it.
            Err(error) if error.is(ErrorKind::NotFound) => {}
            Err(error) => faults.push((id, error)),
            Ok(()) => {}
        }
    }
    Ok(faults)
}

/// Checks an index file's bytes, and that its entries are those of the rows in `files`.
fn check(
    root: &Folder,
    table: &Table,
    folder: &IndexFolder,
    id: u128,
    files: &HashMap<u128, &DataFile>,
) -> vfs::Result<()> {
    let label = folder.label(id)?;
    let (index, mut digests) =
        (folder.open(label.layout)?, vec![Digest::default(); label.files.len()]);
    index.verify(|entry| {
        let (number, position) = unpack_value(entry.value);
        if let Some(digest) = digests.get_mut(number) {
            digest.add(position, entry.hash);
        }
    })?;

    for (file, of_entries) in label.files.iter().zip(digests) {
        let (Some(file), mut of_rows) = (files.get(file), Digest::default()) else { continue };
        let add = |position, hash| {
            of_rows.add(position, hash);
            Ok(())
        };
        // A data file that cannot be read is not the index's fault.
        if each_hash(root, table.definition(), file, add).is_ok() && of_rows != of_entries {
            return Err(index
                .file
                .damaged(0, format!("it does not match the rows of {}", file.path)));
        }
    }
    Ok(())
}

/// A summary of some rows' positions and hashes, which does not depend on their order.
#[derive(Clone, Copy, Default, PartialEq)]
struct Digest(u128);

impl Digest {
    fn add(&mut self, position: u64, hash: u64) {
        self.0 = self.0.wrapping_add((u128::from(hash) + 1) * (u128::from(position) + 1));
    }
}
