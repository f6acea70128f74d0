"""One job of by_key.py, from Python. It prints a checksum, and the seconds of one operation.

Usage: key_jobs.py tablehold|sqlite|duckdb get|upsert|merge|load STORE INPUTS
"""

import sqlite3
import sys
import time
from collections.abc import Callable
from typing import Any

import tablehold

UPSERTS = 20_000
MERGE_ROWS = 10_000

COLUMNS = (
    "customer bigint, status text, price double, day date, priority text, clerk text, "
    "shipping integer, comment text"
)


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

    def checksum(self) -> int:
        batches = self.db.scan("t", columns="customer").to_batches()
        return sum(int(batch[0].to_numpy().sum()) for batch in batches)


class Sqlite:
    UPSERT = "INSERT OR REPLACE INTO t VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"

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


ENGINES: dict[str, Any] = {"tablehold": Tablehold, "sqlite": Sqlite, "duckdb": Duckdb}


def main() -> None:
    engine, job, path, folder = sys.argv[1:]
    store, inputs = ENGINES[engine](path), tablehold.open(folder, read_only=True)
    operation: Callable[[Any], Any]
    if job == "load":
        is_text = inputs.describe("probes").columns[0].type == "string"
        operation, items = (
            lambda csv: store.load(csv, "text" if is_text else "bigint"),
            [f"{folder}.csv"],
        )
    elif job == "get":
        keys = [row["id"] for row in inputs.scan("probes")]
        warming, items = keys[: len(keys) // 4 * 3], keys[len(keys) // 4 * 3 :]
        if engine == "duckdb":
            # Its look-ups are slow, and it caches whole blocks.
            warming = warming[: len(items)]
            store.db.execute("SET memory_limit = '512MiB'")
        for key in warming:
            store.get(key)
        operation = store.get
    elif job == "upsert":
        operation, items = (
            store.upsert,
            [store.row(it) for it in inputs.scan("changes", limit=UPSERTS)],
        )
    else:
        table = inputs.scan("changes").to_arrow()
        firsts = range(0, len(table), MERGE_ROWS)
        operation, items = store.merge, [store.rows(table.slice(it, MERGE_ROWS)) for it in firsts]

    start = time.perf_counter()
    results = [operation(item) for item in items]
    seconds = (time.perf_counter() - start) / len(items)
    print(sum(results) if job == "get" else store.checksum(), seconds)


if __name__ == "__main__":
    main()
