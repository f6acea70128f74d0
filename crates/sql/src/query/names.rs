//! Names ignore case, as they do everywhere in tablehold. DataFusion's do not. So before it sees a
//! query, the names that differ only in case are all given one spelling.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::ops::ControlFlow;

use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::DFSchema;
use datafusion::sql::sqlparser::ast::{
    Expr, Ident, Query, SelectItem, SetExpr, VisitMut, VisitorMut,
};
use tablehold::front_end::fold_name;

/// One spelling for each name, by its folded form.
#[derive(Default)]
pub(super) struct Spellings(HashMap<String, String>);

impl Spellings {
    pub(super) fn of(&self, name: &str) -> String {
        self.0.get(&fold_name(name)).map_or(name, String::as_str).to_owned()
    }

    /// The name's spelling, which is this one unless it already has another.
    fn add(&mut self, name: &str) -> &str {
        self.0.entry(fold_name(name)).or_insert_with(|| name.to_owned())
    }

    /// Adds the names of the fields inside a type.
    fn add_inner(&mut self, data_type: &DataType) {
        match data_type {
            DataType::List(item) => self.add_inner(item.data_type()),
            DataType::Struct(fields) => {
                for field in fields {
                    self.add(field.name());
                    self.add_inner(field.data_type());
                }
            }
            _ => {}
        }
    }
}

impl VisitorMut for Spellings {
    type Break = Infallible;

    fn pre_visit_ident(&mut self, name: &mut Ident) -> ControlFlow<Infallible> {
        name.value = self.add(&name.value).to_owned();
        ControlFlow::Continue(())
    }
}

/// Respells the query's names. The spelling of `columns`, those of its tables, comes first.
pub(super) fn respell(query: &mut Query, columns: &[FieldRef]) -> Spellings {
    let mut spellings = Spellings::default();
    for column in columns {
        spellings.add(column.name());
    }
    for column in columns {
        spellings.add_inner(column.data_type());
    }
    let ControlFlow::Continue(()) = query.visit(&mut spellings);
    spellings
}

/// Names each computed column of the result by its SQL, and numbers the columns that repeat.
/// Returns the spellings of the names that the query gives.
pub(super) fn name_columns(query: &mut Query) -> Spellings {
    let (mut aliases, mut taken) = (Spellings::default(), HashSet::new());
    for item in first_select_list(&mut query.body) {
        let (expr, name, is_column) = match &*item {
            SelectItem::UnnamedExpr(expr @ Expr::Identifier(name)) => {
                (expr, name.value.clone(), true)
            }
            SelectItem::UnnamedExpr(expr @ Expr::CompoundIdentifier(_)) => {
                (expr, expr.to_string(), true)
            }
            SelectItem::UnnamedExpr(expr) => (expr, expr.to_string(), false),
            SelectItem::ExprWithAlias { expr, alias } => (expr, alias.value.clone(), false),
            _ => continue,
        };
        let alias = unique(&name, &mut taken);
        if !is_column || alias != name {
            aliases.add(&alias);
            *item = SelectItem::ExprWithAlias {
                expr: expr.clone(),
                alias: Ident::with_quote('"', alias),
            };
        }
    }
    aliases
}

/// The names of the result's columns.
pub(super) fn of_output(schema: &DFSchema, aliases: &Spellings) -> Vec<String> {
    let mut taken = HashSet::new();
    schema.fields().iter().map(|field| unique(&aliases.of(field.name()), &mut taken)).collect()
}

fn first_select_list(body: &mut SetExpr) -> &mut [SelectItem] {
    match body {
        SetExpr::Select(select) => &mut select.projection,
        SetExpr::Query(query) => first_select_list(&mut query.body),
        SetExpr::SetOperation { left, .. } => first_select_list(left),
        _ => &mut [],
    }
}

/// Takes `name`, or else the first of `name_2`, `name_3` and so on that is free.
fn unique(name: &str, taken: &mut HashSet<String>) -> String {
    let (mut candidate, mut number) = (name.to_owned(), 1);
    while !taken.insert(fold_name(&candidate)) {
        number += 1;
        candidate = format!("{name}_{number}");
    }
    candidate
}
