"""Exports to files."""

import pytest

import tablehold


@pytest.mark.parametrize("ending", ["csv", "tsv", "jsonl", "parquet", "arrow"])
def test_an_export_loads_back(db, tmp_path, ending):
    rows = [{"n": 1, "text": 'a,"b"\n'}, {"n": None, "text": ""}]
    db.write("t", rows)
    assert db.scan("t").export(tmp_path / f"t.{ending}") == 2
    assert db.scan("t").export(tmp_path / "t.other", ending) == 2
    assert (tmp_path / "t.other").read_bytes() == (tmp_path / f"t.{ending}").read_bytes()
    db.load("back", tmp_path / f"t.{ending}")
    assert db.scan("back").to_list() == rows


def test_an_export_names_a_wrong_format_and_can_defuse_formulas(db, tmp_path):
    db.write("t", [{"text": "=1"}])
    with pytest.raises(tablehold.InvalidError, match="jsonl"):
        db.scan("t").export(tmp_path / "t.csv", "excel")
    db.scan("t").export(tmp_path / "t.csv", spreadsheet=True)
    assert (tmp_path / "t.csv").read_text() == "text\n'=1\n"
