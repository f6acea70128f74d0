//! Decoding the columns that `encode::numbers` writes.
//!
//! Only the wanted values are looked up or widened, and straight into their Arrow type.

use arrow_array::{ArrayRef, make_array};
use arrow_buffer::{ArrowNativeType, NullBuffer};
use arrow_data::ArrayData;
use arrow_schema::DataType;
use parquet::basic::{Encoding, Type};
use parquet::errors::Result;

use super::delta;
use super::flat::{self, Collector, Values, Wanted};

/// An integer as wide as an Arrow value, which holds that value's bits.
trait Bits: ArrowNativeType {
    fn of_stored(stored: i64) -> Self;
}

macro_rules! bits {
    ($($integer:ty),*) => {$(
        impl Bits for $integer {
            fn of_stored(stored: i64) -> Self {
                stored as Self
            }
        }
    )*};
}
bits!(i8, i16, i32, i64, i128);

struct Numbers<T> {
    data_type: DataType,
    /// Whether a `PLAIN` value takes 8 bytes, and not 4.
    is_wide: bool,
    dictionary: Vec<T>,
    values: Vec<T>,
    /// The present page's dictionary codes, or its values as they are stored.
    codes: Vec<u32>,
    stored: Vec<i64>,
}

/// A collector for about `count` values, if the column is of numbers.
pub(super) fn collector(
    data_type: &DataType,
    physical: Type,
    count: usize,
) -> Option<Box<dyn Collector>> {
    let is_wide = match physical {
        Type::INT32 | Type::FLOAT => false,
        Type::INT64 | Type::DOUBLE => true,
        _ => return None,
    };
    let new = match data_type.primitive_width()? {
        1 => collector_of::<i8>,
        2 => collector_of::<i16>,
        4 => collector_of::<i32>,
        8 => collector_of::<i64>,
        16 => collector_of::<i128>,
        _ => return None,
    };
    Some(new(data_type.clone(), is_wide, count))
}

fn collector_of<T: Bits>(data_type: DataType, is_wide: bool, count: usize) -> Box<dyn Collector> {
    Box::new(Numbers::<T> {
        data_type,
        is_wide,
        dictionary: Vec::new(),
        values: Vec::with_capacity(count),
        codes: Vec::new(),
        stored: Vec::new(),
    })
}

impl<T: Bits> Values for Numbers<T> {
    fn set_dictionary(&mut self, plain: &[u8], count: usize) -> Option<()> {
        read_plain(plain, self.is_wide, count, &mut self.stored)?;
        self.dictionary = self.stored.drain(..).map(T::of_stored).collect();
        Some(())
    }

    fn add(&mut self, encoding: Encoding, body: &[u8], wanted: Wanted) -> Option<()> {
        self.stored.clear();
        match encoding {
            Encoding::RLE_DICTIONARY => return self.add_coded(body, wanted),
            Encoding::PLAIN => read_plain(body, self.is_wide, wanted.rows, &mut self.stored)?,
            Encoding::DELTA_BINARY_PACKED => delta::read(body, wanted.rows, &mut self.stored)?,
            _ => return None,
        }
        flat::keep_chosen(&mut self.stored, wanted);
        self.values.extend(self.stored.iter().copied().map(T::of_stored));
        Some(())
    }
}

impl<T: Bits> Numbers<T> {
    fn add_coded(&mut self, body: &[u8], wanted: Wanted) -> Option<()> {
        let dictionary = &self.dictionary[..];
        self.codes.clear();
        flat::read_codes(body, wanted, dictionary.len(), &mut self.codes)?;
        self.values.extend(self.codes.iter().map(|code| dictionary[*code as usize]));
        Some(())
    }
}

impl<T: Bits> Collector for Numbers<T> {
    fn finish(self: Box<Self>, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let values = flat::spread(self.values, nulls.as_ref(), T::default());
        let data = ArrayData::builder(self.data_type).len(values.len()).nulls(nulls);
        Ok(make_array(data.add_buffer(values.into()).build()?))
    }
}

fn read_plain(body: &[u8], is_wide: bool, count: usize, out: &mut Vec<i64>) -> Option<()> {
    if is_wide {
        out.extend(body.as_chunks().0.get(..count)?.iter().map(|it| i64::from_le_bytes(*it)));
    } else {
        let narrow = body.as_chunks().0.get(..count)?.iter();
        out.extend(narrow.map(|it| i64::from(i32::from_le_bytes(*it))));
    }
    Some(())
}
