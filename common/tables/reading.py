"""Reading the files that people give: text, and tables of CSV, TSV or Parquet."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from fedenc.common.errors import InputError, about, listed
from fedenc.common.tables.categories import category_name

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 30


def read_text(path: Path) -> str:
    with _file_errors("Save it as UTF-8."):
        return path.read_text("utf-8-sig")


def read_table(path: Path, columns: Sequence[str], encoding: str = "utf-8") -> pd.DataFrame:
    """The named columns, indexed by the row number that a spreadsheet would show.

    Headers match whatever their case and spacing. CSV cells stay text, so codes keep their leading zeros.
    """
    wanted = list(dict.fromkeys(columns))
    with about(str(path)), _file_errors("Save it as UTF-8, or name its encoding with --encoding."):
        if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
            raise InputError("spreadsheets cannot be read. Save the sheet as CSV.")
        if path.suffix.lower() in (".parquet", ".pq"):
            file = pa.parquet.ParquetFile(path)
            header = file.schema_arrow.names
            table = file.read([header[i] for i in _match(wanted, header)])
            rows = np.arange(1, table.num_rows + 1)
        else:
            table, rows = _read_csv(path, wanted, encoding)
    frame: pd.DataFrame = table.rename_columns(wanted).to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)
    return frame.set_axis(pd.Index(rows, name="row"))


@contextmanager
def _file_errors(encoding_remedy: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError("there is no such file. Check the path.") from None
    except UnicodeError as error:
        raise InputError(f"it is not {getattr(error, 'encoding', 'valid')} text. {encoding_remedy}") from None
    except (OSError, LookupError, csv.Error, pa.ArrowException) as error:
        reason = getattr(error, "strerror", None) or str(error).splitlines()[0]
        raise InputError(f"it cannot be read: {reason.rstrip('.')}. Check the file and its format.") from None


def _read_csv(path: Path, wanted: list[str], encoding: str) -> tuple[pa.Table, np.ndarray]:
    text = io.StringIO(path.read_text(encoding).removeprefix("\ufeff"))
    delimiter, header, header_row = _find_header(text, wanted)
    at = _match(wanted, header)
    body = text.read().encode()
    ragged: list[int] = []

    def ragged_row(row: pa.csv.InvalidRow) -> str:
        if row.text.strip(f' \t"{delimiter}'):
            ragged.append(row.actual_columns)
            return "error"
        return "skip"

    names = [str(i) for i in range(len(header))]
    try:
        table = pa.csv.read_csv(
            pa.BufferReader(body or b"\n"),
            pa.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 24),
            pa.csv.ParseOptions(delimiter, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=ragged_row),
            pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid as error:
        if not ragged or not (number := re.search(r"Row #(\d+)", str(error))):
            raise
        raise InputError(
            f"row {header_row + int(number[1])} has {ragged[0]} cells but the header has {len(header)}. "
            f"Put quotes around cells that hold {delimiter!r}, and remove notes and totals."
        ) from None
    filled = np.zeros(table.num_rows, bool)
    for column in table.columns:
        if not filled.all():
            filled |= pc.match_substring_regex(column, r"\S").to_numpy()
    return table.select(at).filter(filled), header_row + 1 + np.flatnonzero(filled)


def _find_header(text: io.StringIO, wanted: list[str]) -> tuple[str, list[str], int]:
    """The delimiter and row that show most of the wanted columns. Leaves `text` just after that row."""
    keys = set(map(_header_key, wanted))
    candidates = []
    for delimiter in _DELIMITERS:
        text.seek(0)
        rows = csv.reader(iter(text.readline, ""), delimiter=delimiter, skipinitialspace=True)
        for number, cells in enumerate(islice(rows, _HEADER_WITHIN), 1):
            found = len(keys & set(map(_header_key, cells)))
            candidates.append(((found, -number if found else 0, len(cells)), delimiter, cells, number, text.tell()))
            if found == len(keys):
                break
    if not candidates:
        raise InputError("the file is empty. It needs a header and a row for each loan.")
    _, delimiter, cells, number, end = max(candidates, key=lambda candidate: candidate[0])
    text.seek(end)
    return delimiter, cells, number


def _header_key(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", category_name(name))


def _match(wanted: list[str], header: list[str]) -> list[int]:
    """Each wanted column's position: by its exact name if that is there, else ignoring case and spacing."""
    at = []
    for name in wanted:
        matches = [i for i, cell in enumerate(header) if cell == name] or [
            i for i, cell in enumerate(header) if _header_key(cell) == _header_key(name)
        ]
        if not matches:
            close = get_close_matches(name, header, 1)
            advice = f"Did you mean {close[0]!r}?" if close else "Correct the name or add the column."
            raise InputError(f"there is no column {name!r}. The columns are {listed(header, 30)}. {advice}")
        if len(matches) > 1:
            raise InputError(f"more than one column is named {name!r}. Rename or drop one.")
        if matches[0] in at:
            raise InputError(f"column {header[matches[0]]!r} is asked for twice. Name it once.")
        at += matches
    return at
