//! The export record, which lists the files that an export names. Each export has one in
//! `_tablehold/exports`, named after its table's folder.
//!
//! The file holds a line of JSON, and then that line's CRC-32 in hex.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tablehold_manifest::{DataFile, Definition};
use tablehold_vfs::{self as vfs, Folder, OpenMode};

use super::actions;
use crate::common::{CONTROL_FOLDER, Result};
use crate::store::Store;

/// The Delta log, in a table's folder.
pub(crate) const LOG_FOLDER: &str = "_delta_log";

const EXPORTS: &str = "exports";

/// No other file in `exports` ends like this: a table's folder has no `=`, and the temporary file
/// has another ending.
const SUFFIX: &str = "=export";

/// The state of one export. The field names are part of the format.
#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    /// The number of the export's last commit, and its actions.
    pub(super) number: u64,
    pub(super) commit: Vec<Value>,
    /// The latest `protocol` and `metaData` actions.
    protocol: Value,
    metadata: Value,
    /// The paths of the export's files after that commit.
    files: BTreeSet<String>,
    /// The files that the export once had, each with the number and the time of the commit that
    /// removed it.
    retired: BTreeMap<String, (u64, i64)>,
}

impl Record {
    /// The record after one more commit, or `None` if the export is up to date.
    pub(super) fn next(
        old: Option<&Record>,
        store: &Store,
        table: &Definition,
        schema: Value,
        files: &BTreeMap<&str, &DataFile>,
    ) -> Result<Option<Record>> {
        let (number, now_micros) = (old.map_or(0, |old| old.number + 1), store.now_micros());
        let protocol = actions::protocol(table, old.map(|old| &old.protocol));
        let metadata = actions::metadata(
            table,
            schema,
            old.map(|old| &old.metadata),
            store.root().unique()?,
            now_micros,
        );
        let mut commit = Vec::new();
        if old.is_none_or(|old| old.protocol != protocol) {
            commit.push(protocol.clone());
        }
        if old.is_none_or(|old| old.metadata != metadata) {
            commit.push(metadata.clone());
        }

        let mut retired = old.map(|old| old.retired.clone()).unwrap_or_default();
        // Forget the retired files that vacuum has removed.
        let is_gone = |path: &str| {
            store.root().open(path, OpenMode::Read).is_err_and(|it| it.is(ErrorKind::NotFound))
        };
        retired.retain(|path, _| !is_gone(path));
        for path in
            old.iter().flat_map(|old| &old.files).filter(|it| !files.contains_key(it.as_str()))
        {
            commit.push(actions::remove(path, now_micros));
            retired.insert(path.clone(), (number, now_micros));
        }
        let added =
            files.values().filter(|file| old.is_none_or(|old| !old.files.contains(&file.path)));
        commit.extend(added.map(|file| actions::add(file, table, now_micros)));
        if commit.is_empty() {
            return Ok(None);
        }
        commit.insert(0, actions::commit_info(now_micros));
        let files = files.keys().map(|path| path.to_string()).collect();
        Ok(Some(Record { number, commit, protocol, metadata, files, retired }))
    }

    /// The actions that sum up the export's log to this commit. `files` are the export's files.
    pub(super) fn summary(
        &self,
        table: &Definition,
        files: &BTreeMap<&str, &DataFile>,
        now_micros: i64,
    ) -> Vec<Value> {
        let added = files.values().map(|file| actions::add(file, table, now_micros));
        let removed = self.retired.iter().filter(|(path, _)| !self.files.contains(*path));
        let removed = removed.map(|(path, (_, micros))| actions::remove(path, *micros));
        [self.protocol.clone(), self.metadata.clone()]
            .into_iter()
            .chain(added)
            .chain(removed)
            .collect()
    }

    /// Durably replaces the export's record. The caller holds the compaction lock.
    pub(super) fn save(&self, store: &Store, table_folder: &str) -> Result<()> {
        let (control, line) =
            (store.control(), serde_json::to_string(self).expect("it is plain data"));
        let text = format!("{line}\n{:08x}\n", crc32fast::hash(line.as_bytes()));
        control.join(EXPORTS).create_all()?;
        control.sync()?;
        Ok(control.join(EXPORTS).replace(&(table_folder.to_owned() + SUFFIX), |file| {
            file.write_at(text.as_bytes(), 0)
        })?)
    }

    pub(super) fn load(store: &Store, table_folder: &str) -> Result<Option<Record>> {
        match read(store.root(), table_folder) {
            Err(error) if error.is(ErrorKind::NotFound) => Ok(None),
            record => Ok(Some(record?)),
        }
    }
}

/// The paths of the files that any export has, or has had since this time.
///
/// The caller holds the vacuum lock, and has locked the pins of the writers whose files it may
/// remove.
pub(crate) fn exported_files(store: &Store, since_micros: i64) -> Result<Vec<String>> {
    let mut paths = Vec::new();
    for folder in exported_folders(store.root())? {
        // An export with no Delta log has ended, or has not started. A first publish that is still
        // running holds pins on its files, and one that died will start afresh.
        let Some(last) = last_commit(&store.root().join(&folder).join(LOG_FOLDER))? else {
            continue;
        };
        let Record { files, retired, .. } = read(store.root(), &folder)?;
        let recent = retired
            .into_iter()
            .filter(|(_, (number, time))| *number > last || *time > since_micros);
        paths.extend(files.into_iter().chain(recent.map(|(path, _)| path)));
    }
    Ok(paths)
}

/// The paths of the files that the exports have now. It syncs nothing and skips a record that it
/// cannot read, so its result must not be used to remove files.
pub(crate) fn files_now_exported(root: &Folder) -> Result<Vec<String>> {
    let mut paths = Vec::new();
    for folder in exported_folders(root)? {
        if root.join(&folder).join(LOG_FOLDER).list().is_ok_and(|names| !names.is_empty())
            && let Ok(record) = read(root, &folder)
        {
            paths.extend(record.files);
        }
    }
    Ok(paths)
}

/// The number of a Delta log's last commit or checkpoint. The log is synced, so that it cannot go back.
pub(super) fn last_commit(log: &Folder) -> Result<Option<u64>> {
    let names = match log.list() {
        Err(error) if error.is(ErrorKind::NotFound) => return Ok(None),
        names => names?,
    };
    log.sync()?;
    let number = |name: &String| {
        name.strip_suffix(".json").or(name.strip_suffix(".checkpoint.parquet"))?.parse().ok()
    };
    Ok(names.iter().filter_map(number).max())
}

/// What is wrong with the records in a database's folder.
pub(crate) fn damaged_records(root: &Folder) -> Vec<vfs::Error> {
    let problems = |folders: Vec<String>| {
        folders.iter().filter_map(|folder| read(root, folder).err()).collect()
    };
    exported_folders(root).map_or_else(|error| vec![error], problems)
}

/// The folders of the tables that have a record.
pub(crate) fn exported_folders(root: &Folder) -> vfs::Result<Vec<String>> {
    match root.join(CONTROL_FOLDER).join(EXPORTS).list() {
        Err(error) if error.is(ErrorKind::NotFound) => Ok(Vec::new()),
        names => Ok(names?
            .iter()
            .filter_map(|name| Some(name.strip_suffix(SUFFIX)?.to_owned()))
            .collect()),
    }
}

fn read(root: &Folder, table_folder: &str) -> vfs::Result<Record> {
    let file = root
        .join(CONTROL_FOLDER)
        .join(EXPORTS)
        .open(&(table_folder.to_owned() + SUFFIX), OpenMode::Read)?;
    let bytes = file.read_vec(0, file.size()? as usize)?;
    let record = bytes.split_last_chunk::<10>().and_then(|(line, end)| {
        let is_sound = end == format!("\n{:08x}\n", crc32fast::hash(line)).as_bytes();
        serde_json::from_slice(line).ok().filter(|_| is_sound)
    });
    record.ok_or_else(|| {
        file.damaged(0, "it fails its checksum; remove the table's _delta_log, and publish again")
    })
}
