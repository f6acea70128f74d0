//! A copy stream, with the database or the transaction that it borrows.

use std::sync::Arc;

use parking_lot::Mutex;
use pyo3::prelude::*;
use tablehold::ShardId;

use crate::call::call;
use crate::door::{Door, Written, written};
use crate::errors::invalid;
use crate::source::File;

type Stream<'a> = tablehold::CopyStream<'a>;

self_cell::self_cell!(
    struct Owned {
        owner: Arc<Door>,
        #[not_covariant]
        dependent: Stream,
    }
);

/// Python lends the stream to one thread at a time, so the mutex is never locked. The mutex only
/// makes the type `Sync`.
#[pyclass(module = "tablehold._native")]
pub(crate) struct CopyStream {
    /// `None` once it has finished or failed, so that its transaction can commit.
    open: Mutex<Option<Owned>>,
    #[pyo3(get)]
    rejects: Vec<u64>,
    #[pyo3(get)]
    result: Option<Written>,
}

impl CopyStream {
    pub(crate) fn new(
        door: Arc<Door>,
        start: impl for<'a> FnOnce(&'a Door) -> PyResult<Stream<'a>>,
    ) -> PyResult<CopyStream> {
        let open = Mutex::new(Some(Owned::try_new(door, |door| start(door))?));
        Ok(CopyStream { open, rejects: Vec::new(), result: None })
    }

    fn call(
        &mut self,
        py: Python<'_>,
        step: impl FnOnce(&mut Stream) -> tablehold::Result<()> + Send,
    ) -> PyResult<()> {
        let Some(owned) = self.open.get_mut() else {
            let end = if self.result.is_some() { "has finished" } else { "was rolled back" };
            return Err(invalid(py, format!("the copy stream {end}")));
        };
        let (outcome, is_open) = owned.with_dependent_mut(|_, stream| {
            let outcome = call(py, || step(stream));
            (self.rejects, self.result) = (stream.rejects(), stream.result().cloned().map(written));
            (outcome, stream.is_open())
        });
        if !is_open {
            self.abort(py);
        }
        outcome
    }
}

#[pymethods]
impl CopyStream {
    fn add_stream(&mut self, py: Python<'_>, file: File, shard: Option<u32>) -> PyResult<()> {
        self.call(py, |stream| match shard {
            Some(shard) => stream.add_stream_to(ShardId(shard), tablehold::Input::from(file)),
            None => stream.add_stream(tablehold::Input::from(file)),
        })
    }

    fn start(&mut self, py: Python<'_>) -> PyResult<()> {
        self.call(py, |stream| stream.start())
    }

    fn execute(&mut self, py: Python<'_>) -> PyResult<()> {
        self.call(py, |stream| stream.execute())
    }

    fn finish(&mut self, py: Python<'_>) -> PyResult<()> {
        self.call(py, |stream| stream.finish().map(drop))
    }

    fn abort(&mut self, py: Python<'_>) {
        let owned = self.open.get_mut().take();
        py.detach(|| drop(owned));
    }
}
