//! The format file. It is read first, and no release may change its syntax.
//!
//! ```text
//! tablehold format 1
//! id 6f1c0c0e5a0b4d6c9e2f7a8b3c4d5e6f
//! requires some-feature
//! crc32 89abcdef
//! ```
//!
//! There is a `requires` line for each feature that a reader must know, and none so far. Other
//! lines are ignored. The last line is the checksum of all the bytes before it.

use tablehold_vfs::{self as vfs, Folder, OpenMode};
use tablehold_wal::LogId;

use crate::common::{Error, Result};

const NAME: &str = "format";
const VERSION: &str = "1";
const MAX_BYTES: u64 = 64 << 10;

/// Writes and syncs the file. The caller syncs the folder.
pub(super) fn write(control: &Folder, id: LogId) -> Result<()> {
    let body = format!("tablehold format {VERSION}\nid {:032x}\n", id.0);
    let file = control.open(NAME, OpenMode::CreateNew)?;
    file.write_at((body.clone() + &checksum_line(&body)).as_bytes(), 0)?;
    Ok(file.sync()?)
}

/// The database's ID, if this release can read the database.
pub(super) fn read(control: &Folder) -> Result<LogId> {
    let file = control.open(NAME, OpenMode::Read).map_err(vfs::Error::missing_is_damage)?;
    let bytes = file.read_vec(0, file.size()?.min(MAX_BYTES) as usize)?;
    let body = str::from_utf8(&bytes).ok().and_then(|text| {
        let (body, last) = text.split_at(text.rfind("crc32 ")?);
        (last == checksum_line(body)).then_some(body)
    });
    let body = body.ok_or_else(|| file.damaged(0, "it fails its checksum"))?;
    let value = |key| body.lines().find_map(|line| line.strip_prefix(key));
    let needs = match (value("tablehold format "), value("requires ")) {
        (Some(VERSION), None) => {
            let id = value("id ").and_then(|id| u128::from_str_radix(id, 16).ok());
            return Ok(LogId(id.ok_or_else(|| file.damaged(0, "it has no ID"))?));
        }
        (Some(VERSION), Some(feature)) => format!("the feature {feature:?}"),
        (Some(version), _) => format!("format version {}", version.escape_debug()),
        (None, _) => return Err(file.damaged(0, "it has no format version").into()),
    };
    Err(Error::Unsupported { path: file.path().to_owned(), needs })
}

fn checksum_line(body: &str) -> String {
    format!("crc32 {:08x}\n", crc32fast::hash(body.as_bytes()))
}
