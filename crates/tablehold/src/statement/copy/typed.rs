//! Loading a Parquet or Arrow input, and rejecting its rows that do not fit.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, BooleanArray, RecordBatch, StringArray};
use arrow_cast::display::array_value_to_string;
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use arrow_select::filter::filter_record_batch;
use tablehold_export::json_lines;
use tablehold_expr::{finest_type_of, fold_name, stored_field};
use tablehold_ingest::{BadInput, BatchReader, Constants, Flaw, Heading, Reject, Report};

use super::loader::Loader;
use crate::common::{Error, Notice, OnProgress, Result};
use crate::stage::{batch_bytes, check_buffers, conform, find_misfits};
use crate::statement::write::push_batches;

impl Loader {
    /// Returns the bytes that it read.
    pub(super) fn load_batches(
        &mut self,
        mut reader: BatchReader,
        constants: &Constants,
        report: &mut OnProgress,
    ) -> Result<u64> {
        self.push_all(&mut reader, constants, report).map_err(|mut error| {
            if let Error::BadInput(bad) = &mut error {
                bad.input.get_or_insert_with(|| reader.name().to_owned());
            }
            error
        })?;
        self.sink.notices.extend(reader.notices().iter().cloned().map(Notice::Input));
        self.report(reader.consumed(), report);
        Ok(reader.consumed())
    }

    fn push_all(
        &mut self,
        reader: &mut BatchReader,
        constants: &Constants,
        report: &mut OnProgress,
    ) -> Result<()> {
        let columns = self.columns.of_batches(&reader.schema(), constants)?;
        self.open(Some(constants.add_fields(&columns).into()))?;
        // An input with no rows still has columns to check.
        let mut next =
            reader.next_batch()?.or_else(|| Some(RecordBatch::new_empty(reader.schema())));
        let mut rows_before = 0;
        while let Some(batch) = next {
            if self.options.keeps_rejects() {
                self.push_good_rows(&batch, constants, (reader.name(), rows_before))?;
            } else {
                self.tally.records += batch.num_rows() as u64;
                push_batches(
                    &mut self.sink,
                    &mut [Ok(constants.add_to(batch.clone()))].into_iter(),
                    &mut drop,
                )?;
            }
            rows_before += batch.num_rows() as u64;
            self.report(reader.consumed(), report);
            next = reader.next_batch()?;
        }
        self.sink.await_slices()
    }

    /// `place` is the input's name, and how many of its rows come before the batch.
    fn push_good_rows(
        &mut self,
        batch: &RecordBatch,
        constants: &Constants,
        place: (&str, u64),
    ) -> Result<()> {
        check_buffers(batch)?;
        let rows = constants.add_to(batch.clone());
        self.sink.make_room_for(&rows)?;
        let target = self.sink.columns().clone();
        let mut misfits = find_misfits(&rows, &self.strict_columns(&rows, &target)?)?;
        if let Some(screen) = &mut self.screen {
            let kept =
                Vec::from_iter((0..rows.num_rows()).filter(|row| !misfits.contains_key(row)));
            for (at, reason) in screen.refuse(&conform(&without(&rows, &misfits)?, &target)?)? {
                misfits.insert(kept[at], BadInput::of_row(reason));
            }
        }
        let good = without(&rows, &misfits)?;

        let rejects = misfits.into_iter().map(|(row, bad)| reject(batch, row, bad, place));
        let report = Report {
            records: rows.num_rows() as u64,
            rejects: rejects.collect(),
            ..Report::default()
        };
        let good =
            good.slice(0, self.tally.rows_before_failure(&report).unwrap_or(good.num_rows()));
        let counted = self.tally.add(report, &Heading::of_json());
        if self.sink.plan.batch_size().is_some() {
            // The rows may commit as they are pushed.
            self.tally.files.sync()?;
        }
        self.sink.losses.note_columns(rows.schema_ref(), &target);
        self.sink.push(batch_bytes(&good), move || conform(&good, &target)).and(counted)
    }

    /// The sink's columns, with those that the write needs a value in as not null.
    fn strict_columns(&self, rows: &RecordBatch, target: &Schema) -> Result<SchemaRef> {
        let mut required =
            Vec::from_iter(self.sink.plan.required_columns()?.iter().map(|it| fold_name(it)));
        required.retain(|name| {
            rows.schema_ref().fields().iter().any(|it| fold_name(it.name()) == *name)
        });
        let fields = target.fields().iter().map(|field| {
            let nullable = field.is_nullable() && !required.contains(&fold_name(field.name()));
            Field::clone(field).with_nullable(nullable)
        });
        Ok(Schema::new(Vec::from_iter(fields)).into())
    }
}

fn without(rows: &RecordBatch, misfits: &BTreeMap<usize, BadInput>) -> Result<RecordBatch> {
    if misfits.is_empty() {
        return Ok(rows.clone());
    }
    let mut is_good = vec![true; rows.num_rows()];
    for row in misfits.keys() {
        is_good[*row] = false;
    }
    filter_record_batch(rows, &BooleanArray::from(is_good)).map_err(Error::invalid)
}

/// A rejected row is kept as a line of JSON. Its number in the input stands for its line.
fn reject(
    batch: &RecordBatch,
    row: usize,
    bad: BadInput,
    (input, rows_before): (&str, u64),
) -> Reject {
    let line = rows_before + row as u64 + 1;
    let mut bad = bad;
    (bad.input, bad.reason) =
        (Some(input.to_owned()), format!("{} (the record is row {line})", bad.reason));
    let columns = batch.schema_ref().fields().iter().zip(batch.columns());
    let values =
        columns.map(|(field, array)| (field.name(), printable(field, array.slice(row, 1))));
    let bytes = RecordBatch::try_from_iter(values).map(|it| json_lines(&it)).unwrap_or_default();
    Reject { index: row as u64, line, bytes, bad, flaw: Flaw::Own, is_of_wrong_type: false }
}

/// One value in its own stored type, or as text if no table could hold it.
fn printable(field: &Field, value: ArrayRef) -> ArrayRef {
    let given = Schema::new(vec![field.clone()]).into();
    let stored = finest_type_of(field).ok().and_then(|data_type| {
        let wanted = Schema::new(vec![stored_field(field.name(), data_type, true)]).into();
        conform(&RecordBatch::try_new(given, vec![value.clone()]).ok()?, &wanted).ok()
    });
    if let Some(stored) = stored {
        return stored.column(0).clone();
    }
    let text = match arrow_cast::cast(&value, &DataType::Binary) {
        Ok(bytes) if !field.data_type().is_primitive() => return bytes,
        _ => array_value_to_string(&value, 0).unwrap_or_else(|error| error.to_string()),
    };
    Arc::new(StringArray::from(vec![text]))
}
