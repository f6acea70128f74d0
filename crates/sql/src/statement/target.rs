//! The table that a statement changes, and the columns that it names there.

use std::sync::Arc;

use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::sql::sqlparser::ast::{
    Assignment, AssignmentTarget, Expr, Ident, ObjectName, TableFactor,
};
use tablehold::front_end::{ROW_ID, fold_name, list_names};
use tablehold::{TableInfo, Transaction};

use crate::error::{Error, Result};
use crate::query::{table_name, with_addresses};
use crate::tree;

pub(super) struct Target {
    pub(super) table: String,
    pub(super) schema: SchemaRef,
    /// What the statement calls the table.
    pub(super) alias: Ident,
}

/// The values to give to some columns, each by the column's position.
pub(super) type Values = Vec<(usize, Expr)>;

impl Target {
    /// Finds the table, and rewrites `factor` to show its rows' addresses.
    pub(super) fn new(transaction: &Transaction, factor: &mut TableFactor) -> Result<Target> {
        let TableFactor::Table { name, alias, args: None, version: None, .. } = factor else {
            return Err(Error::invalid(format!("{factor} is not a table that can be changed")));
        };
        Error::refuse([(
            alias.as_ref().is_some_and(|it| !it.columns.is_empty()),
            "renaming the target's columns",
        )])?;
        let table = transaction.definition(&table_name(name))?;
        *name = with_addresses(table.name());
        let alias = alias.as_ref().map_or_else(|| tree::name(table.name()), |it| it.name.clone());
        Ok(Target { table: table.name().to_owned(), schema: writable(&table), alias })
    }

    pub(super) fn column(&self, name: &str) -> Expr {
        tree::column(&self.alias, name)
    }

    /// What `SET` assigns.
    pub(super) fn assigned(&self, assignments: Vec<Assignment>) -> Result<Values> {
        let (mut names, mut values) = (Vec::new(), Vec::new());
        for Assignment { target, value } in assignments {
            match (target, value) {
                (AssignmentTarget::ColumnName(name), value) => {
                    names.push(self.unqualified(name));
                    values.push(value);
                }
                (AssignmentTarget::Tuple(some), Expr::Tuple(row)) if some.len() == row.len() => {
                    names.extend(some);
                    values.extend(row);
                }
                _ => {
                    return Err(Error::invalid(
                        "write SET (a, b) = (1, 2), with a value for each column",
                    ));
                }
            }
        }
        self.paired(&names, values)
    }

    /// Pairs the columns that are named, or else all of them, with values.
    pub(super) fn paired(&self, names: &[ObjectName], values: Vec<Expr>) -> Result<Values> {
        let positions = positions_of(&self.schema, names)?;
        check_width(positions.len(), values.len())?;
        Ok(positions.into_iter().zip(values).collect())
    }

    /// Takes the table's own name off `table.column`.
    fn unqualified(&self, mut name: ObjectName) -> ObjectName {
        let is_alias = |it: &Ident| fold_name(&it.value) == fold_name(&self.alias.value);
        if name.0.len() == 2 && name.0[0].as_ident().is_some_and(is_alias) {
            name.0.remove(0);
        }
        name
    }
}

/// The columns that a statement can give values to, which `_row_id` is not.
pub(super) fn writable(table: &TableInfo) -> SchemaRef {
    let fields = table.schema().fields().clone();
    Arc::new(Schema::new(Vec::from_iter(fields.iter().filter(|it| it.name() != ROW_ID).cloned())))
}

pub(super) fn check_width(columns: usize, values: usize) -> Result<()> {
    if columns != values {
        return Err(Error::invalid(format!("a row needs {columns} values, and has {values}")));
    }
    Ok(())
}

/// The positions of the named columns, or of all the columns if none is named.
pub(super) fn positions_of(schema: &Schema, names: &[ObjectName]) -> Result<Vec<usize>> {
    if names.is_empty() {
        return Ok((0..schema.fields().len()).collect());
    }
    let mut positions = Vec::new();
    for name in names.iter().map(table_name) {
        let position = position_of(schema, &name)?;
        if positions.contains(&position) {
            return Err(Error::invalid(format!("the column {name:?} is given two values")));
        }
        positions.push(position);
    }
    Ok(positions)
}

pub(super) fn position_of(schema: &Schema, name: &str) -> Result<usize> {
    let (names, folded) = (|| schema.fields().iter().map(|it| it.name().as_str()), fold_name(name));
    names().position(|it| fold_name(it) == folded).ok_or_else(|| {
        Error::invalid(format!(
            "there is no column {name:?}; the table has {}",
            list_names(names())
        ))
    })
}
