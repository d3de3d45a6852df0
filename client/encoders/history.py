"""Labelled rows in the order in which their labels became known."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedenc.client.encoders.transformer import require_paired
from fedenc.common.arrays import Floats, Ints, map_columns, ratio
from fedenc.common.errors import InputError, about
from fedenc.common.statistics.periods import NEVER, in_order
from fedenc.common.statistics.windows import known_days, window_bounds
from fedenc.common.tables.categories import MISSING, TEXT, find
from fedenc.common.tables.dates import read_days
from fedenc.common.tables.frames import Frame, one_column
from fedenc.common.tables.targets import first_of, read_open_target

_BLANK = pa.array([MISSING], TEXT)


@dataclass(frozen=True)
class Clock:
    """Which columns say when a loan was made and when its label was known."""

    time_column: str
    outcome_column: str | None = None
    delay: int = 0
    date_format: str | None = None

    def days(self, frame: Frame, position: int, blank_ok: bool = False) -> Ints:
        with about(f"column {frame.names[position]!r}"):
            return read_days(frame.column(position), self.date_format, blank_ok)

    def read(self, frame: Frame, labels: Floats) -> tuple[Ints, Ints]:
        """Each row's day, and the day on which its label was known: `NEVER` if it has none."""
        days, outcomes = self.days(frame, frame.locate([self.time_column])[0]), None
        labelled = ~np.isnan(labels)
        if self.outcome_column:
            position = frame.locate([self.outcome_column])[0]
            outcomes = self.days(frame, position, blank_ok=True)
            faults = {"missing": labelled & (outcomes == NEVER), "before the loan's own": labelled & (outcomes < days)}
            for fault, rows in faults.items():
                if rows.any():
                    raise InputError(
                        f"column {self.outcome_column!r}: the date is {fault} in "
                        f"{first_of(rows, one_column(frame.column(position)))}. Give the day on which the label was "
                        "known, for good loans too, or leave the label blank."
                    )
        return days, np.where(labelled, known_days(days, self.delay, outcomes), NEVER)


@dataclass(frozen=True, eq=False)
class Rows:
    """Dated rows, with each column's categories as positions among its `names`."""

    days: Ints
    names: list[pa.Array]
    codes: Ints
    """A row for each column."""

    @classmethod
    def of(cls, frame: Frame, at: Sequence[int], widths: Sequence[int], days: Ints, order: Ints | slice) -> "Rows":
        codes = np.empty((len(at), frame.rows), np.int32)

        def code(i: int) -> pa.Array:
            column = frame.factorise(at[i], widths[i], keep=False)
            codes[i] = column.codes[order]
            # The missing category always has a code, so that it is never taken for an unseen one.
            return (
                column.names
                if pc.index(column.names, MISSING).as_py() >= 0
                else pa.concat_arrays([column.names, _BLANK])
            )

        return cls(days[order], map_columns(code, range(len(at)), frame.rows), codes)

    def take(self, at: Ints | slice) -> "Rows":
        codes = self.codes[:, at] if isinstance(at, slice) else self.codes.take(at, axis=1)
        return Rows(self.days[at], self.names, codes)

    def among(self, names: list[pa.Array]) -> "Rows":
        """The same rows as positions among other names. One that is not there comes after the last."""
        codes = np.empty_like(self.codes)

        def recode(i: int) -> None:
            at = find(self.names[i], names[i])
            np.where(at < 0, len(names[i]), at).astype(np.int32).take(self.codes[i], out=codes[i], mode="clip")

        map_columns(recode, range(len(names)), len(self.days))
        return Rows(self.days, names, codes)


@dataclass(frozen=True, eq=False)
class History:
    rows: Rows
    known: Ints
    labels: Floats
    binary: bool
    widths: Mapping[str, int] = field(default_factory=dict)
    """Of every encoded column, in order."""

    @classmethod
    def read(
        cls, frame: Frame, y: Any, binary: bool, clock: Clock, widths: Mapping[str, int]
    ) -> tuple["History", Rows, Ints | slice]:
        """The history, all of the frame's rows in order of date, and what put them in that order."""
        with about("y"):
            labels = read_open_target(y, binary)
        require_paired(frame, len(labels))
        days, known = clock.read(frame, labels)
        order = in_order(days)
        rows = Rows.of(frame, frame.locate(list(widths)), list(widths.values()), days, order)
        return cls(rows, known[order], labels[order], binary, widths)._in_order(), rows, order

    def extended(self, more: "History") -> "History":
        names = [pc.unique(pa.concat_arrays(both)) for both in zip(self.rows.names, more.rows.names, strict=True)]
        codes = np.hstack([self.rows.codes, more.rows.among(names).codes])
        rows = Rows(np.append(self.rows.days, more.rows.days), names, codes)
        known, labels = np.append(self.known, more.known), np.append(self.labels, more.labels)
        return History(rows, known, labels, self.binary, self.widths)._in_order()

    def base_rates(self, as_of: Ints, window: int | None) -> Floats:
        """The mean label in each window, or NaN if it is empty. One class alone gets half a row of each."""
        start, end = window_bounds(self.known, as_of, window)
        rows, total = (end - start).astype(np.float64), self._running[end] - self._running[start]
        half = 0.5 * (self.binary & (rows > 0) & ((total == 0) | (total == rows)))
        return ratio(total + half, rows + 2 * half, np.nan)

    def standing_rates(self, as_of: Ints, window: int | None) -> Floats:
        """Like `base_rates`, but an empty window takes the rate of all the labels before it."""
        rates = self.base_rates(as_of, window)
        return np.where(np.isnan(rates), self.base_rates(as_of, None), rates)

    @cached_property
    def _running(self) -> Floats:
        return np.append(0.0, self.labels.cumsum())

    def _in_order(self) -> "History":
        order, labelled = in_order(self.known), np.count_nonzero(self.known != NEVER)
        at = slice(labelled) if isinstance(order, slice) else order[:labelled]
        return History(self.rows.take(at), self.known[at], self.labels[at], self.binary, self.widths)
