"""TPC-H's tables and queries. The generator's own crate has the queries' text."""

import re
import subprocess
from pathlib import Path

from runs import FOLDER, program

TABLES = ["region", "nation", "supplier", "customer", "part", "partsupp", "orders", "lineitem"]

# The values that the specification validates each query with, and the rows that it returns.
VALUES = [
    "90",
    "15|BRASS|EUROPE",
    "BUILDING|1995-03-15",
    "1993-07-01",
    "ASIA|1994-01-01",
    "1994-01-01|0.06|24",
    "FRANCE|GERMANY",
    "BRAZIL|AMERICA|ECONOMY ANODIZED STEEL",
    "green",
    "1993-10-01",
    "GERMANY|{fraction:.10f}",
    "MAIL|SHIP|1994-01-01",
    "special|requests",
    "1995-09-01",
    "1996-01-01",
    "Brand#45|MEDIUM POLISHED|49|14|23|45|19|3|36|9",
    "Brand#23|MED BOX",
    "300",
    "Brand#12|Brand#23|Brand#34|1|10|20",
    "forest|1994-01-01|CANADA",
    "SAUDI ARABIA",
    "13|31|23|29|30|18|17",
]
LIMITS = {2: 100, 3: 10, 10: 20, 18: 100, 21: 100}


def queries(scale: float) -> list[str]:
    templates = subprocess.check_output([program("queries")], text=True).split("\0")[:-1]
    return [_query(number, it, scale) for number, it in enumerate(templates, 1)]


def _query(number: int, template: str, scale: float) -> str:
    values = VALUES[number - 1].format(fraction=0.0001 / scale).split("|")
    sql = re.sub(r":(\d+)", lambda it: values[int(it[1]) - 1], template).replace("day (3)", "day")
    if view := re.search(r"create view (.*?) as(.*?);(.*?);", sql.replace(":s", ""), re.DOTALL):
        sql = f"with {view[1]} as ({view[2]}) {view[3]}"
    return sql.rstrip("; \n") + (f" limit {LIMITS[number]}" if number in LIMITS else "")


def files(scale: float) -> dict[str, Path]:
    """Each table's Parquet file, which is made on first use."""
    folder = FOLDER / f"tpch-{scale:g}"
    if not folder.exists():
        draft = folder.with_name("tpch-draft")
        subprocess.run(
            ["tpchgen-cli", "parquet", "-s", f"{scale:g}", "--output-dir", draft], check=True
        )
        draft.rename(folder)
    return {table: folder / f"{table}.parquet" for table in TABLES}
