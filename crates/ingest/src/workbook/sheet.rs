//! The cells of a sheet, as CSV. The table's width is known only at its end, so all of it is held.

use std::collections::VecDeque;
use std::io::Write;
use std::ops::Range;

use calamine::{DataRef, ExcelDateTime};
use chrono::{Datelike, NaiveDate, NaiveTime};
use tablehold_expr::Scalar;

use super::limit::{Result, check_size};
use crate::ReadOptions;
use crate::split::Transcriber;
use crate::text::Syntax;

pub(crate) struct Sheet {
    options: ReadOptions,
    /// The fields of each row, from its first value to its last.
    text: Vec<u8>,
    rows: VecDeque<Row>,
    /// The columns from the first that has a value to the last.
    columns: Option<Range<u64>>,
    /// The number of the row that was transcribed last.
    last_row: Option<u64>,
}

struct Row {
    /// Its number, from 1.
    number: u64,
    columns: Range<u64>,
    text: Range<usize>,
}

impl Sheet {
    pub(super) fn new(options: &ReadOptions) -> Sheet {
        Sheet {
            options: options.clone(),
            text: Vec::new(),
            rows: VecDeque::new(),
            columns: None,
            last_row: None,
        }
    }

    /// The separator of its fields.
    pub(crate) fn delimiter(&self) -> u8 {
        if self.options.decimal_comma { b';' } else { b',' }
    }

    /// Adds the cell at a row and a column, both from 0. Cells come row by row.
    pub(super) fn add(&mut self, (row, column): (u32, u32), value: &DataRef) -> Result<()> {
        let (number, column) = (u64::from(row) + 1, u64::from(column));
        let is_empty = matches!(value, DataRef::Empty) || text_of(value) == Some("");
        if is_empty || number <= self.options.skip_rows.unwrap_or(0) {
            return Ok(());
        }
        let (start, delimiter) = (self.text.len(), self.delimiter());
        let mut row = match self.rows.pop_back_if(|last| last.number >= number) {
            Some(row) if row.number > number || row.columns.end > column => {
                return Err("its cells are out of order".into());
            }
            Some(row) => row,
            None => Row { number, columns: column..column + 1, text: start..start },
        };
        let separators = column + 1 - row.columns.end;
        check_size(u128::from(start as u64 + separators))?;
        self.text.resize(start + separators as usize, delimiter);
        self.put(value)?;
        (row.columns.end, row.text.end) = (column + 1, self.text.len());
        let all = self.columns.get_or_insert(column..column);
        *all = all.start.min(column)..all.end.max(column + 1);
        self.rows.push_back(row);
        Ok(())
    }

    /// Fails if the sheet is too large with each row padded to the table's width.
    pub(super) fn check_size(&self) -> Result<()> {
        let width = self.columns.as_ref().map_or(0, |all| all.end - all.start);
        let rows = match self.rows.back() {
            Some(last) if self.options.keep_blank_rows => last.number,
            _ => self.rows.len() as u64,
        };
        check_size((u128::from(width) * u128::from(rows)).max(self.text.len() as u128))
    }

    fn put(&mut self, value: &DataRef) -> Result<()> {
        let out = &mut self.text;
        match value {
            _ if let Some(text) = text_of(value) => {
                let is_plain = !text.contains([',', ';', '"', '\r', '\n']);
                if is_plain && self.options.nulls.iter().any(|null| null == text.trim()) {
                    out.extend(text.as_bytes());
                } else {
                    write!(out, "\"{}\"", text.replace('"', "\"\""))?;
                }
            }
            DataRef::Float(number) => {
                // From here on a whole number is no longer exact, and must not look it.
                let text = if number.abs() < 9e15 {
                    number.to_string()
                } else {
                    format!("{number:E}").replace('E', "E+")
                };
                out.extend(
                    text.bytes()
                        .map(|it| if it == b'.' && self.options.decimal_comma { b',' } else { it }),
                );
            }
            DataRef::Int(number) => write!(out, "{number}")?,
            DataRef::Bool(truth) => write!(out, "{truth}")?,
            DataRef::DateTime(moment) => write!(out, "{}", moment_of(moment))?,
            DataRef::DateTimeIso(text) => {
                put_word(text.strip_suffix("T00:00:00").unwrap_or(text), out)?
            }
            DataRef::DurationIso(text) => {
                put_word(&as_clock(text).unwrap_or_else(|| text.clone()), out)?
            }
            DataRef::Error(error) => write!(out, "{error}")?,
            _ => {}
        }
        Ok(())
    }
}

impl Transcriber for Sheet {
    fn append_record(&mut self, out: &mut Vec<u8>) -> crate::Result<Option<u64>> {
        let (Some(row), Some(all)) = (self.rows.front(), &self.columns) else { return Ok(None) };
        let pad = |out: &mut Vec<u8>, count: u64| {
            out.resize(out.len() + count as usize, self.delimiter())
        };
        let blank = self
            .last_row
            .map(|last| last + 1)
            .filter(|it| *it < row.number && self.options.keep_blank_rows);
        self.last_row = if blank.is_some() {
            pad(out, all.end - all.start - 1);
            blank
        } else {
            pad(out, row.columns.start - all.start);
            out.extend_from_slice(&self.text[row.text.clone()]);
            pad(out, all.end - row.columns.end);
            self.rows.pop_front().map(|row| row.number)
        };
        out.push(b'\n');
        Ok(self.last_row)
    }

    fn has_items(&self) -> bool {
        false
    }
}

fn text_of<'a>(value: &'a DataRef) -> Option<&'a str> {
    match value {
        DataRef::String(text) => Some(text),
        DataRef::SharedString(text) => Some(text),
        _ => None,
    }
}

/// Appends text that should be a date or a time. A damaged one must not add fields.
fn put_word(text: &str, out: &mut Vec<u8>) -> Result<()> {
    if text.contains([',', ';', '"', '\r', '\n']) {
        return Err(format!("a cell has {text:?} as its date or time").into());
    }
    Ok(out.write_all(text.as_bytes())?)
}

/// Excel counts days, so a moment on day 0 is only a time, and one at midnight only a date. A
/// number that is no date stays a number.
fn moment_of(moment: &ExcelDateTime) -> Scalar {
    const DAY_MICROS: i64 = 86_400_000_000;
    /// The day after 9999-12-31.
    const END_DAY: f64 = 2_958_466.0;
    let days = moment.as_f64();
    let value = match moment.is_duration() {
        _ if !(-END_DAY..END_DAY).contains(&days) => None,
        true => moment.as_duration().map(Scalar::from),
        false if -1.0 < days && days < 0.0 => moment.as_duration().map(Scalar::from),
        false if days < 0.0 => before_epoch(moment),
        false => moment.as_datetime().map(Scalar::from),
    };
    match value {
        Some(Scalar::Timestamp(micros)) if (0.0..1.0).contains(&days) => {
            Scalar::Time(micros.rem_euclid(DAY_MICROS))
        }
        Some(Scalar::Timestamp(micros)) if micros % DAY_MICROS == 0 => {
            Scalar::Date((micros / DAY_MICROS) as i32)
        }
        value => value.unwrap_or(Scalar::Float64(days)),
    }
}

/// Excel takes 1900 for a leap year, so `calamine` adds a day to the dates before March of it. The
/// programs that write negative counts do not.
fn before_epoch(moment: &ExcelDateTime) -> Option<Scalar> {
    let since_epoch = moment.as_duration()?;
    let is_of_1904 = moment.as_datetime()?.checked_sub_signed(since_epoch)?.year() > 1900;
    let (year, month, day) = if is_of_1904 { (1904, 1, 1) } else { (1899, 12, 30) };
    let epoch = NaiveDate::from_ymd_opt(year, month, day)?.and_time(NaiveTime::MIN);
    epoch.checked_add_signed(since_epoch).map(Scalar::from)
}

/// OpenDocument has one form for times and for durations. As a clock's reading it can be inferred
/// as either.
fn as_clock(iso: &str) -> Option<String> {
    let nanos = Syntax::default().duration(iso).filter(|it| *it >= 0)?;
    let (seconds, nanos) = (nanos / 1_000_000_000, nanos % 1_000_000_000);
    let fraction = if nanos > 0 { format!(".{nanos:09}") } else { String::new() };
    Some(format!("{:02}:{:02}:{:02}{fraction}", seconds / 3600, seconds / 60 % 60, seconds % 60))
}
