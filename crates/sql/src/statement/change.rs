//! `UPDATE` and `DELETE`.

use datafusion::sql::sqlparser::ast::{Delete, FromTable, Update, UpdateTableFromKind, With};
use tablehold::lit;

use super::done::{Action, Done};
use super::edits::{Clause, Effect, RowSource, edit};
use super::target::Target;
use crate::error::{Error, Result};
use crate::query::Context;

pub(super) fn update(context: &Context, mut update: Update, with: Option<With>) -> Result<Done> {
    Error::refuse([
        (update.returning.is_some() || update.output.is_some(), "RETURNING"),
        (update.limit.is_some() || !update.order_by.is_empty(), "UPDATE with ORDER BY or LIMIT"),
        (update.or.is_some(), "UPDATE OR"),
        (!update.table.joins.is_empty(), "JOIN before SET, in place of UPDATE ... FROM,"),
    ])?;
    let target = Target::new(context.transaction, &mut update.table.relation)?;
    let effect = Effect::Update(target.assigned(update.assignments)?);
    let mut from = vec![update.table];
    if let Some(UpdateTableFromKind::BeforeSet(more) | UpdateTableFromKind::AfterSet(more)) =
        update.from
    {
        from.extend(more);
    }
    let source = RowSource { with, from, selection: update.selection, is_distinct: false };
    let rows = edit(context, &target, source, vec![Clause { condition: None, effect }])?;
    Ok(Done::of_table(Action::Update, &target.table, rows))
}

pub(super) fn delete(context: &Context, delete: Delete, with: Option<With>) -> Result<Done> {
    let (FromTable::WithFromKeyword(mut from) | FromTable::WithoutKeyword(mut from)) = delete.from;
    let has_one_table =
        delete.tables.is_empty() && matches!(&from[..], [it] if it.joins.is_empty());
    Error::refuse([
        (delete.returning.is_some() || delete.output.is_some(), "RETURNING"),
        (delete.limit.is_some() || !delete.order_by.is_empty(), "DELETE with ORDER BY or LIMIT"),
        (!has_one_table, "DELETE from a join, in place of DELETE ... USING,"),
    ])?;
    let target = Target::new(context.transaction, &mut from[0].relation)?;
    let rows = if delete.selection.is_none() && delete.using.is_none() {
        context.transaction.delete(&target.table, lit(true))?.deleted
    } else {
        // A row that matches several rows of another table is deleted once.
        let is_distinct = delete.using.is_some();
        from.extend(delete.using.into_iter().flatten());
        let source = RowSource { with, from, selection: delete.selection, is_distinct };
        edit(context, &target, source, vec![Clause { condition: None, effect: Effect::Delete }])?
    };
    Ok(Done::of_table(Action::Delete, &target.table, rows))
}
