"""A table for each period, made from the labels that were known when the period began."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
import pyarrow as pa

from fedenc.client.encoders.blend import Smoothing
from fedenc.client.encoders.column import WARM, FittedColumn, Origin
from fedenc.client.encoders.evidence import DatedEvidence
from fedenc.client.encoders.fitting import Recipe, fit_smoothing
from fedenc.client.encoders.history import History, Rows
from fedenc.common.arrays import Floats, Ints, map_columns
from fedenc.common.statistics import vintages
from fedenc.common.statistics.effects import log_odds_ratio
from fedenc.common.statistics.periods import NEVER, by_day, month_of, period_start
from fedenc.common.statistics.tally import Target, tally
from fedenc.common.statistics.windows import window_bounds

Tables = Mapping[str, FittedColumn]
"""It lacks the columns of which nothing was known."""


@dataclass(frozen=True)
class Output:
    """How a table's rates become a row's value."""

    log_odds: bool
    initial: float
    """For a row that no table precedes, on the output's scale."""
    stale_decay: float

    def of(self, column: FittedColumn, names: pa.Array, back: Ints, days: Ints) -> Floats:
        """For rows of these `days`, whose categories are `names[back]`."""
        rates, base = column.lookup(names), column.smoothing.base
        if (stale := self.stale_days(column, days)) is not None:
            cold, rates = ~np.isin(column.source_of(names), WARM)[back], rates[back]
            rates, back = np.where(cold, base + (rates - base) * self.stale_decay**stale, rates), np.arange(len(days))
        return (log_odds_ratio(rates, base) if self.log_odds else rates)[back]

    def stale_days(self, column: FittedColumn, days: Ints) -> Ints | None:
        since = column.origin.stale_from
        return None if self.stale_decay == 1 or since is None else np.maximum(days - since, 0)


class Timeline(Protocol):
    def as_of(self, days: Ints) -> Ints:
        """For each day, that of the table in force. It is never later."""

    def tables(self, as_of: int) -> Tables: ...


@dataclass(frozen=True, eq=False)
class StoredTimeline:
    """Tables that were made at the time."""

    by_day: Mapping[int, Tables]

    def as_of(self, days: Ints) -> Ints:
        starts = np.array([-NEVER + 1, *sorted(self.by_day)])
        found: Ints = starts[np.searchsorted(starts, days, side="right") - 1]
        return found

    def tables(self, as_of: int) -> Tables:
        return self.by_day.get(as_of, {})


@dataclass(eq=False)
class FittedTimeline:
    """Tables that are made from a history when they are needed. Smoothing, too, is fitted to the window alone."""

    history: History
    window: int | None
    refresh: str
    recipes: Mapping[str, Recipe]
    evidence: DatedEvidence | None
    _latest: Mapping[int, Tables] = field(default_factory=dict, init=False)
    _smoothing: dict[tuple[int, str], Smoothing] = field(default_factory=dict)
    """By day and column. Fitting it takes most of the time, and it takes no room."""

    def extended(self, more: History) -> "FittedTimeline":
        """What was fitted before the new labels were known stays as it is."""
        kept = {key: fitted for key, fitted in self._smoothing.items() if key[0] <= more.known.min(initial=NEVER)}
        return replace(self, history=self.history.extended(more), _smoothing=kept)

    def as_of(self, days: Ints) -> Ints:
        return period_start(days, self.refresh)

    def tables(self, as_of: int) -> Tables:
        if (tables := self._latest.get(as_of)) is None:
            self._latest = {as_of: (tables := self._fit(as_of))}
        return tables

    def _fit(self, as_of: int) -> Tables:
        history, day = self.history, np.array([as_of])
        if np.isnan(base := history.standing_rates(day, self.window).item()):
            return {}
        inside = slice(*(bound.item() for bound in window_bounds(history.known, day, self.window)))
        rows, target = history.rows.take(inside), Target.of(history.labels[inside], history.binary, base=base)
        vintage, count = vintages.vintages_of(month_of(rows.days))
        by_vintage = tally(vintage, count, target)
        loan, levelled = vintages.per_loan(by_vintage, base), target
        if not history.binary:
            levelled = Target.of(
                target.values - vintages.vintage_means(by_vintage, base)[vintage] + base, False, base=base
            )
        evidence = self.evidence.before(as_of) if self.evidence else None
        newest = int(history.known[inside.stop - 1]) + 1
        origin = Origin(self.window and as_of - self.window, as_of, evidence.release if evidence else None, newest)
        columns = list(self.recipes)

        def fit(i: int) -> FittedColumn:
            codes, size = rows.codes[i].astype(np.intp), len(rows.names[i])
            recorded = tally(codes, size, target)
            if history.binary:
                exposure = vintages.exposure_of(codes, size, vintage, loan)
                own = vintages.in_range(vintages.at_base_rate(recorded, exposure, base))
            else:
                own = tally(codes, size, levelled)
            # Categories that only come later must play no part, not even as empty ones.
            held = np.flatnonzero(recorded.count)
            recipe, theirs = self.recipes[columns[i]], evidence.columns.get(columns[i]) if evidence else None
            recipe = replace(recipe, evidence=theirs and theirs.under(recipe.lineage.steps))
            names, own, key = rows.names[i].take(held), own.take(held), (as_of, columns[i])
            if key not in self._smoothing:
                self._smoothing[key] = fit_smoothing(names, own, base, recipe, None if history.binary else levelled)
            return FittedColumn.of(names, own, self._smoothing[key], recipe, recorded.take(held), origin)

        return dict(zip(columns, map_columns(fit, range(len(columns)), len(rows.days)), strict=True))


def in_force(timeline: Timeline, days: Ints) -> Iterator[tuple[Ints, Tables]]:
    """Each table that some of the days fall under, after their positions."""
    order, starts, bounds = by_day(timeline.as_of(days))
    positions = np.arange(len(days))[order]
    for i, start in enumerate(starts.tolist()):
        yield positions[bounds[i] : bounds[i + 1]], timeline.tables(start)


def cells_in_force(
    timeline: Timeline, rows: Rows, columns: Sequence[str]
) -> Iterator[tuple[int, Ints, FittedColumn, pa.Array, Ints]]:
    """For each column and table: its rows' positions, the names among them, and each row's place in those."""
    for at, tables in in_force(timeline, rows.days):
        for i, name in enumerate(columns):
            if column := tables.get(name):
                present, back = np.unique(rows.codes[i, at], return_inverse=True)
                yield i, at, column, rows.names[i].take(present), back


def encode_rows(timeline: Timeline, rows: Rows, columns: Sequence[str], output: Output) -> Floats:
    out = np.full(rows.codes.shape, output.initial, np.float64)
    for i, at, column, names, back in cells_in_force(timeline, rows, columns):
        out[i, at] = output.of(column, names, back, rows.days[at])
    return out
