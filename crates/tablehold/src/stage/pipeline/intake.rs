//! The slices of a write that are being made and routed. They come out in the order they went in.
//!
//! A slice is routed by the thread that made it, while it is in the cache. But with thousands of
//! destinations a slice has a row or two for each, and every later step pays for each run. So once
//! a slice is that scattered, later slices are concatenated before they are routed.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_select::concat::concat_batches;
use tablehold_manifest::{Definition, ShardId};

use super::budget::Budget;
use super::route::{Routed, Router};
use crate::common::{Error, Result, Task, Workers};
use crate::stage::size::{batch_bytes, overhead_bytes};

/// A slice with more runs than this is scattered.
const MAX_RUNS: usize = 64;

/// The shard of a system key that some rows go to. With none they are spread evenly.
type Shard = Option<ShardId>;

enum Made {
    Routed(Routed),
    ToJoin(RecordBatch),
}

struct Making {
    input_bytes: usize,
    shard: Shard,
    task: Task<Result<Made>>,
}

/// Slices that wait for others to be joined with.
#[derive(Default)]
struct Held {
    batches: Vec<RecordBatch>,
    bytes: usize,
    shard: Shard,
}

pub(super) struct Intake {
    router: Arc<Router>,
    budget: Budget,
    /// Whether slices are joined before routing. It is never cleared, so no slice overtakes the
    /// held ones.
    is_scattered: bool,
    making: VecDeque<Making>,
    held: Held,
    joining: VecDeque<(Shard, Task<Result<Routed>>)>,
}

impl Intake {
    pub(super) fn new(definition: &Definition, budget: Budget) -> Result<Intake> {
        Ok(Intake {
            router: Arc::new(Router::new(definition)?),
            budget,
            is_scattered: false,
            making: VecDeque::new(),
            held: Held::default(),
            joining: VecDeque::new(),
        })
    }

    pub(super) fn push(
        &mut self,
        workers: &mut Workers,
        input_bytes: usize,
        shard: Shard,
        make: impl FnOnce() -> Result<RecordBatch> + Send + 'static,
    ) {
        let router = (!self.is_scattered).then(|| self.router.clone());
        let task = workers.spawn(input_bytes, move || match router {
            Some(router) => router.route(make()?).map(Made::Routed),
            None => make().map(Made::ToJoin),
        });
        self.making.push_back(Making { input_bytes, shard, task });
    }

    /// The next routed rows. It waits for them if `empties` is set, or if too much work is pending.
    pub(super) fn next(
        &mut self,
        workers: &mut Workers,
        empties: bool,
    ) -> Result<Option<(Routed, Shard)>> {
        loop {
            if self.joining.front().is_some_and(|(_, task)| task.is_done())
                || self.joining.len() > self.budget.threads
            {
                return self.next_joined();
            }
            let is_due = empties || self.is_overfull(workers);
            let Some(slice) = self.making.pop_front_if(|it| is_due || it.task.is_done()) else {
                if !empties {
                    return Ok(None);
                }
                self.join(workers);
                return self.next_joined();
            };
            let made = slice.task.wait();
            if made.is_err() {
                // An earlier slice may yet fail to be routed, and its error comes first.
                self.join(workers);
                while self.next_joined()?.is_some() {}
            }
            match made? {
                Made::Routed(routed) => {
                    self.is_scattered |= routed.runs.len() > MAX_RUNS;
                    return Ok(Some((routed, slice.shard)));
                }
                Made::ToJoin(batch) => self.hold(workers, batch, slice.shard),
            }
        }
    }

    fn is_overfull(&self, workers: &Workers) -> bool {
        self.making.len() > 2 * workers.window()
            || self.making.iter().map(|it| it.input_bytes).sum::<usize>() > self.budget.input_bytes
    }

    fn hold(&mut self, workers: &mut Workers, batch: RecordBatch, shard: Shard) {
        let bytes = batch_bytes(&batch) + overhead_bytes(&batch);
        if shard != self.held.shard || self.held.bytes + bytes > self.budget.joined_bytes {
            self.join(workers);
        }
        self.held.batches.push(batch);
        (self.held.bytes, self.held.shard) = (self.held.bytes + bytes, shard);
    }

    fn join(&mut self, workers: &mut Workers) {
        let Held { batches, bytes, shard } = mem::take(&mut self.held);
        let Some(schema) = batches.first().map(RecordBatch::schema) else { return };
        let router = self.router.clone();
        let job = move || {
            let joined = concat_batches(&schema, &batches).map_err(Error::invalid)?;
            drop(batches);
            router.route(joined)
        };
        self.joining.push_back((shard, workers.spawn(bytes, job)));
    }

    fn next_joined(&mut self) -> Result<Option<(Routed, Shard)>> {
        let Some((shard, task)) = self.joining.pop_front() else { return Ok(None) };
        Ok(Some((task.wait()?, shard)))
    }
}
