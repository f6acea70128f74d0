//! `INSERT INTO`, `INSERT OVERWRITE` and `REPLACE INTO`: a query's rows, fed to one write.

use std::sync::Arc;
use std::{fmt, iter};

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::datasource::sink::DataSink;
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::dml::InsertOp;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan};
use futures::TryStreamExt;
use tablehold::front_end::fold_name;
use tablehold::{Database, Error, Isolation, SaveMode, Snapshot, Transaction, lit};
use tokio::sync::mpsc;

use crate::blocking;
use crate::scan::{Parts, Request};

#[derive(Clone, Debug)]
pub(crate) struct Insert {
    pub(crate) db: Database,
    pub(crate) table: String,
    pub(crate) schema: SchemaRef,
    pub(crate) operation: InsertOp,
    /// `None` if the query reads nothing from this database.
    pub(crate) reads: Option<Reads>,
}

/// What the query that feeds an insert reads from the same database.
#[derive(Clone, Debug)]
pub(crate) struct Reads {
    /// The oldest snapshot that it reads. The insert's transaction starts there.
    snapshot: Arc<Snapshot>,
    /// Its scans of the table that it inserts into.
    of_target: Vec<Request>,
}

impl Reads {
    pub(crate) fn of(
        plan: &Arc<dyn ExecutionPlan>,
        db: &Database,
        target: &str,
    ) -> Result<Option<Reads>> {
        let (mut snapshots, mut of_target) = (Vec::new(), Vec::new());
        plan.apply(|node| {
            if let Some(scan) = node.downcast_ref::<DataSourceExec>()
                && let Some(Parts { request, state, .. }) = scan.data_source().downcast_ref()
                && let Some(snapshot) = state.snapshot.as_ref().filter(|it| it.is_of(db))
            {
                snapshots.push(snapshot.clone());
                if fold_name(&request.table) == fold_name(target) {
                    of_target.push(request.clone());
                }
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        let oldest = snapshots.into_iter().min_by_key(|snapshot| snapshot.version());
        Ok(oldest.map(|snapshot| Reads { snapshot, of_target }))
    }

    /// A transaction that conflicts if the rows that were read from the target have changed.
    fn begin(&self) -> tablehold::Result<Transaction> {
        let transaction = self.snapshot.begin(Isolation::Serializable);
        for request in &self.of_target {
            request.filtered(transaction.scan(&request.table)).split(1)?;
        }
        Ok(transaction)
    }
}

/// The next batch, or `None` once the query has produced all its rows.
type Message = Option<RecordBatch>;

impl Insert {
    /// Writes the batches, and commits only on the final `None`. A query that fails or is dropped
    /// never sends it.
    fn write(self, mut messages: mpsc::Receiver<Message>) -> tablehold::Result<u64> {
        let batches =
            iter::from_fn(|| messages.blocking_recv().ok_or(Error::Interrupted).transpose());
        let transaction = self.reads.as_ref().map(Reads::begin).transpose()?;
        let writer = match &transaction {
            Some(transaction) => transaction.write(&self.table),
            None => self.db.write(&self.table),
        };
        let writer = writer.schema(self.schema.clone()).mode(SaveMode::Append);
        let writer = match self.operation {
            InsertOp::Append => writer,
            // SQL's overwrite replaces only the rows. `SaveMode::Overwrite` would reset the layout.
            InsertOp::Overwrite => writer.replace_where(lit(true)),
            InsertOp::Replace => writer.upsert(),
        };
        let rows = writer.save(batches)?.rows;
        transaction.map(Transaction::commit).transpose()?;
        Ok(rows)
    }
}

#[async_trait]
impl DataSink for Insert {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    async fn write_all(
        &self,
        mut rows: SendableRecordBatchStream,
        _: &Arc<TaskContext>,
    ) -> Result<u64> {
        let ((sender, messages), insert) = (mpsc::channel(2), self.clone());
        let written = blocking(move || insert.write(messages));
        let fed: Result<()> = async move {
            // A send fails only if the write has failed, and then `written` holds the error.
            while let message = rows.try_next().await?
                && let has_more = message.is_some()
                && sender.send(message).await.is_ok()
                && has_more
            {}
            Ok(())
        }
        .await;
        fed.and(written.await)
    }
}

impl DisplayAs for Insert {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "tablehold={}, overwrite={}", self.table, self.operation == InsertOp::Overwrite)
    }
}
