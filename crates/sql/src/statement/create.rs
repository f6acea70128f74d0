//! `CREATE TABLE`, with its columns or from a query.

use std::iter;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{Field, Schema};
use datafusion::sql::sqlparser::ast::helpers::stmt_create_table::CreateTableBuilder;
use datafusion::sql::sqlparser::ast::{
    ColumnDef, ColumnOption, CreateTable, CreateTableOptions, Expr, SqlOption, TableConstraint,
};
use tablehold::front_end::{Request, Setting};
use tablehold::{SaveMode, Writer};

use super::done::{Action, Done};
use super::insert::{save, save_query};
use crate::error::{Error, Result};
use crate::query::{Context, field_of, new_column, table_name};

/// The options of a new table that SQL writes in its own way.
const HAVE_CLAUSES: [&str; 4] = ["schema", "primary_key", "sort_by", "partition_by"];

pub(super) fn create(context: &Context, create: CreateTable) -> Result<Done> {
    check_clauses(&create)?;
    let name = table_name(&create.name);
    match context.transaction.definition(&name) {
        Ok(_) if create.if_not_exists => {
            return Ok(Done { skipped: true, ..Done::of_table(Action::Create, &name, 0) });
        }
        Ok(_) if !create.or_replace => {
            return Err(Error::invalid(format!(
                "the table {name:?} already exists; use IF NOT EXISTS or OR REPLACE"
            )));
        }
        Ok(_) | Err(tablehold::Error::NoSuchTable(_)) => {}
        Err(error) => return Err(error.into()),
    }
    let mode = if create.or_replace { SaveMode::Overwrite } else { SaveMode::Error };
    let writer = context.transaction.write(&name).mode(mode).memory(context.engine.write_bytes);
    let (writer, columns) = define(writer, &create)?;
    let result = match create.query {
        Some(query) if columns.is_empty() => {
            let plan = context.plan(*query)?;
            let batches = context.batches(&plan)?;
            let columns = plan.names.iter().zip(batches.schema.fields());
            let columns = columns.map(|(name, field)| new_column(name, field.data_type()));
            let columns = Arc::new(Schema::new(columns.collect::<Result<Vec<_>>>()?));
            save(writer.schema(columns.clone()), batches, &columns)?
        }
        Some(query) => {
            let columns = Arc::new(Schema::new(columns));
            save_query(context, writer.schema(columns.clone()), *query, &columns)?
        }
        None => writer.schema(Arc::new(Schema::new(columns))).save(iter::empty::<RecordBatch>())?,
    };
    Ok(Done::of_write(Action::Create, &name, result))
}

/// A column, and whether it is the primary key.
pub(super) fn column_of(column: &ColumnDef) -> Result<(Field, bool)> {
    let (mut field, mut is_key) = (field_of(&column.name.value, &column.data_type)?, false);
    for option in &column.options {
        match &option.option {
            ColumnOption::Null => {}
            ColumnOption::NotNull => field.set_nullable(false),
            ColumnOption::PrimaryKey(_) => is_key = true,
            other => return Err(Error::unsupported(format!("{other} in a column"))),
        }
    }
    Ok((field, is_key))
}

/// The columns of a `PRIMARY KEY`, which is the only constraint that a table can have.
pub(super) fn key_of(constraint: &TableConstraint) -> Result<Vec<String>> {
    match constraint {
        TableConstraint::PrimaryKey(key) => names(key.columns.iter().map(|it| &it.column.expr)),
        other => Err(Error::unsupported(other)),
    }
}

/// Gives the writer the table's key and layout, and returns the declared columns.
fn define<'a>(writer: Writer<'a>, create: &CreateTable) -> Result<(Writer<'a>, Vec<Field>)> {
    let mut writer = Request::write(writer, &settings(&create.table_options)?)?.writer;
    let mut keys = create.constraints.iter().map(key_of).collect::<Result<Vec<_>>>()?;
    let mut columns = Vec::new();
    for column in &create.columns {
        let (field, is_key) = column_of(column)?;
        if is_key {
            keys.push(vec![field.name().clone()]);
        }
        columns.push(field);
    }
    if let Some(key) = &create.primary_key {
        keys.push(names([&**key])?);
    }
    match &keys[..] {
        [] => {}
        [key] => writer = writer.primary_key(key),
        _ => return Err(Error::invalid("a table has one primary key; write PRIMARY KEY (a, b)")),
    }
    if let Some(order) = &create.order_by {
        writer = writer.sort_by(names(order)?);
    }
    if let Some(columns) = &create.partition_by {
        writer = writer.partition_by(names([&**columns])?);
    }
    Ok((writer, columns))
}

/// The options in `WITH (shards = 4)`, which are those of the command `create`.
fn settings(options: &CreateTableOptions) -> Result<Vec<Setting>> {
    let options = match options {
        CreateTableOptions::None => return Ok(Vec::new()),
        CreateTableOptions::With(options) => options,
        other => return Err(Error::unsupported(other)),
    };
    let setting = |option: &SqlOption| {
        let SqlOption::KeyValue { key, value: Expr::Value(value) } = option else {
            return Err(Error::invalid(format!("write {option} as name = 'value'")));
        };
        let text = value.value.clone().into_string().unwrap_or_else(|| value.to_string());
        let setting = Setting::of_strings(&key.value, &text)?;
        match setting.name.spec.is_for_new_tables()
            && !HAVE_CLAUSES.contains(&setting.name.spec.name)
        {
            true => Ok(setting),
            false => Err(Error::unsupported(format!("the option {key} in CREATE TABLE"))),
        }
    };
    options.iter().map(setting).collect()
}

/// The names in `a`, `(a)` or `(a, b)`.
fn names<'a>(columns: impl IntoIterator<Item = &'a Expr>) -> Result<Vec<String>> {
    let mut all = Vec::new();
    for column in columns {
        match column {
            Expr::Identifier(name) => all.push(name.value.clone()),
            Expr::Nested(column) => all.extend(names([&**column])?),
            Expr::Tuple(columns) => all.extend(names(columns.iter())?),
            other => return Err(Error::invalid(format!("{other} is not the name of a column"))),
        }
    }
    Ok(all)
}

/// Fails if the statement has any clause beyond those that [`create`] reads.
fn check_clauses(create: &CreateTable) -> Result<()> {
    let others = CreateTable {
        or_replace: false,
        if_not_exists: false,
        columns: Vec::new(),
        constraints: Vec::new(),
        table_options: CreateTableOptions::None,
        query: None,
        primary_key: None,
        order_by: None,
        partition_by: None,
        ..create.clone()
    };
    if others != CreateTableBuilder::new(create.name.clone()).build() {
        return Err(Error::unsupported(others));
    }
    Error::refuse([(create.or_replace && create.if_not_exists, "OR REPLACE with IF NOT EXISTS")])
}
