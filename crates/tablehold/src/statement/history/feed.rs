//! Following a table's changes as they come.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tablehold_manifest::{Catalog, Consumer, ConsumerStep, Version};

use super::bookmark::Bookmark;
use super::changes::Changes;
use super::consumers::{Delivery, no_such_consumer, start_consumer};
use super::names::Names;
use super::span::{Span, choose_columns};
use crate::common::{Error, Result};
use crate::store::{Store, pinned_at};
use crate::transaction::{Advance, Session};

/// How often a feed that has nothing to give looks at the log.
const POLL: Duration = Duration::from_millis(10);

/// A batch takes no more commits once it has this many rows.
const FULL_BATCH_ROWS: u64 = 50_000;

/// A feed that has not started. See [`Database::follow`](crate::Database::follow).
#[derive(Debug)]
#[must_use = "nothing happens until it is started"]
pub struct Follow {
    store: Arc<Store>,
    table: String,
    consumer: Option<String>,
    since: Option<Version>,
    until: Option<Version>,
    columns: Option<Vec<String>>,
    timeout: Option<Duration>,
    is_automatic: bool,
}

/// A table's changes, in batches of whole commits. Asking for the next batch waits until there is
/// one, and says that the last has been dealt with.
///
/// It ends at its [`until`](Follow::until) or its [`timeout`](Follow::timeout). After an error it can
/// be asked again, and skips nothing. While it exists, vacuum keeps the versions that it has not given.
pub struct Feed {
    plan: Follow,
    /// Where the next batch starts. For a consumer, the catalog has the last word on that.
    start: Bookmark,
    /// The last batch, and the bookmark after it.
    given: Option<(Arc<Delivery>, Bookmark)>,
}

impl Follow {
    pub(crate) fn new(store: Arc<Store>, table: String) -> Follow {
        Follow {
            store,
            table,
            consumer: None,
            since: None,
            until: None,
            columns: None,
            timeout: None,
            is_automatic: true,
        }
    }

    /// Keeps the feed's position in the database, under this name. A later feed of this table with the
    /// same name goes on from there, and ignores [`since`](Self::since).
    ///
    /// Vacuum keeps up to 7 days of history for a consumer. One that falls further behind gets
    /// [`Error::Expired`].
    pub fn consumer(self, name: impl Into<String>) -> Follow {
        Follow { consumer: Some(name.into()), ..self }
    }

    /// Starts after this version. By default a feed starts at the oldest version that is kept, and
    /// gives that version's rows first, as inserts.
    pub fn since(self, version: Version) -> Follow {
        Follow { since: Some(version), ..self }
    }

    /// Ends once it has given the changes up to this version.
    pub fn until(self, version: Version) -> Follow {
        Follow { until: Some(version), ..self }
    }

    /// As [`Changes::columns`].
    pub fn columns(self, names: impl IntoIterator<Item = impl Into<String>>) -> Follow {
        Follow { columns: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    /// Ends once it has waited this long for a change. With zero, it ends when it has caught up.
    pub fn timeout(self, timeout: Duration) -> Follow {
        Follow { timeout: Some(timeout), ..self }
    }

    /// Whether asking for the next batch acknowledges the last. The default is `true`. With `false`, a
    /// batch comes again until it is acknowledged, to the feed or in a transaction that commits.
    pub fn auto_acknowledge(self, is_automatic: bool) -> Follow {
        Follow { is_automatic, ..self }
    }

    /// Starts the feed. With a consumer, it waits for any commit that is under way, as a write does. If the
    /// consumer is new, starting is a commit.
    pub fn start(self) -> Result<Feed> {
        let (store, name) = (&self.store, self.consumer.as_deref());
        Error::unless_visible(&self.table)?;
        if name.is_some() {
            // A feed that died in its last commit has moved the consumer, and no reader sees that yet.
            store.recover_last_commit()?;
        }
        let (_all, latest) = (store.pin_all()?, store.latest()?);
        if let Some(consumer) = name.and_then(|name| latest.consumer(&self.table, name)) {
            return Ok(Feed {
                start: Bookmark::of_consumer(store, consumer, &latest)?,
                plan: self,
                given: None,
            });
        }

        let table =
            latest.table(&self.table).ok_or_else(|| Error::NoSuchTable(self.table.clone()))?;
        if let Some(columns) = &self.columns {
            choose_columns(table.definition(), columns)?;
        }
        let (oldest, wants_rows) = (Version(store.log().forgotten()?), self.since.is_none());
        let position = self.since.unwrap_or(oldest);
        if let Some(until) = self.until.filter(|until| *until < position) {
            return Err(Error::Invalid(format!(
                "the changes would end at version {until}, before {position}"
            )));
        }
        let start = Bookmark::at(store, position, wants_rows)?;
        if let Some(name) = name {
            let step = ConsumerStep::Start { position, wants_rows };
            start_consumer(store, &table.definition().name, name, step)?;
        }
        Ok(Feed { plan: self, start, given: None })
    }

    /// The last version that the feed can give by now.
    fn end(&self, latest: &Catalog) -> Version {
        self.until.map_or(latest.version(), |until| until.min(latest.version()))
    }
}

impl Feed {
    /// Says that the last batch has been dealt with, as asking for the next does. Call it before you
    /// stop, or the consumer gets that batch again.
    ///
    /// It does nothing if the batch could not be read, or went to
    /// [`Transaction::acknowledge`](crate::Transaction::acknowledge).
    pub fn acknowledge(&mut self) -> Result<()> {
        let Some((delivery, after)) = self.given.take() else { return Ok(()) };
        if delivery.is_done() {
            delivery.acknowledge(&Session::implicit(&self.plan.store))?;
        }
        if delivery.is_done() || self.plan.consumer.is_some() {
            self.start = after;
        }
        Ok(())
    }

    /// All the changes that there are by now, as one batch, which may have no rows.
    #[doc(hidden)]
    pub fn backlog(&mut self) -> Result<Changes> {
        let (latest, consumer) = self.catch_up()?;
        let (after, _) =
            self.start.look_ahead(&self.plan.table, self.plan.end(&latest), u64::MAX)?;
        self.give(after, consumer, latest)
    }

    fn wait(&mut self) -> Result<Option<Changes>> {
        let (store, mut patience) =
            (self.plan.store.clone(), self.plan.timeout.unwrap_or(Duration::MAX));
        loop {
            let (latest, consumer) = self.catch_up()?;
            let (after, rows) =
                self.start.look_ahead(&self.plan.table, self.plan.end(&latest), FULL_BATCH_ROWS)?;
            if rows > 0 {
                return self.give(after, consumer, latest).map(Some);
            }
            // The consumer may be behind by commits that changed no row.
            let delivery = Delivery::new(advance(consumer, &after));
            self.given = Some((delivery.into(), after));
            self.acknowledge()?;
            if patience.is_zero() || self.plan.until.is_some_and(|until| until <= latest.version())
            {
                return Ok(None);
            }
            store.options().pause(POLL.min(patience))?;
            patience = patience.saturating_sub(POLL);
        }
    }

    /// Acknowledges the last batch, and moves to the consumer's position. Returns the latest catalog,
    /// and the consumer as it is there.
    fn catch_up(&mut self) -> Result<(Catalog, Option<Consumer>)> {
        if let Some((delivery, _)) = self.given.as_ref().filter(|_| !self.plan.is_automatic) {
            delivery.leave_to_caller();
        }
        self.acknowledge()?;
        let (table, latest) = (&self.plan.table, self.plan.store.latest()?);
        let Some(name) = &self.plan.consumer else { return Ok((latest, None)) };
        let consumer =
            latest.consumer(table, name).ok_or_else(|| no_such_consumer(name, Some(table)))?;
        self.start = self.start.moved_to_consumer(consumer, &latest)?;
        let consumer = consumer.clone();
        Ok((latest, Some(consumer)))
    }

    /// Gives the changes from the feed's start up to `after`. They come in the columns that the table has at
    /// the feed's end, so that all the batches of a backlog are alike.
    fn give(
        &mut self,
        after: Bookmark,
        consumer: Option<Consumer>,
        latest: Catalog,
    ) -> Result<Changes> {
        let (Follow { store, table, columns, .. }, Bookmark { replay, pin, wants_rows }) =
            (&self.plan, self.start.clone());
        let _all = store.pin_all()?;
        let last = match self.plan.until.filter(|until| *until < latest.version()) {
            Some(until) => pinned_at(store, until.max(after.version()))?.0.catalog,
            None => latest,
        };
        let mut span = Span::new((replay, pin), &last, table, Names::fixed(table))?;
        (span.end, span.starts_with_rows) = (after.version(), wants_rows);
        if let Some(columns) = columns {
            span = span.with_columns(columns)?;
        }
        let delivery = Arc::new(Delivery::new(advance(consumer, &after)));
        self.given = Some((delivery.clone(), after));
        Ok(Changes::new(span, Some(delivery)))
    }
}

impl Iterator for Feed {
    type Item = Result<Changes>;

    fn next(&mut self) -> Option<Result<Changes>> {
        self.wait().transpose()
    }
}

impl fmt::Debug for Feed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Follow { table, consumer, .. } = &self.plan;
        f.debug_struct("Feed")
            .field("table", table)
            .field("consumer", consumer)
            .finish_non_exhaustive()
    }
}

/// What a consumer commits once it has reached `after`, if that is any further.
fn advance(consumer: Option<Consumer>, after: &Bookmark) -> Option<Advance> {
    let is_further =
        |it: &Consumer| it.wants_rows || it.is_behind() && it.position < after.version();
    Some(Advance { from: consumer.filter(is_further)?, to: after.version() })
}
