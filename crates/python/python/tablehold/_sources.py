"""Python's many kinds of rows and files, as the few that the native module takes."""

import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby, islice
from typing import Any, Protocol, cast

from tablehold import _pandas
from tablehold._keywords import StrPath
from tablehold.errors import InvalidError

# An iterator's dicts are converted this many at a time. The first batch sets a new table's types.
ROWS_PER_BATCH = 65_536

BLOCK_BYTES = 1 << 20

# Single columns. They have an Arrow stream too, but are not tables.
COLUMNS = [("pandas", "Series"), ("polars", "Series"), ("pyarrow", "ChunkedArray")]


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class Readable(Protocol):
    def read(self, size: int, /) -> bytes | str: ...


Data = ArrowStream | Iterable[Mapping[str, Any]] | Iterable[ArrowStream]
File = StrPath | Readable
Keys = ArrowStream | Iterable[Any]


def rows(data: Data) -> list[Any] | Iterator[Any]:
    """A list of dicts, or a lazy iterator over such lists and Arrow streams."""
    if type(data) is list and (not data or type(data[0]) is dict):
        return data
    if _is_stream(data):
        return _streams(data)
    if isinstance(data, str | bytes | os.PathLike | io.IOBase):
        raise TypeError("write takes rows; for a file, use load")
    if isinstance(data, Mapping):
        raise TypeError("write takes a list of dicts; put one row in a list, or columns in a table")
    if not isinstance(data, Iterable):
        raise TypeError(
            f"write takes an Arrow stream or a list of dicts, not {type(data).__name__}"
        )
    return _parts(data)


def keys(given: Any) -> tuple[Any, ...] | list[Any] | Iterator[Any]:
    """A tuple of keys, or what `rows` makes of a table or of dicts."""
    if any(_is(given, *kind) for kind in COLUMNS):
        return tuple(given.to_pylist() if hasattr(given, "to_pylist") else given.to_list())
    if _is_stream(given):
        return rows(given)
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise TypeError(f"give a list of keys or a table, not {type(given).__name__}")
    listed = tuple(given.to_pylist() if hasattr(given, "to_pylist") else given)
    return rows(list(listed)) if listed and isinstance(listed[0], Mapping) else listed


def are_files(data: object) -> bool:
    """Whether this is a path or a file object, or a list of them."""
    first = data[0] if isinstance(data, list | tuple) and data else data
    return isinstance(first, str | os.PathLike | io.IOBase)


def _parts(items: Iterable[Any]) -> Iterator[Any]:
    for is_row, run in groupby(items, lambda item: isinstance(item, Mapping)):
        if is_row:
            while batch := [dict(row) for row in islice(run, ROWS_PER_BATCH)]:
                yield batch
        else:
            for table in run:
                if not _is_stream(table):
                    raise TypeError(f"a row must be a dict, not {type(table).__name__}")
                yield from _streams(table)


def _is_stream(data: object) -> bool:
    return hasattr(data, "__arrow_c_stream__") or _is(data, "polars", "LazyFrame")


def _streams(data: Any) -> Iterator[Any]:
    if any(_is(data, *kind) for kind in COLUMNS):
        raise TypeError("write takes a table, and this is one column; put it in a frame")
    elif _is(data, "pandas", "DataFrame"):
        yield _pandas.to_arrow(data)
    elif _is(data, "polars", "LazyFrame"):
        yield from _streams(data.collect())
    elif _is(data, "polars", "DataFrame"):
        leaves = [(name, leaf) for name, kind in data.schema.items() for leaf in _leaves(kind)]
        for name in (name for name, leaf in leaves if leaf == sys.modules["polars"].Object):
            raise InvalidError(f"the column {name!r} holds Python objects; convert them first")
        # Polars exports its Null type in a form that only PyArrow takes.
        yield data.to_arrow() if any(it == sys.modules["polars"].Null for _, it in leaves) else data
    elif _is(data, "pyarrow", "RecordBatchReader"):
        # It may run Python code, whose exceptions would cross the C stream as mere text.
        yield data.schema.empty_table()
        yield from data
    else:
        yield data


def _leaves(polars_type: Any) -> list[Any]:
    inner = [field.dtype for field in getattr(polars_type, "fields", [])]
    inner += [polars_type.inner] if hasattr(polars_type, "inner") else []
    return [leaf for kind in inner for leaf in _leaves(kind)] or [polars_type]


def _is(value: object, module: str, name: str) -> bool:
    """Whether `value` is an instance of `module.name`, without importing the module."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def files(given: Sequence[File | Sequence[File]], encoding: str | None) -> list[Any]:
    """What `file` makes of each of some files and lists of files."""
    lists = [it if isinstance(it, list | tuple) else [cast(File, it)] for it in given]
    if not any(lists):
        raise InvalidError("a load needs at least one file")
    return [file(it, encoding) for each in lists for it in each]


def file(source: File, encoding: str | None) -> StrPath | tuple[str, Callable[[], bytes]]:
    """A path, or a name and a function that gives the next bytes."""
    if isinstance(source, str | os.PathLike):
        return source
    if not hasattr(source, "read"):
        raise TypeError(f"load takes paths and file objects, not {type(source).__name__}")
    name = getattr(source, "name", "")
    name = os.fsdecode(name) if isinstance(name, str | bytes | os.PathLike) else ""
    if not isinstance(getattr(source, "raw", source), io.FileIO):
        # A wrapper such as gzip.open's has decompressed the data, so drop that ending.
        stem, ending = os.path.splitext(name)
        name = stem if ending.lower() in (".gz", ".zst", ".bz2", ".xz") else name
    # A pipe's rows must not wait for a whole block.
    read = source.read1 if isinstance(source, io.BufferedReader) else source.read

    def next_block() -> bytes:
        block = read(BLOCK_BYTES)
        if isinstance(block, str) and encoding is not None:
            raise InvalidError("a file in text mode is decoded already; open it with 'rb'")
        return block.encode() if isinstance(block, str) else block

    return name.encode(errors="replace").decode(), next_block
