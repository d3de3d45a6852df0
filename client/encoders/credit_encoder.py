"""The scikit-learn transformer for triple-constraint smoothing over a rolling window."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, Literal, Self

import numpy as np
import pyarrow.compute as pc

from fedenc.client.encoders.dated import INITIAL_RATE, Encoder
from fedenc.client.encoders.explanation import Explanation, Figure, initial_figures
from fedenc.client.encoders.history import History, Rows
from fedenc.client.encoders.transformer import Rules, at_least
from fedenc.client.encoders.triple import TREND_DAYS, Triple
from fedenc.common.arrays import Floats, Ints, map_columns
from fedenc.common.statistics.periods import by_day, date_of, in_order
from fedenc.common.statistics.tally import Tally
from fedenc.common.statistics.windows import Packed, slide, slots_of, unpack, window_bounds
from fedenc.common.tables.categories import MISSING
from fedenc.common.tables.frames import Frame

_CELLS = 2**15
"""Encoded at a time, so that they stay in the processor's cache."""


class CreditTargetEncoder(Encoder):
    """Replace each category by its default rate over a rolling window, as it was known on the row's date.

    A row sees only labels that were known strictly before its day, in `fit_transform` and `transform` alike.
    With `n` rows and `s` defaults in the window, a base rate `g`, and `a = max(5, 0.1 * n)`:

        (s + a * g) / (n + a) * beta ** (1 - n / n_max) + gamma * (g - g_prev)

    `n_max` is the largest category's rows, and `g_prev` the base rate of the window 30 days earlier. A category
    with no rows in the window gets `g * beta ** 2`. The result has every column but the date columns.

    Parameters
    ----------
    time_column : str, or int for an array
        Each loan's date.
    label_delay_days : int, optional
        The days after which a loan's label is known. This or `outcome_column` must be given.
    outcome_column : str, or int for an array, optional
        The day on which each label was known. With a delay too, the later day counts.
    window_days : int or None, default=180
        The window holds the labels that became known in this many days. None holds all of them.
    beta : float, default=0.95
    gamma : float, default=0.2
    initial_rate : float, default=0.05
        For rows dated before any label was known. It can be NaN.
    missing : {"category", "neutral"} or list of str, default="category"
        "neutral" gives a missing value the base rate, and a list does so in the columns that it names.
    widths : dict, optional
        Column names to code widths, to restore leading zeros.
    date_format : str, optional
        Such as "%d/%m/%Y", for text that could be read in two ways.

    Examples
    --------
    >>> import pandas as pd
    >>> loans = pd.DataFrame({"day": ["2024-01-05", "2024-01-05", "2024-03-01"], "trade": ["cafe", "vet", "cafe"]})
    >>> CreditTargetEncoder(time_column="day", label_delay_days=30).fit_transform(loans, [1, 0, None]).round(3)
       trade
    0  0.050
    1  0.050
    2  0.583
    """

    def __init__(
        self,
        *,
        time_column: str | int | None = None,
        label_delay_days: int | None = None,
        outcome_column: str | int | None = None,
        window_days: int | None = 180,
        beta: float = 0.95,
        gamma: float = 0.2,
        initial_rate: float = INITIAL_RATE,
        missing: Literal["category", "neutral"] | Sequence[str] = "category",
        widths: Mapping[str, int] | None = None,
        date_format: str | None = None,
    ) -> None:
        self.time_column = time_column
        self.label_delay_days = label_delay_days
        self.outcome_column = outcome_column
        self.window_days = window_days
        self.beta = beta
        self.gamma = gamma
        self.initial_rate = initial_rate
        self.missing = missing
        self.widths = widths
        self.date_format = date_format

    def fit(self, X: Any, y: Any) -> Self:
        """Take these rows as the history. A blank label is a loan whose outcome is still open."""
        self._fit(Frame.of(X), y)
        return self

    def partial_fit(self, X: Any, y: Any) -> Self:
        """Add rows to the history. Give each loan's label once."""
        if not hasattr(self, "history_"):
            return self.fit(X, y)
        if not (frame := Frame.of(X)).rows:
            return self
        self._select(frame)
        more, _, _ = History.read(frame, y, True, self.clock_, self.history_.widths)
        self.history_: History = self.history_.extended(more)
        self._latest: dict[tuple[Any, ...], tuple[Packed, Floats]] = {}
        return self

    def fit_transform(self, X: Any, y: Any) -> Any:
        """The same as `fit` and then `transform`, in less time."""
        frame = Frame.of(X)
        return frame.like(self._encode(*self._fit(frame, y)), frame.locate(self._encoded))

    def transform(self, X: Any) -> Any:
        frame, at = self._select(X)
        rows, order = self._rows(frame, at)
        self._warn_if_stale(self.history_, rows.days)
        return frame.like(self._encode(rows.among(self.history_.rows.names), order), at)

    def explain(self, X: Any) -> list[dict[str, Explanation]]:
        """For each row, how each of its values came about."""
        frame, at = self._select(X)
        given, order = self._rows(frame, at)
        rows = given.among(self.history_.rows.names)
        served, explained = self._encode(rows, slice(None)), [dict[str, Explanation]() for _ in range(frame.rows)]
        positions, names = np.arange(frame.rows)[order], list(self.history_.widths)
        for part, cells, largest, base, earlier in self._windows(rows, slice(None)):
            for i, j in product(*map(range, cells.count.shape)):
                row = part.start + j
                category, day = given.names[i][given.codes[i, row]].as_py(), int(rows.days[row])
                neutral = category == MISSING and self.is_neutral(names[i])
                source, figures = self._figures(
                    neutral, cells.count[i, j], cells.total[i, j], largest[i, 0], base, earlier
                )
                start = date_of(day - self.window_days) if self.window_days else None
                explained[positions[row]][names[i]] = Explanation(
                    names[i], category, float(served[i, row]), source, figures, date_of(day), start, date_of(day)
                )
        return explained

    def encode_rows(self, rows: Rows) -> Floats:
        order = in_order(rows.days)
        return self._encode(rows.take(order).among(self.history_.rows.names), order)

    def _width(self, column: str) -> int:
        return self.history_.widths[column]

    def _rules(self) -> Rules:
        return {
            **super()._rules(),
            "beta": (at_least(self.beta, 0.01) and self.beta <= 1, "from 0.01 to 1"),
            "gamma": (at_least(self.gamma, 0), "a number from 0"),
        }

    def _fit(self, frame: Frame, y: Any) -> tuple[Rows, Ints | slice]:
        self._check(frame, y)
        self.clock_, encoded = self._read_clock(frame)
        widths = {name: (self.widths or {}).get(name, 0) for name in encoded}
        self.history_, rows, order = History.read(frame, y, True, self.clock_, widths)
        self._latest = {}
        self._remember(frame.names, encoded, frame)
        return rows, order

    def _rows(self, frame: Frame, at: list[int]) -> tuple[Rows, Ints | slice]:
        days = self._days(frame)
        order = in_order(days)
        return Rows.of(frame, at, list(self.history_.widths.values()), days, order), order

    def _encode(self, rows: Rows, order: Ints | slice) -> Floats:
        """`rows` are in order of date, and the result is in the order that they had before."""
        out, triple = np.empty(rows.codes.shape), Triple(self.beta, self.gamma)
        blanks = self._blanks() if self.missing != "category" else None

        def encode(group: slice) -> None:
            for part, cells, largest, base, earlier in self._windows(rows, group):
                values = triple.encode(cells, largest, base, earlier)
                if blanks is not None:
                    np.putmask(values, rows.codes[group, part] == blanks[group, None], base)
                out[group, part] = self.initial_rate if np.isnan(base) else values

        def put_back(values: Floats) -> None:
            values[:] = values.take(places)

        size = -(-len(out) // min(os.cpu_count() or 1, max(len(rows.days) // 50_000, 1)))
        map_columns(encode, [slice(start, start + size) for start in range(0, len(out), size)], len(rows.days))
        if not isinstance(order, slice):
            places = np.empty(len(order), np.intp)
            places[order] = np.arange(len(order))
            map_columns(put_back, out, len(order))
        return out

    def _windows(self, rows: Rows, group: slice) -> Iterator[tuple[slice, Tally, Floats, float, float]]:
        """Runs of rows of one day, with their categories' tallies, the largest, and the two base rates."""
        history, (_, days, bounds) = self.history_, by_day(rows.days)
        bases = history.standing_rates(days, self.window_days)
        earlier = history.base_rates(days - TREND_DAYS, self.window_days)
        # A trend needs both windows.
        earlier = np.where(np.isnan(earlier + history.base_rates(days, self.window_days)), bases, earlier)
        # One more place in each column stays empty, for categories that the history lacks.
        sizes = [len(names) + 1 for names in history.rows.names[group]]
        slots, step = slots_of(sizes)[:, None], max(_CELLS // len(sizes), 1)
        for i, (state, largest) in enumerate(self._tallies(days, group, sizes)):
            for start in range(bounds[i], bounds[i + 1], step):
                part = slice(start, min(start + step, bounds[i + 1]))
                cells = unpack(state.take(rows.codes[group, part] + slots))
                yield part, cells, largest[:, None], float(bases[i]), float(earlier[i])

    def _tallies(self, days: Ints, group: slice, sizes: list[int]) -> Iterator[tuple[Packed, Floats]]:
        history, (starts, ends) = self.history_, window_bounds(self.history_.known, days, self.window_days)
        if len(days) != 1:
            return slide(history.rows.codes[group], sizes, history.labels, starts, ends)
        # Applicants come one at a time, all day.
        key = (starts[0], ends[0], *group.indices(len(history.widths)))
        if (latest := self._latest.get(key)) is None:
            latest = next(slide(history.rows.codes[group], sizes, history.labels, starts, ends))
            self._latest.clear()
            self._latest[key] = latest
        return iter([latest])

    def _blanks(self) -> Ints:
        """The missing category's code in each column where it is neutral, and -1 elsewhere."""
        columns = zip(self.history_.widths, self.history_.rows.names, strict=True)
        return np.array([pc.index(names, MISSING).as_py() if self.is_neutral(name) else -1 for name, names in columns])

    def _figures(
        self, neutral: bool, rows: float, defaults: float, largest: float, base: float, earlier: float
    ) -> tuple[str, tuple[Figure, ...]]:
        if np.isnan(base):
            return "initial", initial_figures(self.initial_rate)
        figures = Triple(self.beta, self.gamma).figures(float(rows), float(defaults), float(largest), base, earlier)
        if neutral:
            return "neutral", (figures[0], replace(figures[-1], value=base, formula="g"))
        return "own" if rows else "prior", tuple(figures)
