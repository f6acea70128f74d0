//! Pieces of syntax trees, for the queries that statements are rewritten to.

use datafusion::sql::sqlparser::ast::helpers::attached_token::AttachedToken;
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, CaseWhen, Expr, GroupByExpr, Ident, Query, Select, SelectFlavor, SelectItem,
    SetExpr, TableWithJoins, Value,
};

/// `SELECT values FROM from WHERE selection`, whose columns are named by their positions.
pub(crate) fn select(
    values: Vec<Expr>,
    from: Vec<TableWithJoins>,
    selection: Option<Expr>,
) -> Query {
    let named =
        |(position, expr)| SelectItem::ExprWithAlias { expr, alias: name(format!("~{position}")) };
    select_items(values.into_iter().enumerate().map(named).collect(), from, selection)
}

pub(crate) fn select_items(
    projection: Vec<SelectItem>,
    from: Vec<TableWithJoins>,
    selection: Option<Expr>,
) -> Query {
    query(SetExpr::Select(Box::new(Select {
        select_token: AttachedToken::empty(),
        optimizer_hints: Vec::new(),
        distinct: None,
        select_modifiers: None,
        top: None,
        top_before_distinct: false,
        projection,
        exclude: None,
        into: None,
        from,
        lateral_views: Vec::new(),
        prewhere: None,
        selection,
        connect_by: Vec::new(),
        group_by: GroupByExpr::Expressions(Vec::new(), Vec::new()),
        cluster_by: Vec::new(),
        distribute_by: Vec::new(),
        sort_by: Vec::new(),
        having: None,
        named_window: Vec::new(),
        qualify: None,
        window_before_qualify: false,
        value_table_mode: None,
        flavor: SelectFlavor::Standard,
    })))
}

pub(crate) fn query(body: SetExpr) -> Query {
    Query {
        with: None,
        body: body.into(),
        order_by: None,
        limit_clause: None,
        fetch: None,
        locks: Vec::new(),
        for_clause: None,
        settings: None,
        format_clause: None,
        pipe_operators: Vec::new(),
    }
}

pub(crate) fn name(text: impl Into<String>) -> Ident {
    Ident::with_quote('"', text)
}

/// `table.column`.
pub(crate) fn column(table: &Ident, column: &str) -> Expr {
    Expr::CompoundIdentifier(vec![table.clone(), name(column)])
}

pub(crate) fn number(value: usize) -> Expr {
    Expr::value(Value::Number(value.to_string(), false))
}

pub(crate) fn and(left: Expr, right: Expr) -> Expr {
    Expr::BinaryOp { left: left.into(), op: BinaryOperator::And, right: right.into() }
}

/// The position of the first condition that is true, or null.
pub(crate) fn first_true(conditions: impl Iterator<Item = Expr>) -> Expr {
    let when = |(position, condition)| CaseWhen { condition, result: number(position) };
    case(conditions.enumerate().map(when).collect(), None)
}

pub(crate) fn case(conditions: Vec<CaseWhen>, otherwise: Option<Expr>) -> Expr {
    let (case_token, end_token) = (AttachedToken::empty(), AttachedToken::empty());
    Expr::Case {
        case_token,
        end_token,
        operand: None,
        conditions,
        else_result: otherwise.map(Box::new),
    }
}
