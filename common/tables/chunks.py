"""A run of a table's rows, as every format's reader gives them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fedenc.common.arrays import Ints
from fedenc.common.errors import InputError, about
from fedenc.common.tables.decimals import with_decimal_points
from fedenc.common.tables.headers import header_key, match_columns

CHUNK_CELLS = 4_000_000
"""About as many as a chunk holds."""


@dataclass(frozen=True)
class Dialect:
    """What a text file cannot say for itself."""

    encoding: str = "utf-8"
    decimal: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal is {self.decimal!r}. It must be '.' or ','.")


@dataclass(frozen=True)
class Chunk:
    table: pa.Table
    """Under the file's own headers."""
    rows: Ints
    """Each one's number, as a spreadsheet would show it."""
    done: float | None = None
    """The share of the file that is read, where that is known."""
    decimal: str | None = None
    """As `with_decimal_points` takes it."""
    last: bool = False

    def header(self, name: str) -> str:
        header: str = self.table.column_names[match_columns([name], self.table.column_names)[0]]
        return header

    def has(self, name: str | None) -> bool:
        return name is not None and header_key(name) in map(header_key, self.table.column_names)

    def frame(self, columns: Sequence[str] | Mapping[str, str]) -> pd.DataFrame:
        """These columns, or a header's under each key. Headers match whatever their case and spacing."""
        headers = dict(columns) if isinstance(columns, Mapping) else {name: name for name in columns}
        distinct, found = list(dict.fromkeys(headers.values())), {}
        for header, position in zip(distinct, match_columns(distinct, self.table.column_names), strict=True):
            with about(f"column {header!r}"):
                found[header] = with_decimal_points(self.table.column(position), self.decimal)
        index = pd.Index(self.rows, name="row")
        return pd.DataFrame(
            {name: pd.arrays.ArrowExtensionArray(found[h]) for name, h in headers.items()}, index, copy=False
        )


def chunk_rows(columns: int) -> int:
    return max(CHUNK_CELLS // max(columns, 12), 1)


def without_blank_rows(table: pa.Table, rows: Ints) -> tuple[pa.Table, Ints]:
    """For a table of text. A row stays if it has anything in any column."""
    blank = np.arange(table.num_rows)
    for i, column in enumerate(table.columns):
        if len(blank):
            blank = blank[~pc.match_substring_regex(column.take(blank) if i else column, r"\S").to_numpy()]
    kept = np.delete(np.arange(table.num_rows), blank)
    return (table.take(kept), rows[kept]) if len(blank) else (table, rows)
