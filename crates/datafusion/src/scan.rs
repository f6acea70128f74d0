//! A scan, split into DataFusion's partitions.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::source::DataSource;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayFormatType, Partitioning};
use futures::stream;
use tablehold::{Error, Expr, Scan, Snapshot, TableInfo};

use crate::{blocking, external};

#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub(crate) table: String,
    /// The table's columns, as the query was planned for them.
    pub(crate) known: SchemaRef,
    /// The columns to read.
    pub(crate) schema: SchemaRef,
    /// Each pushed-down filter: its text as DataFusion prints it, and its translation.
    pub(crate) filters: Vec<(String, Expr)>,
    pub(crate) limit: Option<usize>,
    pub(crate) partitions: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Parts {
    request: Request,
    scans: Vec<Scan>,
    statistics: Statistics,
    snapshot: Arc<Snapshot>,
}

impl Parts {
    pub(crate) fn plan(snapshot: Arc<Snapshot>, request: Request) -> tablehold::Result<Parts> {
        let table = snapshot.table(&request.table)?;
        let found = table.schema();
        if let Some(gone) =
            request.known.fields().iter().find(|it| !found.fields()[..].contains(it))
        {
            return Err(Error::Invalid(format!(
                "the column {:?} of {:?} has changed; register the table, or plan the query, again",
                gone.name(),
                request.table
            )));
        }
        // One thread each, as DataFusion already runs the partitions in parallel.
        let scan = snapshot.scan(&request.table).threads(1);
        let scan = scan.columns(request.schema.fields().iter().map(|field| field.name()));
        let scan = request.filters.iter().fold(scan, |scan, (_, it)| scan.filter(it.clone()));
        let (scans, statistics) = (scan.split(request.partitions)?, statistics(&table, &request));
        Ok(Parts { request, scans, statistics, snapshot })
    }
}

/// The statistics of the whole scan, over all its partitions and before the limit.
fn statistics(table: &TableInfo, request: &Request) -> Statistics {
    let mut statistics = Statistics::new_unknown(&request.schema);
    let bytes: u64 = table.files().iter().map(|file| file.bytes).sum();
    let share = bytes as usize * request.schema.fields().len() / request.known.fields().len();
    statistics.num_rows = Precision::Exact(table.rows() as usize);
    statistics.total_byte_size = Precision::Inexact(share);
    for (column, field) in statistics.column_statistics.iter_mut().zip(request.schema.fields()) {
        if !field.is_nullable() {
            column.null_count = Precision::Exact(0);
        }
    }
    if request.filters.is_empty() { statistics } else { statistics.to_inexact() }
}

impl DataSource for Parts {
    fn open(&self, partition: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let limit = self.request.limit.map_or(u64::MAX, |rows| rows as u64);
        // `run` does not block: a part opens no file until its first batch is requested.
        let batches = self.scans[partition].clone().limit(limit).run().map_err(external)?;
        let stream = stream::try_unfold(batches, |mut batches| {
            blocking(move || Ok(batches.next().transpose()?.map(|batch| (batch, batches))))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.request.schema.clone(), stream)))
    }

    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let Request { table, schema, filters, limit, .. } = &self.request;
        let columns =
            Vec::from_iter(schema.fields().iter().map(|it| it.name().as_str())).join(", ");
        let filters = Vec::from_iter(filters.iter().map(|it| it.0.as_str())).join(", ");
        let (version, parts) = (self.snapshot.version(), self.scans.len());
        write!(f, "tablehold={table}, version={version}, partitions={parts}, ")?;
        write!(f, "projection=[{columns}], filters=[{filters}]")?;
        limit.map_or(Ok(()), |rows| write!(f, ", limit={rows}"))
    }

    fn output_partitioning(&self) -> Partitioning {
        Partitioning::UnknownPartitioning(self.scans.len())
    }

    fn eq_properties(&self) -> EquivalenceProperties {
        EquivalenceProperties::new(self.request.schema.clone())
    }

    fn partition_statistics(&self, partition: Option<usize>) -> Result<Arc<Statistics>> {
        let (all, parts) = (self.statistics.clone(), self.scans.len());
        let statistics = match (partition.filter(|_| parts > 1), self.request.limit) {
            (None, None) => all,
            (None, limit) => all.with_fetch(limit, 0, parts)?.to_inexact(),
            (Some(_), limit) => {
                let share = |whole: Precision<usize>| whole.map(|it| it / parts);
                let (num_rows, total_byte_size) = (share(all.num_rows), share(all.total_byte_size));
                Statistics { num_rows, total_byte_size, ..all }
                    .with_fetch(limit, 0, 1)?
                    .to_inexact()
            }
        };
        Ok(statistics.into())
    }

    fn with_fetch(&self, limit: Option<usize>) -> Option<Arc<dyn DataSource>> {
        Some(Arc::new(Parts { request: Request { limit, ..self.request.clone() }, ..self.clone() }))
    }

    fn fetch(&self) -> Option<usize> {
        self.request.limit
    }

    fn try_swapping_with_projection(
        &self,
        _: &ProjectionExprs,
    ) -> Result<Option<Arc<dyn DataSource>>> {
        Ok(None)
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }
}
