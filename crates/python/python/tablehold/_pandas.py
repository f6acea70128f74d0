"""A pandas frame as Arrow, with its index as columns."""

from typing import Any

from tablehold import _native
from tablehold.errors import BadInputError

# The engine leaves out a column with this mark if the table has no place for it, and says so.
OPTIONAL = "tablehold.optional"


def to_arrow(frame: Any) -> Any:
    """The frame's rows, with each level of its index that is data as a column before the others."""
    index = frame.index
    levels = [index.get_level_values(at) for at in range(index.nlevels)]
    numbers = [at for at, it in enumerate(levels) if it.name is None and it.dtype.kind in "iu"]
    named = [at for at in range(index.nlevels) if at not in numbers]
    plain = (frame.reset_index(named) if named else frame).reset_index(drop=True)
    if len(levels) - 1 in numbers and _ends_in_row_numbers(index):
        numbers.pop()

    import pyarrow

    table = _converted(plain)
    for at in numbers:
        name, values = f"level_{at}", pyarrow.array(levels[at])
        while name in map(str.lower, table.column_names):
            name += "_"
        field = pyarrow.field(name, values.type, metadata={OPTIONAL: ""})
        table = table.add_column(at, field, values)
    return table


def _converted(frame: Any) -> Any:
    import pyarrow

    refusals = (pyarrow.ArrowInvalid, pyarrow.ArrowTypeError, NotImplementedError, OverflowError)
    try:
        table = pyarrow.Table.from_pandas(frame, preserve_index=False)
    except refusals:
        for name, column in frame.items():
            try:
                pyarrow.array(column, from_pandas=True)
            except refusals as error:
                raise _unconvertible(str(name), column, error) from None
        raise
    for at, field in enumerate(table.schema):
        if frame.dtypes.iloc[at] == "object" and _may_have_changed(field.type):
            column = frame.iloc[:, at]
            values = column.where(column.notna(), None).tolist()
            exact = pyarrow.schema(_native.infer_column(field.name, values)).field(0).type
            if any(getattr(leaf, "unit", None) == "ns" for leaf in _leaves(exact)):
                table = table.set_column(at, field.name, pyarrow.array(values, exact))
    return table


def _may_have_changed(kind: Any) -> bool:
    """PyArrow takes a number for a date and True for a float, and cuts times and nanoseconds."""
    import pyarrow

    return pyarrow.types.is_floating(kind) or any(map(pyarrow.types.is_temporal, _leaves(kind)))


def _leaves(kind: Any) -> list[Any]:
    inner = (kind.field(at).type for at in range(kind.num_fields))
    return [leaf for it in inner for leaf in _leaves(it)] or [kind]


def _unconvertible(name: str, column: Any, error: Exception) -> BadInputError:
    kinds = sorted({type(value).__name__ for value in column.dropna()})
    if len(kinds) > 1:
        reason = f"its values are not of one type: it has {' and '.join(kinds)}"
    else:
        reason = f"its values cannot be stored: {error}"
    reason += "; convert it first, as with astype(str)"
    return BadInputError(
        f'column "{name}": {reason}', input=None, line=None, column=name, reason=reason
    )


def _ends_in_row_numbers(index: Any) -> bool:
    """Whether the last level, of whole numbers with no name, only tells rows apart."""
    outer, last = list(range(index.nlevels - 1)), index.get_level_values(-1)
    # Filtering, sorting and applying a function to named groups all leave row numbers behind.
    if not outer or (None not in index.names[:-1] and last.is_unique):
        return True
    # Frames that are joined under keys each count from 0.
    positions = last.to_series(index).groupby(level=outer, sort=False, dropna=False).cumcount()
    return not last.hasnans and bool((positions.to_numpy() == last.to_numpy()).all())
