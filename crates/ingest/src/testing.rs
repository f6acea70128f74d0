//! Text in, rows out, for tests. Every case is read with the input cut into chunks at every byte.

use std::io::Read;
use std::sync::Arc;

use arrow_cast::display::array_value_to_string;
use arrow_schema::{Schema, SchemaRef};
use tablehold_expr::{Scalar, parse_schema, type_name};

use crate::{Columns, Flaw, Input, KnownColumns, KnownTypes, ReadOptions, Result, Source};

/// Prints the columns, then a line for each row, with strings in brackets. If `keeps_going`, a line
/// for each reject follows. Otherwise the first reject is returned as the error.
pub(crate) fn read_in_chunks(
    text: impl Read + Send,
    schema: Option<&SchemaRef>,
    options: &ReadOptions,
    chunk: usize,
    keeps_going: bool,
) -> Result<String> {
    let known = schema.cloned().map_or(
        KnownColumns::Types(KnownTypes::fixed(Arc::new(Schema::empty()))),
        KnownColumns::Exactly,
    );
    let source = Input::reader("f.csv", text).open(options, schema.map(|it| it.fields().len()))?;
    let Source::Text(mut reader) = source else { panic!("it is not text") };
    let columns = Columns::new(&known, &mut reader)?;
    let parser = columns.parser(&mut reader, false)?;
    let fields = columns.schema().fields().iter();
    let names = fields.map(|field| format!("{} {}", field.name(), type_name(field.data_type())));
    let (mut lines, mut rejects, mut records) =
        (vec![names.collect::<Vec<_>>().join(", ")], Vec::new(), 0);
    while let Some(chunk) = reader.next_chunk(chunk)? {
        let (batch, report) = parser.parse(&chunk);
        assert_eq!(report.records as usize, batch.num_rows() + report.rejects.len());
        for reject in report.rejects {
            if !keeps_going || reject.flaw != Flaw::Own {
                return Err(reject.bad.into());
            }
            let (record, bytes) = (records + reject.index + 1, reject.bytes.escape_ascii());
            let column = reject.bad.column.unwrap_or_default();
            rejects.push(format!("record {record}, line {}, {column}: {bytes}", reject.line));
        }
        records += report.records;
        lines.extend((0..batch.num_rows()).map(|row| {
            let cells = batch.columns().iter().map(|it| match Scalar::from_array(it, row) {
                Some(Scalar::String(text)) => format!("[{text}]"),
                Some(other) => other.to_string(),
                None if it.is_null(row) => "null".to_owned(),
                None => array_value_to_string(it, row).unwrap(),
            });
            cells.collect::<Vec<_>>().join(" ")
        }));
    }
    Ok([lines, rejects].concat().join("\n"))
}

pub(crate) fn read_every_way(
    text: &[u8],
    schema: Option<SchemaRef>,
    options: &ReadOptions,
    keeps_going: bool,
) -> String {
    let read = |chunk| {
        read_in_chunks(text, schema.as_ref(), options, chunk, keeps_going)
            .unwrap_or_else(|it| it.to_string())
    };
    let whole = read(text.len() + 1);
    for chunk in 1..=text.len() {
        assert_eq!(read(chunk), whole, "in chunks of {chunk}");
    }
    whole
}

/// Parses a schema, or returns `None` if the text is empty.
pub(crate) fn schema(text: &str) -> Option<SchemaRef> {
    (!text.is_empty()).then(|| parse_schema(text).unwrap().into())
}

#[track_caller]
pub(crate) fn assert_mentions(message: String, parts: &[&str]) {
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}
