//! The formats that `scan` and `changes` write.

mod csv;
mod json;
mod target;

use std::io::Write;

use arrow_ipc::writer::StreamWriter;
use clap::ValueEnum;
use comfy_table::ContentArrangement;
use tablehold::arrow::array::{Array, RecordBatch};
use tablehold::arrow::schema::SchemaRef;
use tablehold::{Batches, Changes, ParquetExport, Scalar};

pub(crate) use self::json::scalar_json;
pub(crate) use self::target::Target;
use crate::{Result, terminal};

/// A table is drawn this many rows at a time, since its widths depend on all of its rows.
const PAGE_ROWS: usize = 1000;

/// A scan, or a table's changes.
pub(crate) trait Rows: Iterator<Item = tablehold::Result<RecordBatch>> {
    fn schema(&self) -> SchemaRef;
}

impl Rows for Batches {
    fn schema(&self) -> SchemaRef {
        self.schema()
    }
}

impl Rows for Changes {
    fn schema(&self) -> SchemaRef {
        self.schema()
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Format {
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
pub(crate) struct Style {
    /// Whether to keep CSV cells from being read as formulas.
    pub(crate) spreadsheet: bool,
    /// The width that a table must fit, by wrapping its cells.
    pub(crate) width: Option<u16>,
}

pub(crate) fn write(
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

/// A value for a format that is flat. A nested one becomes its JSON text.
fn cell(array: &dyn Array, row: usize) -> Scalar {
    match Scalar::from_array(array, row) {
        Some(scalar) => scalar,
        None if array.is_null(row) => Scalar::Null,
        None => Scalar::String(json::Json(array, row).to_string()),
    }
}
