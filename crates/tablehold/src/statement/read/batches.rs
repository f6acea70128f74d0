//! The rows of a scan.

use std::fmt;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use crate::common::Result;
use crate::query::{Pruning, Reading};
use crate::statement::export::Export;
use crate::transaction::FileLease;

/// The rows of a scan. It holds a few row groups at a time, and ends after its first error.
pub struct Batches {
    pub(super) reading: Reading,
    pub(super) rows_to_give: u64,
    /// Keeps its files, even if its snapshot or its transaction ends first.
    pub(super) _lease: FileLease,
}

impl Batches {
    /// The columns of every batch.
    pub fn schema(&self) -> SchemaRef {
        self.reading.schema().clone()
    }

    /// Starts writing the remaining rows to a file or a stream.
    ///
    /// ```
    /// # use tablehold::{Database, arrow::array::record_batch};
    /// # let folder = tempfile::tempdir()?;
    /// # let db = Database::open(folder.path())?;
    /// # db.write("owls").save([record_batch!(("ring", Int64, [1, 2, 3]))?])?;
    /// let path = folder.path().join("owls.jsonl");
    /// assert_eq!(db.scan("owls").limit(1).run()?.export().to_file(&path)?, 1);
    /// assert_eq!(std::fs::read_to_string(path)?, "{\"ring\":1}\n");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn export(&mut self) -> Export<'_> {
        Export::new(self.schema(), self)
    }

    /// What the filter has skipped without reading. The counts of row groups grow as files are
    /// opened.
    pub fn pruning(&self) -> Pruning {
        self.reading.pruning
    }
}

impl Iterator for Batches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Result<RecordBatch>> {
        if self.rows_to_give == 0 {
            return None;
        }
        match self.reading.next()? {
            Ok(found) => {
                let rows = self.rows_to_give.min(found.rows.num_rows() as u64);
                self.rows_to_give -= rows;
                Some(Ok(found.rows.slice(0, rows as usize)))
            }
            Err(error) => {
                self.rows_to_give = 0;
                Some(Err(error))
            }
        }
    }
}

impl fmt::Debug for Batches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batches").field("schema", &self.schema()).finish_non_exhaustive()
    }
}
