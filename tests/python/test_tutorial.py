"""Runs the manual's examples, and compares what they print."""

import os
import re
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).parents[2]


def run_console_blocks(page, folder):
    programs = [Path(os.environ["TABLEHOLD"]).parent, Path(sys.executable).parent]
    env = {"PATH": os.pathsep.join([*map(str, programs), os.environ["PATH"]])}
    blocks = re.findall(r"```console\n(.*?)```", page.read_text(), re.DOTALL)
    steps = "".join(blocks).split("$ ")[1:]
    assert len(steps) > 10
    for step in steps:
        command, shown = re.split(r"(?<!\\)\n", step, maxsplit=1)
        done = subprocess.run(
            ["bash", "-c", f"exec 2>&1; {command}"],
            cwd=folder,
            env=env,
            stdout=subprocess.PIPE,
            text=True,
            check=False,
        )
        assert (done.stdout, done.returncode) == (shown, shown.startswith("error:")), command


def run_python_blocks(page, folder, python):
    assert page.read_text().count(">>> ") > 5
    subprocess.run([python, "-I", "-m", "doctest", page], cwd=folder, check=True)


def test_the_tutorial_runs_with_the_command_and_then_with_the_wheel_alone(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    run_console_blocks(ROOT / "docs/tutorial.md", tmp_path)
    venv.create(tmp_path / "fresh", with_pip=True)
    install = ["install", "--no-index", os.environ["TABLEHOLD_WHEEL"]]
    subprocess.run([tmp_path / "fresh/bin/pip", *install], check=True)
    run_python_blocks(ROOT / "docs/tutorial.md", tmp_path, tmp_path / "fresh/bin/python")


def test_the_python_page_runs(tmp_path):
    run_python_blocks(ROOT / "docs/python.md", tmp_path, sys.executable)
