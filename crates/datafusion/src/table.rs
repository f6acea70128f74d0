//! One table, as DataFusion plans with it.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::not_impl_err;
use datafusion::datasource::sink::DataSinkExec;
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::Result;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use tablehold::Database;

use crate::blocking;
use crate::filter::translate;
use crate::insert::Insert;
use crate::scan::{Parts, Request};
use crate::snapshots::{QueryId, Snapshots};

/// One table. Each query reads the latest rows, but with the columns that the table had when this
/// provider was created.
#[derive(Debug)]
pub struct Table {
    snapshots: Arc<Snapshots>,
    name: String,
    schema: SchemaRef,
}

impl Table {
    /// The table of this name, ignoring case.
    pub fn new(db: &Database, name: &str) -> tablehold::Result<Table> {
        Table::find(Snapshots::of(db), name)
    }

    pub(crate) fn find(snapshots: Arc<Snapshots>, name: &str) -> tablehold::Result<Table> {
        let table = snapshots.db().snapshot()?.table(name)?;
        Ok(Table { snapshots, name: table.name().to_owned(), schema: table.schema() })
    }
}

#[async_trait]
impl TableProvider for Table {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        let support = |filter: &&Expr| match translate(filter, &self.schema) {
            Some(_) => TableProviderFilterPushDown::Exact,
            None => TableProviderFilterPushDown::Unsupported,
        };
        Ok(filters.iter().map(support).collect())
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let all = || Ok(self.schema.clone());
        let request = Request {
            table: self.name.clone(),
            known: self.schema.clone(),
            schema: projection
                .map_or_else(all, |columns| self.schema.project(columns).map(Arc::new))?,
            filters: filters
                .iter()
                .filter_map(|it| Some((it.to_string(), translate(it, &self.schema)?)))
                .collect(),
            limit,
            partitions: state.config().target_partitions(),
        };
        let (snapshots, query) = (self.snapshots.clone(), QueryId::of(state));
        let parts = blocking(move || Parts::plan(snapshots.for_query(query)?, request)).await?;
        Ok(DataSourceExec::from_data_source(parts))
    }

    async fn insert_into(
        &self,
        _: &dyn Session,
        input: Arc<dyn ExecutionPlan>,
        operation: InsertOp,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        if operation == InsertOp::Replace {
            return not_impl_err!("REPLACE INTO needs a key, which a tablehold table lacks");
        }
        let insert = Insert {
            db: self.snapshots.db().clone(),
            table: self.name.clone(),
            schema: self.schema.clone(),
            overwrites: operation == InsertOp::Overwrite,
        };
        Ok(Arc::new(DataSinkExec::new(input, Arc::new(insert), None)))
    }
}
