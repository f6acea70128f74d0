//! How a write's memory is shared out.

use crate::common::{Resources, cores};

/// The most files that stay open for more row groups. With the files being synced, the spill file
/// and the log's files, a write has under 256 open.
pub(super) const MAX_STREAMING_FILES: usize = 192;

/// The largest row group, in bytes of Arrow data.
const MAX_ROW_GROUP_BYTES: usize = 16 << 20;

/// The least memory that makes another thread worthwhile.
const MIN_BYTES_PER_THREAD: usize = 16 << 20;

/// About what the footer of an open file holds for each column chunk.
const CHUNK_METADATA_BYTES: usize = 512;

#[derive(Clone, Copy)]
pub(super) struct Budget {
    pub(super) threads: usize,
    /// Input that is waiting to be parsed, which takes a few times more memory once parsed.
    pub(super) input_bytes: usize,
    /// Scattered slices are joined into this much. Each thread may hold that twice.
    pub(super) joined_bytes: usize,
    /// Rows that are gathered by destination. The previous round of rows can still be in use while
    /// the next is gathered, so this is well under half of the memory.
    pub(super) gather_bytes: usize,
    /// Each thread has one row group in hand, and its encoded form.
    pub(super) row_group_bytes: usize,
    /// The column chunks in all the open files.
    pub(super) open_chunks: usize,
}

impl Budget {
    pub(super) fn new(Resources { memory_bytes, threads, .. }: Resources) -> Budget {
        let threads = threads.unwrap_or_else(cores).min(memory_bytes / MIN_BYTES_PER_THREAD).max(1);
        Budget {
            threads,
            input_bytes: memory_bytes / 16,
            joined_bytes: (memory_bytes / 32 / threads).min(MAX_ROW_GROUP_BYTES / 2),
            gather_bytes: memory_bytes / 8 * 3,
            row_group_bytes: (memory_bytes / 8 / threads).min(MAX_ROW_GROUP_BYTES),
            open_chunks: memory_bytes / 16 / CHUNK_METADATA_BYTES,
        }
    }

    /// A destination with fewer bytes of rows than this spills them, and waits for more.
    pub(super) fn min_row_group_bytes(&self) -> usize {
        self.row_group_bytes / 8
    }
}
