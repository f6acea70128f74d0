//! The log on the real disk, with damage made by hand. Crashes are the simulated disk's job.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tablehold_vfs::{self as vfs, Folder, RealDisk};

use crate::position::LogPosition;
use crate::{Access, Error, Follower, Log, LogId, Options, Result, State};

const BLOCK: usize = 4096;
const ID: LogId = LogId(7);

#[derive(Clone, Debug, Default)]
struct Words(Vec<String>);

impl State for Words {
    type Error = std::string::FromUtf8Error;

    fn apply(&mut self, record: &[u8]) -> Result<(), Self::Error> {
        self.0.push(String::from_utf8(record.to_vec())?);
        Ok(())
    }

    fn save(&self) -> impl Iterator<Item = Vec<u8>> {
        self.0.iter().map(|word| word.clone().into_bytes())
    }

    fn load(&mut self, record: &[u8]) -> Result<(), Self::Error> {
        self.apply(record)
    }
}

/// A log whose segments hold seven frames of one block.
struct Fixture {
    dir: tempfile::TempDir,
    options: Options,
}

impl Fixture {
    fn with(words: &[&str]) -> Fixture {
        let options = Options {
            segment_bytes: 8 * BLOCK as u64,
            checkpoint_bytes: 4 * BLOCK as u64,
            history_file_bytes: 2 * BLOCK as u64,
            lock_timeout: Duration::from_millis(20),
        };
        let fixture = Fixture { dir: tempfile::tempdir().unwrap(), options };
        Log::create(&fixture.root(), ID, &fixture.options, &Words::default(), 0).unwrap();
        append(&fixture.open().unwrap(), words);
        fixture
    }

    fn root(&self) -> Folder {
        Folder::new(Arc::new(RealDisk), self.dir.path())
    }

    fn open(&self) -> Result<Log> {
        Log::open(&self.root(), ID, self.options.clone(), Access::ReadWrite)
    }

    fn open_read_only(&self) -> Result<Log> {
        Log::open(&self.root(), ID, self.options.clone(), Access::ReadOnly)
    }

    fn words(&self) -> Result<Vec<String>> {
        Ok(Follower::<Words>::start(&self.open()?)?.state().0.clone())
    }

    fn segment(&self, index: usize) -> PathBuf {
        self.dir.path().join(format!("log/{:016x}.wal", index * 8 * BLOCK))
    }

    fn edit(&self, index: usize, change: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = fs::read(self.segment(index)).unwrap();
        change(&mut bytes);
        fs::write(self.segment(index), bytes).unwrap();
    }

    /// Empties the head, as a power cut before any clean close can.
    fn lose_head(&self) {
        self.set_head(b"");
    }

    fn head(&self) -> Vec<u8> {
        fs::read(self.dir.path().join("head")).unwrap()
    }

    fn set_head(&self, bytes: &[u8]) {
        fs::write(self.dir.path().join("head"), bytes).unwrap();
        fs::write(self.dir.path().join("witness"), b"").unwrap();
    }

    fn assert_damaged_at(&self, expected_path: PathBuf, expected_offset: usize) {
        match self.words() {
            Err(Error::File(vfs::Error::Damaged { path, offset, .. })) => {
                assert_eq!((path, offset as usize), (expected_path, expected_offset));
            }
            other => panic!("expected damage, got {other:?}"),
        }
    }
}

fn append(log: &Log, words: &[&str]) {
    for word in words {
        log.appender().unwrap().append(&[word]).unwrap();
    }
}

const NINE: [&str; 9] = ["a", "b", "c", "d", "e", "f", "g", "h", "i"];

#[test]
fn records_of_any_size_come_back_in_order_across_segments() {
    let large = "x".repeat(20 * BLOCK);
    let words = ["a", "", &large, "b", &large[..BLOCK - 28], &large[..BLOCK - 27], "c"];
    assert_eq!(Fixture::with(&words).words().unwrap(), words);
}

#[test]
fn a_group_shares_one_frame() {
    let fixture = Fixture::with(&[]);
    fixture.open().unwrap().appender().unwrap().append(&NINE).unwrap();
    assert_eq!(fixture.words().unwrap(), NINE);
    assert!(fs::read(fixture.segment(0)).unwrap()[2 * BLOCK..].iter().all(|byte| *byte == 0));
}

#[test]
fn recovery_with_nothing_past_the_head_writes_nothing() {
    let fixture = Fixture::with(&["a"]);
    let before = fs::read(fixture.segment(0)).unwrap();
    assert_eq!(fixture.open().unwrap().discarded_tail(), None);
    assert_eq!(fs::read(fixture.segment(0)).unwrap(), before);
}

#[test]
fn recovery_erases_and_reports_a_torn_tail() {
    let fixture = Fixture::with(&["a"]);
    let clean = fs::read(fixture.segment(0)).unwrap();
    fixture.edit(0, |bytes| bytes[3 * BLOCK + 9] = 1);
    let tail = fixture.open().unwrap().discarded_tail().unwrap();
    assert_eq!((tail.path, tail.offset, tail.bytes), (fixture.segment(0), 3 * 4096, 4096));
    assert_eq!(fs::read(fixture.segment(0)).unwrap(), clean);
}

#[test]
fn recovery_adopts_the_last_frame_by_copying_it() {
    let fixture = Fixture::with(&["a", "b"]);
    fixture.lose_head();
    let before = fs::read(fixture.segment(0)).unwrap();
    assert_eq!(fixture.words().unwrap(), ["a", "b"]);
    assert_eq!(fs::read(fixture.segment(0)).unwrap()[..3 * BLOCK], before[..3 * BLOCK]);
    fixture.edit(0, |bytes| bytes[2 * BLOCK..3 * BLOCK].fill(0));
    assert_eq!(fixture.words().unwrap(), ["a", "b"]);
}

#[test]
fn recovery_adopts_an_earlier_copy_whose_original_is_gone() {
    let fixture = Fixture::with(&["a", "b"]);
    fixture.lose_head();
    fixture.words().unwrap();
    fixture.lose_head();
    fixture.edit(0, |bytes| bytes[2 * BLOCK..3 * BLOCK].fill(0xff));
    assert_eq!(fixture.words().unwrap(), ["a", "b"]);
}

#[test]
fn recovery_refuses_debris_before_a_later_frame_and_writes_nothing() {
    let fixture = Fixture::with(&["a", "b", "c"]);
    fixture.lose_head();
    fixture.edit(0, |bytes| bytes[2 * BLOCK + 28] ^= 1);
    let before = fs::read(fixture.segment(0)).unwrap();
    fixture.assert_damaged_at(fixture.segment(0), 2 * BLOCK);
    assert_eq!(fs::read(fixture.segment(0)).unwrap(), before);
}

#[test]
fn recovery_refuses_a_missing_short_or_headless_segment() {
    for index in [0, 1] {
        let fixture = Fixture::with(&NINE);
        fs::remove_file(fixture.segment(index)).unwrap();
        fixture.assert_damaged_at(fixture.segment(index), 0);

        let fixture = Fixture::with(&NINE);
        fixture.lose_head();
        fixture.edit(index, |bytes| bytes.truncate(2 * BLOCK));
        fixture.assert_damaged_at(fixture.segment(index), 2 * BLOCK);

        let fixture = Fixture::with(&NINE);
        fixture.edit(index, |bytes| bytes[30] ^= 1);
        fixture.assert_damaged_at(fixture.segment(index), 0);
    }
}

#[test]
fn the_head_and_the_witness_each_vouch_for_the_last_frame() {
    for lost in ["head", "witness"] {
        let fixture = Fixture::with(&["a", "b"]);
        fs::remove_file(fixture.dir.path().join(lost)).unwrap();
        fixture.edit(0, |bytes| bytes[2 * BLOCK + 28] ^= 1);
        fixture.assert_damaged_at(fixture.segment(0), 2 * BLOCK);
    }
}

#[test]
fn a_head_that_goes_back_under_a_live_handle_overwrites_nothing() {
    // The head goes back to the middle of a segment, and then to the end of a full one.
    for kept in [2, 7] {
        let fixture = Fixture::with(&NINE[..kept]);
        let (log, stale) = (fixture.open().unwrap(), fixture.head());
        append(&log, &NINE[kept..8]);
        fixture.set_head(&stale);
        append(&log, &NINE[8..]);
        assert_eq!(fixture.words().unwrap(), NINE);
    }
}

#[test]
fn a_head_that_goes_back_to_before_a_large_frame_overwrites_nothing() {
    let (fixture, large) = (Fixture::with(&[]), "x".repeat(7 * BLOCK));
    let idle = fixture.open().unwrap();
    append(&idle, &["a"]);
    let stale = fixture.head();
    append(&fixture.open().unwrap(), &[&large]);
    fixture.set_head(&stale);
    append(&idle, &["b"]);
    assert_eq!(fixture.words().unwrap(), ["a", &large, "b"]);
}

#[test]
fn damage_after_a_sealed_segment_is_blamed_on_its_own_file() {
    let fixture = Fixture::with(&["a", &"x".repeat(6 * BLOCK)]);
    fixture.edit(1, |bytes| bytes[BLOCK + 40] ^= 1);
    fixture.assert_damaged_at(fixture.segment(1), BLOCK);
}

#[test]
fn opening_beside_a_live_handle_recovers_an_append_that_was_never_published() {
    let fixture = Fixture::with(&["a"]);
    let (live, before) = (fixture.open().unwrap(), fixture.head());
    append(&live, &["b"]);
    fixture.set_head(&before);
    assert_eq!(fixture.words().unwrap(), ["a", "b"]);
}

#[test]
fn a_frame_is_valid_only_where_it_was_written() {
    let fixture = Fixture::with(&["a", "b"]);
    fixture.lose_head();
    fixture.edit(0, |bytes| {
        bytes.copy_within(2 * BLOCK..3 * BLOCK, 3 * BLOCK);
        bytes[2 * BLOCK..3 * BLOCK].fill(0);
    });
    assert_eq!(fixture.words().unwrap(), ["a"]);
}

#[test]
fn an_append_cut_at_any_byte_is_whole_or_absent_and_the_log_goes_on() {
    let fixture = Fixture::with(&["a"]);
    let head = fixture.head();
    append(&fixture.open().unwrap(), &["unfinished"]);
    let whole = fs::read(fixture.segment(0)).unwrap();
    let frame_bytes = 28 + "unfinished".len();
    for cut in 0..=frame_bytes {
        fixture.set_head(&head);
        fixture.edit(0, |bytes| {
            bytes.clone_from(&whole);
            bytes[2 * BLOCK + cut..].fill(0);
        });
        append(&fixture.open().unwrap(), &["z"]);
        let kept: &[&str] =
            if cut == frame_bytes { &["a", "unfinished", "z"] } else { &["a", "z"] };
        assert_eq!(fixture.words().unwrap(), kept);
    }
}

#[test]
fn a_follower_whose_segments_are_gone_reloads_the_checkpoint() {
    let fixture = Fixture::with(&[]);
    let (writer, reader) = (fixture.open().unwrap(), fixture.open().unwrap());
    let mut lagging = Follower::<Words>::start(&reader).unwrap();
    let mut current = Follower::<Words>::start(&writer).unwrap();
    for word in NINE.repeat(3) {
        append(&writer, &[word]);
        current.catch_up(&writer).unwrap();
        current.checkpoint_if_due(&writer).unwrap();
    }
    assert!(!fixture.segment(0).exists() && !fixture.segment(2).exists());
    lagging.catch_up(&reader).unwrap();
    assert_eq!(lagging.state().0, NINE.repeat(3));
}

#[test]
fn a_held_writer_lock_stops_writers_but_not_readers() {
    let fixture = Fixture::with(&["a"]);
    let log = fixture.open().unwrap();
    let _held = log.appender().unwrap();
    assert_eq!(fixture.words().unwrap(), ["a"]);
    let other = fixture.open().unwrap();
    assert!(matches!(other.appender(), Err(Error::File(vfs::Error::Locked { .. }))));
}

#[test]
fn a_lone_read_only_handle_replays_in_memory_and_then_follows() {
    let fixture = Fixture::with(&["a", "b"]);
    fixture.lose_head();
    let before = fs::read(fixture.segment(0)).unwrap();
    let log = fixture.open_read_only().unwrap();
    let mut follower = Follower::<Words>::start(&log).unwrap();
    assert_eq!(follower.state().0, ["a", "b"]);
    assert!(matches!(log.appender(), Err(Error::ReadOnly)));
    assert_eq!(fs::read(fixture.segment(0)).unwrap(), before);

    append(&fixture.open().unwrap(), &["c"]);
    follower.catch_up(&log).unwrap();
    assert_eq!(follower.state().0, ["a", "b", "c"]);
}

#[test]
fn a_head_damaged_under_live_handles_is_rebuilt() {
    let fixture = Fixture::with(&["a"]);
    let log = fixture.open().unwrap();
    for log in [fixture.open_read_only().unwrap(), log] {
        fixture.lose_head();
        assert_eq!(Follower::<Words>::start(&log).unwrap().state().0, ["a"]);
    }
}

#[test]
fn empty_segments_that_crashes_left_stay_in_the_chain() {
    let fixture = Fixture::with(&["a"]);
    let log = fixture.open().unwrap();
    // A crash can leave these two empty segments: one created for a large frame, and one for
    // recovery's copy of that frame.
    let (start, bytes) = (LogPosition(8 * BLOCK as u64), 20 * BLOCK as u64);
    log.segments.create(start, bytes).unwrap();
    log.segments.create(start.plus(bytes), bytes).unwrap();
    let large = "x".repeat(25 * BLOCK);
    let words = [&NINE[..], &[&large, "z"]].concat();
    append(&log, &words[1..9]);
    drop(log);
    append(&fixture.open().unwrap(), &words[9..]);
    assert_eq!(fixture.words().unwrap(), words);
}

#[test]
fn a_checkpoint_saves_the_state_from_damage_behind_its_writer() {
    let fixture = Fixture::with(&NINE);
    let log = fixture.open().unwrap();
    let mut follower = Follower::<Words>::start(&log).unwrap();
    fixture.edit(0, |bytes| bytes[2 * BLOCK + 28] ^= 1);
    follower.checkpoint_if_due(&log).unwrap();
    drop(log);
    assert_eq!(fixture.words().unwrap(), NINE);
    let findings = crate::audit::<Words>(&fixture.root(), ID, Duration::ZERO, &mut |_, _| {});
    assert!(findings.unwrap().problems[0].to_string().contains("0000000000000001.hist"));
}

#[test]
fn a_head_that_goes_back_to_a_removed_segment_is_not_trusted() {
    let fixture = Fixture::with(&[]);
    let (idle, busy) = (fixture.open().unwrap(), fixture.open().unwrap());
    append(&idle, &NINE[..7]);
    let stale = fixture.head();
    append(&busy, &NINE);
    Follower::<Words>::start(&busy).unwrap().checkpoint_if_due(&busy).unwrap();
    assert!(!fixture.segment(1).exists());
    fixture.set_head(&stale);
    append(&idle, &["z"]);
    drop((idle, busy));
    assert_eq!(fixture.words().unwrap(), [&NINE[..7], &NINE, &["z"]].concat());
}
