"""Other engines read every encoding that we write, in chunks of awkward sizes and contents."""

import json
import random
from decimal import Decimal

import duckdb
import polars
import pyarrow
import pyarrow.parquet
import pytest
from test_other_readers import tablehold

# Each is the size of one file. They lie around the blocks of 8, 32 and 128, and past a page.
SIZES = [1, 2, 3, 9, 32, 33, 34, 128, 129, 130, 1000, 70_000]

# Spark's vectorized reader has read these since 3.3.
ENCODINGS = {"PLAIN", "RLE", "RLE_DICTIONARY", "DELTA_BINARY_PACKED"}


def columns(bits):
    """The value in each row of a file, and its type."""
    return {
        "steady": (lambda n: n * 3, pyarrow.int64()),
        "falling": (lambda n: -n * n, pyarrow.int64()),
        "wide": (lambda n: bits(61) - 2**60, pyarrow.int64()),
        "widest": (lambda n: bits(64) - 2**63, pyarrow.int64()),
        "runs": (lambda n: (n // 100 % 5) << 40, pyarrow.int64()),
        "small": (lambda n: bits(8) - 128, pyarrow.int8()),
        "unsigned": (lambda n: 2**32 - 1 - bits(20), pyarrow.uint32()),
        "money": (lambda n: Decimal(bits(24) - 2**23) / 100, pyarrow.decimal128(9, 2)),
        "floats": (lambda n: bits(20) / 8, pyarrow.float32()),
        "levels": (lambda n: bits(2) / 3, pyarrow.float64()),
        "constant": (lambda n: "owl", pyarrow.string()),
        "empty": (lambda n: "", pyarrow.string()),
        "unique": (lambda n: "é" * bits(6) + str(n), pyarrow.string()),
        "starts_empty": (lambda n: str(n) * 20 if n > 30_000 else "", pyarrow.string()),
        "raw": (lambda n: bits(24).to_bytes(3), pyarrow.binary()),
    }


NULLS = {
    "": lambda n: False,
    "_some": lambda n: n % 3 == 0,
    "_first": lambda n: n < 40_000,
}


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """The rows, and the files that hold them."""
    folder, rows = tmp_path_factory.mktemp("encodings"), [n for size in SIZES for n in range(size)]
    arrays = {"id": range(len(rows)), "size": [size for size in SIZES for _ in range(size)]}
    for name, (value, kind) in columns(random.Random(1).getrandbits).items():
        for suffix, is_null in NULLS.items():
            values = [None if is_null(n) else value(n) for n in rows]
            arrays[name + suffix] = pyarrow.array(values, kind)
    table, db = pyarrow.table(arrays), folder / "db"
    pyarrow.parquet.write_table(table, folder / "in.parquet")
    tablehold(db, "load", "t", folder / "in.parquet", "--partition-by", "size")
    files = json.loads(tablehold(db, "describe", "t", "--json"))["files"]
    return table, [str(db / file["path"]) for file in files]


READERS = {
    "duckdb": lambda files: duckdb.read_parquet(files).to_arrow_table(),
    "polars": lambda files: polars.read_parquet(files, glob=False).to_arrow(),
    "pyarrow": lambda files: pyarrow.parquet.read_table(files, partitioning=None),
}


@pytest.mark.parametrize("reader", READERS)
def test_each_reader_finds_the_rows(written, reader):
    table, files = written
    found = READERS[reader](files).sort_by("id").cast(table.schema)
    assert [name for name in table.column_names if found[name] != table[name]] == []


def test_the_encodings_are_those_that_older_sparks_read_too(written):
    groups = [pyarrow.parquet.read_metadata(file).row_group(0) for file in written[1]]
    chunks = [group.column(at) for group in groups for at in range(group.num_columns)]
    assert {encoding for chunk in chunks for encoding in chunk.encodings} == ENCODINGS
