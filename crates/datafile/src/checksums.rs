//! Lists of checksums, as entries in the footer's key-value metadata.
//!
//! A value is eight hex digits for each number.

use parquet::file::metadata::{FileMetaData, KeyValue};

/// The checksum of each column chunk, in the order of the file.
pub(crate) const CHUNKS: &str = "tablehold.crc32";

/// The length and the checksum of each row group's page table. A file may lack this entry.
pub(crate) const PAGE_TABLES: &str = "tablehold.pages";

pub(crate) fn to_entry(key: &str, numbers: &[u32]) -> KeyValue {
    let bytes: Vec<u8> = numbers.iter().flat_map(|number| number.to_be_bytes()).collect();
    KeyValue::new(key.to_owned(), hex::encode(bytes))
}

pub(crate) fn from_footer(key: &str, footer: &FileMetaData) -> Option<Vec<u32>> {
    let entry = footer.key_value_metadata()?.iter().find(|entry| entry.key == key)?;
    let bytes = hex::decode(entry.value.as_ref()?).ok()?;
    Some(bytes.as_chunks().0.iter().copied().map(u32::from_be_bytes).collect())
}
