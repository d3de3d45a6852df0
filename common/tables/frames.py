"""One view of pandas, Polars, Arrow and NumPy tables."""

import sys
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from fedenc.common.arrays import Ints
from fedenc.common.errors import InputError, about, listed
from fedenc.common.tables.categories import Column, Factorised, factorise, factorise_spellings
from fedenc.common.tables.lineage import Lineage, blanked, crossed


@dataclass(frozen=True)
class Named:
    """Columns of any kind, factorised ones too, as much of an Arrow table as a `Frame` needs."""

    columns: Mapping[str, Column]
    rows: int

    @property
    def column_names(self) -> list[str]:
        return list(self.columns)

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, len(self.columns)

    def column(self, position: int) -> Column:
        return self.columns[self.column_names[position]]


class Frame:
    """A table whose columns are picked by name if it has names, else by position."""

    def __init__(self, table: Any) -> None:
        self._given = table
        self._table = table
        self._factorised: dict[tuple[int, int], Factorised] = {}
        self._joined: dict[int, Factorised] = {}
        self._source: Frame | None = None
        labels: Sequence[Hashable] = []
        if isinstance(table, pd.DataFrame):
            labels = table.columns.tolist()
        elif hasattr(table, "column_names") or _is_polars(table):
            self._table = table.to_arrow() if _is_polars(table) else table
            labels = list(self._table.column_names)
        else:
            self._table = _two_dimensional(table)
        self.rows: int = self._table.shape[0]
        self.named = any(isinstance(label, str) for label in labels)
        self.labelled = bool(labels)
        numbers = labels or range(self._table.shape[1])
        self.names = [str(label) for label in labels] if self.named else [f"x{number}" for number in numbers]

    def locate(self, wanted: Sequence[str]) -> list[int]:
        """The position of each wanted column, which must be there exactly once."""
        position = {name: i for i, name in enumerate(self.names)}
        if absent := [name for name in wanted if name not in position]:
            raise InputError(
                f"there is no column {listed(absent)}. The columns are {listed(self.names, 30)}; "
                "correct the name or add the column."
            )
        if len(position) < len(self.names):
            times = Counter(self.names)
            if repeated := [name for name in dict.fromkeys(wanted) if times[name] > 1]:
                raise InputError(f"more than one column is named {listed(repeated)}. Rename or drop one.")
        return [position[name] for name in wanted]

    def factorise(self, position: int, width: int = 0, keep: bool = True) -> Factorised:
        """A column's names and codes, worked out once however many steps need them, if they are to `keep`."""
        if (found := self._known(position, width)) is None:
            with about(f"column {self.names[position]!r}"):
                found = factorise(self.column(position), width)
            if keep:
                self._factorised[position, width] = found
        return found

    def spellings(self, position: int, width: int = 0) -> Factorised:
        """Quicker than `factorise`, where it does no harm that a name is listed more than once."""
        with about(f"column {self.names[position]!r}"):
            return self._known(position, width) or factorise_spellings(self.column(position), width)

    def _known(self, position: int, width: int) -> Factorised | None:
        return self._joined.get(position) or self._factorised.get((position, width))

    def derived(self, lineages: Mapping[str, Lineage]) -> "Frame":
        """With each derived column in the place of the one whose name it has, or else at the end."""
        plain = self._source or self
        if not (joined := {name: lineage for name, lineage in lineages.items() if lineage.derived}):
            return plain
        frame = copy(plain)
        frame.names = [*plain.names, *(name for name in joined if name not in plain.names)]
        frame._joined, frame._source = {}, plain
        for position, lineage in zip(frame.locate(list(joined)), joined.values(), strict=True):
            parts = map(plain.factorise, plain.locate(lineage.inputs), lineage.widths)
            frame._joined[position] = crossed(list(map(blanked, parts, lineage.blanks)))
        return frame

    def column(self, position: int) -> Column:
        if position in self._joined:
            return self._joined[position]
        if isinstance(self._table, pd.DataFrame):
            return self._table.iloc[:, position]
        if isinstance(self._table, np.ndarray):
            return self._table[:, position]
        return self._table.column(position)

    @classmethod
    def of(cls, table: Any) -> "Frame":
        return table if isinstance(table, Frame) else cls(table)

    def only(self, names: Sequence[str]) -> "Frame":
        at = self.locate(names)
        if isinstance(self._given, pd.DataFrame):
            return Frame(self._given.iloc[:, at])
        return Frame(self._given.select(list(names)) if self.named else self._table[:, at])

    def take(self, rows: Ints) -> "Frame":
        return Frame(
            self._given[rows] if _is_polars(self._given) else self._table.take(rows, *[0] * (not self.labelled))
        )

    def cells(self, positions: Sequence[int]) -> list[list[object]]:
        """Python values by column: for a few rows, much quicker than `column`."""
        table = self._table
        if isinstance(table, np.ndarray) and table.dtype.kind in "mM":
            table = pd.DataFrame(table)
        if isinstance(table, pd.DataFrame):
            # `to_numpy` would convert every level of a categorical column.
            if any(isinstance(dtype, pd.CategoricalDtype) for dtype in table.dtypes.tolist()):
                return [table.iloc[:, i].tolist() for i in positions]
            table = table.to_numpy(object)
        if isinstance(table, np.ndarray):
            cells: list[list[object]] = table.T[list(positions)].tolist()
            return cells
        return [table.column(i).to_pylist() for i in positions]

    def like(self, columns: NDArray[Any], positions: Sequence[int]) -> Any:
        """`columns`, one per position, as the kind of table that was given, with its index and names."""
        if isinstance(self._given, pd.DataFrame):
            labels = self._given.columns
            if len(self.names) > len(labels):
                labels = labels.append(pd.Index(self.names[len(labels) :]))
            if list(positions) != list(range(len(labels))):
                labels = labels[list(positions)]
            return self.labelled_as(columns, labels)
        return self.labelled_as(columns, [self.names[i] for i in positions])

    def labelled_as(self, columns: NDArray[Any], labels: Any) -> Any:
        """Likewise, under other names."""
        if isinstance(self._given, pd.DataFrame):
            return pd.DataFrame(columns.T, index=self._given.index, columns=labels, copy=False)
        if not self.named:
            return columns.T
        by_name = dict(zip(labels, columns.tolist() if columns.dtype == object else columns, strict=True))
        return type(self._given)(by_name) if _is_polars(self._given) else pa.table(by_name)


def stacked(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Each encoded column's table below the last, with its name under `column`."""
    return pd.concat(tables, names=["column"]).reset_index("column").reset_index(drop=True)


def one_column(values: Any) -> "pd.Series[Any]":
    """One value per row, such as labels or groups, from any kind of vector or one-column table."""
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if isinstance(values, pd.Series):
        return values
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return pd.Series(pd.arrays.ArrowExtensionArray(values))
    array = np.asarray(values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise InputError(f"expected one value per row, got shape {array.shape}. Pass a single column.")
    return pd.Series(array)


def _is_polars(table: object) -> bool:
    return "polars" in sys.modules and isinstance(table, sys.modules["polars"].DataFrame)


def _two_dimensional(table: Any) -> Any:
    if sparse.issparse(table):
        raise InputError("sparse input is not supported. Pass a data frame or a dense array.")
    # A list goes in as objects, or NumPy would turn the NaN in ["a", nan] into the name "nan".
    array = np.asarray(table, dtype=object if isinstance(table, list | tuple) else None)
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported. Pass text, whole numbers or booleans.")
    if not array.ndim:
        raise InputError(f"expected a table, got a {type(table).__name__}. Load it into a data frame first.")
    if array.ndim != 2:
        raise InputError(
            f"expected a table of rows and columns, got {array.ndim} dimension(s). "
            "Reshape your data: for one column pass frame[['name']] or array.reshape(-1, 1)."
        )
    return array
