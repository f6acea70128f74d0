"""The structure of a PyArrow expression.

PyArrow shows it only in its serialized form. That is an Arrow file whose schema's metadata lists
the nodes in order, and whose columns hold the constants.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import pyarrow

from tablehold import _native
from tablehold._pushdown.conditions import NotExactError, Path


@dataclass
class Field:
    path: Path


@dataclass
class Constant:
    value: pyarrow.Scalar


@dataclass
class Call:
    function: str
    arguments: list["Node"]
    options: pyarrow.StructScalar | None = None


Node: TypeAlias = Field | Constant | Call


def parse(expression: Any) -> Node:
    try:
        [serialized] = expression.__reduce__()[1]
    except pyarrow.ArrowNotImplementedError:
        # It names a column by its position.
        raise NotExactError from None
    constants = pyarrow.ipc.open_file(serialized).get_batch(0)
    entries = iter(_native.ordered_metadata(constants.schema.serialize().to_pybytes()))
    return _node(next(entries), entries, constants)


def columns(node: Node) -> set[str]:
    """The names of the columns that it reads."""
    match node:
        case Field(path):
            return {path[0]}
        case Call(_, arguments):
            return set().union(*map(columns, arguments))
    return set()


def _node(
    entry: tuple[str, str], rest: Iterator[tuple[str, str]], constants: pyarrow.RecordBatch
) -> Node:
    match entry:
        case "field_ref", name:
            return Field((name,))
        case "nested_field_ref", count:
            return Field(tuple(next(rest)[1] for _ in range(int(count))))
        case "literal", position:
            return Constant(constants.column(int(position))[0])
        case "call", function:
            call = Call(function, [])
            while (inner := next(rest))[0] != "end":
                if inner[0] == "options":
                    call.options = constants.column(int(inner[1]))[0]
                else:
                    call.arguments.append(_node(inner, rest, constants))
            return call
    raise NotExactError
