//! Times SQL queries. `benches/queries.py` runs it.
//!
//! Usage: `queries ROUNDS DATABASE QUERY...`. For each query it prints the least seconds of the
//! rounds and the number of rows: ours, and then those of DataFusion on the tables' files. With no
//! arguments it prints TPC-H's 22 templates, each ended by a NUL.

use std::env;
use std::error::Error;
use std::time::Instant;

use datafusion::prelude::{SessionConfig, SessionContext};
use tablehold::Database;
use tablehold_sql::{Outcome, Session};
use tokio::runtime::Runtime;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The rival has no limit, so ours is out of reach too.
const MEMORY_BYTES: usize = 16 << 30;

fn main() -> Result<()> {
    let arguments = Vec::from_iter(env::args().skip(1));
    let [rounds, path, queries @ ..] = &arguments[..] else {
        for template in (1..=22).filter_map(tpchgen::q_and_a::queries::query) {
            print!("{template}\0");
        }
        return Ok(());
    };
    let db = Database::options().create(false).open(path)?;
    let (mut session, runtime) = (Session::new(db.clone(), MEMORY_BYTES)?, Runtime::new()?);
    let config =
        SessionConfig::new().set_bool("datafusion.sql_parser.parse_float_as_decimal", true);
    let rival = SessionContext::new_with_config(config);
    runtime.block_on(register_files(&rival, &db))?;

    for sql in queries {
        let (mut ours, mut theirs) = ((f64::MAX, 0), (f64::MAX, 0));
        for _ in 0..rounds.parse::<u32>()? {
            time(&mut ours, || match session.execute(sql)? {
                Outcome::Rows(rows) => rows.map(|batch| Ok(batch?.num_rows())).sum(),
                Outcome::Done(_) => Err("only queries are timed".into()),
            })?;
            time(&mut theirs, || {
                let batches = runtime.block_on(async { rival.sql(sql).await?.collect().await })?;
                Ok(batches.iter().map(|batch| batch.num_rows()).sum())
            })?;
        }
        println!("{} {} {} {}", ours.0, ours.1, theirs.0, theirs.1);
    }
    Ok(())
}

/// Keeps the least seconds so far, and the rows.
fn time(best: &mut (f64, usize), query: impl FnOnce() -> Result<usize>) -> Result<()> {
    let start = Instant::now();
    let rows = query()?;
    *best = (best.0.min(start.elapsed().as_secs_f64()), rows);
    Ok(())
}

#[cfg(feature = "parquet")]
async fn register_files(rival: &SessionContext, db: &Database) -> Result<()> {
    for table in db.snapshot()?.tables() {
        let paths =
            table.files().into_iter().map(|file| db.path().join(file.path).display().to_string());
        let files = rival.read_parquet(Vec::from_iter(paths), Default::default()).await?;
        rival.register_table(table.name(), files.into_view())?;
    }
    Ok(())
}

#[cfg(not(feature = "parquet"))]
async fn register_files(_: &SessionContext, _: &Database) -> Result<()> {
    Err("build this with the feature `parquet`".into())
}
