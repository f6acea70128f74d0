//! The memory, threads and compression of a write or a compaction.

use tablehold_datafile::Compression;

use super::error::{Error, Result};

const MIN_MEMORY_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Resources {
    pub(crate) compression: Compression,
    pub(crate) memory_bytes: usize,
    /// `None` for one thread on each core.
    pub(crate) threads: Option<usize>,
}

impl Default for Resources {
    fn default() -> Resources {
        Resources { compression: Compression::default(), memory_bytes: 512 << 20, threads: None }
    }
}

impl Resources {
    /// The resources of one of `parts` steps that run at the same time.
    pub(crate) fn shared_by(self, parts: usize) -> Resources {
        Resources { memory_bytes: self.memory_bytes / parts, ..self }
    }

    /// The resources of maintenance that runs beside a write with these.
    pub(crate) fn for_background(self) -> Resources {
        let memory_bytes = (self.memory_bytes / 4).max(MIN_MEMORY_BYTES);
        Resources { memory_bytes, threads: Some(1), ..self }
    }

    pub(crate) fn validate(&self) -> Result<()> {
        if self.memory_bytes < MIN_MEMORY_BYTES {
            return Err(Error::invalid("a write needs at least 16 MiB of memory"));
        }
        if self.threads == Some(0) {
            return Err(Error::invalid("a write needs at least one thread"));
        }
        Ok(())
    }
}
