//! The files that a folder or a pattern stands for.

use std::io;
use std::path::{Path, PathBuf};

use tablehold_expr::list_names;
use walkdir::WalkDir;

use crate::source::format_by_ending;
use crate::{BadInput, Error, Input, Result};

/// Folders that hold a table's log. The files beside one include those of old versions.
const TABLE_LOGS: [&str; 4] = ["_delta_log", "_tablehold", ".hoodie", "_spark_metadata"];

impl<'a> Input<'a> {
    /// The files of a folder or a pattern, in the order of their paths. Any other input is itself.
    #[doc(hidden)]
    pub fn expand(self, notices: &mut Vec<String>) -> Result<Vec<Input<'a>>> {
        let (root, mut files) = match self.path() {
            Some(folder) if folder.is_dir() => (folder.to_owned(), list(folder, notices)?),
            Some(path) if path.symlink_metadata().is_err() && is_pattern(path) => (
                path.iter().take_while(|part| !is_pattern(part.as_ref())).collect(),
                matches(path, notices)?,
            ),
            _ => return Ok(vec![self]),
        };
        if files.is_empty() {
            let source = io::Error::new(io::ErrorKind::NotFound, "no file to load is there");
            return Err(Error::Read { input: self.name().to_owned(), source });
        }
        files.sort();
        files.dedup();
        Ok(files.into_iter().map(|path| Input::file(path).found_in(&root)).collect())
    }
}

fn is_pattern(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().iter().any(|byte| b"*?[".contains(byte))
}

fn matches(pattern: &Path, notices: &mut Vec<String>) -> Result<Vec<PathBuf>> {
    let (text, mut files) = (pattern.to_string_lossy(), Vec::new());
    let found = glob::glob(&text).map_err(|error| {
        BadInput::in_input(
            &text,
            format!("there is no such file, and it is not a pattern: {}", error.msg),
        )
    })?;
    let fixed = pattern
        .iter()
        .take_while(|part| !is_pattern(part.as_ref()))
        .filter(|part| *part != ".")
        .count();
    for path in found {
        let path = path.map_err(|error| Error::Read {
            input: error.path().display().to_string(),
            source: error.into(),
        })?;
        if path
            .iter()
            .filter(|part| *part != ".")
            .skip(fixed)
            .any(|part| is_marker(&part.to_string_lossy()))
        {
            continue;
        } else if path.is_dir() {
            files.extend(list(&path, notices)?);
        } else {
            files.push(path);
        }
    }
    Ok(files)
}

/// The files at any depth of a folder. If some are named as data files, the others are left out.
fn list(folder: &Path, notices: &mut Vec<String>) -> Result<Vec<PathBuf>> {
    let (mut files, mut entries) =
        (Vec::new(), WalkDir::new(folder).follow_links(true).into_iter());
    if folder.join("../_tablehold").is_dir() {
        return Err(is_table(folder));
    }
    while let Some(entry) = entries.next() {
        let entry = entry.map_err(|error| Error::Read {
            input: error.path().unwrap_or(folder).display().to_string(),
            source: error.into(),
        })?;
        let (name, is_folder) = (entry.file_name().to_string_lossy(), entry.file_type().is_dir());
        let is_skipped = entry.depth() > 0 && is_marker(&name);
        if is_folder && TABLE_LOGS.contains(&&*name) {
            return Err(is_table(entry.path().parent().unwrap_or(folder)));
        } else if is_folder && is_skipped {
            entries.skip_current_dir();
        } else if entry.file_type().is_file() && !is_skipped {
            files.push(entry.into_path());
        }
    }
    let (data, mut others): (Vec<_>, Vec<_>) =
        files.into_iter().partition(|it| format_by_ending(&it.to_string_lossy()).is_some());
    if data.is_empty() {
        return Ok(others);
    } else if !others.is_empty() {
        others.sort();
        let names = Vec::from_iter(others.iter().map(|path| path.to_string_lossy()));
        let names = list_names(names.iter().map(AsRef::as_ref));
        notices.push(format!("these are not named as data files, and are left out: {names}"));
    }
    Ok(data)
}

/// Whether a name is one of those that Spark, Hadoop, an editor or the system leaves beside data.
fn is_marker(name: &str) -> bool {
    name.starts_with('.')
        || name.starts_with('_') && !name.contains('=')
        || name.starts_with("~$")
        || name.ends_with("_$folder$")
        || ["thumbs.db", "desktop.ini"].iter().any(|it| it.eq_ignore_ascii_case(name))
}

fn is_table(folder: &Path) -> Error {
    let reason = "it is a table with a log, so some of its files may hold old or deleted rows; export its rows, or list the files to load";
    BadInput::in_input(&folder.display().to_string(), reason).into()
}
