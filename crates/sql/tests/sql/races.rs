//! Statements beside other writers, and statements that are stopped.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;
use std::time::Duration;

use tablehold::Database;
use tablehold_sql::{Error, Outcome};

use crate::support::{cells, open, run, session, try_run};

#[test]
fn statements_that_read_and_write_lose_nothing_to_each_other() {
    let (_folder, db) = open(&Database::options());
    run(&mut session(&db), "create table t (id int64, n int64); insert into t values (0, 0)");
    let statements = [
        "update t set n = n + 1 where id = 0",
        "insert overwrite t select id, case when id = 0 then n + 1 else n end from t",
        "insert into t select max(id) + 1, 0 from t",
    ];
    thread::scope(|scope| {
        for sql in statements {
            let mut session = session(&db);
            scope.spawn(move || {
                for _ in 0..10 {
                    run(&mut session, sql);
                }
            });
        }
    });
    let totals = "select sum(n), count(*), count(distinct id) from t";
    assert_eq!(run(&mut session(&db), totals), "20 11 11");
}

#[test]
fn a_querys_rows_are_safe_from_an_overwrite_and_a_vacuum() {
    let (_folder, db) = open(&Database::options().inline_bytes(0));
    let (mut reader, mut writer) = (session(&db), session(&db));
    run(&mut writer, "create table t with (shards = 8) as select * from range(300000)");
    let Outcome::Rows(rows) = reader.execute("select * from t").unwrap() else { panic!() };
    run(&mut writer, "insert overwrite t values (1)");
    let vacuum = || db.vacuum().retain(Duration::ZERO).run().unwrap().files.len();
    assert_eq!(vacuum(), 0);
    assert_eq!(cells(rows).unwrap().len(), 300_000);
    assert!(vacuum() > 0);
}

#[test]
fn an_interrupt_stops_a_statement_that_would_never_end() {
    let calls_left = Arc::new(AtomicU32::new(u32::MAX));
    let counter = calls_left.clone();
    let is_wanted = move || {
        counter.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |it| it.checked_sub(1)).is_err()
    };
    let (_folder, db) = open(&Database::options().interrupt(is_wanted));
    let mut session = session(&db);
    run(&mut session, "create table t (n int64); insert into t values (1)");
    let endless = "range(1000000000000000)";
    for sql in [
        format!("select max(value) from {endless}"),
        format!("insert into t select * from {endless}"),
        format!("update t set n = (select max(value) from {endless})"),
    ] {
        calls_left.store(20, Ordering::Relaxed);
        let error = try_run(&mut session, &sql).unwrap_err();
        assert!(matches!(error, Error::Database(tablehold::Error::Interrupted)), "{error}");
    }
    calls_left.store(u32::MAX, Ordering::Relaxed);
    assert_eq!(run(&mut session, "select * from t"), "1");
}
