//! The encoding: bincode 2's standard configuration, little-endian with variable-length integers.
//!
//! Decoding never trusts a stored length to size an allocation. Strings and bytes are borrowed from
//! the record, and a [`List`] grows only as its items are decoded.

use bincode::config::standard;
use bincode::de::BorrowDecoder;
use bincode::enc::Encoder;
use bincode::error::{DecodeError, EncodeError};
use bincode::{BorrowDecode, Encode};

use crate::Invalid;

pub(super) fn encode(value: &impl Encode) -> Vec<u8> {
    bincode::encode_to_vec(value, standard()).expect("wire types always encode")
}

pub(super) fn decode<'a, T: BorrowDecode<'a, ()>>(record: &'a [u8]) -> Result<T, Invalid> {
    let (value, length) = decode_start(record)?;
    Invalid::unless(length == record.len(), "a record has bytes left over")?;
    Ok(value)
}

/// Decodes the value at the start of a record. Returns the value and its encoded length.
pub(super) fn decode_start<'a, T: BorrowDecode<'a, ()>>(
    record: &'a [u8],
) -> Result<(T, usize), Invalid> {
    bincode::borrow_decode_from_slice(record, standard())
        .map_err(|error| Invalid(format!("a record cannot be decoded: {error}")))
}

pub(super) fn put_number(number: usize, out: &mut Vec<u8>) {
    bincode::encode_into_std_write(number, out, standard()).expect("a vector takes any bytes");
}

/// Takes a number from the front of `input`.
pub(super) fn take_number(input: &mut &[u8]) -> Option<usize> {
    let (number, length) = bincode::decode_from_slice(input, standard()).ok()?;
    *input = &input[length..];
    Some(number)
}

/// A count, then that many items, each of at least one byte.
pub(super) struct List<T>(pub(super) Vec<T>);

impl<T> List<T> {
    pub(super) fn of<S>(items: impl IntoIterator<Item = S>, wire: impl Fn(S) -> T) -> List<T> {
        List(items.into_iter().map(wire).collect())
    }

    pub(super) fn map<S, C: FromIterator<S>>(self, unwire: impl Fn(T) -> S) -> C {
        self.0.into_iter().map(unwire).collect()
    }
}

impl<T: Encode> Encode for List<T> {
    fn encode<E: Encoder>(&self, encoder: &mut E) -> Result<(), EncodeError> {
        (self.0.len() as u64).encode(encoder)?;
        self.0.iter().try_for_each(|item| item.encode(encoder))
    }
}

impl<'a, C, T: BorrowDecode<'a, C>> BorrowDecode<'a, C> for List<T> {
    fn borrow_decode<D>(decoder: &mut D) -> Result<Self, DecodeError>
    where
        D: BorrowDecoder<'a, Context = C>,
    {
        let mut items = Vec::new();
        for _ in 0..u64::borrow_decode(decoder)? {
            items.push(T::borrow_decode(decoder)?);
        }
        Ok(List(items))
    }
}
