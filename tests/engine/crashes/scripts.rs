//! The scripts that the sweeps run.

use tablehold::PartitionMode;
use tablehold::SaveMode::{self, Append, Ignore, Overwrite};
use tablehold_tests::Layout::{self, Keyed, Partitioned, Plain, Sharded};
use tablehold_tests::{Action, Statement, Step, Write};

const fn write(
    process: usize,
    table: &'static str,
    mode: SaveMode,
    rows: u8,
    layout: Layout,
) -> Step {
    Step::Write(process, Write::new(table, mode, rows, layout))
}

/// Creation and each save mode, by two processes, while a third follows.
pub(super) const MODES: &[Step] = &[
    write(0, "a", SaveMode::Error, 3, Sharded),
    Step::Read(2),
    write(1, "a", Append, 1, Plain),
    write(0, "b", Ignore, 2, Partitioned),
    write(1, "b", Ignore, 1, Plain),
    write(0, "a", Overwrite, 2, Plain),
    Step::Read(2),
    write(1, "b", Overwrite, 0, Plain),
    Step::Close(1),
    write(0, "b", Append, 1, Plain),
    Step::Close(0),
];

/// With one frame to a segment, every commit rolls over and checkpoints, and the history fills a
/// file. A reader lags behind all that.
const LOG_FILES: &[Step] = &[
    write(0, "a", Overwrite, 0, Plain),
    Step::Read(2),
    write(1, "a", Append, 1, Plain),
    write(0, "a", Overwrite, 0, Plain),
    write(0, "a", Overwrite, 0, Plain),
    write(1, "a", Overwrite, 0, Plain),
    write(0, "a", Overwrite, 0, Plain),
    write(0, "a", Overwrite, 0, Plain),
    write(1, "a", Overwrite, 0, Plain),
    write(0, "a", Overwrite, 0, Plain),
    write(0, "a", Append, 1, Plain),
    Step::Read(2),
];

/// Frames of several blocks, which need segments of their own size, among small ones.
const LARGE: &[Step] = &[
    write(0, "a", Overwrite, 0, Plain),
    Step::Write(1, Write { is_wordy: true, ..Write::new("a", Overwrite, 0, Plain) }),
    write(0, "b", Overwrite, 0, Plain),
    Step::Verify,
    Step::Write(0, Write { is_wordy: true, ..Write::new("b", Overwrite, 0, Plain) }),
];

const fn lone(process: usize, statement: Statement) -> Step {
    Step::Do(process, Action::Implicit(statement))
}

/// Inline rows that are changed, checkpointed and flushed, and then changed again in their files.
const ROWS: &[Step] = &[
    write(2, "a", Append, 3, Plain),
    lone(3, Statement::Delete("a", 1)),
    write(3, "a", Append, 2, Plain),
    lone(2, Statement::Update("a", 2)),
    Step::Do(3, Action::Flush("a")),
    lone(2, Statement::Upsert(Write::new("a", Append, 1, Plain))),
    lone(0, Statement::Replace(Write::new("a", Append, 2, Plain))),
    Step::Read(1),
];

/// Transactions over two tables, with files and with inline rows, that create and drop them.
const TRANSACTIONS: &[Step] = &[
    Step::Do(
        2,
        Action::Commit([
            Statement::Write(Write::new("a", Append, 2, Partitioned)),
            Statement::Once(Write::new("b", Append, 3, Plain), "monday"),
            Statement::Delete("b", 1),
        ]),
    ),
    Step::Do(
        0,
        Action::RollBack([
            Statement::Drop("a"),
            Statement::Update("b", 2),
            Statement::Delete("b", 0),
        ]),
    ),
    Step::Do(
        0,
        Action::Commit([
            Statement::Update("a", 1),
            Statement::Drop("b"),
            Statement::Once(Write::new("b", Append, 1, Plain), "monday"),
        ]),
    ),
    lone(3, Statement::Once(Write::new("b", Append, 1, Plain), "monday")),
    lone(3, Statement::Drop("a")),
];

/// Each partition mode, with metadata, a dropped partition and a copy stream.
const PARTITIONS: &[Step] = &[
    lone(2, Statement::Partitions(Write::new("a", Append, 1, Partitioned), PartitionMode::Create)),
    lone(
        3,
        Statement::Partitions(Write::new("a", Append, 2, Plain), PartitionMode::CreateOrAppend),
    ),
    lone(
        2,
        Statement::Partitions(Write::new("a", Append, 1, Plain), PartitionMode::CreateOrOverwrite),
    ),
    lone(3, Statement::DropPartition("a", 1)),
    lone(0, Statement::Copy(Write::new("a", Append, 1, Plain))),
];

const fn run(process: usize, action: Action) -> Step {
    Step::Do(process, action)
}

/// Columns come and go, and compaction, vacuum and restore meet a reader that holds a snapshot.
const LIFE: &[Step] = &[
    lone(0, Statement::Extend(Write::new("a", Append, 2, Plain))),
    lone(2, Statement::Extend(Write::new("a", Append, 1, Plain))),
    Step::Hold(1),
    lone(3, Statement::Narrow("a")),
    lone(2, Statement::Delete("a", 1)),
    run(0, Action::Compact("a", true)),
    run(2, Action::Vacuum),
    Step::Hold(1),
    run(3, Action::Restore("a", 1)),
    Step::Close(1),
    run(0, Action::Vacuum),
];

/// An export that is made, kept from vacuum and brought up to date, and a backup.
const COPIES: &[Step] = &[
    write(2, "a", Append, 2, Partitioned),
    run(2, Action::Publish("a")),
    write(2, "a", Overwrite, 1, Plain),
    run(3, Action::Vacuum),
    run(3, Action::Publish("a")),
    run(2, Action::Vacuum),
    Step::Backup(2),
];

/// An export whose folder no file has made, and vacuums that go on from a killed one.
const SEQUELS: &[Step] = &[
    write(0, "a", Append, 0, Plain),
    run(0, Action::Publish("a")),
    write(0, "b", Append, 2, Partitioned),
    write(0, "b", Overwrite, 0, Plain),
    run(0, Action::Vacuum),
    run(1, Action::Vacuum),
];

/// Vacuums with no free byte, one of which frees too little for a checkpoint, and commits after
/// them.
const FULL: &[Step] = &[
    write(0, "a", Overwrite, 1, Plain),
    write(0, "a", Overwrite, 1, Plain),
    Step::VacuumFull(0),
    Step::VacuumFull(1),
    Step::Recall(1, 2),
    write(0, "a", Overwrite, 0, Plain),
    Step::Write(0, Write { is_wordy: true, ..Write::new("a", Overwrite, 1, Plain) }),
    Step::VacuumFull(1),
    write(0, "a", Overwrite, 0, Plain),
    Step::Write(0, Write { is_wordy: true, ..Write::new("a", Overwrite, 0, Plain) }),
    Step::Recall(1, 3),
];

/// The format's upgrade, by an alter and by a first write, while another process has it open.
const UPGRADE: &[Step] = &[
    write(2, "a", Append, 2, Plain),
    Step::Read(3),
    lone(2, Statement::Key("a", true)),
    lone(3, Statement::Repeat("a", 2)),
    write(1, "b", Append, 2, Keyed),
];

/// Keys in files and in inline rows, with enough index files for a merge of them. Tombstones are
/// flushed, compacted and restored.
const KEYS: &[Step] = &[
    write(0, "a", Append, 3, Keyed),
    lone(1, Statement::Put("a", 1)),
    Step::Hold(2),
    lone(3, Statement::Merge("a", 2, 1)),
    lone(0, Statement::Repeat("a", 0)),
    lone(1, Statement::Merge("a", 0, 2)),
    lone(2, Statement::DeleteKeys("a", 2)),
    write(1, "a", Append, 1, Keyed),
    run(0, Action::Compact("a", false)),
    run(1, Action::Restore("a", 3)),
    run(1, Action::Vacuum),
    lone(3, Statement::Merge("a", 10, 0)),
    Step::Hold(2),
];

/// With so small a log, any deleted row is worth a purge. Vacuums then run by themselves, beside a
/// reader that holds a snapshot.
const AGE: &[Step] = &[
    write(0, "a", Append, 3, Plain),
    lone(0, Statement::Delete("a", 1)),
    Step::Hold(2),
    run(1, Action::Retain),
    lone(1, Statement::Update("a", 2)),
    Step::Hold(2),
    write(0, "a", Append, 0, Plain),
    write(0, "a", Append, 1, Plain),
];

/// A column is widened over a file and over inline rows. Its table is renamed, and then restored.
const DRIFT: &[Step] = &[
    lone(0, Statement::Extend(Write::new("a", Append, 1, Plain))),
    lone(2, Statement::Extend(Write::new("a", Append, 1, Plain))),
    lone(2, Statement::Widen("a")),
    run(0, Action::RenameTable("a")),
    Step::Recall(2, 3),
    run(2, Action::Restore("b", 2)),
];

/// A first copy, a second that goes on if that was cut off, one that crosses a gap and forgets its
/// history, and a recovery.
const REPLICA: &[Step] = &[
    write(0, "a", Append, 1, Partitioned),
    Step::Replicate(0, false),
    Step::Replicate(0, false),
    write(0, "b", Append, 0, Plain),
    run(0, Action::Vacuum),
    Step::Replicate(0, true),
    Step::Recover,
];

/// A consumer starts, which upgrades the format, and goes on after a vacuum that it has held back.
const CONSUMER: &[Step] = &[
    write(2, "a", Append, 1, Plain),
    run(2, Action::Consume("a")),
    write(2, "a", Overwrite, 1, Plain),
    run(2, Action::Vacuum),
    run(2, Action::Consume("a")),
];

/// Each script, with the size of its log segments.
pub(super) const SCRIPTS: [(&[Step], u64); 16] = [
    (SEQUELS, 16 << 10),
    (FULL, 12 << 10),
    (MODES, 16 << 10),
    (LOG_FILES, 8 << 10),
    (LARGE, 12 << 10),
    (ROWS, 16 << 10),
    (TRANSACTIONS, 16 << 10),
    (PARTITIONS, 16 << 10),
    (LIFE, 16 << 10),
    (COPIES, 16 << 10),
    (UPGRADE, 32 << 10),
    (KEYS, 32 << 10),
    (AGE, 1 << 10),
    (DRIFT, 32 << 10),
    (REPLICA, 32 << 10),
    (CONSUMER, 32 << 10),
];
