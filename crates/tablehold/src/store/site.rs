//! The database's folder, for those who touch only its data files.

use std::sync::Arc;

use tablehold_datafile::{FileReader, Seal};
use tablehold_manifest::DataFile;
use tablehold_vfs::{self as vfs, Folder, OpenMode};
use tablehold_wal::{self as wal, LogId};

use super::{CONTROL_FOLDER, Pin, Store, WriterId, exists, format};
use crate::{Error, OpenOptions, Result};

#[derive(Clone, Debug)]
pub(crate) enum Site {
    Open(Arc<Store>),
    /// Someone else has the database open, and holds the pins.
    Remote(Arc<Mount>),
}

#[derive(Debug)]
pub(crate) struct Mount {
    root: Folder,
    id: LogId,
    process: u32,
    options: OpenOptions,
}

impl Site {
    /// Reads the format file and nothing else. Whoever made the ticket keeps that from changing.
    pub(crate) fn remote(root: Folder, options: &OpenOptions) -> Result<Site> {
        if !exists(&root)? {
            return Err(Error::NoSuchDatabase(root.path().to_owned()));
        }
        let (root, options) = (root.canonical()?, options.clone());
        let (id, process) = (format::read(&root.join(CONTROL_FOLDER))?, root.system().process_id());
        Ok(Site::Remote(Arc::new(Mount { root, id, process, options })))
    }

    pub(crate) fn root(&self) -> &Folder {
        match self {
            Site::Open(store) => store.root(),
            Site::Remote(mount) => &mount.root,
        }
    }

    pub(crate) fn id(&self) -> LogId {
        match self {
            Site::Open(store) => store.id(),
            Site::Remote(mount) => mount.id,
        }
    }

    /// Fails in a forked child.
    pub(crate) fn check_process(&self) -> Result<()> {
        match self {
            Site::Open(store) => Ok(store.log().check_process()?),
            Site::Remote(it) if it.root.system().process_id() == it.process => Ok(()),
            Site::Remote(_) => Err(wal::Error::Forked.into()),
        }
    }

    /// Fails unless it may create and remove files.
    pub(crate) fn check_writable(&self) -> Result<()> {
        match self {
            Site::Open(store) => Ok(store.log().check_writable()?),
            Site::Remote(mount) if mount.options.read_only => Err(Error::ReadOnly),
            Site::Remote(_) => self.check_process(),
        }
    }

    pub(crate) fn check_interrupt(&self) -> Result<()> {
        match self {
            Site::Open(store) => store.options().check_interrupt(),
            Site::Remote(mount) => mount.options.check_interrupt(),
        }
    }

    pub(crate) fn pin_writer(&self, writer: WriterId) -> Result<Option<Pin>> {
        match self {
            Site::Open(store) => store.pin_writer(writer).map(Some),
            Site::Remote(_) => Ok(None),
        }
    }
}

impl From<&Arc<Store>> for Site {
    fn from(store: &Arc<Store>) -> Site {
        Site::Open(store.clone())
    }
}

/// Opens a data file, and checks its footer against the manifest.
pub(crate) fn open_data_file(root: &Folder, file: &DataFile) -> vfs::Result<FileReader> {
    let DataFile { bytes, footer_bytes, footer_checksum, .. } = *file;
    let opened = root.open(&file.path, OpenMode::Read).map_err(vfs::Error::missing_is_damage)?;
    FileReader::open(opened, Seal { bytes, footer_bytes, footer_checksum })
}
