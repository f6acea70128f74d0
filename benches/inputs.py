"""Times the loads of documents, workbooks, folders and drifting files, and the changes of a table
that rewrite no file, each beside DuckDB or pandas and at ten times the size."""

import argparse
import json
import shutil
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pandas
import xlsxwriter
from runs import FOLDER, measure, program

ROWS = """SELECT i AS id, (i * 7919 % 10000000) / 100 AS price, 'owl ' || hash(i) % 100000 AS name,
    DATE '2026-01-01' + (i % 365)::INT AS day, i % 3 = 0 AS ringed FROM range({}) t(i)"""
BY_PART = "SELECT *, id // 10000 AS part FROM rows"


@dataclass(frozen=True)
class Load:
    name: str
    rows: int
    file: str
    make: str | Callable[[duckdb.DuckDBPyConnection, Path], None]
    """SQL in which `{}` is the file, or a function."""
    flags: list[str]
    rival: str | Callable[[Path], pandas.DataFrame]
    """What DuckDB selects from, or how pandas reads the file."""


def make_workbook(sql: duckdb.DuckDBPyConnection, path: Path) -> None:
    rows = sql.sql("FROM rows")
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        sheet = book.add_worksheet()
        for at, row in enumerate([rows.columns, *rows.fetchall()]):
            sheet.write_row(at, 0, row)


def make_drifting(sql: duckdb.DuckDBPyConnection, path: Path) -> None:
    path.mkdir()
    for part, columns in enumerate(["id, price::INT AS price", "id, price, name", "*"]):
        sql.sql(f"COPY (SELECT {columns} FROM rows WHERE id % 3 = {part}) TO '{path}/{part}.csv'")


LOADS = [
    Load("JSON array", 10**6, "a.json", "COPY rows TO '{}' (ARRAY true)", [], "'{}'"),
    Load(
        "Excel workbook",
        50_000,
        "a.xlsx",
        make_workbook,
        [],
        lambda path: pandas.read_excel(path, engine="calamine"),
    ),
    Load(
        "Folder of Parquet, 10,000 rows a file",
        10**6,
        "set",
        f"COPY ({BY_PART}) TO '{{}}' (FORMAT parquet, PARTITION_BY part)",
        [],
        "'{}/*/*.parquet'",
    ),
    Load(
        "CSV files whose columns drift",
        10**6,
        "set",
        make_drifting,
        ["--merge-schema"],
        "read_csv('{}/*', union_by_name = true)",
    ),
    Load(
        "CSV with thousands, and spaces before quotes",
        10**6,
        "a.csv",
        """COPY (SELECT id, format(' "{{:,.2f}}"', price) AS price, ' "' || name || '"' AS name
            FROM rows) TO '{}' (QUOTE '')""",
        ["--thousands", ",", "--skip-initial-space"],
        lambda path: pandas.read_csv(path, thousands=",", skipinitialspace=True),
    ),
    Load(
        "CSV with UUIDs and durations",
        10**6,
        "a.csv",
        "COPY (SELECT id, md5(id::TEXT)::UUID AS u, to_seconds(id) AS wait FROM rows) TO '{}'",
        ["--types", "u uuid, wait duration"],
        "read_csv('{}', types = {{'u': 'uuid', 'wait': 'interval'}})",
    ),
    Load(
        "Parquet with 1 bad row in 1,000",
        10**6,
        "a.parquet",
        "COPY (SELECT *, if(id % 1000 = 0, 1 << 20, 1) AS n FROM rows) TO '{}'",
        ["--types", "n int16", "--max-rejects", "all"],
        "(SELECT * REPLACE (n::INT2 AS n) FROM '{}' WHERE try_cast(n AS INT2) IS NOT NULL)",
    ),
]


def timed(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def ours(folder: Path, *arguments: object) -> list[object]:
    return [program("tablehold"), "--db", folder / "db", *arguments, "--json"]


def time_load(load: Load, folder: Path) -> tuple[float, float, float]:
    """Our seconds and peak MiB, and the rival's seconds. Both must write the same rows."""
    source, theirs = folder / load.file, folder / "theirs.parquet"
    shutil.rmtree(folder / "db", ignore_errors=True)
    run = measure(ours(folder, "load", "t", source, *load.flags))
    if isinstance(rival := load.rival, str):
        seconds = timed(lambda: duckdb.sql(f"COPY (FROM {rival.format(source)}) TO '{theirs}'"))
    else:
        seconds = timed(lambda: rival(source).to_parquet(theirs))
    files = f"{folder}/db/t/*.parquet"
    totals = [
        duckdb.execute(f"SELECT count(*), sum(id) FROM '{it}'").fetchall() for it in [files, theirs]
    ]
    if totals[0] != totals[1] or json.loads(run.printed[0])["rows"] == 0:
        sys.exit(f"{load.name}: the rows differ: {totals}")
    return run.seconds, run.peak_mib, seconds


def time_alter(flags: list[str], statement: str, folder: Path) -> tuple[float, float, float]:
    """As `time_load`. DuckDB changes a table in its own file, and closes that."""
    source, theirs = folder / "a.parquet", folder / "theirs.duckdb"
    shutil.rmtree(folder / "db", ignore_errors=True)
    measure(ours(folder, "load", "t", source))
    with duckdb.connect(theirs) as sql:
        sql.sql(f"CREATE TABLE t AS FROM '{source}'")
    run = measure(ours(folder, "alter", "t", *flags))
    start = time.perf_counter()
    with duckdb.connect(theirs) as sql:
        sql.sql(f"ALTER TABLE t {statement}")
    seconds = time.perf_counter() - start
    theirs.unlink()
    return run.seconds, run.peak_mib, seconds


def prepare(folder: Path, rows: int) -> duckdb.DuckDBPyConnection:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    sql = duckdb.connect()
    sql.sql(f"CREATE VIEW rows AS {ROWS.format(rows)}")
    return sql


def report(name: str, rows: int, rival: str, runs: list[tuple[float, float, float]]) -> None:
    seconds, peak, theirs = map(statistics.median, zip(*runs, strict=True))
    print(
        f"| {name} | {rows:,} | {seconds:.3f} | {peak:.0f} | {rival} | {theirs:.3f} "
        f"| {theirs / seconds:.2f} |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="default: 3")
    parser.add_argument("--only", default="", help="run the loads whose names have this text")
    parser.add_argument("--folder", type=Path, default=FOLDER)
    args = parser.parse_args()
    folder, rounds = args.folder / "inputs", range(args.rounds)
    print(
        "\n| Job | Rows | Our s | Our MiB | Rival | Its s | Ratio |\n|---|--:|--:|--:|---|--:|--:|"
    )
    for load in filter(lambda it: args.only in it.name, LOADS):
        for rows in [load.rows, 10 * load.rows]:
            sql = prepare(folder, rows)
            if isinstance(load.make, str):
                sql.sql(load.make.format(folder / load.file))
            else:
                load.make(sql, folder / load.file)
            rival = "DuckDB" if isinstance(load.rival, str) else "pandas"
            report(load.name, rows, rival, [time_load(load, folder) for _ in rounds])
    alters = [
        ("Widen `int64` to `float64`", ["--widen", "id float64"], "ALTER id TYPE DOUBLE"),
        ("Rename a table", ["--rename-table", "u"], "RENAME TO u"),
    ]
    for name, flags, statement in [] if args.only else alters:
        for rows in [10**6, 10**7]:
            prepare(folder, rows).sql(f"COPY rows TO '{folder}/a.parquet'")
            report(name, rows, "DuckDB", [time_alter(flags, statement, folder) for _ in rounds])
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
