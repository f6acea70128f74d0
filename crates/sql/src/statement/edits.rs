//! `UPDATE`, `DELETE` and `MERGE` are one query, whose rows become edits of the target.
//!
//! ```text
//! clause | row ID | shard | the old value of each column | the values of each clause
//! ```
//!
//! `clause` is the position of the clause that the row takes. The values of the others are null.

use std::collections::HashMap;
use std::mem;

use datafusion::arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch, new_null_array};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::compute::kernels::cmp::eq;
use datafusion::logical_expr::{
    Expr as Planned, LogicalPlan, LogicalPlanBuilder, ident, lit, when,
};
use datafusion::sql::sqlparser::ast::{Expr, Query, TableWithJoins, With};
use tablehold::front_end::{ADDRESS_ROW, ADDRESS_SHARD, Edit};

use super::target::{Target, Values};
use crate::error::{Error, Result};
use crate::query::{Context, assign};
use crate::tree;

/// Where the rows come from. The target is among the tables, with its addresses.
pub(super) struct RowSource {
    pub(super) with: Option<With>,
    pub(super) from: Vec<TableWithJoins>,
    pub(super) selection: Option<Expr>,
    pub(super) is_distinct: bool,
}

pub(super) struct Clause {
    /// `None` if this is the only clause, and every row takes it.
    pub(super) condition: Option<Expr>,
    pub(super) effect: Effect,
}

pub(super) enum Effect {
    Nothing,
    Delete,
    Update(Values),
    Insert(Values),
}

const CLAUSE: usize = 0;
const ROW: usize = 1;
const SHARD: usize = 2;

/// For each column of the target, the query's column that holds its new value. `None` is null.
type Layout = Vec<Option<usize>>;

/// Applies the clauses, and returns how many rows were inserted, updated or deleted.
pub(super) fn edit(
    context: &Context,
    target: &Target,
    source: RowSource,
    clauses: Vec<Clause>,
) -> Result<u64> {
    let conditions = clauses.iter().map(|it| it.condition.clone()).collect::<Option<Vec<_>>>();
    let has_conditions = conditions.is_some();
    let chosen = conditions.map_or(tree::number(0), |all| tree::first_true(all.into_iter()));
    let mut columns = Columns::default();
    for value in [chosen, target.column(ADDRESS_ROW), target.column(ADDRESS_SHARD)] {
        columns.add(value, None);
    }
    let layouts = Vec::from_iter(
        clauses.iter().enumerate().map(|(at, it)| columns.add_clause(at, &it.effect, target)),
    );

    let query = tree::select(columns.values, source.from, source.selection);
    let mut plan = context.plan(Query { with: source.with, ..query })?;
    if has_conditions {
        plan.logical = only_chosen_values(plan.logical, &columns.clauses)?;
    }
    if source.is_distinct {
        plan.logical = LogicalPlanBuilder::new(plan.logical).distinct()?.build()?;
    }

    let mut rows = 0;
    let edits = context.batches(&plan)?.flat_map(|batch| {
        let edits = batch.and_then(|batch| edits_of(&batch, target, &clauses, &layouts));
        let edits =
            edits.map_or_else(|error| vec![Err(error)], |all| all.into_iter().map(Ok).collect());
        edits.into_iter().map(|edit| edit.map_err(Error::for_write))
    });
    let counted = edits.inspect(|edit| rows += edit.as_ref().map_or(0, rows_of));
    context
        .transaction
        .edit(&target.table, context.engine.write_bytes, counted)
        .map_err(Error::of_write)?;
    Ok(rows as u64)
}

/// The query's columns.
#[derive(Default)]
struct Columns {
    values: Vec<Expr>,
    /// For each, the clause that alone needs it.
    clauses: Vec<Option<usize>>,
    /// Where the old value of each of the target's columns is, once a clause has needed it.
    old: HashMap<usize, usize>,
}

impl Columns {
    fn add(&mut self, value: Expr, clause: Option<usize>) -> usize {
        self.values.push(value);
        self.clauses.push(clause);
        self.values.len() - 1
    }

    fn add_clause(&mut self, clause: usize, effect: &Effect, target: &Target) -> Layout {
        let (Effect::Update(values) | Effect::Insert(values)) = effect else {
            return Layout::new();
        };
        let mut layout = vec![None; target.schema.fields().len()];
        for (position, value) in values {
            layout[*position] = Some(self.add(value.clone(), Some(clause)));
        }
        for (position, column) in layout.iter_mut().enumerate() {
            if column.is_none() && matches!(effect, Effect::Update(_)) {
                if !self.old.contains_key(&position) {
                    let old = self.add(target.column(target.schema.field(position).name()), None);
                    self.old.insert(position, old);
                }
                *column = Some(self.old[&position]);
            }
        }
        layout
    }
}

/// Makes the plan choose each row's clause first, and work out only that clause's values. So
/// `WHEN MATCHED AND n <> 0 THEN UPDATE SET x = 1 / n` divides no row by zero.
fn only_chosen_values(plan: LogicalPlan, clauses: &[Option<usize>]) -> Result<LogicalPlan> {
    let LogicalPlan::Projection(projection) = plan else {
        return Err(Error::invalid("MERGE cannot use this kind of expression"));
    };
    let (mut values, input) = (projection.expr, projection.input);
    let name = values[CLAUSE].schema_name().to_string();
    let choice = mem::replace(&mut values[CLAUSE], ident(&name));
    for (value, clause) in values.iter_mut().zip(clauses) {
        if let Some(clause) = clause {
            let guarded =
                when(ident(&name).eq(lit(*clause as i64)), value.clone().unalias()).end()?;
            let own_name = value.schema_name().to_string();
            *value = guarded.alias(own_name);
        }
    }
    let joined =
        Vec::from_iter(input.schema().columns().into_iter().map(Planned::Column).chain([choice]));
    let chosen =
        LogicalPlanBuilder::from(input).project(joined)?.filter(ident(&name).is_not_null())?;
    Ok(chosen.project(values)?.build()?)
}

fn edits_of(
    batch: &RecordBatch,
    target: &Target,
    clauses: &[Clause],
    layouts: &[Layout],
) -> Result<Vec<Edit>> {
    let mut edits = Vec::new();
    for (position, (clause, layout)) in (0..).zip(clauses.iter().zip(layouts)) {
        let batch = filter_record_batch(
            batch,
            &eq(batch.column(CLAUSE), &Int64Array::new_scalar(position))?,
        )?;
        let (ids, shards) = (batch.column(ROW).as_primitive(), batch.column(SHARD).as_primitive());
        edits.push(match clause.effect {
            _ if batch.num_rows() == 0 => continue,
            Effect::Nothing => continue,
            Effect::Delete => Edit::Delete(ids.clone()),
            Effect::Update(_) => {
                Edit::Update(ids.clone(), shards.clone(), new_rows(&batch, target, layout)?)
            }
            Effect::Insert(_) => Edit::Insert(new_rows(&batch, target, layout)?),
        });
    }
    Ok(edits)
}

fn new_rows(batch: &RecordBatch, target: &Target, layout: &Layout) -> Result<RecordBatch> {
    let columns =
        target.schema.fields().iter().zip(layout).map(|(column, at)| -> Result<ArrayRef> {
            match at {
                Some(at) => assign(batch.column(*at), column),
                None => assign(&new_null_array(column.data_type(), batch.num_rows()), column),
            }
        });
    Ok(RecordBatch::try_new(target.schema.clone(), columns.collect::<Result<_>>()?)?)
}

fn rows_of(edit: &Edit) -> usize {
    match edit {
        Edit::Insert(rows) => rows.num_rows(),
        Edit::Delete(ids) | Edit::Update(ids, ..) => ids.len(),
    }
}
