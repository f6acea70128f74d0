"""Values as SQL."""

import json
import math
import numbers
from collections.abc import Mapping
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from tablehold import _native


def literal(value: object) -> str:
    """A value as an SQL constant, so that text from anywhere stays text in a filter.

    >>> "kind = " + literal("Pel's fishing owl")
    "kind = 'Pel''s fishing owl'"
    """
    match value:
        case None:
            return "null"
        case bool():
            return str(value).lower()
        case str():
            return "'" + value.replace("'", "''") + "'"
        case _ if _numpy_kind(value) in ("m", "M"):
            return literal(_native.scalar_text(value))
        case _ if _numpy_kind(value) in ("b", "i", "u", "f") and not isinstance(value, float):
            return literal(_python_number(value))
        case numbers.Integral():
            return f"({int(value)})"
        case float():
            return f"({value:.17e})" if math.isfinite(value) else f"'{value}'"
        case Decimal() if value.is_finite():
            return f"({value:f})"
        case bytes() | bytearray():
            return f"x'{value.hex()}'"
        case datetime() if value != value:  # pandas' null
            return "null"
        case datetime() if value.tzinfo is not None:
            return f"timestamptz '{value.astimezone(UTC).isoformat()}'"
        case datetime():
            return f"timestamp '{value.isoformat()}'"
        case date():
            return f"date '{value.isoformat()}'"
        case time():
            return f"time '{value.isoformat()}'"
        case timedelta():
            return f"interval '{_native.scalar_text(value)}'"
        case UUID():
            return f"uuid '{value}'"
    raise TypeError(f"{value!r} has no SQL constant")


def assigned(value: object) -> str:
    """The SQL that sets a column to a value. A list, an array or a dict is written as JSON."""
    return literal(_json(value) if _is_nested(value) else value)


def _is_nested(value: object) -> bool:
    return isinstance(value, list | tuple | Mapping) or getattr(value, "ndim", 0) > 0


def _json(value: Any) -> str:
    if isinstance(value, Mapping):
        pairs = (f"{json.dumps(_native.scalar_text(k))}:{_json(it)}" for k, it in value.items())
        return "{" + ",".join(pairs) + "}"
    if _is_nested(value):
        return "[" + ",".join(map(_json, value)) + "]"
    return json.dumps(_native.scalar_text(value))


def _numpy_kind(value: object) -> str | None:
    """NumPy's letter for the type of one of its scalars."""
    is_scalar = getattr(value, "ndim", None) == 0
    return getattr(getattr(value, "dtype", None), "kind", None) if is_scalar else None


def _python_number(value: Any) -> object:
    item = value.item()
    if type(item) is type(value):
        raise TypeError(f"{value!r} has no SQL constant")
    return item
