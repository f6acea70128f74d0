"""Releases of other engines that are two years old read our files, and filter them rightly."""

import math
import os
import pickle
import subprocess
from pathlib import Path

import pyarrow as pa
import pytest
from test_other_readers import ROWS, SCHEMA, by_id
from test_other_readers import tablehold as run


def read(engine, *files):
    command = [os.environ["OLD_PYTHON"], Path(__file__).parent / "old/read.py", engine, *files]
    return pickle.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def files_of(db, table, folder):
    """Its data file, and an export of it."""
    db.flush(table)
    run(db.path, "scan", table, "--output", folder / f"{table}.parquet")
    return [db.path / db.describe(table).files[0].path, folder / f"{table}.parquet"]


@pytest.mark.parametrize("engine", ["duckdb", "polars", "pyarrow", "spark"])
def test_they_find_every_row(db, tmp_path, engine):
    rows = [it | {"floats": [0.5, None], "pair": {"x": it["f32"]}} for it in ROWS]
    db.write("schema", [], schema=SCHEMA)
    extra = [("floats", pa.list_(pa.float64())), ("pair", pa.struct({"x": pa.float32()}))]
    table = pa.Table.from_pylist(rows, pa.schema([*db.scan("schema").to_arrow().schema, *extra]))
    if engine == "spark":
        table = table.drop_columns("t")  # It has no type for a time of day.
    files = []
    for codec in ["snappy", "zstd", "lz4", "none"]:
        db.write(codec, table, compression=codec)
        files += files_of(db, codec, tmp_path)
    db.write("odd", pa.table({"id": range(3), "f64": [-0.0, math.nan, 0.5]}))

    *whole, odd, odd_export = read(engine, *files, *files_of(db, "odd", tmp_path))
    for found, above in whole:
        assert by_id(found) == table.to_pylist()
        assert sorted(above) == [it["id"] for it in ROWS if (it["f64"] or 0) > 1]
    # To all but PyArrow, NaN is greater than every number.
    assert [odd[1], odd_export[1]] == [[] if engine == "pyarrow" else [1]] * 2


def test_no_column_has_an_order_that_some_of_them_refuse(db, tmp_path):
    db.write("t", [{"x": 0.5, "y": [0.5]}])
    for path in files_of(db, "t", tmp_path):
        # Polars 1.41 knows only the first of Thrift's union, `TYPE_ORDER`.
        assert path.read_bytes()[:-9].endswith(b"\x1c\0\0" * 2)
