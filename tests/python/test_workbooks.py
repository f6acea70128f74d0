"""Workbooks, as several libraries write them."""

import datetime as dt
import gzip
import io
import struct
import zipfile

import openpyxl
import pandas
import pytest
import xlsxwriter
import xlwt
from openpyxl.utils.datetime import CALENDAR_MAC_1904

import tablehold

ROWS = [
    {
        "n": 1,
        "x": 0.1,
        "zip": "501",
        "ok": True,
        "day": dt.date(2026, 3, 4),
        "at": dt.datetime(2026, 3, 4, 10, 30, 1),
        "note": ' é, "a"\nb',
    },
    {
        "n": -2,
        "x": 3.0,
        "zip": "7",
        "ok": False,
        "day": dt.date(1969, 12, 31),
        "at": dt.datetime(2026, 3, 5),
        "note": None,
    },
]
GRID = [list(ROWS[0]), *(list(row.values()) for row in ROWS)]


def xlsx(path, grid=GRID, epoch=None):
    book = openpyxl.Workbook()
    book.epoch = epoch or book.epoch
    for row in grid:
        book.active.append(row)
    book.save(path)
    return path


def xls(path):
    book, dates = xlwt.Workbook(), xlwt.easyxf(num_format_str="yyyy-mm-dd hh:mm")
    sheet = book.add_sheet("owls")
    for at, row in enumerate(GRID):
        for column, value in enumerate(row):
            sheet.write(at, column, value, *([dates] if isinstance(value, dt.date) else []))
    book.save(path)


def gzipped(path):
    path.write_bytes(gzip.compress(xlsx(io.BytesIO()).getvalue()))


def by_pandas(engine):
    return lambda path: pandas.DataFrame(ROWS).to_excel(path, index=False, engine=engine)


WRITERS = {
    "plain.xlsx": xlsx,
    "1904.XLSX": lambda path: xlsx(path, epoch=CALENDAR_MAC_1904),
    "title.xlsx": lambda path: xlsx(path, [["Owls of May"], [], *GRID]),
    "margins.xlsx": lambda path: xlsx(path, [[], *([None, *row] for row in GRID), [], [""]]),
    "pandas.xlsx": by_pandas("xlsxwriter"),
    "pandas.ods": by_pandas("odf"),
    "old.xls": xls,
    "packed.xlsx.gz": gzipped,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_form_gives_the_same_rows(db, tmp_path, name):
    WRITERS[name](tmp_path / name)
    notices = db.load("t", tmp_path / name).notices
    assert any('"zip" is text' in it and "types=" in it for it in notices)
    assert db.scan("t").to_list() == ROWS
    assert [it.type for it in db.describe("t").columns][:3] == ["int64", "float64", "string"]


def test_times_and_durations_are_read_as_such(db, tmp_path):
    row = {"clock": dt.time(10, 30), "wait": dt.timedelta(hours=30, seconds=1)}
    db.load("t", xlsx(tmp_path / "f.xlsx", [list(row), list(row.values())]))
    assert db.scan("t").to_list() == [row]


@pytest.mark.parametrize("epoch", [None, CALENDAR_MAC_1904])
def test_dates_before_the_workbooks_epoch_are_dates(db, tmp_path, epoch):
    days = [dt.date(1950, 1, 1), dt.date(1900, 3, 1), dt.date(1899, 5, 1), dt.date(1066, 10, 14)]
    db.load("t", xlsx(tmp_path / "f.xlsx", [["born"], *([day] for day in days)], epoch))
    assert [row["born"] for row in db.scan("t").to_list()] == days


def test_rows_that_may_not_be_a_title_are_never_skipped(db, tmp_path):
    path = xlsx(tmp_path / "f.xlsx", [["owl"], ["barn"], ["tawny", "rare"], ["snowy"]])
    with pytest.raises(tablehold.BadInputError, match="skip_rows=0"):
        db.load("t", path)
    assert db.load("t", path, skip_rows=0).rows == 3
    path = xlsx(tmp_path / "g.xlsx", [["Report", "May"], [], ["a", "b", "c"], [1, 2, 3]])
    assert any("skip_rows" in it for it in db.preview("u", path).notices)


def test_a_sheet_is_chosen_by_name_or_number(db, tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "f.xlsx") as book:
        sheets = [book.add_worksheet(name) for name in ["Old", "May", "June"]]
        for sheet in sheets:
            sheet.write_column(0, 0, ["sheet", sheet.name])
        sheets[1].activate()
        sheets[0].hide()
    assert '"June"' in db.load("t", path).notices[0]
    for sheet in ["june", 1]:
        db.load("t", path, sheet=sheet, mode="append")
    assert [row["sheet"] for row in db.scan("t").to_list()] == ["May", "June", "Old"]
    with pytest.raises(tablehold.BadInputError, match='"Old", "May", "June"'):
        db.load("u", path, sheet="July")


def test_a_formula_gives_its_saved_result(db, tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "f.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "n")
        sheet.write_formula(1, 0, "=6*7", value=42)
        sheet.write_formula(2, 0, "=NA()", value="#N/A")
    assert "line 3" in db.preview("t", path).notices[0]
    db.load("t", path, null="#N/A", keep_blank_rows=True)
    assert db.scan("t").to_list() == [{"n": 42}, {"n": None}]
    unsaved = xlsx(tmp_path / "g.xlsx", [["a", "n"], [1, "=6*7"]])
    assert "no saved result" in db.load("u", unsaved).notices[0]


def test_a_bad_row_is_named_by_its_number(db, tmp_path):
    path = xlsx(tmp_path / "f.xlsx", [[], ["n"], [1], [], ["two"], [3]])
    with pytest.raises(tablehold.BadInputError) as error:
        db.load("t", path, schema="n int64")
    assert (error.value.line, error.value.column) == (5, "n")
    assert db.load("t", path, schema="n int64", max_rejects=1).rows == 2


def with_sheet_size(path, size):
    """Changes the size that the archive's directory gives for the sheet."""
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, data.rindex(b"xl/worksheets/sheet1.xml") - 22, size)
    path.write_bytes(data)
    return path


def far_apart(path):
    book = openpyxl.Workbook()
    book.active["XFD1"] = "far"
    for row in range(1, 70_000):
        book.active.cell(row, 1, row)
    book.save(path)


def not_a_workbook(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("a.csv", "n\n1\n")


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda path: with_sheet_size(xlsx(path), 2**30), "limit of 1 GiB"),
        (lambda path: with_sheet_size(xlsx(path), 100), "workbook"),
        (far_apart, "limit of 1 GiB"),
        (lambda path: path.write_bytes(xlsx(path).read_bytes()[:-30]), "workbook"),
        (lambda path: path.write_text("n\n1\n"), 'format="csv"'),
        (not_a_workbook, "workbook"),
    ],
)
def test_a_file_that_is_too_large_or_damaged_is_refused(db, tmp_path, spoil, reason):
    spoil(tmp_path / "f.xlsx")
    with pytest.raises(tablehold.BadInputError, match=reason):
        db.load("t", tmp_path / "f.xlsx")
