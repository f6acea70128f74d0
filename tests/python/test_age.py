"""The maintenance that runs by itself."""

import os
import subprocess
import sys
from datetime import timedelta

import polars
import pytest
from deltalake import DeltaTable

import tablehold


def test_a_retention_is_stored(db):
    db.set_retention("2h")
    assert tablehold.open(db.path).status().retention == timedelta(hours=2)
    db.set_retention(None)
    assert (db.status().retention, db.status().behind) == (None, [])


def test_delta_readers_need_no_commit_before_a_checkpoint(db):
    for n in range(45):
        db.write("t", [{"n": n}], mode="append")
        path = db.publish("t").path
    for number in range(41):
        (path / "_delta_log" / f"{number:020}.json").rename(path / f"{number}.aside")
    (path / "40.aside").rename(path / "_delta_log" / f"{40:020}.json")
    assert len(DeltaTable(path).file_uris()) < 32
    assert sorted(polars.read_delta(str(path))["n"]) == list(range(45))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_fork_in_the_middle_of_maintenance_harms_neither_process(tmp_path):
    db, children = tablehold.open(tmp_path / "db"), 0
    for n in range(600):
        db.write("t", [{"n": n, "text": "x" * 100_000}], mode="append")
        if n > 300 and n % 20 == 0:
            if (child := os.fork()) == 0:
                status = 1
                try:
                    db.close()
                    with tablehold.open(tmp_path / "db") as own:
                        own.write("forks", [{"n": n}], mode="append")
                    status = 0
                finally:
                    os._exit(status)
            assert os.waitpid(child, 0)[1] == 0
            children += 1
    assert (db.count("t"), db.count("forks"), db.status().problems) == (600, children, [])
    assert db.verify().damaged == []


DAEMON = """
import os, sys, tablehold, pyarrow, pyarrow.compute
db = tablehold.open(sys.argv[1], lock_timeout=5)
db.write("t", pyarrow.table({"n": range(300_000), "x": pyarrow.compute.random(300_000)}))
db.delete("t", "n % 2 = 0")
while f"WRITE {os.getpid()} " not in open("/proc/locks").read() and db.status().behind:
    pass
if os.fork():
    os._exit(0)
with tablehold.open(sys.argv[1], lock_timeout=5) as own:
    own.compact("t")
    print(own.count("t"))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc/locks")
def test_a_child_keeps_no_lock_of_a_parent_that_ends_during_a_purge(tmp_path):
    assert subprocess.check_output([sys.executable, "-c", DAEMON, tmp_path / "db"]) == b"150000\n"


def test_a_checkpoint_that_outlives_its_commits_is_not_taken_for_a_new_export(db):
    for n in range(13):
        db.write("t", [{"n": n}], mode="append")
        path = db.publish("t").path
    for commit in (path / "_delta_log").glob("*.json"):
        commit.unlink()
    with pytest.raises(tablehold.InvalidError, match="remove it"):
        db.publish("t")


def test_an_upsert_finds_its_own_rows_after_its_table_is_made_again(db):
    with db.transaction() as tx:
        for _ in range(2):
            tx.write("t", [{"k": k} for k in range(20)], mode="overwrite")
            tx.alter("t", add="v int64")
            assert tx.write("t", [{"k": 3, "v": 1}], mode="append", upsert_on="k").deleted == 1
    assert db.count("t") == 20


def test_a_transaction_sees_the_metadata_of_a_partition_that_it_empties_and_fills(db):
    rows = [{"p": "a", "k": k} for k in range(20)]
    db.write("t", rows, partition_by="p", partition_metadata={"x": "y"})
    with db.transaction() as tx:
        tx.delete("t", "k >= 0")
        assert tx.count("t") == 0
        tx.insert("t", rows[:1])
        seen = tx.partitions("t")
    assert seen[0].metadata == db.partitions("t")[0].metadata == {"x": "y"}
