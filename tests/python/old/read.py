"""Reads Parquet files with an old release: read.py ENGINE FILE... prints a pickle.

For each file it has the rows, and the `id` of those whose `f64` is above 1.
"""

import os
import pickle
import sys


def with_duckdb(path):
    import duckdb

    rows = duckdb.read_parquet(path)
    found = [dict(zip(rows.columns, row, strict=True)) for row in rows.fetchall()]
    return found, [row[0] for row in rows.filter("f64 > 1").fetchall()]


def with_polars(path):
    import polars

    above = polars.scan_parquet(path).filter(polars.col("f64") > 1).collect()
    return polars.read_parquet(path).to_dicts(), above["id"].to_list()


def with_pyarrow(path):
    import pyarrow.parquet

    above = pyarrow.parquet.read_table(path, filters=[("f64", ">", 1)])
    return pyarrow.parquet.read_table(path).to_pylist(), above["id"].to_pylist()


def with_spark(path):
    from pyspark.sql import SparkSession

    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    settings = {"spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1"}
    rows = (
        SparkSession.builder.master("local[1]")
        .config(map=settings)
        .getOrCreate()
        .read.parquet(path)
    )
    found = [row.asDict(recursive=True) for row in rows.collect()]
    return found, [row.id for row in rows.where("f64 > 1").collect()]


if __name__ == "__main__":
    read = globals()[f"with_{sys.argv[1]}"]
    pickle.dump([read(path) for path in sys.argv[2:]], sys.stdout.buffer)
