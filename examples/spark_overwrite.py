"""An overwrite whose task throws: Spark's CSV writer loses the old rows, and tablehold keeps them.

Run it with `python examples/spark_overwrite.py`, after `pip install './crates/python[spark]'`.
"""

import contextlib
import os
import sys
import tempfile
from pathlib import Path

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

import tablehold.spark


def compare(spark: SparkSession, folder: Path) -> dict[str, int]:
    """How many of 100 rows each has left."""
    old = spark.range(100)
    new = spark.range(200).selectExpr("if(id = 150, raise_error('a bad row'), id) as id")
    csv, db = str(folder / "csv"), folder / "db"

    old.write.csv(csv)
    with contextlib.suppress(PySparkException):
        new.write.mode("overwrite").csv(csv)

    tablehold.spark.save(old, "owls", url=db)
    with contextlib.suppress(PySparkException):
        tablehold.spark.save(new, "owls", url=db, mode="overwrite")

    return {
        "csv": spark.read.schema(old.schema).csv(csv).count(),
        "tablehold": tablehold.open(db).count("owls"),
    }


if __name__ == "__main__":
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    builder = SparkSession.builder.master("local[2]").config("spark.ui.enabled", "false")
    with builder.getOrCreate() as spark, tempfile.TemporaryDirectory() as folder:
        spark.sparkContext.setLogLevel("OFF")
        for writer, rows in compare(spark, Path(folder)).items():
            print(f"{writer}: {rows} of the old 100 rows are left")
