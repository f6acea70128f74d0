"""A database's tables as views of a DuckDB connection.

DuckDB asks each table for its schema as it binds a query, and opens the streams once it has bound
them all. So each bind takes a new snapshot, and every stream reads the last one that was taken.
"""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

import duckdb
from duckdb._sources import ArrowScanSource, nodes

from tablehold import _native
from tablehold._pushdown.conditions import (
    Conditions,
    NotExactError,
    Path,
    both,
    either,
    negated,
    translated,
)
from tablehold._pushdown.source import ScanSource, readable
from tablehold.errors import InvalidError

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
COMPARISONS = {"=", "!=", "<", "<=", ">", ">="}


def connect(
    latest: Callable[[], _native.Snapshot], connection: duckdb.DuckDBPyConnection | None
) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect() if connection is None else connection
    snapshots = Snapshots(latest)
    for name in snapshots.last.tables():
        connection.register(name, Table(snapshots, name))
    return connection


class Snapshots:
    """The snapshot of a connection's present query, which the next query replaces."""

    def __init__(self, latest: Callable[[], _native.Snapshot]) -> None:
        self._latest, self.last = latest, latest()

    def renew(self) -> None:
        self.last = self._latest()


class Table(ArrowScanSource):
    """What DuckDB calls to read one table. It applies exactly the filters that it accepts."""

    def __init__(self, snapshots: Snapshots, name: str) -> None:
        super().__init__(snapshots)
        self._snapshots, self._name = snapshots, name
        self._bound_types: dict[Path, str] = {}

    def __arrow_c_schema__(self) -> object:
        self._snapshots.renew()
        source = self._source()
        self._bound_types = source.types
        return source.start().schema().__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.stream(None, [])[0]

    def rows(self) -> int:
        return self._source().scan.count()

    def accepts(self, predicate: nodes.Node) -> bool:
        translate = partial(_condition, Conditions(self._bound_types))
        return bool(readable(self._source().scan, translated(translate, [predicate])))

    def stream(
        self, columns: Sequence[int] | None, filters: Sequence[nodes.Node]
    ) -> tuple[object, bool]:
        source = self._source()
        if list(source.types.items()) != list(self._bound_types.items()):
            raise InvalidError(
                f"the columns of {self._name!r} have just changed; run the query again"
            )
        names = source.names
        chosen = None if columns is None else [names[position] for position in columns]
        batches = source.read(chosen, [_condition(source.conditions, it) for it in filters])
        return batches.export().__arrow_c_stream__(), columns is not None

    def _source(self) -> ScanSource:
        return ScanSource(self._snapshots.last.scan(self._name))


def _condition(make: Conditions, node: nodes.Node) -> str:
    """DuckDB has the same rules as tablehold for null, NaN and the order of text."""
    match node:
        case nodes.Binary("AND", left, right):
            return both(_condition(make, left), _condition(make, right))
        case nodes.Binary("OR", left, right):
            return either(_condition(make, left), _condition(make, right))
        case nodes.Unary("NOT", inner):
            return negated(_condition(make, inner))
        case nodes.Binary(operator, nodes.Col(path), value) if operator in COMPARISONS:
            return make.compare(path, operator, _value(value))
        case nodes.Postfix("IS NULL", nodes.Col(path)):
            return make.is_null(path)
        case nodes.Postfix("IS NOT NULL", nodes.Col(path)):
            return make.is_not_null(path)
        case nodes.In(nodes.Col(path), values):
            return make.is_in(path, map(_value, values))
    raise NotExactError


def _value(node: nodes.Node) -> Any:
    match node:
        case nodes.Lit(int(micros), "TIMESTAMP WITH TIME ZONE"):
            try:
                return EPOCH + timedelta(microseconds=micros)
            except OverflowError:
                raise NotExactError from None
        case nodes.Lit(value, _):
            return value
    raise NotExactError
