"""The last release's own command, on databases that this one has written."""

import os
import subprocess
from pathlib import Path

import pytest

ROWS = "id,n\n1,1\n2,2\n"


@pytest.fixture(scope="module")
def commands(root, release):
    """The old command, and the new one that `scripts/check-api` has built."""
    target = Path(os.environ.get("CARGO_TARGET_DIR", root / "target"))
    # Optimising would take minutes, and save seconds.
    build = ["cargo", "build", "--quiet", "--bin", "tablehold", "--config=profile.dev.opt-level=0"]
    subprocess.run([*build, "--target-dir", release / "target"], cwd=release, check=True)
    return [folder / "debug" / "tablehold" for folder in (release / "target", target)]


def run(command, db, *arguments, rows=""):
    line = [command, "--db", db, *arguments]
    return subprocess.run(line, input=rows, capture_output=True, text=True, check=False)


def contents(db):
    return {path: path.read_bytes() for path in db.rglob("*") if path.is_file()}


def test_it_opens_a_database_that_uses_no_new_feature(commands, tmp_path):
    old, new = commands
    assert run(new, tmp_path, "create", "t", "--schema", "id int64, n int64").returncode == 0
    for step in [["merge", "t", "-", "--on", "id"], ["flush", "t"]] * 2:
        assert run(new, tmp_path, *step, rows=ROWS).returncode == 0
    assert run(old, tmp_path, "scan", "t").stdout == ROWS
    assert run(old, tmp_path, "verify").returncode == 0


@pytest.mark.parametrize(
    ("flag", "feature"), [("--primary-key", "primary-keys"), ("--sort-by", "sort-order")]
)
def test_it_holds_off_an_upgrade_and_then_refuses_it_by_name(commands, tmp_path, flag, feature):
    old, new = commands
    assert run(old, tmp_path, "load", "t", "-", rows=ROWS).returncode == 0
    loading = [old, "--db", tmp_path, "load", "u", "-"]
    with subprocess.Popen(loading, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        # More than a pipe holds, so the old process has opened the database when this returns.
        process.stdin.write(b"n\n" + b"1\n" * 1_000_000)
        refused = run(new, tmp_path, "alter", "t", flag, "id", "--lock-timeout", "0.2")
        assert "earlier release" in refused.stderr
    assert process.returncode == 0

    assert run(new, tmp_path, "alter", "t", flag, "id").returncode == 0
    before = contents(tmp_path)
    for step in [["count", "u"], ["vacuum"], ["verify"], ["load", "u", "-", "--mode", "append"]]:
        assert f'the feature "{feature}"' in run(old, tmp_path, *step, rows="n\n1\n").stderr
    assert contents(tmp_path) == before
    assert run(new, tmp_path, "count", "u").stdout == "1000000\n"
