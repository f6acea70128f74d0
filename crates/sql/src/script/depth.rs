//! The bound on a statement's depth.
//!
//! The parser limits brackets. A chain such as `a or b or c` has none, and is a level deeper for
//! each term.

use std::iter;
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{Expr, Query, Select, SetExpr, Statement, Visit, Visitor};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::error::{Error, Result};

const MAX_DEPTH: usize = 1000;

pub(super) fn check(statement: &Statement, tokens: &[TokenWithSpan]) -> Result<()> {
    // A type such as `int[][]` is a chain too, for which a visitor has no method.
    let closes = |it: &&TokenWithSpan| matches!(it.token, Token::RBracket);
    let in_brackets = |it: &TokenWithSpan| {
        matches!(
            it.token,
            Token::LBracket | Token::RBracket | Token::Number(..) | Token::Whitespace(_)
        )
    };
    let mut runs = tokens.split(|it| !in_brackets(it));
    if runs.any(|run| run.iter().filter(closes).count() > MAX_DEPTH)
        || statement.visit(&mut Depth(0)).is_break()
    {
        return Err(Error::invalid(format!(
            "the statement chains more than {MAX_DEPTH} operators; use IN, or VALUES"
        )));
    }
    Ok(())
}

struct Depth(usize);

impl Depth {
    fn enter(&mut self, levels: usize) -> ControlFlow<()> {
        self.0 += levels;
        if self.0 > MAX_DEPTH { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn leave(&mut self, levels: usize) -> ControlFlow<()> {
        self.0 -= levels;
        ControlFlow::Continue(())
    }
}

impl Visitor for Depth {
    type Break = ();

    fn pre_visit_expr(&mut self, _: &Expr) -> ControlFlow<()> {
        self.enter(1)
    }

    fn post_visit_expr(&mut self, _: &Expr) -> ControlFlow<()> {
        self.leave(1)
    }

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        self.enter(set_operations(query))
    }

    fn post_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        self.leave(set_operations(query))
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<()> {
        self.enter(tables(select))
    }

    fn post_visit_select(&mut self, select: &Select) -> ControlFlow<()> {
        self.leave(tables(select))
    }
}

/// How many tables it joins.
fn tables(select: &Select) -> usize {
    select.from.iter().map(|it| 1 + it.joins.len()).sum()
}

/// How many times the query has `UNION`, `EXCEPT` or `INTERSECT`, outside brackets.
fn set_operations(query: &Query) -> usize {
    let mut sides = vec![&*query.body];
    let operation = iter::from_fn(|| {
        loop {
            if let SetExpr::SetOperation { left, right, .. } = sides.pop()? {
                sides.extend([&**left, &**right]);
                return Some(());
            }
        }
    });
    operation.count()
}
