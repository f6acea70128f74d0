//! `compact`, `vacuum`, `retention`, `backup` and `publish`.

use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use clap::Args;
use serde_json::{Value, json};
use tablehold::front_end::{OptionSpec, Request, set_compaction};
use tablehold::{Compacted, Database};

use crate::args::{Json, OneTable, names};
use crate::failure::{Result, WrongCall};
use crate::flags::{Flags, Scope};
use crate::opening::Opening;
use crate::terminal::{escape, files, print, report_commit, rows};

#[derive(Args)]
pub(crate) struct Compact {
    /// The table [default: all]
    table: Option<String>,
    /// Rewrite every file, with the rows of each partition and shard in this order
    #[arg(long, visible_alias = "sort", value_name = "A,B", requires = "table")]
    sort_by: Option<String>,
    #[command(flatten)]
    output: Json,
    #[command(flatten)]
    resources: Flags<Compact>,
}

#[derive(Args)]
pub(crate) struct Vacuum {
    /// Keep every version that was the latest within this time, such as 0, 12h or 30d
    #[arg(long, default_value = "7d", value_name = "TIME", value_parser = humantime::parse_duration)]
    retain: Duration,
    /// List what would go, and remove nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    output: Json,
}

#[derive(Args)]
pub(crate) struct Retention {
    /// Keep every version that was the latest within this time, such as 12h or 30d; or `off`
    #[arg(value_name = "TIME", value_parser = parse_retention)]
    time: OrOff,
    #[command(flatten)]
    output: Json,
}

#[derive(Clone)]
struct OrOff(Option<Duration>);

#[derive(Args)]
pub(crate) struct Backup {
    /// The folder of the copy, which must be empty or missing
    #[arg(value_name = "DEST")]
    destination: PathBuf,
    #[command(flatten)]
    output: Json,
}

impl Scope for Compact {
    fn has(spec: &OptionSpec) -> bool {
        spec.is_for_compactions()
    }
}

pub(crate) fn compact(
    opening: &Opening,
    Compact { table, sort_by, output, resources }: Compact,
) -> Result {
    // A write takes these settings too, and can check their values without a database.
    Request::write(tablehold::write(""), &resources.0).map_err(WrongCall)?;
    let db = opening.open()?;
    let all =
        || db.snapshot().map(|it| it.tables().iter().map(|it| it.name().to_owned()).collect());
    let mut results = Vec::new();
    for table in table.map_or_else(all, |table| Ok(vec![table]))? {
        let compact = db.compact(&table).sort_by(names(sort_by.as_deref().unwrap_or_default()));
        let Compacted { version, files_removed, files_added, rows_purged, .. } =
            set_compaction(compact, &resources.0)?.run()?;
        if !output.json {
            let (table, old, purged) = (escape(&table), files(files_removed), rows(rows_purged));
            report_commit(format!(
                "{table}: rewrote {old} as {files_added}, and purged {purged} (version {version})."
            ))?;
        }
        results.push(json!({
            "table": table,
            "version": version.0,
            "files_removed": files_removed,
            "files_added": files_added,
            "rows_purged": rows_purged,
        }));
    }
    if output.json { report_commit(Value::from(results)) } else { Ok(()) }
}

pub(crate) fn vacuum(db: &Database, Vacuum { retain, dry_run, output }: Vacuum) -> Result {
    let done = db.vacuum().retain(retain).dry_run(dry_run).run()?;
    let (oldest, bytes) = (done.oldest_version, done.files.iter().map(|file| file.bytes).sum());
    if output.json {
        let paths: Value = done.files.iter().map(|file| file.path.as_str()).collect();
        return report_commit(
            json!({"files": paths, "bytes": bytes, "oldest_version": oldest.0, "dry_run": dry_run}),
        );
    }
    done.files.iter().filter(|_| dry_run).try_for_each(|file| print(escape(&file.path)))?;
    let (verb, kept) = if dry_run { ("Would remove", "would be") } else { ("Removed", "is") };
    let (count, bytes) = (files(done.files.len() as u64), ByteSize(bytes));
    report_commit(format!("{verb} {count} ({bytes}). The oldest version {kept} {oldest}."))
}

pub(crate) fn retention(
    db: &Database,
    Retention { time: OrOff(time), output }: Retention,
) -> Result {
    db.set_retention(time)?;
    match time.map(humantime::format_duration) {
        _ if output.json => {
            report_commit(json!({"retention_seconds": time.map(|it| it.as_secs_f64())}))
        }
        Some(time) => {
            report_commit(format!("The database vacuums by itself, and keeps {time} of history."))
        }
        None => report_commit("The database keeps its history until you vacuum it."),
    }
}

fn parse_retention(text: &str) -> Result<OrOff, &'static str> {
    match text.trim() {
        off if off.eq_ignore_ascii_case("off") => Ok(OrOff(None)),
        time => humantime::parse_duration(time)
            .map(|it| OrOff(Some(it)))
            .or(Err("give a time such as 12h or 30d, or off")),
    }
}

pub(crate) fn backup(db: &Database, Backup { destination, output }: Backup) -> Result {
    let version = db.backup(&destination)?;
    match output.json {
        true => report_commit(json!({"version": version.0})),
        false => report_commit(escape(&format!(
            "Copied version {version} to {}.",
            destination.display()
        ))),
    }
}

pub(crate) fn publish(db: &Database, of: &OneTable) -> Result {
    let it = db.publish(&of.table)?;
    if of.output.json {
        return report_commit(json!({
            "version": it.version.0,
            "delta_version": it.delta_version,
            "path": it.path.to_string_lossy(),
            "files_added": it.files_added,
            "files_removed": it.files_removed,
        }));
    }
    let (path, version, delta) = (it.path.display(), it.version, it.delta_version);
    report_commit(escape(&format!(
        "{path} has the rows of version {version}, as Delta version {delta}."
    )))
}
