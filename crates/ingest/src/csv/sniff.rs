//! Finding the separator from the first lines. If they are ambiguous, the user is asked to choose.

use crate::split::{Grammar, Index, NO_DELIMITER};

const CANDIDATES: [u8; 4] = *b",;\t|";
const SAMPLE_ROWS: usize = 100;
const MAX_TITLE_ROWS: usize = 10;
const MAX_SURE_TITLE_ROWS: usize = 4;

/// Why the first lines do not decide how to read the file.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Doubt {
    /// The table seems to start at this offset, below a title.
    Title(usize),
    /// Both separators fit.
    Separators(u8, u8),
}

/// What the caller already knows.
pub(super) struct Clues {
    /// The grammar. Its delimiter is `NO_DELIMITER` if the separator must be detected.
    pub(super) grammar: Grammar,
    pub(super) may_have_title: bool,
    pub(super) decimal_comma: bool,
    /// Whether the input's name ends in `.tsv`.
    pub(super) prefers_tabs: bool,
    /// Whether the bytes are the whole input. If not, their last record may be cut short.
    pub(super) is_complete: bool,
}

/// The sample's rows as split by one candidate separator, without the blank rows.
struct Reading<'a> {
    grammar: Grammar,
    rows: Vec<Row<'a>>,
}

struct Row<'a> {
    offset: usize,
    cells: Vec<&'a [u8]>,
    /// Whether a space follows each separator, as in a sentence.
    is_spaced: bool,
    /// Whether an empty line follows it.
    is_apart: bool,
}

pub(super) fn find_delimiter(bytes: &[u8], clues: &Clues) -> Result<Grammar, Doubt> {
    let given = [clues.grammar.delimiter];
    let candidates = if given == [NO_DELIMITER] { &CANDIDATES[..] } else { &given };
    let grammars = candidates.iter().filter_map(|it| clues.grammar.with_delimiter(*it));
    let readings: Vec<_> = grammars.map(|it| Reading::new(bytes, it, clues.is_complete)).collect();
    let mut wide: Vec<_> = readings.iter().filter(|reading| reading.width() > 1).collect();
    if wide.len() > 1 && clues.decimal_comma {
        wide.retain(|reading| reading.grammar.delimiter != b',');
    }
    if clues.prefers_tabs && wide.iter().any(|reading| reading.grammar.delimiter == b'\t') {
        wide.retain(|reading| reading.grammar.delimiter == b'\t');
    }
    wide.sort_by_key(|reading| std::cmp::Reverse((reading.score(), reading.width())));

    if clues.may_have_title {
        let offset = match wide.first() {
            Some(best) if best.is_regular() => {
                best.table_below_title().or(best.table_below_sentence())
            }
            _ => (readings.iter())
                .filter(|reading| !(clues.decimal_comma && reading.grammar.delimiter == b','))
                .find_map(Reading::table_below_title),
        };
        offset.map_or(Ok(()), |offset| Err(Doubt::Title(offset)))?;
    }
    match wide[..] {
        [best, next, ..]
            if best.score() == next.score() && best.is_regular() && best.rows.len() > 1 =>
        {
            Err(Doubt::Separators(best.grammar.delimiter, next.grammar.delimiter))
        }
        [best, ..] => Ok(best.grammar),
        [] => Ok(clues.grammar),
    }
}

/// Whether the rows before `offset` can be skipped without asking. They must be few, and the rows
/// below must fill a table. Otherwise they may be a list, with a remark beside one item.
pub(super) fn is_surely_title(bytes: &[u8], offset: usize, clues: &Clues) -> bool {
    let rows = Reading::new(bytes, clues.grammar, clues.is_complete).rows;
    let (title, table) = rows.split_at(rows.partition_point(|row| row.offset < offset));
    let full = table.iter().skip(1).filter(|row| row.filled() > 1).count();
    title.len() <= MAX_SURE_TITLE_ROWS && full * 2 >= table.len()
}

/// The number of fields that a row should have, in an input with no header. The first row alone
/// cannot decide, as it may be bad.
///
/// If `columns` is known, the result is that number, or one more if most rows end with a separator.
pub(super) fn usual_width(
    bytes: &[u8],
    grammar: Grammar,
    is_complete: bool,
    columns: Option<usize>,
) -> usize {
    let rows = Reading::new(bytes, grammar, is_complete).rows;
    let count = |width| rows.iter().filter(|row| row.cells.len() == width).count();
    let Some(columns) = columns else {
        let widths = rows.iter().rev().map(|row| row.cells.len());
        let first = || Index::new(bytes, grammar).records().next().map_or(1, |it| it.len());
        return widths.max_by_key(|width| count(*width)).unwrap_or_else(first);
    };
    let trailing =
        rows.iter().filter(|row| row.cells.len() == columns + 1 && row.cells[columns].is_empty());
    columns + usize::from(trailing.count() * 2 > rows.len())
}

impl<'a> Reading<'a> {
    fn new(bytes: &'a [u8], grammar: Grammar, is_complete: bool) -> Reading<'a> {
        let index = Index::new(bytes, grammar);
        let whole = index.records().filter(|record| {
            is_complete || record.start == 0 || index.field(record.end - 1).end < bytes.len()
        });
        let rows = whole.map(|record| Row {
            offset: index.field(record.start).start,
            is_apart: [&b"\n\n"[..], b"\r\n\r\n"]
                .iter()
                .any(|gap| bytes[index.field(record.end - 1).end..].starts_with(gap)),
            is_spaced: record
                .clone()
                .skip(1)
                .all(|field| bytes[index.field(field)].starts_with(b" ")),
            cells: record.map(|field| bytes[index.field(field)].trim_ascii()).collect(),
        });
        Reading { grammar, rows: rows.filter(|row| row.filled() > 0).take(SAMPLE_ROWS).collect() }
    }

    fn width(&self) -> usize {
        self.rows.first().map_or(0, |row| row.cells.len())
    }

    /// How many rows are as wide as the first, and whether quotes enclose whole fields only.
    fn score(&self) -> (usize, bool) {
        let cells = || self.rows.iter().flat_map(|row| &row.cells);
        let is_quote = |byte: Option<&u8>| byte.is_some() && byte.copied() == self.grammar.quote;
        let is_tidy = cells().all(|cell| is_quote(cell.first()) == is_quote(cell.last()));
        (self.rows.iter().filter(|row| row.cells.len() == self.width()).count(), is_tidy)
    }

    fn is_regular(&self) -> bool {
        self.score().0 == self.rows.len()
    }

    /// The header's offset, if title rows of one cell stand above what looks like a table.
    fn table_below_title(&self) -> Option<usize> {
        let is_title = |row: &&Row| row.filled() == 1 && !row.cells[0].is_empty();
        let titles = self.rows.iter().take(MAX_TITLE_ROWS).take_while(is_title).count();
        let [header, body @ ..] = &self.rows[titles..] else { return None };
        let as_wide = body.iter().filter(|row| row.cells.len() == header.cells.len()).count();
        // A spreadsheet pads its title to the table's width, so the title looks like a header whose
        // other names are empty. Then the next row counts as the header only if it has no numbers.
        let is_header =
            header.filled() > 1 && (self.width() == 1 || !header.cells.iter().any(is_number));
        (titles > 0 && is_header && as_wide * 2 > body.len()).then_some(header.offset)
    }

    /// The header's offset, below a title that happens to have as many separators as the table.
    /// Such a title has spaces after its separators or an empty line below it, and the header has
    /// not. The header also has words where the later rows have numbers.
    fn table_below_sentence(&self) -> Option<usize> {
        let [title, header, body @ ..] = &self.rows[..] else { return None };
        let has_numbers = |at| !body.is_empty() && body.iter().all(|row| is_number(&row.cells[at]));
        let is_header = header.filled() == self.width() && !header.cells.iter().any(is_number);
        let differs = title.is_spaced && !header.is_spaced || title.is_apart && !header.is_apart;
        let is_title = differs && title.cells.iter().any(|it| it.contains(&b' '));
        (is_title && is_header && (0..self.width()).any(has_numbers)).then_some(header.offset)
    }
}

fn is_number(cell: &&[u8]) -> bool {
    fast_float2::parse::<f64, _>(cell).is_ok()
}

impl Row<'_> {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }
}
