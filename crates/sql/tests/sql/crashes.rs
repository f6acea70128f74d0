//! A power cut, and one other fault, at every disk operation of statements that write.

use tablehold::{Database, OpenOptions};
use tablehold_sim::{Disk, Fault};

use crate::support::{run, session, try_run};

const SETUP: &str = "create table t (id int64 primary key, n int64) with (shards = 2);
    insert into t values (1, 10), (2, 20), (3, 30)";

const WRITES: [&str; 5] = [
    "update t set id = id + 1, n = n + 1 where id > 1",
    "delete from t where n = (select max(n) from t)",
    "merge into t using (values (1, 0), (2, 5), (7, 70)) as s (id, n) on t.id = s.id
        when matched and s.n = 0 then delete when matched then update set *
        when not matched then insert *",
    "create or replace table t as select id, n * 2 as n from t",
    "begin; insert overwrite t select id, -n from t; update t set n = 0 where id = 2; commit",
];

fn open(disk: &Disk, options: &OpenOptions) -> Database {
    options.clone().file_system(disk.process()).open("/db").unwrap()
}

/// The rows, after a recovery that must find nothing damaged.
fn recovered(disk: &Disk, options: &OpenOptions) -> Vec<String> {
    let db = open(disk, options);
    assert_eq!(options.clone().file_system(disk.process()).verify("/db").unwrap().damaged, []);
    let mut rows = Vec::new();
    for batch in db.scan("t").run().unwrap() {
        let batch = batch.unwrap();
        let [ids, values] = [0, 1].map(|at| tablehold::front_end::plain_texts(batch.column(at)));
        rows.extend(ids.iter().zip(values).map(|(id, n)| format!("{id} {n}")));
    }
    rows.sort();
    rows
}

fn sweep(options: &OpenOptions) {
    let start = Disk::new(0);
    run(&mut session(&open(&start, options)), SETUP);
    let before = recovered(&start, options);
    for sql in WRITES {
        let attempt = |seed, fault: Option<(u64, Fault)>| {
            let disk = start.copy(seed);
            let mut session = session(&open(&disk, options));
            let first = disk.operations();
            if let Some((delay, fault)) = fault {
                disk.inject(first + delay, fault);
            }
            let is_acknowledged = try_run(&mut session, sql).is_ok();
            let operations = disk.operations() - first;
            disk.repair();
            disk.cut_power();
            (is_acknowledged, operations, recovered(&disk, options))
        };
        let (is_acknowledged, operations, after) = attempt(0, None);
        assert!(is_acknowledged && after != before, "{sql}");
        let mut undone = 0;
        for (delay, fault) in (0..operations).zip(Fault::ALL.iter().cycle()) {
            for fault in [Fault::PowerCut, *fault] {
                let (is_acknowledged, _, rows) = attempt(delay, Some((delay, fault)));
                let is_whole = rows == after || rows == before && !is_acknowledged;
                assert!(is_whole, "{sql}: {fault:?} at operation {delay} left {rows:?}");
                undone += u64::from(rows == before);
            }
        }
        assert!(undone > 0, "{sql}");
    }
}

#[test]
fn a_statement_on_inline_rows_is_whole_or_absent() {
    sweep(&Database::options());
}

#[test]
fn a_statement_on_files_is_whole_or_absent() {
    sweep(&Database::options().inline_bytes(0));
}
