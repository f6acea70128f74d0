//! A database, or a transaction on it.

use tablehold::arrow::schema::SchemaRef;
use tablehold::{Database, Preview, Transaction, WriteResult, Writer, lit, type_name};

pub(crate) struct Door {
    pub(crate) db: Database,
    pub(crate) transaction: Option<Transaction>,
}

/// The fields of `tablehold.WriteResult`.
pub(crate) type Written = (u64, u64, u64, u64, bool, Vec<String>, u64);

/// The fields of `tablehold.Preview`. A column is its name, its type and whether it is nullable.
pub(crate) type Previewed = (Vec<(String, String, bool)>, u64, u64, bool, Vec<String>);

/// Calls the method that a database and a transaction both have.
macro_rules! either {
    ($door:expr, $($call:tt)+) => {
        match &$door.transaction {
            Some(transaction) => transaction.$($call)+,
            None => $door.db.$($call)+,
        }
    };
}
pub(crate) use either;

pub(crate) fn written(result: WriteResult) -> Written {
    let WriteResult { version, rows, rejected, deleted, skipped, notices, updated, .. } = result;
    (
        version.0,
        rows,
        rejected,
        deleted,
        skipped,
        notices.iter().map(ToString::to_string).collect(),
        updated,
    )
}

pub(crate) fn previewed(
    Preview { schema, rows, rejected, skipped, notices, .. }: Preview,
) -> Previewed {
    let columns = schema
        .fields()
        .iter()
        .map(|it| (it.name().clone(), type_name(it.data_type()), it.is_nullable()));
    (columns.collect(), rows, rejected, skipped, notices.iter().map(ToString::to_string).collect())
}

impl Door {
    pub(crate) fn write(&self, table: &str) -> Writer<'_> {
        either!(self, write(table))
    }

    /// A table's columns. The filter matches nothing, so no row joins a transaction's read set.
    pub(crate) fn columns(&self, table: &str) -> Option<SchemaRef> {
        Some(either!(self, scan(table)).filter(lit(false)).run().ok()?.schema())
    }
}
