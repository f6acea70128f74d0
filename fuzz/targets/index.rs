//! A keyed table whose index file or data file has been changed. A look-up must give the right row,
//! or for a data file an error, and a repeated key must never get in.

#![no_main]

use tablehold::arrow::array::record_batch;
use tablehold::{Database, Error, OpenOptions, SaveMode};
use tablehold_sim::Disk;

const KEYS: i64 = 600;

/// Whether to change the data file, where, and how.
type Edit = (bool, u16, Change);

#[derive(arbitrary::Arbitrary, Debug)]
enum Change {
    Overwrite(Vec<u8>),
    CopyFrom(u16, u16),
    Cut,
}

fn options(disk: &Disk) -> OpenOptions {
    Database::options().file_system(disk.process()).inline_bytes(0)
}

fn append(db: &Database, keys: Vec<i64>) -> tablehold::Result<()> {
    let rows = record_batch!(("id", Int64, keys.clone()), ("n", Int64, keys));
    db.write("t").mode(SaveMode::Append).primary_key(["id"]).save([rows]).map(drop)
}

fn sample() -> Disk {
    let disk = Disk::new(0);
    append(&options(&disk).open("/db").expect("it opens"), (0..KEYS).collect()).expect("it loads");
    disk
}

libfuzzer_sys::fuzz_target!(|input: (Vec<Edit>, u16)| {
    thread_local!(static SAMPLE: Disk = sample());
    let (disk, (edits, key)) = (SAMPLE.with(|sample| sample.copy(0)), input);
    for (is_data, at, change) in &edits {
        let ending = if *is_data { "parquet" } else { "index" };
        let path =
            disk.files().into_iter().find(|it| it.extension().is_some_and(|it| it == ending));
        let edit = |bytes: &mut Vec<u8>| {
            let at = usize::from(*at) % (bytes.len() + 1);
            let new = match change {
                Change::Overwrite(new) => new.clone(),
                Change::CopyFrom(from, length) => {
                    bytes.iter().copied().skip((*from).into()).take((*length).into()).collect()
                }
                Change::Cut => return bytes.truncate(at),
            };
            bytes[at..].iter_mut().zip(new).for_each(|(old, new)| *old = new);
        };
        disk.damage(path.expect("the sample has both"), edit).expect("it exists");
    }

    let (key, may_fail) = (i64::from(key) % (2 * KEYS), edits.iter().any(|(is_data, ..)| *is_data));
    options(&disk).verify("/db").expect("damage is no error");
    let db = options(&disk).open("/db").expect("the log is sound");
    match db.get("t", key) {
        Err(Error::Damaged(_)) if may_fail => {}
        found => assert_eq!(found.expect("the rows are sound"), (key < KEYS).then_some((key, key))),
    }
    match append(&db, vec![key]) {
        Err(Error::Damaged(_)) if may_fail => {}
        Err(Error::DuplicateKey { .. }) if key < KEYS => {}
        outcome => assert!(outcome.is_ok() && key >= KEYS, "{outcome:?}"),
    }
});
