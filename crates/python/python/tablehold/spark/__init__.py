"""Spark 4: executors write and read Parquet in parallel, and the driver commits once.

Every executor must have this package, and mount the database's folder at the same path. Only the
driver opens the database, so locks and commits stay on its machine.
"""

from tablehold.spark._source import register, release
from tablehold.spark._write import save

__all__ = ["register", "release", "save"]
