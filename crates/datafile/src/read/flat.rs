//! Walking the pages of a flat column: their nulls, and which of their values are wanted.
//! `encode::chunk` has the layout of a page.

use arrow_array::ArrayRef;
use arrow_buffer::{BooleanBuffer, NullBuffer, NullBufferBuilder};
use parquet::basic::Encoding;
use parquet::column::page::{Page, PageReader};
use parquet::errors::{ParquetError, Result};

use super::hybrid;

/// Chosen values are moved a run at a time if their runs are about this long.
const LONG_RUN: usize = 16;

/// The rows to decode.
#[derive(Clone, Copy)]
pub(super) struct Wanted<'a> {
    /// How many rows to walk, from the first.
    pub(super) rows: usize,
    /// Which of them to return. `None` for all.
    pub(super) chosen: Option<&'a BooleanBuffer>,
}

impl Wanted<'_> {
    pub(super) fn all(rows: usize) -> Self {
        Wanted { rows, chosen: None }
    }

    /// How many rows are returned.
    pub(super) fn count(&self) -> usize {
        self.chosen.map_or(self.rows, BooleanBuffer::count_set_bits)
    }
}

/// Collects the values that are not null. Each method returns `None` if its bytes are malformed.
pub(super) trait Values {
    fn set_dictionary(&mut self, plain: &[u8], count: usize) -> Option<()>;

    /// Adds the wanted values of a page.
    fn add(&mut self, encoding: Encoding, body: &[u8], wanted: Wanted) -> Option<()>;
}

/// Values that become an array.
pub(super) trait Collector: Values {
    /// Puts the values in the rows that are not null.
    fn finish(self: Box<Self>, nulls: Option<NullBuffer>) -> Result<ArrayRef>;
}

/// Adds the wanted rows' values to `values`, and returns their nulls. A page with no wanted row is
/// not decompressed.
pub(super) fn read(
    pages: &mut dyn PageReader,
    has_levels: bool,
    wanted: Wanted,
    values: &mut dyn Values,
) -> Result<Option<NullBuffer>> {
    let (mut valid, mut first) = (NullBufferBuilder::new(wanted.count()), 0);
    while first < wanted.rows {
        let header = pages.peek_next_page()?.ok_or_else(malformed)?;
        let rows = header.num_levels.unwrap_or(0).min(wanted.rows - first);
        let chosen = wanted.chosen.map(|chosen| chosen.slice(first, rows));
        let of_page = Wanted { rows, chosen: chosen.as_ref() };
        first += rows;
        if !header.is_dict && of_page.count() == 0 {
            pages.skip_next_page()?;
            continue;
        }
        let added = match pages.get_next_page()? {
            Some(Page::DictionaryPage { buf, num_values, .. }) if first == 0 => {
                values.set_dictionary(&buf, num_values as usize)
            }
            Some(Page::DataPage { buf, encoding, .. }) if has_levels => {
                add_with_levels(encoding, &buf, of_page, values, &mut valid)
            }
            Some(Page::DataPage { buf, encoding, .. }) => values.add(encoding, &buf, of_page),
            _ => None,
        };
        added.ok_or_else(malformed)?;
    }
    Ok(valid.finish())
}

fn add_with_levels(
    encoding: Encoding,
    mut body: &[u8],
    wanted: Wanted,
    values: &mut dyn Values,
    all_valid: &mut NullBufferBuilder,
) -> Option<()> {
    let length = take_length(&mut body)?;
    let valid = hybrid::read_bits(body.split_off(..length)?, wanted.rows)?;
    let count = valid.count_set_bits();
    if count == wanted.rows {
        all_valid.append_n_non_nulls(wanted.count());
        return values.add(encoding, body, wanted);
    }
    let chosen = wanted.chosen.map(|chosen| bits_at(chosen, &valid));
    let valid = wanted.chosen.map_or_else(|| valid.clone(), |chosen| bits_at(&valid, chosen));
    all_valid.append_buffer(&valid.into());
    values.add(encoding, body, Wanted { rows: count, chosen: chosen.as_ref() })
}

/// The `bits` at the positions that are set in `mask`.
fn bits_at(bits: &BooleanBuffer, mask: &BooleanBuffer) -> BooleanBuffer {
    mask.set_indices().map(|at| bits.value(at)).collect()
}

/// Appends a page's wanted codes, having checked that each is below `distinct`.
pub(super) fn read_codes(
    body: &[u8],
    wanted: Wanted,
    distinct: usize,
    codes: &mut Vec<u32>,
) -> Option<()> {
    let ((width, runs), start) = (body.split_first()?, codes.len());
    hybrid::read(runs, *width, wanted.rows, codes)?;
    keep_chosen(codes, wanted);
    let distinct = u32::try_from(distinct).ok()?;
    codes[start..].iter().fold(true, |all, code| all & (*code < distinct)).then_some(())
}

/// Removes the values that are not chosen from the last `wanted.rows` values.
pub(super) fn keep_chosen<T: Copy>(values: &mut Vec<T>, wanted: Wanted) {
    let Some(chosen) = wanted.chosen else { return };
    let (start, mut kept) = (values.len() - wanted.rows, 0);
    let page = &mut values[start..];
    if chosen.count_set_bits() > wanted.rows - wanted.rows / LONG_RUN {
        for (from, to) in chosen.set_slices() {
            page.copy_within(from..to, kept);
            kept += to - from;
        }
    } else {
        for at in chosen.set_indices() {
            page[kept] = page[at];
            kept += 1;
        }
    }
    values.truncate(start + kept);
}

/// Gives each row that is not null the next of `values`, and the others `filler`.
pub(super) fn spread<T: Copy>(values: Vec<T>, nulls: Option<&NullBuffer>, filler: T) -> Vec<T> {
    let Some(nulls) = nulls else { return values };
    let mut spread = vec![filler; nulls.len()];
    for (row, value) in nulls.valid_indices().zip(values) {
        spread[row] = value;
    }
    spread
}

pub(super) fn take_length(bytes: &mut &[u8]) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.split_off(..4)?.first_chunk()?) as usize)
}

pub(super) fn malformed() -> ParquetError {
    ParquetError::General("a page is malformed".to_owned())
}
