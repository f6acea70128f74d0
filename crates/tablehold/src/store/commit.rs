//! Adding commits to the log. Threads that wait together share one lock and one sync.

use tablehold_manifest::{Catalog, Commit, TableChanges, Version};
use tablehold_wal::{self as wal, Appender, Follower, Leader, State, Turn};

use super::{Logged, Store};
use crate::{Error, Result};

/// A group takes no more members once its records are this long.
const FULL_GROUP_BYTES: usize = 16 << 20;

/// Leaves room in a frame for the rest of a full group.
const MAX_COMMIT_BYTES: usize = wal::MAX_RECORD_BYTES / 2;

/// What to change in the latest catalog. No changes make no commit, and `None` withdraws.
type Decision = Result<Option<Vec<TableChanges>>>;

/// The version that a proposal made or found, or `None` if it withdrew.
pub(crate) type Outcome = Result<Option<Version>>;

/// Decides under the writer lock, on any thread. The catalog includes earlier members of the group.
pub(super) type Proposal = Box<dyn FnOnce(&Catalog) -> Decision + Send>;

impl Store {
    /// Commits what `propose` decides. Every file that it names is durable, its name included.
    /// The caller has checked that this is no forked child, in which the queue may be locked.
    pub(crate) fn commit(
        &self,
        propose: impl FnOnce(&Catalog) -> Decision + Send + 'static,
    ) -> Outcome {
        match self.queue.join(Box::new(propose), self.log.lock_timeout()) {
            Turn::Lead(leader, own) => self.lead(leader, own),
            Turn::Served(outcome) => outcome,
            Turn::TimedOut => Err(self.log.busy().into()),
            Turn::Abandoned => {
                let cause = Error::MustReopen("a thread panicked while it was committing");
                Err(Error::OutcomeUnknown(Box::new(cause)))
            }
        }
    }

    /// As [`commit`](Self::commit), on this thread and in a group of one.
    pub(crate) fn commit_alone(&self, propose: impl FnOnce(&Catalog) -> Decision) -> Outcome {
        let mut group = Group::start(self)?;
        let member = group.add(propose);
        let appended = group.finish();
        let outcome = member.outcome(&appended);
        appended.into_iter().for_each(|follower| self.checkpoint_if_due(follower));
        outcome
    }

    fn lead(&self, mut leader: Leader<Proposal, Outcome>, own: Proposal) -> Outcome {
        let mut group = Group::start(self)?;
        let (own, mut others) = (group.add(own), Vec::new());
        while group.bytes < FULL_GROUP_BYTES
            && let Some((proposal, reply)) = leader.take()
        {
            others.push((group.add(proposal), reply));
        }
        let appended = group.finish();
        others.into_iter().for_each(|(member, reply)| reply.send(member.outcome(&appended)));
        drop(leader);
        let outcome = own.outcome(&appended);
        appended.into_iter().for_each(|follower| self.checkpoint_if_due(follower));
        outcome
    }

    /// The commit stands whatever happens here, and the next one tries again.
    fn checkpoint_if_due(&self, mut follower: Follower<Logged>) {
        match follower.checkpoint_if_due(&self.log) {
            Ok(()) => self.follower.lock().merge(&follower),
            Err(error) => tracing::warn!(%error, "could not write a checkpoint"),
        }
    }
}

/// The commits that one sync makes durable. It holds the writer lock.
struct Group<'a> {
    store: &'a Store,
    appender: Appender<'a>,
    follower: Follower<Logged>,
    /// The follower's, after `records`.
    catalog: Catalog,
    records: Vec<Vec<u8>>,
    bytes: usize,
}

/// A proposal that has been decided, on the assumption that its group becomes durable.
struct Member {
    decided: Outcome,
    has_record: bool,
}

impl<'a> Group<'a> {
    fn start(store: &'a Store) -> Result<Group<'a>> {
        let appender = store.log.appender()?;
        let mut follower = store.follower.lock().clone();
        follower.catch_up_with(&store.log, &appender)?;
        let catalog = follower.state().0.clone();
        Ok(Group { store, appender, follower, catalog, records: Vec::new(), bytes: 0 })
    }

    /// A member that fails leaves the group as it was.
    fn add(&mut self, propose: impl FnOnce(&Catalog) -> Decision) -> Member {
        let before = self.records.len();
        let decided = propose(&self.catalog)
            .and_then(|tables| tables.map(|tables| self.record(tables)).transpose());
        Member { decided, has_record: self.records.len() > before }
    }

    fn record(&mut self, tables: Vec<TableChanges>) -> Result<Version> {
        if !tables.is_empty() {
            let record = Commit { time_micros: self.store.now_micros(), tables }.encode();
            if record.len() > MAX_COMMIT_BYTES {
                let limit = MAX_COMMIT_BYTES >> 20;
                return Err(Error::Invalid(format!("the commit is past the limit of {limit} MiB")));
            }
            // Replayed first, from its bytes: a record that cannot be must never reach the log.
            let commit = Commit::decode(&record)?;
            self.catalog.apply(&commit).inspect_err(|_| self.restore_catalog())?;
            self.bytes += record.len();
            self.records.push(record);
        }
        Ok(self.catalog.version())
    }

    /// Undoes half a commit. Keeping a copy for that would make every commit copy its paths.
    fn restore_catalog(&mut self) {
        let mut state = self.follower.state().clone();
        self.records.iter().try_for_each(|it| state.apply(it)).expect("they applied before");
        self.catalog = state.0;
    }

    fn finish(mut self) -> wal::Result<Follower<Logged>> {
        self.appender.append(&self.records)?;
        self.follower.skip_to(&self.appender, Logged(self.catalog));
        self.store.follower.lock().merge(&self.follower);
        Ok(self.follower)
    }
}

impl Member {
    fn outcome<T>(self, appended: &wal::Result<T>) -> Outcome {
        match appended {
            Ok(_) => self.decided,
            Err(wal::Error::OutcomeUnknown(_)) if !self.has_record => {
                Err(wal::Error::Stopped.into())
            }
            Err(error) => Err(error.clone().into()),
        }
    }
}
