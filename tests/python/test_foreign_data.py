"""What other libraries hand over is stored as it is, or refused, or changed with a notice."""

import datetime as dt
from decimal import Decimal

import numpy
import pandas
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tablehold

BAD = pa.array([b"tea", b"caf\xe9"]).view(pa.string())
BAD_TEXTS = {
    "string": BAD,
    "large": BAD.view(pa.binary()).cast(pa.large_binary()).view(pa.large_string()),
    "view": BAD.view(pa.binary()).cast(pa.binary_view()).view(pa.string_view()),
    "cut character": pa.array([b"\xc3", b"\xa9"]).view(pa.string()),
    "dictionary": pa.DictionaryArray.from_arrays([1, 0], BAD),
    "runs": pa.Array.from_buffers(
        pa.run_end_encoded(pa.int32(), pa.string()),
        3,
        [None],
        children=[pa.array([1, 3], pa.int32()), BAD],
    ),
    "list": pa.ListArray.from_arrays([0, 2], BAD),
    "struct": pa.StructArray.from_arrays([BAD], ["a"]),
    "map": pa.MapArray.from_arrays([0, 2], BAD, [1, 2]),
}


@pytest.mark.parametrize("name", BAD_TEXTS)
def test_text_that_is_not_utf8_is_refused(db, name):
    for options in [{}, {"partition_by": ["v"]}][: 1 if name in ["list", "struct", "map"] else 2]:
        with pytest.raises(tablehold.BadInputError, match="not UTF-8"):
            db.write("t", pa.table({"v": BAD_TEXTS[name]}), **options)
    assert tablehold.open(db.path).tables() == []


def test_a_file_or_a_partitioner_with_such_text_is_refused(db, tmp_path):
    pq.write_table(pa.table({"v": BAD}), tmp_path / "bad.parquet")
    with pytest.raises(tablehold.BadInputError, match=r"(?i)utf-?8"):
        db.load("t", tmp_path / "bad.parquet")
    with pytest.raises(tablehold.BadInputError, match="not UTF-8"):
        db.write("t", [{"n": 1}, {"n": 2}], partitioner=lambda _: BAD, partition_keys="k string")
    assert db.tables() == []


def test_a_name_that_is_not_utf8_is_refused(db):
    # PyArrow itself refuses to export such a name at the top level.
    rows = pa.table({"s": pa.nulls(1, pa.struct([pa.field(b"\xe9", "i8")]))})
    with pytest.raises(tablehold.InvalidError, match="non-utf8"):
        db.write("t", rows)
    with pytest.raises(tablehold.InvalidError, match="schema"):
        db.write("t", [], schema=rows.schema)
    assert db.tables() == []


@pytest.mark.parametrize("kind", [pa.large_string(), pa.large_binary()], ids=str)
def test_one_array_of_over_2_gib_is_written(db, kind):
    rows, width = 2100, 1 << 20
    # Pages of zeros that are never written to take no memory.
    text = numpy.zeros(rows * width, numpy.uint8)
    text[-3:] = list(b"end")
    offsets = numpy.arange(rows + 1, dtype=numpy.int64) * width
    values = pa.Array.from_buffers(kind, rows, [None, pa.py_buffer(offsets), pa.py_buffer(text)])
    assert db.write("t", pa.table({"n": range(rows), "v": values})).rows == rows
    assert db.scan("t", where=f"n = {rows - 1}").to_list()[0]["v"] == values[-1].as_py()


def with_footer_count(path, count):
    """Writes three rows. A count is a field of Thrift's, and the file's own comes first."""
    pq.write_table(pa.table({"n": [1, 2, 3]}), path, row_group_size=2, store_schema=False)
    whole = path.read_bytes()
    footer = len(whole) - 8 - int.from_bytes(whole[-8:-4], "little")
    path.write_bytes(
        whole[:footer] + whole[footer:].replace(b"\x16\x06", bytes([0x16, count * 2]), 1)
    )
    assert pq.read_metadata(path).num_rows == count
    return path


def test_a_footer_that_miscounts_never_loses_rows(db, tmp_path):
    result = db.load("t", with_footer_count(tmp_path / "none.parquet", 0))
    assert (result.rows, "counts 0 rows" in result.notices[0]) == (3, True)
    for count in [2, 4]:
        with pytest.raises(tablehold.BadInputError, match=f"counts {count} rows"):
            db.load("u", with_footer_count(tmp_path / "some.parquet", count))


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("use_dictionary", [False, True])
def test_a_page_that_fails_its_checksum_is_refused(db, tmp_path, version, use_dictionary):
    path = tmp_path / "flipped.parquet"
    options = {"compression": "none", "write_statistics": False, "write_page_checksum": True}
    options |= {"data_page_version": version, "use_dictionary": use_dictionary}
    pq.write_table(pa.table({"s": ["barn"]}), path, **options)
    path.write_bytes(path.read_bytes().replace(b"barn", b"born"))
    with pytest.raises(tablehold.BadInputError, match=r"(?i)checksum"):
        db.load("t", path)


@pytest.mark.parametrize("store_schema", [False, True])
def test_int96_keeps_every_year_and_is_never_rounded(db, tmp_path, store_schema):
    def load(table):
        options = {"use_deprecated_int96_timestamps": True, "store_schema": store_schema}
        pq.write_table(table, tmp_path / "old.parquet", **options)
        db.load("t", tmp_path / "old.parquet")

    fine = pa.table({"at": pa.array([1000, 1], pa.timestamp("ns"))})
    load(fine)
    assert db.scan("t").to_arrow()["at"] == fine["at"]
    db.drop("t")
    times = [dt.datetime(1, 1, 1), dt.datetime(9999, 12, 31, 1, 2, 3, 4)]
    rows = [{"at": it, "all": times, "s": {"n": 1, "at": it}} for it in times]
    load(pa.Table.from_pylist(rows))
    assert db.scan("t").to_list() == rows


@pytest.mark.parametrize(
    ("values", "mention"),
    [
        (pandas.period_range("2025-03", periods=1, freq="M"), "pandas.period"),
        (pandas.interval_range(0, 1), "pandas.interval"),
    ],
)
def test_a_type_that_loses_its_meaning_gets_a_notice(db, tmp_path, values, mention):
    pandas.DataFrame({"v": values}).to_parquet(tmp_path / "typed.parquet")
    [notice] = db.load("t", tmp_path / "typed.parquet").notices
    assert mention in notice


def test_an_index_that_a_parquet_file_only_mentions_gets_a_notice(db, tmp_path):
    frame = pandas.DataFrame({"n": [1, 2]}, pandas.RangeIndex(2023, 2025, name="year"))
    frame.to_parquet(tmp_path / "years.parquet")
    [notice] = db.load("t", tmp_path / "years.parquet").notices
    assert '"year"' in notice


def test_the_keys_of_joined_frames_are_kept_or_get_a_notice(db):
    years = pandas.concat(
        {2023: pandas.DataFrame({"n": [1, 2]}), 2024: pandas.DataFrame({"n": [3]})}
    )
    assert db.write("t", years).notices == []
    assert db.scan("t").to_arrow().to_pydict() == {"level_0": [2023, 2023, 2024], "n": [1, 2, 3]}

    db.write("plain", [{"n": 0}])
    [notice] = db.write("plain", years, mode="append").notices
    assert ('"level_0"' in notice, db.count("plain")) == (True, 4)


def test_an_upsert_names_the_columns_that_some_dict_lacks(db):
    db.write("t", [{"id": 1, "n": 1, "a": 1, "b": 1}])
    rows = [{"id": 1, "n": 2, "a": None}, {"id": 2, "a": 2}]
    [notice] = db.write("t", rows, mode="append", upsert_on=["id"]).notices
    assert notice.endswith('to null: "n", "b"')


def test_numbers_are_read_as_their_text_is(db, tmp_path):
    long = "35000000000000000000000000000000000000000000000e-46"
    (tmp_path / "rows.csv").write_text(f"x,d\n2.2,{long}\n")
    db.load("t", tmp_path / "rows.csv", schema="x float32, d decimal(9,2)")
    db.write("t", [{"x": 2.2, "d": Decimal(long)}], mode="append")
    assert db.scan("t").to_list() == [{"x": float(numpy.float32(2.2)), "d": Decimal("3.50")}] * 2
    assert db.count("t", where=f"x = 2.2 and d = '{long}'") == 2
    for changed in [16_777_217.0, 1e39]:
        with pytest.raises(tablehold.BadInputError, match="would change"):
            db.write("t", [{"x": changed}], mode="append")


def test_a_salvage_can_skip_a_lost_file(db, tmp_path):
    db.write("t", [{"p": 1}, {"p": 2}], partition_by=["p"])
    db.flush("t")
    lost = db.describe("t").files[0].path
    (db.path / lost).unlink()
    found = tablehold.salvage(db.path, tmp_path / "copy", skip_damaged=True)
    assert found.left_out == [tablehold.LeftOut("t", "p=1", 0, [str(lost)], 1)]
    assert tablehold.open(tmp_path / "copy").scan("t").to_list() == [{"p": 2}]
