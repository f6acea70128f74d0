"""Spark's filters, pushed to a scan. Spark applies them all again to the rows that pass.

Spark keeps one plan of partitions for a loaded DataFrame, and replaces it whenever a query pushes
filters. It then uses that plan for every query of the DataFrame, even one with no filter. So:

- The DataFrame gets a hidden column and a filter on it that every row passes. Each query then
  pushes at least that filter, and none goes unseen.
- A plan reads the rows that any query so far has asked for.
"""

import threading
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

from pyspark.sql import DataFrame, DataFrameReader, SparkSession, datasource

from tablehold._pushdown.conditions import Conditions, NotExactError, both, negated, translated

GUARD = "_tablehold_guard"
"""The hidden column, which is always null, and the option that asks for it."""

SETTING = "spark.sql.python.filterPushdown.enabled"

COMPARISONS = {
    "EqualTo": "=",
    "LessThan": "<",
    "LessThanOrEqual": "<=",
    "GreaterThan": ">",
    "GreaterThanOrEqual": ">=",
}
PATTERNS = {"StringStartsWith": "{}%", "StringEndsWith": "%{}", "StringContains": "%{}%"}

# After this many different filters, a DataFrame reads all its rows.
MAX_FILTERS = 16
# A wider plan waits this long after the last, so that Spark stores them in order even if two
# threads make them.
PAUSE_SECONDS = 1


def enable(spark: SparkSession) -> None:
    """Turns pushdown on, unless the user has turned it off or this Spark has none."""
    if hasattr(datasource, "Filter"):
        if spark.conf.get(SETTING, None) is None:
            spark.conf.set(SETTING, "true")
        SparkSession.read = property(GuardingReader)  # type: ignore[method-assign, assignment]


class GuardingReader(DataFrameReader):
    """`spark.read`. It adds the guard to a DataFrame of ours, and changes no other."""

    _is_ours = False

    def format(self, source: str) -> DataFrameReader:
        self._is_ours = source == "tablehold"
        return super().format(source)

    def load(
        self, path: Any = None, format: Any = None, schema: Any = None, **options: Any
    ) -> DataFrame:
        if format is not None:
            self.format(format)
        if self._is_ours:
            options[GUARD] = str(self._spark.conf.get(SETTING)).lower()
        frame = super().load(path, None, schema, **options)
        # With a schema from the user, there is no guard and nothing is pushed.
        is_guarded = self._is_ours and GUARD in frame.columns
        return frame.filter(frame[GUARD].isNull()).drop(GUARD) if is_guarded else frame


class Asked:
    """The filters of all the queries of one DataFrame."""

    def __init__(self) -> None:
        self._filters: list[str] = []
        self._lock, self._ready = threading.Lock(), 0.0

    def widen(self, conditions: Sequence[str]) -> str | None:
        """Adds a query's conditions, and returns the filter for its plan."""
        asked = " and ".join(conditions)
        with self._lock:
            if "" not in self._filters and asked not in self._filters:
                time.sleep(max(0, self._ready - time.monotonic()))
                self._filters.append(asked if len(self._filters) < MAX_FILTERS else "")
                self._ready = time.monotonic() + PAUSE_SECONDS
            return None if "" in self._filters else " or ".join(self._filters)


def conditions(make: Conditions, filters: Sequence[Any]) -> list[str]:
    return translated(partial(_condition, make), filters)


def _condition(make: Conditions, test: Any) -> str:
    """Spark has the same rules as tablehold for null, NaN and the order of text."""
    match name := type(test).__name__:
        case "Not":
            return negated(_condition(make, test.child))
        case "IsNull":
            return make.is_null(test.attribute)
        case "IsNotNull":
            return make.is_not_null(test.attribute)
        case "In":
            return make.is_in(test.attribute, test.value)
        case "EqualNullSafe":
            return both(
                make.compare(test.attribute, "=", test.value), make.is_not_null(test.attribute)
            )
        case _ if name in COMPARISONS:
            return make.compare(test.attribute, COMPARISONS[name], test.value)
        case _ if name in PATTERNS:
            return make.has_text(test.attribute, PATTERNS[name], test.value)
    raise NotExactError
