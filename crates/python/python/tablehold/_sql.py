"""Values as SQL."""

import math
import numbers
from datetime import UTC, date, datetime, time
from decimal import Decimal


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
    raise TypeError(f"{value!r} has no SQL constant")
