//! The names and the labels of index files.
//!
//! A file is `_tablehold/index/TABLE-ID.index`, where `TABLE` is a checksum of the table's name and
//! its key's columns. Its *label* says what it indexes: the key's columns as a line of text, and
//! then the 16-byte ID of each data file. An entry's value is a file's number in that list, times
//! 2^40, plus a row's position.
//!
//! A file is synced before it gets its name, so no crash leaves half of one. The name is not
//! synced: a file that is lost is built again.

use std::io::ErrorKind;

use tablehold_expr::{fold_name, type_name};
use tablehold_index::{Entry, IndexFile, IndexWriter, Layout, read_label};
use tablehold_manifest::Definition;
use tablehold_vfs::{self as vfs, Folder, OpenMode};

use crate::common::{CONTROL_FOLDER, Result};

const FOLDER: &str = "index";
const POSITION_BITS: u32 = 40;

/// The most data files that one index file covers.
pub(super) const MAX_FILES: usize = (1 << (u64::BITS - POSITION_BITS)) - 1;

/// The value of an entry: a data file's number in the label, and a row's position in that file.
pub(super) fn pack_value(file: usize, position: u64) -> u64 {
    (file as u64) << POSITION_BITS | position
}

pub(super) fn unpack_value(value: u64) -> (usize, u64) {
    ((value >> POSITION_BITS) as usize, value & ((1 << POSITION_BITS) - 1))
}

/// What is known of an index file without reading its entries.
pub(super) struct Label {
    pub(super) layout: Layout,
    /// The IDs of its data files.
    pub(super) files: Vec<u128>,
}

/// The index files of one table, for its present key.
pub(super) struct IndexFolder {
    pub(super) folder: Folder,
    key: String,
    prefix: String,
}

pub(super) fn index_folder(root: &Folder) -> Folder {
    root.join(CONTROL_FOLDER).join(FOLDER)
}

/// The names in the folder of index files, which need not exist.
pub(super) fn list_names(folder: &Folder) -> vfs::Result<Vec<String>> {
    match folder.list() {
        Err(error) if error.is(ErrorKind::NotFound) => Ok(Vec::new()),
        names => names,
    }
}

impl IndexFolder {
    pub(super) fn new(root: &Folder, table: &Definition) -> IndexFolder {
        let columns =
            table.key_columns().map(|it| format!("{} {}", it.id.0, type_name(&it.data_type)));
        let key = Vec::from_iter(columns).join(", ") + "\n";
        let checksum = crc32fast::hash((key.clone() + &fold_name(&table.name)).as_bytes());
        IndexFolder { folder: index_folder(root), key, prefix: format!("{checksum:08x}-") }
    }

    pub(super) fn name(&self, id: u128) -> String {
        format!("{}{id:032x}.index", self.prefix)
    }

    /// An index file's path in the database's folder.
    pub(super) fn path(&self, id: u128) -> String {
        format!("{CONTROL_FOLDER}/{FOLDER}/{}", self.name(id))
    }

    /// The IDs of the index files.
    pub(super) fn list(&self) -> vfs::Result<Vec<u128>> {
        let id = |name: &String| {
            let digits = name.strip_prefix(&self.prefix)?.strip_suffix(".index")?;
            u128::from_str_radix(digits, 16).ok()
        };
        Ok(list_names(&self.folder)?.iter().filter_map(id).collect())
    }

    pub(super) fn open(&self, layout: Layout) -> vfs::Result<IndexFile> {
        Ok(IndexFile { file: self.folder.open(&self.name(layout.id), OpenMode::Read)?, layout })
    }

    /// Reads and checks a label. If the file is for another key, the label has no files.
    pub(super) fn label(&self, id: u128) -> vfs::Result<Label> {
        let (layout, bytes) = read_label(&self.folder.open(&self.name(id), OpenMode::Read)?, id)?;
        let ids = bytes.strip_prefix(self.key.as_bytes()).unwrap_or_default().as_chunks().0;
        Ok(Label { layout, files: ids.iter().copied().map(u128::from_le_bytes).collect() })
    }

    /// Writes an index file for the data files with these IDs. `fill` passes about `capacity`
    /// entries to its argument, by hash.
    pub(super) fn write(
        &self,
        files: Vec<u128>,
        capacity: u64,
        fill: impl FnOnce(&mut dyn FnMut(Entry) -> vfs::Result<()>) -> Result<()>,
    ) -> Result<Label> {
        self.folder.create_all()?;
        let id = self.folder.unique()?;
        let unfinished = format!("{id:032x}.tmp");
        let file = self.folder.open(&unfinished, OpenMode::CreateNew)?;
        let write = || {
            let mut writer = IndexWriter::new(file, id, capacity);
            fill(&mut |entry| writer.push(entry))?;
            let label = self.key.bytes().chain(files.iter().flat_map(|id| id.to_le_bytes()));
            let IndexFile { file, layout } = writer.finish(&Vec::from_iter(label))?;
            file.sync()?;
            match self.folder.rename(&unfinished, &self.name(id)) {
                // A vacuum took it for a dead writer's. It is as if the file were removed just
                // after.
                Err(error) if error.is(ErrorKind::NotFound) => {}
                renamed => renamed?,
            }
            Ok(Label { layout, files })
        };
        let written = write();
        if written.is_err() {
            let _ = self.folder.remove_file(&unfinished);
        }
        written
    }

    /// Removes an index file. One that stays only wastes space.
    pub(super) fn remove(&self, id: u128) {
        let _ = self.folder.remove_file(&self.name(id));
    }
}
