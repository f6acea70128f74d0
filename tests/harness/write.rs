//! A write of a few rows, whose values are derived from the write's number.

use std::io::Cursor;
use std::sync::Arc;

use tablehold::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use tablehold::{CopyOptions, Database, Error, Result, SaveMode, WriteResult, Writer};

use crate::DB;

/// A write of a few rows.
#[derive(Clone, Copy, Debug)]
pub struct Write {
    /// The table.
    pub table: &'static str,
    /// The save mode.
    pub mode: SaveMode,
    /// How many rows.
    pub rows: u8,
    /// The layout, if it makes the table.
    pub layout: Layout,
    /// Whether its description fills several blocks of the log, and more than a small segment.
    pub is_wordy: bool,
    /// Whether its source ends in an error.
    pub fails: bool,
}

/// How a table's rows are spread over files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// One folder.
    Plain,
    /// Odd and even rows apart.
    Partitioned,
    /// Two shards, inside those partitions.
    Sharded,
    /// Those partitions, with `n` as the primary key and the sort order.
    Keyed,
}

impl Write {
    /// A write that does not fail.
    pub const fn new(table: &'static str, mode: SaveMode, rows: u8, layout: Layout) -> Write {
        Write { table, mode, rows, layout, is_wordy: false, fails: false }
    }

    /// Any two bytes make a write. Most of them commit.
    pub fn decode([what, how]: [u8; 2]) -> Write {
        use SaveMode::*;
        let modes = [Append, Overwrite, Append, Overwrite, Append, Overwrite, Error, Ignore];
        let layouts =
            [Layout::Plain, Layout::Keyed, Layout::Partitioned, Layout::Sharded, Layout::Plain];
        let layout = layouts[usize::from(how / 4 % 5)];
        Write {
            table: ["a", "b"][usize::from(what / 8 % 2)],
            mode: modes[usize::from(what % 8)],
            rows: [1, 2, 3, 0][usize::from(how % 4)],
            layout,
            is_wordy: what / 16 >= 12,
            fails: how / 16 == 15 && layout != Layout::Keyed,
        }
    }

    /// Its rows, if it is write number `id`. No two writes share a row.
    pub fn values(&self, id: u32) -> impl Iterator<Item = i64> + Clone + use<> {
        (0..i64::from(self.rows)).map(move |row| i64::from(id) * 1000 + row)
    }

    /// An append of three rows, which needs the table to have `n` as its primary key.
    pub(crate) const fn keyed(table: &'static str) -> Write {
        Write::new(table, SaveMode::Append, 3, Layout::Keyed)
    }

    /// Runs it as write number `id`.
    pub fn run(&self, db: &Database, id: u32) -> Result<WriteResult> {
        self.save(db.write(self.table), id)
    }

    pub(crate) fn save(&self, writer: Writer, id: u32) -> Result<WriteResult> {
        self.save_as(&["n", "odd"], writer, id)
    }

    pub(crate) fn save_as(&self, columns: &[&str], writer: Writer, id: u32) -> Result<WriteResult> {
        let numbers: ArrayRef = Arc::new(Int64Array::from_iter_values(self.values(id)));
        let parities = Arc::new(Int64Array::from_iter_values(self.values(id).map(|n| n % 2)));
        let batch =
            columns.iter().zip([(numbers.clone(), false), (parities, false), (numbers, true)]);
        let batch = RecordBatch::try_from_iter_with_nullable(
            batch.map(|(name, (values, is_nullable))| (name, values, is_nullable)),
        );
        let source =
            [batch.map_err(|_| "no batch")].into_iter().chain(self.fails.then_some(Err("failed")));
        self.set_up(writer).save(source)
    }

    pub(crate) fn copy(&self, writer: Writer, id: u32) -> Result<WriteResult> {
        let options = CopyOptions::csv().max_rejects(u64::MAX).exceptions(format!("{DB}/rejects"));
        let schema = tablehold::parse_schema("n int64 not null, odd int64 not null")?;
        let mut copy = self.set_up(writer).schema(schema).copy_stream(options)?;
        for n in self.values(id) {
            copy.add_stream(Cursor::new(format!("n,odd\n{n},{}\nbad\n", n % 2)))?;
        }
        copy.start()?;
        if self.fails {
            return Err(Error::Source("failed".into()));
        }
        copy.finish()?;
        Ok(copy.result().cloned().expect("it has finished"))
    }

    fn set_up<'a>(&self, writer: Writer<'a>) -> Writer<'a> {
        let write = writer.mode(self.mode).threads(1);
        let write = write.description("owl ".repeat(if self.is_wordy { 2500 } else { 0 }));
        match self.layout {
            Layout::Plain => write,
            Layout::Partitioned => write.partition_by(["odd"]),
            Layout::Sharded => write.partition_by(["odd"]).shards(2),
            Layout::Keyed => write.partition_by(["odd"]).primary_key(["n"]).sort_by(["n"]),
        }
    }
}
