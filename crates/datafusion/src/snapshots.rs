//! One snapshot for each query, although DataFusion plans each of its scans separately.

use std::sync::{Arc, Weak};

use datafusion::catalog::Session;
use parking_lot::Mutex;
use tablehold::{Database, Result, Snapshot};

/// Identifies a query by its session's ID and the nanosecond at which it started.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct QueryId(String, i64);

impl QueryId {
    pub(crate) fn of(state: &dyn Session) -> Option<QueryId> {
        let start = state.execution_props().query_execution_start_time?.timestamp_nanos_opt()?;
        Some(QueryId(state.session_id().to_owned(), start))
    }
}

#[derive(Debug)]
pub(crate) struct Snapshots {
    db: Database,
    /// The snapshot of each query. A snapshot lives as long as some plan reads it.
    taken: Mutex<Vec<(QueryId, Weak<Snapshot>)>>,
}

impl Snapshots {
    pub(crate) fn of(db: &Database) -> Arc<Snapshots> {
        Arc::new(Snapshots { db: db.clone(), taken: Mutex::default() })
    }

    pub(crate) fn db(&self) -> &Database {
        &self.db
    }

    /// The snapshot that the query's other scans read, or the latest if this is its first scan.
    pub(crate) fn for_query(&self, query: Option<QueryId>) -> Result<Arc<Snapshot>> {
        let latest = Arc::new(self.db.snapshot()?);
        let Some(query) = query else { return Ok(latest) };
        let mut taken = self.taken.lock();
        taken.retain(|(_, snapshot)| snapshot.strong_count() > 0);
        let earlier = taken.iter().filter(|it| it.0 == query).find_map(|it| it.1.upgrade());
        Ok(earlier.unwrap_or_else(|| {
            taken.push((query, Arc::downgrade(&latest)));
            latest
        }))
    }
}
