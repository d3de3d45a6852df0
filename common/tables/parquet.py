"""A Parquet file, or a folder of them."""

from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from fedenc.common.errors import InputError, about
from fedenc.common.tables.chunks import Chunk, chunk_rows
from fedenc.common.tables.headers import header_key, match_columns
from fedenc.common.tables.opening import file_errors, files_in

PARQUET = (".parquet", ".pq")
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def read_parquet(path: Path, wanted: list[str], whole: bool) -> Iterator[Chunk]:
    """A folder's `name=value` subfolders are columns of text. Every file must have every wanted column."""
    if not (files := files_in(path)):
        raise InputError("the folder has no files. Give a file, or a folder of Parquet files.")
    schemas, total, keys = [], 0, set(map(header_key, wanted))
    for file in files:
        with about(str(file.relative_to(path))) if file != path else nullcontext(), file_errors(""):
            metadata = pa.parquet.read_metadata(file)
            fields = [*_plain(metadata.schema.to_arrow_schema())]
            fields += [(name, pa.string()) for name in _partitions(path, file) if name not in (f.name for f in fields)]
            match_columns(wanted, (schema := pa.schema(fields)).names)
        schemas.append(pa.schema(field for field in schema if whole or header_key(field.name) in keys))
        total += metadata.num_rows
    schema, read = pa.unify_schemas(schemas, promote_options="permissive"), 0
    match_columns(wanted, schema.names)
    if any(len(one) < len(schema) for one in schemas) and not whole:
        raise InputError("its files spell a column's name in different ways. Write them with one schema.")
    pending: list[pa.Table] = []
    for file in files:
        for table in _tables(path, file, schema):
            # Many small files make one chunk.
            pending.append(table)
            if sum(map(len, pending)) >= chunk_rows(len(schema)):
                yield _chunk(pending, read, total)
                pending, read = [], read + sum(map(len, pending))
    if pending or not total:
        yield _chunk(pending or [schema.empty_table()], read, total)


def _chunk(tables: list[pa.Table], read: int, total: int) -> Chunk:
    table = pa.concat_tables(tables)
    return Chunk(table, read + 1 + np.arange(len(table)), (read + len(table)) / max(total, 1))


def _plain(schema: pa.Schema) -> Iterator[pa.Field]:
    """Files can differ in how they hold the same values."""
    for field in schema:
        kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        yield pa.field(field.name, pa.large_string() if pa.types.is_string_view(kind) else kind)


def _partitions(root: Path, file: Path) -> dict[str, str | None]:
    pairs = (part.partition("=") for part in file.relative_to(root).parts[:-1] if "=" in part)
    return {unquote(name): None if value == _NO_PARTITION else unquote(value) for name, _, value in pairs}


def _tables(root: Path, path: Path, schema: pa.Schema) -> Iterator[pa.Table]:
    partitions = _partitions(root, path)
    with pa.parquet.ParquetFile(path, pre_buffer=False, buffer_size=2**20) as file:
        held = [name for name in schema.names if name in file.schema_arrow.names]
        for batch in file.iter_batches(chunk_rows(len(schema)), columns=held):
            columns = (
                batch[name] if name in held else pa.repeat(partitions.get(name), len(batch)) for name in schema.names
            )
            yield pa.table(
                [column.cast(kind) for column, kind in zip(columns, schema.types, strict=True)], schema=schema
            )
