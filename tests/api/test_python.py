"""The Python package keeps the API of the last release."""

import shutil

import griffe
import pytest

PACKAGE = "crates/python/python"


def breaks(old, new):
    apis = [
        griffe.load("tablehold", search_paths=[it], resolve_aliases=True, allow_inspection=False)
        for it in (old, new)
    ]
    return [it.explain() for it in griffe.find_breaking_changes(*apis)]


def test_nothing_released_is_broken(release, root):
    assert breaks(release / PACKAGE, root / PACKAGE) == []


@pytest.mark.parametrize(
    ("file", "old", "new", "named"),
    [
        ("_database.py", "def backup(", "def back_up(", "backup"),
        ("_database.py", "dry_run: bool = False", "dry_run: bool = True", "dry_run"),
        ("_statements.py", "table: str, where: str,", "table: str, rows: str,", "where"),
        ("_results.py", "    rejected: int", "    refused: int", "rejected"),
        ("_options.py", "    load_id:", "    batch_id:", "load_id"),
        ("errors.py", "InvalidError(Error, ValueError)", "InvalidError(Error)", "InvalidError"),
        ("spark/_write.py", "table: str | None = None", "table: str", "table"),
    ],
)
def test_a_break_is_found(release, root, tmp_path, file, old, new, named):
    shutil.copytree(root / PACKAGE, tmp_path, dirs_exist_ok=True)
    path = tmp_path / "tablehold" / file
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    assert any(named in it for it in breaks(release / PACKAGE, tmp_path))
