//! Replicas, and what their tests share.

mod faults;
mod feeding;
mod ownership;
mod recovery;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use tablehold::{Database, OpenOptions, Recover, Replicated};
use tablehold_sim::Disk;

use crate::support::{Scratch, files_under};

fn beside(db: &Scratch, name: &str) -> PathBuf {
    db.outside.path().join(name)
}

fn replicate(db: &Scratch) -> Replicated {
    db.replicate(beside(db, "replica")).run().unwrap()
}

fn recovery(db: &Scratch, name: &str) -> Recover {
    Database::options().recover(beside(db, "replica"), beside(db, name))
}

fn open(db: &Scratch, name: &str) -> Database {
    Database::options().create(false).open(beside(db, name)).unwrap()
}

fn bytes_under(path: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    files_under(path).into_iter().map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

fn simulated(disk: &Disk) -> OpenOptions {
    Database::options().file_system(disk.process()).inline_bytes(0).log_bytes(16 << 10)
}

/// Changes the text of the pointer, and mends its checksum.
fn edit_pointer(replica: &Path, old: &str, new: &str) {
    let text = fs::read_to_string(replica.join("replica")).unwrap();
    assert!(text.contains(old), "{text}");
    let body = text[..text.rfind("crc32 ").unwrap()].replace(old, new);
    fs::write(
        replica.join("replica"),
        format!("{body}crc32 {:08x}\n", crc32fast::hash(body.as_bytes())),
    )
    .unwrap();
}
