//! Which rows a query wants.

use std::sync::Arc;

use tablehold_expr::Expr;
use tablehold_manifest::{Column, Definition, ShardId};

use super::keys::Keys;
use super::prune::TableFilter;
use crate::common::Result;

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

    /// The rows of a scan. With `prunes` off, the filter skips no file or row group.
    pub(crate) fn of_scan(
        condition: Option<&Expr>,
        shard: Option<ShardId>,
        prunes: bool,
        table: &Definition,
    ) -> Result<Selection> {
        let shard = shard.map(|shard| table.shard(shard)).transpose()?;
        let filter = condition.map(|it| TableFilter::new(it, table, prunes)).transpose()?;
        Ok(Selection { filter, keys: None, shard })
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
