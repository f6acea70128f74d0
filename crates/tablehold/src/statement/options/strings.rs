//! Options as a map of strings, as Spark's JDBC writers take them.

use super::request::Request;
use super::setting::Setting;
use super::spec::Setter;
use crate::common::{Error, Result};
use crate::statement::copy::CopyOptions;
use crate::statement::write::Writer;

impl<'a> Writer<'a> {
    /// Starts a write from a map of [`options`](Self::options) that has `dbtable`.
    pub fn from_options(
        options: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Result<Self> {
        let writer = Writer::new(None, String::new()).options(options)?;
        match writer.options.table.is_empty() {
            true => Err(Error::invalid("the option dbtable, the table's name, is missing")),
            false => Ok(writer),
        }
    }

    /// Sets options from strings, in order. A key is the name of a method here, in any case and
    /// with or without its `_`. A value is the text that the command's flag takes.
    ///
    /// The keys of Spark's JDBC writers work too:
    ///
    /// | Key | Sets |
    /// |---|---|
    /// | `dbtable` | The table |
    /// | `url` | [`address`](Self::address) |
    /// | `user`, `password` | [`credentials`](Self::credentials) |
    /// | `isolationlevel` | [`isolation`](Self::isolation) |
    /// | `shard` | The sharding: `false`, `true` for the system key, or a list of columns |
    ///
    /// So the key for [`shard`](Self::shard) is `to_shard`. For the options that say how to read a
    /// file, see [`CopyOptions::options`].
    ///
    /// ```
    /// # use tablehold::{Database, arrow::array::record_batch};
    /// # let folder = tempfile::tempdir()?;
    /// # let db = Database::open(folder.path())?;
    /// let writer = db.write("owls").options([("shard_by", "ring"), ("shards", "8")])?;
    /// writer.save([record_batch!(("ring", Int64, [1, 2, 3]))?])?;
    /// assert_eq!(db.snapshot()?.table("owls")?.shard_rows().len(), 8);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn options(
        self,
        options: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Result<Self> {
        Ok(Request::write(self, &settings(options)?)?.writer)
    }
}

impl CopyOptions {
    /// Sets options from strings, as [`Writer::options`] does: `[("delimiter", "tab")]`.
    pub fn options(
        mut self,
        options: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Result<Self> {
        for setting in settings(options)? {
            let Setter::Copy(set) = setting.name.spec.setter else {
                return Err(setting.misplaced("the options of the write itself"));
            };
            self = setting.call(|value| set(self, value))?;
        }
        Ok(self)
    }
}

fn settings(
    options: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
) -> Result<Vec<Setting>> {
    options
        .into_iter()
        .map(|(key, value)| Setting::of_strings(key.as_ref(), value.as_ref()))
        .collect()
}
