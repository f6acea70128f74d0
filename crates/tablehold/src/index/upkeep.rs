//! Keeping index files few, by merging them in tiers and removing those that serve nothing.

use foldhash::HashSet;
use tablehold_index::{Entry, merge};
use tablehold_manifest::{Catalog, DataFile, Table};

use super::cover::{Cover, Part};
use super::folder::{MAX_FILES, index_folder, list_names, pack_value, unpack_value};
use crate::common::{Error, Result};
use crate::store::Site;

/// The fewest index files that are worth a merge.
const LEAST_MERGED: usize = 4;

/// Brings a table's index up to date. `gone` are data files that a rewrite has just taken out of
/// the table.
///
/// The caller has pinned the table. It needs no lock: if two processes do this at once, one of
/// their files is spare, and is removed the next time.
pub(crate) fn tidy_index<'a>(
    site: &Site,
    table: &Table,
    gone: impl Iterator<Item = &'a DataFile>,
) -> Result<()> {
    site.check_writable()?;
    let mut cover = Cover::choose(site, table, &[]);
    cover.complete(site, table)?;

    // A file that has none of these may be of a write that is about to commit.
    let gone: HashSet<_> = gone.map(DataFile::id).collect();
    for label in &cover.spare {
        if label.files.iter().any(|id| cover.files.contains(id) || gone.contains(id)) {
            cover.folder.remove(label.layout.id);
        }
    }

    cover.parts.sort_by_cached_key(Part::rows);
    let smallest = count_to_merge(cover.parts.iter().map(Part::rows));
    // A file whose entries are mostly of purged rows joins too, whatever its size.
    let is_stale = |part: &Part| part.rows() < part.label.layout.entries / 2;
    let (joining, rest) = cover.parts.split_at(smallest);
    let parts = Vec::from_iter(joining.iter().chain(rest.iter().filter(|it| is_stale(it))));
    if !parts.is_empty() {
        match merge_parts(&cover, &parts) {
            // Another process has merged them.
            Err(Error::Io { source, .. }) if source.kind() == std::io::ErrorKind::NotFound => {}
            // Without them, the index is built again from the rows.
            Ok(()) | Err(Error::Damaged(_)) => {
                for part in parts {
                    cover.folder.remove(part.label.layout.id);
                }
            }
            Err(error) => return Err(error),
        }
    }
    Cover::forget(site, table);
    Ok(())
}

/// How many of the smallest index files to merge, given their sizes in order. A file joins unless
/// it is over twice the size of the smaller ones together. So a look-up asks a logarithmic number
/// of files, and an entry is rewritten a logarithmic number of times.
fn count_to_merge(sizes: impl Iterator<Item = u64>) -> usize {
    let (mut count, mut smaller) = (0, 0);
    for (index, size) in sizes.enumerate() {
        if index + 1 >= LEAST_MERGED && size <= 2 * smaller {
            count = index + 1;
        }
        smaller += size;
    }
    count
}

/// Writes one index file in place of `parts`, without the entries of files that they do not serve.
fn merge_parts(cover: &Cover, parts: &[&Part]) -> Result<()> {
    let (mut files, mut sources) = (Vec::new(), Vec::new());
    for part in parts {
        let mut numbers = vec![None; part.files.len()];
        for (number, file) in numbers.iter_mut().zip(&part.files) {
            if let Some(file) = file {
                *number = Some(files.len());
                files.push(file.id);
            }
        }
        sources.push((cover.folder.open(part.label.layout)?, numbers));
    }
    if files.len() > MAX_FILES {
        return Err(Error::Invalid(format!("an index is limited to {MAX_FILES} files")));
    }

    let entries = sources.iter().map(|(index, numbers)| {
        let renumber = |Entry { hash, value }| {
            let (old, position) = unpack_value(value);
            Some(Entry { hash, value: pack_value((*numbers.get(old)?)?, position) })
        };
        index.entries().filter_map(move |entry| entry.map(renumber).transpose())
    });
    let rows = parts.iter().map(|part| part.rows()).sum();
    cover.folder.write(files, rows, |push| Ok(merge(entries, push)?)).map(drop)
}

/// Removes what the index folder holds beyond the index files that `latest` uses. A look-up in an
/// earlier version builds again what it needs.
///
/// The caller holds the vacuum lock.
pub(crate) fn remove_unused_indexes(
    site: &Site,
    latest: impl FnOnce() -> Result<Catalog>,
) -> Result<()> {
    // The folder is listed first, so that no index file of a later commit counts as unused.
    let folder = index_folder(site.root());
    let mut unused: HashSet<_> = list_names(&folder)?.into_iter().collect();
    if unused.is_empty() {
        return Ok(());
    }
    for table in latest()?.tables().filter(|table| table.definition().has_key()) {
        let cover = Cover::choose(site, table, &[]);
        for part in &cover.parts {
            unused.remove(&cover.folder.name(part.label.layout.id));
        }
    }
    let mut unused = Vec::from_iter(unused);
    unused.sort();
    for name in unused.iter().filter(|name| name.ends_with(".index") || name.ends_with(".tmp")) {
        site.check_writable()?;
        let _ = folder.remove_file(name);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_stay_few_and_entries_are_rewritten_few_times() {
        let (mut sizes, mut written) = (Vec::new(), 0);
        for _ in 0..100_000 {
            sizes.insert(0, 1);
            let merged: u64 = sizes.drain(..count_to_merge(sizes.iter().copied())).sum();
            sizes.extend(Some(merged).filter(|size| *size > 0));
            sizes.sort_unstable();
            written += merged;
            assert!(sizes.len() <= 12, "{sizes:?}");
        }
        assert!(written < 25 * 100_000, "{written}");
    }
}
