"""The one reader of tables, behind every command: text, Parquet, workbooks and queries, a chunk at a time."""

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from fedenc.common.errors import about
from fedenc.common.progress import report_progress
from fedenc.common.tables.chunks import Chunk, Dialect
from fedenc.common.tables.delimited import read_delimited
from fedenc.common.tables.headers import header_key
from fedenc.common.tables.opening import file_errors
from fedenc.common.tables.parquet import PARQUET, read_parquet
from fedenc.common.tables.query import Query, read_query
from fedenc.common.tables.spark import read_spark
from fedenc.common.tables.workbook import WORKBOOKS, read_workbook

PLAIN = Dialect()
MOST_HELD = 2_000_000
"""The rows that a command takes, if it needs them all in memory and a sample will do."""


def read_chunks(path: Path, wanted: Sequence[str], dialect: Dialect = PLAIN, whole: bool = False) -> Iterator[Chunk]:
    """At least one, with the `wanted` columns or with the `whole` of each row. The next is read while one is used.

    Errors do not name the file, so that a caller can name it once for these and its own.
    """
    source = _chunks(path, list(dict.fromkeys(wanted)), dialect, whole)
    with ThreadPoolExecutor(1) as reader:
        try:
            chunk, following = reader.submit(next, source).result(), reader.submit(next, source, None)
            while (after := following.result()) is not None:
                following = reader.submit(next, source, None)
                report_progress(path.name, chunk.done)
                yield chunk
                chunk = after
            yield replace(chunk, last=True)
        finally:
            # A database's connection must be closed by the thread that opened it.
            reader.submit(source.close)
            report_progress(None, None)


def read_all(
    path: Path,
    wanted: Sequence[str],
    dialect: Dialect = PLAIN,
    whole: bool = False,
    on_sample: Callable[[str], None] | None = None,
) -> Chunk:
    """As one chunk. With `on_sample`, a file of over `MOST_HELD` rows gives a random part of them, and it is told."""
    parts, draws, share, rows, rng = list[Chunk](), list[np.ndarray](), 1.0, 0, np.random.default_rng(0)
    with about(str(path)):
        for chunk in read_chunks(path, wanted, dialect, whole):
            parts, draws, rows = [*parts, chunk], [*draws, rng.random(len(chunk.rows))], rows + len(chunk.rows)
            while on_sample and share * rows > MOST_HELD:
                share /= 2
            for i, (part, drawn) in enumerate(zip(parts, draws, strict=True)):
                if share < 1 and not (kept := drawn < share).all():
                    parts[i], draws[i] = replace(part, table=part.table.filter(kept), rows=part.rows[kept]), drawn[kept]
    numbers = np.concatenate([part.rows for part in parts])
    if on_sample and share < 1:
        on_sample(f"{path} has {rows:,} rows, so a random {len(numbers):,} of them are used.")
    return replace(parts[-1], table=pa.concat_tables(part.table for part in parts), rows=numbers)


def read_table(path: Path, columns: Sequence[str], dialect: Dialect = PLAIN) -> pd.DataFrame:
    """The named columns, indexed by row number. Text stays text, so codes keep their leading zeros."""
    chunk = read_all(path, columns, dialect)
    with about(str(path)):
        return chunk.frame(columns)


def file_of(path: Path) -> Path:
    """Without the `#sheet` that can follow a workbook's name."""
    name = Path(path.name.rpartition("#")[0])
    return path.with_name(name.name) if name.suffix.lower() in WORKBOOKS and not path.exists() else path


def _chunks(path: Path, wanted: list[str], dialect: Dialect, whole: bool) -> Generator[Chunk, None, None]:
    keys, file = set(map(header_key, wanted)), file_of(path)
    with file_errors("Save it as UTF-8, or name its encoding: --encoding, or `encoding` in a bank's config."):
        if file.suffix.lower() in WORKBOOKS:
            chunks = read_workbook(file, path.name[len(file.name) + 1 :], wanted)
        elif path.suffix.lower() in PARQUET or path.is_dir():
            chunks = read_parquet(path, wanted, whole)
        elif query := Query.at(path):
            chunks = read_spark(query.text, wanted, whole) if query.in_spark else read_query(query, wanted)
        else:
            chunks = read_delimited(path, wanted, dialect)
        for chunk in chunks:
            at = [i for i, name in enumerate(chunk.table.column_names) if whole or header_key(name) in keys]
            yield replace(chunk, table=chunk.table.select(at))
