"""Delta readers find a table's rows in its export, and Delta writers are refused."""

import datetime as dt
import json
import shutil
import subprocess
from decimal import Decimal

import deltalake
import polars
import pyarrow as pa
import pyarrow.ipc
import pytest
from test_other_readers import by_id, tablehold

KINDS = ["$", "%24", "a/b", "..", "x=y", "é", "A", "a", "", None, "NULL", "a b+c", "long" * 250]

COLUMNS = {
    "b": (pa.bool_(), lambda n: n % 2 == 0),
    "i8": (pa.int8(), lambda n: n - 100),
    "i16": (pa.int16(), lambda n: n * 100),
    "i32": (pa.int32(), lambda n: 2**31 - 1 - n),
    "f32": (pa.float32(), lambda n: n / 4),
    "f64": (pa.float64(), lambda n: n / 7 if n % 5 else float("inf")),
    "money": (pa.decimal128(15, 2), lambda n: Decimal(-n) / 100),
    "big": (pa.decimal128(38, 6), lambda n: Decimal(f"{n}{'0' * 20}.000001")),
    "raw": (pa.binary(), lambda n: n.to_bytes(3)),
    "d": (pa.date32(), lambda n: dt.date(1969, 12, 30) + dt.timedelta(days=n % 3)),
    "ts": (pa.timestamp("us"), lambda n: dt.datetime(1969, 12, 31, 23, 59, 59, n)),
    "tz": (pa.timestamp("us", "UTC"), lambda n: dt.datetime(2026, 1, 1, 0, 0, 0, n, dt.UTC)),
    "a list": (pa.list_(pa.int64()), lambda n: [n, None][: n % 3]),
    "pair": (pa.struct({"x": pa.int32(), "y": pa.string()}), lambda n: {"x": n, "y": None}),
    "tags": (pa.map_(pa.string(), pa.int64()), lambda n: [("k", n)]),
}


def rows(ids):
    columns = {"id": pa.array(ids), "kind": pa.array([KINDS[n % len(KINDS)] for n in ids])}
    for at, (name, (kind, value)) in enumerate(COLUMNS.items()):
        columns[name] = pa.array([None if n % 17 == at else value(n) for n in ids], kind)
    return pa.table(columns)


def load(db, table, *options):
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    tablehold(db, "load", "t", "-", "--format", "arrow", *options, stdin=sink.getvalue())


def scan(db, *options):
    return pa.ipc.open_stream(tablehold(db, "scan", "t", "--format", "arrow", *options)).read_all()


def query(db, sql, version=None):
    table = deltalake.DeltaTable(db / "t", version=version)
    return pa.table(deltalake.QueryBuilder().register("t", table).execute(sql).read_all())


def assert_exported(db, expected):
    assert by_id(query(db, "SELECT * FROM t").to_pylist()) == by_id(expected.to_pylist())
    found = polars.read_delta(str(db / "t")).sort("id")
    assert found.to_dicts() == polars.from_arrow(expected).sort("id").to_dicts()


def publish(db):
    published = json.loads(tablehold(db, "publish", "t", "--json"))
    assert_exported(db, scan(db))
    return published


@pytest.mark.parametrize(
    "layout",
    [[], ["--partition-by", "kind"], ["--partition-by", "d,hour(ts)", "--shard-by", "id"]],
    ids=["plain", "odd values", "times and shards"],
)
def test_the_export_follows_a_table_through_its_life(tmp_path, layout):
    load(tmp_path, rows(range(40)), *layout)
    first = publish(tmp_path)
    assert_exported(tmp_path, rows(range(40)))
    assert publish(tmp_path)["delta_version"] == first["delta_version"] == 0

    load(tmp_path, rows(range(40, 60)), "--mode", "append")
    assert publish(tmp_path)["files_removed"] == 0
    for change in [
        ["delete", "t", "--where", "id % 4 = 1"],
        ["update", "t", "--set", "i16 = 7", "--where", "id < 9"],
        ["alter", "t", "--add", "more string"],
        ["alter", "t", "--drop", "i8", "--rename", "i32=i8"],
        ["alter", "t", "--drop", "f32", "--add", "f32 float32"],
        ["compact", "t", "--sort-by", "f64"],
        ["restore", "t", "--version", "1"],
    ]:
        before = scan(tmp_path)
        tablehold(tmp_path, *change)
        tablehold(tmp_path, "vacuum", "--retain", "0" if change[0] == "restore" else "1h")
        assert_exported(tmp_path, before)
        publish(tmp_path)


def test_an_overwrite_and_a_vacuum_leave_the_export_whole_until_it_moves_on(tmp_path):
    load(tmp_path, rows(range(30)), "--partition-by", "kind")
    publish(tmp_path)
    for new in [pa.table({"id": ["text"]}), rows(range(5)).slice(0, 0)]:
        old = scan(tmp_path)
        load(tmp_path, new, "--mode", "overwrite")
        tablehold(tmp_path, "vacuum", "--retain", "0")
        assert_exported(tmp_path, old)
        publish(tmp_path)
    tablehold(tmp_path, "vacuum", "--retain", "0")
    assert list(tmp_path.rglob("*.parquet")) == []


def test_statistics_never_make_a_reader_skip_a_match(tmp_path):
    load(tmp_path, rows(range(60)), "--partition-by", "kind")
    publish(tmp_path)
    kinds = [f"kind = '{kind}'" for kind in KINDS if kind is not None]
    for condition in [*kinds, "kind is null", "id > 57", "d < '1970-01-01'", "i8 is null"]:
        found = query(tmp_path, f"SELECT id FROM t WHERE {condition}")["id"].to_pylist()
        assert sorted(found) == sorted(scan(tmp_path, "--where", condition)["id"].to_pylist())


def test_delta_writers_are_refused(tmp_path):
    table = pa.table({"id": [1, 2]})
    load(tmp_path, table)
    publish(tmp_path)
    # A file that the export does not name, which a Delta vacuum would take for a stray.
    load(tmp_path, pa.table({"id": range(100_000)}), "--mode", "append")
    export = deltalake.DeltaTable(tmp_path / "t")
    for write in [
        lambda: deltalake.write_deltalake(tmp_path / "t", table, mode="append"),
        lambda: deltalake.write_deltalake(tmp_path / "t", table, mode="overwrite"),
        lambda: export.delete("id = 1"),
        lambda: export.vacuum(0, dry_run=False, enforce_retention_duration=False, full=True),
    ]:
        with pytest.raises(deltalake.exceptions.DeltaError, match=r"(?i)feature"):
            write()
    assert_exported(tmp_path, table)
    assert scan(tmp_path).num_rows == 100_002


def test_it_goes_on_past_a_readers_checkpoint_and_starts_again_without_its_log(tmp_path):
    load(tmp_path, pa.table({"id": [1]}))
    publish(tmp_path)
    deltalake.DeltaTable(tmp_path / "t").create_checkpoint()
    load(tmp_path, pa.table({"id": [2]}), "--mode", "append")
    assert publish(tmp_path)["delta_version"] == 1
    assert query(tmp_path, "SELECT id FROM t", version=0).to_pylist() == [{"id": 1}]
    shutil.rmtree(tmp_path / "t" / "_delta_log")
    assert publish(tmp_path)["delta_version"] == 0


@pytest.mark.parametrize("kind", [pa.uint8(), pa.time64("us")], ids=str)
def test_a_type_that_delta_lacks_is_refused_by_name(tmp_path, capfd, kind):
    load(tmp_path, pa.table({"odd": pa.array([[None]], pa.list_(kind))}))
    with pytest.raises(subprocess.CalledProcessError):
        tablehold(tmp_path, "publish", "t")
    assert '"odd"' in capfd.readouterr().err
    assert not (tmp_path / "t" / "_delta_log").exists()


@pytest.mark.parametrize(
    ("field", "features"),
    [
        (pa.field("v", pa.map_(pa.string(), pa.int64())), []),
        (pa.field("v", pa.int64(), False), ["invariants"]),
        (pa.field("v", pa.list_(pa.struct([pa.field("a", pa.int64(), False)]))), ["invariants"]),
        (pa.field("v", pa.list_(pa.timestamp("us"))), ["timestampNtz"]),
    ],
)
def test_the_protocol_lists_the_features_that_the_columns_use(tmp_path, field, features):
    for columns in [[field], []]:
        table = pa.schema([pa.field("id", pa.int64()), *columns]).empty_table()
        load(tmp_path, table, "--mode", "overwrite")
        publish(tmp_path)
        listed = deltalake.DeltaTable(tmp_path / "t").protocol().writer_features
        assert {it.lower() for it in listed} == {
            it.lower() for it in [*features, "tableholdExport"]
        }
