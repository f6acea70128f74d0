//! Decoding a whole chunk of strings or binaries.
//!
//! The `parquet` crate grows its buffers as it goes and makes a call for each value, which costs
//! a third of a scan's time. Here the buffer is allocated once.

use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, StringArray};
use arrow_buffer::{BooleanBuffer, NullBufferBuilder, OffsetBuffer};
use arrow_schema::DataType;
use parquet::basic::Encoding;
use parquet::column::page::Page;
use parquet::errors::{ParquetError, Result};

use super::hybrid;

/// Values up to this length are copied as exactly this many bytes, which needs no call and no
/// branch. The excess is overwritten or truncated.
const SHORT: usize = 32;

/// What the footer says of a chunk.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub(super) rows: usize,
    pub(super) has_levels: bool,
    /// The total length of the chunk's pages, uncompressed. `None` to go by the first page.
    pub(super) page_bytes: Option<usize>,
}

/// Values, end to end.
struct Values {
    bytes: Vec<u8>,
    offsets: Vec<i32>,
}

struct Decoder {
    shape: Shape,
    valid: NullBufferBuilder,
    /// The `PLAIN` values: the dictionary's if the chunk has one, and otherwise the rows' own.
    plain: Values,
    /// The dictionary code of each non-null row. `None` if the chunk has no dictionary.
    codes: Option<Vec<u32>>,
}

pub(super) fn decode(
    pages: impl Iterator<Item = Result<Page>>,
    shape: Shape,
    data_type: &DataType,
) -> Result<ArrayRef> {
    let malformed = || ParquetError::General("a page of strings is malformed".to_owned());
    let (valid, plain) = (NullBufferBuilder::new(shape.rows), Values::new(0, 0));
    let mut decoder = Decoder { shape, valid, plain, codes: None };
    for page in pages {
        decoder.add(&page?).ok_or_else(malformed)?;
    }
    let binaries = decoder.finish().ok_or_else(malformed)?;
    Ok(match data_type {
        DataType::Utf8 => Arc::new(StringArray::try_from_binary(binaries)?),
        _ => Arc::new(binaries),
    })
}

impl Decoder {
    fn add(&mut self, page: &Page) -> Option<()> {
        let (mut body, count) = (&page.buffer()[..], page.num_values() as usize);
        let is_first = self.valid.is_empty() && self.codes.is_none();
        if page.is_dictionary_page() && is_first {
            self.codes = Some(Vec::with_capacity(self.shape.rows + SHORT));
            return self.plain.add_plain(body, count);
        }
        if is_first {
            self.plain = Values::new(self.shape.page_bytes.unwrap_or(body.len()), self.shape.rows);
        }
        (count <= self.shape.rows - self.valid.len()).then_some(())?;
        let values = self.take_levels(&mut body, count)?;
        match (page, &mut self.codes) {
            (Page::DataPage { encoding: Encoding::PLAIN, .. }, None) => {
                self.plain.add_plain(body, values)
            }
            (Page::DataPage { encoding: Encoding::RLE_DICTIONARY, .. }, Some(codes)) => {
                let (width, runs) = body.split_first()?;
                hybrid::read(runs, *width, values, codes)
            }
            _ => None,
        }
    }

    /// Consumes a page's definition levels, records its nulls, and counts its non-null rows.
    fn take_levels(&mut self, body: &mut &[u8], rows: usize) -> Option<usize> {
        let mut levels = Vec::new();
        if self.shape.has_levels {
            let length = take_length(body)?;
            hybrid::read(body.split_off(..length)?, 1, rows, &mut levels)?;
        }
        if !levels.contains(&0) {
            self.valid.append_n_non_nulls(rows);
            return Some(rows);
        }
        let valid = BooleanBuffer::collect_bool(rows, |row| levels[row] > 0);
        let values = valid.count_set_bits();
        self.valid.append_buffer(&valid.into());
        Some(values)
    }

    fn finish(mut self) -> Option<BinaryArray> {
        (self.valid.len() == self.shape.rows).then_some(())?;
        let Values { bytes, mut offsets } = match self.codes {
            Some(codes) => self.plain.look_up(&codes)?,
            None => self.plain,
        };
        i32::try_from(bytes.len()).ok()?;
        let nulls = self.valid.finish();
        if let Some(nulls) = &nulls {
            // A null ends where the value before it does.
            let mut values = 0;
            let ends = nulls.iter().map(|is_valid| {
                values += usize::from(is_valid);
                offsets[values]
            });
            offsets = [0].into_iter().chain(ends).collect();
        }
        BinaryArray::try_new(OffsetBuffer::new(offsets.into()), bytes.into(), nulls).ok()
    }
}

impl Values {
    fn new(bytes: usize, count: usize) -> Values {
        let mut offsets = Vec::with_capacity(count + 1);
        offsets.push(0);
        Values { bytes: Vec::with_capacity(bytes + SHORT), offsets }
    }

    fn add_plain(&mut self, mut body: &[u8], count: usize) -> Option<()> {
        for _ in 0..count {
            let length = take_length(&mut body)?;
            self.bytes.extend_from_slice(body.split_off(..length)?);
            self.offsets.push(self.bytes.len() as i32);
        }
        Some(())
    }

    /// Treats these values as a dictionary, and returns the value of each code.
    fn look_up(mut self, codes: &[u32]) -> Option<Values> {
        self.bytes.extend([0; SHORT]);
        let entry = |ends: &[i32]| {
            Some((self.bytes.get(ends[0] as usize..)?, (ends[1] - ends[0]) as usize))
        };
        let entries: Vec<_> = self.offsets.windows(2).map(entry).collect::<Option<_>>()?;
        let (mut offsets, mut end) = (vec![0; codes.len() + 1], 0);
        for (code, offset) in codes.iter().zip(&mut offsets[1..]) {
            end += entries.get(*code as usize)?.1;
            *offset = end as i32;
        }
        let mut bytes = vec![0; i32::try_from(end).ok()? as usize + SHORT];
        for (code, start) in codes.iter().zip(&offsets) {
            let ((entry, length), out) = (entries[*code as usize], &mut bytes[*start as usize..]);
            match length <= SHORT {
                true => *out.first_chunk_mut::<SHORT>()? = *entry.first_chunk()?,
                false => out[..length].copy_from_slice(&entry[..length]),
            }
        }
        bytes.truncate(end);
        Some(Values { bytes, offsets })
    }
}

fn take_length(bytes: &mut &[u8]) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.split_off(..4)?.first_chunk()?) as usize)
}

#[cfg(test)]
mod tests {
    use arrow_array::cast::AsArray;

    use super::*;

    /// A dictionary of two values, and then three rows, the second null.
    const DICTIONARY: &[u8] = b"\x01\0\0\0a\x03\0\0\0owl";
    const CODES: &[u8] = b"\x02\0\0\0\x03\x05\x01\x03\x01";

    fn read(dictionary: &[u8], codes: &[u8]) -> Result<ArrayRef> {
        let (buf, encoding) = (dictionary.to_vec().into(), Encoding::PLAIN);
        let dictionary = Page::DictionaryPage { buf, num_values: 2, encoding, is_sorted: false };
        let codes = Page::DataPage {
            buf: codes.to_vec().into(),
            num_values: 3,
            encoding: Encoding::RLE_DICTIONARY,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        let shape = Shape { rows: 3, has_levels: true, page_bytes: None };
        decode([Ok(dictionary), Ok(codes)].into_iter(), shape, &DataType::Utf8)
    }

    #[test]
    fn a_page_that_is_changed_or_cut_gives_its_number_of_rows_or_an_error() {
        let sound = read(DICTIONARY, CODES).unwrap();
        assert!(sound.as_string::<i32>().iter().eq([Some("owl"), None, Some("a")]));
        let pages = [DICTIONARY, CODES].concat();
        for (at, byte) in (0..pages.len()).flat_map(|at| (0..=255).map(move |byte| (at, byte))) {
            let mut pages = pages.clone();
            pages[at] = byte;
            let (dictionary, codes) = pages.split_at(DICTIONARY.len());
            assert!(read(dictionary, codes).iter().all(|it| it.len() == 3), "{at}: {byte}");
        }
        assert!((0..CODES.len()).all(|length| read(DICTIONARY, &CODES[..length]).is_err()));
        assert!((0..DICTIONARY.len()).all(|length| read(&DICTIONARY[..length], CODES).is_err()));
    }
}
