"""What a run left behind, as DuckDB reads it."""

from pathlib import Path
from typing import Any

import duckdb
import lance
import pyarrow.ipc
from datasets import Dataset, quote
from deltalake import DeltaTable
from jobs import PYTHON, US, Task
from runs import measure, program


def fingerprint(db: duckdb.DuckDBPyConnection, dataset: Dataset, rows: str) -> object:
    """The number of rows and the sum of their hashes, which their order does not change."""
    typed = ", ".join(f"{name}::{kind}" for name, kind in dataset.columns.items())
    db.execute("SET enable_progress_bar = false")
    return db.sql(f"SELECT count(*), sum(hash({typed})) FROM {rows}").fetchall()


def mapped(path: Path) -> Any:
    return pyarrow.ipc.open_file(pyarrow.memory_map(str(path))).read_all()


def outcome(name: str, task: Task) -> object:
    """The fingerprint of the rows that were read, or of the table that was written."""
    rows, table = "found", task.table
    with duckdb.connect() as db:
        if task.keep:
            db.register(rows, mapped(task.keep))
        elif task.exported:
            rows = task.dataset.as_sql(task.exported)
        elif name == "Lance":
            db.register(rows, lance.dataset(table / "t.lance").to_table())
        elif name == "DuckDB table":
            db.execute(f"ATTACH {quote(table / 't.duckdb')} AS d")
            rows = "d.t"
        elif task.job != "upsert":
            rows = f"read_parquet({quote(table / '**/*.parquet')})"
        elif name in (US, PYTHON):
            measure([program("bulk"), table, "scan", "--keep", table / "rows.arrow"])
            db.register(rows, mapped(table / "rows.arrow"))
        else:
            rows = f"read_parquet({DeltaTable(table).file_uris()})"
        return fingerprint(db, task.dataset, rows)
