"""A scan as a Polars LazyFrame. Polars applies its whole filter again to the rows that pass."""

import io
import json
from collections.abc import Iterator
from functools import partial
from typing import Any

import polars
from polars.io.plugins import register_io_source

from tablehold._pushdown.conditions import (
    Conditions,
    NotExactError,
    Path,
    both,
    either,
    negated,
    translated,
)
from tablehold._pushdown.source import Source

COMPARISONS = {"Eq": "=", "NotEq": "<>", "Lt": "<", "LtEq": "<=", "Gt": ">", "GtEq": ">="}
MIRRORED = {"Lt": "Gt", "LtEq": "GtEq", "Gt": "Lt", "GtEq": "LtEq"}
BETWEEN = {"Both": (">=", "<="), "Left": (">=", "<"), "Right": (">", "<="), "None": (">", "<")}
PATTERNS = {"StartsWith": "{}%", "EndsWith": "%{}"}


def lazy_frame(source: Source) -> polars.LazyFrame:
    schema = polars.Schema(source.start().schema())
    return register_io_source(
        partial(_read, source), schema=schema, is_pure=True, explain_name="tablehold"
    )


def _read(
    source: Source,
    columns: list[str] | None,
    predicate: polars.Expr | None,
    limit: int | None,
    _batch_rows: int | None,
) -> Iterator[polars.DataFrame]:
    """Polars counts `limit` before it applies `predicate`."""
    is_pushed = predicate is not None and limit is None
    parts = _parts(_tree(predicate)) if is_pushed else []
    batches = source.read(columns, translated(partial(_condition, source.conditions), parts), limit)
    while limit != 0 and (batch := batches.next_batch()) is not None:
        frame = polars.DataFrame(batch)
        if columns is not None and frame.columns != columns:
            frame = frame.select(polars.selectors.by_name(columns))
        if limit is not None:
            frame = frame.head(limit)
            limit -= frame.height
        yield frame if predicate is None else frame.filter(predicate)


def _tree(predicate: Any) -> Any:
    try:
        return json.loads(predicate.meta.serialize(format="json"))
    except (polars.exceptions.PolarsError, RecursionError):
        return None


def _parts(tree: Any) -> list[Any]:
    """The filters that are joined by `and`."""
    parts, pending = [], [tree]
    while pending:
        match pending.pop():
            case {"BinaryExpr": {"left": left, "op": "And" | "LogicalAnd", "right": right}}:
                pending += [right, left]
            case part:
                parts.append(part)
    return parts


def _condition(make: Conditions, tree: Any) -> str:
    """Polars has the same rules as tablehold for null, NaN and the order of text."""
    match tree:
        case {"BinaryExpr": {"left": left, "op": "And" | "LogicalAnd", "right": right}}:
            return both(_condition(make, left), _condition(make, right))
        case {"BinaryExpr": {"left": left, "op": "Or" | "LogicalOr", "right": right}}:
            return either(_condition(make, left), _condition(make, right))
        case {"BinaryExpr": {"left": left, "op": str(op), "right": right}} if op in COMPARISONS:
            if "Literal" in left:
                left, op, right = right, MIRRORED.get(op, op), left
            return make.compare(_path(left), COMPARISONS[op], _value(right))
        case {"Function": {"function": {"StructExpr": _}}} | {"Column": _}:
            return make.is_true(_path(tree))
        case {"Function": {"function": function, "input": arguments}}:
            return _call(make, function, arguments)
    raise NotExactError


def _call(make: Conditions, function: Any, arguments: list[Any]) -> str:
    match function, arguments:
        case {"Boolean": "Not"}, [inner]:
            return negated(_condition(make, inner))
        case {"Boolean": "IsNull"}, [column]:
            return make.is_null(_path(column))
        case {"Boolean": "IsNotNull"}, [column]:
            return make.is_not_null(_path(column))
        case {"Boolean": {"IsBetween": {"closed": closed}}}, [column, low, high]:
            (above, below), path = BETWEEN[closed], _path(column)
            return both(
                make.compare(path, above, _value(low)), make.compare(path, below, _value(high))
            )
        case {"Boolean": {"IsIn": {"nulls_equal": False}}}, [column, values]:
            listed = _value(values)
            if isinstance(listed, list):
                return make.is_in(_path(column), (it for it in listed if it is not None))
        case {"StringExpr": str(name)}, [column, text] if name in PATTERNS:
            return make.has_text(_path(column), PATTERNS[name], _value(text))
    raise NotExactError


def _path(tree: Any) -> Path:
    match tree:
        case {"Column": str(name)}:
            return (name,)
        case {"Function": {"function": {"StructExpr": {"FieldByName": str(name)}}, "input": [of]}}:
            return (*_path(of), name)
    raise NotExactError


def _value(tree: Any) -> Any:
    """A constant as a Python value, if that loses nothing."""
    if "Literal" not in tree:
        raise NotExactError
    try:
        constant = polars.Expr.deserialize(io.StringIO(json.dumps(tree)), format="json")
        series = polars.select(constant).to_series()
        values = series.to_list()
        is_whole = len(values) == 1 and polars.Series(values, dtype=series.dtype).equals(series)
    except (
        polars.exceptions.PolarsError,
        polars.exceptions.PanicException,
        OverflowError,
        ValueError,
    ):
        is_whole = False
    if not is_whole:
        raise NotExactError
    return values[0]
