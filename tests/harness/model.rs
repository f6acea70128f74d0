//! What a database should hold, as plain collections.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tablehold::{Error, PartitionMode, SaveMode, WriteResult};

use crate::action::{earlier, increment, numbered, other_name};
use crate::{Action, Layout, Statement, Write};

/// A database's contents. The key `table` holds that table's rows, sorted. `table/column` holds the
/// rows that have a value in an added column, and `table/column/float` is there if that column has
/// been widened. `table/partition/key` holds one value of a partition's metadata.
/// `table/key` is there, with no rows, if the table has a primary key.
pub type Tables = BTreeMap<String, Vec<i64>>;

/// The entry in `Model::commits` for a commit that changes no row, such as a flush.
const FLUSH: u32 = 0;

/// A database at one version.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Model {
    /// The numbers of the actions that committed, in order. The list's length is the version.
    pub(crate) commits: Vec<u32>,
    tables: Catalog,
    /// The tables at each earlier version.
    past: Vec<Arc<Catalog>>,
    /// The version of each rename, and the name that it gave.
    renames: Vec<(u64, &'static str)>,
}

type Catalog = BTreeMap<&'static str, Table>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Table {
    /// The number of the statement that last changed the table in a way that its rows may not show.
    creator: u32,
    layout: Option<Layout>,
    rows: Vec<i64>,
    /// For each added column, the rows that have a value in it.
    added: BTreeMap<&'static str, Vec<i64>>,
    /// The added columns that have been widened.
    floats: BTreeSet<&'static str>,
    /// The partitions' metadata, by partition value and key.
    metadata: BTreeMap<(i64, u32), u32>,
    loads: BTreeSet<&'static str>,
    /// The number of the statement that created, overwrote or renamed the table.
    defined: u32,
    has_key: bool,
    /// The keys whose deletes merges remember. `None` until the first merge.
    tombstones: Option<BTreeSet<i64>>,
}

impl Table {
    fn edit(&mut self, edit: impl Fn(&mut Vec<i64>)) {
        for rows in self.added.values_mut().chain([&mut self.rows]) {
            edit(rows);
            rows.sort_unstable();
        }
    }

    fn check_key(&self) -> Result<(), Outcome> {
        let repeats = self.rows.array_windows().any(|[one, next]| one == next);
        if self.has_key && repeats { Err(Outcome::DuplicateKey) } else { Ok(()) }
    }

    /// A row's sequence follows from its key. So only a delete, or a row that is new, changes
    /// anything.
    fn merge(&mut self, rows: impl Iterator<Item = i64>, deletes: impl Fn(i64) -> bool) {
        let mut tombstones = self.tombstones.take().unwrap_or_default();
        for n in rows.filter(|n| !tombstones.contains(n)).collect::<Vec<_>>() {
            if deletes(n) {
                tombstones.insert(n);
                self.delete(|other| other == n);
            } else if let Err(at) = self.rows.binary_search(&n) {
                self.rows.insert(at, n);
            }
        }
        self.tombstones = Some(tombstones);
    }

    fn delete(&mut self, matches: impl Fn(i64) -> bool) {
        self.edit(|rows| rows.retain(|n| !matches(*n)));
    }
}

/// How an action ends when the disk does not get in its way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The action succeeded, and made or found this version.
    Done(u64),
    /// The action was maintenance, and succeeded.
    Tidied,
    /// The action did nothing by design: a skipped write, or a rollback.
    Skipped,
    /// The save mode is `Error`, and the table exists.
    TableExists,
    /// The action needs a table that does not exist.
    NoSuchTable,
    /// The table's partitions, or its lack of them, do not suit the action.
    WrongPartitions,
    /// The table's columns do not suit the action.
    WrongColumns,
    /// The action needs a primary key, and the table has none.
    NoKey,
    /// The action would repeat a key.
    DuplicateKey,
    /// The write's source of rows failed.
    SourceFailed,
}

impl Outcome {
    /// Turns a success or an expected refusal into an outcome. Any other error is passed on.
    pub fn of(result: tablehold::Result<WriteResult>) -> tablehold::Result<Outcome> {
        match result {
            Ok(result) if result.skipped => Ok(Outcome::Skipped),
            Ok(result) => Ok(Outcome::Done(result.version.0)),
            Err(Error::TableExists(_)) => Ok(Outcome::TableExists),
            Err(Error::NoSuchTable(_)) => Ok(Outcome::NoSuchTable),
            Err(Error::Source(_)) => Ok(Outcome::SourceFailed),
            Err(Error::DuplicateKey { .. }) => Ok(Outcome::DuplicateKey),
            Err(Error::Invalid(reason)) if reason.contains("primary key") => Ok(Outcome::NoKey),
            Err(Error::PartitionExists { .. }) => Ok(Outcome::WrongPartitions),
            Err(Error::Invalid(reason)) if reason.contains("partition") => {
                Ok(Outcome::WrongPartitions)
            }
            Err(Error::Invalid(reason)) if reason.contains("column") => Ok(Outcome::WrongColumns),
            Err(other) => Err(other),
        }
    }

    pub(crate) fn of_maintenance<T>(result: tablehold::Result<T>) -> tablehold::Result<Outcome> {
        result.map_or_else(|error| Outcome::of(Err(error)), |_| Ok(Outcome::Tidied))
    }
}

impl Model {
    pub(crate) fn version(&self) -> u64 {
        self.commits.len() as u64
    }

    pub(crate) fn tables(&self) -> Tables {
        self.tables_at(self.version())
    }

    pub(crate) fn tables_at(&self, version: u64) -> Tables {
        let mut tables = Tables::new();
        for (name, table) in self.catalog_at(version) {
            tables.insert(name.to_string(), table.rows.clone());
            if table.has_key {
                tables.insert(format!("{name}/key"), Vec::new());
            }
            for (column, rows) in &table.added {
                tables.insert(format!("{name}/{column}"), rows.clone());
            }
            for column in &table.floats {
                tables.insert(format!("{name}/{column}/float"), Vec::new());
            }
            for ((odd, key), value) in &table.metadata {
                tables.insert(format!("{name}/{odd}/from {key}"), vec![i64::from(*value)]);
            }
        }
        tables
    }

    /// What action number `id` reports, and each state that it may leave if it commits.
    pub(crate) fn after(&self, action: Action, id: u32) -> (Outcome, Vec<Model>) {
        let mut next = self.clone();
        let refusal = match action {
            Action::Implicit(statement) => next.apply(statement, id).err(),
            Action::Commit(all) => {
                numbered(all, id).for_each(|(statement, id)| _ = next.apply(statement, id));
                None
            }
            Action::RollBack(_) => Some(Outcome::Skipped),
            Action::Restore(table, version) => next.restore(table, version, id).err(),
            Action::RenameTable(table) => next.rename(table, id).err(),
            Action::Flush(table) | Action::Compact(table, _) | Action::Publish(table)
                if !self.tables.contains_key(table) =>
            {
                Some(Outcome::NoSuchTable)
            }
            Action::Vacuum | Action::Retain => Some(Outcome::Tidied),
            Action::Flush(_) | Action::Publish(_) => {
                return (Outcome::Tidied, vec![self.clone(), self.flushed()]);
            }
            Action::Compact(..) => return (Outcome::Tidied, self.with_flushes()),
            // It may start, and advance.
            Action::Consume(_) => return (Outcome::Tidied, self.with_idle_commits(2)),
        };
        for Table { rows, metadata, .. } in next.tables.values_mut() {
            metadata.retain(|(odd, _), _| rows.iter().any(|n| n % 2 == *odd));
        }
        if next == *self {
            return (refusal.unwrap_or(Outcome::Done(self.version())), Vec::new());
        }
        let next = Model { renames: next.renames, ..self.commit(id, next.tables) };
        // The commit may be followed by a flush or a purge of each of the two tables, and of their
        // tombstones.
        (Outcome::Done(next.version()), next.with_flushes())
    }

    fn catalog_at(&self, version: u64) -> &Catalog {
        self.past.get(version as usize).map_or(&self.tables, |tables| tables)
    }

    fn commit(&self, id: u32, tables: Catalog) -> Model {
        let past = [&self.past[..], &[Arc::new(self.tables.clone())]].concat();
        Model {
            commits: [&self.commits[..], &[id]].concat(),
            tables,
            past,
            renames: self.renames.clone(),
        }
    }

    fn flushed(&self) -> Model {
        self.commit(FLUSH, self.tables.clone())
    }

    fn with_flushes(&self) -> Vec<Model> {
        let hidden = self.tables.values().filter(|table| table.tombstones.is_some()).count();
        self.with_idle_commits(2 + 2 * hidden)
    }

    /// This model, followed by up to `most` commits that change no row.
    fn with_idle_commits(&self, most: usize) -> Vec<Model> {
        let flushed = std::iter::successors(Some(self.clone()), |model| Some(model.flushed()));
        flushed.take(1 + most).collect()
    }

    fn rename(&mut self, old: &'static str, id: u32) -> Result<(), Outcome> {
        let (table, new) = (self.table(old)?.clone(), other_name(old));
        if self.tables.contains_key(new) {
            return Err(Outcome::TableExists);
        }
        self.tables = [(new, Table { defined: id, ..table })].into();
        self.renames.push((self.version() + 1, new));
        Ok(())
    }

    /// A name that no table had at `version` is followed back through its renames.
    fn restore(&mut self, name: &'static str, version: u64, id: u32) -> Result<(), Outcome> {
        let (mut old_name, mut followed) = (name, Vec::new());
        for &(at, new) in self.renames.iter().rev().take_while(|(at, _)| *at > version) {
            if new == old_name && !self.catalog_at(version).contains_key(name) {
                followed.push((at, new));
                old_name = other_name(new);
            }
        }
        let mut old = self.catalog_at(version).get(old_name).ok_or(Outcome::NoSuchTable)?.clone();
        let mut defined = vec![old.defined];
        for (at, new) in followed.into_iter().rev() {
            if defined.contains(&self.catalog_at(at - 1)[other_name(new)].defined) {
                defined.push(self.catalog_at(at)[new].defined);
            }
        }
        old.has_key |=
            self.tables.get(name).is_some_and(|it| it.has_key && defined.contains(&it.defined));
        old.check_key()?;
        self.tables.insert(name, Table { creator: id, ..old });
        Ok(())
    }

    /// A statement that is refused changes nothing.
    fn apply(&mut self, statement: Statement, id: u32) -> Result<(), Outcome> {
        let mut next = self.clone();
        next.change(statement, id)?;
        next.tables.values().try_for_each(Table::check_key)?;
        *self = next;
        Ok(())
    }

    fn change(&mut self, statement: Statement, id: u32) -> Result<(), Outcome> {
        match statement {
            Statement::Partitions(write, mode) => {
                self.check_has_key(write)?;
                let layout =
                    self.tables.get(write.table).and_then(|it| it.layout).unwrap_or(write.layout);
                let is_touched = |n: i64| write.values(id).any(|new| new % 2 == n % 2);
                let exists =
                    self.table(write.table).is_ok_and(|it| it.rows.iter().any(|n| is_touched(*n)));
                if layout == Layout::Plain
                    || mode == PartitionMode::Create && exists && !write.fails
                {
                    return Err(Outcome::WrongPartitions);
                }
                let replaces = |n| mode == PartitionMode::CreateOrOverwrite && is_touched(n);
                let table = self.write(write, id, replaces)?;
                table.metadata.retain(|(odd, _), _| !replaces(*odd));
                table.metadata.extend(write.values(id).map(|n| ((n % 2, id % 2), id)));
                Ok(())
            }
            Statement::DropPartition(table, odd) => {
                let table = self.table(table)?;
                if table.layout == Some(Layout::Plain) || table.rows.iter().all(|n| n % 2 != odd) {
                    return Err(Outcome::WrongPartitions);
                }
                table.delete(|n| n % 2 == odd);
                table.metadata.retain(|(of, _), _| *of != odd);
                Ok(())
            }
            Statement::Write(write) => self.write(write, id, |_| false).map(drop),
            // A record that repeats a key is rejected.
            Statement::Copy(write) => self.write(write, id, |_| false).map(|table| {
                if table.has_key {
                    table.rows.dedup();
                }
            }),
            Statement::Key(table, has_key) => self.table(table).map(|table| {
                if table.has_key != has_key {
                    (table.has_key, table.creator) = (has_key, id);
                }
            }),
            Statement::Repeat(table, back) | Statement::Put(table, back) => {
                let (write, is_new) = (Write::keyed(table), !self.tables.contains_key(table));
                let (old, upserts) = (earlier(id, back), matches!(statement, Statement::Put(..)));
                let table =
                    self.write(write, old, |n| upserts && write.values(old).any(|new| new == n))?;
                table.creator = id;
                if is_new {
                    table.defined = id;
                }
                Ok(())
            }
            Statement::DeleteKeys(name, back) => {
                let keys = Write::keyed(name).values(earlier(id, back));
                self.keyed_table(name)
                    .map(|table| table.delete(|n| keys.clone().any(|key| key == n)))
            }
            Statement::Merge(name, back, rest) => {
                let rows = Write::keyed(name).values(earlier(id, back));
                self.keyed_table(name).map(|table| table.merge(rows, |n| n % 3 == rest))
            }
            Statement::Once(write, load) => {
                if self.tables.get(write.table).is_some_and(|table| table.loads.contains(load)) {
                    return Err(Outcome::Skipped);
                }
                self.write(write, id, |_| false).map(|table| _ = table.loads.insert(load))
            }
            Statement::Upsert(write) => {
                self.write(write, id, |n| write.values(id).any(|new| new % 2 == n % 2)).map(drop)
            }
            Statement::Replace(write) => {
                self.write(write, id, |n| n % 1000 < write.rows.into()).map(drop)
            }
            Statement::Delete(table, rest) => {
                self.table(table).map(|table| table.delete(|n| n % 3 == rest))
            }
            Statement::Update(table, rest) => self.table(table).map(|table| {
                table.edit(|rows| {
                    rows.iter_mut().filter(|n| **n % 3 == rest).for_each(|n| *n += increment(id));
                });
            }),
            Statement::Widen(table) => {
                let table = self.table(table)?;
                table.added.get("extra").ok_or(Outcome::WrongColumns)?;
                table.floats.insert("extra");
                Ok(())
            }
            Statement::Extend(write) => self.write(write, id, |_| false).map(|table| {
                let rows = table.added.entry("extra").or_default();
                rows.extend(write.values(id));
                rows.sort_unstable();
            }),
            Statement::Narrow(table) | Statement::Rename(table) => {
                let table = self.table(table)?;
                let rows = table.added.remove("extra").ok_or(Outcome::WrongColumns)?;
                let renames = matches!(statement, Statement::Rename(_));
                table.creator = id;
                if table.floats.remove("extra") && renames {
                    table.floats.insert("spare");
                }
                match renames && table.added.insert("spare", rows).is_some() {
                    true => Err(Outcome::WrongColumns),
                    false => Ok(()),
                }
            }
            Statement::Drop(table) => {
                self.tables.remove(table).map(drop).ok_or(Outcome::NoSuchTable)
            }
        }
    }

    fn write(
        &mut self,
        write: Write,
        id: u32,
        replaces: impl Fn(i64) -> bool,
    ) -> Result<&mut Table, Outcome> {
        let exists = self.tables.contains_key(write.table);
        match write.mode {
            SaveMode::Error if exists => return Err(Outcome::TableExists),
            SaveMode::Ignore if exists => return Err(Outcome::Skipped),
            _ if write.fails => return Err(Outcome::SourceFailed),
            _ => self.check_has_key(write)?,
        }
        let table = self.tables.entry(write.table).or_default();
        if write.mode == SaveMode::Overwrite || !exists {
            *table = Table {
                creator: id,
                layout: Some(write.layout),
                defined: id,
                has_key: write.layout == Layout::Keyed,
                loads: table.loads.clone(),
                ..Table::default()
            };
        }
        table.delete(replaces);
        table.rows.extend(write.values(id));
        table.rows.sort_unstable();
        Ok(table)
    }

    /// An append that names a key needs its table to have it.
    fn check_has_key(&self, write: Write) -> Result<(), Outcome> {
        let names_key = write.mode == SaveMode::Append && write.layout == Layout::Keyed;
        let lacks_key = self.tables.get(write.table).is_some_and(|table| !table.has_key);
        if names_key && lacks_key { Err(Outcome::NoKey) } else { Ok(()) }
    }

    fn keyed_table(&mut self, name: &str) -> Result<&mut Table, Outcome> {
        Some(self.table(name)?).filter(|table| table.has_key).ok_or(Outcome::NoKey)
    }

    fn table(&mut self, name: &str) -> Result<&mut Table, Outcome> {
        self.tables.get_mut(name).ok_or(Outcome::NoSuchTable)
    }
}
