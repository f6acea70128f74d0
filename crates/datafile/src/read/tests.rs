//! Pages that pass their checksum and are malformed all the same. `encode::tests` has sound ones.

use std::collections::VecDeque;

use arrow_array::{ArrayRef, StringArray};
use arrow_buffer::BooleanBuffer;
use arrow_schema::DataType;
use parquet::basic::{Encoding, Type};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::Result;

use super::flat::{self, Wanted};
use super::{numbers, strings};

/// Three rows, of which the second is null.
const LEVELS: &[u8] = b"\x02\0\0\0\x03\x05";
const CODES: &[u8] = b"\x01\x03\x01";

/// A column whose values are 7, null and 5.
struct Case {
    data_type: DataType,
    encoding: Encoding,
    /// The values 5 and 7, or nothing.
    dictionary: &'static [u8],
    values: &'static [u8],
}

fn cases() -> [Case; 5] {
    use DataType::{Int32, Utf8};
    use Encoding::{DELTA_BINARY_PACKED, PLAIN, RLE_DICTIONARY};
    let case =
        |data_type, encoding, dictionary, values| Case { data_type, encoding, dictionary, values };
    [
        case(Utf8, RLE_DICTIONARY, b"\x01\0\0\x005\x01\0\0\x007", CODES),
        case(Utf8, PLAIN, b"", b"\x01\0\0\x007\x01\0\0\x005"),
        case(Int32, RLE_DICTIONARY, b"\x05\0\0\0\x07\0\0\0", CODES),
        case(Int32, PLAIN, b"", b"\x07\0\0\0\x05\0\0\0"),
        case(Int32, DELTA_BINARY_PACKED, b"", b"\x80\x01\x04\x02\x0e\x03\x01\0\0\0\0\0\0\0"),
    ]
}

impl Case {
    fn pages(&self) -> [Vec<u8>; 2] {
        [self.dictionary.to_vec(), [LEVELS, self.values].concat()]
    }

    fn read(&self, pages: [Vec<u8>; 2], chosen: Option<&BooleanBuffer>) -> Result<ArrayRef> {
        let [dictionary, values] = pages.map(Into::into);
        let dictionary = Page::DictionaryPage {
            buf: dictionary,
            num_values: 2,
            encoding: Encoding::PLAIN,
            is_sorted: false,
        };
        let values = Page::DataPage {
            buf: values,
            num_values: 3,
            encoding: self.encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        let dictionary = (!self.dictionary.is_empty()).then_some(dictionary);
        let mut pages = Pages(dictionary.into_iter().chain([values]).collect());
        let mut collector = strings::collector(&self.data_type, 3, 0)
            .or_else(|| numbers::collector(&self.data_type, Type::INT32, 3))
            .unwrap();
        let nulls = flat::read(&mut pages, true, Wanted { rows: 3, chosen }, &mut *collector)?;
        collector.finish(nulls)
    }
}

struct Pages(VecDeque<Page>);

impl Iterator for Pages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Result<Page>> {
        self.0.pop_front().map(Ok)
    }
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        self.next().transpose()
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        Ok(self.0.front().map(|page| {
            let is_dict = page.is_dictionary_page();
            let num_levels = (!is_dict).then_some(page.num_values() as usize);
            PageMetadata { num_rows: None, num_levels, is_dict }
        }))
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.get_next_page().map(drop)
    }
}

#[test]
fn a_changed_page_gives_its_number_of_rows_or_an_error() {
    let (expected, last) =
        (StringArray::from(vec![Some("7"), None, Some("5")]), vec![false, false, true].into());
    for case in cases() {
        let sound = case.read(case.pages(), None).unwrap();
        assert_eq!(&*arrow_cast::cast(&sound, &DataType::Utf8).unwrap(), &expected);
        for (page, bytes) in case.pages().iter().enumerate() {
            for (at, byte) in (0..bytes.len()).flat_map(|at| (0..=255).map(move |it| (at, it))) {
                let mut pages = case.pages();
                pages[page][at] = byte;
                assert!(case.read(pages.clone(), None).iter().all(|it| it.len() == 3));
                assert!(case.read(pages, Some(&last)).iter().all(|it| it.len() == 1));
            }
        }
    }
}

#[test]
fn a_page_that_is_cut_short_is_an_error() {
    for case in cases() {
        for (page, bytes) in case.pages().iter().enumerate() {
            for length in 0..bytes.len() {
                let mut pages = case.pages();
                pages[page].truncate(length);
                assert!(case.read(pages, None).is_err(), "{} at {length}", case.encoding);
            }
        }
    }
}
