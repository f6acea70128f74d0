//! Schemas written as text: `a int64, b decimal(15,2), "c d" string not null`.

use arrow_schema::{DataType, Field, Schema};

use crate::types::{TIME, TIMESTAMP, stored_type, timestamptz};

const TYPE_NAMES: &str = "bool, int8, int16, int32, int64, float32, float64, decimal(p,s), \
    string, binary, date, time, timestamp and timestamptz";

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

/// Splits at the commas that are outside quotes and parentheses.
fn split_columns(text: &str) -> Vec<&str> {
    let (mut quoted, mut bracketed) = (false, false);
    let is_separator = |character| {
        match character {
            '"' => quoted = !quoted,
            '(' | ')' if !quoted => bracketed = character == '(',
            _ => {}
        }
        character == ',' && !quoted && !bracketed
    };
    text.trim().trim_end_matches(',').split(is_separator).map(str::trim).collect()
}

fn parse_column(text: &str) -> Result<Field, String> {
    let (name, rest) = match text.strip_prefix('"') {
        Some(quoted) => {
            let (name, rest) = quoted.rsplit_once('"').ok_or("its quote is never closed")?;
            (name.replace("\"\"", "\""), rest)
        }
        None => {
            let (name, rest) =
                text.split_once(char::is_whitespace).ok_or("write a name, a space and a type")?;
            (name.to_owned(), rest)
        }
    };
    let rest = rest.to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ");
    let (type_text, nullable) = match rest.strip_suffix(" not null") {
        Some(type_text) => (type_text, false),
        None => (rest.strip_suffix(" null").unwrap_or(&rest), true),
    };
    Ok(Field::new(name, parse_type(type_text)?, nullable))
}

fn parse_type(text: &str) -> Result<DataType, String> {
    let (name, arguments) = match text.strip_suffix(')').and_then(|text| text.split_once('(')) {
        Some((name, arguments)) => (name.trim_end(), Some(arguments)),
        None => (text, None),
    };
    // Times are stored with six decimal places, so a declared precision of up to six is ignored.
    let is_coarse = |places: &&str| places.trim().parse::<u8>().is_ok_and(|places| places <= 6);
    let is_time = name.starts_with("time") || name == "datetime";
    let arguments = arguments.filter(|places| !(is_time && is_coarse(places)));
    Ok(match (name, arguments) {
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
        _ if text.ends_with("primary key") => {
            return Err("a primary key is given by an option of its own".to_owned());
        }
        _ => return Err(format!("{text:?} is not a type; the types are {TYPE_NAMES}")),
    })
}

fn parse_decimal(arguments: &str) -> Option<DataType> {
    let (precision, scale) = arguments.split_once(',').unwrap_or((arguments, "0"));
    let decimal = DataType::Decimal128(precision.trim().parse().ok()?, scale.trim().parse().ok()?);
    stored_type(&decimal).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::type_name;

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
            int4=int32|timestamp(3)=timestamp";
        for (sql, name) in pairs.split('|').map(|it| it.split_once('=').unwrap()) {
            assert_eq!(type_name(&parse_type(sql).unwrap()), name, "{sql}");
        }
    }

    #[test]
    fn mistakes_name_the_column() {
        for text in [
            "b",
            "b integr",
            "b timestamp(9)",
            "b decimal",
            "b decimal(39,0)",
            "b decimal(2,3)",
            "\"b int",
        ] {
            assert_eq!(parse_schema(&format!("a int, {text}")).unwrap_err().column, text);
        }
    }
}
