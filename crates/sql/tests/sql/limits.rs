//! Statements at the limits of memory and depth.

use tablehold::Database;
use tablehold_sql::{Error, Session};

use crate::support::{open, run, session, try_run};

/// 150,000 rows of 600 bytes, which is more than the least memory that a session can have.
const WIDE: &str = "create table t as
    select value as id, repeat(lpad(cast(value * 7919 % 150000 as text), 6, '0'), 100) as note
    from range(150000)";

#[test]
fn sorts_and_joins_that_do_not_fit_in_memory_spill() {
    let (_folder, db) = open(&Database::options());
    let mut small = Session::new(db, 64 << 20).unwrap();
    run(&mut small, WIDE);
    let sorted = "select left(note, 6) from (select note, row_number() over (order by note) as n from t) where n = 100000";
    assert_eq!(run(&mut small, sorted), "099999");
    let joined = "select count(*), sum(a.id - b.id) from t a join t b on a.note = b.note";
    assert_eq!(run(&mut small, joined), "150000 0");
    let plan = run(&mut small, &format!("explain analyze {joined}"));
    assert!(plan.contains("SortMergeJoin"), "{plan}");

    let unspillable = try_run(&mut small, "select cardinality(array_agg(note)) from t");
    assert!(matches!(unspillable, Err(Error::OutOfMemory { .. })), "{unspillable:?}");
}

#[test]
fn a_long_chain_is_run_or_refused_and_never_overflows_the_stack() {
    let (_folder, db) = open(&Database::options());
    let mut session = session(&db);
    run(&mut session, "create table t as select * from range(3)");
    let chain = |start: &str, link: &str, links| format!("{start}{}", link.repeat(links));
    assert_eq!(run(&mut session, &(chain("select max(value", " + 1", 300) + ") from t")), "302");
    for sql in [
        chain("select 1", " + 1", 200_000),
        chain("select 1", " union all select 1", 50_000),
        chain("select ", "(", 100_000),
        chain("select * from t", " join t on true", 50_000),
        chain("select cast(1 as int", "[]", 100_000) + ")",
    ] {
        let error = try_run(&mut session, &sql).unwrap_err().to_string();
        assert!(error.contains("more than 1000") || error.contains("too deeply"), "{error:.200}");
    }
}
