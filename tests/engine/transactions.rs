//! What a transaction sees, what it commits, and what conflicts with it.

use tablehold::Isolation::{self, ReadCommitted, RepeatableRead, Serializable};
use tablehold::SaveMode::{Append, Ignore, Overwrite};
use tablehold::arrow::array::{Float64Array, StringArray};
use tablehold::arrow::schema::DataType;
use tablehold::{
    Conflict, CopyOptions, Database, Error, Input, MergeOptions, PartitionMode, Result, RowId,
    Transaction, WriteResult, Writer, col, lit,
};

use crate::support::*;

/// One way to run a write.
type Write<'a, T> = &'a dyn Fn(Writer) -> T;

fn stocked(db: Scratch) -> Scratch {
    db.write("T").save([pairs([(1, 10), (2, 20)])]).unwrap();
    db
}

fn append(tx: &Transaction, table: &str, id: i64) {
    tx.write(table).mode(Append).save([pairs([(id, 0)])]).unwrap();
}

/// How a transaction fares if `rival` commits between its statements and its commit.
#[track_caller]
fn race<A, B>(
    level: Isolation,
    ours: impl Fn(&Transaction) -> Result<A>,
    rival: impl Fn(&Database) -> Result<B>,
) -> Option<Conflict> {
    // With the rows inline, in files, and flushed from under the transaction.
    let ways = [(Scratch::new(), false), (Scratch::of_files(), false), (Scratch::new(), true)];
    let outcomes = ways.map(|(db, flushes)| {
        let db = stocked(db);
        let tx = db.begin(level).unwrap();
        ours(&tx).unwrap();
        append(&tx, "audit", 0);
        rival(&db.reopen()).unwrap();
        if flushes {
            let _ = db.flush("t");
        }
        let outcome = tx.commit();
        assert_eq!(db.scan("audit").count().is_ok(), outcome.is_ok());
        outcome.err().map(|error| match error {
            Error::Conflict { cause, .. } => cause,
            other => panic!("{other}"),
        })
    });
    assert!(outcomes.iter().all(|outcome| *outcome == outcomes[0]), "{outcomes:?}");
    outcomes[0].clone()
}

#[test]
fn it_sees_its_own_writes_and_nobody_else_does_until_one_commit() {
    for db in Scratch::both().map(stocked) {
        db.write("old").save([numbers(0..1)]).unwrap();
        let tx = db.begin(Serializable).unwrap();
        tx.write("t").mode(Append).save([pairs([(3, 30), (4, 40)])]).unwrap();
        tx.delete("t", col("id").is_in([1, 3])).unwrap();
        tx.update("t", [("n", col("n") + 1)], lit(true)).unwrap();
        tx.write("copy").save(tx.scan("t").run().unwrap()).unwrap();
        tx.drop_table("old").unwrap();
        assert_eq!(read_pairs(tx.scan("copy")), [(2, 21), (4, 41)]);
        assert_eq!((tx.table("t").unwrap().rows(), tx.table("old").is_ok()), (2, false));
        assert_eq!(read_pairs(db.scan("t")), [(1, 10), (2, 20)]);

        assert_eq!(tx.commit().unwrap().0, 3);
        let after = db.reopen().snapshot().unwrap();
        assert_eq!(Vec::from_iter(after.tables().iter().map(|it| it.name())), ["copy", "T"]);
        assert_eq!(read_pairs(after.scan("t")), [(2, 21), (4, 41)]);
    }
}

#[test]
fn it_leaves_only_the_files_that_it_commits() {
    let db = Scratch::of_files();
    let tx = db.begin(Serializable).unwrap();
    append(&tx, "t", 1);
    let (started, unstarted) = (tx.scan("t").run().unwrap(), tx.scan("t"));
    drop(tx);
    assert_eq!(started.map(|batch| batch.unwrap().num_rows()).sum::<usize>(), 1);
    assert_fails(unstarted.count(), &["has ended"]);
    assert_eq!((db.data_files().len(), db.snapshot().unwrap().version().0), (0, 0));

    let tx = db.begin(Serializable).unwrap();
    append(&tx, "t", 1);
    tx.write("t").mode(Overwrite).save([pairs([(2, 0)])]).unwrap();
    append(&tx, "t", 3);
    tx.delete("t", col("id").eq(3)).unwrap();
    tx.commit().unwrap();
    assert_eq!((db.data_files().len(), read_pairs(db.scan("t"))), (1, vec![(2, 0)]));
}

#[test]
fn a_failed_statement_is_undone_and_the_transaction_goes_on() {
    for db in Scratch::both().map(stocked) {
        let tx = db.begin(ReadCommitted).unwrap();
        append(&tx, "t", 3);
        assert_fails(
            tx.update("t", [("n", col("n") * i64::MAX)], lit(true)),
            &["\"n\"", "overflow"],
        );
        assert_fails(tx.write("t").upsert_on(["id"]).save([pairs([(1, 1), (1, 2)])]), &["id = 1"]);
        assert_fails(tx.write("t").isolation(Serializable).save([numbers(0..1)]), &["cannot be"]);
        tx.commit().unwrap();
        assert_eq!(read_pairs(db.scan("t")), [(1, 10), (2, 20), (3, 0)]);
    }
}

#[test]
fn a_source_may_use_the_transaction_that_it_feeds() {
    let db = Scratch::new();
    let tx = db.begin(Serializable).unwrap();
    let inner = || tx.write("t").shards(2).save([numbers(0..2)]);
    tx.write("t").mode(Append).save(after(numbers(2..3), inner)).unwrap();
    tx.commit().unwrap();
    assert_eq!(sorted(read_numbers(db.scan("t"))), [0, 1, 2]);
}

#[test]
fn at_every_level_a_row_goes_once_and_a_replaced_set_takes_no_newcomer() {
    let add = |id| move |db: &Database| db.write("t").mode(Append).save([pairs([(id, 5)])]);
    let delete = |id| move |db: &Database| db.delete("t", col("id").eq(id));
    let overwrite = |db: &Database| db.write("t").mode(Overwrite).save([pairs([(7, 7)])]);
    for level in [Isolation::ReadUncommitted, ReadCommitted, RepeatableRead, Serializable] {
        let ours = |tx: &Transaction| tx.update("t", [("n", 0)], col("id").eq(2));
        assert_eq!(race(level, ours, delete(2)), Some(Conflict::RowGone(RowId(1))));
        assert_eq!(race(level, ours, delete(1)), None);
        assert_eq!(race(level, ours, overwrite), Some(Conflict::TableReplaced));
        assert_eq!(race(level, ours, |db| db.drop_table("t")), Some(Conflict::TableDropped));

        let upsert = |tx: &Transaction| tx.write("t").upsert_on(["id"]).save([pairs([(7, 0)])]);
        assert_eq!(race(level, upsert, add(7)), Some(Conflict::NewRow(RowId(2))));
        assert_eq!(race(level, upsert, add(8)), None);
        assert_eq!(race(level, upsert, overwrite), Some(Conflict::TableReplaced));

        let replace =
            |tx: &Transaction| tx.write("t").replace_where(col("id").gt(5)).save([pairs([(7, 0)])]);
        assert_eq!(race(level, replace, add(9)), Some(Conflict::NewRow(RowId(2))));
        assert_eq!(race(level, replace, add(5)), None);

        let plain = |tx: &Transaction| tx.write("t").mode(Append).save([pairs([(7, 0)])]);
        assert_eq!((race(level, plain, add(7)), race(level, plain, overwrite)), (None, None));
    }
}

#[test]
fn serializable_guards_exactly_what_was_read_or_found_absent() {
    let read = |tx: &Transaction| tx.scan("t").filter(col("n").gt(15)).count();
    let set = |id, n| move |db: &Database| db.update("t", [("n", n)], col("id").eq(id));
    assert_eq!(race(Serializable, read, set(2, 0)), Some(Conflict::ReadRowGone(RowId(1))));
    assert_eq!(race(Serializable, read, set(1, 16)), Some(Conflict::NewRow(RowId(2))));
    assert_eq!(race(Serializable, read, set(1, 15)), None);
    assert_eq!(race(RepeatableRead, read, set(2, 0)), None);

    let create = |db: &Database| db.write("u").save([numbers(0..1)]);
    let missed = |tx: &Transaction| Ok(tx.delete("u", lit(true)).unwrap_err());
    assert_eq!(race(Serializable, missed, create), Some(Conflict::TableCreated));
    let own = |tx: &Transaction| {
        tx.write("u").mode(Overwrite).save([numbers(0..1)]).and_then(|_| tx.drop_table("u"))
    };
    assert_eq!(race(Serializable, own, create), Some(Conflict::TableCreated));
    let skipped = |tx: &Transaction| tx.write("t").mode(Ignore).save([numbers(0..1)]);
    assert_eq!(race(Serializable, skipped, |db| db.drop_table("t")), Some(Conflict::TableDropped));
}

#[test]
fn what_a_failed_statement_gave_away_counts_as_read() {
    let failed =
        |tx: &Transaction| Ok(tx.delete("t", (col("n") + (i64::MAX - 15)).gt(0)).unwrap_err());
    assert!(race(Serializable, failed, |db| db.delete("t", col("id").eq(2))).is_some());
}

#[test]
fn a_write_that_its_table_refuses_has_read_that_table() {
    let words = || batch([("n", array(StringArray::from(vec!["owl"])))]);
    let csv = || [Input::reader("in.csv", "id,n\n3,owl\n".as_bytes())];
    let writes: [Write<bool>; 9] = [
        &|it| it.primary_key(["id"]).save([pairs([(3, 0)])]).is_err(),
        &|it| it.upsert().save([pairs([(3, 0)])]).is_err(),
        &|it| it.upsert_on(["wing"]).save([pairs([(3, 0)])]).is_err(),
        &|it| it.partition_mode(PartitionMode::Create).save([pairs([(3, 0)])]).is_err(),
        &|it| it.save([batch([("wing", ints([1]))])]).is_err(),
        &|it| it.save([words()]).is_err(),
        &|it| it.load(csv(), CopyOptions::new()).is_err(),
        &|it| it.load(csv(), CopyOptions::new().max_rejects(1)).unwrap().rejected == 1,
        &|it| it.upsert().start_job().is_err(),
    ];
    for (at, is_refused) in writes.into_iter().enumerate() {
        let ours = |tx: &Transaction| {
            assert!(is_refused(tx.write("t").mode(Append)), "write {at}");
            // A write that succeeds does not make up for it.
            tx.write("t").mode(Append).save([pairs([(4, 0)])])
        };
        let overwrite = |db: &Database| db.write("t").mode(Overwrite).save([pairs([(7, 7)])]);
        let alter = |db: &Database| db.alter("t").add_column("wing", DataType::Int64).run();
        let add = |db: &Database| db.write("t").mode(Append).save([pairs([(7, 7)])]);
        assert_eq!(race(Serializable, ours, overwrite), Some(Conflict::TableReplaced), "{at}");
        assert_eq!(race(Serializable, ours, alter), Some(Conflict::TableAltered), "{at}");
        assert_eq!(
            (race(Serializable, ours, add), race(RepeatableRead, ours, alter)),
            (None, None)
        );
    }
}

#[test]
fn a_widening_that_a_row_prevents_has_read_that_row() {
    let huge = || pairs([(3, (1 << 53) + 1)]);
    let halves = || batch([("n", array(Float64Array::from(vec![0.5])))]);
    let writes: [Write<Result<WriteResult>>; 3] =
        [&|it| it.save([halves()]), &|it| it.save([numbers(0..1), halves()]), &|it| {
            it.load([Input::reader("in.csv", "n\n0.5\n".as_bytes())], CopyOptions::new())
        }];
    for write in writes {
        for db in Scratch::both().map(stocked) {
            db.write("t").mode(Append).save([huge()]).unwrap();
            let tx = db.begin(Serializable).unwrap();
            assert_fails(write(tx.write("t").mode(Append).merge_schema(true)), &["cannot become"]);
            append(&tx, "audit", 0);
            db.delete("t", col("id").eq(3)).unwrap();
            let outcome = tx.commit();
            assert!(matches!(
                outcome,
                Err(Error::Conflict { cause: Conflict::ReadRowGone(_), .. })
            ));
        }
    }
}

#[test]
fn a_refused_merge_has_read_a_table_that_is_then_renamed() {
    let ours = |tx: &Transaction| {
        Ok(tx.write("t").merge(MergeOptions::new()).save([pairs([(3, 0)])]).unwrap_err())
    };
    let rename = |db: &Database| db.alter("t").rename_table("u").run();
    assert_eq!(race(Serializable, ours, rename), Some(Conflict::TableDropped));
}

#[test]
fn from_repeatable_read_up_an_overwrite_yields_to_rows_that_it_never_saw() {
    let overwrite = |tx: &Transaction| tx.write("t").mode(Overwrite).save([numbers(0..1)]);
    let add = |db: &Database| db.write("t").mode(Append).save([pairs([(7, 7)])]);
    assert_eq!(race(ReadCommitted, overwrite, add), None);
    assert_eq!(race(RepeatableRead, overwrite, add), Some(Conflict::RowsChanged));
    assert_eq!(race(RepeatableRead, overwrite, |db| db.flush("t")), None);

    let db = stocked(Scratch::new());
    let lone = db.write("t").mode(Overwrite).isolation(RepeatableRead);
    assert_fails(lone.save(after(numbers(0..1), || add(&db))), &["conflicts", "\"T\""]);
}

#[test]
fn its_appends_follow_a_table_that_is_laid_out_anew_if_they_fit() {
    for db in Scratch::both().map(stocked) {
        let tx = db.begin(Serializable).unwrap();
        append(&tx, "t", 3);
        db.write("t").mode(Overwrite).partition_by(["id"]).save([pairs([(9, 9)])]).unwrap();
        tx.commit().unwrap();
        assert_eq!(read_pairs(db.scan("t").filter(col("id").eq(3))), [(3, 0)]);
    }
    let plain = |tx: &Transaction| tx.write("t").mode(Append).save([pairs([(7, 0)])]);
    let narrow = |db: &Database| db.write("t").mode(Overwrite).save([numbers(0..1)]);
    assert!(matches!(race(ReadCommitted, plain, narrow), Some(Conflict::RowsDoNotFit(_))));
}

#[test]
fn many_small_statements_stay_within_the_inline_bound() {
    let db = Scratch::with(Database::options().inline_bytes(512));
    let tx = db.begin(Serializable).unwrap();
    for id in 0..100 {
        append(&tx, "t", id);
        tx.delete("t", col("id").eq(id - 1).and((col("id") % 2).eq(0))).unwrap();
    }
    assert!((1..10).contains(&db.data_files().len()));
    tx.commit().unwrap();
    assert_eq!(read_pairs(db.scan("t")), Vec::from_iter((1..100).step_by(2).map(|id| (id, 0))));
}

#[test]
fn at_level_none_batches_commit_on_their_own_and_an_error_says_how_many() {
    let db = Scratch::new();
    let write = |mode| db.write("t").mode(mode).isolation(Isolation::None);
    let source = |rows| [Ok(numbers(rows)), Err("the feed broke")];
    let error = write(Append).save(source(0..2500)).unwrap_err();
    assert!(matches!(error, Error::Partial { rows: 2000, .. }), "{error}");
    assert_eq!(read_numbers(db.scan("t")), Vec::from_iter(0..2000));

    assert_fails(write(Overwrite).save(source(0..2500)), &["the feed broke"]);
    assert_fails(write(Append).load_id("x").save(source(0..2500)), &["the feed broke"]);
    assert_eq!(db.snapshot().unwrap().version().0, 2);

    let text = Input::reader("text", "n\n1\n2\n3\n".as_bytes());
    let result = write(Append).batch_size(2).load([text], CopyOptions::new()).unwrap();
    assert_eq!((result.rows, result.version.0), (3, 4));
    let atomic = db.write("t").mode(Append).batch_size(1).save([numbers(0..9)]).unwrap();
    assert_eq!(atomic.version.0, 5);

    db.begin(Isolation::None).unwrap().delete("t", lit(true)).unwrap();
    assert_eq!(db.scan("t").count().unwrap(), 0);
}

#[test]
fn levels_parse_exactly_what_they_print() {
    let names = Vec::from_iter(Isolation::ALL.iter().map(Isolation::to_string));
    assert_eq!(
        names.join(" "),
        "NONE READ_UNCOMMITTED READ_COMMITTED REPEATABLE_READ SERIALIZABLE"
    );
    assert!(
        names.iter().map(|name| name.parse::<Isolation>().unwrap()).eq(Isolation::ALL.to_vec())
    );
    assert!("serializable".parse::<Isolation>().unwrap_err().to_string().contains("SERIALIZABLE"));
}

#[test]
fn at_level_none_a_write_that_replaces_rows_stays_atomic() {
    let db = Scratch::new();
    db.write("t").partition_by(["id"]).save([pairs([(1, 0)])]).unwrap();
    let write = || db.write("t").isolation(Isolation::None).batch_size(2);
    for write in [
        write().upsert_on(["n"]),
        write().replace_where(lit(true)),
        write().partition_mode(PartitionMode::CreateOrOverwrite),
    ] {
        let source = [Ok(pairs((0..9).map(|n| (1, n)))), Err("the feed broke")];
        assert!(matches!(write.save(source), Err(Error::Source(_))));
        assert_eq!(read_pairs(db.scan("t")), [(1, 0)]);
    }
}
