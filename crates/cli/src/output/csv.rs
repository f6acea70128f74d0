//! CSV that `load` reads back exactly.

use std::io::{self, Write};

use tablehold::Scalar;

use super::json::cell;
use super::rows::Rows;
use crate::failure::Result;

pub(super) fn write(batches: &mut dyn Rows, spreadsheet: bool, mut sink: impl Write) -> Result {
    let (schema, mut header, mut line) = (batches.schema(), Vec::new(), Vec::new());
    let names = schema.fields().iter().map(|field| Scalar::String(field.name().clone()));
    write_row(names, spreadsheet, &mut header)?;
    sink.write_all(&header)?;
    for batch in batches {
        let batch = batch?;
        for row in 0..batch.num_rows() {
            line.clear();
            write_row(batch.columns().iter().map(|it| cell(it, row)), spreadsheet, &mut line)?;
            if line == header && batch.num_columns() > 1 {
                set_apart(&mut line);
            }
            sink.write_all(&line)?;
        }
    }
    Ok(())
}

/// Makes a row differ from the header, by quoting its first unquoted field, if it has one. A load
/// refuses a row that is written exactly as the header is.
fn set_apart(line: &mut Vec<u8>) {
    let (mut start, mut is_quoted) = (0, false);
    for (at, byte) in line.iter().enumerate() {
        is_quoted ^= *byte == b'"';
        if !is_quoted && matches!(byte, b',' | b'\n') {
            if line[start] != b'"' {
                line.insert(at, b'"');
                return line.insert(start, b'"');
            }
            start = at + 1;
        }
    }
}

fn write_row(
    cells: impl Iterator<Item = Scalar>,
    spreadsheet: bool,
    sink: &mut impl Write,
) -> io::Result<()> {
    for (position, cell) in cells.enumerate() {
        if position > 0 {
            sink.write_all(b",")?;
        }
        match cell {
            Scalar::Null => {}
            Scalar::String(text) if spreadsheet && is_formula(&text) => {
                write_text(&format!("'{text}"), sink)?
            }
            Scalar::String(text) => write_text(&text, sink)?,
            other => write!(sink, "{other}")?,
        }
    }
    sink.write_all(b"\n")
}

/// Quotes whatever a reader might take for a null, for a separator of any usual kind, or for the
/// byte-order mark of a second file.
fn write_text(text: &str, sink: &mut impl Write) -> io::Result<()> {
    let is_special = |byte| matches!(byte, b',' | b';' | b'|' | b'\t' | b'"' | b'\r' | b'\n');
    let is_padded = text.trim().len() != text.len() || text.starts_with('\u{feff}');
    if text.is_empty() || is_padded || text.bytes().any(is_special) {
        write!(sink, "\"{}\"", text.replace('"', "\"\""))
    } else {
        sink.write_all(text.as_bytes())
    }
}

fn is_formula(text: &str) -> bool {
    text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@'])
}
