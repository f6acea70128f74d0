//! Immutable, checksummed files that map 64-bit hashes to numbers.
//!
//! ```text
//! | filter blocks | entry blocks | label | trailer |
//!
//! filter block: | 511 words | count, CRC-32 |
//! entry block:  | up to 255 x (hash, value), then zeros | count, CRC-32 |
//! trailer:      | version | ID | entries | filter blocks | home blocks | entry blocks | CRC-32 |
//! ```
//!
//! Every number is a little-endian `u64`, but for the ID, which has two, and a block's count and
//! checksum, which share one. A block is 4 KiB. Its checksum also covers the file's ID and the
//! block's number, so a block is valid only where it was written. The last checksum covers the
//! label and the trailer. The label is the caller's own.
//!
//! The entries are sorted. A hash's *home* is the block at the same fraction of the home blocks as
//! the hash is of all hashes. An entry is in its home, or after it if all the blocks between are
//! full. So a look-up reads about one block, and needs no directory in memory. The filter is a
//! Bloom filter with all of a hash's bits in one word. It answers for most absent hashes in an
//! eighth of the space.
//!
//! This crate is internal to `tablehold`, and can change in any release.

mod block;
mod layout;
mod merge;
mod read;
mod sort;
#[cfg(test)]
mod tests;
mod write;

pub use block::Block;
pub use layout::Layout;
pub use merge::merge;
pub use read::{IndexFile, read_label};
pub use sort::EntrySorter;
pub use write::IndexWriter;

/// A hash and a number. Entries sort by hash, and several can have the same one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Entry {
    /// What the entry is found by. Hashes must be spread evenly.
    pub hash: u64,
    /// The caller's number.
    pub value: u64,
}
