"""Times a table that has had many upserts and no `compact`, beside the same rows freshly loaded."""

import argparse
import random
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import duckdb
from datasets import query
from runs import FOLDER

import tablehold

ROWS = 1_000_000
THREADS = 8


def rows(share: float, generation: int) -> Any:
    """A random share of the table's rows, with new values."""
    return query(f"""
        SELECT i AS id, {generation} AS generation, hash(i, 1, {generation}) / 1e15 AS price,
            'kind-' || hash(i, 2) % 20 AS kind, md5(i || '-{generation}') AS note
        FROM range({ROWS}) AS rows(i) WHERE hash(i, {generation}) % 1000 < {share * 1000}
    """).to_arrow_table()


def seconds(job: Callable[[], object], rounds: int) -> float:
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def report(job: str, aged: float, fresh: float, unit: str) -> None:
    print(f"| {job} | {aged:.1f} {unit} | {fresh:.1f} {unit} | {fresh / aged:.2f} |", flush=True)


def compare(title: str, path: Path, key: str | None) -> None:
    """Compares the table at `path` with a fresh copy of its rows."""
    with tablehold.open(path) as aged, tablehold.open(f"{path}-fresh") as fresh:
        fresh.write("t", aged.scan("t"), primary_key=key)
        if {aged.count("t"), fresh.count("t")} != {ROWS}:
            raise SystemExit(f"the rows are wrong {title}")

        def scan(db: tablehold.Database) -> float:
            return seconds(lambda: db.scan("t").to_arrow(), 15) * 1e3

        def get(db: tablehold.Database) -> float:
            keys = random.Random(0).sample(range(ROWS), 50_000)
            return seconds(lambda: [db.get("t", it) for it in keys], 3) / len(keys) * 1e6

        def size(db: tablehold.Database) -> float:
            db.vacuum(0)
            return db.status().bytes / 1e6

        report(f"A scan, {title}", scan(aged), scan(fresh), "ms")
        if key:
            report("A get", get(aged), get(fresh), "µs")
        report("The bytes after a vacuum", size(aged), size(fresh), "MB")


def large_upserts(path: Path, key: str | None) -> None:
    with tablehold.open(path) as db:
        db.write("t", rows(1, 0), primary_key=key)
        for generation in range(1, 15):
            db.write("t", rows(0.7, generation), mode="append", upsert_on="id")
    compare(f"after 14 upserts of 70%, with {'a' if key else 'no'} key", path, key)


def small_upserts(path: Path, count: int) -> None:
    with tablehold.open(path) as db, ThreadPoolExecutor(THREADS) as pool:
        db.write("t", rows(1, 0), primary_key="id")

        def upsert(seed: int) -> None:
            choose = random.Random(seed)
            for _ in range(count // THREADS):
                key, note = choose.randrange(ROWS), choose.randbytes(16).hex()
                row = {"id": key, "generation": 1, "price": choose.random() * 1e4}
                db.upsert("t", [row | {"kind": f"kind-{key % 20}", "note": note}])

        list(pool.map(upsert, range(THREADS)))
    compare(f"after {count:,} one-row upserts", path, "id")


def long_transaction(path: Path, key: str | None) -> None:
    with tablehold.open(path) as db:
        db.write("t", [{"id": n, "value": 0} for n in range(1000)], primary_key=key)

        def upsert(count: int) -> None:
            with db.transaction() as tx:
                for n in range(count):
                    tx.write("t", [{"id": n, "value": n}], mode="append", upsert_on="id")

        def each(count: int) -> float:
            version = db.snapshot().version
            micros = seconds(lambda: upsert(count), 1) / count * 1e6
            db.restore("t", version)
            return micros

        long, short = (statistics.median(each(n) for _ in range(5)) for n in (5000, 500))
    title = f"One upsert of 5,000 in a transaction, and one of 500, with {'a' if key else 'no'} key"
    report(title, long, short, "µs")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--upserts", type=int, default=1_000_000, help="default: 1000000")
    args = parser.parse_args()
    duckdb.execute("SET enable_progress_bar = false")
    print("\n| Job | Aged | Fresh | Fresh over aged |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory(dir=FOLDER.parent) as folder:
        for key in (None, "id"):
            large_upserts(Path(folder, f"large-{key}"), key)
        small_upserts(Path(folder, "small"), args.upserts)
        for key in (None, "id"):
            long_transaction(Path(folder, f"transaction-{key}"), key)


if __name__ == "__main__":
    main()
