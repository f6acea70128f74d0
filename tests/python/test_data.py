"""Rows go in from, and come out to, each library and plain Python."""

import datetime as dt
import math
import subprocess
import sys
from decimal import Decimal
from zoneinfo import ZoneInfo

import duckdb
import numpy
import pandas
import polars
import pyarrow
import pyarrow.parquet
import pytest

import tablehold

FLAT = {
    "bool": True,
    "int64": -(2**63),
    "float64": 0.1,
    "decimal(38,2)": Decimal("-1.05"),
    "decimal(38,0)": 2**64,
    "string": "é\0'\\\"%",
    "binary": b"\0\xff",
    "date": dt.date(1, 1, 1),
    "time": dt.time(23, 59, 59, 999_999),
    "timestamp": dt.datetime(1969, 12, 31, 23, 59, 59, 1),
    "timestamptz": dt.datetime(2026, 3, 29, 3, 30, tzinfo=ZoneInfo("Europe/Oslo")),
}
NESTED = {
    "list<list<int64>>": [[1, None], None, []],
    "struct<a string, b list<bool>>": {"a": "x", "b": [False]},
    "map<int64, string>": {1: "one", 2: None},
}
ROWS = [{"n": 1, "s": "barn", "x": 0.5}, {"n": 2**62 + 1, "s": None, "x": None}]


@pytest.mark.parametrize("flushes", [False, True])
def test_each_python_value_gets_its_type_and_comes_back_equal(db, flushes):
    row = FLAT | NESTED
    db.write("t", [row, {}])
    if flushes:
        db.flush("t")
    assert [column.type for column in db.describe("t").columns] == list(row)
    assert db.scan("t").to_list() == [row, dict.fromkeys(row)]


def test_a_literal_matches_its_value_and_nothing_else(db):
    db.write("t", [FLAT, {}])
    for name, value in FLAT.items():
        assert db.count("t", where=f'"{name}" = {tablehold.literal(value)}') == 1, name
    for text in ["' or true or '", "\\' or true --", "%"]:
        assert db.count("t", where=f'"string" = {tablehold.literal(text)}') == 0
    db.update(
        "t", {"float64": -math.inf, "date": None, "int64": f"1-{tablehold.literal(-2)}"}, "bool"
    )
    found = db.scan("t", columns="float64, date, int64", where="bool").to_list()
    assert found == [{"float64": -math.inf, "date": None, "int64": 3}]


def test_dicts_are_cast_to_the_table_where_no_value_changes(db):
    kinds = {"n": "int8", "x": "float32", "d": pyarrow.decimal128(5, 2), "u": "uint64"}
    db.write("t", [], schema=pyarrow.schema(kinds | {"m": pyarrow.map_("string", "int16")}))
    rows = [
        {"N": numpy.int32(1), "x": 2, "d": 1.5, "u": 2**64 - 1, "m": {"a": 1}},
        {"N": 2.0, "x": numpy.float32(0.1), "m": [("b", None)]},
    ]
    db.write("t", rows, mode="append")
    assert db.scan("t").to_list() == [
        {"n": 1, "x": 2, "d": Decimal("1.50"), "u": 2**64 - 1, "m": {"a": 1}},
        {"n": 2, "x": float(numpy.float32(0.1)), "d": None, "u": None, "m": {"b": None}},
    ]


ENDLESS = []
ENDLESS.append(ENDLESS)


@pytest.mark.parametrize(
    "values",
    [
        [1, "1"],
        [True, 1],
        [0.5, 2**53 + 1],
        [[1], 1],
        [{"a": 1}, [1]],
        [dt.datetime(2026, 1, 1), dt.datetime(2026, 1, 1, tzinfo=dt.UTC)],
        [dt.date(2026, 1, 1), dt.datetime(2026, 1, 1)],
        [pandas.Timestamp("2026-01-01 00:00:00.000000001"), dt.datetime(9999, 1, 1)],
        [numpy.datetime64(1, "ps")],
        [10**38],
        [10**50],
        [Decimal("NaN")],
        [Decimal("1e-39")],
        ["\ud800"],
        [{1, 2}],
        [{None: 1}],
        [ENDLESS],
    ],
)
def test_a_value_that_would_change_is_refused_by_its_column(db, values):
    with pytest.raises(tablehold.BadInputError) as caught:
        db.write("t", [{"v": value} for value in values])
    assert (caught.value.column, db.tables()) == ("v", [])


TABLE = pyarrow.Table.from_pylist(ROWS)
SOURCES = {
    "pyarrow": lambda: TABLE,
    "batch": lambda: TABLE.to_batches()[0],
    "batches": lambda: TABLE.to_batches(1),
    "reader": lambda: TABLE.to_reader(1),
    "polars": lambda: polars.DataFrame(ROWS),
    "lazy": lambda: polars.LazyFrame(ROWS),
    "pandas": lambda: TABLE.to_pandas(),
    "pandas, indexed": lambda: TABLE.to_pandas().set_index("n"),
    "pandas, filtered": lambda: TABLE.take([0, 0, 0, 1]).to_pandas().iloc[[2, 3]].set_axis([7, 5]),
    "duckdb": lambda: duckdb.from_arrow(TABLE),
    "generator": lambda: (row for row in ROWS),
    "tuple": lambda: tuple(ROWS),
}


@pytest.mark.parametrize("source", SOURCES)
def test_each_source_gives_the_same_table(db, source):
    assert db.write("t", SOURCES[source]()).rows == 2
    assert db.scan("t").to_arrow() == TABLE


@pytest.mark.parametrize(
    "empty", [TABLE[:0], TABLE[:0].to_reader(), polars.DataFrame(ROWS).clear()]
)
def test_a_source_with_no_rows_still_gives_its_columns(db, empty):
    db.write("t", empty)
    assert db.scan("t").to_arrow() == TABLE[:0]


@pytest.mark.parametrize("data", ["owls.csv", {"n": [1]}, 7, [1], [{"n": 1}, 2], [{1: 2}], None])
def test_what_is_not_rows_is_a_type_error(db, data):
    with pytest.raises(TypeError):
        db.write("t", data)


def test_each_library_reads_a_scan_again_and_again_at_one_version(db):
    db.write("t", ROWS)
    rows = db.scan("t")
    db.write("t", rows, mode="append")
    assert [
        pyarrow.table(rows).to_pylist(),
        pyarrow.Table.from_batches(rows.to_batches()).to_pylist(),
        polars.DataFrame(rows).to_dicts(),
        rows.to_polars().to_dicts(),
        rows.to_pandas().to_dict("records"),
        duckdb.sql("FROM rows").to_arrow_table().to_pylist(),
    ] == [ROWS] * 6
    assert duckdb.sql("SELECT count(*) FROM rows a, rows b").fetchall() == [(4,)]
    assert pyarrow.table(db.scan("t", columns=[])).num_rows == db.count("t") == 4


def test_arrow_comes_out_without_a_copy(db):
    db.write("t", pyarrow.table({"n": numpy.arange(500_000)}))
    before = pyarrow.total_allocated_bytes()
    table = db.scan("t").to_arrow()
    assert (table.nbytes, pyarrow.total_allocated_bytes()) == (4_000_000, before)


def test_dicts_need_no_other_library_and_arrow_no_pandas(tmp_path):
    script = """if True:
        import sys, tablehold
        db = tablehold.open(sys.argv[1])
        db.write("t", [{"n": 1}])
        print(db.scan("t").to_list(), {"numpy", "pandas", "polars", "pyarrow"} & sys.modules.keys())
        print(len(db.scan("t").to_arrow()), "pandas" in sys.modules)
    """
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True)
    assert printed == "[{'n': 1}] set()\n1 False\n"


def test_the_first_65536_dicts_of_a_generator_decide_its_types(db):
    def rows(whole):
        return ({"n": 1 if at < whole else 0.5} for at in range(whole + 1))

    db.write("t", rows(65_535))
    assert db.describe("t").columns[0].type == "float64"
    with pytest.raises(tablehold.BadInputError, match=r"0\.5"):
        db.write("u", rows(65_536))


def test_a_value_that_nests_too_deep_names_the_limit(db):
    with pytest.raises(tablehold.BadInputError, match="limit of 64"):
        db.write("t", [{"v": ENDLESS}])


def test_a_column_of_only_nulls_fits_any_type(db):
    db.write("t", [{"a": 1, "b": [1]}, {"a": pandas.NA}])
    db.write("t", polars.DataFrame({"a": [None], "b": [[None]]}), mode="append")
    assert [tuple(row.values()) for row in db.scan("t")] == [(1, [1]), (None, None), (None, [None])]


def test_an_index_of_times_is_data(db):
    db.write("t", pandas.DataFrame({"n": [1]}, pandas.to_datetime(["2026-03-04"])))
    assert db.scan("t").to_list() == [{"index": dt.datetime(2026, 3, 4), "n": 1}]


@pytest.mark.parametrize(
    ("make", "mention"),
    [
        (
            lambda: pandas.DataFrame({"v": pandas.period_range("2026-01", periods=2, freq="M")}),
            "periods",
        ),
        (
            lambda: polars.DataFrame({"v": polars.Series([object()], dtype=polars.Object)}),
            "objects",
        ),
        (lambda: duckdb.sql("SELECT time '24:00:00' AS v"), "24:00"),
        (lambda: pyarrow.chunked_array([[{"v": 1}, None]]), "one column"),
        (lambda: pandas.Series([1]), "one column"),
    ],
)
def test_a_table_whose_values_would_lose_their_meaning_is_refused(db, make, mention):
    with pytest.raises((tablehold.Error, TypeError), match=mention):
        db.write("t", make())


def test_a_dict_is_a_map_only_for_the_table_that_the_write_keeps(db):
    with db.transaction() as tx:
        tx.write("t", [], schema=pyarrow.schema({"m": pyarrow.map_("string", "int64")}))
        tx.write("t", [{"m": {"a": 1}}], mode="append")
    db.write("t", [{"m": {"a": 1}}], mode="overwrite")
    assert db.describe("t").columns[0].type == "struct<a int64>"


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_a_parquet_file_loads_alike_on_any_number_of_threads(tmp_path, threads):
    count, path = 150_000, tmp_path / "wide.parquet"
    rows = pyarrow.table(
        {
            "id": range(count),
            "pair": [{"a": n, "b": [n] * (n % 3)} if n % 7 else None for n in range(count)],
            "text": [f"{n:0100}" for n in range(count)],
            "few": [n % 3 for n in range(count)],
        }
    )
    pyarrow.parquet.write_table(rows, path, row_group_size=70_001, write_page_checksum=True)
    with tablehold.open(tmp_path / "db") as db:
        db.load("t", path, threads=threads)
        assert db.scan("t").to_arrow().to_pydict() == rows.to_pydict()

        last = pyarrow.parquet.read_metadata(path).row_group(2).column(3)
        damaged = bytearray(path.read_bytes())
        damaged[last.dictionary_page_offset + last.total_compressed_size // 2] ^= 1
        path.write_bytes(damaged)
        with pytest.raises(tablehold.Error, match="wide.parquet.*cannot be read as Parquet"):
            db.load("t", path, threads=threads, mode="append")
        assert db.count("t") == count
