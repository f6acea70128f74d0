"""Building a filter's SQL from another engine's parts, where it is sure to mean the same."""

import math
import struct
from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, TypeVar
from uuid import UUID

from tablehold._sql import literal

T = TypeVar("T")

Path = tuple[str, ...]
"""A column's name, and then the names of the fields that lead into it."""

# The classes of the constants that a column of each type is compared with exactly. The types with
# nanoseconds are missing, because engines cut those off a constant as they convert it.
CLASSES: dict[str, tuple[type, ...]] = {
    "bool": (bool,),
    "int": (int,),
    "uint": (int,),
    "float": (float, int),
    "decimal": (Decimal, int),
    "string": (str,),
    "binary": (bytes,),
    "uuid": (UUID,),
    "date": (date,),
    "time": (time,),
    "timestamp": (datetime,),
    "timestamptz": (datetime,),
    "duration": (timedelta,),
}


class NotExactError(Exception):
    """The engine may mean something else by this part of a filter, and so must apply it itself."""


class Conditions:
    """Makes conditions on the columns of one scan. They follow tablehold's rules: a comparison with
    null is null, NaN equals itself and is above every number, and -0.0 equals 0.0."""

    def __init__(self, types: Mapping[Path, str]) -> None:
        self._types = types

    def is_float(self, path: Path) -> bool:
        return self._type(path).startswith("float")

    def column(self, path: Path) -> str:
        self._type(path)
        return ".".join('"' + name.replace('"', '""') + '"' for name in path)

    def is_true(self, path: Path) -> str:
        return self.compare(path, "=", True)

    def is_null(self, path: Path) -> str:
        return f"{self.column(path)} is null"

    def is_not_null(self, path: Path) -> str:
        return f"{self.column(path)} is not null"

    def compare(self, path: Path, operator: str, value: object) -> str:
        return f"{self.column(path)} {operator} {self._constant(path, value)}"

    def is_in(self, path: Path, values: Iterable[object]) -> str:
        constants = [self._constant(path, value) for value in values]
        # Engines look floats up by their bits, and disagree on a null in an empty list.
        if self.is_float(path) or not constants:
            raise NotExactError
        return f"{self.column(path)} in ({', '.join(constants)})"

    def has_text(self, path: Path, pattern: str, text: object) -> str:
        """`like`, with `text` in place of the {} in `pattern`."""
        if self._type(path) != "string" or not isinstance(text, str):
            raise NotExactError
        escaped = text.replace("\\", "\\\\").replace("%", "\\%").replace("_", "\\_")
        return f"{self.column(path)} like {literal(pattern.format(escaped))}"

    def _type(self, path: Path) -> str:
        if path not in self._types:
            raise NotExactError
        return self._types[path]

    def _constant(self, path: Path, value: Any) -> str:
        if not _is_exact(value, self._type(path)):
            raise NotExactError
        return literal(value)


def both(left: str, right: str) -> str:
    return f"{left} and {right}"


def either(left: str, right: str) -> str:
    return f"({left} or {right})"


def negated(condition: str) -> str:
    return f"not ({condition})"


def translated(translate: Callable[[T], str], filters: Iterable[T]) -> list[str]:
    """The conditions of those filters that translate."""
    conditions = []
    for each in filters:
        try:
            conditions.append(translate(each))
        except (NotExactError, RecursionError):
            continue
    return conditions


def _is_exact(value: Any, type_name: str) -> bool:
    kind = type_name.partition("(")[0].rstrip("0123456789")
    if type(value) not in CLASSES.get(kind, ()):
        return False
    match value:
        case _ if type_name == "float32":
            return abs(value) < 2**127 and value in struct.unpack("f", struct.pack("f", value))
        case int() if type_name == "float64":
            return abs(value) <= 2**53
        case float():
            return not math.isnan(value)
        case Decimal():
            return value.is_finite()
        # An engine's infinite date arrives as the first or the last that Python has.
        case date() if value.year in (1, 9999):
            return False
        case datetime() | time():
            return (value.tzinfo is not None) == (kind == "timestamptz")
    return True
