use std::fs;
use std::ops::{Deref, Range};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_select::concat::concat_batches;
use tablehold::arrow::array::cast::AsArray;
use tablehold::arrow::array::types::Int64Type;
use tablehold::arrow::array::{Array, ArrayRef, Int64Array, RecordBatch};
use tablehold::arrow::cast::display::array_value_to_string;
use tablehold::{
    CopyOptions, Database, Error, Input, OpenOptions, Result, Scalar, Scan, Version, WriteResult,
    Writer, type_name,
};

/// A database that is removed afterwards.
pub(crate) struct Scratch {
    db: Database,
    options: OpenOptions,
    pub(crate) outside: tempfile::TempDir,
}

impl Scratch {
    pub(crate) fn new() -> Scratch {
        Scratch::with(Database::options())
    }

    /// One whose every write makes files.
    pub(crate) fn of_files() -> Scratch {
        Scratch::with(Database::options().inline_bytes(0))
    }

    /// One that keeps small writes inline, and one that does not.
    pub(crate) fn both() -> [Scratch; 2] {
        [Scratch::new(), Scratch::of_files()]
    }

    pub(crate) fn with(options: OpenOptions) -> Scratch {
        let outside = tempfile::tempdir().unwrap();
        Scratch { db: options.open(outside.path().join("db")).unwrap(), options, outside }
    }

    /// Another handle, as another process would have.
    pub(crate) fn reopen(&self) -> Database {
        self.options.open(self.db.path()).unwrap()
    }

    /// The index files.
    pub(crate) fn indexes(&self) -> Vec<PathBuf> {
        let folder = self.db.path().join("_tablehold/index");
        if folder.exists() { files_under(&folder) } else { Vec::new() }
    }

    /// Every file outside the control folder.
    pub(crate) fn data_files(&self) -> Vec<PathBuf> {
        let control = self.db.path().join("_tablehold");
        files_under(self.db.path()).into_iter().filter(|path| !path.starts_with(&control)).collect()
    }
}

impl Deref for Scratch {
    type Target = Database;

    fn deref(&self) -> &Database {
        &self.db
    }
}

pub(crate) fn files_under(path: &Path) -> Vec<PathBuf> {
    if !path.is_dir() {
        return vec![path.to_owned()];
    }
    let entries = fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = entries.flat_map(|path| files_under(&path)).collect();
    files.sort();
    files
}

/// A batch whose columns are all nullable.
pub(crate) fn batch<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable(columns.map(|(name, array)| (name, array, true)))
        .unwrap()
}

pub(crate) fn array(array: impl Array + 'static) -> ArrayRef {
    Arc::new(array)
}

pub(crate) fn ints(values: impl IntoIterator<Item = i64>) -> ArrayRef {
    array(Int64Array::from_iter_values(values))
}

/// One column, `n`.
pub(crate) fn numbers(values: Range<i64>) -> RecordBatch {
    batch([("n", ints(values))])
}

pub(crate) fn read(scan: Scan) -> RecordBatch {
    let batches = scan.run().unwrap();
    concat_batches(&batches.schema(), &batches.collect::<Result<Vec<_>>>().unwrap()).unwrap()
}

/// The column `n`, in the scan's order.
pub(crate) fn read_numbers(scan: Scan) -> Vec<i64> {
    read(scan.columns(["n"])).column(0).as_primitive::<Int64Type>().values().to_vec()
}

pub(crate) fn sorted(mut values: Vec<i64>) -> Vec<i64> {
    values.sort_unstable();
    values
}

/// A source that runs `interfere` when the write has taken its snapshot, as a rival would.
pub(crate) fn after<T>(
    rows: RecordBatch,
    interfere: impl FnOnce() -> Result<T>,
) -> impl Iterator<Item = Result<RecordBatch>> {
    std::iter::once_with(|| interfere().map(|_| rows))
}

#[track_caller]
pub(crate) fn assert_fails<T: std::fmt::Debug>(outcome: Result<T>, mentions: &[&str]) {
    let message = outcome.unwrap_err().to_string();
    assert!(mentions.iter().all(|part| message.contains(part)), "{message}");
}

/// The seed of the random tests: 0, or `TABLEHOLD_SEED`. A failure prints the one that it had.
pub(crate) fn seed() -> u64 {
    std::env::var("TABLEHOLD_SEED").map_or(0, |seed| seed.parse().unwrap())
}

/// Two columns, `id` and `n`.
pub(crate) fn pairs(rows: impl IntoIterator<Item = (i64, i64)>) -> RecordBatch {
    let (ids, numbers): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
    batch([("id", ints(ids)), ("n", ints(numbers))])
}

/// The first two columns, sorted.
pub(crate) fn read_pairs(scan: Scan) -> Vec<(i64, i64)> {
    let rows = read(scan);
    let [first, second] = [0, 1].map(|at| rows.column(at).as_primitive::<Int64Type>().values());
    let mut pairs: Vec<_> = first.iter().copied().zip(second.iter().copied()).collect();
    pairs.sort_unstable();
    pairs
}

/// Creates the table `t` of [`pairs`], with `id` as its primary key.
pub(crate) fn keyed(db: &Database, rows: impl IntoIterator<Item = (i64, i64)>) {
    db.write("t").primary_key(["id"]).save([pairs(rows)]).unwrap();
}

/// The `n` of the row of `t` that has this `id`.
pub(crate) fn get(db: &Database, id: i64) -> Option<i64> {
    db.get::<(i64, i64)>("t", id).unwrap().map(|(_, n)| n)
}

#[track_caller]
pub(crate) fn assert_duplicate<T: std::fmt::Debug>(outcome: Result<T>, id: i64) {
    match outcome {
        Err(Error::DuplicateKey { table, key, .. }) => {
            assert_eq!((&*table, key), ("t", vec![("id".to_owned(), id.into())]))
        }
        other => panic!("{other:?}"),
    }
}

/// The features that the database at `path` has gained.
pub(crate) fn required(path: &Path) -> Vec<String> {
    let text = fs::read_to_string(path.join("_tablehold/format")).unwrap();
    text.lines().filter_map(|line| Some(line.strip_prefix("requires ")?.to_owned())).collect()
}

/// Writes a file beside the database.
pub(crate) fn put_file(db: &Scratch, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
    let path = db.outside.path().join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, bytes).unwrap();
    path
}

/// Loads CSV, or JSON if the text starts like it.
pub(crate) fn load_text(writer: Writer, text: &str) -> Result<WriteResult> {
    let name = if text.starts_with(['{', '[']) { "in.json" } else { "in.csv" };
    writer.load([Input::reader(name, std::io::Cursor::new(text.to_owned()))], CopyOptions::new())
}

/// The columns as a schema in text, and then the rows as sorted lines of text.
pub(crate) fn shown(rows: &RecordBatch) -> String {
    let fields = rows.schema_ref().fields().iter();
    let columns = fields.map(|it| format!("{} {}", it.name(), type_name(it.data_type())));
    let cell = |array: &ArrayRef, row| match Scalar::from_array(array, row) {
        Some(value) => value.to_string(),
        None if array.is_null(row) => "null".to_owned(),
        None => array_value_to_string(array, row).unwrap(),
    };
    let line = |row| Vec::from_iter(rows.columns().iter().map(|it| cell(it, row))).join(" ");
    let mut lines = Vec::from_iter((0..rows.num_rows()).map(line));
    lines.sort();
    lines.insert(0, Vec::from_iter(columns).join(", "));
    lines.join(" | ")
}

/// A table, as [`shown`].
pub(crate) fn show(db: &Database, table: &str) -> String {
    shown(&read(db.scan(table)))
}

/// A table's changes, as [`shown`].
pub(crate) fn show_changes(db: &Database, table: &str, since: u64) -> String {
    let changes = db.changes(table, Version(since)).unwrap();
    shown(
        &concat_batches(&changes.schema(), &changes.collect::<Result<Vec<_>>>().unwrap()).unwrap(),
    )
}

#[track_caller]
pub(crate) fn assert_notice(result: &WriteResult, mentions: &[&str]) {
    let mut notices = result.notices.iter().map(ToString::to_string);
    assert!(notices.any(|it| mentions.iter().all(|part| it.contains(part))), "{result:?}");
}
