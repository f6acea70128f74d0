"""Spark's types and Arrow's."""

import inspect

import pyarrow
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
from pyspark.sql.types import StructType

from tablehold.errors import InvalidError

# Spark has no unsigned integers, and no time of day unless it is switched on.
STAND_INS = {
    pyarrow.uint8(): pyarrow.int16(),
    pyarrow.uint16(): pyarrow.int32(),
    pyarrow.uint32(): pyarrow.int64(),
    pyarrow.uint64(): pyarrow.decimal128(20, 0),
    pyarrow.time64("us"): pyarrow.string(),
}

LEAVE_OUT = "export the table as text, and read that"


def arrow_schema(schema: StructType) -> pyarrow.Schema:
    # Later releases of Spark 4 need to be told the zone, and the first ones cannot be.
    takes_zone = "timezone" in inspect.signature(to_arrow_schema).parameters
    return to_arrow_schema(schema, timezone="UTC") if takes_zone else to_arrow_schema(schema)


def spark_schema(schema: pyarrow.Schema) -> StructType:
    fields = [_known(field, field.name) for field in schema]
    return from_arrow_schema(pyarrow.schema(fields), prefer_timestamp_ntz=True)


def _known(field: pyarrow.Field, column: str) -> pyarrow.Field:
    kind = field.type
    if kind == pyarrow.binary(16) or getattr(kind, "extension_name", None) == "arrow.uuid":
        raise InvalidError(f"Spark has no type for the uuid in {column!r}; {LEAVE_OUT}")
    if getattr(kind, "unit", None) == "ns":
        raise InvalidError(f"Spark has no type for the nanoseconds in {column!r}; {LEAVE_OUT}")
    if pyarrow.types.is_map(kind):
        kind = pyarrow.map_(_known(kind.key_field, column), _known(kind.item_field, column))
    elif pyarrow.types.is_list(kind):
        kind = pyarrow.list_(_known(kind.value_field, column))
    elif pyarrow.types.is_struct(kind):
        kind = pyarrow.struct([_known(inner, column) for inner in kind])
    return field.with_type(STAND_INS.get(kind, kind))
