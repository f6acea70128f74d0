//! A scan, split into DataFusion's partitions.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::compute::{SortOptions, concat_batches};
use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::source::DataSource;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_expr::{
    EquivalenceProperties, LexOrdering, PhysicalExpr, PhysicalSortExpr,
};
use datafusion::physical_plan::common::spawn_buffered;
use datafusion::physical_plan::sorts::sort::sort_batch;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayFormatType, Partitioning};
use futures::{StreamExt, TryStreamExt, stream};
use tablehold::front_end::{PartOrder, fold_name};
use tablehold::{Scan, Snapshot, TableInfo, Version};

use crate::memory::fitted;
use crate::reads::Read;
use crate::request::Request;
use crate::snapshots::QueryId;
use crate::statistics::statistics;
use crate::{blocking, external};

/// To keep the table's order, a scan may have this many partitions more than DataFusion asked for.
const MAX_EXTRA_PARTITIONS: usize = 14;
/// How many batches a partition decodes while the plan is busy with an earlier one.
const BATCHES_AHEAD: usize = 4;

/// One table at one version, or as one transaction sees it.
#[derive(Clone, Debug)]
pub(crate) struct State {
    pub(crate) table: TableInfo,
    pub(crate) scan: Scan,
    pub(crate) version: Version,
    /// `None` in a transaction.
    pub(crate) snapshot: Option<Arc<Snapshot>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Parts {
    pub(crate) request: Request,
    state: State,
    /// Keeps the scan known to an insert of the same query.
    _read: Option<Arc<Read>>,
    scans: Vec<(Scan, PartOrder)>,
    /// The order of each partition's rows.
    order: Option<LexOrdering>,
    /// The statistics over all the partitions, and before the limit. They start with every column.
    pub(crate) statistics: Statistics,
}

impl Parts {
    pub(crate) fn plan(
        state: State,
        request: Request,
        query: Option<QueryId>,
    ) -> tablehold::Result<Parts> {
        let names = Vec::from_iter(request.schema.fields().iter().map(|it| fold_name(it.name())));
        // One thread each, as DataFusion already runs the partitions in parallel.
        let scan = request.filtered(state.scan.clone()).threads(1);
        let scan = scan.columns(request.all.fields().iter().map(|field| field.name()));
        let position = |name: &String| {
            let at = names.iter().position(|it| *it == fold_name(name))?;
            (!request.schema.field(at).data_type().is_floating()).then_some(at)
        };
        let sort_by = state.table.sort_by();
        let sorted = Vec::from_iter(sort_by.iter().map_while(position));
        let most = request.partitions + MAX_EXTRA_PARTITIONS;
        let outline = scan.outline(request.partitions, &sort_by[..sorted.len()], most)?;

        let order = sorted.into_iter().map(|at| {
            let column = Arc::new(Column::new(request.schema.field(at).name(), at));
            PhysicalSortExpr::new(column, SortOptions::new(false, false))
        });
        Ok(Parts {
            order: LexOrdering::new(order).filter(|_| outline.parts[0].1 != PartOrder::Unknown),
            statistics: statistics(&outline, &request.all, !request.filters.is_empty()),
            scans: outline.parts,
            _read: state
                .snapshot
                .clone()
                .map(|snapshot| Read::note(query, snapshot, request.clone())),
            request,
            state,
        })
    }

    fn read(&self, scan: Scan) -> Result<SendableRecordBatchStream> {
        let schema = self.request.schema.clone();
        let scan = scan.columns(schema.fields().iter().map(|field| field.name()));
        // `run` does not block: a part opens no file until its first batch is requested.
        let batches = stream::try_unfold(scan.run().map_err(external)?, |mut batches| {
            blocking(move || Ok(batches.next().transpose()?.map(|batch| (batch, batches))))
        });
        let renamed = batches.and_then(move |batch| {
            let (_, columns, rows) = batch.into_parts();
            let options = RecordBatchOptions::new().with_row_count(Some(rows));
            let renamed = RecordBatch::try_new_with_options(schema.clone(), columns, &options);
            std::future::ready(renamed.map_err(Into::into))
        });
        let schema = self.request.schema.clone();
        let renamed = Box::pin(RecordBatchStreamAdapter::new(schema.clone(), renamed));
        // Nothing is read until the plan asks, as a join may not need this side for a long time.
        let ahead = stream::once(async move { spawn_buffered(renamed, BATCHES_AHEAD) });
        Ok(Box::pin(RecordBatchStreamAdapter::new(schema, ahead.flatten())))
    }
}

impl DataSource for Parts {
    fn open(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let (Request { schema, limit, .. }, (scan, order)) =
            (self.request.clone(), self.scans[partition].clone());
        let (PartOrder::Inline, Some(order)) = (order, self.order.clone()) else {
            let rows = self.read(scan.limit(limit.map_or(u64::MAX, |rows| rows as u64)))?;
            let rows =
                rows.map_ok(move |batch| stream::iter(fitted(batch, &context))).try_flatten();
            return Ok(Box::pin(RecordBatchStreamAdapter::new(schema, rows)));
        };
        let (rows, columns) = (self.read(scan)?, schema.clone());
        let sorted = stream::once(async move {
            sort_batch(
                &concat_batches(&columns, &rows.try_collect::<Vec<_>>().await?)?,
                &order,
                limit,
            )
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(schema, sorted)))
    }

    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let Request { table, schema, filters, limit, .. } = &self.request;
        let columns =
            Vec::from_iter(schema.fields().iter().map(|it| it.name().as_str())).join(", ");
        let filters = Vec::from_iter(filters.iter().map(|it| it.0.as_str())).join(", ");
        let (version, parts) = (self.state.version, self.scans.len());
        write!(f, "tablehold={table}, version={version}, partitions={parts}, ")?;
        write!(f, "projection=[{columns}], filters=[{filters}]")?;
        if let Some(rows) = limit {
            write!(f, ", limit={rows}")?;
        }
        self.order.as_ref().map_or(Ok(()), |order| write!(f, ", output_ordering=[{order}]"))
    }

    fn output_partitioning(&self) -> Partitioning {
        Partitioning::UnknownPartitioning(self.scans.len())
    }

    fn eq_properties(&self) -> EquivalenceProperties {
        EquivalenceProperties::new_with_orderings(self.request.schema.clone(), self.order.clone())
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
