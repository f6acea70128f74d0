//! Schemas written as text: `a int64, b list<decimal(15,2)>, "c d" string not null`.
//!
//! `sqlparser` reads the types. A column's name is taken first, as it need not be an SQL name: any
//! text without a space will do.

use arrow_schema::{DataType, Field, Schema, TimeUnit};
use sqlparser::dialect::GenericDialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, Tokenizer};

use crate::types::*;

const TYPE_NAMES: &str = "bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float32, \
    float64, decimal(p,s), string, binary, uuid, date, time, timestamp, timestamptz, timestamp_ns, \
    timestamptz_ns, duration and duration_ns";

/// Why a schema's text cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("cannot read the column {column:?} in the schema: {reason}")]
pub struct SchemaTextError {
    column: String,
    reason: String,
}

/// Reads a list of columns, each a name, a type and perhaps `not null`.
///
/// A name with spaces or punctuation goes in double quotes. Types also go by their SQL names.
pub fn parse_schema(text: &str) -> Result<Schema, SchemaTextError> {
    let fields = split_columns(text).into_iter().map(|column| {
        parse_column(column).map_err(|reason| SchemaTextError { column: column.into(), reason })
    });
    Ok(Schema::new(fields.collect::<Result<Vec<_>, _>>()?))
}

/// Splits at the commas that are outside quotes and brackets.
fn split_columns(text: &str) -> Vec<&str> {
    let (mut quoted, mut depth, mut has_name, mut is_in_type) = (false, 0_usize, false, false);
    let is_separator = |character: char| {
        match character {
            '"' => (quoted, has_name, is_in_type) = (!quoted, true, is_in_type || quoted),
            _ if quoted => {}
            ',' if depth == 0 => {
                (has_name, is_in_type) = (false, false);
                return true;
            }
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            '<' if is_in_type => depth += 1,
            '>' if is_in_type => depth = depth.saturating_sub(1),
            space if space.is_whitespace() => is_in_type |= has_name,
            _ => has_name = true,
        }
        false
    };
    text.trim().trim_end_matches(',').split(is_separator).map(str::trim).collect()
}

fn parse_column(text: &str) -> Result<Field, String> {
    let (name, rest) = match text.strip_prefix('"') {
        Some(quoted) => {
            let end = quoted.replace("\"\"", "  ").find('"').ok_or("its quote is never closed")?;
            (quoted[..end].replace("\"\"", "\""), &quoted[end + 1..])
        }
        None => {
            let (name, rest) =
                text.split_once(char::is_whitespace).ok_or("write a name, a space and a type")?;
            (name.to_owned(), rest)
        }
    };
    let tokens = Tokenizer::new(&GenericDialect, rest).tokenize().map_err(|it| it.message)?;
    // Two brackets that close together are one token, the shift operator.
    let tokens = tokens.into_iter().flat_map(|token| match token {
        Token::ShiftRight => vec![Token::Gt, Token::Gt],
        other => vec![other],
    });
    let parser = &mut Parser::new(&GenericDialect).with_tokens(tokens.collect());
    let field = parse_field(name, parser, MAX_NESTING)?;
    if parser.parse_keywords(&[Keyword::PRIMARY, Keyword::KEY]) {
        return Err("a primary key is given by an option of its own".to_owned());
    }
    expect(parser, &Token::EOF)?;
    stored_type_of(&field).map_err(|error| error.to_string())?;
    Ok(field)
}

/// Reads a type, and whether it may be null.
fn parse_field(name: String, parser: &mut Parser, depth: usize) -> Result<Field, String> {
    let data_type = parse_type(parser, depth)?;
    let nullable = parser.parse_keyword(Keyword::NULL)
        || !parser.parse_keywords(&[Keyword::NOT, Keyword::NULL]);
    Ok(stored_field(name, data_type, nullable))
}

fn parse_type(parser: &mut Parser, depth: usize) -> Result<DataType, String> {
    let kind = parser.peek_token().to_string().to_lowercase();
    let close = match parser.peek_nth_token(1).token {
        Token::Lt => Token::Gt,
        Token::LParen if matches!(&*kind, "list" | "array" | "map" | "struct") => Token::RParen,
        _ => {
            let flat = parser.parse_data_type().map_err(|_| not_a_type(&kind))?;
            return named_type(&flat.to_string().to_lowercase(), depth);
        }
    };
    let depth = depth.checked_sub(1).ok_or_else(|| TypeError::TooDeep.to_string())?;
    parser.advance_token();
    parser.advance_token();
    let mut fields = Vec::new();
    while fields.is_empty() || parser.consume_token(&Token::Comma) {
        let name = if kind == "struct" { parse_field_name(parser)? } else { String::new() };
        fields.push(parse_field(name, parser, depth)?);
    }
    expect(parser, &close)?;
    Ok(match (&*kind, &fields[..]) {
        ("list" | "array", [item]) => list_of(item.data_type().clone(), item.is_nullable()),
        ("map", [key, value]) => {
            map_of(key.data_type().clone(), value.data_type().clone(), value.is_nullable())
        }
        ("struct", _) => DataType::Struct(fields.into()),
        _ => return Err("write list<type>, map<type, type> or struct<name type, ...>".to_owned()),
    })
}

fn parse_field_name(parser: &mut Parser) -> Result<String, String> {
    let name = parser.parse_identifier().map_err(|_| "a struct's field is a name and a type")?;
    // Spark and PyArrow write a colon.
    let _ = parser.consume_token(&Token::Colon);
    Ok(name.value)
}

fn expect(parser: &mut Parser, wanted: &Token) -> Result<(), String> {
    let name =
        |token: &Token| if *token == Token::EOF { "the end".to_owned() } else { token.to_string() };
    match parser.next_token().token {
        found if found == *wanted => Ok(()),
        found => Err(format!("expected {}, and found {}", name(wanted), name(&found))),
    }
}

/// The type that `sqlparser` prints as `text`, in lower case.
pub(crate) fn named_type(text: &str, depth: usize) -> Result<DataType, String> {
    if let Some(item) = text.strip_suffix("[]") {
        let depth = depth.checked_sub(1).ok_or_else(|| TypeError::TooDeep.to_string())?;
        return Ok(list_of(named_type(item, depth)?, true));
    }
    let parts = text.split_once('(').and_then(|(name, rest)| Some((name, rest.split_once(')')?)));
    let (name, arguments) = match parts {
        Some((name, (arguments, rest))) => (name.to_owned() + rest, Some(arguments)),
        None => (text.to_owned(), None),
    };
    // A precision of up to six decimal places is stored as six, and one of up to nine as nine.
    let is_time = name.starts_with("time") || name == "datetime";
    let places = arguments.filter(|_| is_time).and_then(|it| it.parse::<u8>().ok());
    let flat = flat_type(&name, arguments.filter(|_| places.is_none()))?;
    let flat = match places {
        None | Some(..=6) => flat,
        Some(7..=9) => flat.as_ref().and_then(in_nanoseconds),
        Some(_) => None,
    };
    flat.ok_or_else(|| not_a_type(text))
}

fn not_a_type(text: &str) -> String {
    format!(
        "{text:?} is not a type; the types are {TYPE_NAMES}, and list<...>, map<..., ...> and struct<...> of them"
    )
}

fn flat_type(name: &str, arguments: Option<&str>) -> Result<Option<DataType>, String> {
    Ok(Some(match (name, arguments) {
        ("bool" | "boolean", None) => DataType::Boolean,
        ("int8" | "tinyint", None) => DataType::Int8,
        ("int16" | "smallint" | "int2", None) => DataType::Int16,
        ("int32" | "int" | "integer" | "int4", None) => DataType::Int32,
        ("int64" | "bigint" | "long", None) => DataType::Int64,
        ("uint8", None) => DataType::UInt8,
        ("uint16", None) => DataType::UInt16,
        ("uint32", None) => DataType::UInt32,
        ("uint64", None) => DataType::UInt64,
        ("float32" | "real" | "float4", None) => DataType::Float32,
        // Engines disagree on the width of `float`. Taking it as 64 bits loses nothing.
        ("float64" | "double" | "double precision" | "float" | "float8", None) => DataType::Float64,
        ("decimal" | "numeric", arguments) => arguments.and_then(parse_decimal).ok_or(
            "write decimal(p,s), with a precision from 1 to 38 and a scale from 0 to the precision",
        )?,
        ("string" | "text", None)
        | ("varchar" | "nvarchar" | "char" | "character" | "character varying", _) => {
            DataType::Utf8
        }
        ("blob" | "bytea", None) | ("binary" | "varbinary", _) => DataType::Binary,
        ("date", None) => DataType::Date32,
        ("time" | "time without time zone", None) => TIME,
        ("timestamp" | "datetime" | "timestamp without time zone", None) => TIMESTAMP,
        ("timestamptz" | "timestamp with time zone", None) => timestamptz(),
        ("timestamp_ns", None) => DataType::Timestamp(TimeUnit::Nanosecond, None),
        ("timestamptz_ns", None) => return Ok(in_nanoseconds(&timestamptz())),
        ("duration" | "interval", None) => DURATION,
        ("duration_ns", None) => DataType::Duration(TimeUnit::Nanosecond),
        ("uuid", None) => UUID,
        _ => return Ok(None),
    }))
}

fn parse_decimal(arguments: &str) -> Option<DataType> {
    let (precision, scale) = arguments.split_once(',').unwrap_or((arguments, "0"));
    let decimal = DataType::Decimal128(precision.trim().parse().ok()?, scale.trim().parse().ok()?);
    stored_type(&decimal).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_type(text: &str) -> Result<DataType, SchemaTextError> {
        Ok(parse_schema(&format!("a<b {text}, c int"))?.field(0).data_type().clone())
    }

    #[test]
    fn nested_types_print_as_they_are_written() {
        for name in [
            "list<list<list<uuid>>>",
            "map<string, list<decimal(9,2)>>",
            r#"struct<x int64, "a, ""b"">" timestamp_ns, é struct<select date, "1" bool>>"#,
        ] {
            assert_eq!(type_name(&parse_type(name).unwrap()), name);
        }
        let deep =
            |depth| parse_type(&format!("{}int{}", "list<".repeat(depth), ">".repeat(depth)));
        assert!(deep(64).is_ok() && deep(65).is_err());
        assert_eq!(parse_type("list<real not null>").unwrap(), list_of(DataType::Float32, false));
    }

    #[test]
    fn names_types_and_nullability_are_read() {
        let text = r#"Id BIGINT NOT NULL, "a, ""b""" numeric (15, 2),c timestamp with time zone,"#;
        let expected = Schema::new(vec![
            Field::new("Id", DataType::Int64, false),
            Field::new(r#"a, "b""#, DataType::Decimal128(15, 2), true),
            Field::new("c", timestamptz(), true),
        ]);
        assert_eq!(parse_schema(text).unwrap(), expected);
    }

    #[test]
    fn every_type_prints_as_it_is_written() {
        let names = TYPE_NAMES.replace("(p,s)", "(9,2)").replace(" and", ",");
        for name in names.split(", ") {
            assert_eq!(type_name(&parse_type(name).unwrap()), name);
        }
    }

    #[test]
    fn types_go_by_their_sql_names() {
        let pairs = "boolean=bool|tinyint=int8|smallint=int16|integer=int32|real=float32|\
            float=float64|double precision=float64|varchar(9)=string|char(1)=string|blob=binary|\
            bytea=binary|datetime=timestamp|timestamp without time zone=timestamp|\
            time without time zone=time|character(3)=string|varbinary(8)=binary|\
            int4=int32|timestamp(3)=timestamp|timestamp(9) with time zone=timestamptz_ns|\
            long=int64|int2=int16|float4=float32|float8=float64|numeric(4)=decimal(4,0)|text=string|\
            nvarchar(max)=string|character varying(2)=string|datetime(3)=timestamp|interval=duration|\
            int[][]=list<list<int32>>|array<struct<x: int>>=list<struct<x int32>>|\
            STRUCT(x INT)=struct<x int32>";
        for (sql, name) in pairs.split('|').map(|it| it.split_once('=').unwrap()) {
            assert_eq!(type_name(&parse_type(sql).unwrap()), name, "{sql}");
        }
    }

    #[test]
    fn mistakes_name_the_column() {
        for text in [
            "b",
            "b integr",
            "b time(9)",
            "b list<int, int>",
            "b struct<x int, X int>",
            "b int int",
            "b decimal",
            "b decimal(39,0)",
            "b decimal(2,3)",
            "\"b int",
        ] {
            assert_eq!(parse_schema(&format!("a int, {text}")).unwrap_err().column, text);
        }
    }
}
