//! `verify` and `salvage`. They work on a folder, since a damaged database may not open.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use tablehold_manifest::{Catalog, Change, Commit, DataFile};
use tablehold_vfs::Folder;
use tablehold_wal::{self as wal, LogId};

use super::backup::{copy_version, empty_folder};
use super::delta::damaged_records;
use crate::store::open_data_file;
use crate::store::{CONTROL_FOLDER, Logged, LonePin, exists};
use crate::{Damage, Error, OpenOptions, Result, Version};

/// What [`OpenOptions::verify`] found.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Verification {
    /// The latest version that is known to have been committed, if any is.
    pub version: Option<Version>,
    /// The latest that the log proves and whose data files are all sound. `salvage` copies it.
    pub sound_version: Option<Version>,
    /// How many data files were checked, those of earlier versions included.
    pub files: u64,
    /// Each file that is damaged, missing or unreadable, in the order of their paths.
    pub damaged: Vec<Damage>,
}

impl OpenOptions {
    /// Checks every checksum in the database at `path`, and changes nothing. Other processes can
    /// go on using it.
    ///
    /// Damage is not an error here: it is listed in the result.
    pub fn verify(&self, path: impl AsRef<Path>) -> Result<Verification> {
        Ok(Audit::run(&self.folder(path.as_ref())?, self)?.report())
    }

    /// Copies the latest version that is sound, in every table, to a new database in the empty or
    /// missing folder `destination`. The database at `path` is not changed.
    ///
    /// If this fails or is cut off, `destination` is the whole copy or no database.
    pub fn salvage(
        &self,
        path: impl AsRef<Path>,
        destination: impl AsRef<Path>,
    ) -> Result<Verification> {
        let target = empty_folder(destination.as_ref(), self)?;
        let audit = Audit::run(&self.folder(path.as_ref())?, self)?;
        let (Some(id), Some(catalog)) = (audit.id, &audit.sound) else {
            let first = audit.report().damaged.into_iter().next();
            return Err(first.map_or_else(|| Error::invalid("no version is sound"), Error::Damaged));
        };
        copy_version(&audit.root, id, catalog, &target, self)?;
        Ok(audit.report())
    }
}

struct Audit {
    root: Folder,
    id: Option<LogId>,
    latest: Option<Version>,
    sound: Option<Catalog>,
    /// Whether the last catalog visited is the sound one.
    is_sound: bool,
    /// Whether each data file checked so far is sound, by its path in the manifest.
    checked: HashMap<String, bool>,
    damaged: BTreeMap<PathBuf, Damage>,
    /// They keep vacuum and upgrades away.
    pins: Vec<LonePin>,
}

impl Audit {
    fn run(root: &Folder, options: &OpenOptions) -> Result<Audit> {
        if !exists(root)? {
            return Err(Error::NoSuchDatabase(root.path().to_owned()));
        }
        let mut audit = Audit {
            root: root.canonical()?,
            id: None,
            latest: None,
            sound: None,
            is_sound: false,
            checked: HashMap::new(),
            damaged: BTreeMap::new(),
            pins: Vec::new(),
        };
        let (control, timeout) =
            (audit.root.join(CONTROL_FOLDER), options.log_options().lock_timeout);
        audit.id = match LonePin::format(&control, timeout) {
            Ok((id, pin)) => {
                audit.pins.push(pin);
                Some(id)
            }
            Err(error) => audit.note(error).map(|()| wal::find_id(&control))?,
        };
        if let Some(id) = audit.id {
            match LonePin::all_versions(&control, timeout) {
                Ok(pin) => audit.pins.push(pin),
                Err(error) => audit.note(error)?,
            }
            damaged_records(&audit.root).into_iter().try_for_each(|it| audit.note(it.into()))?;
            let mut visit = |state: &Logged, record: Option<&[u8]>| audit.visit(&state.0, record);
            let found = wal::audit(&control, id, timeout, &mut visit)?;
            audit.latest = found.records.map(Version);
            found.problems.into_iter().try_for_each(|problem| audit.note(problem.into()))?;
        }
        Ok(audit)
    }

    fn visit(&mut self, catalog: &Catalog, record: Option<&[u8]>) {
        let commit = record.and_then(|record| Commit::decode(record).ok());
        // After a sound version only the commit's own files need a look, and after any other they
        // do unless it may have taken the damaged ones out.
        self.is_sound = match commit.filter(|commit| self.is_sound || only_adds(commit)) {
            Some(commit) => self.check(commit.files()) && self.is_sound,
            None => self.check(catalog.files()),
        };
        if self.is_sound && self.sound.as_ref().is_none_or(|it| it.version() <= catalog.version()) {
            self.sound = Some(catalog.clone());
        }
    }

    /// Checks all of `files`, each only once, and says whether all are sound.
    fn check<'a>(&mut self, files: impl Iterator<Item = &'a DataFile>) -> bool {
        let mut all_sound = true;
        for file in files {
            if !self.checked.contains_key(&file.path) {
                let outcome = open_data_file(&self.root, file).and_then(|file| file.verify());
                self.checked.insert(file.path.clone(), outcome.is_ok());
                // Opening and reading a file give no other kind of error than `note` takes.
                let _ = outcome.map_err(|problem| self.note(problem.into()));
            }
            all_sound &= self.checked[&file.path];
        }
        all_sound
    }

    /// Records a file that is damaged or unreadable. Any other error ends the audit.
    fn note(&mut self, error: Error) -> Result<()> {
        let damage = match error {
            Error::Damaged(damage) => damage,
            Error::Io { action, path, source } => {
                Damage { path, offset: 0, reason: format!("cannot {action} it: {source}") }
            }
            other => return Err(other),
        };
        self.damaged.entry(damage.path.clone()).or_insert(damage);
        Ok(())
    }

    fn report(&self) -> Verification {
        Verification {
            version: self.latest,
            sound_version: self.sound.as_ref().map(Catalog::version),
            files: self.checked.len() as u64,
            damaged: self.damaged.values().cloned().collect(),
        }
    }
}

fn only_adds(commit: &Commit) -> bool {
    let mut changes = commit.tables.iter().flat_map(|table| &table.changes);
    changes.all(|change| matches!(change, Change::Add(..) | Change::Load(_) | Change::Describe(..)))
}
