//! A database as a catalog.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{CatalogProvider, SchemaProvider, TableProvider};
use datafusion::error::Result;
use tablehold::{Database, Error};

use crate::snapshots::Snapshots;
use crate::{Table, blocking};

/// The name of DataFusion's default schema.
const SCHEMA: &str = "public";

/// All the tables of a database, those created later included, in the one schema `public`.
///
/// It can also be registered as a schema of another catalog.
#[derive(Clone, Debug)]
pub struct Catalog(Arc<Snapshots>);

impl Catalog {
    /// The catalog of a database.
    pub fn new(db: &Database) -> Catalog {
        Catalog(Snapshots::of(db))
    }
}

impl CatalogProvider for Catalog {
    fn schema_names(&self) -> Vec<String> {
        vec![SCHEMA.to_owned()]
    }

    fn schema(&self, name: &str) -> Option<Arc<dyn SchemaProvider>> {
        (name == SCHEMA).then(|| Arc::new(self.clone()) as _)
    }
}

#[async_trait]
impl SchemaProvider for Catalog {
    /// DataFusion allows no error here, so a database that cannot be read lists no tables.
    fn table_names(&self) -> Vec<String> {
        let tables = self.0.db().snapshot().map(|snapshot| snapshot.tables());
        tables.iter().flatten().map(|table| table.name().to_owned()).collect()
    }

    async fn table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        let (snapshots, name) = (self.0.clone(), name.to_owned());
        blocking(move || match Table::find(snapshots, &name) {
            Err(Error::NoSuchTable(_)) => Ok(None),
            table => Ok(Some(Arc::new(table?) as _)),
        })
        .await
    }

    fn table_exist(&self, name: &str) -> bool {
        self.0.db().snapshot().is_ok_and(|snapshot| snapshot.table(name).is_ok())
    }
}
