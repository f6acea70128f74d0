//! `ALTER TABLE`.

use datafusion::arrow::datatypes::Schema;
use datafusion::sql::sqlparser::ast::{
    AlterColumnOperation, AlterTable, AlterTableOperation as Operation, RenameTableNameKind,
};
use tablehold::{Alter, TableInfo};

use super::create::{column_of, key_of};
use super::done::{Action, Done};
use super::target::position_of;
use crate::error::{Error, Result};
use crate::query::{field_of, table_name};

/// Runs the statement with a database's or a transaction's ways to find and to alter a table.
pub(super) fn alter(
    statement: AlterTable,
    find: impl FnOnce(&str) -> tablehold::Result<TableInfo>,
    start: impl FnOnce(&str) -> Alter,
) -> Result<Done> {
    let name = table_name(&statement.name);
    let table = match find(&name) {
        Err(tablehold::Error::NoSuchTable(_)) if statement.if_exists => {
            return Ok(Done { skipped: true, ..Done::of_table(Action::Alter, &name, 0) });
        }
        table => table?,
    };
    let mut alter = start(&name);
    for operation in &statement.operations {
        alter = add_step(alter, operation, &table)?;
    }
    let result = alter.run()?;
    Ok(Done { version: Some(result.version), ..Done::of_write(Action::Alter, &name, result) })
}

fn add_step(alter: Alter, operation: &Operation, table: &TableInfo) -> Result<Alter> {
    let has = |column: &str| position_of(&table.schema(), column).is_ok();
    Ok(match operation {
        Operation::AddColumn { if_not_exists: true, column_def, .. }
            if has(&column_def.name.value) =>
        {
            alter
        }
        Operation::AddColumn { column_def, column_position: None, .. } => {
            let (column, is_key) = column_of(column_def)?;
            let alter = alter.add_columns(&Schema::new(vec![column]));
            if is_key { alter.primary_key([&column_def.name.value]) } else { alter }
        }
        Operation::DropColumn { column_names, if_exists, .. } => {
            let names = column_names.iter().filter(|name| !if_exists || has(&name.value));
            names.fold(alter, |alter, name| alter.drop_column(&name.value))
        }
        Operation::RenameColumn { old_column_name, new_column_name } => {
            alter.rename_column(&old_column_name.value, &new_column_name.value)
        }
        Operation::RenameTable {
            table_name: RenameTableNameKind::To(name) | RenameTableNameKind::As(name),
        } => alter.rename_table(table_name(name)),
        Operation::AlterColumn {
            column_name,
            op: AlterColumnOperation::SetDataType { data_type, using: None, .. },
        } => {
            let wider = field_of(&column_name.value, data_type)?;
            alter.widen_column(&column_name.value, wider.data_type().clone())
        }
        Operation::AddConstraint { constraint, not_valid: false } => {
            if !table.primary_key().is_empty() {
                return Err(Error::invalid("the table has a primary key; DROP PRIMARY KEY first"));
            }
            alter.primary_key(key_of(constraint)?)
        }
        Operation::DropPrimaryKey { .. } => alter.primary_key(Vec::<String>::new()),
        other => return Err(Error::unsupported(other)),
    })
}
