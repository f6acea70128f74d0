//! Parsing a chunk of CSV into a batch.

use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions, new_null_array};
use arrow_buffer::BooleanBuffer;
use arrow_schema::SchemaRef;

use super::column::Column;
use super::records::{Dialect, Records};
use crate::omissions::with_marks;
use crate::rejects::Extras;
use crate::text::{Guess, read_column};
use crate::{Chunk, Report};

#[derive(Debug)]
pub(crate) struct CsvParser {
    pub(super) dialect: Arc<Dialect>,
    pub(crate) schema: SchemaRef,
    /// For each column, its position in the input's records if it is there.
    pub(crate) positions: Vec<Option<usize>>,
    pub(super) guesses: Vec<Option<Guess>>,
    /// The positions of fields that have no name and no column, as after a trailing separator.
    pub(super) must_be_empty: Vec<usize>,
}

impl CsvParser {
    pub(crate) fn parse(&self, chunk: &Chunk, extras: Extras) -> (RecordBatch, Report) {
        let (records, mut faults) = Records::new(&self.dialect, chunk);
        for &position in &self.must_be_empty {
            let fields = records.column(position).enumerate();
            for (row, field) in
                fields.filter(|it| !chunk.bytes[it.1.clone()].trim_ascii().is_empty())
            {
                let reason = "this value has no name, and there is no column for it";
                faults.in_row(row, self.dialect.fault(field.start, position, reason));
            }
        }
        let columns = self.schema.fields().iter().enumerate().map(|(index, field)| {
            let Some(position) = self.positions[index] else {
                return new_null_array(field.data_type(), records.len());
            };
            let column = Column { records: &records, position, field, guess: self.guesses[index] };
            if field.data_type().is_nested() {
                return column.nested(&mut faults);
            }
            read_column(&mut (column, &mut faults), field.data_type(), &self.dialect.syntax)
        });
        let options = RecordBatchOptions::new().with_row_count(Some(records.len()));
        let rows =
            RecordBatch::try_new_with_options(self.schema.clone(), columns.collect(), &options);
        let mut rows = rows.expect("each column was read as its field describes");
        let lacking =
            Vec::from_iter((0..self.positions.len()).filter(|at| self.positions[*at].is_none()));
        if extras.marks_omissions && !lacking.is_empty() {
            rows = with_marks(
                rows,
                lacking.iter().map(|at| (*at, BooleanBuffer::new_set(records.len()))),
            );
        }
        faults.refuse(extras.refused, |row| records.record(row).start);
        let (rows, report) =
            faults.set_aside(&self.dialect.input, chunk, rows, |row| records.record(row));

        (rows, Report { blank_rows: records.blank_rows, lacking, ..report })
    }
}
