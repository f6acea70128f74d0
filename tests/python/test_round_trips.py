"""Every value that is printed or returned is taken again: in a load, a filter and a partition."""

import csv
import io
import json
import math
from decimal import Decimal

import pyarrow as pa
import pytest
from test_other_readers import tablehold as run

import tablehold

DAYS = [-(2**31), -719_529, -719_163, 0, 2_932_897, 2**31 - 1]
MICROS = [-(2**63), -62_135_596_800_000_001, -1, 253_402_300_800_000_000, 2**63 - 1]
FLOATS = [-math.inf, -1.5, 0.0, 0.1, 1e-40, 16_777_216.0, 1e22, 3e38, math.inf, math.nan]
TEXTS = ["", " a ", "null", "v", "\ufeffa", 'a,"b"\r\n', "a=b", "it's", "\\x00", "-1", "é"]
FLAT = {
    "bool": pa.array([False, True]),
    "int64": pa.array([-(2**63), 2**63 - 1]),
    "uint64": pa.array([0, 2**64 - 1], pa.uint64()),
    "float32": pa.array(FLOATS, pa.float32()),
    "float64": pa.array([*FLOATS, 5e-324, 2.0**63, 1.7976931348623157e308]),
    "decimal(38,0)": pa.array([10**38 - 1, 1 - 10**38], pa.decimal128(38, 0)),
    "decimal(38,38)": pa.array([Decimal("-1e-38"), Decimal("." + "9" * 38)], pa.decimal128(38, 38)),
    "string": pa.array(TEXTS),
    "binary": pa.array([b"", b"\xff\0", b"\\x00", b"null"]),
    "date": pa.array(DAYS, pa.date32()),
    "time": pa.array([0, 1000, 86_399_999_999], pa.time64("us")),
    "timestamp": pa.array(MICROS, pa.timestamp("us")),
    "timestamptz": pa.array(MICROS, pa.timestamp("us", "UTC")),
}


def nested(name, values):
    ends = [0, 0, len(values)]
    yield f"list<{name}>", pa.ListArray.from_arrays(ends, values)
    yield f"struct<a {name}>", pa.StructArray.from_arrays([values], ["a"])
    twice = pa.concat_arrays([values, values])
    yield f"map<{name}, {name}>", pa.MapArray.from_arrays([0, 0, len(twice)], twice, twice)


COLUMNS = FLAT | dict(it for name, values in FLAT.items() for it in nested(name, values))


def write(db, name, **options):
    values = pa.concat_arrays([COLUMNS[name], pa.nulls(1, COLUMNS[name].type)])
    db.write("t", pa.table({"n": range(len(values)), "v": values}), **options)


def printed(db, table="t"):
    return sorted(run(db.path, "scan", table, "--format", "jsonl").splitlines())


@pytest.mark.parametrize("name", COLUMNS)
def test_an_export_loads_back(db, tmp_path, name):
    write(db, name)
    for kind in ["csv", "jsonl", "parquet", "arrow"]:
        run(db.path, "scan", "t", "--format", kind, "--output", tmp_path / f"out.{kind}")
        db.load(kind, tmp_path / f"out.{kind}", schema=db.scan("t").to_arrow().schema)
        assert printed(db, kind) == printed(db), kind


@pytest.mark.parametrize("name", FLAT)
def test_a_printed_value_finds_its_row(db, name):
    write(db, name)
    text = run(db.path, "scan", "t", "--where", "v is not null").decode()
    rows = list(csv.reader(io.StringIO(text, newline="")))[1:]
    assert len(rows) == len(FLAT[name])
    is_number = name.startswith(("int", "uint", "float", "decimal", "bool"))
    for n, value in rows:
        for constant in [tablehold.literal(value), *([value] if is_number else [])]:
            assert db.scan("t", columns="n", where=f"v = {constant}").to_list() == [{"n": int(n)}]


@pytest.mark.parametrize(
    ("name", "field"),
    [
        *((name, "v") for name in FLAT),
        *(("date", f"{period}(v)") for period in ["year", "month", "day"]),
        *(("timestamp", f"{period}(v)") for period in ["year", "month", "day", "hour"]),
    ],
)
def test_a_listed_partition_can_be_dropped_by_its_name(db, name, field):
    write(db, name, partition_by=[field])
    listed = json.loads(run(db.path, "partitions", "t", "--json"), parse_float=str)
    for partition in listed:
        [(key, value)] = partition["values"].items()
        text = value if isinstance(value, str) else json.dumps(value)
        dropped = run(
            db.path, "drop-partition", "t", key if value is None else f"{key}={text}", "--json"
        )
        assert json.loads(dropped)["rows"] == partition["rows"], partition
    assert db.count("t") == 0


@pytest.mark.parametrize("name", [it for it in COLUMNS if "date" not in it and "stamp" not in it])
def test_returned_values_can_be_written_back(db, name):
    write(db, name)
    before = printed(db)
    db.write("t", db.scan("t").to_list(), mode="append", replace_where="true")
    assert printed(db) == before


@pytest.mark.parametrize("name", [it for it in FLAT if "date" not in it and "stamp" not in it])
def test_a_returned_value_finds_its_row_and_its_partition(db, name):
    write(db, name, partition_by=["v"])
    for row in db.scan("t", where="v is not null").to_list():
        found = db.scan("t", columns="n", where=f"v = {tablehold.literal(row['v'])}")
        assert found.to_list() == [{"n": row["n"]}]
    assert {db.drop_partitions("t", it.values).deleted for it in db.partitions("t")} == {1}
