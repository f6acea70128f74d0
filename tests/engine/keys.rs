//! Primary keys: declaring one, reading by it, and enforcing it on every path.

use std::fs;
use std::sync::Arc;

use tablehold::arrow::array::{Float64Array, Int64Array, StringArray, record_batch};
use tablehold::{
    CopyOptions, Database, Error, Input, Isolation, Key, Keys, Notice, PartitionMode, Row,
    SaveMode, Scalar, TableOption, Version, Writer, col, lit, parse_schema,
};

use crate::support::*;

fn append(db: &Database) -> Writer<'_> {
    db.write("t").mode(SaveMode::Append)
}

fn csv(text: &'static str) -> [Input<'static>; 1] {
    [Input::reader("in.csv", text.as_bytes())]
}

#[test]
fn create_makes_an_empty_table_once() {
    let (db, schema) = (Scratch::new(), parse_schema("id int64, n int64").unwrap());
    let create = || db.create("t").schema(schema.clone()).primary_key(["ID"]);
    assert_eq!(create().sort_by(["n"]).shards(2).run().unwrap().version, Version(1));
    let table = db.reopen().snapshot().unwrap().table("t").unwrap();
    assert_eq!((table.primary_key(), table.sort_by()), (vec!["id".into()], vec!["n".into()]));
    assert_eq!((table.schema().field(0).is_nullable(), table.shard_rows()), (false, &[0, 0][..]));

    assert!(matches!(create().run(), Err(Error::TableExists(_))));
    let again = create().primary_key(["n"]).if_not_exists(true).run().unwrap();
    assert!(again.skipped && again.notices == [Notice::OptionIgnored(TableOption::PrimaryKey)]);
    assert_fails(db.create("u").run(), &["needs a schema"]);
    assert_fails(db.create("u").schema(schema.clone()).primary_key(["x"]).run(), &["no column"]);
    assert_fails(db.create("u").schema(schema).primary_key(["n", "n"]).run(), &["twice"]);
}

#[test]
fn a_repeated_key_is_refused_in_any_layout_and_changes_nothing() {
    let layouts: [fn(Writer) -> Writer; 4] =
        [|it| it, |it| it.partition_by(["n"]), |it| it.shards(3), |it| it.shard_by(["n"], 3)];
    for (db, layout) in layouts.into_iter().flat_map(|it| Scratch::both().map(|db| (db, it))) {
        let create = || layout(db.write("t").primary_key(["id"]));
        assert_duplicate(create().save([pairs([(1, 1), (2, 2)]), pairs([(1, 3)])]), 1);
        assert!(db.snapshot().unwrap().tables().is_empty() && db.indexes().is_empty());
        create().save([pairs([(1, 1), (2, 2), (3, 3)])]).unwrap();

        let files = (db.data_files(), db.indexes());
        assert_duplicate(append(&db).save([pairs([(4, 4), (2, 5)])]), 2);
        assert_duplicate(append(&db).upsert().save([pairs([(1, 4), (1, 5)])]), 1);
        assert_duplicate(append(&db).upsert_on(["n"]).save([pairs([(1, 2)])]), 1);
        assert_duplicate(append(&db).replace_where(col("n").eq(2)).save([pairs([(3, 2)])]), 3);
        assert_duplicate(append(&db).load(csv("id,n\n9,9\n3,9\n"), CopyOptions::new()), 3);
        assert_duplicate(db.update("t", [("id", 1)], col("id").eq(2)), 1);
        assert_duplicate(db.update("t", [("id", 7)], lit(true)), 7);
        assert_fails(db.update("t", [("id", Scalar::Null)], lit(true)), &["id", "null"]);
        let null = batch([("id", array(Int64Array::from(vec![None]))), ("n", ints([1]))]);
        assert_fails(append(&db).save([null]), &["id", "null"]);
        assert_eq!((db.data_files(), db.indexes()), files);
        assert_eq!(db.snapshot().unwrap().version(), Version(1));

        // A key is free as soon as its row is gone, even within one statement.
        db.update("t", [("id", col("id") + 1)], lit(true)).unwrap();
        append(&db).save([pairs([(1, 0)])]).unwrap();
        assert_eq!(read_pairs(db.reopen().scan("t")), [(1, 0), (2, 1), (3, 2), (4, 3)]);
    }
}

#[test]
fn overwriting_a_partition_frees_only_its_own_keys() {
    for db in Scratch::both() {
        db.write("t")
            .primary_key(["id"])
            .partition_by(["n"])
            .save([pairs([(1, 1), (2, 2)])])
            .unwrap();
        let overwrite = || db.write("t").partition_mode(PartitionMode::CreateOrOverwrite);
        assert_duplicate(overwrite().save([pairs([(2, 1)])]), 2);
        overwrite().save([pairs([(2, 1), (1, 2)])]).unwrap();
        assert_eq!([get(&db, 1), get(&db, 2)], [Some(2), Some(1)]);
    }
}

#[test]
fn an_append_cannot_pretend_to_a_key_and_an_overwrite_says_that_it_drops_one() {
    let db = Scratch::new();
    keyed(&db, [(1, 1)]);
    assert_fails(
        append(&db).primary_key(["n"]).save([pairs([(2, 1)])]),
        &["without the primary key n"],
    );
    let result = db.write("t").mode(SaveMode::Overwrite).save([pairs([(1, 1), (1, 1)])]).unwrap();
    assert_eq!(result.notices, [Notice::OptionReset(TableOption::PrimaryKey)]);
    assert_fails(append(&db).upsert().save([pairs([(2, 1)])]), &["no primary key"]);
    assert_fails(db.get::<Row>("t", 1), &["no primary key"]);
    assert_fails(db.delete_keys("t", [1]), &["no primary key"]);
}

#[test]
fn a_job_is_refused_if_its_tasks_share_a_key() {
    let db = Scratch::new();
    keyed(&db, [(1, 1)]);
    let remote = Database::options().remote(db.path()).unwrap();
    let run = |ids: [i64; 2]| {
        let job = append(&db).start_job().unwrap();
        let stage =
            |task: usize| remote.stage(&job.ticket().unwrap(), task, [pairs([(ids[task], 0)])]);
        let receipts = [stage(0).unwrap(), stage(1).unwrap()];
        job.commit(receipts)
    };
    assert_duplicate(run([2, 2]), 2);
    assert_duplicate(run([2, 1]), 1);
    assert!(db.data_files().is_empty());
    assert_eq!((run([2, 3]).unwrap().rows, get(&db, 3)), (2, Some(0)));
}

#[test]
fn at_the_level_none_the_batches_before_a_repeated_key_stay() {
    let db = Scratch::new();
    keyed(&db, [(0, 0)]);
    let writer = append(&db).isolation(Isolation::None).batch_size(2);
    let Err(Error::Partial { rows: 2, source, .. }) =
        writer.save([pairs([(1, 0), (2, 0), (3, 0), (1, 0)])])
    else {
        panic!("the second batch must fail");
    };
    assert_duplicate::<()>(Err(*source), 1);
}

#[test]
fn where_rejects_are_allowed_a_repeated_key_is_one() {
    for db in Scratch::both() {
        let (rejected, text) =
            (db.outside.path().join("rejected"), "id,n\n1,1\nx,y,z\n2,2\n1,3\n,4\n3,5\n");
        let options = CopyOptions::new().max_rejects(3).rejected_data(&rejected);
        let result = db.write("t").primary_key(["id"]).load(csv(text), options).unwrap();
        assert_eq!(fs::read_to_string(&rejected).unwrap(), "id,n\nx,y,z\n1,3\n,4\n");
        assert!(
            result.notices[1].to_string().ends_with("line 5: an earlier record has the key id = 1")
        );

        let mut copy = db.copy("COPY t FROM STDIN").unwrap();
        copy.add_stream("bad|0\n2|0\n4|0\n".as_bytes()).unwrap();
        copy.start().unwrap();
        assert_eq!(copy.rejects(), [1, 2]);
        copy.add_stream(Input::reader("more", "5|0\n4|1\n".as_bytes())).unwrap();
        assert_eq!((copy.finish().unwrap(), copy.rejects()), (2, vec![5]));

        let json = [Input::reader("in.jsonl", &b"{\"id\":1,\"n\":9}\n{\"id\":1}\n"[..])];
        let upserted = append(&db).upsert().load(json, CopyOptions::new().max_rejects(1)).unwrap();
        assert_eq!((upserted.rows, upserted.rejected, upserted.deleted), (1, 1, 1));
        let replacing = append(&db).replace_where(col("n").eq(0));
        assert_eq!(
            replacing
                .load(csv("id,n\n4,0\n3,0\n"), CopyOptions::new().max_rejects(1))
                .unwrap()
                .rejected,
            1
        );
        let too_many = append(&db).load(csv("id,n\n1,0\n2,0\n"), CopyOptions::new().max_rejects(1));
        assert_fails(too_many, &["line 3", "the table already has the key id = 2"]);
        assert_eq!(read_pairs(db.scan("t")), [(1, 9), (2, 2), (3, 5), (4, 0)]);
    }
}

#[test]
fn a_load_past_its_memory_still_finds_each_repeated_key() {
    const ROWS: i64 = 300_000;
    let db = Scratch::new();
    let create = || db.write("t").primary_key(["id"]).memory(16 << 20);
    assert_duplicate(create().save([pairs((0..ROWS).chain([7]).map(|id| (id, 0)))]), 7);

    let ids = (0..ROWS).chain((0..ROWS).step_by(1000));
    let text =
        ids.enumerate().fold("id,n\n".to_owned(), |text, (n, id)| text + &format!("{id},{n}\n"));
    let result = create()
        .load([Input::reader("in.csv", text.as_bytes())], CopyOptions::new().max_rejects(u64::MAX))
        .unwrap();
    assert_eq!((result.rows, result.rejected, get(&db, 5000)), (ROWS as u64, 300, Some(5000)));
    let upserted = append(&db)
        .upsert()
        .memory(16 << 20)
        .save([pairs((ROWS / 2..ROWS + 5).map(|id| (id, -1)))]);
    assert_eq!((upserted.unwrap().deleted, get(&db, ROWS - 1)), (ROWS as u64 / 2, Some(-1)));
}

#[test]
fn a_load_tells_the_keys_that_the_table_has_from_those_that_it_repeats() {
    const KEYS: i64 = 30_000;
    let db = Scratch::new();
    keyed(&db, (0..KEYS).step_by(3).map(|id| (id, -1)));
    let twice = (0..2).flat_map(|round| (0..KEYS).map(move |id| format!("{id},{round}\n")));
    let text = "id,n\n".to_owned() + &String::from_iter(twice);
    let reasons = db.outside.path().join("reasons");
    let options = CopyOptions::new().max_rejects(u64::MAX).exceptions(&reasons);
    append(&db).load([Input::reader("in.csv", text.as_bytes())], options).unwrap();

    let reasons = fs::read_to_string(reasons).unwrap();
    let count = |reason| reasons.matches(reason).count();
    assert_eq!((count("the table already has"), count("an earlier record has")), (20_000, 20_000));
    let expected = (0..KEYS).map(|id| (id, if id % 3 == 0 { -1 } else { 0 }));
    assert_eq!(read_pairs(db.scan("t")), Vec::from_iter(expected));
}

#[test]
fn alter_gives_a_key_only_to_rows_that_keep_it() {
    for db in Scratch::both() {
        db.write("t").partition_by(["n"]).save([pairs([(1, 1), (2, 2), (1, 3)])]).unwrap();
        let key = || db.alter("t").primary_key(["id"]).run();
        assert_duplicate(key(), 1);
        db.update("t", [("id", Scalar::Null)], col("n").eq(3)).unwrap();
        assert_fails(key(), &["id", "null"]);
        let added = db.alter("t").add_column("x", tablehold::arrow::schema::DataType::Int64);
        assert_fails(added.primary_key(["x"]).run(), &["x", "null"]);
        db.delete("t", col("n").eq(3)).unwrap();
        key().unwrap();

        assert_duplicate(append(&db.reopen()).save([pairs([(2, 0)])]), 2);
        assert_fails(db.alter("t").drop_column("id").run(), &["primary key"]);
        db.alter("t").rename_column("id", "ring").run().unwrap();
        assert_eq!(get(&db, 2), Some(2));
        db.alter("t").rename_column("ring", "id").primary_key(Vec::<String>::new()).run().unwrap();
        append(&db).save([pairs([(2, 0)])]).unwrap();
    }
}

#[test]
fn a_restore_keeps_the_key() {
    for db in Scratch::both() {
        db.write("t").save([pairs([(1, 1), (1, 2), (2, 3)])]).unwrap();
        db.delete("t", col("n").eq(2)).unwrap();
        db.alter("t").primary_key(["id"]).run().unwrap();
        db.delete_keys("t", [1]).unwrap();
        assert_duplicate(db.restore("t", Version(1)), 1);
        db.restore("t", Version(2)).unwrap();
        assert_duplicate(append(&db.reopen()).save([pairs([(1, 0)])]), 1);

        db.drop_table("t").unwrap();
        db.restore("t", Version(4)).unwrap();
        assert_eq!([get(&db, 1), get(&db, 2)], [None, Some(3)]);
    }
}

#[test]
fn gets_see_the_version_that_they_are_asked_of() {
    for db in Scratch::both() {
        keyed(&db, [(1, 1), (2, 2), (3, 3)]);
        let (before, tx) = (db.snapshot().unwrap(), db.begin(Isolation::RepeatableRead).unwrap());
        tx.write("t").upsert().save([pairs([(1, 10), (4, 40)])]).unwrap();
        assert_eq!(tx.delete_keys("t", [2, 2, 4, 9]).unwrap().deleted, 2);
        let keys = [3, 2, 1, 4, 3];
        assert_eq!(tx.get_many::<(i64, i64)>("t", keys).unwrap(), [(3, 3), (1, 10), (3, 3)]);
        assert_eq!(get(&db, 1), Some(1));
        tx.commit().unwrap();
        db.compact("t").run().unwrap();

        assert_eq!(db.get_batch("t", keys).unwrap().column(1), &ints([3, 10, 3]));
        let frame =
            Keys::of_batches([
                record_batch!(("x", Utf8, ["a", "b"]), ("ID", Int32, [2, 1])).unwrap()
            ]);
        assert_eq!(before.get_batch("t", frame).unwrap().column(1), &ints([2, 1]));
        assert_eq!(db.snapshot_at(Version(1)).unwrap().get("t", 2).unwrap(), Some((2, 2)));
        assert!(matches!(db.get::<Row>("u", 1), Err(Error::NoSuchTable(_))));
    }
}

#[test]
fn a_key_of_any_flat_type_is_found_by_its_value_or_its_text() {
    let columns = [
        ("bool", "true"),
        ("int8", "-128"),
        ("uint64", "18446744073709551615"),
        ("float32", "0.1"),
        ("decimal(30,2)", "12.50"),
        ("string", "é"),
        ("binary", "\\x00ff"),
        ("date", "1969-12-31"),
        ("time", "23:59:59.5"),
        ("timestamp", "2026-03-04 10:00:00"),
        ("timestamptz", "2026-03-04T10:00:00+01:00"),
    ];
    let schema = Vec::from_iter((0..).zip(columns).map(|(at, (kind, _))| format!("c{at} {kind}")));
    let texts = columns.map(|(_, text)| text);
    for db in Scratch::both() {
        let names = (0..columns.len()).rev().map(|at| format!("c{at}"));
        db.create("t")
            .schema(parse_schema(&schema.join(", ")).unwrap())
            .primary_key(names)
            .run()
            .unwrap();
        let line = texts.join(",");
        let load = || {
            append(&db).load([Input::reader("", line.as_bytes())], CopyOptions::new().header(false))
        };
        load().unwrap();
        assert_fails(load(), &["two rows", "c5 = \"é\""]);

        let row: Row = db.get("t", Key::from_iter(texts.into_iter().rev())).unwrap().unwrap();
        assert_eq!(row.to_batch(), read(db.scan("t")));
        let values = (0..columns.len()).rev().map(|at| row.value(&format!("C{at}")).unwrap());
        assert!(db.get::<Row>("t", Key::from_iter(values)).unwrap().is_some());
        assert_fails(db.get::<Row>("t", (1, 2)), &["this one has 2"]);
    }
}

#[test]
fn keys_are_equal_as_in_sql_and_their_columns_do_not_run_together() {
    for db in Scratch::both() {
        let floats =
            |values: &[f64]| batch([("id", Arc::new(Float64Array::from(values.to_vec())))]);
        db.write("f").primary_key(["id"]).save([floats(&[0.0, f64::NAN])]).unwrap();
        for value in [-0.0, -f64::NAN] {
            assert_fails(
                db.write("f").mode(SaveMode::Append).save([floats(&[value])]),
                &["two rows"],
            );
        }
        let texts = |values: [&str; 2]| array(StringArray::from(values.to_vec()));
        db.write("s")
            .primary_key(["a", "b"])
            .save([batch([("a", texts(["ab", "a"])), ("b", texts(["", "b"]))])])
            .unwrap();
        assert_eq!(db.get("s", ("a", "b")).unwrap(), Some(("a".to_owned(), "b".to_owned())));

        keyed(&db, [(1, 1)]);
        for absent in [Scalar::Null, 1.5.into(), u64::MAX.into()] {
            assert!(db.get::<Row>("t", absent).unwrap().is_none());
        }
        assert_fails(db.get::<Row>("t", "one"), &["int64", "\"one\""]);
    }
}

#[test]
fn a_filter_on_the_key_asks_the_index_and_gives_the_rows_of_a_scan() {
    let db = Scratch::new();
    db.write("t")
        .primary_key(["id"])
        .shards(4)
        .public_row_id(true)
        .save([pairs((0..40_000).map(|id| (id * 7 % 40_000, id)))])
        .unwrap();
    append(&db).upsert().save([pairs([(5, -5), (40_000, 0)])]).unwrap();
    db.delete("t", col("id").eq(6)).unwrap();
    for filter in [
        "id = 9",
        "id in (5, 6, 9, 9, 39999, 40000, -1) and n >= 0",
        "id = 5 or id = '70'",
        "id is null",
    ] {
        let scan = db.scan("t").filter(filter.parse().unwrap());
        assert_eq!(read(scan.clone()), read(scan.clone().prune(false)), "{filter}");
        assert!(scan.clone().run().unwrap().pruning().files_by_key >= 2, "{filter}");

        let part = scan.clone().split(1).unwrap().remove(0);
        let remote = Database::options().remote(db.path()).unwrap().scan(&part.ticket().unwrap());
        assert_eq!(read(remote.unwrap().filter(filter.parse().unwrap())), read(scan), "{filter}");
    }
    assert_eq!(
        db.update("t", [("n", col("n") * 2)], "id in (5, 6, 7)".parse().unwrap()).unwrap().rows,
        2
    );
    let row: Row = db.get("t", 5).unwrap().unwrap();
    assert_eq!(row.to_batch(), read(db.scan("t").filter(col("n").eq(-10))));
}

#[test]
fn a_restore_past_an_overwrite_says_that_the_key_is_gone() {
    let db = Scratch::new();
    let first = db.write("t").save([pairs([(1, 1), (1, 2)])]).unwrap().version;
    db.write("t").mode(SaveMode::Overwrite).primary_key(["id"]).save([pairs([])]).unwrap();
    assert_eq!(db.restore("t", first).unwrap().notices, [tablehold::Notice::KeyNotRestored]);
}

#[test]
fn a_result_tells_inserted_rows_from_updated_ones() {
    for db in Scratch::both() {
        keyed(&db, [(1, 1)]);
        let counts = |it: tablehold::Result<tablehold::WriteResult>| {
            it.map(|it| (it.inserted, it.updated)).unwrap()
        };
        assert_eq!(counts(db.write("t").mode(SaveMode::Append).save([pairs([(2, 2)])])), (1, 0));
        assert_eq!(counts(db.write("t").upsert().save([pairs([(2, 0), (3, 3), (4, 4)])])), (2, 1));
        assert_eq!(counts(db.update("t", [("n", 9)], col("id").gt(2))), (0, 2));
    }
}
