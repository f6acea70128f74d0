//! Stopping a call from outside.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use tablehold::SaveMode::Overwrite;
use tablehold::{CopyOptions, Database, Error, Input, Result, col};

use crate::support::*;

#[test]
fn a_call_that_is_interrupted_at_any_point_changes_nothing() {
    let left = Arc::new(AtomicI64::new(i64::MAX));
    let countdown = left.clone();
    let options = Database::options().inline_bytes(0);
    let db =
        Scratch::with(options.interrupt(move || countdown.fetch_sub(1, Ordering::Relaxed) == 0));
    let text = || [Input::reader("t.csv", "n\n7\n8\n".as_bytes())];
    let calls: [&dyn Fn() -> Result<()>; 6] = [
        &|| db.write("t").mode(Overwrite).partition_by(["n"]).save([numbers(0..5)]).map(drop),
        &|| db.write("t").mode(Overwrite).load(text(), CopyOptions::new()).map(drop),
        &|| db.update("t", [("n", col("n") + 1)], col("n").gt(0)).map(drop),
        &|| db.delete("t", col("n").gt(0)).map(drop),
        &|| db.compact("t").sort_by(["n"]).run().map(drop),
        &|| db.scan("t").filter(col("n").ne(1)).count().map(drop),
    ];
    for call in calls {
        db.write("t").mode(Overwrite).save([numbers(0..3)]).unwrap();
        let state = || (db.snapshot().unwrap().version(), db.data_files());
        let before = state();
        let outcomes = (0..).map(|checks| {
            left.store(checks, Ordering::Relaxed);
            call()
        });
        let stopped = outcomes.map_while(Result::err).inspect(|error| {
            assert!(matches!(error, Error::Interrupted), "{error}");
            assert_eq!(state(), before);
        });
        assert!(stopped.count() > 0);
        left.store(i64::MAX, Ordering::Relaxed);
    }
}

#[test]
fn a_lone_delete_or_replace_runs_again_wherever_a_rival_comes() {
    type Call = fn(&Database) -> Result<tablehold::WriteResult>;
    let calls: [(Call, &[i64]); 2] = [
        (|db| db.delete("t", col("n").gt(0)), &[0]),
        (|db| db.write("t").replace_where(col("n").gt(0)).save([numbers(9..10)]), &[0, 9]),
    ];
    for (call, expected) in calls {
        for checks in 0.. {
            let db = Scratch::new();
            db.write("t").save([numbers(0..3)]).unwrap();
            let (rival, left) = (db.reopen(), Arc::new(AtomicI64::new(checks)));
            let countdown = left.clone();
            let options = Database::options().interrupt(move || {
                if countdown.fetch_sub(1, Ordering::Relaxed) == 0 {
                    rival.update("t", [("n", 5)], col("n").eq(1)).unwrap();
                }
                false
            });
            call(&options.open(db.path()).unwrap()).unwrap();
            assert_eq!(read_numbers(db.scan("t")), expected, "at {checks}");
            if left.load(Ordering::Relaxed) >= 0 {
                break;
            }
        }
    }
}
