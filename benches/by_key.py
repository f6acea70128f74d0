"""Times gets, upserts, merges and loads by primary key, beside SQLite and DuckDB."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

import duckdb
from datasets import quote
from key_jobs import COLUMNS
from runs import FOLDER, HERE, Run, measure, program

import tablehold

US = "tablehold"
NAMES = {"sqlite": "SQLite", "duckdb": "DuckDB"}
LANGUAGES = ["Rust", "Python"]

# Each key as SQL over the order's number, and its type.
KEYS = {"integer": ("{}", "bigint"), "text": ("'order-' || md5(({})::text)[:16]", "text")}

# The rivals of each job, at the usual size and at ten times that.
RIVALS = {
    "load": (["duckdb"], ["duckdb"]),
    "get": (["sqlite"], ["duckdb"]),
    "upsert": (["sqlite"], ["sqlite"]),
    "merge": (["sqlite", "duckdb"], ["sqlite", "duckdb"]),
}

# The rival of each job that runs only from Python, with integer keys.
LESSER_JOBS = {
    "get_many": "sqlite",
    "delete_keys": "sqlite",
    "merge_one": "sqlite",
    "merge_column": "sqlite",
    "load_repeats": "duckdb",
    "load_sorted": "duckdb",
    "load_then_key": "duckdb",
}

CHANGED_ROWS = 200_000


def make_inputs(kind: str, scale: float, probes: int) -> Path:
    """A database of the keys to get and the rows to write, and beside it the table's CSV file."""
    inputs = FOLDER / f"orders-{kind}-{scale:g}"
    if inputs.exists():
        return inputs
    FOLDER.mkdir(parents=True, exist_ok=True)
    (FOLDER / "orders.csv").unlink(missing_ok=True)
    generate = ["tpchgen-cli", "csv", "-s", f"{scale:g}", "--tables", "orders"]
    subprocess.run([*generate, "--output-dir", FOLDER], check=True)
    key, key_type = KEYS[kind]
    names = ["number", *(column.split()[0] for column in COLUMNS.split(", "))]
    with duckdb.connect() as sql, tablehold.open(inputs) as db:
        source = f"read_csv({quote(FOLDER / 'orders.csv')}, header = true, names = {names})"
        sql.execute(f"CREATE TABLE o AS FROM {source}")
        rows = f"SELECT {key.format('number')} AS id, * EXCLUDE (number) FROM o"
        sql.execute(f"COPY ({rows} ORDER BY hash(number)) TO {quote(Path(f'{inputs}.csv'))}")
        db.write("probes", sql.sql(f"SELECT id FROM ({rows}) ORDER BY hash(id, 1) LIMIT {probes}"))
        # A fifth of the changed rows have new keys.
        number = "CASE WHEN hash(number, 3) % 5 = 0 THEN number + 8 ELSE number END"
        changed = f"SELECT {key.format(number)} AS id, * EXCLUDE (number)"
        changed += " REPLACE (customer + 1 AS customer) FROM o"
        changed += f" ORDER BY hash(number, 2) LIMIT {CHANGED_ROWS}"
        db.create("changes", f"id {key_type}, {COLUMNS}", primary_key="id")
        db.insert("changes", sql.sql(changed))
    (FOLDER / "orders.csv").unlink()
    return inputs


def remove(path: Path) -> None:
    for each in path.parent.glob(f"{path.name}*"):
        shutil.rmtree(each) if each.is_dir() else each.unlink()


def run(language: str, engine: str, job: str, inputs: Path) -> Run:
    """Runs a job in a process of its own. A job that writes gets a copy of the loaded table."""
    python = [sys.executable, HERE / "key_jobs.py", engine]
    loaded, store = Path(f"{inputs}.{engine}"), FOLDER / "scratch"
    remove(store)
    if not job.startswith("load") and not loaded.exists():
        measure([*python, "load", loaded, inputs])
    if job.startswith("get"):
        store = loaded
    elif not job.startswith("load"):
        (shutil.copytree if loaded.is_dir() else shutil.copy)(loaded, store)
    os.sync()

    if language == "Rust" and engine == US and job == "load":
        key_type = KEYS[inputs.name.split("-")[1]][1]
        load = [
            "load",
            "t",
            f"{inputs}.csv",
            "--schema",
            f"id {key_type}, {COLUMNS}",
            "--primary-key",
            "id",
        ]
        done = measure([program(US), "--db", store, *load])
        sums = tablehold.open(store).scan("t", columns="customer").to_polars().sum()
        return Run([str(sums.item())], done.seconds, done.peak_mib)
    done = measure(
        [*([program("keys"), engine] if language == "Rust" else python), job, store, inputs]
    )
    if job == "load" and not loaded.exists():
        store.rename(loaded)
    return Run(done.printed[:1], float(done.printed[1]), done.peak_mib)


def show(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{seconds * 1e6:.1f} µs"
    return f"{seconds * 1e3:.1f} ms" if seconds < 1 else f"{seconds:.2f} s"


def compare(
    job: str, languages: list[str], rivals: list[str], inputs: Path, rounds: int
) -> list[str]:
    """A row of the report for each language. DuckDB always runs from Python."""

    def runner(language: str, engine: str) -> tuple[str, str]:
        return "Python" if engine == "duckdb" else language, engine

    runs: dict[tuple[str, str], list[Run]] = {
        runner(language, engine): [] for language in languages for engine in [US, *rivals]
    }
    for _ in range(rounds):
        for each, done in runs.items():
            done.append(run(*each, job, inputs))
    if len({it.printed[0] for done in runs.values() for it in done}) > 1:
        raise SystemExit(f"the engines disagree on the rows of {job}: {runs}")

    seconds = {each: statistics.median(it.seconds for it in done) for each, done in runs.items()}
    rows = []
    for language in languages:
        ours, theirs = seconds[language, US], {it: seconds[runner(language, it)] for it in rivals}
        times = ", ".join(f"{NAMES[name]} {show(it)}" for name, it in theirs.items())
        peak, ratio = max(it.peak_mib for it in runs[language, US]), min(theirs.values()) / ours
        rows.append(f"{language} | {show(ours)} | {peak:.0f} | {times} | {ratio:.2f}")
    return rows


def main() -> None:
    parser, jobs = argparse.ArgumentParser(description=__doc__), [*RIVALS, *LESSER_JOBS]
    parser.add_argument("--jobs", nargs="+", choices=jobs, default=jobs)
    parser.add_argument("--keys", nargs="+", choices=KEYS, default=list(KEYS))
    parser.add_argument("--languages", nargs="+", choices=LANGUAGES, default=LANGUAGES)
    parser.add_argument("--scales", nargs="+", type=float, default=[1, 10], help="default: 1 10")
    parser.add_argument("--rounds", type=int, help="default: 3, and 1 from scale 10")
    args = parser.parse_args()
    for scale in args.scales:
        rounds = args.rounds or (3 if scale < 10 else 1)
        print(f"\n| {scale * 1.5:g} million rows | Key | From | Ours | MiB | Rivals | Ratio |")
        print("|---|---|---|--:|--:|--:|--:|")
        for job in args.jobs:
            if job in RIVALS:
                kinds, languages, rivals = args.keys, args.languages, RIVALS[job][scale >= 10]
            else:
                kinds, languages, rivals = ["integer"], ["Python"], [LESSER_JOBS[job]]
            for kind in kinds:
                inputs = make_inputs(kind, scale, probes=800_000 if scale < 10 else 120_000)
                for row in compare(job, languages, rivals, inputs, rounds):
                    print(f"| {job} | {kind} | {row} |", flush=True)
    remove(FOLDER / "scratch")


if __name__ == "__main__":
    main()
