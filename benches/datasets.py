"""The CSV files that the benchmarks load."""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb


@dataclass(frozen=True)
class Dataset:
    name: str
    # Each column's type, in words that both tablehold and DuckDB read.
    columns: dict[str, str]
    make: Callable[[Path, float], None]
    # Columns with 7 values, and with about 2,500, both in no order.
    few_values: str
    many_values: str
    # Under 1% of the rows meet it, and no statistics can rule out a row group.
    selective: str
    # A column whose values are in no order.
    shard_key: str
    key: list[str]

    def schema(self) -> str:
        return ", ".join(f"{column} {kind}" for column, kind in self.columns.items())

    def path(self, folder: Path, scale: float) -> Path:
        """The CSV file, which is made on first use."""
        path = folder / f"{self.name}-{scale:g}.csv"
        if not path.exists():
            folder.mkdir(parents=True, exist_ok=True)
            draft = folder / f"{self.name}.csv"
            draft.unlink(missing_ok=True)
            self.make(draft, scale)
            draft.rename(path)
        return path

    def arrow_schema(self) -> Any:
        nulls = ", ".join(f"NULL::{kind} AS {name}" for name, kind in self.columns.items())
        return query(f"SELECT {nulls}").to_arrow_table().schema

    def as_sql(self, path: Path) -> str:
        """A DuckDB table expression for the file's rows."""
        if path.suffix == ".parquet":
            return f"read_parquet({quote(path)})"
        if path.suffix == ".jsonl":
            return f"read_ndjson({quote(path)}, columns = {self.columns})"
        return (
            f"read_csv({quote(path)}, header = true, columns = {self.columns}, "
            "auto_detect = false, quote = '\"', escape = '\"')"
        )


def query(sql: str) -> Any:
    """A relation, which gives Arrow without the copy that a DB-API result makes."""
    return duckdb.sql(sql)


def quote(path: Path) -> str:
    """A path as an SQL literal."""
    return "'" + str(path).replace("'", "''") + "'"


def make_lineitem(path: Path, scale: float) -> None:
    command = ["tpchgen-cli", "csv", "-s", f"{scale:g}", "--tables", "lineitem"]
    subprocess.run([*command, "--output-dir", str(path.parent)], check=True)


def make_events(path: Path, scale: float) -> None:
    """Another shape: floats, timestamps, nulls, and long text with quotes and line breaks."""
    words = "the owl left its roost at dusk and hunted voles along a wet ditch until rain came"
    duckdb.execute(f"""
        COPY (SELECT
            i AS id,
            TIMESTAMP '2026-01-01' + to_microseconds(i * 9000000 + (hash(i, 1) % 999999)::BIGINT)
                AS seen,
            'sensor-' || hash(i, 2) % 2500 AS sensor,
            ['barn', 'copse', 'fen', 'heath', 'moor', 'orchard', 'shore']
                [1 + (hash(i, 12) % 7)::BIGINT] AS habitat,
            hash(i, 3) / 2e17 AS latitude,
            round(hash(i, 4) / 1e17, 5) AS longitude,
            CASE WHEN hash(i, 5) % 4 > 0 THEN (hash(i, 6) % 4000) / 10 END AS weight,
            CASE WHEN hash(i, 7) % 2 = 0 THEN (hash(i, 8) % 100000)::INTEGER END AS ring,
            hash(i, 9) % 10 = 0 AS checked,
            CASE WHEN hash(i, 10) % 10 > 0 THEN array_to_string(
                [(string_split('{words}', ' ') || ['"hoo",', chr(10)])
                    [1 + (hash(i * 1009 + w) % 19)::BIGINT]
                 FOR w IN range(10 + (hash(i, 11) % 50)::BIGINT)], ' ') END AS note
        FROM range({int(2_000_000 * scale)}) AS rows(i)) TO {quote(path)} (HEADER)
    """)


MONEY = "decimal(15,2)"

LINEITEM = {
    "l_orderkey": "bigint",
    "l_partkey": "bigint",
    "l_suppkey": "bigint",
    "l_linenumber": "integer",
    "l_quantity": MONEY,
    "l_extendedprice": MONEY,
    "l_discount": MONEY,
    "l_tax": MONEY,
    "l_returnflag": "text",
    "l_linestatus": "text",
    "l_shipdate": "date",
    "l_commitdate": "date",
    "l_receiptdate": "date",
    "l_shipinstruct": "text",
    "l_shipmode": "text",
    "l_comment": "text",
}

EVENTS = {
    "id": "bigint",
    "seen": "timestamp",
    "sensor": "text",
    "habitat": "text",
    "latitude": "double",
    "longitude": "double",
    "weight": "double",
    "ring": "integer",
    "checked": "boolean",
    "note": "text",
}

DATASETS = {
    "lineitem": Dataset(
        "lineitem",
        LINEITEM,
        make_lineitem,
        few_values="l_shipmode",
        many_values="l_shipdate",
        selective="l_shipdate BETWEEN DATE '1994-01-01' AND DATE '1994-01-31' AND l_quantity < 24",
        shard_key="l_partkey",
        key=["l_orderkey", "l_linenumber"],
    ),
    "events": Dataset(
        "events",
        EVENTS,
        make_events,
        few_values="habitat",
        many_values="sensor",
        selective="weight > 395 AND latitude < 45",
        shard_key="ring",
        key=["id"],
    ),
}
