//! Opening a CSV input: its title, its separator and its header.

use std::collections::HashSet;
use std::sync::Arc;

use tablehold_expr::{MAX_COLUMNS, ROW_ID, fold_name};

use super::records::Dialect;
use super::sniff::{self, Clues, Doubt};
use crate::input::format_ending;
use crate::spell;
use crate::split::{Grammar, Index, NO_DELIMITER, Splitter, count_lines};
use crate::text::{generated_name, not_utf8, syntax_of};
use crate::{BadInput, Heading, ReadOptions, Result};

/// How much of an input's start decides its separator.
const SNIFF_BYTES: usize = 128 << 10;

/// How one CSV input is written.
pub(crate) struct CsvReader {
    pub(super) dialect: Arc<Dialect>,
    /// The line break that ends the header.
    line_break: &'static str,
}

impl CsvReader {
    /// Reads as far as the first row. `columns` is how many a row should have, if that is known.
    pub(crate) fn open(
        splitter: &mut Splitter,
        options: &ReadOptions,
        columns: Option<usize>,
        notices: &mut Vec<String>,
    ) -> Result<CsvReader> {
        let (mut syntax, is_sheet) = (syntax_of(options)?, splitter.is_transcribed());
        if is_sheet {
            syntax = syntax.preferring_iso_dates();
        }
        splitter.grammar = find_delimiter(splitter, options, notices)?;
        let mut dialect = Dialect {
            input: splitter.text.name.to_string(),
            grammar: splitter.grammar,
            header: None,
            names: Vec::new(),
            is_unnamed: Vec::new(),
            first_line: 1,
            nulls: options.nulls.clone(),
            empty_is_text: options.empty_is_text,
            keep_blank_rows: options.keep_blank_rows,
            syntax,
            is_sheet,
        };
        let line_break = first_row(splitter, &mut dialect, options)?;
        if options.no_header && !dialect.names.is_empty() {
            let (bytes, is_complete) = splitter.peek_raw(SNIFF_BYTES)?;
            dialect.names = vec![
                String::new();
                sniff::usual_width(bytes, dialect.grammar, is_complete, columns)
            ];
        }
        if dialect.names.len() > MAX_COLUMNS {
            let reason = format!("the row has more columns than the limit of {MAX_COLUMNS}");
            return Err(BadInput::at(&dialect.input, dialect.first_line, None, reason).into());
        }
        dialect.is_unnamed = dialect.names.iter().map(String::is_empty).collect();
        notices.extend(make_names_usable(&mut dialect, options));
        let is_guess = is_sheet && options.skip_rows.is_none() && !options.no_header;
        if is_guess && dialect.is_unnamed.iter().skip(1).any(|it| *it) {
            let (input, row, skip) =
                (&dialect.input, dialect.first_line, spell::option("skip_rows"));
            notices.push(format!(
                "{input}: row {row} is taken as its header; if that is lower down, use {skip}"
            ));
        }
        Ok(CsvReader { dialect: dialect.into(), line_break })
    }

    /// The fewest bytes that a row can take. Each field ends in a separator or a line break, but a
    /// kept blank line is one byte.
    pub(crate) fn least_row_bytes(&self) -> usize {
        if self.dialect.keep_blank_rows { 1 } else { self.dialect.names.len().max(1) }
    }

    pub(crate) fn has_column(&self, name: &str) -> bool {
        self.dialect.header.is_some()
            && self.dialect.names.iter().any(|it| fold_name(it) == fold_name(name))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.dialect.names.is_empty()
    }

    pub(crate) fn heading(&self) -> Heading {
        let Dialect { grammar, header, names, .. } = &*self.dialect;
        let bytes =
            header.iter().flat_map(|it| [it, self.line_break.as_bytes()].concat()).collect();
        Heading {
            bytes,
            layout: fold_name(&format!("{} {names:?}", grammar.delimiter)),
            ending: self.dialect.is_sheet.then_some("csv"),
        }
    }
}

fn find_delimiter(
    splitter: &mut Splitter,
    options: &ReadOptions,
    notices: &mut Vec<String>,
) -> Result<Grammar> {
    let mut grammar = Grammar::new(options)?;
    // A first line such as `sep=;` is Excel's way of naming the separator.
    if let [b's', b'e', b'p', b'=', named, b'\r' | b'\n', ..] = *splitter.peek_raw(6)?.0
        && let Some(named) = grammar.with_delimiter(named)
    {
        grammar = if grammar.delimiter == NO_DELIMITER { named } else { grammar };
        splitter.skip(6)?;
    }
    let (input, is_sheet) = (splitter.text.name.clone(), splitter.is_transcribed());
    let (bytes, is_complete) = splitter.peek_raw(SNIFF_BYTES)?;
    let may_have_title = options.skip_rows.is_none() && !options.no_header;
    let (decimal_comma, prefers_tabs) = (options.decimal_comma, format_ending(&input) == "tsv");
    let clues = Clues { grammar, may_have_title, decimal_comma, prefers_tabs, is_complete };
    let reason = match sniff::find_delimiter(bytes, &clues) {
        // A sheet of one column still needs its separator, which a cell can hold.
        Ok(found) => return Ok(if is_sheet { grammar } else { found }),
        Err(Doubt::Title(offset)) => {
            let breaks = count_lines(&bytes[..offset]);
            let is_sure = is_sheet && sniff::is_surely_title(bytes, offset, &clues);
            let (header, keep) = (splitter.line_after(breaks), spell::number("skip_rows", 0));
            if is_sure {
                notices.push(format!("{input}: its header is in row {header}, and the title above is skipped; {keep} reads it"));
                return splitter.skip(offset).map(|()| grammar);
            }
            let skip = spell::number("skip_rows", header - 1);
            format!(
                "this looks like a title above the table; skip it with {skip}, or use {keep} if it is the first row"
            )
        }
        Err(Doubt::Separators(one, other)) => format!(
            "the separator could be {:?} or {:?}; choose with {}",
            char::from(one),
            char::from(other),
            spell::option("delimiter")
        ),
    };
    Err(BadInput::at(&input, splitter.line(), None, reason).into())
}

/// Consumes the header, puts its names in `dialect`, and returns its line break. With no header,
/// each field of the first row gets an empty name.
fn first_row(
    splitter: &mut Splitter,
    dialect: &mut Dialect,
    options: &ReadOptions,
) -> Result<&'static str> {
    let keeps_blanks = options.no_header && options.keep_blank_rows;
    loop {
        let chunk = splitter.peek(4096)?;
        if chunk.bytes.is_empty() {
            return Ok("");
        }
        let index = Index::new(&chunk.bytes, dialect.grammar);
        let raw = |field| chunk.bytes[index.field(field)].trim_ascii();
        let is_filled = |field| keeps_blanks || !raw(field).is_empty();
        let is_row =
            |record: &std::ops::Range<usize>| chunk.is_overlong || record.clone().any(is_filled);
        let Some(record) = index.records().find(is_row) else {
            splitter.skip(chunk.bytes.len())?;
            continue;
        };
        let (start, end) = (index.field(record.start).start, index.field(record.end - 1).end);
        dialect.first_line = chunk.line_of(start);
        if end == chunk.bytes.len() && (index.ends_in_quotes || chunk.is_overlong) {
            let fault = dialect.unfinished(&chunk, &index, record);
            let line = chunk.line_of(fault.offset);
            return Err(fault.locate(&dialect.input, line).into());
        }
        if options.no_header {
            dialect.names = vec![String::new(); record.len()];
            return Ok("");
        }
        let names = record.enumerate().map(|(position, field)| {
            let name = dialect
                .grammar
                .content(raw(field))
                .map_err(|fault| fault.to_string())
                .and_then(|name| match str::from_utf8(&name) {
                    Ok(name) if !name.contains('\0') => Ok(name.trim().to_owned()),
                    _ if name.contains(&0) => {
                        let utf16 = spell::word("encoding", "utf-16le", "\"utf-16le\"");
                        Err(format!("it holds NULs; if this is UTF-16, use {utf16} or utf-16be"))
                    }
                    _ => Err(not_utf8()),
                });
            name.map_err(|reason| dialect.bad_header(position, reason))
        });
        dialect.names = names.collect::<Result<_, _>>()?;
        dialect.header = Some(chunk.bytes[start..end].to_vec());
        splitter.skip((end + 1).min(chunk.bytes.len()))?;
        let rest = &chunk.bytes[end..];
        return Ok(["\r\n", "\r"]
            .into_iter()
            .find(|it| rest.starts_with(it.as_bytes()))
            .unwrap_or("\n"));
    }
}

/// Makes the names unique and not empty, and returns notices about anything odd in the header.
fn make_names_usable(dialect: &mut Dialect, options: &ReadOptions) -> Vec<String> {
    let (names, mut notices) = (&mut dialect.names, Vec::new());
    if !names.is_empty() && names.iter().all(|name| name.parse::<f64>().is_ok_and(f64::is_finite)) {
        notices.push(format!(
            "its header is all numbers; if that is a row, use {}",
            spell::off("header")
        ));
    } else if names.iter().any(|name| fold_name(name) == ROW_ID) {
        notices.push(format!("its column {ROW_ID} is ignored"));
    }
    make_unique(names, |position, old, new| {
        if !options.no_header {
            notices.push(format!("column {position}, {old:?}, is named {new:?}"));
        }
    });
    notices.into_iter().map(|notice| format!("{}: {notice}", dialect.input)).collect()
}

/// Renames empty and repeated names, and reports each with its position from 1.
fn make_unique(names: &mut [String], mut report: impl FnMut(usize, &str, &str)) {
    let mut taken: HashSet<String> = names.iter().map(|name| fold_name(name)).collect();
    let mut seen = HashSet::new();
    for (position, name) in (1..).zip(names) {
        if !name.is_empty() && seen.insert(fold_name(name)) {
            continue;
        }
        let unique = generated_name(name, position, &mut taken);
        report(position, name, &unique);
        *name = unique;
    }
}
