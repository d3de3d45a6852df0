"""A bank's loan book, reduced to tallies. The node sees nothing finer."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedenc.common.arrays import map_columns
from fedenc.common.errors import InputError, about
from fedenc.common.protocol.messages import MOST_CATEGORIES
from fedenc.common.protocol.plan import Settings
from fedenc.common.statistics.tally import Tally, Target, tally
from fedenc.common.tables.frames import Frame
from fedenc.common.tables.targets import read_target, require_apart


@dataclass(frozen=True)
class Cells:
    """One column's categories in order of name, with their rows and defaults."""

    names: pa.Array
    tally: Tally


@dataclass(frozen=True)
class Book:
    whole: Tally
    """All rows and defaults, as a single cell."""
    columns: dict[str, Cells]
    base: float


@dataclass(frozen=True)
class Loans:
    """A table of loans that is fit for the plan."""

    columns: Frame
    """The plan's columns, in its order."""
    label: Target

    @classmethod
    def of(cls, table: Any, target: str, settings: Settings) -> "Loans":
        frame = Frame(table)
        if not frame.rows:
            raise InputError("it has no rows. Give it loans, or leave it out.")
        require_apart(target, settings.columns)
        position = frame.locate([*settings.columns, target])[-1]
        with about(f"column {target!r}"):
            return cls(frame.only(settings.columns), read_target(frame.column(position), "binary"))


def tally_book(loans: Loans, settings: Settings) -> Book:
    def cells(position: int) -> Cells:
        column = settings.columns[position]
        rows = loans.columns.factorise(position, settings.widths.get(column, 0))
        if len(rows.names) > MOST_CATEGORIES:
            raise InputError(f"column {column!r} has over {MOST_CATEGORIES:,} categories. Group them, or leave it out.")
        counted = tally(rows.codes, len(rows.names), loans.label)
        order = pc.sort_indices(rows.names).to_numpy().astype(np.intp)
        order = order[counted.count[order] > 0]
        return Cells(rows.names.take(order), counted.take(order))

    columns = map_columns(cells, range(len(settings.columns)), loans.columns.rows)
    whole = Tally(np.array([loans.label.count]), np.array([loans.label.values.sum()]))
    return Book(whole, dict(zip(settings.columns, columns, strict=True)), loans.label.base)
