//! Expressions, read from SQL.

use std::cell::Cell;
use std::str::FromStr;

use sqlparser::ast::{self, BinaryOperator, InTarget, TimezoneInfo, UnaryOperator, Value};
use sqlparser::dialect::Dialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, Tokenizer};

use super::build::Node;
use super::sql_functions::{call, cast, plain_arguments};
use super::{Expr, FilterError, MAX_DEPTH, Result, coerce, col, lit};
use crate::{Scalar, Syntax, TIME, TIMESTAMP, UUID, exactly, in_nanoseconds, timestamptz};

/// The most operators in one text. The parser turns a chain of operators into a tree as deep as the
/// chain is long, and dropping that tree recurses.
const MAX_OPERATORS: usize = 4000;

/// The most nodes that copying operands may create. `IN`, `BETWEEN` and `IS TRUE` repeat their
/// operand, so nesting them grows an expression exponentially.
const MAX_COPIES: usize = 1_000_000;

/// Standard SQL, in which a name can hold any letter.
#[derive(Debug)]
struct Standard;

impl Dialect for Standard {
    fn is_identifier_start(&self, character: char) -> bool {
        character.is_alphabetic() || character == '_'
    }

    fn is_identifier_part(&self, character: char) -> bool {
        character.is_alphanumeric() || character == '_'
    }

    fn supports_in_empty_list(&self) -> bool {
        true
    }
}

impl FromStr for Expr {
    type Err = FilterError;

    fn from_str(text: &str) -> Result<Expr> {
        convert(&parse(text, Parser::parse_expr)?, MAX_DEPTH, &Cell::new(MAX_COPIES))
    }
}

/// Reads what follows `SET` in SQL, such as `n = n + 1, note = 'counted'`.
pub fn parse_assignments(text: &str) -> Result<Vec<(String, Expr)>> {
    let assignment = |parser: &mut Parser| {
        let column = parser.parse_identifier()?;
        parser.expect_token(&Token::Eq)?;
        Ok((column.value, parser.parse_expr()?))
    };
    let (parsed, copies_left) =
        (parse(text, |parser| parser.parse_comma_separated(assignment))?, Cell::new(MAX_COPIES));
    let converted = |(column, value)| Ok((column, convert(&value, MAX_DEPTH, &copies_left)?));
    parsed.into_iter().map(converted).collect()
}

/// Reads the whole of `text` by one rule of the grammar.
fn parse<T>(
    text: &str,
    rule: impl FnOnce(&mut Parser<'static>) -> std::result::Result<T, ParserError>,
) -> Result<T> {
    let unreadable = |error: &dyn std::fmt::Display| FilterError(error.to_string());
    let tokens = Tokenizer::new(&Standard, text).tokenize_with_location();
    let tokens = tokens.map_err(|error| unreadable(&error))?;
    let spoken = tokens.iter().map(|it| &it.token).filter(|it| !matches!(it, Token::Whitespace(_)));
    let operators = spoken.clone().zip(spoken.skip(1)).filter(|pair| match pair {
        // What starts an item of a list, such as a sign or `DATE`, makes no chain longer.
        (Token::Comma, _) => false,
        (_, Token::Word(word)) => word.keyword != Keyword::NoKeyword,
        (_, next) => {
            !matches!(next, Token::Comma | Token::Number(..) | Token::SingleQuotedString(_))
        }
    });
    if operators.count() > MAX_OPERATORS {
        return Err(FilterError(format!("it is past the limit of {MAX_OPERATORS} operators")));
    }
    let mut parser = Parser::new(&Standard).with_tokens_with_locations(tokens);
    let parsed = rule(&mut parser).and_then(|it| parser.expect_token(&Token::EOF).map(|_| it));
    parsed.map_err(|error| unreadable(&error))
}

fn convert(sql: &ast::Expr, depth: usize, copies_left: &Cell<usize>) -> Result<Expr> {
    use BinaryOperator::{And, Or, StringConcat};
    use ast::Expr as Sql;
    let depth = depth.checked_sub(1).ok_or_else(super::bind::too_deep)?;
    let inner = |sql: &Sql| convert(sql, depth, copies_left);
    let repeated = |sql: &Sql, times: usize| {
        let operand = inner(sql)?;
        let left = copies_left.get().checked_sub(operand.0.size().saturating_mul(times));
        copies_left.set(left.ok_or_else(|| {
            FilterError(format!("it expands past the limit of {MAX_COPIES} terms"))
        })?);
        Result::Ok(operand)
    };
    let negate_if = |negated: bool, expr: Expr| if negated { !expr } else { expr };
    let is = |sql: &Sql, truth: bool| {
        repeated(sql, 2).map(|it| it.clone().is_not_null().and(it.eq(truth)))
    };
    Ok(match sql {
        Sql::Identifier(name) => col(&name.value),
        Sql::Value(value) if let Value::Placeholder(text) = &value.value => {
            let name = text
                .strip_prefix(':')
                .ok_or_else(|| FilterError(format!("write a parameter as :name, not as {text}")))?;
            Expr(Node::Parameter(name.to_owned()))
        }
        Sql::Value(value) => lit(constant(&value.value).ok_or_else(|| unsupported(sql))?),
        Sql::TypedString(typed) => lit(typed_constant(typed).ok_or_else(|| unsupported(sql))?),
        Sql::Interval(interval) => lit(duration(interval).ok_or_else(|| unsupported(sql))?),
        Sql::Nested(sql) | Sql::UnaryOp { op: UnaryOperator::Plus, expr: sql } => inner(sql)?,
        Sql::UnaryOp { op: UnaryOperator::Not, expr } => !inner(expr)?,
        Sql::UnaryOp { op: UnaryOperator::Minus, expr } => match &**expr {
            Sql::Value(value) if let Value::Number(digits, _) = &value.value => {
                lit(coerce::number(&format!("-{digits}")).ok_or_else(|| unsupported(sql))?)
            }
            _ => inner(expr)? * -1,
        },
        Sql::IsNull(sql) | Sql::IsUnknown(sql) => inner(sql)?.is_null(),
        Sql::IsNotNull(sql) | Sql::IsNotUnknown(sql) => inner(sql)?.is_not_null(),
        Sql::IsTrue(sql) => is(sql, true)?,
        Sql::IsFalse(sql) => is(sql, false)?,
        Sql::IsNotTrue(sql) => !is(sql, true)?,
        Sql::IsNotFalse(sql) => !is(sql, false)?,
        Sql::In { expr, target: InTarget::List(values), negated, .. } => {
            let values = values.iter().map(inner).collect::<Result<Vec<_>>>()?;
            negate_if(*negated, repeated(expr, values.len())?.is_in(values))
        }
        Sql::Between { expr, negated, low, high } => {
            negate_if(*negated, repeated(expr, 2)?.between(inner(low)?, inner(high)?))
        }
        Sql::Like { negated, any: false, expr, pattern, escape_char: None }
        | Sql::ILike { negated, any: false, expr, pattern, escape_char: None } => {
            let ignores_case = matches!(sql, Sql::ILike { .. });
            negate_if(*negated, inner(expr)?.matches(inner(pattern)?, ignores_case))
        }
        // A chain of these becomes one node, so its length does not count as depth.
        Sql::BinaryOp { op: op @ (And | Or | StringConcat), .. } => {
            let (mut first, mut rest) = (sql, Vec::new());
            while let Sql::BinaryOp { left, op: same, right } = first
                && same == op
            {
                rest.push(right);
                first = left;
            }
            let join = |all, next| binary(all, op, inner(next)?).ok_or_else(|| unsupported(op));
            rest.into_iter().rev().map(|next| &**next).try_fold(inner(first)?, join)?
        }
        Sql::BinaryOp { left, op, right } => {
            binary(inner(left)?, op, inner(right)?).ok_or_else(|| unsupported(op))?
        }
        Sql::CompoundIdentifier(names) if names.len() > depth => {
            return Err(super::bind::too_deep());
        }
        Sql::CompoundIdentifier(names) if let [column, fields @ ..] = &names[..] => {
            fields.iter().fold(col(&column.value), |parent, field| parent.field(&field.value))
        }
        Sql::Case { operand, conditions, else_result, .. } => {
            let operand = operand.as_ref().map(|it| repeated(it, conditions.len())).transpose()?;
            let mut branches = Vec::new();
            for ast::CaseWhen { condition, result } in conditions {
                let condition = match &operand {
                    Some(operand) => operand.clone().eq(inner(condition)?),
                    None => inner(condition)?,
                };
                branches.push((condition, inner(result)?));
            }
            Expr::case(branches, else_result.as_deref().map_or(Ok(lit(Scalar::Null)), inner)?)
        }
        // These errors do not print the expression, as printing recurses with no depth limit.
        Sql::Function(function) => {
            let unknown = || unsupported(format!("the function {}", function.name));
            let arguments = plain_arguments(function).ok_or_else(unknown)?;
            let arguments = arguments.into_iter().map(inner).collect::<Result<_>>()?;
            call(&function.name.to_string(), arguments)?.ok_or_else(unknown)?
        }
        Sql::Cast { kind, expr, data_type, format: None, .. } => {
            cast(inner(expr)?, kind, data_type)?
        }
        _ => return Err(unsupported("this kind of expression")),
    })
}

fn binary(left: Expr, operator: &BinaryOperator, right: Expr) -> Option<Expr> {
    Some(match operator {
        BinaryOperator::And => left.and(right),
        BinaryOperator::Or => left.or(right),
        BinaryOperator::StringConcat => left.concat(right),
        BinaryOperator::Eq => left.eq(right),
        BinaryOperator::NotEq => left.ne(right),
        BinaryOperator::Lt => left.lt(right),
        BinaryOperator::LtEq => left.le(right),
        BinaryOperator::Gt => left.gt(right),
        BinaryOperator::GtEq => left.ge(right),
        BinaryOperator::Plus => left + right,
        BinaryOperator::Minus => left - right,
        BinaryOperator::Multiply => left * right,
        BinaryOperator::Divide => left / right,
        BinaryOperator::Modulo => left % right,
        _ => return None,
    })
}

fn constant(value: &Value) -> Option<Scalar> {
    match value {
        Value::Null => Some(Scalar::Null),
        Value::Boolean(value) => Some(Scalar::Bool(*value)),
        Value::Number(digits, _) => coerce::number(digits),
        Value::SingleQuotedString(text) => Some(Scalar::String(text.clone())),
        Value::HexStringLiteral(digits) => hex::decode(digits).ok().map(Scalar::Binary),
        _ => None,
    }
}

/// Reads a typed literal, such as `DATE '2026-03-04'`.
fn typed_constant(typed: &ast::TypedString) -> Option<Scalar> {
    let data_type = match typed.data_type {
        ast::DataType::Date => arrow_schema::DataType::Date32,
        ast::DataType::Time(_, TimezoneInfo::None) => TIME,
        ast::DataType::Timestamp(_, TimezoneInfo::Tz | TimezoneInfo::WithTimeZone) => timestamptz(),
        ast::DataType::Timestamp(..) => TIMESTAMP,
        ast::DataType::Uuid => UUID,
        _ => return None,
    };
    let text = constant(&typed.value.value)?;
    exactly(&text, &data_type).or_else(|| exactly(&text, &in_nanoseconds(&data_type)?))
}

/// `INTERVAL '90 minutes'` or `INTERVAL 90 MINUTE`.
fn duration(interval: &ast::Interval) -> Option<Scalar> {
    let (ast::Expr::Value(value), None) = (&*interval.value, &interval.last_field) else {
        return None;
    };
    let unit = interval.leading_field.as_ref().map(ToString::to_string).unwrap_or_default();
    let text = format!("{} {unit}", constant(&value.value)?);
    Syntax::default().duration(text.trim()).map(Scalar::Duration)
}

fn unsupported(sql: impl std::fmt::Display) -> FilterError {
    FilterError(format!(
        "cannot use {sql}; an expression has columns, constants, comparisons, arithmetic, AND, OR, NOT, \
        IS NULL, IN, BETWEEN, LIKE, CASE, CAST, ||, and the functions COALESCE, CONCAT, LENGTH, LOWER, \
        ROUND and UPPER; a column named like a keyword goes in double quotes"
    ))
}
