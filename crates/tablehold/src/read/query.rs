//! Saying which rows to read.

use std::collections::BTreeMap;
use std::sync::Arc;

use tablehold_manifest::{Column, Definition, Place, RowIds, ShardId, Table};

use super::prune::TableFilter;
use super::reading::Reading;
use super::{Keys, units};
use crate::store::Site;
use crate::workers::cores;
use crate::{Expr, Result};

/// A test of rows, bound to one definition. The default passes them all.
#[derive(Default)]
pub(crate) struct Selection {
    pub(super) filter: Option<TableFilter>,
    pub(super) keys: Option<Keys>,
    pub(super) shard: Option<ShardId>,
}

impl Selection {
    /// The rows for which `condition` is true.
    pub(crate) fn matching(condition: &Expr, table: &Definition) -> Result<Arc<Selection>> {
        let filter = Some(TableFilter::new(condition, table, true)?);
        Ok(Arc::new(Selection { filter, ..Selection::default() }))
    }

    /// The columns that its filter reads.
    pub(crate) fn columns(&self) -> &[Column] {
        self.filter.as_ref().map_or(&[], |filter| &filter.columns)
    }

    /// The rows that have one of `keys`.
    pub(crate) fn keyed(keys: Keys, table: &Definition) -> Result<Arc<Selection>> {
        let filter = Some(TableFilter::new(&keys.outline(), table, true)?);
        Ok(Arc::new(Selection { filter, keys: Some(keys), shard: None }))
    }
}

/// A read of one table's live rows.
pub(crate) struct Query<'a> {
    pub(crate) site: Site,
    pub(crate) table: &'a Table,
    pub(crate) columns: Vec<Column>,
    pub(crate) selection: Arc<Selection>,
    /// The only rows to consider.
    pub(crate) among: Option<RowIds>,
    /// Whether to say where each row is. If so, rows come one place after another.
    pub(crate) locates: bool,
    pub(crate) threads: usize,
    /// The reading may end once it has given this many rows.
    pub(crate) enough: u64,
}

impl<'a> Query<'a> {
    /// Locates every row, and reads no column.
    pub(crate) fn new(site: impl Into<Site>, table: &'a Table) -> Query<'a> {
        Query {
            site: site.into(),
            table,
            columns: Vec::new(),
            selection: Arc::default(),
            among: None,
            locates: true,
            threads: cores(),
            enough: u64::MAX,
        }
    }

    pub(crate) fn select(self, selection: &Arc<Selection>) -> Self {
        Query { selection: selection.clone(), ..self }
    }

    pub(crate) fn run(self) -> Reading {
        let chosen = units::choose(&self);
        Reading::new(self, chosen)
    }

    /// The IDs of the rows in each place.
    pub(crate) fn locate(self) -> Result<BTreeMap<Place, RowIds>> {
        let mut located = BTreeMap::<_, RowIds>::new();
        for found in self.run() {
            let found = found?;
            *located.entry(found.place).or_default() |= found.ids;
        }
        Ok(located)
    }

    pub(crate) fn ids(self) -> Result<RowIds> {
        self.run().try_fold(RowIds::new(), |all, found| Ok(all | found?.ids))
    }

    /// The ID of any one of the rows.
    pub(crate) fn any(self) -> Result<Option<u64>> {
        Ok(self.run().next().transpose()?.and_then(|found| found.ids.min()))
    }
}
