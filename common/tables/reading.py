"""Reading the files that people give: TOML, and tables of CSV, TSV or Parquet."""

import csv
import re
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
from cryptography.hazmat.primitives import hashes

from fedenc.common.arrays import Ints
from fedenc.common.errors import InputError, about
from fedenc.common.tables.delimited import read_delimited
from fedenc.common.tables.headers import match_columns

PARQUET, SPREADSHEETS = (".parquet", ".pq"), (".xlsx", ".xls", ".ods")


def read_bytes(path: Path) -> bytes:
    with _file_errors(""):
        return path.read_bytes()


def file_digest(path: Path) -> str:
    with about(str(path)), _file_errors(""), path.open("rb") as file:
        hashed = hashes.Hash(hashes.SHA256())
        while block := file.read(1 << 20):
            hashed.update(block)
    return hashed.finalize().hex()


def read_toml(path: Path) -> dict[str, Any]:
    with _file_errors("Save it as UTF-8."):
        text = path.read_text("utf-8-sig")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        # The line is shown in ASCII, so that a curly quote or a no-break space stands out.
        place = re.search(r"line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1] if place else text.rstrip().rpartition("\n")[2]
        raise InputError(f"this is not valid TOML: {error}. Correct {line!a:.120}.") from None


def name_files(paths: Sequence[Path]) -> dict[str, Path]:
    """Each bank's file under the bank's name: the file's stem or, if stems repeat, its whole path."""
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("a file is given twice, so its bank would count twice. Give each file once.")
    by_stem = {path.stem: path for path in paths}
    return by_stem if len(by_stem) == len(paths) else {str(path): path for path in paths}


def read_table(path: Path, columns: Sequence[str], encoding: str = "utf-8") -> pd.DataFrame:
    """The named columns, indexed by the row number that a spreadsheet would show.

    Headers match whatever their case and spacing. CSV cells stay text, so codes keep their leading zeros.
    """
    wanted = list(dict.fromkeys(columns))
    return read_columns(path, wanted, encoding).set_axis(wanted, axis="columns")


def read_columns(path: Path, wanted: list[str], encoding: str) -> pd.DataFrame:
    """Like `read_table`, but under the file's own spelling of each header."""
    table, rows = _read(path, wanted, encoding, whole=False)
    return as_frame(table.select(match_columns(wanted, table.column_names)), rows)


def as_frame(table: pa.Table, rows: Ints) -> pd.DataFrame:
    frame: pd.DataFrame = table.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)
    return frame.set_axis(pd.Index(rows, name="row"))


def read_whole(path: Path, required: Sequence[str], encoding: str) -> tuple[pa.Table, Ints]:
    """Every column, under its own header, and each row's number."""
    table, rows = _read(path, list(required), encoding, whole=True)
    return table.replace_schema_metadata(), rows


def _read(path: Path, wanted: list[str], encoding: str, whole: bool) -> tuple[pa.Table, Ints]:
    remedy = "Save it as UTF-8, or name its encoding: --encoding, or `encoding` in a bank's config."
    with about(str(path)), _file_errors(remedy):
        if path.suffix.lower() in SPREADSHEETS:
            raise InputError("spreadsheets cannot be read. Save the sheet as CSV.")
        if path.suffix.lower() not in PARQUET:
            return read_delimited(path, wanted, encoding)
        file = pa.parquet.ParquetFile(path)
        header = file.schema_arrow.names
        found = [header[i] for i in match_columns(wanted, header)]
        table = file.read(None if whole else found)
        return table, np.arange(1, table.num_rows + 1)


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
