//! Rows as a table, for people.

use std::io::Write;

use comfy_table::ContentArrangement;
use tablehold::front_end::plain_texts;

use super::rows::Rows;
use crate::failure::Result;
use crate::terminal;

/// A table is drawn this many rows at a time, since its widths depend on all of its rows.
const PAGE_ROWS: usize = 1000;

/// The table fits `width`, if there is one, by wrapping its cells.
pub(super) fn write_table(
    batches: &mut dyn Rows,
    width: Option<u16>,
    sink: &mut dyn Write,
) -> Result {
    let schema = batches.schema();
    let fields = schema.fields().iter();
    let headings: Vec<_> =
        fields.map(|it| (it.name().as_str(), it.data_type().is_numeric())).collect();
    let mut draw = |page| {
        let mut table = terminal::grid(&headings, page);
        if let Some(width) = width {
            table.set_content_arrangement(ContentArrangement::Dynamic).set_width(width);
        }
        sink.write_all(format!("{table}\n").as_bytes())
    };

    let mut page = Vec::new();
    for batch in batches {
        let batch = batch?;
        let mut columns =
            Vec::from_iter(batch.columns().iter().map(|it| plain_texts(it).into_iter()));
        for _ in 0..batch.num_rows() {
            if page.len() == PAGE_ROWS {
                draw(std::mem::take(&mut page))?;
            }
            page.push(columns.iter_mut().filter_map(Iterator::next).collect());
        }
    }
    Ok(draw(page)?)
}
