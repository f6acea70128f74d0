//! Which database a command works on, and how it is opened.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use tablehold::{Database, OpenOptions, Result, Warning};

use crate::terminal::tell;

#[derive(Args)]
pub(crate) struct Opening {
    /// The database's folder, as a path or a file:// URL
    #[arg(long, global = true, value_name = "PATH")]
    #[arg(env = "TABLEHOLD_DB", hide_env_values = true, default_value = "./tablehold-data")]
    pub(crate) db: PathBuf,
    /// How long to wait for another process's lock, in seconds or such as 5m
    #[arg(long, global = true, value_name = "TIME", default_value = "60s")]
    #[arg(value_parser = parse_timeout)]
    lock_timeout: Duration,
}

impl Opening {
    /// Options that create no database, and send warnings to standard error.
    pub(crate) fn options(&self) -> OpenOptions {
        let timeout = self.lock_timeout;
        let report = move |warning: &Warning| match warning {
            Warning::Waiting { .. } => {
                let timeout = humantime::format_duration(timeout);
                tell("note", format!("{warning}; --lock-timeout is {timeout}"));
            }
            _ => tell("warning", warning),
        };
        Database::options().create(false).lock_timeout(timeout).on_warning(report)
    }

    /// Opens the database, which must exist.
    pub(crate) fn open(&self) -> Result<Database> {
        open_and_report(&self.options(), &self.db)
    }
}

/// Opens a database, and says so if that recovered from a crash.
pub(crate) fn open_and_report(options: &OpenOptions, path: &Path) -> Result<Database> {
    let db = options.open(path)?;
    if let Some(tail) = db.discarded_tail() {
        let (path, offset) = (tail.path.display(), tail.offset);
        tell("note", format!("discarded an unfinished commit at byte {offset} of {path}"));
    }
    Ok(db)
}

fn parse_timeout(text: &str) -> Result<Duration, &'static str> {
    let timeout = match text.trim().parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text).ok(),
    };
    timeout.ok_or("give seconds, or such as 500ms or 5m")
}
