"""The command keeps the flags and the JSON keys of the last release, which `command.txt` lists."""

from pathlib import Path

import pytest
from command import surface

RELEASED = set(Path(__file__).with_name("command.txt").read_text().splitlines())


def test_nothing_released_is_broken(root):
    assert RELEASED - set(surface(root / "target/debug/tablehold")) == set()


@pytest.mark.parametrize(
    ("edit", "lost"),
    [
        ("s/--load-id/--batch-id/", "load --load-id VALUE"),
        ('s/"rows_purged"/"purged"/', "compact prints $[].rows_purged: int"),
        ('s/"skipped":false/"skipped":0/', "load prints $.skipped: bool"),
    ],
)
def test_a_break_is_found(root, tmp_path, edit, lost):
    edited = tmp_path / "tablehold"
    edited.write_text(f"#!/bin/sh\n'{root}/target/debug/tablehold' \"$@\" | sed '{edit}'\n")
    edited.chmod(0o755)
    assert lost in RELEASED - set(surface(edited))
