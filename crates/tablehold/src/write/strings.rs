//! A write's options as a map of strings, under the names that Spark's JDBC writers use.

use super::options::Shards;
use crate::{Error, Isolation, Result, SaveMode, Writer, parse_choice};

const KEYS: &str = "dbtable, url, user, password, mode, batchsize, isolationlevel, description, \
    publicrowid, shard and autobalance";

impl<'a> Writer<'a> {
    /// Starts a write from a map of [`options`](Self::options) that has `dbtable`.
    pub fn from_options(
        options: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Result<Self> {
        let writer = crate::write("").options(options)?;
        match writer.options.table.is_empty() {
            true => Err(Error::invalid("the option dbtable, the table's name, is missing")),
            false => Ok(writer),
        }
    }

    /// Sets options by name. Keys, and the names among the values, match in any case.
    ///
    /// | Key | Sets |
    /// |---|---|
    /// | `dbtable` | The table |
    /// | `url` | [`address`](Self::address) |
    /// | `user`, `password` | [`credentials`](Self::credentials) |
    /// | `mode` | [`mode`](Self::mode); `errorifexists` is `error` |
    /// | `batchsize` | [`batch_size`](Self::batch_size) |
    /// | `isolationlevel` | [`isolation`](Self::isolation) |
    /// | `description` | [`description`](Self::description) |
    /// | `publicrowid` | [`public_row_id`](Self::public_row_id) |
    /// | `shard` | `false`; `true` for the system key; or a comma list of columns. There are 4 shards, unless a number has been set |
    /// | `autobalance` | [`autobalance`](Self::autobalance) |
    pub fn options(
        self,
        options: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Result<Self> {
        options
            .into_iter()
            .try_fold(self, |writer, (key, value)| writer.option(key.as_ref(), value.as_ref()))
    }

    fn option(mut self, key: &str, value: &str) -> Result<Self> {
        let refuse =
            |valid: &str| Error::Invalid(format!("the option {key} cannot be {value:?}; {valid}"));
        let truth =
            || parse_choice(value, &[true, false]).map_err(|valid| refuse(&valid.to_string()));
        Ok(match key.trim().to_lowercase().as_str() {
            "dbtable" => {
                self.options.table = value.to_owned();
                self
            }
            "url" => self.address(value),
            "user" | "password" => self.credentials("", ""),
            "mode" if parse_choice(value, &["errorifexists"]).is_ok() => self.mode(SaveMode::Error),
            "mode" => self.mode(
                parse_choice(value, SaveMode::ALL).map_err(|valid| refuse(&valid.to_string()))?,
            ),
            "batchsize" => {
                let rows = value.trim().parse().ok().filter(|rows| *rows > 0);
                self.batch_size(rows.ok_or_else(|| refuse("give a whole number above 0"))?)
            }
            "isolationlevel" => self.isolation(
                parse_choice(value, Isolation::ALL).map_err(|valid| refuse(&valid.to_string()))?,
            ),
            "description" => self.description(value),
            "publicrowid" => self.public_row_id(truth()?),
            "autobalance" => self.autobalance(truth()?),
            "shard" => {
                let count = match self.options.sharding {
                    Some(Shards::By(_, count)) => count,
                    _ => Writer::DEFAULT_SHARDS,
                };
                let columns = value.split(',').map(str::trim).filter(|name| !name.is_empty());
                self.options.sharding = Some(match truth() {
                    Ok(false) => Shards::None,
                    Ok(true) => Shards::By(Vec::new(), count),
                    Err(_) => Shards::By(columns.map(str::to_owned).collect(), count),
                });
                self
            }
            _ => {
                return Err(Error::Invalid(format!(
                    "there is no option {key:?}; the options are {KEYS}"
                )));
            }
        })
    }
}
