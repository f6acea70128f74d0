"""Warnings, `status`, and messages that name an option as Python spells it."""

import datetime as dt
import fcntl
import io
import logging
import os
import threading

import pytest

import tablehold


def finish_logging():
    for thread in threading.enumerate():
        if not thread.daemon and thread is not threading.current_thread():
            thread.join()


def test_a_failed_flush_is_logged_once_and_listed_until_it_is_mended(db, caplog):
    (db.path / "t").write_text("in the way")
    for _ in range(14):
        db.write("t", [{"text": "x" * 200_000}], mode="append")
    finish_logging()
    [record] = caplog.records
    assert (record.name, record.levelname) == ("tablehold", "WARNING")

    with tablehold.open(db.path, read_only=True) as other:
        status = other.status()
    [problem] = status.problems
    assert (status.version, problem.task, problem.table) == (14, "flush", "t")
    assert "Not a directory" in problem.reason and "Not a directory" in record.getMessage()
    assert problem.time <= dt.datetime.now(dt.UTC)

    (db.path / "t").unlink()
    assert db.flush("t").rows == 14
    assert db.status().problems == []


def test_a_wait_for_a_lock_is_logged_with_its_holder_even_to_the_same_database(db):
    class Storing(logging.Handler):
        def emit(self, record):
            fcntl.flock(stuck, fcntl.LOCK_UN)
            db.write("log", [{"message": record.getMessage()}], mode="append")

    logger, handler = logging.getLogger("tablehold"), Storing()
    hasty = tablehold.open(db.path, lock_timeout=0.01)
    with (db.path / "_tablehold/write.lock").open() as stuck:
        fcntl.flock(stuck, fcntl.LOCK_EX)
        assert db.status().lock_holder == os.getpid()
        with pytest.raises(tablehold.BusyError) as busy:
            hasty.write("t", [{"n": 1}])
        assert busy.value.holder == os.getpid()
        logger.addHandler(handler)
        try:
            assert db.write("t", [{"n": 1}]).rows == 1
            finish_logging()
        finally:
            logger.removeHandler(handler)
    [logged] = db.scan("log")
    assert f"waiting for process {os.getpid()}" in logged["message"]


@pytest.mark.parametrize(
    ("text", "options", "named"),
    [
        ("n,day\n1,2026-03-04\n", {"mode": "error"}, 'mode="append"'),
        ("n,day,more\n1,2026-03-04,2\n", {}, "merge_schema=True"),
        ("n,day\n1,03/04/2026\n", {}, "date_format="),
        ("n,day\nx,\ny,\n", {"max_rejects": 1}, "max_rejects"),
        ("n,day\nx,\n", {"mode": "overwrite"}, "schema="),
        ("n,day\n1,2026-03-04\n", {"partition_mode": "create"}, 'partition_mode="create-or-'),
        ("n,day\n1,2026-03-04\n", {"replace_where": "n > 1"}, "replace_where"),
        ("Title\nn,day\n1,2026-03-04\n", {}, "skip_rows="),
    ],
)
def test_a_message_names_a_keyword_and_no_flag(db, text, options, named):
    db.write("t", [{"n": 1, "day": dt.date(2026, 3, 4)}], partition_by="day")
    with pytest.raises(tablehold.Error) as raised:
        db.load("t", io.StringIO(text), **{"mode": "append"} | options)
    assert named in str(raised.value) and "--" not in str(raised.value)


def test_every_option_can_be_a_string(db):
    options = {"delimiter": ";", "no-header": "true", "schema": "a int64, b string", "shards": 2}
    db.load("t", io.StringIO("1;x,y\n"), options=options)
    assert (db.scan("t").to_list(), db.describe("t").shard_rows) == ([{"a": 1, "b": "x,y"}], [1, 0])
    with pytest.raises(tablehold.InvalidError, match="delimiter is only for loads"):
        db.write("u", [{"n": 1}], options={"delimiter": ";"})


def test_none_among_the_strings_is_the_default_and_not_the_text_none(db):
    for _ in range(2):
        db.write("t", [{"n": 1}], mode="append", options={"load_id": None, "description": None})
    assert (db.count("t"), db.describe("t").description) == (2, "")


def test_dicts_fill_the_map_of_a_table_at_another_address(db, tmp_path):
    other = tablehold.open(tmp_path / "other")
    other.write("t", [{"m": {1: 2}}])
    db.write("t", [{"m": {}}], mode="append", address=other.path)
    assert other.scan("t").to_list() == [{"m": {1: 2}}, {"m": {}}]
