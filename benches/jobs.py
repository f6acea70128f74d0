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
    "arrow": Job("Arrow to table", [*FILES, "Lance"]),
    "scan": Job("Full scan to Arrow", ["Polars", "DuckDB", "PyArrow"]),
    "filter": Job("Selective filter", ["delta-rs"]),
    "lookup": Job("Look-up by shard key", ["delta-rs"]),
    "upsert": Job("1% upsert", ["delta-rs"]),
}

READS = ["scan", "filter", "lookup"]


@dataclass(frozen=True)
class Task:
    """One run of a job, by anyone."""

    job: str
    dataset: Dataset
    # A CSV file or an Arrow file. A read has no use for it.
    source: Path
    # The folder of the table.
    table: Path
    # An Arrow file in which a read leaves its rows.
    keep: Path | None = None

    @property
    def partition(self) -> str | None:
        return {"few": self.dataset.few_values, "many": self.dataset.many_values}.get(self.job)

    @property
    def condition(self) -> str | None:
        lookup = f"{self.dataset.shard_key} = 4242"
        return {"filter": self.dataset.selective, "lookup": lookup}.get(self.job)
