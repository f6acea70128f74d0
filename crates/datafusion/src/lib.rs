//! SQL over a [`tablehold`] database, through [DataFusion](datafusion).
//!
//! Register a [`Catalog`] for all its tables, or a [`Table`] for one. A query reads one snapshot
//! of them, in parallel, and `INSERT INTO` and `INSERT OVERWRITE` are atomic and durable.
//! `examples/sql.rs` shows them.

mod catalog;
mod filter;
mod insert;
mod memory;
mod reads;
mod request;
mod scan;
mod snapshots;
mod statistics;
mod table;

pub use datafusion;
use datafusion::error::{DataFusionError, Result};

pub use crate::catalog::Catalog;
pub use crate::table::Table;

/// Wraps a tablehold error so that callers can downcast it, for example to retry a conflict.
fn external(error: tablehold::Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

/// Runs a call that waits for the disk on Tokio's blocking pool, so that it stalls no other task.
fn blocking<T: Send + 'static>(
    call: impl FnOnce() -> tablehold::Result<T> + Send + 'static,
) -> impl Future<Output = Result<T>> {
    let task = tokio::task::spawn_blocking(call);
    async { task.await.map_err(|it| DataFusionError::ExecutionJoin(it.into()))?.map_err(external) }
}
