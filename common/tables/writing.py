"""Tables as files, with text that stays text in a spreadsheet."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from fedenc.common.arrays import Floats
from fedenc.common.errors import InputError
from fedenc.common.tables.reading import PARQUET, SPREADSHEETS

# A spreadsheet runs a cell that starts with one of these, unless an apostrophe comes first or it is a number.
_FORMULA = r"^([=+\-@\t\r'])"
_ESCAPED = r"^'([=+\-@\t\r'])"
_NUMBER = r"^-[0-9]*[.,]?[0-9]+([eE][-+]?[0-9]+)?$"


def as_arrow(table: pd.DataFrame) -> pa.Table:
    """NaN becomes null."""
    return pa.Table.from_pandas(table, preserve_index=False).replace_schema_metadata()


def table_file(table: pa.Table, path: Path) -> str | bytes:
    """Parquet, JSON or TSV if `path` is so named, and otherwise CSV. Numbers keep all their digits."""
    suffix = path.suffix.lower()
    if suffix in SPREADSHEETS:
        raise InputError(f"{path}: spreadsheets cannot be written. Name a .csv, .parquet or .json file.")
    try:
        if suffix == ".json":
            return json.dumps(table.to_pylist(), ensure_ascii=False, allow_nan=False, default=str) + "\n"
        if suffix not in PARQUET:
            return _delimited(table, "\t" if suffix == ".tsv" else ",")
        sink = pa.BufferOutputStream()
        pa.parquet.write_table(table, sink)
        return bytes(sink.getvalue())
    except (pa.ArrowException, ValueError) as error:
        raise InputError(f"{path} cannot hold this table: {error}. Name a .parquet file.") from None


def csv_text(table: pd.DataFrame) -> str:
    """Text in quotes, numbers to ten digits, and NaN as a blank."""
    floats = {
        str(name): _ten_digits(cells.to_numpy(np.float64)) for name, cells in table.items() if cells.dtype.kind == "f"
    }
    return _delimited(as_arrow(table.assign(**floats)), ",")


def unescaped(texts: "pd.Series[str]") -> "pd.Series[str]":
    """A column as it was before it was written."""
    return texts.str.replace(_ESCAPED, r"\1", regex=True)


def _delimited(table: pa.Table, delimiter: str) -> str:
    header, body = io.StringIO(), pa.BufferOutputStream()
    csv.writer(header, delimiter=delimiter, lineterminator="\n").writerow(_inert(pa.array(table.column_names)).tolist())
    inert = pa.Table.from_arrays([_inert(column) for column in table.columns], table.column_names)
    pa.csv.write_csv(inert, body, pa.csv.WriteOptions(include_header=False, delimiter=delimiter))
    return header.getvalue() + str(body.getvalue(), "utf-8")


def _inert(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    if pa.types.is_primitive(column.type) or pa.types.is_decimal(column.type):
        return column
    texts = column.cast(pa.large_string())
    if not pc.any(pc.match_substring_regex(texts, _FORMULA)).as_py():
        return texts
    return pc.if_else(
        pc.match_substring_regex(texts, _NUMBER), texts, pc.replace_substring_regex(texts, _FORMULA, r"'\1")
    )


def _ten_digits(numbers: Floats) -> Floats:
    scale = 10 ** np.clip(9 - np.floor(np.log10(np.fmax(abs(numbers), 1e-300))), 0, 300)
    rounded: Floats = np.round(numbers * scale) / scale
    return rounded
