//! Refusing the clauses of a query that DataFusion would ignore, or get wrong.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    Query, Select, SetExpr, SetOperator, SetQuantifier, TableFactor, Visit, Visitor,
};

use crate::error::{Error, Result};

pub(super) fn check(query: &Query) -> Result<()> {
    query.visit(&mut Clauses).break_value().map_or(Ok(()), Err)
}

struct Clauses;

impl Visitor for Clauses {
    type Break = Error;

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<Error> {
        refuse([
            (counts_duplicates(&query.body), "EXCEPT ALL or INTERSECT ALL"),
            (query.locks.iter().any(|it| it.nonblock.is_some()), "SKIP LOCKED or NOWAIT"),
            (query.for_clause.is_some(), "FOR XML or FOR JSON"),
        ])
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<Error> {
        refuse([
            (!select.connect_by.is_empty(), "CONNECT BY"),
            (select.into.is_some(), "SELECT INTO"),
        ])
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<Error> {
        match factor {
            TableFactor::Table {
                sample,
                partitions,
                with_hints,
                with_ordinality,
                args,
                version,
                ..
            } => refuse([
                (sample.is_some(), "TABLESAMPLE"),
                (!partitions.is_empty(), "PARTITION"),
                (!with_hints.is_empty(), "a hint on a table"),
                (*with_ordinality, "WITH ORDINALITY"),
                (args.is_some() && version.is_some(), "AS OF on a function"),
            ]),
            TableFactor::Derived { sample, .. } => refuse([(sample.is_some(), "TABLESAMPLE")]),
            _ => ControlFlow::Continue(()),
        }
    }
}

fn refuse<const N: usize>(clauses: [(bool, &str); N]) -> ControlFlow<Error> {
    Error::refuse(clauses).err().map_or(ControlFlow::Continue(()), ControlFlow::Break)
}

fn counts_duplicates(body: &SetExpr) -> bool {
    let SetExpr::SetOperation { op, set_quantifier, left, right } = body else { return false };
    (*op != SetOperator::Union && *set_quantifier == SetQuantifier::All)
        || counts_duplicates(left)
        || counts_duplicates(right)
}
