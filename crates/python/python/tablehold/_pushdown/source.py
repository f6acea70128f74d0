"""The rows that an engine reads."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property

from tablehold import _native
from tablehold._pushdown.conditions import Conditions, Path
from tablehold.errors import InvalidError


class Source:
    """Rows that are always read whole. The engine then chooses among them."""

    def __init__(self, start: Callable[[], _native.Batches]) -> None:
        self.start = start

    @cached_property
    def types(self) -> dict[Path, str]:
        """The type of each column, and of each field of a struct."""
        return {tuple(path): name for path, name in self.start().types()}

    @property
    def names(self) -> list[str]:
        return [path[0] for path in self.types if len(path) == 1]

    @property
    def conditions(self) -> Conditions:
        return Conditions(self.types)

    def read(
        self, columns: Sequence[str] | None, conditions: Iterable[str], limit: int | None = None
    ) -> _native.Batches:
        """At least these columns, of at least the first `limit` rows that meet the conditions."""
        return self.start()


class ScanSource(Source):
    """The rows of a scan, which can leave out what the engine does not need."""

    def __init__(self, scan: _native.Scan, limit: int | None = None) -> None:
        super().__init__(scan.run)
        self.scan, self._limit = scan, limit

    def read(
        self, columns: Sequence[str] | None, conditions: Iterable[str], limit: int | None = None
    ) -> _native.Batches:
        # A scan applies its limit last, and here that limit comes before the engine's filter.
        if self._limit is not None:
            return self.scan.refine(columns, None, None, None, None, None).run()
        scan = self.scan.refine(columns, None, None, limit, None, None)
        for condition in readable(scan, conditions):
            scan = filtered(scan, condition)
        return scan.run()


def filtered(scan: _native.Scan, condition: str | None) -> _native.Scan:
    return scan.refine(None, condition, None, None, None, None)


def readable(scan: _native.Scan, conditions: Iterable[str]) -> list[str]:
    """Leaves out the conditions that are past the limits of a filter."""
    kept = []
    for condition in conditions:
        with suppress(InvalidError):
            filtered(scan, condition)
            kept.append(condition)
    return kept
