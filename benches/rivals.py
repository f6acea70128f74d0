"""Runs one task with one rival, and prints the seconds that it took.

Each gets a process of its own, so that its peak memory can be measured. A function here does what
is not timed, such as importing, and returns what is. No rival is asked to sync.
"""

import pickle
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import duckdb
import pyarrow
import pyarrow.ipc
import pyarrow.parquet
from datasets import query, quote
from jobs import PYTHON, READS, US, Task

Timed = Callable[[], Any]


def in_memory(task: Task) -> Any:
    """The rows of a source that is an Arrow file."""
    if task.source.suffix != ".arrow":
        return None
    return pyarrow.ipc.open_file(pyarrow.OSFile(str(task.source))).read_all()


def stream(task: Task) -> Timed:
    """DuckDB's parallel CSV reader feeds the rivals that have none of their own."""
    rows = in_memory(task)
    if rows is not None:
        return lambda: rows
    return lambda: query(f"FROM {task.dataset.as_sql(task.source)}").to_arrow_reader(128 * 1024)


def polars_write(task: Task) -> Timed:
    import polars

    rows, path = in_memory(task), task.table / "t.parquet"
    if rows is not None:
        frame = polars.DataFrame(rows)
        return lambda: frame.write_parquet(path, compression="lz4")
    schema = polars.Schema(task.dataset.arrow_schema())
    to = polars.PartitionBy(task.table, key=task.partition) if task.partition else path
    if task.source.suffix == ".jsonl":
        # Polars reads no JSON number as a decimal.
        read = {name: polars.Float64 if it.is_decimal() else it for name, it in schema.items()}
        return lambda: (
            polars.scan_ndjson(task.source, schema=read)
            .cast(schema)
            .sink_parquet(to, compression="lz4")
        )
    scan: Any = polars.scan_parquet if task.source.suffix == ".parquet" else polars.scan_csv
    return lambda: scan(task.source, schema=schema).sink_parquet(to, compression="lz4")


def duckdb_write(task: Task) -> Timed:
    rows, source = in_memory(task), task.dataset.as_sql(task.source)
    if rows is not None:
        source = "in_memory"
        duckdb.register(source, rows)
    to = quote(task.table / "t.parquet")
    if task.partition:
        to = f"{quote(task.table)} (FORMAT parquet, PARTITION_BY {task.partition})"
    duckdb.execute("SET preserve_insertion_order = false")
    return lambda: duckdb.execute(f"COPY (FROM {source}) TO {to}")


def duckdb_table(task: Task) -> Timed:
    def load() -> None:
        config: dict[str, Any] = {"preserve_insertion_order": False}
        with duckdb.connect(task.table / "t.duckdb", config=config) as db:
            db.execute(f"CREATE TABLE t AS FROM {task.dataset.as_sql(task.source)}")

    return load


def delta_write(task: Task) -> Timed:
    from deltalake import DeltaTable, write_deltalake

    rows = stream(task)
    if task.job != "upsert":
        return lambda: write_deltalake(task.table, rows(), partition_by=task.partition)
    on = " AND ".join(f"new.{column} = old.{column}" for column in task.dataset.key)
    return lambda: (
        DeltaTable(task.table)
        .merge(rows(), on, source_alias="new", target_alias="old", streamed_exec=False)
        .when_matched_update_all()
        .when_not_matched_insert_all()
        .execute()
    )


def lance_write(task: Task) -> Timed:
    import lance

    rows = stream(task)
    return lambda: lance.write_dataset(rows(), task.table / "t.lance")


def python_write(task: Task) -> Timed:
    import tablehold

    rows, key = in_memory(task), task.dataset.key if task.job == "upsert" else None
    if rows is not None:
        return lambda: tablehold.open(task.table).write("t", rows, mode="append", upsert_on=key)
    schema, layout = task.dataset.schema(), task.partition
    return lambda: tablehold.open(task.table).load(
        "t", task.source, schema=schema, partition_by=layout
    )


def python_read(task: Task) -> Timed:
    import tablehold

    return lambda: tablehold.open(task.table).scan("t", where=task.condition).to_arrow()


def polars_export(task: Task, path: Path) -> Timed:
    import polars

    rows = polars.scan_parquet(task.source / "t.parquet")
    return lambda: rows.sink_csv(path) if path.suffix == ".csv" else rows.sink_ndjson(path)


def duckdb_export(task: Task, path: Path) -> Timed:
    kind = "csv" if path.suffix == ".csv" else "json"
    copy = f"COPY (FROM {quote(task.source / 't.parquet')}) TO {quote(path)} (FORMAT {kind})"
    duckdb.execute("SET preserve_insertion_order = false")
    return lambda: duckdb.execute(copy)


def python_export(task: Task, path: Path) -> Timed:
    import tablehold

    return lambda: tablehold.open(task.source).scan("t").export(path)


def polars_read(task: Task) -> Timed:
    import polars

    return lambda: polars.read_parquet(task.table / "t.parquet")


def duckdb_read(task: Task) -> Timed:
    sql = f"FROM {quote(task.table / '**/*.parquet')} WHERE {task.condition or 'true'}"
    return lambda: query(sql).to_arrow_table()


def pyarrow_read(task: Task) -> Timed:
    import pyarrow.dataset

    return lambda: pyarrow.parquet.read_table(task.table / "t.parquet")


def delta_read(task: Task) -> Timed:
    """Through DataFusion, which is several times as fast as its PyArrow engine."""
    from deltalake import DeltaTable, QueryBuilder

    sql = f"SELECT * FROM t WHERE {task.condition}"
    return lambda: QueryBuilder().register("t", DeltaTable(task.table)).execute(sql).read_all()


WRITERS = {
    "Polars": polars_write,
    "DuckDB": duckdb_write,
    "DuckDB table": duckdb_table,
    "delta-rs": delta_write,
    "Lance": lance_write,
    PYTHON: python_write,
}

EXPORTERS = {"Polars": polars_export, "DuckDB": duckdb_export, PYTHON: python_export}

# Each with the writer of the table that it reads.
READERS = {
    "Polars": (polars_read, "Polars"),
    "DuckDB": (duckdb_read, "DuckDB"),
    "PyArrow": (pyarrow_read, "Polars"),
    "delta-rs": (delta_read, "delta-rs"),
    PYTHON: (python_read, US),
}


def main(name: str, task: Task) -> None:
    duckdb.execute("SET enable_progress_bar = false")
    task.dataset.arrow_schema()  # DuckDB imports its Arrow support on first use.
    if task.exported:
        run = EXPORTERS[name](task, task.exported)
    else:
        run = (READERS[name][0] if task.job in READS else WRITERS[name])(task)
    start = time.perf_counter()
    result = run()
    print(time.perf_counter() - start)
    if task.keep:
        rows = pyarrow.table(result)
        with pyarrow.ipc.new_file(task.keep, rows.schema) as file:
            file.write(rows)


if __name__ == "__main__":
    main(sys.argv[1], pickle.load(sys.stdin.buffer))
