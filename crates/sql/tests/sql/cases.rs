//! The files in `tests/cases`. Each runs twice: with its rows in the log, and in Parquet files.

use std::future;

use sqllogictest::{DB, DBOutput, DefaultColumnType, Runner};
use tablehold::Database;
use tablehold_sql::{Error, Outcome, Session};

use crate::support::{cells, open, session};

struct Connection(Session);

impl DB for Connection {
    type Error = Error;
    type ColumnType = DefaultColumnType;

    fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, Error> {
        Ok(match self.0.execute(sql)? {
            Outcome::Done(done) => DBOutput::StatementComplete(done.rows),
            Outcome::Rows(rows) => DBOutput::Rows {
                types: vec![DefaultColumnType::Any; rows.schema().fields().len()],
                rows: cells(rows)?,
            },
        })
    }
}

fn check(name: &str) {
    for options in [Database::options(), Database::options().inline_bytes(0)] {
        let (_folder, db) = open(&options);
        let mut runner = Runner::new(|| future::ready(Ok(Connection(session(&db)))));
        let path = format!("{}/tests/cases/{name}.slt", env!("CARGO_MANIFEST_DIR"));
        let records = sqllogictest::parse_file(path).unwrap();
        let failures = records.into_iter().filter_map(|record| runner.run(record).err());
        let failures = Vec::from_iter(failures.map(|it| it.display(false).to_string()));
        assert!(failures.is_empty(), "{}", failures.join("\n"));
        assert_eq!(options.verify(db.path()).unwrap().damaged, []);
    }
}

macro_rules! files {
    ($($name:ident),*) => {
        $(#[test]
        fn $name() {
            check(stringify!($name));
        })*
    };
}

files!(
    select,
    types,
    insert,
    update,
    delete,
    merge,
    create,
    alter,
    transactions,
    versions,
    refused
);
