//! Changing a table's columns, its primary key and its sort order.

use std::sync::Arc;

use arrow_schema::DataType;
use tablehold_expr::{col, stored_type};
use tablehold_ingest::BadInput;
use tablehold_manifest::{Column, Definition, Table};

use super::execute::execute;
use crate::common::{Resources, Result, WriteResult};
use crate::index::check_unique;
use crate::query::{Query, Selection};
use crate::stage::check_definition;
use crate::store::Site;
use crate::transaction::Session;

/// Changes to a table's definition, made in order and all at once. No file is rewritten. See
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
    PrimaryKey(Vec<String>),
    SortBy(Vec<String>),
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

    /// Removes a column that the table is not partitioned, sharded, keyed or sorted by. Its values
    /// stay on the disk until a compaction and a vacuum.
    pub fn drop_column(self, name: impl Into<String>) -> Alter {
        self.then(Step::Drop(name.into()))
    }

    /// Makes these columns the [primary key](crate::Writer::primary_key), and not null. It fails if
    /// a row has a null in them, or two rows have the same key. With no columns, it removes the
    /// key.
    ///
    /// Look-ups in the existing files get quicker after a [compaction](crate::Database::compact).
    pub fn primary_key(self, columns: impl IntoIterator<Item = impl Into<String>>) -> Alter {
        self.then(Step::PrimaryKey(columns.into_iter().map(Into::into).collect()))
    }

    /// Sets the [sort order](crate::Writer::sort_by), or with no columns removes it. The existing
    /// files are sorted by the next [compaction](crate::Database::compact).
    pub fn sort_by(self, columns: impl IntoIterator<Item = impl Into<String>>) -> Alter {
        self.then(Step::SortBy(columns.into_iter().map(Into::into).collect()))
    }

    /// Makes the changes.
    pub fn run(self) -> Result<WriteResult> {
        execute(&self.session, |work| {
            let old = work.view(&self.table)?;
            let mut new = Definition::clone(old.definition());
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
                    Step::PrimaryKey(names) => new.set_primary_key(names)?,
                    Step::SortBy(names) => new.set_sort_by(names)?,
                }
            }
            check_definition(&new)?;
            let new = Arc::new(new);
            if !new.has_constraints_of(old.definition()) {
                work.note_read(&self.table, Some(&Arc::default()));
                check_constraints(&work.store().into(), &old, &new)?;
            }
            work.alter(&self.table, &new)?;
            Ok(WriteResult::of(0, 0))
        })
    }

    fn then(mut self, step: Step) -> Alter {
        self.steps.push(step);
        self
    }
}

/// Fails unless the rows of `table` meet the constraints of `new`, a later definition of it. The
/// caller has pinned the table.
pub(super) fn check_constraints(site: &Site, table: &Table, new: &Arc<Definition>) -> Result<()> {
    let old = table.definition();
    for column in new.columns.iter().filter(|column| !column.nullable) {
        let has_null = match old.columns.iter().find(|it| it.id == column.id) {
            Some(old) if !old.nullable => false,
            Some(Column { name, .. }) => {
                let nulls = Selection::matching(&col(name).is_null(), old)?;
                Query::new(site.clone(), table).select(&nulls).any()?.is_some()
            }
            None => table.rows() > 0,
        };
        if has_null {
            let reason = "a row has a null in it, which a primary key cannot have";
            return Err(BadInput::in_column(&column.name, reason).into());
        }
    }
    if new.has_key() {
        check_unique(site, &table.altered(new)?, None, Resources::default().memory_bytes)?;
    }
    Ok(())
}
