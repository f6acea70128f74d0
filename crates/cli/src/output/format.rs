//! Writing rows in one of the formats.

use std::io::Write;

use arrow_ipc::writer::StreamWriter;
use clap::ValueEnum;
use comfy_table::ContentArrangement;
use tablehold::ParquetExport;

use super::csv;
use super::json::{self, cell};
use super::rows::Rows;
use crate::failure::Result;
use crate::terminal;

/// A table is drawn this many rows at a time, since its widths depend on all of its rows.
const PAGE_ROWS: usize = 1000;

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Format {
    /// For people
    Table,
    /// Exact: a null is nothing, and the empty string is ""
    Csv,
    /// One JSON object on each line
    Jsonl,
    /// One Parquet file
    Parquet,
    /// An Arrow IPC stream
    Arrow,
}

#[derive(Clone, Copy)]
pub(super) struct Style {
    /// Whether to keep CSV cells from being read as formulas.
    pub(super) spreadsheet: bool,
    /// The width that a table must fit, by wrapping its cells.
    pub(super) width: Option<u16>,
}

pub(super) fn write_as(
    format: Format,
    style: Style,
    batches: &mut dyn Rows,
    sink: impl Write + Send,
) -> Result {
    match format {
        Format::Table => write_table(batches, style.width, sink),
        Format::Csv => csv::write(batches, style.spreadsheet, sink),
        Format::Jsonl => json::write_lines(batches, sink),
        Format::Parquet => {
            let mut writer = ParquetExport::new(sink, batches.schema())?;
            for batch in batches {
                writer.write(&batch?)?;
            }
            Ok(writer.finish()?)
        }
        Format::Arrow => {
            let mut writer = StreamWriter::try_new(sink, &batches.schema())?;
            for batch in batches {
                writer.write(&batch?)?;
            }
            Ok(writer.finish()?)
        }
    }
}

fn write_table(batches: &mut dyn Rows, width: Option<u16>, mut sink: impl Write) -> Result {
    let schema = batches.schema();
    let fields = schema.fields().iter();
    let headings: Vec<_> =
        fields.map(|it| (it.name().as_str(), it.data_type().is_numeric())).collect();
    let mut draw = |page| {
        let mut table = terminal::grid(&headings, page);
        if let Some(width) = width {
            table.set_content_arrangement(ContentArrangement::Dynamic).set_width(width);
        }
        writeln!(sink, "{table}")
    };
    let mut page = Vec::new();
    for batch in batches {
        let batch = batch?;
        for row in 0..batch.num_rows() {
            if page.len() == PAGE_ROWS {
                draw(std::mem::take(&mut page))?;
            }
            page.push(batch.columns().iter().map(|column| cell(column, row).to_string()).collect());
        }
    }
    Ok(draw(page)?)
}
