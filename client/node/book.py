"""A bank's loan book, reduced to tallies. The node sees nothing finer."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedenc.common.arrays import Ints, Tokens, map_columns
from fedenc.common.errors import InputError, about
from fedenc.common.protocol.messages import MOST_CATEGORIES
from fedenc.common.protocol.plan import Settings
from fedenc.common.statistics.sampling import Sampling
from fedenc.common.statistics.tally import Tally, Target, tally
from fedenc.common.tables.categories import MISSING, TEXT
from fedenc.common.tables.frames import Frame
from fedenc.common.tables.targets import read_target, require_apart


@dataclass(frozen=True)
class Cells:
    """One column's categories in order of name, with their rows and defaults."""

    names: pa.Array
    tally: Tally
    members: Tokens
    """Per cell, 64 bits, of which each loan flips the one that its ID picks. Zero if loans have no ID."""


@dataclass(frozen=True)
class Labelling:
    """How a bank read its labels."""

    column: str = ""
    defaults: tuple[str, ...] = ()
    goods: tuple[str, ...] = ()
    edition: str = ""
    """Changes when the bank says that it has corrected the labels themselves."""

    def corrects(self, earlier: "Labelling") -> bool:
        """Whether figures made in the `earlier` way are now known to be wrong."""
        swapped = set(self.defaults) & set(earlier.goods) or set(self.goods) & set(earlier.defaults)
        return bool(swapped) or self.edition != earlier.edition


@dataclass(frozen=True)
class Book:
    whole: Cells
    """All rows, as a single cell."""
    columns: dict[str, Cells]
    sampling: Sampling
    labelling: Labelling = field(default_factory=Labelling)
    own_names: dict[str, str] = field(default_factory=dict)
    """What the bank calls the plan's columns."""

    @property
    def rows(self) -> int:
        return int(self.whole.tally.count[0])

    @property
    def defaults(self) -> int:
        return int(self.whole.tally.total[0])

    @property
    def base(self) -> float:
        return self.sampling.base

    def restored(self, column: str) -> Tally:
        """The column's tally, with any down-sampling undone."""
        return self.sampling.restore(self.columns[column].tally)


@dataclass(frozen=True)
class Loans:
    """A table of loans that is fit for the plan."""

    columns: Frame
    """The plan's columns, in its order."""
    label: Target
    hashed_ids: Tokens | None = None
    goods_kept: float = 1.0

    @classmethod
    def of(cls, table: Any, target: str, settings: Settings) -> "Loans":
        frame = Frame(table)
        if not frame.rows:
            raise InputError("it has no rows. Give it loans, or leave it out.")
        require_apart(target, settings.columns)
        position = frame.locate([*settings.columns, target])[-1]
        with about(f"column {target!r}"):
            return cls(frame.only(settings.columns), read_target(frame.column(position), "binary"))

    @property
    def sampling(self) -> Sampling:
        return Sampling(self.goods_kept, self.label.base)


def tally_book(loans: Loans, settings: Settings) -> Book:
    bits = None if loans.hashed_ids is None else np.uint64(1) << (loans.hashed_ids >> np.uint64(58))

    def cells(names: pa.Array, codes: Ints) -> Cells:
        counted, members = tally(codes, len(names), loans.label), np.zeros(len(names), np.uint64)
        if bits is not None:
            np.bitwise_xor.at(members, codes, bits)
        order = pc.sort_indices(names).to_numpy().astype(np.intp)
        order = order[counted.count[order] > 0]
        return Cells(names.take(order), counted.take(order), members[order])

    def column(position: int) -> Cells:
        name = settings.columns[position]
        rows = loans.columns.factorise(position, settings.widths.get(name, 0))
        if len(rows.names) > MOST_CATEGORIES:
            raise InputError(f"column {name!r} has over {MOST_CATEGORIES:,} categories. Group them, or leave it out.")
        return cells(rows.names, rows.codes)

    columns = map_columns(column, range(len(settings.columns)), loans.columns.rows)
    whole = cells(pa.array([MISSING], TEXT), np.zeros(loans.columns.rows, np.intp))
    return Book(whole, dict(zip(settings.columns, columns, strict=True)), loans.sampling)
