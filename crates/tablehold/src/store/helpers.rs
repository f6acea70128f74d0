//! A handle's maintenance threads.
//!
//! There is one for each *lane*, so that a long task never holds up a more urgent kind. A thread
//! starts when its lane gets a task, and ends when the lane is empty. So an idle handle has none.
//! Dropping the handle waits for them.

use std::mem;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::handle::Store;
use super::lanes::{Due, Helpers, Lane};
use crate::common::{Mailbox, Result};

/// Until a handle has made this many commits, each runs the short tasks that it makes due. A handle
/// that closes sooner would only wait for them then.
const YOUNG_COMMITS: u64 = 256;

/// How long a thread rests after a task. A task that fails, or finds its lock taken, is then not
/// tried at every commit.
const REST: Duration = Duration::from_millis(2);

/// How often a caller looks whether the threads have ended.
const POLL: Duration = Duration::from_micros(200);

/// Runs a task, and reports its failure.
pub(crate) type Run = fn(&Arc<Store>, Due);

impl Store {
    /// Has the tasks that one commit made due run, on this thread or on others. It also reports the
    /// failures of earlier ones.
    ///
    /// The caller holds no lock.
    pub(crate) fn dispatch(self: &Arc<Self>, tasks: Vec<Due>, run: Run) {
        let helpers = self.helpers.as_ref().filter(|_| self.options().has_threads);
        let is_young =
            helpers.is_some_and(|it| it.commits.fetch_add(1, Ordering::Relaxed) < YOUNG_COMMITS);
        for due in tasks {
            let is_long = matches!(due, Due::Purge { .. } | Due::Vacuum);
            let left = match helpers {
                Some(helpers) if is_long || !is_young => helpers.queue(self, due, run),
                _ => Some(due),
            };
            if let Some(due) = left {
                run(self, due);
            }
        }
        self.pass_on_warnings();
    }

    /// Waits up to `most` for the handle's flushes to end. The caller holds no lock.
    pub(crate) fn await_flushes(&self, most: Duration) {
        let Some(Helpers { lanes: [_, flushes, _], .. }) = &self.helpers else { return };
        let start = Instant::now();
        while flushes.lock().is_served && start.elapsed() < most {
            thread::sleep(POLL.min(most));
        }
    }

    /// Waits for the purges and vacuums that the handle has started, which may hold their locks for
    /// longer than its timeout. The caller holds no lock.
    pub(crate) fn await_long_tasks(&self) -> Result<()> {
        self.log().check_process()?;
        let Some(Helpers { lanes: [.., long], .. }) = &self.helpers else { return Ok(()) };
        let started = long.lock().queued;
        while long.lock().finished < started {
            self.options().check_interrupt()?;
            thread::sleep(POLL);
        }
        Ok(())
    }

    fn pass_on_warnings(&self) {
        for warning in self.helpers.iter().flat_map(|it| it.mailbox.take_warnings()) {
            self.options().warn(&warning);
        }
    }
}

impl Helpers {
    /// Gives a task to its lane. The task comes back if the system refuses a thread.
    fn queue(&self, store: &Store, due: Due, run: Run) -> Option<Due> {
        let shared = match due {
            Due::Segment | Due::Checkpoint => &self.lanes[0],
            Due::Flush { .. } => &self.lanes[1],
            Due::Purge { .. } | Due::Vacuum => &self.lanes[2],
        };
        let mut lane = shared.lock();
        if !lane.is_served {
            let own =
                Store { folder: store.folder.clone(), shared: store.shared.clone(), helpers: None };
            let (shared, mailbox) = (shared.clone(), self.mailbox.clone());
            let builder = thread::Builder::new().name("tablehold-upkeep".to_owned());
            let Ok(thread) = builder.spawn(move || serve(own.into(), &shared, mailbox, run)) else {
                return Some(due);
            };
            (lane.thread, lane.is_served) = (Some(thread), true);
        }
        match lane.waiting.iter_mut().find(|it| it.is_same_task(&due)) {
            Some(waiting) => waiting.absorb(due),
            None => {
                lane.waiting.push_back(due);
                lane.queued += 1;
            }
        }
        None
    }
}

fn serve(store: Arc<Store>, shared: &Mutex<Lane>, mailbox: Arc<Mailbox>, run: Run) {
    mailbox.clone().attach();
    loop {
        let mut lane = shared.lock();
        let Some(due) = lane.waiting.pop_front().filter(|_| !mailbox.is_cancelled()) else {
            // The store goes first, so that the log closes on the thread that drops the handle.
            drop(store);
            lane.is_served = false;
            return;
        };
        drop(lane);
        // The panic hook has reported a panic. The lane must go on, or the handle could not close.
        let _ = panic::catch_unwind(AssertUnwindSafe(|| run(&store, due.on_one_thread())));
        shared.lock().finished += 1;
        thread::park_timeout(REST);
    }
}

impl Drop for Store {
    /// Finishes the maintenance that is due, unless the caller interrupts that.
    fn drop(&mut self) {
        if self.log().check_process().is_err() {
            // A forked child has the threads' handles, but not the threads.
            return mem::forget(self.helpers.take());
        }
        let Some(helpers) = &self.helpers else { return };
        for lane in &helpers.lanes {
            let Some(thread) = lane.lock().thread.take() else { continue };
            while !thread.is_finished() {
                if self.options().check_interrupt().is_err() {
                    helpers.mailbox.cancel();
                }
                thread.thread().unpark();
                thread::sleep(POLL);
            }
        }
        self.pass_on_warnings();
    }
}
