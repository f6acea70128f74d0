"""Loads an input at each stated limit, and one past it, under a cap on memory and time."""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

CAP_BYTES = 4 << 30
CAP_SECONDS = 120
MIB = 1 << 20


@dataclass(frozen=True)
class Limit:
    what: str
    most: int
    # From a size to the input's text, and the arguments of `load`.
    make: Callable[[int], tuple[str, list[str]]]
    # What the error must say.
    named: str


def numbers(count: int) -> str:
    return "n\n" + "".join(f"{n}\n" for n in range(count))


def wide(count: int) -> str:
    return ",".join(f"c{n}" for n in range(count)) + ("\n" + ",".join("1" * count)) * 5000


JSON, BY_N = ["--format", "jsonl"], ["--partition-by", "n"]

LIMITS = [
    Limit("Columns", 10_000, lambda n: (wide(n), ["t"]), "10000"),
    Limit("Nesting", 64, lambda n: ('{"a":' + "[" * n + "1" + "]" * n + "}", ["t", *JSON]), "64"),
    Limit("Shards", 1024, lambda n: (numbers(1_000_000), ["t", "--shards", str(n)]), "1024"),
    Limit("Partitions in a write", 100_000, lambda n: (numbers(n), ["t", *BY_N]), "100000"),
    Limit("Partition values", 16 << 10, lambda n: ("n\n" + "x" * n, ["t", *BY_N]), "16 KiB"),
    Limit(
        "Partition metadata",
        16 << 10,
        lambda n: (numbers(1000), ["t", *BY_N, "--partition-meta", "k=" + "x" * (n - 1)]),
        "16 KiB",
    ),
    Limit("A table's name", 1024, lambda n: (numbers(100_000), ["x" * n]), "1024"),
    Limit("A load ID", 1024, lambda n: (numbers(1), ["t", "--load-id", "x" * n]), "1024"),
    Limit("A CSV record", 64, lambda n: ("s\n" + "x" * (n * MIB - 1) + "\n", ["t"]), "64 MiB"),
    Limit(
        "A JSON line",
        64,
        lambda n: ('{"s":"' + "x" * (n * MIB - 9) + '"}\n', ["t", *JSON]),
        "64 MiB",
    ),
]


def cap() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))


def load(limit: Limit, size: int, folder: Path) -> tuple[str, str]:
    """The error, if any, and the cells of the time and the memory."""
    text, arguments = limit.make(size)
    folder.mkdir(parents=True)
    (folder / "input").write_text(text)
    command = [os.path.join(os.environ["PROGRAMS"], "tablehold"), "load", *arguments, "input"]
    # A child's peak memory starts from its parent's, so a small process stands in between.
    measured = [sys.executable, "-S", "-c", MEASURE, *command]
    start = time.perf_counter()
    done = subprocess.run(
        measured,
        cwd=folder,
        preexec_fn=cap,
        timeout=CAP_SECONDS,
        capture_output=True,
        text=True,
        check=True,
    )
    seconds = time.perf_counter() - start
    shutil.rmtree(folder)
    *_, status, peak_kib = done.stdout.split()
    return f"exit {status}: {done.stderr}" if int(
        status
    ) else "", f"{seconds:.2f} | {int(peak_kib) / 1024:.0f}"


MEASURE = """import resource, subprocess, sys
print(subprocess.call(sys.argv[1:]), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("target/bench"))
    folder = parser.parse_args().folder / "limits"
    shutil.rmtree(folder, ignore_errors=True)
    print("\n| Limit | At it: s | Peak MiB | Past it: s | Peak MiB |\n|---|--:|--:|--:|--:|")
    for limit in LIMITS:
        (error, at), (refusal, past) = (load(limit, limit.most + it, folder) for it in (0, 1))
        if error or limit.named not in refusal:
            sys.exit(f"{limit.what}: at the limit {error[:300]!r}, and past it {refusal[:300]!r}")
        print(f"| {limit.what} | {at} | {past} |", flush=True)


if __name__ == "__main__":
    main()
