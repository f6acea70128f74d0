"""The index of a pandas frame, as columns."""

from typing import Any

# The engine leaves out a column with this mark if the table has no place for it, and says so.
OPTIONAL = "tablehold.optional"


def with_index(frame: Any) -> Any:
    """The frame's rows, with each level of its index that is data as a column before the others."""
    index = frame.index
    levels = [index.get_level_values(at) for at in range(index.nlevels)]
    numbers = [at for at, it in enumerate(levels) if it.name is None and it.dtype.kind in "iu"]
    named = [at for at in range(index.nlevels) if at not in numbers]
    plain = (frame.reset_index(named) if named else frame).reset_index(drop=True)
    if len(levels) - 1 in numbers and _ends_in_row_numbers(index):
        numbers.pop()
    if not numbers:
        return plain

    import pyarrow

    table = pyarrow.table(plain)
    for at in numbers:
        name, values = f"level_{at}", pyarrow.array(levels[at])
        while name in map(str.lower, table.column_names):
            name += "_"
        field = pyarrow.field(name, values.type, metadata={OPTIONAL: ""})
        table = table.add_column(at, field, values)
    return table


def _ends_in_row_numbers(index: Any) -> bool:
    """Whether the last level, of whole numbers with no name, only tells rows apart."""
    outer, last = list(range(index.nlevels - 1)), index.get_level_values(-1)
    # Filtering, sorting and applying a function to named groups all leave row numbers behind.
    if not outer or (None not in index.names[:-1] and last.is_unique):
        return True
    # Frames that are joined under keys each count from 0.
    positions = last.to_series(index).groupby(level=outer, sort=False, dropna=False).cumcount()
    return not last.hasnans and bool((positions.to_numpy() == last.to_numpy()).all())
