//! `INSERT INTO`, `INSERT OVERWRITE` and `REPLACE INTO`: a query's rows, fed to one write.

use std::sync::Arc;
use std::{fmt, iter};

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::datasource::sink::DataSink;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::dml::InsertOp;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType};
use futures::TryStreamExt;
use tablehold::{Database, Error, SaveMode, Transaction, lit};
use tokio::sync::mpsc;

use crate::blocking;
use crate::reads::Reads;

#[derive(Clone, Debug)]
pub(crate) struct Insert {
    pub(crate) db: Database,
    pub(crate) table: String,
    pub(crate) schema: SchemaRef,
    pub(crate) operation: InsertOp,
    pub(crate) reads: Reads,
}

/// The next batch, or `None` once the query has produced all its rows.
type Message = Option<RecordBatch>;

impl Insert {
    /// Writes the batches, and commits only on the final `None`. A query that fails or is dropped
    /// never sends it.
    fn write(self, mut messages: mpsc::Receiver<Message>) -> tablehold::Result<u64> {
        let batches =
            iter::from_fn(|| messages.blocking_recv().ok_or(Error::Interrupted).transpose());
        let transaction = self.reads.begin(&self.table)?;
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
