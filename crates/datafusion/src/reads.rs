//! What the query that feeds an insert reads.
//!
//! The insert's input does not show it all: DataFusion plans a scalar subquery first, and puts it
//! above the insert. So each scan is noted here as it is planned, whichever provider it comes from.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tablehold::front_end::fold_name;
use tablehold::{Database, Isolation, Result, Snapshot, Transaction};

use crate::request::Request;
use crate::snapshots::QueryId;

static PLANNED: Mutex<Vec<Weak<Read>>> = Mutex::new(Vec::new());

/// One scan. It stays noted while its plan holds it.
#[derive(Debug)]
pub(crate) struct Read {
    query: Option<QueryId>,
    snapshot: Arc<Snapshot>,
    request: Request,
}

impl Read {
    pub(crate) fn note(
        query: Option<QueryId>,
        snapshot: Arc<Snapshot>,
        request: Request,
    ) -> Arc<Read> {
        let (read, mut planned) = (Arc::new(Read { query, snapshot, request }), PLANNED.lock());
        planned.retain(|it| it.strong_count() > 0);
        planned.push(Arc::downgrade(&read));
        read
    }
}

/// A query's scans of one database.
#[derive(Clone, Debug)]
pub(crate) struct Reads(Vec<Arc<Read>>);

impl Reads {
    pub(crate) fn of(query: Option<QueryId>, db: &Database) -> Reads {
        let planned = Vec::from_iter(PLANNED.lock().iter().filter_map(Weak::upgrade));
        Reads(planned.into_iter().filter(|it| it.query == query && it.snapshot.is_of(db)).collect())
    }

    /// A transaction at the oldest snapshot that was read. It conflicts if the rows that were read
    /// from `target` have changed. `None` if nothing was read.
    pub(crate) fn begin(&self, target: &str) -> Result<Option<Transaction>> {
        let Some(oldest) = self.0.iter().min_by_key(|it| it.snapshot.version()) else {
            return Ok(None);
        };
        let transaction = oldest.snapshot.begin(Isolation::Serializable);
        for Read { request, .. } in self.0.iter().map(Arc::as_ref) {
            if fold_name(&request.table) == fold_name(target) {
                request.filtered(transaction.scan(target)).split(1)?;
            }
        }
        Ok(Some(transaction))
    }
}
