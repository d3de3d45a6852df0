"""CSV and its relatives."""

import csv
import io
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fedenc.common.arrays import Ints
from fedenc.common.errors import InputError
from fedenc.common.tables.headers import header_key, match_columns

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 30
_HEADER_CHARACTERS = 130_000


def read_delimited(path: Path, wanted: list[str], encoding: str) -> tuple[pa.Table, Ints]:
    """All columns as text, and each row's number. The header is the row that shows the `wanted` ones.

    Only wholly blank rows are left out.
    """
    text = path.read_text(encoding).removeprefix("\ufeff")
    delimiter, header, header_row, end = _find_header(text[:_HEADER_CHARACTERS], wanted)
    match_columns(wanted, header)
    body = text[end:].encode()
    table, rows = _parse(body, delimiter, len(header), header_row)
    if b'"' in body:
        _refuse_swallowed_rows(table, rows, delimiter)
    filled = np.zeros(table.num_rows, bool)
    for column in table.columns:
        blank = np.flatnonzero(~filled)
        filled[blank] = pc.match_substring_regex(column.take(blank), r"\S").to_numpy()
    return (table if filled.all() else table.filter(filled)).rename_columns(header), rows[filled]


def _parse(body: bytes, delimiter: str, width: int, header_row: int) -> tuple[pa.Table, Ints]:
    blank: list[int] = []
    ragged: list[pa.csv.InvalidRow] = []

    def other_width(row: pa.csv.InvalidRow) -> str:
        if row.text.strip(f' \t"{delimiter}'):
            ragged.append(row)
            return "error"
        blank.append(row.number - 1)
        return "skip"

    names = [str(i) for i in range(width)]
    try:
        table = pa.csv.read_csv(
            pa.BufferReader(body or b"\n"),
            # Arrow numbers rows only when it reads on one thread.
            pa.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 24),
            pa.csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=other_width
            ),
            pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        raise InputError(
            f"row {header_row + ragged[0].number} has {ragged[0].actual_columns} cells but the header has {width}. "
            f"Put quotes around cells that hold {delimiter!r}, close every quote, and remove notes and totals."
        ) from None
    return table, header_row + 1 + np.delete(np.arange(table.num_rows + len(blank)), blank)


def _refuse_swallowed_rows(table: pa.Table, rows: Ints, delimiter: str) -> None:
    """A quote that is never closed takes the next rows into its cell, and a parser sees nothing wrong."""
    whole_row = rf"\n([^\n]*[{delimiter}]){{{min(table.num_columns - 1, 1000)}}}"
    for column in table.columns:
        if (first := pc.index(pc.match_substring_regex(column, whole_row), True).as_py()) >= 0:
            raise InputError(
                f"row {rows[first]} opens a quote that takes in the rows after it. Close or remove the quote."
            )


def _find_header(start: str, wanted: list[str]) -> tuple[str, list[str], int, int]:
    """The delimiter and the row that show most of the wanted columns: its cells, its number and its end."""
    keys = set(map(header_key, wanted))
    text, candidates = io.StringIO(start), []
    for delimiter in _DELIMITERS:
        text.seek(0)
        rows = csv.reader(iter(text.readline, ""), delimiter=delimiter, skipinitialspace=True)
        for number, cells in enumerate(islice(rows, _HEADER_WITHIN), 1):
            found = len(keys & set(map(header_key, cells)))
            candidates.append(((found, -number if found else 0, len(cells)), delimiter, cells, number, text.tell()))
            if found == len(keys):
                break
    if not candidates:
        raise InputError("the file is empty. It needs a header and a row for each loan.")
    return max(candidates, key=lambda candidate: candidate[0])[1:]
