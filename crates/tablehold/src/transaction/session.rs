//! Where a statement runs: in an open transaction, or in one of its own.

use std::sync::Arc;
use std::{fmt, mem};

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use tablehold_manifest::Catalog;

use super::Work;
use crate::store::{Pin, Store};
use crate::{Error, Isolation, Result, Version, WriteResult};

/// How often a lone statement loses before it holds the writer lock throughout, and so cannot.
const OPTIMISTIC_TRIES: usize = 4;

#[derive(Clone)]
pub(crate) struct Session {
    store: Arc<Store>,
    isolation: Isolation,
    /// An open transaction's work, which is `None` once it has ended. It is never locked while
    /// the caller's own code runs, as that may use the transaction too.
    open: Option<Arc<Mutex<Option<Work>>>>,
}

/// Whether a lone statement that conflicts runs again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Retry {
    Yes,
    No,
}

impl Session {
    pub(crate) fn lone(store: &Arc<Store>) -> Session {
        Session { store: store.clone(), isolation: Isolation::ReadUncommitted, open: None }
    }

    pub(super) fn begin(store: &Arc<Store>, isolation: Isolation) -> Result<Session> {
        let mut session = Session { isolation, ..Session::lone(store) };
        let work = session.start()?;
        session.open = (isolation != Isolation::None).then(|| Arc::new(Mutex::new(Some(work))));
        Ok(session)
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

    /// Runs a statement that changes nothing. A lone one sees `snapshot`, or else the latest.
    pub(crate) fn read<T>(
        &self,
        snapshot: Option<&(Catalog, Arc<Pin>)>,
        statement: impl FnOnce(&mut Work) -> Result<T>,
    ) -> Result<T> {
        match (self.resume()?, snapshot.cloned()) {
            (Some(mut work), _) => statement(&mut work),
            (None, Some((catalog, pin))) => {
                statement(&mut Work { pin: Some(pin), ..self.work_on(catalog) })
            }
            (None, None) => statement(&mut self.start()?),
        }
    }

    /// The same for one that reads no file, and so needs no pin.
    pub(crate) fn read_unpinned<T>(
        &self,
        statement: impl FnOnce(&mut Work) -> Result<T>,
    ) -> Result<T> {
        match self.resume()? {
            Some(mut work) => statement(&mut work),
            None => statement(&mut self.work_on(self.store.latest()?)),
        }
    }

    /// Runs a statement, all or nothing. A lone one commits, and its first try is on `first`.
    pub(crate) fn change(
        &self,
        mut first: Option<Work>,
        retry: Retry,
        mut statement: impl FnMut(&mut Work) -> Result<WriteResult>,
    ) -> Result<WriteResult> {
        self.store.log().check_writable()?;
        if let Some(mut work) = self.resume()? {
            let mut changed = work.clone();
            let outcome = statement(&mut changed);
            match outcome {
                Ok(_) => *work = changed,
                // The caller has learnt something even from the error.
                Err(_) => work.reads = mem::take(&mut changed.reads),
            }
            return Ok(WriteResult { version: work.catalog.version(), ..outcome? });
        }
        for _ in 0..OPTIMISTIC_TRIES {
            let mut work = first.take().map_or_else(|| self.start(), Ok)?;
            let result = statement(&mut work)?;
            self.store.options().check_interrupt()?;
            match work.try_commit() {
                Ok(Some(version)) => return Ok(WriteResult { version, ..result }),
                Ok(None) => {}
                Err(Error::Conflict { .. }) if retry == Retry::Yes => {}
                Err(error) => return Err(error),
            }
        }
        Work::commit_alone(&self.store, self.isolation, statement)
    }

    pub(super) fn commit(&self) -> Result<Version> {
        self.store.log().check_process()?;
        match self.end() {
            Some(work) => work.commit(),
            None => Ok(self.store.recent().version()),
        }
    }

    /// Takes the work, so that no scan or write that outlives the transaction can add to it.
    pub(super) fn end(&self) -> Option<Work> {
        self.store.log().check_process().ok()?;
        self.open.as_ref()?.lock().take()
    }

    fn start(&self) -> Result<Work> {
        let (catalog, pin) = self.store.pin_latest()?;
        Ok(Work { pin: Some(pin.into()), ..self.work_on(catalog) })
    }

    fn work_on(&self, catalog: Catalog) -> Work {
        Work::new(&self.store, self.isolation, catalog)
    }

    /// The open transaction's work, with the snapshot that its next statement is due.
    fn resume(&self) -> Result<Option<MappedMutexGuard<'_, Work>>> {
        let Some(open) = &self.open else { return Ok(None) };
        self.store.log().check_process()?;
        let mut work = MutexGuard::try_map(open.lock(), Option::as_mut)
            .map_err(|_| Error::invalid("the transaction has ended"))?;
        if !self.isolation.keeps_snapshot() {
            *work = work.clone().advance(&self.store.latest()?)?;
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
