//! `MERGE`: a join of the target and the source, in which each row takes the first clause that fits.

use datafusion::sql::sqlparser::ast::{
    Expr, Ident, Join, JoinConstraint, JoinOperator, Merge, MergeAction, MergeClause,
    MergeClauseKind as Kind, MergeInsertExpr, MergeInsertKind, MergeUpdateExpr, MergeUpdateKind,
    SelectItem, TableAlias, TableFactor, TableWithJoins, Value, WildcardAdditionalOptions, With,
};
use tablehold::front_end::ADDRESS_ROW;

use super::done::{Action, Done};
use super::edits::{Clause, Effect, RowSource, edit};
use super::target::{Target, Values};
use crate::error::{Error, Result};
use crate::query::{Context, table_name};
use crate::tree;

/// A column that the source is given. After an outer join it is null where no source row matched.
const IN_SOURCE: &str = "~in source";

pub(super) fn merge(context: &Context, mut merge: Merge, with: Option<With>) -> Result<Done> {
    Error::refuse([(merge.output.is_some(), "RETURNING")])?;
    if merge.clauses.is_empty() {
        return Err(Error::invalid("MERGE needs a WHEN clause"));
    }
    let target = Target::new(context.transaction, &mut merge.table)?;
    let has = |kinds: &[Kind]| merge.clauses.iter().any(|it| kinds.contains(&it.clause_kind));
    let has_new = has(&[Kind::NotMatched, Kind::NotMatchedByTarget]);
    let has_missing = has(&[Kind::NotMatchedBySource]);
    let join = match (has_missing, has_new) {
        (false, false) => JoinOperator::Inner,
        (false, true) => JoinOperator::RightOuter,
        (true, false) => JoinOperator::LeftOuter,
        (true, true) => JoinOperator::FullOuter,
    };
    let (relation, source) = marked(merge.source)?;
    let join = Join { relation, global: false, join_operator: join(JoinConstraint::On(*merge.on)) };
    let from = vec![TableWithJoins { relation: merge.table, joins: vec![join] }];

    let clauses = merge.clauses.into_iter().map(|it| clause(it, &target, &source));
    let clauses = clauses.collect::<Result<_>>()?;
    let rows = edit(
        context,
        &target,
        RowSource { with, from, selection: None, is_distinct: false },
        clauses,
    )?;
    Ok(Done::of_table(Action::Merge, &target.table, rows))
}

/// The source with the column [`IN_SOURCE`], and what the statement calls it.
fn marked(source: TableFactor) -> Result<(TableFactor, Ident)> {
    let name = match &source {
        TableFactor::Table { alias: Some(alias), .. }
        | TableFactor::Derived { alias: Some(alias), .. } => alias.name.clone(),
        TableFactor::Table { name, .. } => tree::name(table_name(name)),
        _ => return Err(Error::invalid("give the source of MERGE a name, as in USING (...) AS s")),
    };
    let items = vec![
        SelectItem::Wildcard(WildcardAdditionalOptions::default()),
        SelectItem::ExprWithAlias {
            expr: Expr::value(Value::Boolean(true)),
            alias: tree::name(IN_SOURCE),
        },
    ];
    let subquery = tree::select_items(
        items,
        vec![TableWithJoins { relation: source, joins: Vec::new() }],
        None,
    );
    let alias =
        Some(TableAlias { explicit: true, name: name.clone(), columns: Vec::new(), at: None });
    Ok((
        TableFactor::Derived { lateral: false, subquery: subquery.into(), alias, sample: None },
        name,
    ))
}

fn clause(clause: MergeClause, target: &Target, source: &Ident) -> Result<Clause> {
    let (in_target, in_source) =
        (target.column(ADDRESS_ROW).into(), tree::column(source, IN_SOURCE).into());
    let condition = match clause.clause_kind {
        Kind::Matched => tree::and(Expr::IsNotNull(in_target), Expr::IsNotNull(in_source)),
        Kind::NotMatched | Kind::NotMatchedByTarget => Expr::IsNull(in_target),
        Kind::NotMatchedBySource => Expr::IsNull(in_source),
    };
    let same_names = || -> Values {
        target
            .schema
            .fields()
            .iter()
            .map(|it| tree::column(source, it.name()))
            .enumerate()
            .collect()
    };
    let effect = match clause.action {
        MergeAction::DoNothing { .. } => Effect::Nothing,
        MergeAction::Delete { .. } => Effect::Delete,
        MergeAction::Update(MergeUpdateExpr {
            kind,
            update_predicate: None,
            delete_predicate: None,
            ..
        }) => Effect::Update(match kind {
            MergeUpdateKind::Set(assignments) => target.assigned(assignments)?,
            MergeUpdateKind::Wildcard => same_names(),
        }),
        MergeAction::Insert(MergeInsertExpr { columns, kind, insert_predicate: None, .. }) => {
            match kind {
                MergeInsertKind::Values(mut values) if values.rows.len() == 1 => {
                    Effect::Insert(target.paired(&columns, values.rows.remove(0).content)?)
                }
                MergeInsertKind::Wildcard if columns.is_empty() => Effect::Insert(same_names()),
                _ => {
                    return Err(Error::invalid(
                        "write INSERT *, or INSERT with VALUES for one row",
                    ));
                }
            }
        }
        _ => return Err(Error::unsupported("WHERE after THEN, in place of WHEN ... AND,")),
    };
    let condition = clause.predicate.into_iter().fold(condition, tree::and);
    Ok(Clause { condition: Some(condition), effect })
}
