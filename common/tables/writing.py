"""Writing files whole or not at all, and CSV whose text stays text in a spreadsheet."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fedenc.common.arrays import Floats
from fedenc.common.errors import InputError

# A spreadsheet runs a cell that starts with one of these, unless an apostrophe comes first.
_FORMULA = r"^([=+\-@\t\r'])"
_ESCAPED = r"^'([=+\-@\t\r'])"


def csv_text(table: pd.DataFrame) -> str:
    """Text in quotes, numbers to ten digits, and NaN as a blank."""
    columns = {}
    for name, column in table.items():
        if column.dtype.kind == "f":
            columns[name] = pa.array(_ten_digits(column.to_numpy(np.float64)), from_pandas=True)
        elif column.dtype.kind in "iu":
            columns[name] = pa.array(column)
        else:
            columns[name] = pc.replace_substring_regex(pa.array(column, pa.large_string()), _FORMULA, r"'\1")
    body = pa.BufferOutputStream()
    pa.csv.write_csv(pa.table(columns), body, pa.csv.WriteOptions(include_header=False))
    return f"{','.join(table.columns)}\n{body.getvalue().to_pybytes().decode()}"


def _ten_digits(numbers: Floats) -> Floats:
    scale = 10 ** np.clip(9 - np.floor(np.log10(np.fmax(abs(numbers), 1e-300))), 0, 300)
    rounded: Floats = np.round(numbers * scale) / scale
    return rounded


def unescaped(texts: "pd.Series[str]") -> "pd.Series[str]":
    """A column as it was before `csv_text`."""
    return texts.str.replace(_ESCAPED, r"\1", regex=True)


def write_files(files: Mapping[Path, str], inputs: Sequence[Path] = ()) -> None:
    """Write all files beside their places, readable by the owner only, and only then move them in."""
    staged: dict[str, Path] = {}
    try:
        for path, text in files.items():
            if path.exists() and any(map(path.samefile, inputs)):
                raise FileExistsError(0, "It is an input, and would be overwritten")
            if path.is_dir():
                raise IsADirectoryError(0, "It is a folder")
            path.parent.mkdir(parents=True, exist_ok=True)
            descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=".fedenc-")
            staged[temporary] = path
            # Excel reads a CSV as UTF-8 only if it has a byte-order mark.
            encoding = "utf-8-sig" if path.suffix == ".csv" and not text.isascii() else "utf-8"
            with os.fdopen(descriptor, "w", encoding=encoding, newline="") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
        for temporary, path in staged.items():
            Path(temporary).replace(path)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Choose another --out.") from None
    finally:
        for temporary in staged:
            Path(temporary).unlink(missing_ok=True)
