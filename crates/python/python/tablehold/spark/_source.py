"""The Python data source `tablehold`."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import pyarrow
from pyspark.sql import SparkSession
from pyspark.sql.datasource import (
    DataSource,
    DataSourceArrowWriter,
    DataSourceReader,
    InputPartition,
    WriterCommitMessage,
)
from pyspark.sql.types import StructType

from tablehold import _native
from tablehold.errors import DamagedError, InvalidError
from tablehold.spark import _options
from tablehold.spark._driver import Driver, State, serve
from tablehold.spark._types import arrow_schema, spark_schema
from tablehold.spark._write import Tasks

STATE = State()


def register(spark: SparkSession) -> None:
    """Makes `df.write.format("tablehold")` and `spark.read.format("tablehold")` work.

    Call it in the driver's own process, which then holds the pins and makes the commits. A
    write takes the options of `save`. A read takes url, dbtable, columns, where, version, as_of and
    num_partitions.
    """

    # Spark pickles a local class by value, so its workers get these attributes.
    class Registered(Source):
        driver = _driver()
        cores = spark.sparkContext.defaultParallelism

    spark.dataSource.register(Registered)


def release() -> None:
    """Unpins the snapshots of all the DataFrames read so far, so that vacuum can pass them.

    Spark does not say when it is done with a DataFrame. So each snapshot stays pinned until this
    call, or until the process ends.
    """
    STATE.release()


@functools.cache
def _driver() -> Driver:
    return serve(STATE)


class Source(DataSource):
    driver: ClassVar[Driver]
    cores: ClassVar[int]
    _scan: int | None = None

    @classmethod
    def name(cls) -> str:
        return "tablehold"

    def schema(self) -> StructType:
        self._scan, schema = self.driver.call("pin", _options.of_read(self.options))
        return spark_schema(schema)

    def reader(self, schema: StructType) -> DataSourceReader:
        read = _options.of_read(self.options)
        if self._scan is None:
            # Spark does not ask for a schema that the user gave it.
            self.schema()
        most = read.partitions or 2 * self.cores
        folder, tickets = self.driver.call("tickets", read, self._scan, most)
        return Reader(folder, tickets, read.where, schema)

    def writer(self, schema: StructType, overwrite: bool) -> DataSourceArrowWriter:
        if "mode" in self.options:
            raise InvalidError("choose the mode with .mode(), or use tablehold.spark.save")
        write = _options.of_write({**self.options, "mode": "overwrite" if overwrite else "append"})
        return Writer(self.driver, *self.driver.call("start_job", write, schema))


class Reader(DataSourceReader):
    def __init__(
        self, folder: str, tickets: list[bytes], where: str | None, schema: StructType
    ) -> None:
        self._folder, self._tickets, self._where, self._schema = folder, tickets, where, schema

    def partitions(self) -> list[InputPartition]:
        return [InputPartition(ticket) for ticket in self._tickets]

    def read(self, partition: InputPartition) -> Iterator[Any]:
        wanted = arrow_schema(self._schema)
        scan = _native.remote_scan(self._folder, partition.value)
        batches = scan.refine(wanted.names, self._where, None, None, 1, None).run()
        try:
            for batch in iter(batches.next_batch, None):
                yield pyarrow.record_batch(batch).rename_columns(wanted.names).cast(wanted)
        except DamagedError as error:
            error.add_note("after tablehold.spark.release(), vacuum may remove a DataFrame's files")
            raise

    def __getstate__(self) -> dict[str, Any]:
        """Each task is sent its own ticket, and needs no other."""
        return {**vars(self), "_tickets": []}


@dataclass
class Receipt(WriterCommitMessage):
    value: bytes


@dataclass
class Writer(DataSourceArrowWriter):
    driver: Driver
    job: int
    tasks: Tasks | None

    def write(self, iterator: Iterator[pyarrow.RecordBatch]) -> WriterCommitMessage:
        return WriterCommitMessage() if self.tasks is None else Receipt(self.tasks.stage(iterator))

    def commit(self, messages: list[WriterCommitMessage | None]) -> None:
        receipts = [message.value for message in messages if isinstance(message, Receipt)]
        self.driver.call("commit", self.job, receipts)

    def abort(self, messages: list[WriterCommitMessage | None]) -> None:
        self.driver.call("abort", self.job)
