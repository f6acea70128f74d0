//! Fills a partitioned table and queries it, in SQL.

use std::sync::Arc;

use tablehold::arrow::array::RecordBatch;
use tablehold::{Database, parse_schema};
use tablehold_datafusion::Catalog;
use tablehold_datafusion::datafusion::prelude::SessionContext;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let db = Database::open(folder.path())?;
    let no_rows = RecordBatch::new_empty(parse_schema("ring int64, kind string")?);
    db.write("owls").partition_by(["kind"]).save([no_rows])?;

    let context = SessionContext::new();
    context.register_catalog("datafusion", Arc::new(Catalog::new(&db)));
    for statement in [
        "INSERT INTO owls VALUES (1, 'barn'), (2, 'barn'), (3, 'tawny'), (4, 'barn')",
        "INSERT OVERWRITE owls SELECT ring * 100, kind FROM owls WHERE ring > 1",
        "SELECT kind, count(*) AS owls, max(ring) AS last FROM owls GROUP BY kind ORDER BY kind",
    ] {
        println!("{statement}");
        context.sql(statement).await?.show().await?;
    }
    Ok(())
}
