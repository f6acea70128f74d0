"""The data source's state, which lives in the process that registered it.

Spark runs each step of a Python data source in whichever of its workers is free, and may end that
worker at any time. A pin lasts only as long as its process, so those steps ask this one to hold
jobs and snapshots for them. They run on the driver's machine, and reach it by a private socket.
"""

import itertools
import os
import threading
from dataclasses import dataclass
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Connection, Listener
from typing import Any

import pyarrow
from pyspark.sql.types import StructType

import tablehold
from tablehold import _native
from tablehold._pushdown.source import ScanSource, filtered, readable
from tablehold._results import reported
from tablehold.spark import _filters, _options, _write


class State:
    """Jobs and scans, by number."""

    def __init__(self) -> None:
        self._numbers = itertools.count()
        self._jobs: dict[int, _native.Job] = {}
        self._scans: dict[int, tuple[ScanSource, _filters.Asked]] = {}

    def start_job(
        self, write: _options.Write, schema: StructType
    ) -> tuple[int, _write.Tasks | None]:
        number = next(self._numbers)
        self._jobs[number], tasks = _write.start(write, schema)
        return number, tasks

    def commit(self, job: int, receipts: list[bytes]) -> None:
        reported(self._jobs.pop(job).commit(receipts))

    def abort(self, job: int) -> None:
        self._jobs.pop(job, None)

    def pin(self, read: _options.Read) -> tuple[int, pyarrow.Schema]:
        with tablehold.open(read.address, create=False) as db:
            snapshot = db.snapshot(read.version, read.as_of)
        scan = snapshot._inner.scan(read.table).refine(
            read.columns, read.where, None, None, None, None
        )
        number, schema = next(self._numbers), pyarrow.schema(scan.run().schema())
        self._scans[number] = ScanSource(scan), _filters.Asked()
        return number, schema

    def tickets(self, scan: int, most: int, filters: list[Any]) -> tuple[list[bytes], str | None]:
        """The parts of a scan, and the filter that they were chosen by, beside its own."""
        if scan not in self._scans:
            raise tablehold.InvalidError("this DataFrame's snapshot was released; load it again")
        source, asked = self._scans[scan]
        pushed = asked.widen(readable(source.scan, _filters.conditions(source.conditions, filters)))
        if pushed is not None and not readable(source.scan, [pushed]):
            pushed = asked.widen([])
        return [part.ticket() for part in filtered(source.scan, pushed).split(most)], pushed

    def release(self) -> None:
        self._scans.clear()


@dataclass(frozen=True)
class Driver:
    """How to reach the state. A caller must know the key."""

    address: str
    key: bytes

    def call(self, method: str, *arguments: object) -> Any:
        with Client(self.address, "AF_UNIX", authkey=self.key) as connection:
            connection.send((method, arguments))
            outcome = connection.recv()
        if isinstance(outcome, Exception):
            raise outcome
        return outcome


def serve(state: State) -> Driver:
    """Answers calls until the process ends."""
    key = os.urandom(32)
    listener = Listener(family="AF_UNIX", backlog=64, authkey=key)

    def accept() -> None:
        while True:
            try:
                connection = listener.accept()
            except (EOFError, ConnectionError, AuthenticationError):
                continue  # The worker was ended meanwhile.
            threading.Thread(target=_answer, args=(state, connection), daemon=True).start()

    threading.Thread(target=accept, name="tablehold.spark", daemon=True).start()
    return Driver(str(listener.address), key)


def _answer(state: State, connection: "Connection[Any, Any]") -> None:
    with connection:
        method, arguments = connection.recv()
        try:
            outcome = getattr(state, method)(*arguments)
        except Exception as error:
            outcome = error
        connection.send(outcome)
