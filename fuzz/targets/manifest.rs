//! Commit and checkpoint records. Whatever catalog they lead to must be usable and savable.
//!
//! The input is a series of records, each after a byte for its kind and a byte for its length.

#![no_main]

use tablehold_manifest::{Catalog, Commit, Content, KeyList, PackedRows};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (mut catalog, mut rest) = (Catalog::default(), input);
    while let [kind, length, after @ ..] = rest {
        let record;
        (record, rest) = after.split_at_checked((*length).into()).unwrap_or((after, &[]));
        let mut next = catalog.clone();
        let outcome = match kind % 2 {
            0 => next.load(record),
            _ => Commit::decode(record).and_then(|commit| {
                assert_eq!(Commit::decode(&commit.encode()).expect("it was just encoded"), commit);
                next.apply(&commit)
            }),
        };
        if outcome.is_ok() {
            catalog = next;
        }
    }

    let mut restored = Catalog::default();
    catalog.save().for_each(|record| restored.load(&record).expect("it was just saved"));
    assert_eq!(restored, catalog);
    for table in catalog.tables() {
        let definition = table.definition();
        drop((definition.schema(), definition.partition_names(), definition.shard_names()));
        assert_eq!(table.buckets().map(|(_, bucket)| bucket.rows()).sum::<u64>(), table.rows());
        for (hash, row) in table.inline_rows_with_hashes() {
            let mut key = KeyList::default();
            row.values.put_key(definition, &mut key).expect("it was read when it was added");
            assert_eq!(key.get(0).hash(), hash);
        }
        let all: Vec<_> = definition.columns.iter().map(|column| column.id).collect();
        for (place, bucket) in table.buckets() {
            place.partition.iter().for_each(|value| drop(value.to_string()));
            bucket.pieces().for_each(|piece| match &piece.content {
                Content::File(file) => drop(file.statistics.unpack()),
                Content::Inline(rows) => {
                    drop(PackedRows::unpack([rows].into_iter(), &definition.columns, &all))
                }
            });
        }
    }
});
