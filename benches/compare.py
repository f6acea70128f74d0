"""Runs the bulk jobs with tablehold and its rivals in turn, checks the rows, prints medians."""

import argparse
import shutil
import statistics
import sys
from dataclasses import replace
from pathlib import Path

import chart
import duckdb
import pyarrow.ipc
from checks import fingerprint, mapped, outcome
from datasets import DATASETS, Dataset, quote
from jobs import JOBS, PYTHON, READS, US, Task
from rivals import READERS
from runs import FOLDER, Run, load_command, measure, run

# A rival that takes this many times as long as the fastest rival is run only once.
HOPELESS = 2.0


class Bench:
    """One data set in the forms that the jobs need, each made on first use."""

    def __init__(self, dataset: Dataset, csv: Path, work: Path) -> None:
        self.dataset, self.csv, self.work = dataset, csv, work
        self.db = duckdb.connect()
        self.db.execute("SET enable_progress_bar = false")
        self.db.register("given", mapped(self.arrow("all", f"FROM {dataset.as_sql(csv)}")))
        self.is_changed = f"hash({', '.join(dataset.key)}) % 100 = 0"
        self.changed = f"SELECT * REPLACE ('changed' AS {dataset.few_values}) FROM given"

    def arrow(self, name: str, query: str) -> Path:
        path = self.work / f"{name}.arrow"
        batches = self.db.sql(query).to_arrow_reader(128 * 1024)
        with pyarrow.ipc.new_file(path, batches.schema) as file:
            for batch in batches:
                file.write(batch)
        return path

    def table(self, writer: str, sharded: bool = False) -> Path:
        """A table that holds the data set."""
        folder = self.work / f"{writer}-{sharded}"
        if not folder.exists():
            folder.mkdir()
            if sharded:
                key = self.dataset.shard_key
                measure(load_command(self.dataset, folder, self.csv, "--shard-by", key))
            else:
                run(writer, Task("csv", self.dataset, self.csv, folder))
        return folder

    def task(self, job: str) -> tuple[Task, object]:
        """With the fingerprint of its right outcome."""
        task, rows = Task(job, self.dataset, self.csv, self.work / "out"), "given"
        if job == "arrow":
            task = replace(task, source=self.work / "all.arrow")
        elif job in ("jsonl", "parquet"):
            task = replace(task, source=self.work / f"all.{job}")
            kind = "json" if job == "jsonl" else job
            self.db.execute(f"COPY given TO {quote(task.source)} (FORMAT {kind})")
        elif job == "upsert":
            changes = f"{self.changed} WHERE {self.is_changed}"
            task = replace(task, source=self.arrow("changes", changes))
            rows = f"({changes} UNION ALL FROM given WHERE NOT {self.is_changed})"
        elif task.condition:
            rows = f"given WHERE {task.condition}"
        return task, fingerprint(self.db, self.dataset, rows)

    def prepare(self, name: str, task: Task, checks: bool) -> Task:
        """Gives a read its table, and a write a folder of its own."""
        if task.job in READS:
            writer = US if name == US or task.job == "in" else READERS[name][1]
            table = self.table(writer, sharded=writer == US and task.job == "lookup")
            return replace(task, table=table, keep=self.work / "kept.arrow" if checks else None)
        shutil.rmtree(task.table, ignore_errors=True)
        if task.exported:
            task = replace(task, source=self.table(US if name == US else READERS[name][1]))
        if task.job == "upsert":
            shutil.copytree(self.table(name), task.table)
        task.table.mkdir(exist_ok=True)
        return task


def warm_run(name: str, task: Task) -> Run:
    """A read is timed on its second go. On a virtual machine, memory that has lain unused can
    take longer to get than the rows take to decode."""
    if task.job in READS:
        run(name, replace(task, keep=None))
    return run(name, task)


def compare(bench: Bench, job: str, rivals: list[str], rounds: int) -> float:
    """Prints a row for each runner, and returns the fastest rival's time over ours."""
    task, expected = bench.task(job)
    runs: dict[str, list[Run]] = {name: [] for name in [US, *rivals]}
    disk_mb = {}
    for name, done in runs.items():
        checked = bench.prepare(name, task, checks=True)
        done.append(warm_run(name, checked))
        disk_mb[name] = sum(it.stat().st_size for it in checked.table.rglob("*.*")) / 1e6
        if outcome(name, checked) != expected:
            sys.exit(f"{name} has the wrong rows after {task}")
    limit = HOPELESS * min(runs[name][0].seconds for name in rivals)
    for _ in range(rounds - 1):
        for name in [US, *(name for name in rivals if runs[name][0].seconds < limit)]:
            runs[name].append(warm_run(name, bench.prepare(name, task, checks=False)))

    medians = {name: statistics.median(it.seconds for it in runs[name]) for name in runs}
    for name in sorted(runs, key=medians.__getitem__):
        seconds = [it.seconds for it in runs[name]]
        print(
            f"| {JOBS[job].title} | {name} | {medians[name]:.3f} "
            f"| {min(seconds):.3f} to {max(seconds):.3f} | {medians[name] / medians[US]:.2f} "
            f"| {max(it.peak_mib for it in runs[name]):.0f} | {disk_mb[name]:.0f} |",
            flush=True,
        )
    return min(medians[name] for name in rivals) / medians[US]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", choices=DATASETS, action="append", help="default: all")
    parser.add_argument("--job", choices=JOBS, action="append", help="default: all")
    parser.add_argument("--scale", type=float, default=1, help="default: 1")
    parser.add_argument("--rounds", type=int, default=3, help="default: 3")
    parser.add_argument("--folder", type=Path, default=FOLDER)
    parser.add_argument("--chart", type=Path, help="default: chart.svg in the folder")
    parser.add_argument("--python", action="store_true", help="against itself, from Python")
    args = parser.parse_args()
    work, leads = args.folder / "work", {}
    for name in args.data or DATASETS:
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir(parents=True)
        csv = DATASETS[name].path(args.folder, args.scale)
        print(f"\n{name}, {csv.stat().st_size / 1e6:.0f} MB of CSV\n")
        print("| Job | Runner | Median s | Range s | Time over ours | Peak MiB | Disk MB |")
        print("|---|---|--:|--:|--:|--:|--:|")
        bench = Bench(DATASETS[name], csv, work)
        leads[name] = {
            job: compare(bench, job, [PYTHON] if args.python else JOBS[job].rivals, args.rounds)
            for job in args.job or JOBS
        }
    shutil.rmtree(work)
    if not args.python:
        chart.draw(leads, args.chart or args.folder / "chart.svg")


if __name__ == "__main__":
    main()
