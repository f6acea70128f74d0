//! The keys of an upsert on other columns than the primary key. Two keys are equal as in SQL's
//! `IS NOT DISTINCT FROM`, so null equals null.

use std::collections::BTreeSet;

use arrow_array::{ArrayRef, BooleanArray, RecordBatch};
use arrow_buffer::BooleanBuffer;
use arrow_row::{RowConverter, Rows, SortField};
use foldhash::HashSet;
use tablehold_expr::{Expr, Scalar, col, in_sql_order, lit};
use tablehold_ingest::bad_row;
use tablehold_manifest::Column;

use crate::common::{Error, Result};

/// A column with more values than this is summarised by its lowest and highest values.
const MAX_LISTED_VALUES: usize = 32;

pub(crate) struct UpsertKeys {
    /// The key columns. None of them has a nested type.
    pub(super) columns: Vec<Column>,
    converter: RowConverter,
    keys: HashSet<Box<[u8]>>,
    outlines: Vec<Outline>,
}

/// A summary of one key column's values, for pruning.
#[derive(Default)]
struct Outline {
    has_null: bool,
    /// All the values or, once `is_range` is set, a few that include the lowest and the highest.
    values: BTreeSet<Scalar>,
    is_range: bool,
}

impl UpsertKeys {
    pub(crate) fn new(columns: Vec<Column>) -> Result<UpsertKeys> {
        let fields = columns.iter().map(|column| SortField::new(column.data_type.clone()));
        Ok(UpsertKeys {
            converter: RowConverter::new(fields.collect()).map_err(Error::invalid)?,
            keys: HashSet::default(),
            outlines: columns.iter().map(|_| Outline::default()).collect(),
            columns,
        })
    }

    /// Adds a key for each row, and fails on a duplicate.
    pub(crate) fn add(&mut self, keys: &RecordBatch) -> Result<()> {
        for (row, key) in self.encode(keys.columns())?.iter().enumerate() {
            if !self.keys.insert(key.data().into()) {
                return Err(bad_row(keys, row, "repeats the key of another in the upsert").into());
            }
            let values = keys.columns().iter().filter_map(|array| Scalar::from_array(array, row));
            self.outlines.iter_mut().zip(values).for_each(|(outline, value)| outline.add(value));
        }
        Ok(())
    }

    pub(crate) fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// Each key, as bytes that are equal only for equal keys of these columns.
    pub(crate) fn encoded(&self) -> impl Iterator<Item = &[u8]> {
        self.keys.iter().map(|key| &**key)
    }

    /// For each row, whether it has one of the keys.
    pub(super) fn contains(&self, arrays: &[ArrayRef]) -> Result<BooleanArray> {
        let rows = self.encode(arrays)?;
        let is_held = |row| self.keys.contains(rows.row(row).data());
        Ok(BooleanBuffer::collect_bool(rows.num_rows(), is_held).into())
    }

    /// A condition that every key meets, by which files and row groups can be ruled out.
    pub(super) fn outline(&self) -> Expr {
        let parts = self.columns.iter().zip(&self.outlines);
        parts.fold(lit(true), |all, (column, outline)| all.and(outline.condition(&column.name)))
    }

    /// The key of each row, in the form that [`encoded`](Self::encoded) has.
    pub(crate) fn encode(&self, arrays: &[ArrayRef]) -> Result<Rows> {
        let arrays: Vec<_> = arrays.iter().map(in_sql_order).collect();
        self.converter.convert_columns(&arrays).map_err(Error::invalid)
    }
}

impl Outline {
    fn add(&mut self, value: Scalar) {
        if value == Scalar::Null {
            self.has_null = true;
        } else if self.values.insert(value) && self.values.len() > MAX_LISTED_VALUES {
            self.values =
                [self.values.pop_first(), self.values.pop_last()].into_iter().flatten().collect();
            self.is_range = true;
        }
    }

    fn condition(&self, name: &str) -> Expr {
        let values = match (self.values.first(), self.values.last()) {
            (Some(low), Some(high)) if self.is_range => {
                col(name).between(low.clone(), high.clone())
            }
            _ => col(name).is_in(self.values.iter().cloned()),
        };
        if self.has_null { values.or(col(name).is_null()) } else { values }
    }
}
