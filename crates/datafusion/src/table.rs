//! One table, as DataFusion plans with it.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{Fields, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{DFSchema, not_impl_err};
use datafusion::datasource::sink::DataSinkExec;
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::Result;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use tablehold::{Database, Error, Scan, TableInfo, Version};

use crate::blocking;
use crate::filter::{Translation, translate};
use crate::insert::Insert;
use crate::reads::Reads;
use crate::request::Request;
use crate::scan::{Parts, State};
use crate::snapshots::{QueryId, Snapshots};
use crate::statistics::{after_filter, of_projection};

/// One table. Each query reads the latest rows, but with the columns that the table had when this
/// provider was created.
#[derive(Clone, Debug)]
pub struct Table {
    origin: Origin,
    name: String,
    schema: SchemaRef,
    /// The columns that a pushed-down filter can read.
    stored: Fields,
}

#[derive(Clone, Debug)]
enum Origin {
    Latest(Arc<Snapshots>),
    Fixed(Box<State>),
}

impl Table {
    /// The table of this name, ignoring case.
    pub fn new(db: &Database, name: &str) -> tablehold::Result<Table> {
        Table::find(Snapshots::of(db), name)
    }

    /// A table that can only be read, through a scan of a transaction at `version`. `schema` has
    /// the table's columns, with names in any case, and then any that the scan adds.
    #[doc(hidden)]
    pub fn of_scan(table: TableInfo, scan: Scan, version: Version, schema: SchemaRef) -> Table {
        let (name, stored) = (table.name().to_owned(), table.schema().fields().len());
        let origin = Origin::Fixed(State { table, scan, version, snapshot: None }.into());
        Table { origin, name, stored: schema.fields()[..stored].into(), schema }
    }

    pub(crate) fn find(snapshots: Arc<Snapshots>, name: &str) -> tablehold::Result<Table> {
        let table = snapshots.db().snapshot()?.table(name)?;
        let (name, schema) = (table.name().to_owned(), table.schema());
        Ok(Table {
            origin: Origin::Latest(snapshots),
            name,
            stored: schema.fields().clone(),
            schema,
        })
    }

    /// The table as a query is to see it.
    fn state(&self, query: Option<QueryId>) -> tablehold::Result<State> {
        let snapshot = match &self.origin {
            Origin::Fixed(state) => return Ok(State::clone(state)),
            Origin::Latest(snapshots) => snapshots.for_query(query)?,
        };
        let table = snapshot.table(&self.name)?;
        let found = table.schema();
        if let Some(gone) = self.stored.iter().find(|it| !found.fields()[..].contains(it)) {
            return Err(Error::Invalid(format!(
                "the column {:?} of {:?} has changed; register the table, or plan the query, again",
                gone.name(),
                self.name
            )));
        }
        let (scan, version) = (snapshot.scan(&self.name), snapshot.version());
        Ok(State { table, scan, version, snapshot: Some(snapshot) })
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
        let support = |filter: &&Expr| match translate(filter, &self.stored) {
            Some(Translation::Exact(_)) => TableProviderFilterPushDown::Exact,
            Some(Translation::Loose(_)) => TableProviderFilterPushDown::Inexact,
            None => TableProviderFilterPushDown::Unsupported,
        };
        Ok(filters.iter().map(support).collect())
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let all = || Ok(self.schema.clone());
        let pushed = filters.iter().filter_map(|filter| {
            let (Translation::Exact(own) | Translation::Loose(own)) =
                translate(filter, &self.stored)?;
            Some((filter.to_string(), own))
        });
        let request = Request {
            table: self.name.clone(),
            all: self.schema.clone(),
            schema: projection
                .map_or_else(all, |columns| self.schema.project(columns).map(Arc::new))?,
            filters: pushed.collect(),
            limit,
            partitions: session.config().target_partitions(),
        };
        let (table, query) = (self.clone(), QueryId::of(session));
        let mut parts =
            blocking(move || Parts::plan(table.state(query.clone())?, request, query)).await?;
        // DataFusion no longer sees the filters that are exact, so their effect is estimated here.
        let is_exact =
            |it: &&Expr| matches!(translate(it, &self.stored), Some(Translation::Exact(_)));
        if let Some(filter) = conjunction(filters.iter().filter(is_exact).cloned()) {
            let schema = DFSchema::try_from(self.schema.clone())?;
            let filter = session.create_physical_expr(filter, &schema)?;
            parts.statistics = after_filter(parts.statistics, &self.schema, filter)?;
        }
        parts.statistics = of_projection(parts.statistics, projection, &parts.request.schema);
        Ok(DataSourceExec::from_data_source(parts))
    }

    async fn insert_into(
        &self,
        session: &dyn Session,
        input: Arc<dyn ExecutionPlan>,
        operation: InsertOp,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let Origin::Latest(snapshots) = &self.origin else {
            return not_impl_err!("the table {:?} can only be read here", self.name);
        };
        let insert = Insert {
            db: snapshots.db().clone(),
            table: self.name.clone(),
            schema: self.schema.clone(),
            operation,
            reads: Reads::of(QueryId::of(session), snapshots.db()),
        };
        Ok(Arc::new(DataSinkExec::new(input, Arc::new(insert), None)))
    }
}
