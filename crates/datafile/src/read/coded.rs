//! A column as its dictionary, and each row's place in that.

use arrow_array::ArrayRef;
use arrow_buffer::{BooleanBuffer, NullBuffer};
use parquet::basic::Encoding;
use parquet::column::page::PageReader;
use parquet::errors::Result;

use super::flat::{self, Collector, Values, Wanted};

/// One column of a row group. A test of its distinct values is a test of all its rows.
pub struct Coded {
    /// The distinct values, and then a null.
    pub values: ArrayRef,
    codes: Vec<u32>,
}

impl Coded {
    /// Reads a chunk that has a dictionary, whose values go to `dictionary`.
    pub(super) fn read(
        pages: &mut dyn PageReader,
        has_levels: bool,
        rows: usize,
        dictionary: Box<dyn Collector>,
    ) -> Result<Coded> {
        let mut read = Codes { dictionary, distinct: 0, codes: Vec::with_capacity(rows) };
        let nulls = flat::read(pages, has_levels, Wanted::all(rows), &mut read)?;
        let Codes { dictionary, distinct, codes } = read;
        let last_is_null = NullBuffer::from_iter((0..=distinct).map(|at| at < distinct));
        Ok(Coded {
            values: dictionary.finish(Some(last_is_null))?,
            codes: flat::spread(codes, nulls.as_ref(), distinct as u32),
        })
    }

    /// For each row, the bit of its value. There is one for each of `values`.
    pub fn of_rows(&self, of_values: &BooleanBuffer) -> BooleanBuffer {
        let table = Vec::from_iter(of_values.iter().map(u8::from));
        let byte = |codes: &[u32]| {
            codes.iter().rfold(0, |byte: u8, code| byte << 1 | table[*code as usize])
        };
        let (eights, rest) = self.codes.as_chunks::<8>();
        let bytes = eights.iter().map(|codes| byte(codes)).chain([byte(rest)]);
        BooleanBuffer::new(Vec::from_iter(bytes).into(), 0, self.codes.len())
    }
}

struct Codes {
    dictionary: Box<dyn Collector>,
    distinct: usize,
    codes: Vec<u32>,
}

impl Values for Codes {
    fn set_dictionary(&mut self, plain: &[u8], count: usize) -> Option<()> {
        self.distinct += count;
        self.dictionary.add(Encoding::PLAIN, plain, Wanted::all(count))
    }

    fn add(&mut self, encoding: Encoding, body: &[u8], wanted: Wanted) -> Option<()> {
        (encoding == Encoding::RLE_DICTIONARY).then_some(())?;
        flat::read_codes(body, wanted, self.distinct, &mut self.codes)
    }
}
