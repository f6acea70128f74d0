//! Changing a table's columns.

use std::sync::Arc;

use arrow_schema::DataType;
use tablehold_expr::stored_type;
use tablehold_ingest::BadInput;
use tablehold_manifest::Definition;

use super::execute::execute;
use crate::common::{Result, WriteResult};
use crate::stage::check_definition;
use crate::transaction::Session;

/// Changes to a table's columns, made in order and all at once. No file is rewritten. See
/// [`Database::alter`](crate::Database::alter).
///
/// ```
/// # use tablehold::{Database, arrow::array::record_batch};
/// # let folder = tempfile::tempdir()?;
/// # let db = Database::open(folder.path())?;
/// # db.write("owls").save([record_batch!(("ring", Int64, [1, 2, 3]))?])?;
/// use tablehold::arrow::schema::DataType;
///
/// db.alter("owls").rename_column("ring", "id").add_column("grams", DataType::Float64).run()?;
/// assert_eq!(db.scan("owls").filter("id > 1 and grams is null".parse()?).count()?, 2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
#[must_use = "nothing changes until it is run"]
pub struct Alter {
    session: Session,
    table: String,
    steps: Vec<Step>,
}

#[derive(Debug)]
enum Step {
    Add(String, DataType),
    Rename(String, String),
    Drop(String),
}

impl Alter {
    pub(crate) fn new(session: Session, table: String) -> Alter {
        Alter { session, table, steps: Vec::new() }
    }

    /// Adds a last column, which is null in every row so far, even if a dropped one had its name.
    pub fn add_column(self, name: impl Into<String>, data_type: DataType) -> Alter {
        self.then(Step::Add(name.into(), data_type))
    }

    /// Gives a column another name.
    pub fn rename_column(self, old: impl Into<String>, new: impl Into<String>) -> Alter {
        self.then(Step::Rename(old.into(), new.into()))
    }

    /// Removes a column that the table is neither partitioned nor sharded by. Its values stay on
    /// the disk until a compaction and a vacuum.
    pub fn drop_column(self, name: impl Into<String>) -> Alter {
        self.then(Step::Drop(name.into()))
    }

    /// Makes the changes.
    pub fn run(self) -> Result<WriteResult> {
        execute(&self.session, |work| {
            let old = work.view(&self.table)?.definition().clone();
            let mut new = Definition::clone(&old);
            for step in &self.steps {
                match step {
                    Step::Add(name, given) => {
                        new.add_column(
                            name,
                            stored_type(given).map_err(|it| BadInput::in_column(name, it))?,
                        )?;
                    }
                    Step::Rename(old, name) => new.rename_column(old, name)?,
                    Step::Drop(name) => new.drop_column(name)?,
                }
            }
            check_definition(&new)?;
            work.draft(&self.table).alter(&Arc::new(new))?;
            Ok(WriteResult::of(0, 0))
        })
    }

    fn then(mut self, step: Step) -> Alter {
        self.steps.push(step);
        self
    }
}
