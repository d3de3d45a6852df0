"""A bank's loan book, reduced to tallies. The node sees no single label."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedenc.client.node.tallies import ColumnTally, Tallies
from fedenc.common.arrays import Flags, Floats, Ints, Tokens, map_columns
from fedenc.common.errors import InputError, about
from fedenc.common.protocol.plan import Settings
from fedenc.common.statistics import vintages
from fedenc.common.statistics.periods import NEVER, day_of, month_of
from fedenc.common.statistics.sampling import Sampling
from fedenc.common.statistics.tally import Tally, Target, base_rate
from fedenc.common.tables.categories import MISSING, TEXT
from fedenc.common.tables.frames import Frame
from fedenc.common.tables.lineage import Step
from fedenc.common.tables.targets import read_target, require_apart


@dataclass(frozen=True)
class Cells:
    """One column's categories in order of name, with their rows and defaults."""

    names: pa.Array
    tally: Tally
    members: Tokens
    """Per cell, 64 bits, of which each loan flips the one that its ID picks. Zero if loans have no ID."""
    exposure: Tally | None = field(default=None, kw_only=True)
    """What the loans' vintages lead one to expect, if the plan is dated."""
    newest: Tally | None = field(default=None, kw_only=True)
    """Likewise, the loans whose labels became known in the last period. It is for monitoring, and never leaves."""

    def grouped(self, step: Step) -> "Cells":
        """The parents' cells."""
        parents = step.apply(self.names)
        at, size = parents.codes, len(parents.names)
        members = np.zeros(size, np.uint64)
        np.bitwise_xor.at(members, at, self.members)
        exposure = self.exposure and self.exposure.grouped(at, size)
        return Cells(parents.names, self.tally.grouped(at, size), members, exposure=exposure)

    def counted(self, sampling: Sampling) -> Tally:
        """The tally, with vintages and down-sampling taken out."""
        return sampling.restore(vintages.at_base_rate(self.tally, self.exposure, sampling.sample_rate))


@dataclass(frozen=True)
class Vintages:
    """Each vintage's rows and defaults, and which cells its loans are in. It is never stored."""

    totals: Tally
    cells: dict[str, tuple[Ints, Ints, Floats]]
    """Per column: cells, vintages, and the loans that are in both. Those in no cell come after the last."""

    def exposure(self, column: str, size: int, loan: Tally) -> Tally:
        cell, vintage, loans = self.cells[column]
        return vintages.exposure_of(cell, size + 1, vintage, loan, loans).take(np.arange(size))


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
    """What the bank calls the plan's inputs."""
    date_column: str | None = None
    date_format: str | None = None
    vintages: Vintages | None = None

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
        """The column's tally as it counts."""
        return vintages.in_range(self.columns[column].counted(self.sampling))


@dataclass(frozen=True)
class Loans:
    """A table of loans that is fit for the plan."""

    columns: Frame
    """The plan's inputs."""
    label: Target
    hashed_ids: Tokens | None = None
    goods_kept: float = 1.0
    days: Ints | None = None
    known: Ints | None = None
    """When each label was known, if the plan is dated."""
    events: Ints | None = None
    """When each loan went bad, where that is recorded. Until then it was known as a good one."""

    @classmethod
    def of(cls, table: Any, target: str, settings: Settings) -> "Loans":
        frame = Frame(table)
        if not frame.rows:
            raise InputError("it has no rows. Give it loans, or leave it out.")
        require_apart(target, settings.inputs)
        position = frame.locate([*settings.inputs, target])[-1]
        with about(f"column {target!r}"):
            return cls(frame.only(settings.inputs), read_target(frame.column(position), "binary"))

    @property
    def labelled(self) -> Flags:
        return np.ones(len(self.label.values), bool) if self.known is None else np.asarray(self.known != NEVER)

    @property
    def sampling(self) -> Sampling:
        return Sampling(self.goods_kept, self.label.base)


def in_period(loans: Loans, settings: Settings, period: date | None) -> tuple[Ints | slice, Target]:
    """If the loans are dated, those whose labels became known in the window before `period`, and the labels then."""
    rows: Ints | slice = slice(None)
    label = loans.label
    if loans.known is not None and period:
        start = day_of(period) - settings.window_days if settings.window_days else -NEVER
        rows = np.flatnonzero((start <= loans.known) & (loans.known < day_of(period)))
        later = loans.events is not None and (day_of(period) <= loans.events[rows]) & (loans.events[rows] != NEVER)
        label = Target.of(np.where(later, 0, label.values[rows]), binary=True)
    return rows, label


def tally_book(loans: Loans, settings: Settings, period: date | None = None) -> Book:
    return book_of(tally_loans(loans, settings, period), settings, loans.goods_kept, loans.known is not None)


def tally_loans(loans: Loans, settings: Settings, period: date | None) -> Tallies:
    """If the loans are dated, their group is twice their month, plus 1 if their label is of the last period."""
    rows, label = in_period(loans, settings, period)
    bits = None if loans.hashed_ids is None else np.uint64(1) << (loans.hashed_ids[rows] >> np.uint64(58))
    groups = None
    if loans.known is not None and loans.days is not None:
        since = day_of(settings.period_of(period - timedelta(days=1))) if period else NEVER
        groups = 2 * month_of(loans.days[rows]) + (loans.known[rows] >= since)
    return Tallies.of(loans.columns, settings.lineages, rows, label, groups, bits)


def book_of(tallies: Tallies, settings: Settings, goods_kept: float, dated: bool) -> Book:
    def newest(found: ColumnTally, size: int) -> Tally | None:
        return found.tally.where(found.group % 2 == 1).grouped(found.cell, size) if dated else None

    def column(name: str) -> tuple[Cells, Ints]:
        found = tallies.columns[name]
        order = pc.sort_indices(found.names).to_numpy().astype(np.intp)
        if name in settings.neutral_missing:
            order = order[np.asarray(pc.not_equal(found.names, MISSING))[order]]
        place = np.full(len(found.names), len(order))
        place[order] = np.arange(len(order))
        latest = newest(found, len(found.names))
        cells = Cells(
            found.names.take(order),
            found.by_name.take(order),
            found.members[order],
            newest=latest and latest.take(order),
        )
        return cells, place[found.cell]

    every, size = tallies.whole, max(len(found.names) for found in tallies.columns.values())
    columns = dict(zip(tallies.columns, map_columns(column, tallies.columns, 10 * size), strict=True))
    whole = Cells(
        pa.array([MISSING], TEXT),
        every.tally.grouped(every.cell, 1),
        np.bitwise_xor.reduce(every.members, keepdims=True),
        newest=newest(every, 1),
    )
    sampling = Sampling(goods_kept, base_rate(whole.tally.count[0], whole.tally.total[0]))
    book = Book(whole, {name: held for name, (held, _) in columns.items()}, sampling)
    if not dated:
        return book
    vintage, count = vintages.vintages_of(every.group // 2, every.tally.count)
    cells = {
        name: (columns[name][1], vintage[np.searchsorted(every.group, found.group)], found.tally.count)
        for name, found in tallies.columns.items()
    }
    by_vintage = Vintages(every.tally.grouped(vintage, count), cells)
    exposed = with_exposure(book.columns, by_vintage, by_vintage.totals, sampling.sample_rate)
    return replace(book, columns=exposed, vintages=by_vintage)


def with_exposure(columns: Mapping[str, Cells], dated: Vintages, totals: Tally, base: float) -> dict[str, Cells]:
    """From these `totals` of the vintages, which can be exact or noised."""
    loan = vintages.per_loan(totals, base)
    return {name: replace(c, exposure=dated.exposure(name, len(c.names), loan)) for name, c in columns.items()}
