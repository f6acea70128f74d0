//! Compressing pages, where that is worth its time.

use std::fmt;

use parquet::basic::{self, ZstdLevel};
use parquet::errors::Result;

/// How many bytes of a page are compressed as a trial, to decide whether to compress its chunk.
const SAMPLE_BYTES: usize = 8 << 10;

/// How the pages of a data file are compressed. A column chunk that would shrink by less than an
/// eighth is left as it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compression {
    /// No compression.
    None,
    /// Snappy, which every Parquet reader knows.
    #[default]
    Snappy,
    /// LZ4, as Parquet's `LZ4_RAW`.
    Lz4,
    /// Zstandard at level 1: the smallest files, and the slowest.
    Zstd,
}

impl fmt::Display for Compression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_uppercase())
    }
}

impl Compression {
    /// Every codec, in order.
    pub const ALL: &[Compression] =
        &[Compression::None, Compression::Snappy, Compression::Lz4, Compression::Zstd];

    pub(crate) fn codec(self) -> basic::Compression {
        match self {
            Compression::None => basic::Compression::UNCOMPRESSED,
            Compression::Snappy => basic::Compression::SNAPPY,
            Compression::Lz4 => basic::Compression::LZ4_RAW,
            Compression::Zstd => basic::Compression::ZSTD(ZstdLevel::default()),
        }
    }

    pub(crate) fn compress(self, page: &[u8]) -> Result<Vec<u8>> {
        Ok(match self {
            Compression::None => page.to_vec(),
            Compression::Snappy => snap::raw::Encoder::new().compress_vec(page)?,
            Compression::Lz4 => lz4_flex::block::compress(page),
            Compression::Zstd => zstd::bulk::compress(page, 1)?,
        })
    }

    /// Returns this codec if samples of `pages` shrink by an eighth, and otherwise no compression.
    /// Each page comes with the number of similar pages that it stands for.
    pub(crate) fn if_it_pays(self, pages: [(&[u8], usize); 2]) -> Result<Compression> {
        let (mut before, mut after) = (0, 0);
        for (page, count) in pages.into_iter().filter(|(page, _)| !page.is_empty()) {
            // Sample the middle of the page, because its start holds levels and not values.
            let length = page.len().min(SAMPLE_BYTES);
            let sample = &page[(page.len() - length) / 2..][..length];
            before += page.len() * count;
            after += page.len() * count * self.compress(sample)?.len() / length;
        }
        Ok(if after * 8 <= before * 7 { self } else { Compression::None })
    }
}
