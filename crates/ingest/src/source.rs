//! Opening an input in its format.

use std::sync::Arc;

use tablehold_expr::folded;

use crate::batches::decode;
use crate::csv::CsvReader;
use crate::input::{Counter, Text, format_ending};
use crate::json::JsonReader;
use crate::split::Splitter;
use crate::workbook::{MAX_WORKBOOK_BYTES, read_sheet};
use crate::{
    BadInput, BatchReader, Chunk, Error, Format, Heading, Input, ReadOptions, Result, spell,
};

/// How many bytes at an input's start are sampled for the first guess at its types.
const SAMPLE_BYTES: usize = 1 << 20;

/// An open input.
pub enum Source<'a> {
    /// CSV, JSON or a workbook.
    Text(TextReader<'a>),
    /// Parquet or Arrow.
    Batches(BatchReader<'a>),
}

/// An open text input, positioned after its header if it has one.
pub struct TextReader<'a> {
    pub(crate) splitter: Splitter<'a>,
    pub(crate) kind: TextKind,
    pub(crate) notices: Vec<String>,
}

pub(crate) enum TextKind {
    Csv(CsvReader),
    Json(JsonReader),
}

impl<'a> Input<'a> {
    /// Reads as far as the first row. `columns` is how many a row should have, if that is known.
    pub fn open(self, options: &ReadOptions, columns: Option<usize>) -> Result<Source<'a>> {
        let format = self.format(options)?;
        match format {
            Format::Parquet => {
                return BatchReader::parquet(self, options.threads).map(Source::Batches);
            }
            Format::Arrow => return BatchReader::arrow(self).map(Source::Batches),
            Format::Workbook => return self.open_workbook(options, columns),
            Format::Csv | Format::Tsv | Format::JsonLines | Format::Json => {}
        }
        let mut splitter = Splitter::new(self.open_text(options.encoding.as_deref())?);
        let is_guess = options.format.is_none() && format == Format::Csv;
        let mut reason = other_format(splitter.peek_raw(8)?.0, is_guess);
        if reason.is_none() && !splitter.skip_lines(options.skip_rows.unwrap_or(0))? {
            reason =
                Some(format!("there are fewer lines than {} skips", spell::option("skip_rows")));
        }
        if let Some(reason) = reason {
            return Err(BadInput::at(&splitter.text.name, 1, None, reason).into());
        }
        let mut notices = Vec::new();
        let kind = match format {
            Format::JsonLines | Format::Json => {
                TextKind::Json(JsonReader::open(&mut splitter, format, options, &mut notices)?)
            }
            _ => TextKind::Csv(CsvReader::open(&mut splitter, options, columns, &mut notices)?),
        };
        Ok(TextReader { splitter, kind, notices }.into())
    }

    fn open_workbook(self, options: &ReadOptions, columns: Option<usize>) -> Result<Source<'a>> {
        let (name, consumed, mut notices) =
            (self.name().to_owned(), Counter::default(), Vec::new());
        consumed.add(self.plain_file().map_or(0, |(_, bytes)| bytes));
        let file = self.open_file(&consumed, MAX_WORKBOOK_BYTES + 1);
        let file = file.map_err(|source| Error::Read { input: name.clone(), source })?;
        let sheet = decode(&name, "a workbook", || read_sheet(file, options, &mut notices))?;
        let mut notices = notices.into_iter().map(|notice| format!("{name}: {notice}")).collect();

        let (mut splitter, delimiter) =
            (Splitter::new(Text::spent(&name, consumed)), sheet.delimiter());
        splitter.transcribe(Box::new(sheet));
        let options = ReadOptions {
            delimiter: Some(delimiter.into()),
            quote: Some('"'),
            escape: None,
            ..options.clone()
        };
        let kind = TextKind::Csv(CsvReader::open(&mut splitter, &options, columns, &mut notices)?);
        Ok(TextReader { splitter, kind, notices }.into())
    }

    /// If the name does not say, an option that only one format has does.
    fn format(&self, options: &ReadOptions) -> Result<Format> {
        match options.format.or_else(|| format_by_ending(self.name())) {
            Some(format) => Ok(format),
            None if options.json_path.is_some() => Ok(Format::Json),
            None if options.sheet.is_some() => Ok(Format::Workbook),
            None if format_ending(self.name()) == "zip" => {
                let reason =
                    format!("unpack it; if it is CSV already, use {}", format_option("csv", "Csv"));
                Err(BadInput::in_input(self.name(), reason).into())
            }
            None => Ok(Format::Csv),
        }
    }
}

/// The format that a name's ending stands for.
pub(crate) fn format_by_ending(name: &str) -> Option<Format> {
    Some(match format_ending(name).as_str() {
        "csv" | "tsv" => Format::Csv,
        "json" => Format::Json,
        "jsonl" | "ndjson" => Format::JsonLines,
        "parquet" | "pq" => Format::Parquet,
        "arrow" | "arrows" | "feather" | "ipc" => Format::Arrow,
        "ods" | "xls" | "xlsb" | "xlsm" | "xlsx" => Format::Workbook,
        _ => return None,
    })
}

impl<'a> From<TextReader<'a>> for Source<'a> {
    fn from(mut reader: TextReader<'a>) -> Source<'a> {
        if reader.is_empty() {
            reader.notices.push(format!("{}: it is empty", reader.name()));
        }
        Source::Text(reader)
    }
}

impl Source<'_> {
    /// Whether the input has a column of this name. For JSON, its first records decide.
    pub(crate) fn has_column(&self, name: &str) -> bool {
        match self {
            Source::Text(TextReader { kind: TextKind::Csv(csv), .. }) => csv.has_column(name),
            Source::Text(TextReader { kind: TextKind::Json(json), .. }) => json.has_key(name),
            Source::Batches(reader) => {
                reader.schema().fields().iter().any(|it| folded(it.name()) == folded(name))
            }
        }
    }
}

/// An error message, if the first bytes show that the input has another format. `is_guess` says
/// that CSV was only assumed.
fn other_format(start: &[u8], is_guess: bool) -> Option<String> {
    Some(match start {
        [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            "this is compressed, which only a name ending in .gz or .zst can say; unpack a stream first, as with zcat".to_owned()
        }
        [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => format!(
            "this is a workbook or a zip archive; use {}, or unpack it",
            format_option("workbook", "Workbook")
        ),
        [b'P', b'A', b'R', b'1', 0x15, ..] => {
            format!("this is Parquet; use {}", format_option("parquet", "Parquet"))
        }
        [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] | [0xff, 0xff, 0xff, 0xff, ..] => {
            format!("this is Arrow; use {}", format_option("arrow", "Arrow"))
        }
        [b'{', b'"', ..]
        | [b'{', b' ', b'"', ..]
        | [b'[', b'{', ..]
        | [b'[' | b'{', b'\r' | b'\n', ..]
            if is_guess =>
        {
            format!(
                "this looks like JSON; use {}, or {} if it is CSV",
                format_option("json", "Json"),
                format_option("csv", "Csv")
            )
        }
        _ => return None,
    })
}

fn format_option(name: &str, variant: &str) -> String {
    spell::word("format", name, &format!("Format::{variant}"))
}

impl TextReader<'_> {
    /// The input's name in messages.
    pub fn name(&self) -> &Arc<str> {
        &self.splitter.text.name
    }

    /// Whether the input has neither rows nor a header.
    pub fn is_empty(&self) -> bool {
        match &self.kind {
            TextKind::Csv(csv) => csv.is_empty(),
            TextKind::Json(json) => json.is_empty,
        }
    }

    /// The heading for a file of this input's rejects.
    pub fn heading(&self) -> Heading {
        match &self.kind {
            TextKind::Csv(csv) => csv.heading(),
            TextKind::Json(_) => Heading::of_json(),
        }
    }

    /// The fewest bytes that a row can take.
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

    /// Notices for the user about how the input was read. `blank_rows` is how many parsing skipped.
    pub fn into_notices(mut self, blank_rows: u64) -> Vec<String> {
        if blank_rows > 0 {
            self.notices.push(format!(
                "{}: blank rows skipped: {blank_rows}; {} loads them as nulls",
                self.name(),
                spell::on("keep_blank_rows")
            ));
        }
        self.notices
    }
}
