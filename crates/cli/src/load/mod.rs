//! `tablehold load` and `tablehold copy`.

mod flags;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use clap::Args;
use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::json;
use tablehold::arrow::schema::SchemaRef;
use tablehold::{Database, Input, Notice, SaveMode, WriteResult, Writer, parse_choice};

use self::flags::{Committing, Layout, Rejects, Text};
pub(crate) use self::flags::{Resources, parse_pair};
use crate::{Result, WrongCall, report_commit, terminal, with};

#[derive(Args)]
pub(crate) struct Load {
    /// The table to write
    table: String,
    /// CSV, .jsonl, .parquet or .arrow files, which may end in .gz or .zst; `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// What to do if the table exists: error, ignore, append or overwrite [default: error]
    #[arg(long, value_parser = |text: &str| parse_choice(text, SaveMode::ALL))]
    mode: Option<SaveMode>,
    /// The columns, such as 'a int64, b decimal(15,2), c string not null' [default: the
    /// table's, or inferred]
    #[arg(long, value_parser = tablehold::parse_schema)]
    schema: Option<SchemaRef>,
    /// Commit after each file
    #[arg(long)]
    autocommit: bool,
    /// An option by its name in Spark's JDBC writers, such as isolationlevel=NONE; can be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_pair)]
    option: Vec<(String, String)>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    committing: Committing,
    #[command(flatten)]
    layout: Layout,
    #[command(flatten)]
    text: Text,
    #[command(flatten)]
    rejects: Rejects,
    #[command(flatten)]
    resources: Resources,
}

#[derive(Args)]
pub(crate) struct Copy {
    /// Such as "COPY owls (ring, kind) FROM STDIN DELIMITER ',' REJECTMAX 10"
    statement: String,
    /// The files to read in place of standard input
    #[arg(default_value = "-", value_name = "FILE", hide_default_value = true)]
    files: Vec<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

impl Load {
    /// `open` is told whether it may create the database.
    pub(crate) fn run(self, open: impl Fn(bool) -> tablehold::Result<Database>) -> Result {
        self.check_standard_input()?;
        let inputs: Vec<_> = self.files.iter().map(|path| input(path)).collect();
        let option =
            |name: &str| self.option.iter().rfind(|(key, _)| key.trim().eq_ignore_ascii_case(name));
        let db = option("url").is_none().then(|| self.open(open)).transpose()?;
        let writer =
            db.as_ref().map_or_else(|| tablehold::write(&self.table), |db| db.write(&self.table));

        let bar = progress_bar(inputs.iter().map(Input::size_bytes).sum())?;
        let writer = writer.on_progress(move |progress| {
            let rejected = (progress.rejected > 0)
                .then(|| format!(", {} rejected", HumanCount(progress.rejected)));
            bar.set_message(terminal::rows(progress.rows) + &rejected.unwrap_or_default());
            bar.set_position(progress.bytes);
        });
        let writer =
            with(with(writer, self.schema.clone(), Writer::schema), self.mode, Writer::mode);
        let writer = self.resources.apply(self.layout.apply(self.committing.apply(writer)));
        let options = self.rejects.apply(self.text.options()).autocommit(self.autocommit);
        let writer = writer.options(self.option.iter().cloned()).map_err(WrongCall)?;
        writer.validate().map_err(WrongCall)?;
        let result = writer.load(inputs, options)?;
        let table = terminal::escape(option("dbtable").map_or(&self.table, |(_, table)| table));
        report(
            &result,
            self.json,
            match (result.skipped, self.committing.load_id.is_some()) {
                (false, _) => format!(" into {table}"),
                (true, false) => format!("{table} already exists"),
                (true, true) if self.mode == Some(SaveMode::Ignore) => {
                    format!("{table} already exists")
                }
                (true, true) => format!("{table} already has a load with this ID"),
            },
        )
    }

    fn open(&self, open: impl Fn(bool) -> tablehold::Result<Database>) -> Result<Database> {
        match open(false) {
            Err(tablehold::Error::NoSuchDatabase(_)) => {
                // A mistyped name should not leave a new, empty database behind.
                for path in self.files.iter().filter(|path| *path != "-") {
                    let failed = |error| format!("cannot read {}: {error}", path.display());
                    fs::metadata(path).map_err(failed)?;
                }
                Ok(open(true)?)
            }
            db => Ok(db?),
        }
    }

    /// The library keeps rejects from being written over an input, but it cannot know this one's path.
    fn check_standard_input(&self) -> Result {
        let identity = |path: &Path| {
            fs::metadata(path).ok().filter(|it| it.is_file()).map(|it| (it.dev(), it.ino()))
        };
        let input =
            identity("/dev/stdin".as_ref()).filter(|_| self.files.iter().any(|path| path == "-"));
        let mut outputs = self.rejects.rejected_data.iter().chain(&self.rejects.exceptions);
        match outputs.find(|path| input.is_some() && identity(path) == input) {
            Some(path) => Err(format!(
                "the load also uses {}, so its rejects need another file",
                path.display()
            )
            .into()),
            None => Ok(()),
        }
    }
}

impl Copy {
    pub(crate) fn run(self, db: &Database) -> Result {
        let mut copy = db.copy(&self.statement)?;
        self.files.iter().try_for_each(|path| copy.add_stream(input(path)))?;
        copy.finish()?;
        copy.result().map_or(Ok(()), |result| report(result, self.json, String::new()))
    }
}

fn input(path: &Path) -> Input<'static> {
    if path == "-" { Input::reader("standard input", io::stdin()) } else { Input::file(path) }
}

/// `detail` says where the rows went, or why the load was skipped.
fn report(result: &WriteResult, as_json: bool, detail: String) -> Result {
    let WriteResult { version, rows, rejected, deleted, skipped, ref notices, .. } = *result;
    notices.iter().for_each(|notice| terminal::tell("note", notice));
    let explained = notices.iter().filter(|it| matches!(it, Notice::Rejected(_))).count() as u64;
    if (1..rejected).contains(&explained) {
        let more = HumanCount(rejected - explained);
        terminal::tell(
            "note",
            format!("rejected {more} more; --exceptions FILE explains them all"),
        );
    }
    if as_json {
        return report_commit(
            json!({"version": version.0, "rows": rows, "rejected": rejected, "skipped": skipped}),
        );
    }
    let some = |words, count| {
        if count > 0 { format!("{words} {}", HumanCount(count)) } else { String::new() }
    };
    let (rows, replaced, rejected) =
        (terminal::rows(rows), some(" in place of", deleted), some(", and rejected", rejected));
    report_commit(match skipped {
        true => format!("Skipped: {detail}."),
        false => format!("Loaded {rows}{detail}{replaced}{rejected} (version {version})."),
    })
}

/// It draws on standard error, and only if that is a terminal.
fn progress_bar(total_bytes: Option<u64>) -> Result<ProgressBar> {
    let (bar, template) = match total_bytes {
        Some(total) => {
            (ProgressBar::new(total), "{wide_bar} {bytes}/{total_bytes}, {msg}, {eta} left")
        }
        None => (ProgressBar::no_length(), "{spinner} {bytes}, {msg}"),
    };
    Ok(bar
        .with_style(ProgressStyle::with_template(template)?)
        .with_finish(ProgressFinish::AndClear))
}
