"""Tables as files, with text that stays text in a spreadsheet."""

import csv
import io
import json
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import chain, repeat
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from fedenc.common.arrays import Floats, map_columns
from fedenc.common.errors import InputError
from fedenc.common.tables.delimited import COMPRESSED
from fedenc.common.tables.parquet import PARQUET
from fedenc.common.tables.workbook import WORKBOOKS

# A spreadsheet runs a cell that starts with one of these, unless an apostrophe comes first or it is a number.
_FORMULA = r"^([=+\-@\t\r'])"
_STARTS = pa.array(list("=+-@\t\r'"), pa.large_string())
_ESCAPED = r"^'([=+\-@\t\r'])"
_NUMBER = r"^-[0-9]*[.,]?[0-9]+([eE][-+]?[0-9]+)?$"


def as_arrow(table: pd.DataFrame) -> pa.Table:
    """NaN becomes null."""
    return pa.Table.from_pandas(table, preserve_index=False).replace_schema_metadata()


def write_tables(tables: Iterable[pa.Table], path: Path, file: IO[bytes]) -> int:
    """As one table, and gives its rows: Parquet, JSON or TSV if `path` is so named, and otherwise CSV.

    Numbers keep all their digits. Each table is written while the next is made.
    """
    suffix, rows = path.suffix.lower(), 0
    if suffix in (*WORKBOOKS, *COMPRESSED):
        raise InputError(f"{path}: a {suffix} file cannot be written. Name a .csv, .parquet or .json file.")
    first = next(tables := iter(tables))
    second = next(tables, None)
    try:
        with ExitStack() as closing, ThreadPoolExecutor(1) as writer:
            write, written = _start(first, second is None, suffix, file, closing), None
            for table in chain([first], [] if second is None else [second], tables):
                first = second = None
                if written:
                    written.result()
                written, rows = writer.submit(write, table), rows + len(table)
            if written:
                written.result()
    except InputError:
        raise
    except (pa.ArrowException, ValueError) as error:
        raise InputError(f"{path} cannot hold this table: {error}. Name a .parquet file.") from None
    return rows


def _start(
    first: pa.Table, alone: bool, suffix: str, file: IO[bytes], closing: ExitStack
) -> Callable[[pa.Table], object]:
    """Write what comes before the rows, and give what writes them."""
    if suffix in PARQUET:
        write: Callable[[pa.Table], object] = closing.enter_context(
            pa.parquet.ParquetWriter(file, first.schema)
        ).write_table
        return write
    if suffix == ".json":
        marks = chain([b""], repeat(b", "))
        file.write(b"[")
        closing.callback(file.write, b"]\n")
        return lambda table: len(table) and file.write(next(marks) + _json(table)[1:-1])
    delimiter = "\t" if suffix == ".tsv" else ","
    header = _header(first, delimiter)
    # Excel reads a CSV as UTF-8 only if it has a byte-order mark, and what later tables hold is not known yet.
    plain = suffix != ".csv" or (alone and header.isascii() and all(map(_is_ascii, first.columns)))
    file.write(header.encode("utf-8" if plain else "utf-8-sig"))
    return lambda table: file.writelines(
        map_columns(lambda part: _body(part, delimiter), table.to_batches(25_000), len(table))
    )


def _json(table: pa.Table) -> bytes:
    return json.dumps(table.to_pylist(), ensure_ascii=False, allow_nan=False, default=str).encode()


def _is_ascii(column: pa.ChunkedArray) -> bool:
    return _is_number(column.type) or pc.all(pc.string_is_ascii(column.cast(pa.large_string()))).as_py() is not False


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_primitive(kind) or pa.types.is_decimal(kind))


def csv_text(table: pd.DataFrame) -> str:
    """Text in quotes, numbers to ten digits, and NaN as a blank."""
    floats = {
        str(name): _ten_digits(cells.to_numpy(np.float64)) for name, cells in table.items() if cells.dtype.kind == "f"
    }
    rounded = as_arrow(table.assign(**floats))
    return _header(rounded, ",") + str(_body(rounded, ","), "utf-8")


def unescaped(texts: "pd.Series[str]") -> "pd.Series[str]":
    """A column as it was before it was written."""
    return texts.str.replace(_ESCAPED, r"\1", regex=True)


def _header(table: pa.Table, delimiter: str) -> str:
    line = io.StringIO()
    csv.writer(line, delimiter=delimiter, lineterminator="\n").writerow(_inert(pa.array(table.column_names)).tolist())
    return line.getvalue()


def _body(table: pa.Table | pa.RecordBatch, delimiter: str) -> pa.Buffer:
    inert, body = pa.Table.from_arrays([_inert(c) for c in table.columns], table.column_names), pa.BufferOutputStream()
    pa.csv.write_csv(inert, body, pa.csv.WriteOptions(include_header=False, delimiter=delimiter))
    return body.getvalue()


def _inert(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    if _is_number(column.type):
        return column
    texts = column.cast(pa.large_string())
    if not pc.any(pc.is_in(pc.utf8_slice_codeunits(texts, 0, 1), _STARTS)).as_py():
        return texts
    return pc.if_else(
        pc.match_substring_regex(texts, _NUMBER), texts, pc.replace_substring_regex(texts, _FORMULA, r"'\1")
    )


def _ten_digits(numbers: Floats) -> Floats:
    scale = 10 ** np.clip(9 - np.floor(np.log10(np.fmax(abs(numbers), 1e-300))), 0, 300)
    rounded: Floats = np.round(numbers * scale) / scale
    return rounded
