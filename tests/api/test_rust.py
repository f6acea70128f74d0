"""The Rust crates keep the API of the last release.

cargo-semver-checks looks at one crate at a time, and does not follow a re-export into another. So
each inner crate is checked too, cut down to the names that `tablehold` exports from it.
"""

import json
import os
import shutil
import subprocess
from copy import deepcopy
from pathlib import Path

import pytest

# `install-checker` puts it there.
CHECKER = Path(__file__).parents[2] / "target/tools/bin/cargo-semver-checks"

PUBLIC = ["tablehold", "tablehold_datafusion", "tablehold_sim"]
INNER = [f"tablehold_{it}" for it in ["datafile", "expr", "ingest", "manifest", "vfs", "wal"]]


def document(source, root):
    """The rustdoc JSON of each crate. The build folder is the one that `cargo doc` has filled."""
    target = root / "target"
    env = {"RUSTDOC": str(root / "tests/api/rustdoc-json"), "CARGO_TARGET_DIR": str(target)}
    # Both sources write these files, so Cargo must not take the other's for up to date.
    shutil.rmtree(target / "doc", ignore_errors=True)
    command = ["cargo", "doc", "--workspace", "--lib", "--examples", "--no-deps"]
    subprocess.run(command, cwd=source, env=os.environ | env, check=True)
    return {it: json.loads((target / f"doc/{it}.json").read_text()) for it in PUBLIC + INNER}


@pytest.fixture(scope="module")
def old(release, root):
    return document(release, root)


@pytest.fixture(scope="module")
def new(root):
    return document(root, root)


def items(crate, module=None):
    """The public items of a module that are not hidden, by name."""
    found = {}
    for number in (module or crate["index"][str(crate["root"])])["inner"]["module"]["items"]:
        item = crate["index"][str(number)]
        if item["visibility"] == "public" and "doc(hidden)" not in str(item["attrs"]):
            found[item["name"] or item["inner"]["use"]["name"]] = item
    return found


def reexports(crate, module=None, prefix=""):
    """What a crate exports from others: each path, with the item's source."""
    for name, item in items(crate, module).items():
        if "module" in item["inner"]:
            yield from reexports(crate, item, f"{prefix}{name}::")
        elif "use" in item["inner"] and str(item["inner"]["use"]["id"]) not in crate["index"]:
            yield prefix + name, item["inner"]["use"]["source"]


def breaks(name, old, new, folder):
    baseline, lost = deepcopy(old[name]), set()
    if name in INNER:
        sources = {source for _, source in reexports(old["tablehold"])}
        kept = [it["id"] for key, it in items(baseline).items() if f"{name}::{key}" in sources]
        assert kept
        baseline["index"][str(baseline["root"])]["inner"]["module"]["items"] = kept
    else:
        lost = set(reexports(old[name])) - set(reexports(new[name]))
    command = [
        CHECKER,
        "semver-checks",
        "--release-type",
        "minor",
        "--color",
        "never",
    ]
    for role, crate in [("baseline", baseline), ("current", new[name])]:
        (folder / role).write_text(json.dumps(crate))
        command += [f"--{role}-rustdoc", folder / role]
    checked = subprocess.run(command, capture_output=True, text=True)
    report = checked.stdout + checked.stderr if checked.returncode else ""
    return report + "".join(f"{path} is no longer {source}\n" for path, source in sorted(lost))


@pytest.mark.parametrize("name", PUBLIC + INNER)
def test_nothing_released_is_broken(name, old, new, tmp_path):
    assert breaks(name, old, new, tmp_path) == ""


@pytest.mark.parametrize(
    ("name", "item", "finding"),
    [
        ("tablehold", "drop_partitions", "inherent_method_missing"),
        ("tablehold", "SaveMode", "SaveMode is no longer"),
        ("tablehold_manifest", "CreateOrAppend", "enum_variant_missing"),
    ],
)
def test_a_renamed_item_is_found(name, item, finding, old, new, tmp_path):
    renamed = json.loads(json.dumps(new[name]).replace(f'"name": "{item}"', '"name": "Renamed"'))
    assert finding in breaks(name, old, {name: renamed}, tmp_path)
