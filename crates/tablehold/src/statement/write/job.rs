//! A write that many processes share, as seen by the one that commits.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use tablehold_manifest::Definition;

use super::plan::Plan;
use super::served::ServedJob;
use super::task::{Order, Receipt};
use super::writer::Writer;
use crate::common::{Error, Result, WriteResult};
use crate::stage::Staged;
use crate::store::{Claim, Site, open_data_file};

/// A write whose rows are staged by other processes, on any machine that mounts the folder or reaches
/// its server, and committed as one. See [`Writer::start_job`].
///
/// Until the job ends, vacuum leaves its tasks' files alone. Dropping the job abandons those files.
///
/// ```
/// use tablehold::arrow::array::record_batch;
/// use tablehold::{Database, parse_schema};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path();
/// let db = Database::open(path)?;
/// let job = db.write("owls").schema(parse_schema("ring int64")?).start_job()?;
/// let ticket = job.ticket().expect("the mode is not `Ignore`");
///
/// // In another process:
/// let remote = Database::options().remote(path)?;
/// let receipt = remote.stage(&ticket, 0, [record_batch!(("ring", Int64, [1, 2]))?])?;
///
/// assert_eq!(job.commit([receipt])?.rows, 2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
#[must_use = "a job commits nothing until it is told to"]
pub struct Job(Kind);

#[derive(Debug)]
enum Kind {
    Local(Box<LocalJob>),
    Served(ServedJob),
}

struct LocalJob {
    plan: Plan,
    /// `None` if the write is skipped.
    definition: Option<Arc<Definition>>,
    claim: Claim,
}

impl Writer<'_> {
    /// Starts this write as a job. A new table needs its [`schema`](Self::schema).
    ///
    /// A job is atomic at every isolation level. Its memory and threads are those of each task.
    pub fn start_job(mut self) -> Result<Job> {
        if self.options.partitioner.is_some() {
            return Err(Error::invalid("a job cannot send a partitioner to its tasks"));
        }
        if self.options.merge.is_some() {
            return Err(Error::invalid("a merge cannot be a job; upsert instead"));
        }
        if let Some(link) = self.link()? {
            return Ok(Job(Kind::Served(ServedJob::start(&link, self.packed()?)?)));
        }
        let (plan, _) = self.plan()?;
        let definition = match plan.skipped() {
            Some(_) => None,
            None => Some(plan.definition(plan.options.schema.as_ref())?),
        };
        let claim = Claim::new(&plan.store().into(), None)?;
        Ok(Job(Kind::Local(LocalJob { plan, definition, claim }.into())))
    }
}

impl Job {
    /// What each task passes to [`Remote::stage`](crate::Remote::stage). It is `None` if the
    /// write is skipped, and so needs no rows.
    pub fn ticket(&self) -> Option<Vec<u8>> {
        self.rationed_ticket(|memory_bytes| memory_bytes)
    }

    /// As [`ticket`](Self::ticket), with the memory that `grant` gives for what a task asks.
    #[doc(hidden)]
    pub fn rationed_ticket(&self, grant: impl FnOnce(usize) -> usize) -> Option<Vec<u8>> {
        let LocalJob { plan, definition, claim } = match &self.0 {
            Kind::Local(job) => &**job,
            Kind::Served(job) => return job.ticket(),
        };
        let mut order = Order::new(claim.writer(), plan);
        order.memory_bytes = grant(order.memory_bytes).min(order.memory_bytes);
        Some(order.seal(plan.store().id(), definition.as_ref()?))
    }

    /// Commits the rows of these receipts, in their order, as one write. If a task ran more than
    /// once, give only one of its receipts. The files of its other runs are left to vacuum.
    pub fn commit(
        self,
        receipts: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Result<WriteResult> {
        let LocalJob { plan, definition, mut claim } = match self.0 {
            Kind::Local(job) => *job,
            Kind::Served(job) => return job.commit(receipts),
        };
        let Some(definition) = definition else {
            return Ok(plan.skipped().expect("that is why it has no definition"));
        };
        let (site, mut tasks, mut pieces) = (Site::from(plan.store()), BTreeSet::new(), Vec::new());
        for receipt in receipts {
            let Receipt { task, files } = Receipt::open(&site, claim.writer(), receipt.as_ref())?;
            for file in files.iter().filter_map(|(_, content)| content.file()) {
                claim.adopt(file);
            }
            if !tasks.insert(task) {
                return Err(Error::Invalid(format!(
                    "the job was given two receipts of task {task}"
                )));
            }
            pieces.extend(files);
        }
        let resources = plan.options.resources;
        let mut staged = Staged::new(definition, pieces, Some(claim.into()), resources);
        // A task may have written to a copy of the folder, or to a mount that lost its files.
        for file in staged.table()?.files() {
            open_data_file(site.root(), file)?;
        }
        let mut result = plan.commit(&mut staged)?;
        let mut losses = plan.losses();
        if let Some(input) = &plan.options.schema {
            losses.note_columns(input, &staged.definition.schema());
        }
        result.notices.splice(..0, plan.notices().into_iter().chain(losses.into_notices()));
        plan.finish();
        Ok(result)
    }
}

impl fmt::Debug for LocalJob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LocalJob").field("options", &self.plan.options).finish_non_exhaustive()
    }
}
