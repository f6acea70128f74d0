//! Following a table's changes, and what the tests of it share.

mod changes;
mod feeds;

use std::time::Duration;

use tablehold::arrow::array::cast::AsArray;
use tablehold::arrow::array::types::Int64Type;
use tablehold::{Changes, Database, OpenOptions, Result};
use tablehold_sim::Disk;

fn simulated(disk: &Disk) -> OpenOptions {
    Database::options().file_system(disk.process()).log_bytes(16 << 10).lock_timeout(Duration::ZERO)
}

/// Each change as its first column, negative for a delete.
fn signed(changes: &mut Changes) -> Result<Vec<i64>> {
    let mut values = Vec::new();
    for batch in changes {
        let batch = batch?;
        let rows = batch
            .column(0)
            .as_primitive::<Int64Type>()
            .values()
            .iter()
            .zip(batch["_change"].as_string::<i32>());
        values.extend(rows.map(|(n, change)| if change == Some("insert") { *n } else { -n }));
    }
    Ok(values)
}
