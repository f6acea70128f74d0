//! Where a statement runs: in an open transaction, or in one of its own.

use std::sync::Arc;
use std::{fmt, mem};

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use tablehold_manifest::{Catalog, Version};

use super::commit::{Committed, OnConflict};
use super::unfinished::WriteId;
use super::workspace::Workspace;
use crate::common::{Error, Isolation, Result, WriteResult};
use crate::store::{Pin, Store};

#[derive(Clone)]
pub(crate) struct Session {
    store: Arc<Store>,
    isolation: Isolation,
    /// An open transaction's workspace, which is `None` once it has ended. It is never locked while
    /// the user's code runs, as that may use the transaction too.
    open: Option<Arc<Mutex<Option<Workspace>>>>,
}

impl Session {
    pub(crate) fn implicit(store: &Arc<Store>) -> Session {
        Session { store: store.clone(), isolation: Isolation::ReadUncommitted, open: None }
    }

    pub(crate) fn begin(store: &Arc<Store>, isolation: Isolation) -> Result<Session> {
        let mut session = Session { isolation, ..Session::implicit(store) };
        let work = session.start()?;
        session.open = (isolation != Isolation::None).then(|| Arc::new(Mutex::new(Some(work))));
        Ok(session)
    }

    /// As [`begin`](Self::begin), from a snapshot that may not be the latest.
    pub(crate) fn begin_at(
        store: &Arc<Store>,
        isolation: Isolation,
        catalog: Catalog,
        pin: Arc<Pin>,
    ) -> Session {
        debug_assert!(isolation.keeps_snapshot(), "a weaker level would move to the latest");
        let work = Workspace { pin: Some(pin), ..Workspace::new(store, isolation, catalog) };
        Session { store: store.clone(), isolation, open: Some(Arc::new(Mutex::new(Some(work)))) }
    }

    /// The session for a write that names its own level.
    pub(crate) fn at(self, isolation: Isolation) -> Result<Session> {
        if self.open.is_some() && isolation != self.isolation {
            let own = self.isolation;
            return Err(Error::Invalid(format!(
                "a write in a {own} transaction cannot be {isolation}"
            )));
        }
        Ok(Session { isolation, ..self })
    }

    pub(crate) fn store(&self) -> &Arc<Store> {
        &self.store
    }

    pub(crate) fn is_open(&self) -> bool {
        self.open.is_some()
    }

    pub(crate) fn isolation(&self) -> Isolation {
        self.isolation
    }

    /// Runs a statement that changes nothing. Outside a transaction it sees `snapshot`, or else
    /// the latest version.
    pub(crate) fn read<T>(
        &self,
        snapshot: Option<&(Catalog, Arc<Pin>)>,
        statement: impl FnOnce(&mut Workspace) -> Result<T>,
    ) -> Result<T> {
        match (self.resume()?, snapshot.cloned()) {
            (Some(mut work), _) => statement(&mut work),
            (None, Some((catalog, pin))) => {
                statement(&mut Workspace { pin: Some(pin), ..self.work_on(catalog) })
            }
            (None, None) => statement(&mut self.start()?),
        }
    }

    /// As [`read`](Self::read), for a statement that reads no file, and so needs no pin.
    pub(crate) fn read_unpinned<T>(
        &self,
        statement: impl FnOnce(&mut Workspace) -> Result<T>,
    ) -> Result<T> {
        match self.resume()? {
            Some(mut work) => statement(&mut work),
            None => statement(&mut self.work_on(self.store.latest()?)),
        }
    }

    /// Runs a statement, all or nothing.
    ///
    /// In an implicit transaction the statement commits, and may run several times to get there.
    /// Its first run is on the workspace `first`, if there is one. If `first` has no pin, the
    /// statement must add no rows to the read set. It runs again with a pin if vacuum gets in its
    /// way.
    pub(crate) fn change(
        &self,
        first: Option<Workspace>,
        on_conflict: OnConflict,
        mut statement: impl FnMut(&mut Workspace) -> Result<WriteResult>,
    ) -> Result<Committed<WriteResult>> {
        self.store.log().check_writable()?;
        if let Some(mut work) = self.resume()? {
            let mut changed = work.clone();
            let outcome = statement(&mut changed);
            match outcome {
                Ok(_) => *work = changed,
                // An error tells the caller something too, so its reads stay in the read set.
                Err(_) => work.reads = mem::take(&mut changed.reads),
            }
            let version = work.catalog.version();
            return Ok(Committed::with_nothing_due(WriteResult { version, ..outcome? }));
        }
        let mut result = WriteResult::of(0, 0);
        let mut run = |mut work: Workspace| {
            result = statement(&mut work)?;
            // With reads in its read set the attempt could withdraw, and the next run would hide
            // the conflict.
            debug_assert!(
                on_conflict == OnConflict::Retry || work.reads.values().all(|it| it.is_empty()),
                "a statement that fails on a conflict reads no rows"
            );
            self.store.options().check_interrupt()?;
            Ok(work)
        };
        let first = first.map_or_else(|| self.start(), Ok)?;
        let is_pinned = first.is_pinned();
        let work = match run(first) {
            Err(Error::Damaged(_) | Error::Io { .. }) if !is_pinned => run(self.start()?)?,
            work => work?,
        };
        let Committed { result: version, due } = work.commit(on_conflict, |stale, latest| {
            // Dropping the stale workspace removes the files that only the previous run needed.
            drop(stale);
            run(self.work_on(latest.clone()))
        })?;
        Ok(Committed { result: WriteResult { version, ..result }, due })
    }

    /// Notes that a write has succeeded, and so has not read its table.
    pub(crate) fn finish_write(&self, id: WriteId) {
        if let Some(open) = &self.open
            && let Some(work) = open.lock().as_mut()
        {
            work.unfinished.finish(id);
        }
    }

    /// Commits the open transaction, and ends it.
    pub(crate) fn commit(&self) -> Result<Committed<Version>> {
        self.store.log().check_process()?;
        match self.end() {
            Some(work) => {
                work.with_unfinished_writes_read().commit(OnConflict::Fail, Workspace::rebase)
            }
            None => Ok(Committed::with_nothing_due(self.store.recent().version())),
        }
    }

    /// Takes the workspace, so that no scan or write that outlives the transaction can add to it.
    pub(crate) fn end(&self) -> Option<Workspace> {
        self.store.log().check_process().ok()?;
        self.open.as_ref()?.lock().take()
    }

    fn start(&self) -> Result<Workspace> {
        let (catalog, pin) = self.store.pin_latest()?;
        Ok(Workspace { pin: Some(pin.into()), ..self.work_on(catalog) })
    }

    fn work_on(&self, catalog: Catalog) -> Workspace {
        Workspace::new(&self.store, self.isolation, catalog)
    }

    /// Locks the open transaction's workspace, if there is one. Below `RepeatableRead` it also
    /// moves the workspace to the latest snapshot.
    fn resume(&self) -> Result<Option<MappedMutexGuard<'_, Workspace>>> {
        let Some(open) = &self.open else { return Ok(None) };
        self.store.log().check_process()?;
        let mut work = MutexGuard::try_map(open.lock(), Option::as_mut)
            .map_err(|_| Error::invalid("the transaction has ended"))?;
        if !self.isolation.keeps_snapshot() {
            *work = work.clone().rebase(&self.store.latest()?)?;
        }
        Ok(Some(work))
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (path, isolation) = (self.store.root().path(), &self.isolation);
        f.debug_struct("Session").field("path", &path).field("isolation", isolation).finish()
    }
}
