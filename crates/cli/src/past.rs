//! The commands that look back: `history`, `changes` and `restore`, and `--version` and `--as-of`.

use std::time::SystemTime;

use clap::Args;
use serde_json::{Value, json};
use tablehold::arrow::cast::parse::string_to_datetime;
use tablehold::chrono::Utc;
use tablehold::{Database, HistoryEntry, Snapshot, Version};

use crate::inspect::{Json, OneTable};
use crate::output::Target;
use crate::terminal::{grid, print};
use crate::{Result, change};

#[derive(Args)]
pub(crate) struct When {
    /// Read the table as it was at this version
    #[arg(long, value_name = "V")]
    version: Option<u64>,
    /// Read it as it was at this time, such as '2026-03-04 10:00:00', in UTC unless it has an
    /// offset, or such as '2h ago'
    #[arg(long, value_name = "TIME", conflicts_with = "version", value_parser = parse_time)]
    as_of: Option<SystemTime>,
}

#[derive(Args)]
pub(crate) struct History {
    /// Only the commits to this table
    table: Option<String>,
    /// Only the latest so many
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    output: Json,
}

#[derive(Args)]
pub(crate) struct Changes {
    /// The table
    table: String,
    /// The changes after this version
    #[arg(long, value_name = "V")]
    since: u64,
    #[command(flatten)]
    target: Target,
}

#[derive(Args)]
pub(crate) struct Restore {
    #[command(flatten)]
    of: OneTable,
    /// The version to go back to
    #[arg(long, value_name = "V")]
    version: u64,
}

impl When {
    pub(crate) fn snapshot(&self, db: &Database) -> tablehold::Result<Snapshot> {
        match (self.version, self.as_of) {
            (Some(version), _) => db.snapshot_at(Version(version)),
            (None, Some(time)) => db.snapshot_as_of(time),
            (None, None) => db.snapshot(),
        }
    }
}

pub(crate) fn history(db: &Database, args: &History) -> Result {
    let entries = db.history(args.table.as_deref(), args.limit.unwrap_or(usize::MAX))?;
    let time = |entry: &HistoryEntry| humantime::format_rfc3339_micros(entry.time).to_string();
    let changes = entries.iter().flat_map(|entry| entry.tables.iter().map(move |it| (entry, it)));
    if args.output.json {
        let changes = changes.map(|(entry, it)| {
            json!({
                "version": entry.version.0,
                "time": time(entry),
                "table": it.table,
                "operation": it.operation.to_string(),
                "inserted": it.inserted,
                "deleted": it.deleted,
                "rows": it.rows,
            })
        });
        return print(changes.collect::<Value>());
    }
    let rows = changes.map(|(entry, it)| {
        let words =
            [entry.version.to_string(), time(entry), it.table.clone(), it.operation.to_string()];
        words
            .into_iter()
            .chain([it.inserted, it.deleted, it.rows].map(|it| it.to_string()))
            .collect()
    });
    let words = ["time", "table", "operation"].map(|heading| (heading, false));
    let numbers = ["inserted", "deleted", "rows"].map(|heading| (heading, true));
    print(grid(&[&[("version", true)], &words[..], &numbers].concat(), rows))
}

pub(crate) fn changes(db: &Database, args: &Changes) -> Result {
    args.target.write(&mut db.changes(&args.table, Version(args.since))?)
}

pub(crate) fn restore(db: &Database, Restore { of, version }: &Restore) -> Result {
    let result = db.restore(&of.table, Version(*version))?;
    change::report(of, &result, result.rows, |rows, table| format!("Restored {table}, with {rows}"))
}

fn parse_time(text: &str) -> Result<SystemTime, &'static str> {
    let time = match text.trim().strip_suffix("ago") {
        Some(age) => humantime::parse_duration(age.trim())
            .ok()
            .and_then(|age| SystemTime::now().checked_sub(age)),
        None => (string_to_datetime(&Utc, text.trim()))
            .or_else(|_| string_to_datetime(&Utc, &format!("{}:00", text.trim())))
            .ok()
            .map(SystemTime::from),
    };
    time.ok_or(
        "write it like 2026-03-04, '2026-03-04 10:00:00', 2026-03-04T10:00:00+01:00 or '2h ago'",
    )
}
