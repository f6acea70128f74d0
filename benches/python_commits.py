"""Times one-row durable commits from Python, beside its sqlite3 module."""

import argparse
import sqlite3
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from pathlib import Path

from runs import FOLDER

import tablehold

KIND = "a small event"

# What commits the row with an ID, and what lists the IDs that are stored.
Store = tuple[Callable[[int], object], Callable[[], list[int]]]


@contextmanager
def ours(folder: Path) -> Iterator[Store]:
    with tablehold.open(folder) as db:
        db.write("t", [], schema="id int64, kind string, value float64")
        yield (
            lambda n: db.write("t", [{"id": n, "kind": KIND, "value": n / 2}], mode="append"),
            lambda: [row["id"] for row in tablehold.open(folder).scan("t")],
        )


@contextmanager
def sqlite(journal: str, folder: Path) -> Iterator[Store]:
    with closing(sqlite3.connect(folder / "db", isolation_level=None)) as db:
        db.executescript(f"PRAGMA journal_mode = {journal}; PRAGMA synchronous = FULL")
        db.execute("CREATE TABLE t (id INTEGER, kind TEXT, value REAL)")
        yield (
            lambda n: db.execute("INSERT INTO t VALUES (?, ?, ?)", (n, KIND, n / 2)),
            lambda: [n for (n,) in db.execute("SELECT id FROM t")],
        )


STORES: dict[str, Callable[[Path], AbstractContextManager[Store]]] = {
    "tablehold": ours,
    "sqlite3, WAL": partial(sqlite, "WAL"),
    "sqlite3, its default journal": partial(sqlite, "DELETE"),
}


def rate(name: str, parent: Path, seconds: float) -> float:
    with (
        tempfile.TemporaryDirectory(dir=parent) as folder,
        STORES[name](Path(folder)) as (add, ids),
    ):
        start, rows = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - start) < seconds:
            add(rows)
            rows += 1
        if sorted(ids()) != list(range(rows)):
            raise SystemExit(f"{name} has the wrong rows")
        return rows / elapsed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="default: 5")
    parser.add_argument("--seconds", type=float, default=3, help="default: 3")
    parser.add_argument("--folder", type=Path, default=FOLDER.parent)
    args = parser.parse_args()
    rounds = [
        [rate(name, args.folder, args.seconds) for name in STORES] for _ in range(args.rounds)
    ]
    first = statistics.median(rates[0] for rates in rounds)
    print("\n| From Python | Commits a second | Range | Ours over it |\n|---|--:|--:|--:|")
    for name, rates in zip(STORES, zip(*rounds, strict=True), strict=True):
        median, spread = statistics.median(rates), f"{min(rates):.0f} to {max(rates):.0f}"
        print(f"| {name} | {median:.0f} | {spread} | {first / median:.2f} |")


if __name__ == "__main__":
    main()
