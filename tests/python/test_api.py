"""The Python API: keywords, loads, transactions, history, maintenance and exceptions."""

import codecs
import datetime as dt
import gzip
import inspect
import io
import json
import pickle
import subprocess
import sys

import pyarrow
import pyarrow.compute
import pytest

import tablehold


def numbers(*values):
    return [{"n": n} for n in values]


def read(source, table="t", **options):
    return sorted(row["n"] for row in source.scan(table, **options))


def unread():
    raise AssertionError("the input was read")
    yield


def test_the_save_modes(db):
    assert db.write("t", numbers(1)).version == 1
    with pytest.raises(tablehold.TableExistsError):
        db.write("T", unread())
    assert db.write("t", unread(), mode="IGNORE").skipped
    db.write("t", numbers(2), mode="append")
    assert read(db) == [1, 2]
    db.write("t", db.scan("t", where="n > 1"), mode="overwrite")
    assert (read(db), read(db, version=2)) == ([2], [1, 2])


def test_the_layout_keywords_and_the_string_options(db, caplog):
    rows = [{"n": n, "day": dt.date(2026, 3, n)} for n in (1, 2)]
    layout = {"partition_by": ["day"], "shard_by": "n", "shards": 3, "public_row_id": True}
    db.write("t", rows, **layout, partition_meta={"by": "me"}, options={"description": "Owls"})
    info = db.describe("t")
    assert (info.partition_by, info.shard_by, len(info.shard_rows)) == (["day"], ["n"], 3)
    assert (info.description, info.columns[-1].name) == ("Owls", "_row_id")

    result = db.write(
        "t", rows[:1], partition_mode="CREATE_OR_OVERWRITE", shards=2, password="hush"
    )
    assert (result.deleted, len(result.notices)) == (1, 2)
    assert caplog.messages == result.notices and "hush" not in caplog.text
    assert db.partitions("t") == [
        tablehold.PartitionInfo({"day": dt.date(2026, 3, 1)}, 1, 0, {}),
        tablehold.PartitionInfo({"day": dt.date(2026, 3, 2)}, 1, 0, {"by": "me"}),
    ]
    with pytest.raises(tablehold.PartitionExistsError):
        db.write("t", rows, partition_mode="create")
    assert db.drop_partitions("t", {"day": dt.date(2026, 3, 1)}).deleted == 1


def test_the_keywords_that_replace_rows(db, tmp_path):
    db.write("t", numbers(1, 2, 3), shards=2, shard=1, load_id="a")
    assert db.write("t", unread(), mode="append", load_id="a").skipped
    assert read(db, shard=1) == [1, 2, 3]
    assert db.write("t", [{"n": 1, "s": "x"}], upsert_on="n", merge_schema=True).deleted == 1
    db.write("t", numbers(9), replace_where="n > 1")
    assert db.scan("t", where="n = 1", limit=5).to_list() == [{"n": 1, "s": "x"}]
    db.write("t", numbers(7), address=tmp_path / "other")
    assert (read(db), read(tablehold.open(tmp_path / "other"))) == ([1, 9], [7])


@pytest.mark.parametrize("keyword", sorted(tablehold.LoadOptions.__optional_keys__))
def test_each_keyword_reaches_the_engine_and_a_wrong_value_names_it(db, keyword):
    if keyword not in ("user", "password"):
        with pytest.raises((tablehold.InvalidError, TypeError), match=keyword) as caught:
            db.load("t", io.BytesIO(b"n\n1"), **{keyword: object()})
        assert "no keyword" not in str(caught.value)
    assert db.load("t", io.BytesIO(b"n\n1"), **{keyword: None}).rows == 1


def test_an_unknown_keyword_or_choice_says_what_there_is(db):
    with pytest.raises(TypeError, match="did you mean 'partition_by'"):
        db.write("t", [], partitionBy="n")
    with pytest.raises(TypeError, match="no keyword 'delimiter'"):
        db.write("t", [], delimiter=",")
    with pytest.raises(ValueError, match="error, ignore, append, overwrite"):
        db.write("t", [], mode="upsert")


@pytest.mark.parametrize("count", [3, 600_000])
def test_a_partitioner_adds_its_keys_on_any_thread(db, count):
    rows = pyarrow.table({"n": range(count)})

    def odd(batch):
        return pyarrow.compute.bit_wise_and(batch["n"], 1)

    db.write("t", rows, partitioner=odd, partition_keys="odd int8")
    assert [it.rows for it in db.partitions("t")] == [count - count // 2, count // 2]

    def both(batch):
        return {"b": ["x"] * len(batch), "a": odd(batch)}

    db.write("u", rows, partitioner=both, partition_keys="a int8, b string")
    assert db.scan("u", where="n = 1").to_list() == [{"n": 1, "a": 1, "b": "x"}]
    with pytest.raises(ZeroDivisionError):
        db.write("t", rows, mode="overwrite", partitioner=lambda _: 1 / 0, partition_keys="k int8")
    assert db.count("t") == count


def test_a_load_takes_paths_and_file_objects_alike(db, tmp_path):
    plain, packed = tmp_path / "a.csv", tmp_path / "b.csv.gz"
    plain.write_text("n;s\n1;é\n")
    packed.write_bytes(gzip.compress(plain.read_bytes()))
    with plain.open() as text, packed.open("rb") as raw, gzip.open(packed) as unpacked:
        files = [text, raw, unpacked, io.StringIO(plain.read_text())]
        db.load("t", plain, str(packed), files)
    assert db.scan("t").to_list() == [{"n": 1, "s": "é"}] * 6
    with pytest.raises(tablehold.InvalidError, match="text mode"):
        db.load("u", io.StringIO("é"), encoding="latin1")
    with pytest.raises(tablehold.IoError) as caught:
        db.load("u", tmp_path / "gone.csv")
    assert (caught.value.errno, caught.value.path) == (2, tmp_path / "gone.csv")
    assert "gone.csv" in str(caught.value)


def test_the_keywords_of_text_and_rejects(db, tmp_path):
    text = "title\n1,5\t04/03/2026\tné\nx\t-\t-\n-\t-\t-\n".encode("latin1")
    result = db.load(
        "t",
        io.BytesIO(text),
        schema="x float64, d date, s string",
        delimiter="tab",
        no_header=True,
        skip_rows=1,
        null=["-"],
        encoding="latin1",
        date_format="%d/%m/%Y",
        decimal_comma=True,
        max_rejects="all",
        rejected_data=tmp_path / "bad.csv",
    )
    assert (result.rejected, (tmp_path / "bad.csv").read_text()) == (1, "x\t-\t-\n")
    first = {"x": 1.5, "d": dt.date(2026, 3, 4), "s": "né"}
    assert db.scan("t").to_list() == [first, dict.fromkeys(first)]


def test_a_copy_stream_commits_at_finish(db):
    copy = db.copy_stream("t", schema="n int64", max_rejects=5)
    copy.add_stream(io.BytesIO(b"n\n1\nx\n"))
    with pytest.raises(tablehold.InvalidError, match="must start"):
        copy.execute()
    copy.start()
    assert (copy.rejects(), copy.row_count(), db.tables()) == ([2], 0, [])
    copy.add_stream(io.StringIO("n\ny\n2\n"))
    copy.execute()
    assert (copy.rejects(), copy.finish(), copy.result().rejected) == ([3], 2, 2)
    with pytest.raises(tablehold.InvalidError, match="has finished"):
        copy.finish()

    with db.copy("COPY t FROM STDIN") as copy:
        copy.add_stream(io.BytesIO(b"3\n"))
    with pytest.raises(ZeroDivisionError), db.copy("COPY t FROM STDIN") as copy:
        copy.add_stream(io.BytesIO(b"4\n"))
        copy.start()
        raise ZeroDivisionError
    assert read(db) == [1, 2, 3]


def test_a_transaction_commits_or_rolls_back_whole(db):
    db.write("t", numbers(1, 2))
    with db.transaction() as tx:
        tx.update("t", set={"n": "n * 10"}, where="n = 1")
        tx.delete("t", where="n = 2")
        with pytest.raises(tablehold.BadInputError), tx.copy_stream("t") as copy:
            copy.add_stream(io.BytesIO(b"n\nx"))
        tx.load("u", io.BytesIO(b"n\n7"))
        assert (read(tx), tx.count("u"), read(db), db.tables()) == ([10], 1, [1, 2], ["t"])
    with pytest.raises(tablehold.InvalidError, match="has ended"):
        tx.write("t", [])
    with pytest.raises(ZeroDivisionError), db.transaction() as tx:
        tx.drop("u")
        raise ZeroDivisionError
    assert (read(db), read(db, "u"), db.snapshot().version) == ([10], [7], 2)


def test_an_unfinished_copy_stream_fails_its_transaction(db):
    with pytest.raises(tablehold.InvalidError, match="unfinished"), db.transaction() as tx:
        tx.write("u", numbers(1))
        copy = tx.copy_stream("t")
        copy.add_stream(io.BytesIO(b"n\n1"))
        copy.start()
    with pytest.raises(tablehold.InvalidError, match="rolled back"):
        copy.finish()
    assert db.tables() == []


def test_the_loser_of_a_race_gets_a_conflict_error_that_pickles(db):
    db.write("t", numbers(3))
    with pytest.raises(tablehold.ConflictError) as caught, db.transaction("repeatable_read") as tx:
        tx.update("t", {"n": "n - 1"}, "true")
        db.update("t", {"n": 0}, "true")
    again = pickle.loads(pickle.dumps(caught.value))
    assert (again.table, str(again), read(db)) == ("t", str(caught.value), [0])


def test_the_callers_own_exception_comes_back_as_it_is(db):
    def rows():
        yield pyarrow.record_batch({"n": range(2500)})
        raise KeyError("mine")

    class Broken:
        def read(self, size):
            raise KeyError("mine")

    reader = pyarrow.RecordBatchReader.from_batches(pyarrow.schema({"n": "int64"}), rows())
    for attempt in [(db.write, rows()), (db.write, reader), (db.load, Broken())]:
        with pytest.raises(KeyError, match="mine"):
            attempt[0]("t", attempt[1])
    with pytest.raises(tablehold.PartialError) as caught:
        db.write("t", rows(), isolation="none")
    assert (caught.value.rows, db.count("t"), type(caught.value.__cause__)) == (
        2000,
        2000,
        KeyError,
    )


def test_history_and_maintenance(db, tmp_path):
    db.write("t", numbers(2, 1))
    db.delete("t", "n = 2")
    changes, [deleted, created] = db.changes("t", since=1), db.history("t")
    db.restore("t", version=1)
    assert (changes.to_list(), changes.version) == (
        [{"n": 2, "_change": "delete", "_version": 2}],
        2,
    )
    assert (deleted.operation, deleted.rows, read(db, as_of=deleted.time)) == ("delete", 1, [1])
    assert db.count("t", as_of=created.time) == 2

    db.alter("t", rename={"n": "m"}, add="s string")
    assert db.flush("t").rows == 2
    assert db.compact("t", sort_by="m", memory="32MiB", compression="zstd").files_removed == 1
    assert db.scan("t").to_list() == [{"m": 1, "s": None}, {"m": 2, "s": None}]
    assert db.vacuum(0).files == []
    del changes
    assert db.vacuum().files == []
    assert len(db.vacuum("0s", dry_run=True).files) == len(db.vacuum(dt.timedelta()).files) == 1
    with pytest.raises(tablehold.ExpiredError) as caught:
        db.scan("t", version=1)
    assert caught.value.oldest == db.backup(tmp_path / "copy")
    assert tablehold.open(tmp_path / "copy", read_only=True).count("t") == 2
    assert db.publish("t").path == db.path / "t"


def test_damage_is_raised_by_name_and_never_read_as_rows(db, tmp_path):
    db.write("sound", numbers(1))
    db.write("t", pyarrow.table({"n": range(100_000)}))
    path = db.path / db.describe("t").files[0].path
    with path.open("r+b") as file:
        file.write(b"PAR1" + b"\xff" * 8)
    with pytest.raises(tablehold.DamagedError) as caught:
        db.scan("t").to_arrow()
    assert [caught.value.path] == [it.path for it in db.verify().damaged] == [path]
    with pytest.raises(pyarrow.ArrowException, match="damaged"):
        pyarrow.table(db.scan("t"))
    assert tablehold.salvage(db.path, tmp_path / "saved").sound_version == 1


def test_opening_and_closing(tmp_path, monkeypatch):
    monkeypatch.setenv("TABLEHOLD_DB", str(tmp_path / "db"))
    with pytest.raises(tablehold.NoSuchDatabaseError):
        tablehold.open(create=False)
    with tablehold.open() as db, pytest.raises(tablehold.NoSuchTableError):
        db.scan("t")
    with pytest.raises(tablehold.InvalidError, match="closed"):
        db.tables()
    with pytest.raises(tablehold.ReadOnlyError):
        tablehold.open(db.path.as_uri(), read_only=True).write("t", numbers(1))


def test_all_that_is_public_has_a_docstring_and_the_stub_is_true(tmp_path):
    public = [getattr(tablehold, name) for name in tablehold.__all__ if name[0] != "_"]
    members = [it for one in public for name, it in inspect.getmembers(one) if name[0] != "_"]
    public += [it for it in members if inspect.isfunction(it) or isinstance(it, property)]
    assert [it for it in public if not it.__doc__] == []
    (tmp_path / "mypy.ini").write_text(
        "[mypy]\nignore_missing_imports = True\nfollow_imports = skip"
    )
    stubtest = ["-m", "mypy.stubtest", "--mypy-config-file", "mypy.ini", "tablehold._native"]
    (tmp_path / "allowed").write_text("tablehold._native.__all__")
    subprocess.run([sys.executable, *stubtest, "--allowlist", "allowed"], cwd=tmp_path, check=True)


def test_a_transaction_is_serializable_unless_it_says_otherwise(db):
    db.write("t", numbers(1))
    with pytest.raises(tablehold.ConflictError), db.transaction() as tx:
        tx.write("copy", tx.scan("t").to_list())
        db.write("t", numbers(2), mode="append")
    assert db.tables() == ["t"]


def test_the_remaining_keywords_have_their_effect(db, tmp_path):
    def text(*texts):
        return [io.StringIO(it) for it in texts]

    db.load("t", text("n\n1\n2\n", "n\n3\n"), shards=2, no_autobalance=True, description="Owls")
    assert (read(db, shard=0), db.describe("t").description) == ([1, 2], "Owls")
    why = tmp_path / "why"
    lines = text('{"n":4}\n{"n":"x"}\n')
    db.load("t", lines, mode="append", format="jsonl", max_rejects=1, exceptions=why)
    assert (read(db), json.loads(why.read_text())["record"]) == ([1, 2, 3, 4], 2)
    db.write("u", numbers(1), shard_by=["n"])
    assert len(db.describe("u").shard_rows) == 4


def test_changes_stay_as_they_were_found(db):
    db.write("t", numbers(1))
    changes = db.changes("t", 0)
    db.write("t", [{"z": "x"}], mode="overwrite")
    db.close()
    assert changes.to_list() == [{"n": 1, "_change": "insert", "_version": 1}]


def test_a_file_object_that_decodes_is_read_through_its_decoder(db):
    db.load("t", codecs.getreader("latin1")(io.BytesIO(b"s\n\xe9\n")))
    assert db.scan("t").to_list() == [{"s": "é"}]
