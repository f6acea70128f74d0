"""The keywords of writes and loads. They follow the command's flags, and None is the default."""

import difflib
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Protocol, TypedDict

from tablehold import _native


class ArrowSchema(Protocol):
    def __arrow_c_schema__(self) -> object: ...


StrPath = str | os.PathLike[str]

Names = str | Sequence[str]
"""A list of names, or one text with commas between them."""

Schema = str | ArrowSchema
"""Such as "a int64, b decimal(15,2), c string not null", or PyArrow's or Polars' own."""


class WriteOptions(TypedDict, total=False):
    """The keywords of `write`, `load` and `copy_stream`. Choices ignore case, - and _."""

    mode: str | None
    """If the table exists: "error" (the default), "ignore", "append" or "overwrite"."""
    schema: Schema | None
    """The columns of the input."""
    merge_schema: bool | None
    """Whether an append adds the columns that only its input has."""
    partition_by: Names | None
    """Columns, or such as "month(seen)"."""
    partitioner: Callable[[Any], Any] | None
    """From a PyArrow batch to its rows' keys: an array, or for several keys a dict of arrays.

    It may run on another thread."""
    partition_keys: Schema | None
    """The columns that the partitioner adds to the table."""
    partition_mode: str | None
    """Appends, and if a partition exists: "create", "create-or-append" or "create-or-overwrite"."""
    partition_meta: Mapping[str, str] | None
    """For each partition that the rows fall into."""
    partition_metadata: Mapping[str, str] | None
    """The same."""
    shards: int | None
    """How many. The default with `shard_by` is 4."""
    shard_by: Names | None
    """The columns whose hash chooses a row's shard."""
    autobalance: bool | None
    """If False, each input goes whole to its own shard of a system key."""
    no_autobalance: bool | None
    """The opposite."""
    shard: int | None
    """The shard of a system key that all the rows go to."""
    description: str | None
    public_row_id: bool | None
    """Whether scans show the column `_row_id`."""
    upsert_on: Names | None
    """Appends, in place of the rows that have the same values in these columns."""
    replace_where: str | None
    """Appends, in place of the rows that match this SQL condition, as every new row must."""
    load_id: str | None
    """For a week, a write to the table that repeats it is skipped."""
    isolation: str | None
    """With "none", each `batch_size` rows commit on their own."""
    batch_size: int | None
    compression: str | None
    """One of "snappy" (the default), "lz4", "zstd" and "none"."""
    memory: int | str | None
    """Bytes, or such as "1GiB". The default is 512 MiB."""
    threads: int | None
    address: StrPath | None
    """Another database, for this one write."""
    user: str | None
    """Accepted and not used, as is `password`."""
    password: str | None
    options: Mapping[str, object] | None
    """Options by their names in Spark's JDBC writers, such as {"isolationlevel": "NONE"}."""


class LoadOptions(WriteOptions, total=False):
    """The keywords of `load` and `copy_stream`."""

    format: str | None
    """One of "csv", "tsv", "jsonl", "parquet" and "arrow". By default a file's name says."""
    max_rejects: int | Literal["all"] | None
    """How many bad records to set aside. One more fails the load. The default is 0."""
    rejected_data: StrPath | None
    """A file for those records, fit to mend and load again."""
    exceptions: StrPath | None
    """A file for a line of JSON on each."""
    autocommit: bool | None
    """Whether to commit after each file of a load, or each call of a copy stream."""
    columns: Names | None
    """The columns of the table that the files have, in order."""
    delimiter: str | None
    quote: str | None
    """One character, or "none"."""
    escape: str | None
    header: bool | None
    no_header: bool | None
    """The opposite of `header`."""
    skip_rows: int | None
    null: str | Sequence[str] | None
    """Texts that mean null, as an empty field does."""
    encoding: str | None
    date_format: str | None
    """Such as "%d/%m/%Y"."""
    decimal_comma: bool | None
    keep_blank_rows: bool | None


def prepare(options: Mapping[str, Any], known: frozenset[str]) -> dict[str, Any]:
    """The keywords as the native module takes them."""
    for unknown in options.keys() - known:
        similar = difflib.get_close_matches(unknown, known, n=1)
        advice = f"did you mean {similar[0]!r}?" if similar else f"there are {sorted(known)}"
        raise TypeError(f"there is no keyword {unknown!r}; {advice}")
    prepared = dict(options)
    function, keys = prepared.get("partitioner"), prepared.pop("partition_keys", None)
    if (function is None) != (keys is None):
        raise TypeError("partitioner and partition_keys go together")
    if function is not None and keys is not None:
        prepared["partitioner"] = _partitioner(function, keys)
    return prepared


def _partitioner(function: Callable[[Any], Any], keys: Schema) -> object:
    import pyarrow

    schema = pyarrow.schema(_native.parse_schema(keys))

    def keys_of(batch: object) -> object:
        found = function(pyarrow.record_batch(batch))
        named = found if isinstance(found, Mapping) else dict.fromkeys(schema.names[:1], found)
        if missing := [name for name in schema.names if name not in named]:
            raise TypeError(f"the partitioner must give a dict that has the key {missing[0]!r}")
        table = pyarrow.table({name: named[name] for name in schema.names})
        return pyarrow.record_batch([it.combine_chunks() for it in table.columns], schema.names)

    return schema, keys_of
