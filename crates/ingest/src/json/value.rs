//! JSON, one level at a time. What is inside a value stays text until a column asks for it.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserialize, Deserializer, Error, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::spell;
use crate::text::not_utf8;

const ONE_ON_EACH_LINE: &str = "JSON Lines has one whole object on each line";

/// An object's keys and values, in order. A key may come twice.
pub(super) type Members<'a> = Vec<(Cow<'a, str>, &'a RawValue)>;

pub(super) enum Value<'a> {
    Null,
    Bool(&'a str),
    Number(&'a str),
    String(Cow<'a, str>),
    Array(Vec<&'a RawValue>),
    Object(Members<'a>),
}

impl<'a> Value<'a> {
    /// Parses the outermost level of `raw`. Fails only on an escape for an unpaired surrogate.
    pub(super) fn of(raw: &'a RawValue) -> serde_json::Result<Value<'a>> {
        let text = raw.get();
        Ok(match text.as_bytes()[0] {
            b'n' => Value::Null,
            b't' | b'f' => Value::Bool(text),
            b'"' => Value::String(string(raw)?),
            b'[' => Value::Array(serde_json::from_str(text)?),
            b'{' => Value::Object(serde_json::from_str::<Object>(text)?.0),
            _ => Value::Number(text),
        })
    }
}

/// The members of the object on one line, or why the line is not an object.
pub(super) fn parse_line(line: &[u8]) -> Result<Members<'_>, String> {
    let line = str::from_utf8(line).map_err(|_| not_utf8())?;
    match line.trim_start().as_bytes() {
        [b'{', ..] => serde_json::from_str(line).map(|it: Object| it.0).map_err(|error| {
            let hint = if error.is_eof() { format!("; {ONE_ON_EACH_LINE}") } else { String::new() };
            format!("it is not valid JSON: {} at byte {}{hint}", reason(&error), error.column())
        }),
        [b'[', ..] => Err(format!(
            "it is an array, and not an object; if it holds the records, use {}",
            spell::word("format", "json", "Format::Json")
        )),
        _ => Err("it is not an object".to_owned()),
    }
}

/// An error's message, without its line and column.
pub(super) fn reason(error: &serde_json::Error) -> String {
    let message = error.to_string();
    message.split(" at line ").next().unwrap_or_default().to_owned()
}

fn string(raw: &RawValue) -> serde_json::Result<Cow<'_, str>> {
    match raw.get() {
        text if text.contains('\\') => serde_json::from_str(text).map(Cow::Owned),
        text => Ok(text[1..text.len() - 1].into()),
    }
}

struct Object<'a>(Members<'a>);

impl<'a> Deserialize<'a> for Object<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Object(Vec::new()))
    }
}

impl<'a> Visitor<'a> for Object<'a> {
    type Value = Object<'a>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Object<'a>, A::Error> {
        while let Some((key, value)) = map.next_entry::<&RawValue, _>()? {
            self.0.push((string(key).map_err(|error| A::Error::custom(reason(&error)))?, value));
        }
        Ok(self)
    }
}
