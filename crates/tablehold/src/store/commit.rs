//! Adding commits to the log. Threads that wait together share one lock and one sync.

use std::sync::Arc;

use tablehold_manifest::{Catalog, Feature, Version};
use tablehold_wal::{self as wal, Appender, Follower, Leader, State, Turn};

use super::claim::Claim;
use super::handle::Store;
use super::logged::LoggedCatalog;
use super::proposal::{Decide, Decision, Outcome, Proposal};
use crate::common::{Error, Result};

/// A group takes no more members once its records are this long.
const FULL_GROUP_BYTES: usize = 16 << 20;

/// Leaves room in a frame for the rest of a full group.
const MAX_COMMIT_BYTES: usize = wal::MAX_RECORD_BYTES / 2;

impl Store {
    /// Commits what `decide` proposes, in one group with the other threads that are waiting.
    ///
    /// The caller holds no lock. It has checked that this process is not a forked child, where the
    /// queue may stay locked forever.
    pub(crate) fn commit_in_group(
        &self,
        decide: impl FnOnce(&Catalog) -> Result<Decision> + Send + 'static,
    ) -> Result<Outcome> {
        match self.shared.queue.join(Box::new(decide), self.log().lock_timeout()) {
            Turn::Lead(leader, own) => self.lead(leader, own),
            Turn::Served(outcome) => outcome,
            Turn::TimedOut => Err(self.log().busy().into()),
            Turn::Abandoned => {
                let cause = Error::MustReopen("a thread panicked while it was committing");
                Err(Error::OutcomeUnknown(Box::new(cause)))
            }
        }
    }

    /// Takes the writer lock, runs `propose` on this thread, and commits its changes. No other
    /// commit can come in between.
    ///
    /// The caller must not hold the writer lock.
    pub(crate) fn commit_locked(
        &self,
        propose: impl FnOnce(&Catalog) -> Result<Proposal>,
    ) -> Result<Version> {
        let mut group = Group::start(self)?;
        let version = group.record(propose(&group.catalog)?)?;
        group.finish()?;
        Ok(version)
    }

    /// Takes the writer lock for a moment. That recovers the commit of a writer that died during
    /// its append, so the log then shows every commit that any dead writer will ever have made.
    ///
    /// The caller must not hold the writer lock.
    pub(crate) fn recover_last_commit(&self) -> Result<()> {
        self.log().appender()?;
        Ok(())
    }

    /// Takes the writer lock, and commits for this thread and for those that wait behind it.
    fn lead(&self, mut leader: Leader<Decide, Result<Outcome>>, own: Decide) -> Result<Outcome> {
        let mut group = Group::start(self)?;
        let (own, mut others) = (group.add(own), Vec::new());
        while group.bytes < FULL_GROUP_BYTES
            && let Some((decide, reply)) = leader.take()
        {
            others.push((group.add(decide), reply));
        }
        let appended = group.finish();
        for (member, reply) in others {
            reply.send(member.outcome(&appended));
        }
        drop(leader);
        own.outcome(&appended)
    }
}

/// The commits that one sync makes durable. A group holds the writer lock from `start` to `finish`.
struct Group<'a> {
    store: &'a Store,
    appender: Appender<'a>,
    follower: Follower<LoggedCatalog>,
    /// The follower's catalog, with `records` applied.
    catalog: Catalog,
    records: Vec<Vec<u8>>,
    bytes: usize,
    /// The claims on the files that `records` name.
    claims: Vec<Arc<Claim>>,
}

/// A proposal that has been decided, on the assumption that its group becomes durable.
struct Member {
    decided: Result<Outcome>,
    has_record: bool,
}

impl<'a> Group<'a> {
    /// Takes the writer lock.
    fn start(store: &'a Store) -> Result<Group<'a>> {
        let appender = store.log().appender()?;
        let mut follower = store.shared.follower.lock().clone();
        follower.catch_up_with(store.log(), &appender)?;
        let catalog = follower.state().0.clone();
        Ok(Group {
            store,
            appender,
            follower,
            catalog,
            records: Vec::new(),
            bytes: 0,
            claims: Vec::new(),
        })
    }

    /// Runs a member's decision and records its commit, under the group's writer lock. A member
    /// that fails or withdraws leaves the group as it was.
    fn add(&mut self, decide: Decide) -> Member {
        let before = self.records.len();
        let decided = match decide(&self.catalog) {
            Ok(Decision::Commit(proposal)) => self.record(proposal).map(Outcome::Committed),
            Ok(Decision::Withdraw) => Ok(Outcome::Withdrawn),
            Err(error) => Err(error),
        };
        Member { decided, has_record: self.records.len() > before }
    }

    /// Stamps a commit and applies it to the group's catalog, under the group's writer lock.
    fn record(&mut self, Proposal { record, claims }: Proposal) -> Result<Version> {
        if record.is_empty() {
            return Ok(self.catalog.version());
        }
        let (record, commit) = record.stamp(self.store.now_micros());
        if record.len() > MAX_COMMIT_BYTES {
            let limit = MAX_COMMIT_BYTES >> 20;
            return Err(Error::Invalid(format!("the commit is past the limit of {limit} MiB")));
        }
        for feature in Feature::ALL {
            if feature.is_needed_for(&commit, &self.catalog) {
                self.store.require(feature)?;
            }
        }
        // The commit was decoded from the record, so no record that fails to replay reaches the
        // log.
        if let Err(invalid) = self.catalog.apply(&commit) {
            self.restore_catalog();
            return Err(invalid.into());
        }
        if !claims.is_empty() {
            // From here the log may name the files, so not even a panic may remove them.
            let named = Arc::new(commit.files().map(|file| file.path.clone()).collect());
            for claim in &claims {
                claim.keep(&named);
                self.claims.push(claim.clone());
            }
        }
        self.bytes += record.len();
        self.records.push(record);
        Ok(self.catalog.version())
    }

    /// Undoes a commit that failed halfway through `apply`. Keeping a copy of the catalog for this
    /// would make every commit copy the tree nodes that it changes.
    fn restore_catalog(&mut self) {
        let mut state = self.follower.state().clone();
        self.records.iter().try_for_each(|it| state.apply(it)).expect("they applied before");
        self.catalog = state.0;
    }

    /// Appends and syncs the records, and releases the writer lock.
    ///
    /// After an unknown outcome the records' files stay, as the log may name them. After any other
    /// error their claims remove them.
    fn finish(mut self) -> wal::Result<()> {
        if let Err(error) = self.appender.append(&self.records) {
            if !matches!(error, wal::Error::OutcomeUnknown(_)) {
                self.claims.iter().for_each(|claim| claim.release());
            }
            return Err(error);
        }
        self.follower.skip_to(&self.appender, LoggedCatalog(self.catalog));
        self.store.shared.follower.lock().merge(&self.follower);
        Ok(())
    }
}

impl Member {
    fn outcome(self, appended: &wal::Result<()>) -> Result<Outcome> {
        match appended {
            Ok(()) => self.decided,
            Err(wal::Error::OutcomeUnknown(_)) if !self.has_record => {
                Err(wal::Error::Stopped.into())
            }
            Err(error) => Err(error.clone().into()),
        }
    }
}
