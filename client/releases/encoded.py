"""A table with its encodings after its own columns."""

from collections.abc import Sequence

import pyarrow as pa

from fedenc.common.arrays import Floats
from fedenc.common.errors import InputError, listed


def encoded_names(columns: Sequence[str], headers: Sequence[str]) -> list[str]:
    names = [f"{column}_encoded" for column in columns]
    if taken := [name for name in names if name in headers]:
        raise InputError(f"it has a column {listed(taken)} already. Give the file as it was before encoding.")
    return names


def with_encodings(table: pa.Table, names: Sequence[str], values: Floats) -> pa.Table:
    """NaN becomes null."""
    added = [pa.array(row, from_pandas=True) for row in values]
    return pa.table([*table.columns, *added], [*table.column_names, *names])
