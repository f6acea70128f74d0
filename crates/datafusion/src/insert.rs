//! `INSERT INTO` and `INSERT OVERWRITE`: a query's rows, fed to one write.

use std::sync::Arc;
use std::{fmt, iter};

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::datasource::sink::DataSink;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::{DisplayAs, DisplayFormatType};
use futures::TryStreamExt;
use tablehold::{Database, Error, SaveMode, lit};
use tokio::sync::mpsc;

use crate::blocking;

#[derive(Clone, Debug)]
pub(crate) struct Insert {
    pub(crate) db: Database,
    pub(crate) table: String,
    pub(crate) schema: SchemaRef,
    pub(crate) overwrites: bool,
}

/// The next batch, or `None` for the end of them.
type Message = Option<RecordBatch>;

impl Insert {
    /// Commits only at the end message. If the query fails or is dropped, there is none.
    fn write(self, mut messages: mpsc::Receiver<Message>) -> tablehold::Result<u64> {
        let batches =
            iter::from_fn(|| messages.blocking_recv().ok_or(Error::Interrupted).transpose());
        let writer = self.db.write(&self.table).schema(self.schema.clone()).mode(SaveMode::Append);
        // SQL's overwrite replaces the rows alone, where ours would reset the layout too.
        let writer = if self.overwrites { writer.replace_where(lit(true)) } else { writer };
        Ok(writer.save(batches)?.rows)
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
            // A send fails if the write has, and then that has the error.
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
        write!(f, "tablehold={}, overwrite={}", self.table, self.overwrites)
    }
}
