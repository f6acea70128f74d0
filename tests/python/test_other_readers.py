"""Other engines read our Parquet files, find the rows that were loaded, and filter them alike."""

import datetime as dt
import json
import os
import pty
import subprocess
from decimal import Decimal

import duckdb
import polars
import pyarrow.ipc
import pyarrow.parquet
import pytest

SCHEMA = (
    "id int64 not null, b bool, i8 int8, i16 int16, i32 int32, f32 float32, f64 float64, "
    "small decimal(9,2), money decimal(15,2), big decimal(38,6), kind string, note string, "
    "raw binary, d date, t time, ts timestamp"
)
KINDS = ["barn", "a/b", "x=y", "é", "NULL", "%24", "..", None]


def row(n):
    """Some columns repeat and some never do, so that every encoding is used."""
    values = {
        "id": (n * 7919) % 100_003 * (-1) ** n * 2**40,
        "b": n % 3 == 0,
        "i8": n % 256 - 128,
        "i16": n * 13 % 65_536 - 32_768,
        "i32": (-(2**31), 2**31 - 1 - n)[n % 2],
        "f32": n % 8 / 4,
        "f64": n / 7,
        "small": Decimal(n) / 100,
        "money": Decimal(-n * 1_000_003) / 100,
        "big": Decimal(f"{n}{'0' * 20}.000001"),
        "kind": KINDS[n % len(KINDS)],
        "note": f'line {n}\nsaid "hoo", twice',
        "raw": n.to_bytes(3),
        "d": dt.date(1969, 12, 1) + dt.timedelta(days=n),
        "t": dt.time(n % 24, 0, 0, n),
        "ts": dt.datetime(1969, 12, 31, 23, 59) + dt.timedelta(microseconds=n * 100_003),
    }
    nulled = list(values)[1 + n % (len(values) - 1)]
    return values | {nulled: None}


def cell(value):
    if value is None:
        return ""
    text = "\\x" + value.hex() if isinstance(value, bytes) else str(value)
    return '"' + text.replace('"', '""') + '"'


ROWS = sorted((row(n) for n in range(6000)), key=lambda it: it["id"])


def tablehold(db, *args, stdin=None):
    command = [os.environ["TABLEHOLD"], "--db", db, *args]
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, check=True).stdout


def load(db, *options):
    lines = [",".join(ROWS[0]), *(",".join(map(cell, it.values())) for it in ROWS)]
    tablehold(db, "load", "t", "-", "--schema", SCHEMA, *options, stdin="\n".join(lines).encode())
    files = json.loads(tablehold(db, "describe", "t", "--json"))["files"]
    return [str(db / file["path"]) for file in files]


def by_id(rows):
    return sorted(rows, key=lambda it: it["id"])


READERS = {
    "duckdb": lambda files: duckdb.read_parquet(files).to_arrow_table().to_pylist(),
    "polars": lambda files: polars.read_parquet(files, glob=False).to_dicts(),
    "pyarrow": lambda files: pyarrow.parquet.read_table(files, partitioning=None).to_pylist(),
}


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--compression", "zstd", "--shard-by", "id"],
        ["--compression", "lz4", "--partition-by", "kind", "--shards", "2"],
    ],
    ids=["plain", "sharded", "partitioned"],
)
def test_the_data_files_hold_the_rows(tmp_path, reader, options):
    assert by_id(READERS[reader](load(tmp_path, *options))) == ROWS


def test_exports_hold_the_rows(tmp_path):
    load(tmp_path)
    stream = tablehold(tmp_path, "scan", "t", "--format", "arrow")
    assert pyarrow.ipc.open_stream(stream).read_all().to_pylist() == ROWS
    tablehold(tmp_path, "scan", "t", "--output", tmp_path / "out.parquet")
    assert pyarrow.parquet.read_table(tmp_path / "out.parquet").to_pylist() == ROWS


CONDITIONS = [
    "i8 < 0.5 and not b",
    "i16 not between -30000 and 30000 or i32 is null",
    "small * 2 > 100.005 and money % 2 = 0",
    "big >= 5000e20 or f32 = 0.25",
    "id / 2 > f64 and i16 + 0.5 < i8",
    "kind in ('a/b', 'é', null) and d < date '1971-01-01'",
    "kind not in ('barn', null)",
    "note like 'line 1_\n%' or kind ilike 'X=%'",
    "ts >= '1970-01-01' and t < '12:00:00' and b is not true",
    "d > ts and kind > 'NULL'",
]


def test_filters_pick_the_rows_that_duckdb_picks(tmp_path):
    rows = duckdb.read_parquet(load(tmp_path, "--partition-by", "kind", "--shard-by", "i8"))
    for condition in CONDITIONS:
        found = tablehold(tmp_path, "scan", "t", "--columns", "id", "--where", condition)
        expected = rows.query("t", f"SELECT id FROM t WHERE {condition}").fetchall()
        assert sorted(map(int, found.split()[1:])) == sorted(it[0] for it in expected), condition


@pytest.mark.parametrize("reader", READERS)
def test_flushed_files_hold_the_rows_and_their_ids(tmp_path, reader):
    for n in [7, 8, 9]:
        tablehold(tmp_path, "load", "t", "-", "--mode", "append", stdin=b"n\n%d\n" % n)
    tablehold(tmp_path, "delete", "t", "--where", "n = 8")
    tablehold(tmp_path, "flush", "t")
    files = [str(path) for path in tmp_path.glob("t/*.parquet")]
    assert READERS[reader](files) == [{"_row_id": 0, "n": 7}, {"_row_id": 2, "n": 9}]


@pytest.mark.parametrize(
    ("options", "codec"),
    [
        ([], "SNAPPY"),
        (["--compression", "zstd"], "ZSTD"),
        (["--compression", "lz4"], "LZ4"),
        (["--compression", "none"], "UNCOMPRESSED"),
    ],
)
def test_the_files_have_the_codec_that_was_asked_for(tmp_path, options, codec):
    group = pyarrow.parquet.read_metadata(load(tmp_path, *options)[0]).row_group(0)
    found = {group.column(at).compression.removesuffix("_RAW") for at in range(group.num_columns)}
    assert codec in found <= {codec, "UNCOMPRESSED"}


def test_a_terminal_gets_the_first_200_rows_and_is_told_so(tmp_path):
    tablehold(tmp_path, "load", "t", "-", stdin=b"s\n" + b"owl\n" * 201)
    ours, theirs = pty.openpty()
    command = [os.environ["TABLEHOLD"], "--db", tmp_path, "scan", "t"]
    with subprocess.Popen(command, stdout=theirs, stderr=subprocess.PIPE) as scan:
        shown = b""
        while "┘".encode() not in shown:
            shown += os.read(ours, 4096)
        assert b"the first 200 of 201 rows" in scan.stderr.read()
    os.close(ours)
    os.close(theirs)
    assert shown.count(b"owl") == 200
