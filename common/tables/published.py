"""The file in which a bank publishes values and intervals."""

from pathlib import Path

import pandas as pd

from fedenc.common.errors import InputError, about
from fedenc.common.tables.categories import factorise
from fedenc.common.tables.chunks import Dialect
from fedenc.common.tables.reading import read_table
from fedenc.common.tables.targets import read_numbers, refuse_total_row
from fedenc.common.tables.writing import unescaped

KEY = ["column", "category"]
NUMBERS = ["value", "lower", "upper"]
COLUMNS = KEY + NUMBERS


def read_published(path: Path, encoding: str = "utf-8") -> pd.DataFrame:
    """A published table, with its columns and categories under the names that all banks give them."""
    table = read_table(path, COLUMNS, Dialect(encoding))
    if table.empty:
        raise InputError(f"{path}: it has no rows. Give a table with intervals, or leave it out.")
    for column in KEY:
        cells = factorise(table[column])
        names = unescaped(cells.names.to_pandas())
        table[column] = names.to_numpy()[cells.codes]
    for column in NUMBERS:
        with about(f"{path}: column {column!r}"):
            table[column] = numbers = read_numbers(table[column])
            refuse_total_row(numbers, table.index)
    return table
