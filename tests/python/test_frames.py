"""What data frames and NumPy hold: durations, nanoseconds, UUIDs, arrays and columns that drift."""

import datetime as dt
import uuid
from decimal import Decimal

import deltalake
import duckdb
import numpy
import pandas
import polars
import pyarrow
import pyarrow.dataset
import pyarrow.parquet
import pytest

import tablehold

ID = uuid.UUID("80000000-0000-4000-8000-0000000000ff")
VALUES = {
    "uuid": ID,
    "duration": dt.timedelta(days=-1, microseconds=1),
    "duration_ns": pandas.Timedelta(-1),
    "timestamp_ns": pandas.Timestamp("1969-12-31 23:59:59.999999999"),
    "timestamptz_ns": pandas.Timestamp("2026-03-04 10:00:00.000000001", tz="Europe/Paris"),
}


def types(db, table="t"):
    return {column.name: column.type for column in db.describe(table).columns}


@pytest.mark.parametrize(("kind", "value"), VALUES.items())
def test_a_value_comes_back_as_itself_and_finds_its_row(db, kind, value):
    row = {"k": value, "v": None, "l": [value, None]}
    db.write("t", [row], primary_key="k", types=f"v {kind}")
    assert types(db) == {"k": kind, "v": kind, "l": f"list<{kind}>"}
    assert db.get("t", value) == row
    db.flush("t")
    assert db.count("t", where=f"k = {tablehold.literal(value)}") == 1
    db.update("t", {"v": value, "l": [value]}, where="k = :k", params={"k": value})
    assert db.scan("t").to_list() == [{"k": value, "v": value, "l": [value]}]


@pytest.mark.parametrize(("kind", "value"), VALUES.items())
def test_a_type_survives_pandas_arrow_and_parquet(db, kind, value):
    db.write("t", pandas.DataFrame({"v": [value, None]}))
    db.flush("t")
    db.write("pandas", db.scan("t").to_pandas())
    db.write("arrow", db.scan("t").to_arrow())
    db.write("file", pyarrow.parquet.read_table(f"{db.path}/{db.describe('t').files[0].path}"))
    for table in ["t", "pandas", "arrow", "file"]:
        assert types(db, table)["v"] == kind, table
        assert db.scan(table, columns="v").to_list() == [{"v": value}, {"v": None}]


def test_duckdb_and_polars_read_and_write_the_types(db, tmp_path):
    sql = f"SELECT '{ID}'::UUID AS id, '2026-03-04 10:00:00.000000001'::TIMESTAMP_NS AS seen"
    duckdb.sql(sql).to_parquet(str(tmp_path / "f.parquet"))
    db.load("t", tmp_path / "f.parquet")
    assert types(db) == {"id": "uuid", "seen": "timestamp_ns"}
    scan = db.scan("t")
    assert duckdb.sql("SELECT id, epoch_ns(seen) % 10 FROM scan").fetchall() == [(ID, 1)]
    assert scan.to_polars()["seen"].dt.nanosecond().to_list() == [1]

    frame = polars.DataFrame({"wait": [dt.timedelta(minutes=90)]})
    db.write("u", frame)
    assert db.scan("u").to_polars().equals(frame)


def test_numpy_values_are_taken_in_rows_and_updates(db):
    row = {
        "n": numpy.int32(7),
        "x": numpy.float32(0.5),
        "ok": numpy.bool_(True),
        "s": numpy.str_("é"),
        "day": numpy.datetime64("2026-03-04"),
        "wait": numpy.timedelta64(90, "m"),
        "v": numpy.array([1.5, 2], "float32"),
        "grid": numpy.arange(4).reshape(2, 2).T,
    }
    plain = {name: value.tolist() for name, value in row.items()}
    db.write("t", [row, {"n": numpy.uint8(8), "day": numpy.datetime64("NaT", "D")}])
    assert db.scan("t", where="n = 7").to_list() == [plain]
    assert db.count("t", where="day is null") == 1
    db.update("t", row | {"s": ":s"}, where="n = :n", params={"n": numpy.int64(8), "s": row["s"]})
    assert db.scan("t").to_list() == [plain] * 2


@pytest.mark.parametrize("rows", [3, 30_000])
def test_an_embedding_can_be_null(db, tmp_path, rows):
    kind = pyarrow.list_(pyarrow.field("item", pyarrow.float32(), nullable=False), 2)
    vectors = [[1.0, 2.0], None, [3.0, 4.0]] * (rows // 3)
    table = pyarrow.table({"v": pyarrow.array(vectors, kind)})
    db.write("t", table)
    db.write("t", table.slice(1), mode="append")
    assert db.scan("t").to_arrow()["v"].to_pylist() == vectors + vectors[1:]
    db.write("u", polars.DataFrame({"v": vectors}, {"v": polars.Array(polars.Float32, 2)}))
    assert db.scan("u").to_arrow()["v"].to_pylist() == vectors


NOON = dt.datetime(2026, 3, 4, 12)


@pytest.mark.parametrize(
    "values",
    [
        [1, "two"],
        [[1], 2],
        [object(), None],
        [1.5, True],
        [NOON.date(), NOON],
        [NOON.date(), 45000],
        [[NOON], [7]],
        [NOON, NOON.replace(tzinfo=dt.UTC)],
    ],
)
def test_a_pandas_column_that_has_no_one_type_is_named(db, values):
    with pytest.raises(tablehold.BadInputError) as error:
        db.write("t", pandas.DataFrame({"n": [1, 2], "mixed": values}))
    assert error.value.column == "mixed"


@pytest.mark.parametrize("value", [*list(VALUES.values())[1:], NOON.date(), 1.5])
def test_a_pandas_column_of_objects_keeps_its_values(db, value):
    objects = pandas.Series([value, numpy.nan], dtype=object)
    db.write("t", pandas.DataFrame({"v": objects, "l": [[value], None]}))
    assert db.scan("t").to_list() == [{"v": value, "l": [value]}, {"v": None, "l": None}]


@pytest.mark.parametrize("merge_schema", [False, True])
def test_an_append_takes_the_types_that_other_libraries_use_instead(db, merge_schema):
    row = {"id": ID, "wait": dt.timedelta(days=1, minutes=90), "day": NOON.date(), "s": None}
    db.write("t", [row | {"s": "x"}])
    sql = (
        f"SELECT '{ID}'::UUID AS id, INTERVAL '1 day 90 minutes' AS wait, DATE '2026-03-04' AS day"
    )
    frame = pandas.DataFrame([row | {"day": pandas.Timestamp("2026-03-04"), "s": numpy.nan}])
    ours = db.scan("t", columns=["id", "wait", "day"]).to_polars()
    for data in [duckdb.sql(sql), frame, ours, [row | {"id": str(ID)}]]:
        db.write("t", data, mode="append", merge_schema=merge_schema)
    assert db.scan("t", where="s is null").to_list() == [row] * 4
    for data in [duckdb.sql("SELECT INTERVAL 1 MONTH AS wait"), [{"id": "7"}], [{"day": NOON}]]:
        with pytest.raises(tablehold.BadInputError):
            db.write("t", data, mode="append", merge_schema=merge_schema)


def test_a_parquet_column_of_nulls_takes_the_type_of_a_later_file(db, tmp_path):
    pyarrow.parquet.write_table(pyarrow.table({"x": [None]}), tmp_path / "a.parquet")
    (tmp_path / "b.csv").write_text("x\n5\n")
    pyarrow.parquet.write_table(pyarrow.table({"x": [7]}), tmp_path / "c.parquet")
    db.load("t", tmp_path / "?.*", merge_schema=True)
    assert db.scan("t").to_list() == [{"x": None}, {"x": 5}, {"x": 7}]


def test_every_type_that_describe_prints_can_be_given_back(db):
    row = {"l": [["a"]], "s": {"x y": 1, "in": {"m": Decimal("1.5")}}, "m": {1: [ID]}, **VALUES}
    db.write("t", [row])
    db.create("u", ", ".join(f"{name} {kind}" for name, kind in types(db).items()))
    db.insert("u", [row])
    assert (types(db, "u"), db.scan("u").to_list()) == (types(db), [row])


def test_dicts_can_drift_and_the_delta_export_follows(db):
    db.write("t", [{"n": 1, "b": None, "o": {"x": 1}}])
    db.publish("t")
    db.write(
        "t", [{"n": 2.5, "b": 7, "o": {"y": "é"}, "c": True}], mode="append", merge_schema=True
    )
    expected = [
        {"n": 1.0, "b": None, "o": {"x": 1, "y": None}, "c": None},
        {"n": 2.5, "b": 7, "o": {"x": None, "y": "é"}, "c": True},
    ]
    assert db.scan("t").to_list() == expected
    assert polars.read_delta(str(db.publish("t").path)).sort("n").to_dicts() == expected
    first = deltalake.DeltaTable(f"{db.path}/t", version=0)
    assert polars.read_delta(first).to_dicts() == [{"n": 1, "b": None, "o": {"x": 1}}]

    db.alter("t", widen="b decimal(20,1)", rename_table="u")
    published = polars.read_delta(str(db.publish("u").path)).sort("n")
    assert published.to_dicts() == expected
    assert published["b"].dtype == polars.Decimal(20, 1)


def test_a_folder_that_pyarrow_partitioned_comes_back_whole(db, tmp_path):
    rows = [
        {"n": 1, "day": dt.date(2026, 3, 4), "kind": "a/b=c é%20"},
        {"n": 2, "day": None, "kind": "007"},
    ]
    pyarrow.dataset.write_dataset(
        pyarrow.Table.from_pylist(rows),
        tmp_path / "set",
        format="parquet",
        partitioning=["day", "kind"],
        partitioning_flavor="hive",
    )
    preview = db.preview("t", tmp_path / "set", source_column="file")
    assert [it.type for it in preview.columns] == ["int64", "date", "string", "string"]
    assert (preview.rows, db.tables()) == (2, [])
    db.load("t", tmp_path / "set")
    assert db.scan("t").to_list() == rows
