"""One job of by_key.py, from Python. It prints a checksum, and the seconds of one operation.

Usage: key_jobs.py tablehold|sqlite|duckdb JOB STORE INPUTS
"""

import logging
import sqlite3
import sys
import time
from itertools import islice
from pathlib import Path
from typing import Any

import tablehold

UPSERTS = 20_000
MERGE_ROWS = 10_000
LIST_KEYS = 1000
SMALL_MERGES = 5000

COLUMNS = (
    "customer bigint, status text, price double, day date, priority text, clerk text, "
    "shipping integer, comment text"
)


def marks(keys: list[object]) -> str:
    return ", ".join("?" * len(keys))


def repeats(csv: str) -> str:
    """Makes a file of the first rows of `csv`."""
    with open(csv) as rows, open(f"{csv}.repeats.csv", "w") as copy:
        copy.writelines(islice(rows, 1 + LIST_KEYS))
    return copy.name


def chunks(items: list[Any], length: int) -> list[list[Any]]:
    return [items[at : at + length] for at in range(0, len(items), length)]


class Tablehold:
    def __init__(self, path: str) -> None:
        self.db = tablehold.open(path)

    def load(self, csv: str, key_type: str) -> None:
        self.db.load("t", csv, schema=f"id {key_type}, {COLUMNS}", primary_key="id")

    def get(self, key: object) -> Any:
        return (self.db.get("t", key) or {})["customer"]

    def row(self, values: dict[str, Any]) -> Any:
        return [values]

    def upsert(self, row: Any) -> None:
        self.db.upsert("t", row)

    def rows(self, table: Any) -> Any:
        return table

    def merge(self, rows: Any) -> None:
        self.db.merge("t", rows)

    def get_many(self, keys: list[object]) -> int:
        return sum(row["customer"] for row in self.db.get_many("t", keys))

    def delete_keys(self, keys: list[object]) -> None:
        self.db.delete_keys("t", keys)

    def merge_one(self, row: dict[str, Any]) -> None:
        self.db.merge("t", [row])

    def merge_column(self, rows: list[dict[str, Any]]) -> None:
        self.db.merge("t", rows)

    def load_repeats(self, csv: str, key_type: str) -> None:
        schema = f"id {key_type}, {COLUMNS}"
        self.db.load("t", csv, repeats(csv), schema=schema, primary_key="id", max_rejects=LIST_KEYS)

    def load_sorted(self, csv: str, key_type: str) -> None:
        self.db.load("t", csv, schema=f"id {key_type}, {COLUMNS}", sort_by=["day", "id"])

    def load_then_key(self, csv: str, key_type: str) -> None:
        self.db.load("t", csv, schema=f"id {key_type}, {COLUMNS}")
        self.db.alter("t", primary_key="id")

    def checksum(self) -> int:
        batches = self.db.scan("t", columns="customer").to_batches()
        return sum(int(batch[0].to_numpy().sum()) for batch in batches)


class Sqlite:
    UPSERT = "INSERT OR REPLACE INTO t VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
    SET_CUSTOMER = (
        "INSERT INTO t (id, customer) VALUES (:id, :customer) "
        "ON CONFLICT DO UPDATE SET customer = excluded.customer"
    )

    def __init__(self, path: str) -> None:
        self.db: Any = sqlite3.connect(path, isolation_level=None)
        self.db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -393216"
        )

    def load(self, csv: str, key_type: str) -> None:
        """Only to set up the other jobs. Sorted rows give it its fullest pages."""
        import duckdb

        key = "INTEGER PRIMARY KEY" if key_type == "bigint" else "TEXT PRIMARY KEY"
        layout = "" if key_type == "bigint" else "WITHOUT ROWID"
        self.db.execute(f"CREATE TABLE t (id {key}, {COLUMNS.replace('date', 'text')}) {layout}")
        rows = duckdb.execute(
            "SELECT * REPLACE (day::text AS day) FROM read_csv(?) ORDER BY id", [csv]
        )
        while some := rows.fetchmany(200_000):
            self.merge(some)

    def get(self, key: object) -> Any:
        return self.db.execute("SELECT * FROM t WHERE id = ?", (key,)).fetchone()[1]

    def row(self, values: dict[str, Any]) -> Any:
        return tuple({**values, "day": str(values["day"])}.values())

    def upsert(self, row: Any) -> None:
        self.db.execute(self.UPSERT, row)

    def rows(self, table: Any) -> Any:
        return [self.row(values) for values in table.to_pylist()]

    def merge(self, rows: Any) -> None:
        self.db.execute("BEGIN")
        self.db.executemany(self.UPSERT, rows)
        self.db.execute("COMMIT")

    def get_many(self, keys: list[object]) -> int:
        found = self.db.execute(f"SELECT * FROM t WHERE id IN ({marks(keys)})", keys)
        return sum(row[1] for row in found)

    def delete_keys(self, keys: list[object]) -> None:
        self.db.execute(f"DELETE FROM t WHERE id IN ({marks(keys)})", keys)

    def merge_one(self, row: dict[str, Any]) -> None:
        self.db.execute(self.SET_CUSTOMER, row)

    def merge_column(self, rows: list[dict[str, Any]]) -> None:
        self.db.execute("BEGIN")
        self.db.executemany(self.SET_CUSTOMER, rows)
        self.db.execute("COMMIT")

    def checksum(self) -> int:
        return int(self.db.execute("SELECT sum(customer) FROM t").fetchone()[0])


class Duckdb(Sqlite):
    def __init__(self, path: str) -> None:
        import duckdb

        self.db = duckdb.connect(path)

    def load(self, csv: str, key_type: str) -> None:
        self.db.execute(f"CREATE TABLE t (id {key_type} PRIMARY KEY, {COLUMNS})")
        self.db.execute("COPY t FROM ? (HEADER)", [csv])

    def rows(self, table: Any) -> Any:
        return table

    def merge(self, rows: Any) -> None:
        self.db.register("changes", rows)
        self.db.execute("INSERT OR REPLACE INTO t SELECT * FROM changes")

    def load_repeats(self, csv: str, key_type: str) -> None:
        self.load(csv, key_type)
        self.db.execute("INSERT OR IGNORE INTO t FROM read_csv(?)", [repeats(csv)])

    def load_sorted(self, csv: str, key_type: str) -> None:
        self.db.execute(f"CREATE TABLE t (id {key_type}, {COLUMNS})")
        self.db.execute("INSERT INTO t FROM read_csv(?) ORDER BY day, id", [csv])

    def load_then_key(self, csv: str, key_type: str) -> None:
        self.db.execute(f"CREATE TABLE t (id {key_type}, {COLUMNS})")
        self.db.execute("COPY t FROM ? (HEADER)", [csv])
        self.db.execute("ALTER TABLE t ADD PRIMARY KEY (id)")


ENGINES: dict[str, Any] = {"tablehold": Tablehold, "sqlite": Sqlite, "duckdb": Duckdb}


def prepare(store: Any, job: str, folder: str) -> list[Any]:
    """Warms the store for a read, and returns the argument of each call to time."""
    inputs = tablehold.open(folder, read_only=True)
    if job.startswith("get") or job == "delete_keys":
        keys = [row["id"] for row in inputs.scan("probes")]
        warming, keys = keys[: len(keys) // 4 * 3], keys[len(keys) // 4 * 3 :]
        if isinstance(store, Duckdb):
            # Its look-ups are slow, and it caches whole blocks.
            warming = warming[: len(keys)]
            # With text keys it runs out of memory in 512 MiB.
            limit = "2GiB" if isinstance(keys[0], str) else "512MiB"
            store.db.execute(f"SET memory_limit = '{limit}'")
        for key in warming if job.startswith("get") else []:
            store.get(key)
        return keys if job == "get" else chunks(keys, LIST_KEYS)[:30]
    if job == "upsert":
        return [store.row(it) for it in inputs.scan("changes", limit=UPSERTS)]
    if job == "merge":
        table = inputs.scan("changes").to_arrow()
        firsts = range(0, len(table), MERGE_ROWS)
        return [store.rows(table.slice(it, MERGE_ROWS)) for it in firsts]
    rows = inputs.scan("changes", columns=["id", "customer"]).to_list()
    return rows[:SMALL_MERGES] if job == "merge_one" else chunks(rows, MERGE_ROWS)[:10]


def main() -> None:
    logging.disable(logging.WARNING)
    engine, job, path, folder = sys.argv[1:]
    store = ENGINES[engine](path)
    if job.startswith("load"):
        calls: list[Any] = [
            (f"{folder}.csv", "text" if "-text-" in Path(folder).name else "bigint")
        ]
    else:
        calls = [(item,) for item in prepare(store, job, folder)]

    operation, start = getattr(store, job), time.perf_counter()
    results = [operation(*arguments) for arguments in calls]
    seconds = (time.perf_counter() - start) / len(calls)
    print(sum(results) if job.startswith("get") else store.checksum(), seconds)


if __name__ == "__main__":
    main()
