import re
import subprocess
from pathlib import Path

import pytest

# The commit of the last release.
RELEASE = "25319fb"

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def release():
    """A folder with the source of the last release."""
    folder = ROOT / "target" / "api" / RELEASE
    folder.mkdir(parents=True, exist_ok=True)
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
    subprocess.run(["tar", "--extract"], input=archive, cwd=folder, check=True)
    # With the same version, Cargo would mistake its crates for ours in a shared build folder.
    manifest = folder / "Cargo.toml"
    text = re.sub(r'^(version = "[^"]+)', r"\1+released", manifest.read_text(), flags=re.MULTILINE)
    manifest.write_text(text)
    return folder
