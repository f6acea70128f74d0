"""Times queries of a live table beside the same engine on its files, and SQL's writes beside
DuckDB's. Then checks TPC-H's answers on the tables that those writes have changed."""

import argparse
import math
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import polars
import pyarrow
import pyarrow.dataset
import tpch
from datasets import quote
from runs import FOLDER, program

import tablehold

ORDER = 300_001

WRITES = {
    "`CREATE TABLE AS`, 14% of `lineitem`": """create table mailed as
        select * from lineitem where l_shipmode = 'MAIL'""",
    "`UPDATE`, 2% of its rows": """update lineitem set l_discount = l_discount + 0.01,
        l_shipdate = l_shipdate + 40 where l_partkey % 50 = 1""",
    "`UPDATE`, one order": f"update lineitem set l_quantity = 49 where l_orderkey = {ORDER}",
    "`DELETE` with a subquery, 3%": """delete from lineitem
        where l_orderkey in (select o_orderkey from orders where o_custkey % 32 = 2)""",
    "`DELETE`, 3% of `orders`": "delete from orders where o_custkey % 32 = 2",
    "`MERGE` into `partsupp`, a tenth": """merge into partsupp
        using (select p_partkey, p_size from part where p_partkey % 10 = 3) as p
        on ps_partkey = p_partkey when matched and p_size = 1 then delete
        when matched then update set ps_availqty = ps_availqty + p_size""",
    "`INSERT` from a query, 1%": """insert into lineitem
        select * from mailed where l_suppkey % 14 = 0""",
}

FILTERS = {
    "A filter with `lower` and `||`": "lower(l_shipmode) || l_returnflag = 'mailR'",
    "A filter with `case` and `cast`": """case when l_tax > 0.07 then cast(l_quantity as int)
        else length(l_shipinstruct) end = 49""",
}


def compare(job: str, ours: Callable[[], Any], theirs: Callable[[], Any], rounds: int) -> None:
    if ours() != theirs():
        raise SystemExit(f"the answers differ: {job}")
    times = [(seconds(ours), seconds(theirs)) for _ in range(rounds)]
    report(job, *map(statistics.median, zip(*times, strict=True)))


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def report(job: str, ours: float, theirs: float) -> None:
    print(
        f"| {job} | {ours * 1e3:,.1f} ms | {theirs * 1e3:,.1f} ms | {theirs / ours:.2f} |",
        flush=True,
    )


def engines(db: tablehold.Database, q6: str) -> None:
    paths = [str(db.path / file.path) for file in db.describe("lineitem").files]
    live, bare = db.to_duckdb(), duckdb.connect()
    bare.read_parquet(paths).create_view("lineitem")
    compare(
        "TPC-H Q6 in DuckDB",
        lambda: live.execute(q6).fetchall(),
        lambda: bare.execute(q6).fetchall(),
        15,
    )

    def in_polars(frame: polars.LazyFrame) -> object:
        return frame.filter(polars.col("l_orderkey") == ORDER).collect().rows()

    def in_arrow(dataset: Any) -> object:
        return dataset.to_table(filter=pyarrow.dataset.field("l_orderkey") == ORDER).to_pylist()

    compare(
        "One order's rows in Polars",
        lambda: in_polars(db.scan("lineitem").to_lazy()),
        lambda: in_polars(polars.scan_parquet(paths)),
        51,
    )
    compare(
        "The same in a PyArrow dataset",
        lambda: in_arrow(db.scan("lineitem").to_dataset()),
        lambda: in_arrow(pyarrow.dataset.dataset(paths)),
        51,
    )
    for job, where in FILTERS.items():
        counted = bare.sql(f"select count(*) from lineitem where {where}")
        compare(
            f"{job}, beside DuckDB",
            partial(db.count, "lineitem", where=where),
            partial(lambda sql: bare.execute(sql).fetchall()[0][0], counted.sql_query()),
            5,
        )


def sql(db: Path, queries: list[str], rounds: int) -> None:
    printed = subprocess.check_output([program("queries"), str(rounds), db, *queries], text=True)
    times = []
    for number, line in enumerate(printed.splitlines(), 1):
        ours, our_rows, theirs, their_rows = map(float, line.split())
        if our_rows != their_rows:
            raise SystemExit(f"the rows of Q{number} differ")
        report(f"Q{number}", ours, theirs)
        times.append((ours, theirs))
    job = "The 22 TPC-H queries through `sql`, geometric mean"
    report(job, *map(statistics.geometric_mean, zip(*times, strict=True)))


def command(db: Path, statement: str) -> bytes:
    arguments = ["--db", str(db), "sql", statement, "--format", "arrow", "--memory", "8GiB"]
    return subprocess.run(
        [program("tablehold"), *arguments], check=True, capture_output=True
    ).stdout


def writes(db: Path, rival: duckdb.DuckDBPyConnection) -> None:
    """Ours include starting the command. DuckDB's are in this process, on a database file."""
    for job, statement in WRITES.items():
        report(
            job,
            seconds(partial(command, db, statement)),
            seconds(partial(rival.execute, statement)),
        )


def check_answers(db: Path, rival: duckdb.DuckDBPyConnection, queries: list[str]) -> None:
    for number, query in enumerate(queries, 1):
        columns = pyarrow.ipc.open_stream(command(db, query)).read_all().columns
        ours = list(zip(*(column.to_pylist() for column in columns), strict=True))
        theirs = rival.execute(query).fetchall()
        if len(ours) != len(theirs) or not all(map(is_same, sorted(ours), sorted(theirs))):
            raise SystemExit(f"Q{number} differs from DuckDB's answer: {ours[:3]}, {theirs[:3]}")
    print("After those writes, the 22 queries give DuckDB's answers.")


def is_same(ours: tuple[Any, ...], theirs: tuple[Any, ...]) -> bool:
    """DuckDB's `avg` of decimals is a float. Ours is a decimal with at least six places."""
    return all(
        math.isclose(a, b, rel_tol=1e-12, abs_tol=1e-6)
        if isinstance(a, Decimal | float) and isinstance(b, float)
        else a == b
        for a, b in zip(ours, theirs, strict=True)
    )


def main() -> None:
    parts = ["engines", "sql", "writes"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="TPC-H's scale factor")
    parser.add_argument("--rounds", type=int, default=5, help="runs of each of the 22 queries")
    parser.add_argument("--only", choices=parts, action="append", help="run only this part")
    options = parser.parse_args()
    parts = options.only or parts
    files, queries = tpch.files(options.scale), tpch.queries(options.scale)
    with tempfile.TemporaryDirectory(dir=FOLDER) as folder:
        path = Path(folder, "db")
        print("| Job | tablehold | Rival | Ratio |\n|---|--:|--:|--:|")
        with tablehold.open(path) as db:
            for table, file in files.items():
                db.load(table, file)
                db.flush(table)
            if "engines" in parts:
                engines(db, queries[5])
        if "sql" in parts:
            sql(path, queries, options.rounds)
        if "writes" in parts:
            rival = duckdb.connect(Path(folder, "rival.duckdb"))
            for table, file in files.items():
                rival.execute(f"create table {table} as from read_parquet({quote(file)})")
            rival.execute("checkpoint")
            writes(path, rival)
            check_answers(path, rival, queries)


if __name__ == "__main__":
    main()
