//! The new value of a column, as in SQL's `SET`.

use arrow_array::ArrayRef;
use arrow_schema::{DataType, Schema};

use super::bind::Binder;
use super::evaluate::Rows;
use super::{Bound, Expr, Result};

/// An expression over the rows of one schema, bound to give a column its values.
#[derive(Clone, Debug)]
pub struct Formula {
    root: Bound,
    /// The positions in the schema of the columns that it reads.
    columns: Vec<usize>,
}

impl Formula {
    /// Binds `value` for a column of the stored type `target`.
    pub fn new(value: &Expr, schema: &Schema, target: &DataType) -> Result<Formula> {
        let mut binder = Binder { schema, columns: Vec::new() };
        Ok(Formula { root: binder.value_for(&value.0, target)?, columns: binder.columns })
    }

    /// Evaluates the formula for `rows` rows, given all the columns of the schema.
    ///
    /// A numeric result has the type that it was computed in, which may be wider than the target.
    pub fn evaluate(&self, all: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        let columns: Vec<_> = self.columns.iter().map(|at| all[*at].clone()).collect();
        Rows { columns: &columns, rows }.array(&self.root)
    }
}
