//! Runs each block of Rust in the README and in docs/.

use std::error::Error;

use tablehold::arrow::array::{RecordBatch, record_batch};
use tablehold::*;
use tablehold_sim::{Disk, Fault};

const MONDAY: &[u8] = b"ring,day,seen\n7,2026-03-04,2026-03-04 19:00\n";

struct Given {
    db: Database,
    batches: Vec<RecordBatch>,
    march: Vec<RecordBatch>,
    sale: RecordBatch,
    monday: &'static [u8],
    tuesday: &'static [u8],
    seed: u64,
    operation: u64,
}

type Block = fn(Given) -> Result<(), Box<dyn Error>>;

#[allow(unused_variables)]
const BLOCKS: &[(&str, Block)] = include!(concat!(env!("OUT_DIR"), "/manual.rs"));

fn given() -> Result<Given, Box<dyn Error>> {
    let db = Database::open("given")?;
    db.write("owls").partition_by(["month(seen)"]).load([MONDAY], CopyOptions::csv())?;
    db.write("stock").save([record_batch!(("id", Int64, [7]), ("n", Int64, [3]))?])?;
    let batches = db.scan("owls").run()?.collect::<Result<Vec<_>>>()?;
    let (march, sale) = (batches.clone(), record_batch!(("id", Int64, [7]))?);
    Ok(Given { db, batches, march, sale, monday: MONDAY, tuesday: MONDAY, seed: 0, operation: 999 })
}

#[test]
fn each_block_runs() -> Result<(), Box<dyn Error>> {
    assert!(BLOCKS.len() > 5);
    for (page, block) in BLOCKS {
        let folder = tempfile::tempdir()?;
        std::env::set_current_dir(&folder)?;
        block(given()?).map_err(|error| format!("{page}: {error}"))?;
    }
    Ok(())
}
