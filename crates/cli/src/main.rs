//! The `tablehold` command: a thin front end over the library's public API.

mod audit;
mod change;
mod inspect;
mod load;
mod output;
mod past;
mod scan;
mod terminal;
mod upkeep;

use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tablehold::Database;

/// A load allocates on one thread what it frees on another, which the system's allocator answers
/// by returning pages and faulting them in again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Failure = Box<dyn std::error::Error>;
type Result<T = (), E = Failure> = std::result::Result<T, E>;

/// Crash-safe tables in a folder of Parquet files.
#[derive(Parser)]
#[command(name = "tablehold", version, max_term_width = 100, after_help = EXAMPLES)]
struct Cli {
    /// The database's folder, as a path or a file:// URL
    #[arg(long, global = true, value_name = "PATH")]
    #[arg(env = "TABLEHOLD_DB", hide_env_values = true, default_value = "./tablehold-data")]
    db: PathBuf,
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "\
Examples:
  tablehold load owls monday.csv --partition-by day
  tablehold load owls tuesday.csv --mode append
  tablehold scan owls --columns ring,day --where \"kind = 'barn'\" --limit 10

The exit status is 0 on success, 1 on failure and 2 on a wrong call.";

#[derive(Subcommand)]
enum Command {
    /// Load CSV, JSON Lines, Parquet or Arrow files into a table, all or nothing
    Load(Box<load::Load>),
    /// Load delimited text as a COPY statement describes it
    Copy(load::Copy),
    /// Print or export a table's rows
    Scan(scan::Scan),
    /// Print the number of rows in a table
    Count(inspect::Count),
    /// List the tables
    Tables(inspect::Json),
    /// Show a table's columns, layout and size
    Describe(inspect::OneTable),
    /// List a table's partitions
    Partitions(inspect::OneTable),
    /// Delete the rows that match a filter
    Delete(change::Delete),
    /// Set columns in the rows that match a filter
    Update(change::Update),
    /// Add, rename and drop columns
    Alter(change::Alter),
    /// Remove a table
    Drop(inspect::OneTable),
    /// Remove partitions, with their rows and metadata
    DropPartition(change::DropPartition),
    /// Move the rows of small writes from the log to Parquet files now
    Flush(inspect::OneTable),
    /// List the commits, the newest first
    History(past::History),
    /// Print the rows that were inserted and deleted since a version
    Changes(past::Changes),
    /// Make a table what it was at an earlier version, as a new one
    Restore(past::Restore),
    /// Merge small files, and purge deleted rows and dropped columns from them
    Compact(upkeep::Compact),
    /// Forget old versions, and remove the files that nothing needs
    Vacuum(upkeep::Vacuum),
    /// Copy the latest version to a new database, while writes go on
    Backup(upkeep::Backup),
    /// Bring a table's Delta log up to date, for any Delta reader
    Publish(inspect::OneTable),
    /// Check every checksum and every row, and name each damaged file
    Verify(inspect::Json),
    /// Copy what is sound in a damaged database to a new one
    Salvage(audit::Salvage),
}

/// The flags make no sense, in a way that their parser cannot see.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct WrongCall(tablehold::Error);

fn main() -> ExitCode {
    match run(Cli::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) if is_closed_pipe(&*failure) => ExitCode::SUCCESS,
        Err(failure) => {
            terminal::tell("error", &failure);
            if failure.is::<WrongCall>() { ExitCode::from(2) } else { ExitCode::FAILURE }
        }
    }
}

fn run(Cli { db, command }: Cli) -> Result {
    let open = |create| {
        let db = Database::options().create(create).open(&db)?;
        report_recovery(&db);
        Ok(db)
    };
    match command {
        Command::Load(load) => load.run(open),
        Command::Copy(copy) => copy.run(&open(false)?),
        Command::Scan(scan) => scan.run(&open(false)?),
        Command::Count(args) => inspect::count(&open(false)?, &args),
        Command::Tables(args) => inspect::tables(&open(false)?, &args),
        Command::Describe(args) => inspect::describe(&open(false)?, &args),
        Command::Partitions(args) => inspect::partitions(&open(false)?, &args),
        Command::Delete(args) => change::delete(&open(false)?, args),
        Command::Update(args) => change::update(&open(false)?, args),
        Command::Drop(args) => change::drop_table(&open(false)?, &args),
        Command::DropPartition(args) => change::drop_partition(&open(false)?, args),
        Command::Flush(args) => change::flush(&open(false)?, &args),
        Command::Alter(args) => change::alter(&open(false)?, args),
        Command::History(args) => past::history(&open(false)?, &args),
        Command::Changes(args) => past::changes(&open(false)?, &args),
        Command::Restore(args) => past::restore(&open(false)?, &args),
        Command::Compact(args) => upkeep::compact(&open(false)?, args),
        Command::Vacuum(args) => upkeep::vacuum(&open(false)?, args),
        Command::Backup(args) => upkeep::backup(&open(false)?, args),
        Command::Publish(args) => upkeep::publish(&open(false)?, &args),
        Command::Verify(args) => audit::verify(&db, &args),
        Command::Salvage(args) => audit::salvage(&db, &args),
    }
}

fn report_recovery(db: &Database) {
    if let Some(tail) = db.discarded_tail() {
        let (path, offset) = (tail.path.display(), tail.offset);
        terminal::tell(
            "note",
            format!("discarded an unfinished commit at byte {offset} of {path}"),
        );
    }
}

/// Whoever was reading the output, such as `head`, has seen enough.
fn is_closed_pipe(failure: &(dyn std::error::Error + 'static)) -> bool {
    std::iter::successors(Some(failure), |error| error.source())
        .take_while(|error| !error.is::<tablehold::Error>())
        .filter_map(|error| error.downcast_ref::<io::Error>())
        .any(|error| error.kind() == ErrorKind::BrokenPipe)
}

/// Prints the result of a commit. It stands either way, and a failure would invite a second one.
fn report_commit(text: impl Display) -> Result {
    if let Err(failure) = terminal::print(text)
        && !is_closed_pipe(&*failure)
    {
        terminal::tell("note", format!("the command succeeded, but cannot say so: {failure}"));
    }
    Ok(())
}

/// Splits `a, b` into names.
fn names(list: &str) -> Vec<&str> {
    list.split(',').map(str::trim).filter(|name| !name.is_empty()).collect()
}

/// Calls a builder's setter if the option was given.
fn with<B, T>(builder: B, value: Option<T>, set: impl FnOnce(B, T) -> B) -> B {
    match value {
        Some(value) => set(builder, value),
        None => builder,
    }
}
