//! Opening an input in its format.

use std::sync::Arc;

use crate::csv::{CsvReader, Splitter};
use crate::json::JsonReader;
use crate::{BadInput, BatchReader, Chunk, Format, Input, ReadOptions, Result};

/// How much of an input's start the first guess at its types rests on.
const SAMPLE_BYTES: usize = 1 << 20;

/// An open input.
pub enum Source<'a> {
    /// CSV or JSON Lines.
    Text(TextReader<'a>),
    /// Parquet or Arrow.
    Batches(BatchReader<'a>),
}

/// Text that is open, and past any header.
pub struct TextReader<'a> {
    pub(crate) splitter: Splitter<'a>,
    pub(crate) kind: TextKind,
    pub(crate) notices: Vec<String>,
}

pub(crate) enum TextKind {
    Csv(CsvReader),
    Json(JsonReader),
}

/// What must come before an input's records for them to be read again.
#[derive(Clone, Debug, Default)]
pub struct Heading {
    /// The header with its line break, or nothing.
    pub bytes: Vec<u8>,
    /// Equal for inputs whose records can stand under one header.
    pub layout: String,
    /// The ending that a file's name needs, if it needs one.
    pub ending: Option<&'static str>,
}

impl<'a> Input<'a> {
    /// Reads as far as the first row. `columns` is how many a row should have, if that is known.
    pub fn open(self, options: &ReadOptions, columns: Option<usize>) -> Result<Source<'a>> {
        let format = options.format.map_or_else(|| self.format_by_name(), Ok)?;
        match format {
            Format::Parquet => return BatchReader::parquet(self).map(Source::Batches),
            Format::Arrow => return BatchReader::arrow(self).map(Source::Batches),
            Format::Csv | Format::Tsv | Format::JsonLines => {}
        }
        let mut splitter = Splitter::new(self.open_text(options.encoding.as_deref())?);
        let is_guess = options.format.is_none() && format == Format::Csv;
        let mut reason = other_format(splitter.peek_raw(8)?.0, is_guess);
        if reason.is_none() && !splitter.skip_lines(options.skip_rows.unwrap_or(0))? {
            reason = Some("there are fewer lines than --skip-rows skips");
        }
        if let Some(reason) = reason {
            return Err(BadInput::at(&splitter.text.name, 1, None, reason).into());
        }
        let mut notices = Vec::new();
        let kind = match format {
            Format::JsonLines => TextKind::Json(JsonReader::open(&mut splitter, options)?),
            _ => TextKind::Csv(CsvReader::open(&mut splitter, options, columns, &mut notices)?),
        };
        let mut reader = TextReader { splitter, kind, notices };
        if reader.is_empty() {
            reader.notices.push(format!("{}: it is empty", reader.name()));
        }
        Ok(Source::Text(reader))
    }

    fn format_by_name(&self) -> Result<Format> {
        match format_ending(self.name()).as_str() {
            "json" | "jsonl" | "ndjson" => Ok(Format::JsonLines),
            "parquet" | "pq" => Ok(Format::Parquet),
            "arrow" | "arrows" | "feather" | "ipc" => Ok(Format::Arrow),
            "ods" | "xls" | "xlsx" | "zip" => {
                let reason = "save or unpack it as CSV; if it is CSV already, use --format csv";
                Err(BadInput::in_input(self.name(), reason).into())
            }
            _ => Ok(Format::Csv),
        }
    }
}

/// The ending of a name, in lower case, before any that stands for compression.
pub(crate) fn format_ending(name: &str) -> String {
    let name = name.to_lowercase();
    let ending = name.trim_end_matches(".gz").trim_end_matches(".zst").rsplit_once('.');
    ending.map(|(_, ending)| ending.to_owned()).unwrap_or_default()
}

/// Why bytes that start so are not the text that they were taken for.
fn other_format(start: &[u8], is_guess: bool) -> Option<&'static str> {
    Some(match start {
        [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            "this is compressed, which only a name ending in .gz or .zst can say"
        }
        [b'P', b'K', 3, 4, ..] => "this is a workbook or a zip archive; save or unpack it as CSV",
        [b'P', b'A', b'R', b'1', 0x15, ..] => "this is Parquet; use --format parquet",
        [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] | [0xff, 0xff, 0xff, 0xff, ..] => {
            "this is Arrow; use --format arrow"
        }
        [b'{', b'"', ..] | [b'{', b' ', b'"', ..] | [b'[', b'{', ..] if is_guess => {
            "this looks like JSON; use --format jsonl, or --format csv if it is CSV"
        }
        _ => return None,
    })
}

impl TextReader<'_> {
    /// What messages call it.
    pub fn name(&self) -> &Arc<str> {
        &self.splitter.text.name
    }

    /// Whether it has not even a header.
    pub fn is_empty(&self) -> bool {
        match &self.kind {
            TextKind::Csv(csv) => csv.is_empty(),
            TextKind::Json(json) => json.is_empty,
        }
    }

    /// What its rejected records go under.
    pub fn heading(&self) -> Heading {
        match &self.kind {
            TextKind::Csv(csv) => csv.heading(),
            TextKind::Json(_) => Heading { ending: Some("jsonl"), ..Heading::default() },
        }
    }

    /// No row takes fewer bytes.
    pub fn least_row_bytes(&self) -> usize {
        match &self.kind {
            TextKind::Csv(csv) => csv.least_row_bytes(),
            TextKind::Json(_) => 1,
        }
    }

    /// The whole records in the next `bytes`, or one record if that is longer.
    pub fn next_chunk(&mut self, bytes: usize) -> Result<Option<Chunk>> {
        self.splitter.next(bytes)
    }

    /// A copy of the next records, enough for a first guess at their types.
    pub(crate) fn sample(&mut self) -> Result<Chunk> {
        self.splitter.peek(SAMPLE_BYTES)
    }

    /// The bytes taken from the source so far, before decompressing.
    pub fn consumed(&self) -> u64 {
        self.splitter.text.consumed()
    }

    /// What the user should know of how it was read, given the blank rows that parsing skipped.
    pub fn into_notices(mut self, blank_rows: u64) -> Vec<String> {
        if blank_rows > 0 {
            self.notices.push(format!(
                "{}: blank rows skipped: {blank_rows}; --keep-blank-rows loads them as nulls",
                self.name()
            ));
        }
        self.notices
    }
}
