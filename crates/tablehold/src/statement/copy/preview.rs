//! Reading inputs as a load would, and writing nothing.

use arrow_schema::SchemaRef;
use tablehold_ingest::Input;

use super::options::CopyOptions;
use crate::common::{Notice, Result};
use crate::statement::write::Writer;

/// What a load would do. See [`Writer::preview`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Preview {
    /// The columns that the table would have.
    pub schema: SchemaRef,
    /// How many rows it would write.
    pub rows: u64,
    /// How many bad records it would set aside.
    pub rejected: u64,
    /// Whether it would do nothing, because of its mode or its load ID.
    pub skipped: bool,
    /// How the inputs were read.
    pub notices: Vec<Notice>,
}

impl<'a> Writer<'a> {
    /// Reads the inputs to their ends as [`load`](Self::load) would, and writes nothing, not even
    /// rejects. It fails on a bad value as the load would. Keys are checked only if rejects are
    /// allowed.
    ///
    /// ```
    /// use tablehold::{CopyOptions, Database, Input, type_name};
    ///
    /// # let folder = tempfile::tempdir().unwrap();
    /// let db = Database::open(folder.path())?;
    /// let text = Input::reader("owls.csv", "ring,grams\n1,310.5\n".as_bytes());
    /// let preview = db.write("owls").preview([text], CopyOptions::new())?;
    /// assert_eq!(type_name(preview.schema.field(1).data_type()), "float64");
    /// # Ok::<(), tablehold::Error>(())
    /// ```
    pub fn preview(
        mut self,
        inputs: impl IntoIterator<Item = impl Into<Input<'a>>>,
        options: CopyOptions,
    ) -> Result<Preview> {
        self.options.is_preview = true;
        let options = CopyOptions {
            rejected_data: None,
            exceptions: None,
            autocommit: false,
            lists_rejects: false,
            ..options
        };
        let mut copy = self.copy_stream(options)?;
        for input in inputs {
            copy.add_stream(input)?;
        }
        let (schema, result) = copy.finish_preview()?;
        Ok(Preview {
            schema,
            rows: result.rows,
            rejected: result.rejected,
            skipped: result.skipped,
            notices: result.notices,
        })
    }
}
