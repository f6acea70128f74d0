use std::collections::BTreeMap;
use std::sync::Arc;

use tablehold_vfs::{Folder, OpenMode, RealDisk, Result};

use crate::{Entry, EntrySorter, IndexFile, IndexWriter, read_label};

const ID: u128 = 7 << 70 | 9;

fn scratch() -> (tempfile::TempDir, Folder) {
    let outside = tempfile::tempdir().unwrap();
    let folder = Folder::new(Arc::new(RealDisk), outside.path());
    (outside, folder)
}

fn write(folder: &Folder, entries: &[Entry], capacity: u64) -> IndexFile {
    let file = folder.open("index", OpenMode::CreateNew).unwrap();
    let (mut writer, mut sorted) = (IndexWriter::new(file, ID, capacity), entries.to_vec());
    sorted.sort();
    sorted.into_iter().try_for_each(|entry| writer.push(entry)).unwrap();
    writer.finish(b"label").unwrap()
}

fn find(index: &IndexFile, hash: u64) -> Result<Vec<u64>> {
    let mut values = Vec::new();
    index.layout.find(hash, |number| index.block(number), |value| values.push(value))?;
    Ok(values)
}

fn random_entries(count: u64) -> Vec<Entry> {
    let mut random = fastrand::Rng::with_seed(count);
    (0..count).map(|value| Entry { hash: random.u64(..), value }).collect()
}

#[test]
fn a_look_up_finds_exactly_the_entries_of_its_hash() {
    // Repeats and a low capacity make homes overflow, at both ends of the file too.
    for (count, repeats, capacity) in [(0, 0, 0), (1, 1, 1), (5000, 700, 5000), (3000, 255, 10)] {
        let (_outside, folder) = scratch();
        let mut entries = random_entries(count);
        for hash in [0, 1 << 63, u64::MAX] {
            entries.extend((0..repeats).map(|value| Entry { hash, value }));
        }
        let index = write(&folder, &entries, capacity);
        assert_eq!(read_label(&index.file, ID).unwrap(), (index.layout, b"label".to_vec()));

        let mut model = BTreeMap::<_, Vec<_>>::new();
        for Entry { hash, value } in &entries {
            model.entry(*hash).or_default().push(*value);
            model.entry(hash ^ 1 << 40).or_default();
        }
        for (hash, values) in model {
            assert_eq!(find(&index, hash).unwrap(), values);
        }
        let mut verified = Vec::new();
        index.verify(|entry| verified.push(entry)).unwrap();
        entries.sort();
        assert_eq!(verified, entries);
    }
}

#[test]
fn the_filter_answers_for_nearly_all_absent_hashes() {
    let (_outside, folder) = scratch();
    let (index, mut reads) = (write(&folder, &random_entries(20_000), 20_000), 0);
    for Entry { hash, .. } in random_entries(10_000) {
        let block = |number| {
            reads += 1;
            index.block(number)
        };
        index.layout.find(hash, block, |_| panic!("it is absent")).unwrap();
    }
    assert!((10_000..10_100).contains(&reads), "{reads}");
}

#[test]
fn a_look_up_of_sorted_hashes_fetches_each_block_of_the_filter_once() {
    let (_outside, folder) = scratch();
    let entries = random_entries(20_000);
    let index = write(&folder, &entries, 20_000);
    let mut present = Vec::from_iter(entries.into_iter().step_by(500));
    let mut hashes = Vec::from_iter(present.iter().chain(&random_entries(5000)).map(|it| it.hash));
    present.sort();
    hashes.sort_unstable();

    let (mut fetched, mut found) = (Vec::new(), Vec::new());
    let block = |number| {
        fetched.push(number);
        index.block(number)
    };
    index.layout.find_all(&hashes, block, |entry| found.push(entry)).unwrap();
    fetched.retain(|number| *number < index.layout.filter_blocks);
    assert_eq!((found, fetched), (present, Vec::from_iter(0..index.layout.filter_blocks)));
}

#[test]
fn every_changed_byte_is_found_and_gives_no_wrong_answer() {
    let (_outside, folder) = scratch();
    let entries = random_entries(300);
    let index = write(&folder, &entries, 300);
    for offset in (0..index.file.size().unwrap())
        .filter(|at| at % 61 == 0 || at % 4096 > 4080 || *at >= 3 * 4096)
    {
        let byte = index.file.read_vec(offset, 1).unwrap()[0];
        index.file.write_at(&[byte ^ 1 << (offset % 8)], offset).unwrap();
        assert!(read_label(&index.file, ID).is_err() || index.verify(drop).is_err(), "{offset}");
        for entry in entries.iter().step_by(40) {
            assert!(find(&index, entry.hash).iter().all(|found| *found == [entry.value]));
        }
        index.file.write_at(&[byte], offset).unwrap();
    }
}

#[test]
fn a_block_in_the_wrong_place_or_file_is_damage() {
    let (_outside, folder) = scratch();
    let index = write(&folder, &random_entries(1000), 1000);
    assert!(read_label(&index.file, ID + 1).is_err());
    assert!(crate::Block::read(&index.file, ID + 1, 1).is_err());
    index.file.write_at(&index.file.read_vec(4096, 4096).unwrap(), 2 * 4096).unwrap();
    assert!(index.block(1).is_ok() && index.block(2).is_err());
}

#[test]
fn the_sorter_gives_every_entry_in_order_with_few_open_files() {
    let (_outside, folder) = scratch();
    let (mut sorter, mut entries) = (EntrySorter::new(folder.clone(), 160), random_entries(4000));
    for entry in &entries {
        sorter.push(*entry).unwrap();
        assert!(sorter.spilled().count() < 3 * 16);
    }
    assert!(sorter.spilled().count() > 1 && folder.list().unwrap().is_empty());
    let mut sorted = Vec::new();
    let take = |entry| -> Result<()> {
        sorted.push(entry);
        Ok(())
    };
    sorter.finish(take).unwrap();
    entries.sort();
    assert_eq!(sorted, entries);
}

#[test]
fn a_hash_that_many_entries_share_costs_the_others_few_blocks() {
    let (_outside, folder) = scratch();
    let others = random_entries(500);
    let shared = (0..100_000).map(|value| Entry { hash: 0, value });
    let index = write(&folder, &Vec::from_iter(shared.chain(others.clone())), 100_500);
    for Entry { hash, value } in others {
        let (mut blocks, mut values) = (0, Vec::new());
        let block = |number| {
            blocks += 1;
            index.block(number)
        };
        index.layout.find(hash, block, |it| values.push(it)).unwrap();
        assert!(values == [value] && blocks < 30, "{values:?} in {blocks} blocks");
    }
}
