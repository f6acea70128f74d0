//! Where rows go, and in what format.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};

use super::format::{Format, Style, write_as};
use super::rows::Rows;
use crate::failure::Result;
use crate::terminal;

#[derive(Args)]
pub(crate) struct Target {
    /// The format [default: the output file's extension, or table on a terminal, or csv]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// Write to this file, which is replaced only once the scan has succeeded
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// In CSV, put an apostrophe before text that a spreadsheet would run as a formula
    #[arg(long)]
    spreadsheet: bool,
}

impl Target {
    /// Whether the output goes to a terminal, and no format was asked for.
    pub(crate) fn is_preview(&self) -> bool {
        self.is_terminal() && self.format.is_none()
    }

    pub(crate) fn write(&self, rows: &mut dyn Rows) -> Result {
        let format = match (self.format, self.path()) {
            (Some(format), _) => format,
            (None, Some(path)) => format_of(path)?,
            (None, None) if self.is_terminal() => Format::Table,
            (None, None) => Format::Csv,
        };
        if self.is_terminal() && matches!(format, Format::Parquet | Format::Arrow) {
            return Err("that format is not text; use --output, or a pipe".into());
        }
        let width = self.is_terminal().then(terminal::width).flatten();
        let style = Style { spreadsheet: self.spreadsheet, width };
        let mut write = |sink: &mut (dyn Write + Send)| {
            let mut sink = BufWriter::with_capacity(64 << 10, sink);
            write_as(format, style, rows, &mut sink)?;
            Ok(sink.flush()?)
        };
        match self.path() {
            Some(path) => replace_file(path, write),
            None => write(&mut io::stdout()),
        }
    }

    /// The output file, or `None` for standard output. Opening /dev/stdout anew would replace the
    /// file that the shell redirected it to.
    fn path(&self) -> Option<&Path> {
        self.output.as_deref().filter(|path| *path != "-" && *path != "/dev/stdout")
    }

    fn is_terminal(&self) -> bool {
        self.path().is_none() && io::stdout().is_terminal()
    }
}

fn format_of(path: &Path) -> Result<Format> {
    match path.extension().and_then(|it| it.to_str()).map(str::to_lowercase).as_deref() {
        None | Some("txt") => Ok(Format::Csv),
        Some(extension) => Format::from_str(extension, true).map_err(|_| {
            format!("there is no format {extension:?}; choose one with --format").into()
        }),
    }
}

/// Writes a new file and renames it over `path`, so that a failure leaves the old one.
fn replace_file(path: &Path, write: impl FnOnce(&mut (dyn Write + Send)) -> Result) -> Result {
    let failed = |error: io::Error| format!("cannot write {}: {error}", path.display());
    let existing = fs::metadata(path).ok();
    let is_descriptor = ["/dev/fd", "/dev/stderr", "/proc"].iter().any(|it| path.starts_with(it));
    if is_descriptor || existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        // Someone else's open file, a device or a named pipe: there is nothing to replace.
        return write(&mut File::options().append(true).open(path).map_err(failed)?);
    }
    let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path)).map_err(failed)?;
    let permissions = existing.map_or(Permissions::from_mode(0o666), |it| it.permissions());
    let folder = target.parent().unwrap_or(&target);
    let mut file =
        tempfile::Builder::new().permissions(permissions).tempfile_in(folder).map_err(failed)?;
    write(file.as_file_mut())?;
    file.as_file().sync_all().map_err(failed)?;
    file.persist(&target).map_err(|error| failed(error.error))?;
    Ok(())
}
