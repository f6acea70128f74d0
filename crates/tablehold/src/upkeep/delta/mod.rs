//! The Delta export: a Delta log beside a table's own files, which any Delta reader can read.
//!
//! The export is never read back. What it names is in a `record` of our own, which is durable
//! first, so vacuum knows every file that the old export or the new one needs.

mod actions;
mod record;

use std::collections::BTreeMap;
use std::io::ErrorKind;

use serde_json::Value;
use tablehold_vfs::Folder;

use self::record::Record;
pub(crate) use self::record::damaged_records;
pub(super) use self::record::exported_files;
use super::Chore;
use super::rewrite::{Rewriting, added_files, is_untidy, runs};
use crate::store::Store;
use crate::write::{Claim, Resources, table_folder};
use crate::{Database, Error, Result, Version};

const LOG_FOLDER: &str = "_delta_log";

/// What a publish did.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Published {
    /// The version whose rows the export now has.
    pub version: Version,
    /// The export's own version, as Delta readers count.
    pub delta_version: u64,
    /// The folder to give them.
    pub path: std::path::PathBuf,
    /// How many files it added to the export.
    pub files_added: u64,
    /// How many it took out.
    pub files_removed: u64,
}

impl Database {
    /// Brings the Delta log in a table's folder up to date, so that any Delta reader can read it.
    ///
    /// It first moves inline rows to files, and rewrites the files that hold deleted rows or old
    /// column names. It refuses a table with an unsigned or a `time` column, which Delta lacks.
    pub fn publish(&self, table: &str) -> Result<Published> {
        let store = &self.store;
        let _lock = Chore::Compact.wait(store)?;
        let (catalog, _pin) = store.pin_latest()?;
        let table = catalog.table(table).ok_or_else(|| Error::NoSuchTable(table.to_owned()))?;
        let (schema, folder) =
            (actions::schema(table.definition())?, table_folder(table.definition()));
        let log = store.root().join(&folder).join(LOG_FOLDER);
        let old = resume(store, &folder, &log)?;

        let untidy = table.buckets().flat_map(|(place, bucket)| {
            runs(place, bucket.pieces(), |piece| is_untidy(table, place, piece))
        });
        let mut rewriting =
            Rewriting::write(store, table, untidy.collect(), Resources::default(), &[])?;
        let new: Vec<_> = added_files(&rewriting.done).cloned().collect();
        let kept = table.buckets().flat_map(|(place, bucket)| {
            bucket.pieces().filter(|piece| !is_untidy(table, place, piece))
        });
        let files = kept.filter_map(|piece| piece.content.file()).chain(&new);
        let files: BTreeMap<_, _> = files.map(|file| (file.path.as_str(), &**file)).collect();
        // The export has the snapshot's rows even where the rewrite yields, so all its files stay.
        let committed = rewriting.commit();
        Claim::spare(rewriting.claims.iter().map(|claim| &**claim), &new);
        committed?;

        let next = Record::next(old.as_ref(), store, table.definition(), schema, &files)?;
        if let Some(next) = &next {
            log.create_all()?;
            store.root().join(&folder).sync()?;
            store.root().sync()?;
            next.save(store, &folder)?;
            write_commit(&log, next)?;
        }
        let count = |action| {
            next.iter().flat_map(|it| &it.commit).filter(|it| it.get(action).is_some()).count()
                as u64
        };
        Ok(Published {
            version: catalog.version(),
            delta_version: next.as_ref().or(old.as_ref()).map_or(0, |record| record.number),
            path: store.root().join(&folder).path().to_owned(),
            files_added: count("add"),
            files_removed: count("remove"),
        })
    }
}

/// The record of the export as it stands, once any publish that was cut off has been finished.
/// `None` if there is no export yet, or it has been removed.
fn resume(store: &Store, folder: &str, log: &Folder) -> Result<Option<Record>> {
    let Some(last) = last_commit(log)? else { return Ok(None) };
    match Record::load(store, folder)? {
        Some(record) if record.number == last => Ok(Some(record)),
        Some(record) if record.number == last + 1 => {
            // Its writer may have died before the record's name was durable.
            record.save(store, folder)?;
            write_commit(log, &record).map(|()| Some(record))
        }
        _ => Err(Error::Invalid(format!(
            "{} is not the export that this database last wrote; remove it, and publish again",
            log.path().display()
        ))),
    }
}

/// The number of the log's last commit. The log is synced, so that it cannot go back.
fn last_commit(log: &Folder) -> Result<Option<u64>> {
    let names = match log.list() {
        Err(error) if error.is(ErrorKind::NotFound) => return Ok(None),
        names => names?,
    };
    log.sync()?;
    Ok(names.iter().filter_map(|name| name.strip_suffix(".json")?.parse().ok()).max())
}

fn write_commit(log: &Folder, record: &Record) -> Result<()> {
    let text: String = record.commit.iter().map(|action: &Value| format!("{action}\n")).collect();
    Ok(log.replace(&format!("{:020}.json", record.number), |file| {
        file.write_at(text.as_bytes(), 0)
    })?)
}
