"""The bulk jobs, and who runs each."""

from dataclasses import dataclass
from pathlib import Path

from datasets import Dataset


@dataclass(frozen=True)
class Job:
    title: str
    rivals: list[str]


US = "tablehold"
PYTHON = "tablehold from Python"

FILES = ["Polars", "DuckDB", "delta-rs"]

JOBS = {
    "csv": Job("CSV to table", [*FILES, "DuckDB table", "Lance"]),
    "few": Job("CSV to 7 partitions", FILES),
    "many": Job("CSV to 2,500 partitions", FILES),
    "jsonl": Job("JSON Lines to table", FILES[:2]),
    "parquet": Job("Parquet to table", FILES[:2]),
    "arrow": Job("Arrow to table", [*FILES, "Lance"]),
    "scan": Job("Full scan to Arrow", ["Polars", "DuckDB", "PyArrow"]),
    "to_csv": Job("Table to CSV", FILES[:2]),
    "to_jsonl": Job("Table to JSON Lines", FILES[:2]),
    "in": Job("IN with 3,000 values", ["DuckDB"]),
    "filter": Job("Selective filter", ["delta-rs"]),
    "lookup": Job("Look-up by shard key", ["delta-rs"]),
    "upsert": Job("1% upsert", ["delta-rs"]),
}

READS = ["scan", "filter", "lookup", "in"]
EXPORTS = {"to_csv": "csv", "to_jsonl": "jsonl"}


@dataclass(frozen=True)
class Task:
    """One run of a job, by anyone."""

    job: str
    dataset: Dataset
    # The file to load or, for an export, the folder of the table. A read has no use for it.
    source: Path
    # The folder of the table, or of the exported file.
    table: Path
    # An Arrow file in which a read leaves its rows.
    keep: Path | None = None

    @property
    def partition(self) -> str | None:
        return {"few": self.dataset.few_values, "many": self.dataset.many_values}.get(self.job)

    @property
    def condition(self) -> str | None:
        lookup = f"{self.dataset.shard_key} = 4242"
        listed = f"{self.dataset.shard_key} IN ({', '.join(str(n * 31) for n in range(3000))})"
        return {"filter": self.dataset.selective, "lookup": lookup, "in": listed}.get(self.job)

    @property
    def exported(self) -> Path | None:
        return self.table / f"t.{EXPORTS[self.job]}" if self.job in EXPORTS else None
