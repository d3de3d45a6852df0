"""Running fedenc's own code on the chunks of a Spark data frame, where they are."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from fedenc.common.errors import InputError
from fedenc.common.tables.chunks import Chunk, chunk_rows
from fedenc.common.tables.dates import best_format
from fedenc.common.tables.headers import match_columns

T = TypeVar("T")


def run_query(text: str) -> Any:
    """In the active session, or in one that Spark's own configuration sets up."""
    try:
        from pyspark.sql import SparkSession
    except ImportError:
        raise InputError("Spark needs an extra. In fedenc's clone, run: pip install '.[spark]'") from None
    with spark_errors():
        return SparkSession.builder.appName("fedenc").getOrCreate().sql(text)


def selected(frame: Any, wanted: list[str]) -> Any:
    headers = (frame.columns[i].replace("`", "``") for i in match_columns(wanted, frame.columns))
    return frame.select(*(f"`{header}`" for header in headers))


def map_partitions(frame: Any, function: Callable[[Iterator[Chunk]], T]) -> Iterator[T]:
    """`function` of each partition's chunks, run by the executors. Rows are numbered within their partition."""

    def run(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        try:
            result: object = function(chunks_of(batches))
        except InputError as error:
            result = error
        yield pa.record_batch([pa.array([pickle.dumps(result)], pa.binary())], ["result"])

    with spark_errors():
        # Unlike `toLocalIterator`, this runs all partitions at once.
        rows = frame.mapInArrow(run, "result binary").collect()
    for row in rows:
        # These bytes are the bank's own executors', which Spark trusts in the same way.
        if isinstance(result := pickle.loads(row.result), InputError):
            raise result
        yield result


def read_spark(text: str, wanted: list[str], whole: bool) -> Iterator[Chunk]:
    """The rows themselves, brought to this machine a partition at a time."""
    frame = run_query(text)
    match_columns(wanted, frame.columns)
    frame = frame if whole else selected(frame, wanted)

    def packed(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            yield pa.record_batch(
                [[batch.schema.serialize().to_pybytes()], [batch.serialize().to_pybytes()]], ["s", "b"]
            )

    with spark_errors():
        rows, chunk = frame.mapInArrow(packed, "s binary, b binary").toLocalIterator(), None
        for chunk in chunks_of(
            pa.ipc.read_record_batch(row.b, pa.ipc.read_schema(pa.py_buffer(row.s))) for row in rows
        ):
            yield chunk
        if chunk is None:
            yield Chunk(frame.limit(0).toArrow(), np.zeros(0, np.int64))


def date_format(frame: Any, column: str) -> str | None:
    """The one that fits all of a column."""
    dates = selected(frame, [column])
    if dates.dtypes[0][1].startswith(("date", "timestamp")):
        return None
    with spark_errors():
        return best_format(dates.distinct().limit(1_000_000).toArrow().column(0))


def chunks_of(batches: Iterable[pa.RecordBatch]) -> Iterator[Chunk]:
    """Spark's batches are small, and each chunk has a fixed cost."""
    pending, read, source = list[pa.RecordBatch](), 0, iter(batches)
    while (batch := next(source, None)) is not None or pending:
        pending += [] if batch is None else [batch]
        if batch is None or (rows := sum(map(len, pending))) >= chunk_rows(batch.num_columns):
            rows = len(table := pa.Table.from_batches(pending))
            yield Chunk(table, read + 1 + np.arange(rows))
            pending, read = [], read + rows


@contextmanager
def spark_errors() -> Iterator[None]:
    from py4j.protocol import Py4JError
    from pyspark.errors import PySparkException

    try:
        yield
    except (PySparkException, Py4JError) as error:
        cause = " ".join(str(error).split())[:400]
        raise InputError(f"Spark failed: {cause} Check the query, and that the executors have this fedenc.") from None
