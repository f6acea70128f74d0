//! Jobs and split scans, whose work is done by processes that do not open the database.

use std::fs;
use std::ops::Range;
use std::time::Duration;

use tablehold::SaveMode::{Append, Ignore, Overwrite};
use tablehold::{Database, Error, Isolation, Job, Remote, ShardId, Writer, col};
use tablehold_sim::Disk;

use crate::support::*;

fn remote(db: &Database) -> Remote {
    Database::options().remote(db.path()).unwrap()
}

fn start(writer: Writer) -> Job {
    writer.schema(numbers(0..0).schema()).start_job().unwrap()
}

fn stage(db: &Database, job: &Job, task: usize, rows: Range<i64>) -> Vec<u8> {
    remote(db).stage(&job.ticket().unwrap(), task, [numbers(rows)]).unwrap()
}

fn vacuum(db: &Database) -> usize {
    db.vacuum().retain(Duration::ZERO).run().unwrap().files.len()
}

#[test]
fn a_job_commits_one_attempt_of_each_task_and_vacuum_takes_the_others() {
    let db = Scratch::new();
    let job = start(db.write("t"));
    let attempts = [(0, 0..3), (1, 3..3), (2, 3..100_000), (2, 3..100_000)];
    let receipts = attempts.map(|(task, rows)| stage(&db, &job, task, rows));
    assert!(matches!(db.scan("t").count(), Err(Error::NoSuchTable(_))));
    assert_eq!(vacuum(&db), 0);

    let result = job.commit(&receipts[..3]).unwrap();
    assert_eq!((result.rows, result.version.0, vacuum(&db)), (100_000, 1, 1));
    assert_eq!(read_numbers(db.scan("t")), Vec::from_iter(0..100_000));
}

#[test]
fn a_job_follows_its_save_mode() {
    let db = Scratch::new();
    let (racer, loser) = (start(db.write("t").mode(Append)), start(db.write("t")));
    let receipts = [stage(&db, &racer, 0, 5..7), stage(&db, &loser, 0, 7..9)];
    db.write("t").shard_by(["n"], 2).save([numbers(0..2)]).unwrap();
    assert!(matches!(loser.commit([&receipts[1]]), Err(Error::TableExists(_))));
    racer.commit([&receipts[0]]).unwrap();
    assert_eq!((sorted(read_numbers(db.scan("t"))), vacuum(&db)), (vec![0, 1, 5, 6], 0));

    assert!(matches!(db.write("t").start_job(), Err(Error::TableExists(_))));
    let (ignored, none) = (start(db.write("t").mode(Ignore)), Vec::<Vec<u8>>::new());
    assert!(ignored.ticket().is_none() && ignored.commit(&none).unwrap().skipped);
    start(db.write("t").mode(Overwrite)).commit(&none).unwrap();
    assert_eq!(db.scan("t").count().unwrap(), 0);
}

#[test]
fn a_job_refuses_a_receipt_that_is_repeated_foreign_cut_or_without_its_file() {
    let (db, other) = (Scratch::new(), Scratch::new());
    let job = || start(db.write("t").mode(Append));
    let first = job();
    let (ticket, receipt) = (first.ticket().unwrap(), stage(&db, &first, 4, 0..1));
    assert_fails(remote(&other).stage(&ticket, 0, [numbers(0..1)]), &["the same folder"]);
    assert_fails(remote(&db).scan(&ticket), &["not a scan's ticket"]);
    assert_fails(job().commit([&receipt]), &["task 4 was of another job"]);
    assert_fails(job().commit([&receipt[1..]]), &["not a task's receipt"]);
    assert_fails(first.commit([&receipt, &receipt]), &["two receipts of task 4"]);

    let last = job();
    let receipt = stage(&db, &last, 0, 0..1);
    let [file] = &db.data_files()[..] else { panic!("a failed job left its files") };
    fs::remove_file(file).unwrap();
    assert_fails(last.commit([receipt]), &["missing"]);
    assert_eq!(db.snapshot().unwrap().version().0, 0);
}

#[test]
fn small_tasks_balance_and_unbalanced_ones_keep_to_their_shards() {
    let db = Scratch::new();
    let rows = |writer: Writer, tasks: &[(usize, i64)]| {
        let job = start(writer.mode(Overwrite).shards(3));
        let receipts = Vec::from_iter(tasks.iter().map(|(task, n)| stage(&db, &job, *task, 0..*n)));
        job.commit(receipts).unwrap();
        db.snapshot().unwrap().table("t").unwrap().shard_rows().to_vec()
    };
    assert_eq!(rows(db.write("t"), &[(0, 1), (1, 1), (2, 1), (3, 30)]), [11, 11, 11]);
    assert_eq!(rows(db.write("t").autobalance(false), &[(0, 5), (2, 7), (3, 1)]), [6, 0, 7]);
    assert_eq!(rows(db.write("t").shard(ShardId(1)), &[(0, 5), (2, 7)]), [0, 12, 0]);
}

#[test]
fn a_job_survives_a_power_cut_and_its_workers_need_only_the_format_file() {
    for seed in 0..20 {
        let disk = Disk::new(seed);
        let options = || Database::options().file_system(disk.process());
        let job = start(options().open("/db").unwrap().write("t").partition_by(["n"]));
        let worker = options().remote("/db").unwrap();
        let receipt = worker.stage(&job.ticket().unwrap(), 0, [numbers(0..3)]).unwrap();
        job.commit([receipt]).unwrap();
        disk.cut_power();
        assert_eq!(read_numbers(options().open("/db").unwrap().scan("t")), [0, 1, 2]);
    }

    let db = Scratch::new();
    let (job, mount) = (start(db.write("t")), db.outside.path().join("mount/_tablehold"));
    fs::create_dir_all(&mount).unwrap();
    fs::copy(db.path().join("_tablehold/format"), mount.join("format")).unwrap();
    let worker = Database::options().remote(mount.parent().unwrap()).unwrap();
    worker.stage(&job.ticket().unwrap(), 0, [numbers(0..3)]).unwrap();
    assert_eq!(files_under(&mount), [mount.join("format")]);
}

#[test]
fn the_parts_of_a_split_give_each_row_once_and_in_order_here_and_by_ticket() {
    let db = Scratch::new();
    db.write("t").memory(16 << 20).save([numbers(0..1_000_000)]).unwrap();
    db.write("t").mode(Append).save([numbers(1_000_000..1_000_010)]).unwrap();
    db.write("t").mode(Append).save([numbers(1_000_010..1_100_000)]).unwrap();
    db.delete("t", (col("n") % 1000).eq(5)).unwrap();
    let wanted = col("n").gt(17);
    let expected = read_numbers(db.scan("t").filter(wanted.clone()));
    let splits =
        [0, 1, 3, 1000].map(|most| db.scan("t").filter(wanted.clone()).split(most).unwrap());
    db.drop_table("t").unwrap();
    assert_eq!((vacuum(&db), splits.each_ref().map(Vec::len)), (0, [1, 1, 3, 8]));

    for parts in splits {
        let here = Vec::from_iter(parts.iter().cloned().map(read_numbers));
        let there = parts.iter().map(|part| remote(&db).scan(&part.ticket().unwrap()).unwrap());
        assert!(there.map(|scan| read_numbers(scan.filter(wanted.clone()))).eq(here.clone()));
        assert!(here.concat() == expected);
        assert!(here.len() == 1 || here[0].len() < 900_000, "the large file is not shared");
        assert_fails(
            remote(&db).scan(&parts[0].ticket().unwrap()).unwrap().run(),
            &["filter again"],
        );
        let again = parts.into_iter().flat_map(|part| part.split(2).unwrap());
        assert_eq!(again.map(|part| part.count().unwrap()).sum::<u64>(), expected.len() as u64);
    }
    assert_eq!(vacuum(&db), 2);
}

#[test]
fn a_ticket_keeps_its_columns_and_limit() {
    let db = Scratch::new();
    db.write("t").save([pairs([(1, 10), (2, 20)])]).unwrap();
    let parts = db.scan("t").columns(["n"]).limit(1).split(1).unwrap();
    assert_eq!(read(remote(&db).scan(&parts[0].ticket().unwrap()).unwrap()), numbers(10..11));
}

#[test]
fn a_split_has_one_part_of_no_rows_and_no_ticket_for_uncommitted_ones() {
    let db = Scratch::new();
    db.write("t").save([numbers(0..0)]).unwrap();
    let [part] = &db.scan("t").split(4).unwrap()[..] else { panic!() };
    assert_eq!(read(remote(&db).scan(&part.ticket().unwrap()).unwrap()), numbers(0..0));
    assert_fails(db.scan("t").columns(["x"]).split(4), &["\"x\""]);
    assert_fails(db.scan("t").ticket(), &["split"]);

    let tx = db.begin(Isolation::Serializable).unwrap();
    tx.write("t").mode(Append).save([numbers(0..1)]).unwrap();
    assert_fails(tx.scan("t").split(1).unwrap()[0].ticket(), &["uncommitted"]);
}

#[test]
fn a_job_that_adds_rows_has_not_read_its_table_but_an_empty_one_has() {
    for tasks in [1, 0] {
        let db = Scratch::new();
        db.write("t").save([numbers(0..1)]).unwrap();
        let tx = db.begin(Isolation::Serializable).unwrap();
        let job = start(tx.write("t").mode(Append));
        let receipts = Vec::from_iter((0..tasks).map(|task| stage(&db, &job, task, 2..3)));
        job.commit(receipts).unwrap();
        tx.write("audit").save([numbers(0..1)]).unwrap();

        db.write("t").mode(Overwrite).save([numbers(1..2)]).unwrap();
        if tasks == 0 {
            assert_fails(tx.commit(), &["conflicts", "overwritten"]);
        } else {
            tx.commit().unwrap();
            assert_eq!(read_numbers(db.scan("t")), [1, 2]);
        }
    }
}
