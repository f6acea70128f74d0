"""A scan as a PyArrow dataset. PyArrow applies its whole filter again to the rows that pass."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import pyarrow
import pyarrow.dataset
import pyarrow.fs

from tablehold._pushdown import arrow_tree
from tablehold._pushdown.arrow_tree import Call, Constant, Field, Node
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

COMPARISONS = {
    "equal": "=",
    "not_equal": "<>",
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
}
MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
PATTERNS = {"starts_with": "{}%", "ends_with": "%{}", "match_substring": "%{}%"}


class Dataset(pyarrow.dataset.FileSystemDataset):  # type: ignore[misc]
    """The methods that start a scanner get only the columns and the rows that they need.

    The others, such as `join`, run in C++ and need a file. They get one that holds all the rows,
    and that is made in memory when it is first read.
    """

    def __init__(self, source: Source) -> None:
        arrow = pyarrow.dataset.IpcFileFormat()
        fragment = arrow.make_fragment("rows", pyarrow.fs.PyFileSystem(OneFile(source)))
        super().__init__([fragment], pyarrow.schema(source.start().schema()), arrow)
        self._source, self._filter = source, None

    def filter(self, expression: Any) -> Any:
        narrowed = super().filter(expression)
        narrowed._source, narrowed._filter = self._source, _joined(self._filter, expression)
        return narrowed

    def scanner(self, columns: Any = None, filter: Any = None, *more: Any, **options: Any) -> Any:
        """A scanner that can be read once."""
        filter = _joined(self._filter, filter)
        try:
            parts = [] if filter is None else list(_parts(arrow_tree.parse(filter)))
            needed = self._needed(columns, parts)
        except (NotExactError, RecursionError):
            parts, needed = [], None
        conditions = translated(partial(_condition, self._source.conditions), parts)
        rows = pyarrow.RecordBatchReader.from_stream(self._source.read(needed, conditions).export())
        options.update(
            zip(("batch_size", "batch_readahead", "fragment_readahead"), more, strict=False)
        )
        return pyarrow.dataset.Scanner.from_batches(rows, columns=columns, filter=filter, **options)

    def _needed(
        self, columns: Mapping[str, Any] | Sequence[str] | None, parts: list[Node]
    ) -> list[str] | None:
        """The columns that a scanner reads. `None` is all of them."""
        if columns is None:
            return None
        if isinstance(columns, Mapping):
            parts, columns = [*parts, *map(arrow_tree.parse, columns.values())], []
        names = set(columns).union(*map(arrow_tree.columns, parts))
        known = [name for name in self._source.names if name in names]
        return known if len(known) == len(names) else None


@pyarrow.fs.FileSystemHandler.register
class OneFile:
    """As much of a file system as a dataset uses. Its file is all the rows, in Arrow's format.

    A file object would not do: PyArrow asks for its size at once.
    """

    def __init__(self, source: Source) -> None:
        self._source = source

    @cached_property
    def _bytes(self) -> Any:
        rows = pyarrow.RecordBatchReader.from_stream(self._source.start().export())
        sink = pyarrow.BufferOutputStream()
        with pyarrow.ipc.new_file(sink, rows.schema) as file:
            for batch in rows:
                file.write(batch)
        return sink.getvalue()

    def get_type_name(self) -> str:
        return "tablehold"

    def open_input_file(self, path: str) -> Any:
        return pyarrow.BufferReader(self._bytes)


def _joined(first: Any, second: Any) -> Any:
    if first is None or second is None:
        return second if first is None else first
    return first & second


def _parts(node: Node) -> Iterator[Node]:
    """The filters that are joined by `and`."""
    if isinstance(node, Call) and node.function == "and_kleene":
        for argument in node.arguments:
            yield from _parts(argument)
    else:
        yield node


def _condition(make: Conditions, node: Node) -> str:
    match node:
        case Field(path):
            return make.is_true(path)
        case Call("and_kleene", [left, right]):
            return both(_condition(make, left), _condition(make, right))
        case Call("or_kleene", [left, right]):
            return either(_condition(make, left), _condition(make, right))
        case Call("invert", [inner]):
            return negated(_condition(make, inner))
        case Call(name, [Field(path), Constant(value)]) if name in COMPARISONS:
            return _compare(make, path, COMPARISONS[name], _value(value))
        case Call(name, [Constant(value), Field(path)]) if name in COMPARISONS:
            operator = COMPARISONS[name]
            return _compare(make, path, MIRRORED.get(operator, operator), _value(value))
        case Call(name, [Field(path)], options):
            return _test(make, name, path, options)
    raise NotExactError


def _compare(make: Conditions, path: Path, operator: str, value: object) -> str:
    condition = make.compare(path, operator, value)
    # In Arrow, NaN is not above any number.
    if make.is_float(path) and operator in (">", ">="):
        return both(condition, f"{make.column(path)} <> NaN")
    return condition


def _test(make: Conditions, function: str, path: Path, options: Any) -> str:
    if function == "is_valid":
        return make.is_not_null(path)
    if function == "is_null" and not make.is_float(path):
        return make.is_null(path)
    if function == "is_in" and options["null_matching_behavior"].as_py() == 0:
        # Where SQL's `in` is null, Arrow's is false.
        values = map(_value, options["value_set"].values)
        return both(make.is_in(path, values), make.is_not_null(path))
    if function in PATTERNS and not options["ignore_case"].as_py():
        return make.has_text(path, PATTERNS[function], _value(options["pattern"]))
    raise NotExactError


def _value(constant: Any) -> object:
    if getattr(constant.type, "unit", None) == "ns" and constant.is_valid and constant.value % 1000:
        raise NotExactError
    try:
        return constant.as_py()
    except (OverflowError, ValueError):
        raise NotExactError from None
